#include "frontend/ops/selection.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "frontend/ops/loops.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/same_value.h"
#include "ir/arrays/strict_form.h"
#include "ir/arrays/views.h"

namespace suture {
namespace {

// Each position is stored whether it is selected or not, so there is no branch to mispredict. Those after the last
// selected one go to a spare slot, as do any that another thread has selected since the mask was counted.
std::vector<Value> Compact(Trace& trace, Value mask, const SymInt& count) {
  std::vector<Value> lists;
  for (int axis = 0; axis < mask.rank(); ++axis) {
    lists.push_back(trace.builder().Alloc(DType::kI64, {count + 1}, {1}));
    Store(lists.back(), {{}, count}, trace.values.SizeValue(0));  // The list must get its memory before the loop.
  }
  const Variable found(trace.values.SizeValue(0));
  ForEachElement(trace, mask.shape(), [&](Indices at) {
    const Value before = found.Get();
    const SymInt place =
        trace.values.BindSize(Minimum(before, trace.values.SizeValue(count)), {0, kLargestSymbol}, 0, "index");
    found.Set(before + Cast(ElementOf(mask, at), DType::kI64));
    for (size_t axis = 0; axis < at.size(); ++axis) Store(lists[axis], {{}, place}, trace.values.SizeValue(at[axis]));
  });
  for (Value& list : lists) list = Load(list, {count}, {{1}, 0});
  return lists;
}

// Two such numbers have a finite product in float32, and each can be cast to any integer without an error.
constexpr double kLargestModerateNumber = 0x1p30;

bool HasNoErrorsOnModerateNumbers(const Graph& graph, const Node& fallible) {
  const Node& result = graph[fallible.args[0]];
  const bool is_one_step = std::ranges::equal(result.args, absl::MakeConstSpan(fallible.args).subspan(1));
  return is_one_step && !IsNarrowFloat(result.dtype) &&
         (result.op == Op::kAdd || result.op == Op::kSub || result.op == Op::kMul || result.op == Op::kCast);
}

// Rewrites `f(a[mask])` as `f(a)`, so that each value has the axes of the mask in place of its first axis.
class Uncompactor {
 public:
  Uncompactor(Trace& trace, const Selection& selection)
      : shapes_(trace.shapes()), selection_(selection), builder_(trace.builder()) {
    for (NodeId id = selection.mask.id(); id < builder_.graph().size(); ++id) {
      if (builder_.graph()[id].op == Op::kFallible) fallibles_[builder_.graph()[id].args[0]] = id;
    }
  }

  // Call this if the rewritten values are used. Their floating-point errors then replace those of the compacted values.
  void NoteErrors() {
    for (auto& [old, fallible] : std::exchange(new_fallibles_, {})) {
      builder_.graph().nodes[old].is_strict = false;
      builder_.Add(std::move(fallible));
    }
  }

  std::optional<Value> Rewrite(NodeId id) {
    if (const auto known = rewritten_.find(id); known != rewritten_.end()) return known->second;
    const Node node = builder_.graph()[id];
    if (const auto fallible = node.rank() > 0 ? fallibles_.extract(id) : decltype(fallibles_)::node_type()) {
      const std::optional<Value> result = RewriteFallible(fallible.mapped());
      return rewritten_[id] = result;
    }
    const std::optional<Value> result = node.rank() == 0         ? Value(builder_, id)
                                        : node.op == Op::kView   ? RewriteBroadcast(node)
                                        : node.op == Op::kIndex  ? RewriteIndex(node)
                                        : node.op == Op::kGather ? RewriteGather(node)
                                        : IsElementwise(node.op) ? RewriteElementwise(node)
                                                                 : std::nullopt;
    return rewritten_[id] = result;
  }

 private:
  Shape Widened(Shape first, const Shape& compact) const {
    first.insert(first.end(), compact.begin() + 1, compact.end());
    return first;
  }

  std::optional<Value> RewriteBroadcast(const Node& view) {
    IndexMap map = view.index;
    for (Affine& index : map) {
      if (index.strides[0] != 0) return std::nullopt;
      index.strides = Widened(Strides(selection_.mask.rank()), index.strides);
    }
    return View({builder_, view.args[0]}, Widened(selection_.mask.shape(), view.shape), std::move(map));
  }

  std::optional<Value> RewriteIndex(const Node& index) {
    if (index.index[0].strides[0] != 0) return std::nullopt;
    const Strides strides = Widened(Strides(selection_.mask.rank()), index.index[0].strides);
    return builder_.Index(Widened(selection_.mask.shape(), index.shape), {strides, index.index[0].offset});
  }

  bool IsSelecting(const Node& gather) {
    const Value source(builder_, gather.args[0]);
    if (source.shape() != Widened(selection_.mask.shape(), gather.shape)) return false;
    const int picked = selection_.mask.rank();
    return std::ranges::all_of(AllAxes(source.rank()), [&](int axis) {
      const Value plain = axis < picked ? AlongFirstAxes(selection_.positions[axis], gather.shape)
                                        : builder_.Index(gather.shape, AlongAxis(axis - picked + 1, gather.rank()));
      return IsSameValue({builder_, gather.args[axis + 1]}, plain);
    });
  }

  // Outside the mask an index may be anything. It is clamped, which is safe if the table has an element.
  std::optional<Value> RewriteGather(const Node& gather) {
    const Value table(builder_, gather.args[0]);
    if (IsSelecting(gather)) return table;
    if (std::ranges::any_of(table.shape(), [&](const SymInt& extent) { return shapes_.RangeOf(extent).low <= 0; }))
      return std::nullopt;
    std::vector<Value> indices;
    for (NodeId arg : absl::MakeConstSpan(gather.args).subspan(1)) {
      const std::optional<Value> index = Rewrite(arg);
      if (!index) return std::nullopt;
      indices.push_back(Broadcast(*index, Widened(selection_.mask.shape(), gather.shape)));
    }
    return Gather(table, indices);
  }

  bool MayDivideByZero(NodeId result, Value last) const {
    const Op op = builder_.graph()[result].op;
    const bool may_be_zero = !last.AsConstant() || last.AsConstant() == Scalar();
    return may_be_zero && op != Op::kAdd && op != Op::kSub && op != Op::kMul && op != Op::kPow;
  }

  // Returns the constant that a rewritten value has outside the mask, if that is known.
  std::optional<Value> OutsideMask(Value x) {
    if (const std::optional<Scalar> constant = x.AsConstant()) return builder_.Constant(x.dtype(), *constant);
    const auto known = outside_mask_.find(x.id());
    return known != outside_mask_.end() ? std::optional(known->second) : std::nullopt;
  }

  bool IsModerateOutsideMask(Value x) {
    const std::optional<Value> outside = IsFloat(x.dtype()) ? OutsideMask(x) : std::nullopt;
    return outside && std::abs(outside->node().constant.as_float()) <= kLargestModerateNumber;
  }

  // Outside the mask the operands become ones, which cause no floating-point error. For `arctanh` they become zeros. An
  // operand is left alone if an earlier step has already made it harmless there.
  std::optional<Value> RewriteFallible(NodeId original) {
    Node fallible = builder_.graph()[original];
    std::vector<std::pair<NodeId, Value>> operands;
    for (NodeId id : absl::MakeConstSpan(fallible.args).subspan(1)) {
      const std::optional<Value> operand = Rewrite(id);
      if (!operand) return std::nullopt;
      operands.emplace_back(id, *operand);
    }
    const double harmless = builder_.graph()[fallible.args[0]].op == Op::kAtanh ? 0 : 1;
    const bool accepts_moderate =
        HasNoErrorsOnModerateNumbers(builder_.graph(), fallible) && std::ranges::all_of(operands, [&](const auto& x) {
          return x.second.rank() > 0 || IsModerateOutsideMask(x.second);
        });
    const auto outer = rewritten_;
    for (size_t i = 0; i < operands.size(); ++i) {
      auto [id, operand] = operands[i];
      if (operand.rank() == 0 && i + 1 == operands.size() && MayDivideByZero(fallible.args[0], operand))
        operand = Broadcast(operand, Widened(selection_.mask.shape(), builder_.graph()[fallible.args[0]].shape));
      if (operand.rank() > 0 && !(accepts_moderate && IsModerateOutsideMask(operand))) {
        const Value outside = Like(operand, harmless);
        operand = Select(AlongFirstAxes(selection_.mask, operand.shape()), operand, outside);
        outside_mask_.try_emplace(operand.id(), outside);
      }
      fallible.args[i + 1] = operand.id();
      rewritten_[id] = operand;
    }
    const std::optional<Value> result = Rewrite(fallible.args[0]);
    rewritten_ = outer;
    if (!result) return std::nullopt;
    fallible.args[0] = result->id();
    new_fallibles_.emplace_back(original, std::move(fallible));
    return result;
  }

  std::optional<Value> RewriteElementwise(Node node) {
    for (NodeId& arg : node.args) {
      const std::optional<Value> operand = Rewrite(arg);
      if (!operand) return std::nullopt;
      arg = operand->id();
    }
    const Value result = builder_.Add(node);
    for (NodeId& arg : node.args) {
      const std::optional<Value> outside = OutsideMask({builder_, arg});
      if (!outside) return result;
      arg = outside->id();
    }
    if (const Value folded = builder_.Add(std::move(node)); folded.node().op == Op::kConstant)
      outside_mask_.try_emplace(result.id(), folded);
    return result;
  }

  const ShapeEnv& shapes_;
  const Selection& selection_;
  Builder& builder_;
  absl::flat_hash_map<NodeId, std::optional<Value>> rewritten_;
  absl::flat_hash_map<NodeId, Value> outside_mask_;
  absl::flat_hash_map<NodeId, NodeId> fallibles_;       // This maps a result to its `fallible` node.
  std::vector<std::pair<NodeId, Node>> new_fallibles_;  // Each pair is an original node and its replacement.
};

Value CountOf(Value mask, DType dtype) { return Reduce(Op::kSum, Cast(mask, dtype), AllAxes(mask.rank())); }

// These are the operands of a reduction over all elements, in which those outside the mask are the identity.
struct MaskedTerms {
  const Selection& selection;
  Value terms;
  Axes axes;
};

std::optional<MaskedTerms> FindMaskedTerms(Trace& trace, Op op, Value x, const Axes& axes) {
  if (std::ranges::count(axes, 0) == 0) return std::nullopt;
  for (const auto& selection : trace.path.selections) {
    const std::optional<Value> whole = Uncompacted(trace, *selection, x);
    if (!whole) continue;
    Axes reduced = AllAxes(selection->mask.rank());
    for (int axis : axes) {
      if (axis > 0) reduced.push_back(axis + selection->mask.rank() - 1);
    }
    const Value identity = trace.builder().Constant(x.dtype(), Identity(op, x.dtype()));
    return MaskedTerms{*selection, Select(AlongFirstAxes(selection->mask, whole->shape()), *whole, identity), reduced};
  }
  return std::nullopt;
}

}  // namespace

Picks Selection::From(const Array& array) const {
  Shape shape = array.shape;
  std::ranges::copy(mask.shape(), shape.begin());
  Picks picks{array.View(shape, IdentityMap(array.rank())), {}, {count}};
  for (const Value& position : positions) picks.indices.push_back({position, false});
  return picks;
}

const Selection& SelectionOf(Trace& trace, Value mask) {
  for (const auto& known : trace.path.selections) {
    if (IsSameValue(known->mask, mask)) return *known;
  }
  const Value counted = CountOf(mask, DType::kI64);
  const SymInt count = BindCount(trace, counted, ElementCount(mask.shape()));
  return *trace.path.selections.emplace_back(
      std::make_shared<const Selection>(Selection{mask, counted, count, Compact(trace, mask, count)}));
}

std::optional<Value> Uncompacted(Trace& trace, const Selection& selection, Value x) {
  if (x.rank() > 0 && (selection.count.is_constant() || x.shape()[0] != selection.count)) return std::nullopt;
  Uncompactor uncompactor(trace, selection);
  const std::optional<Value> whole = uncompactor.Rewrite(x.id());
  if (whole) uncompactor.NoteErrors();
  return whole;
}

Value ReduceUnderMask(Trace& trace, Op op, Value x, const Axes& axes) {
  const std::optional<MaskedTerms> masked = FindMaskedTerms(trace, op, x, axes);
  return masked ? Reduce(op, masked->terms, masked->axes) : Reduce(op, x, axes);
}

Value SumUnderMask(Trace& trace, Value x, const Axes& axes) {
  const std::optional<MaskedTerms> masked = FindMaskedTerms(trace, Op::kSum, x, axes);
  if (!masked) return Reduce(Op::kSum, x, axes);
  SymInt terms_of_each = 1;
  for (int axis : axes) terms_of_each = terms_of_each * (axis > 0 ? x.shape()[axis] : 1);
  if (trace.shapes().Prove(terms_of_each >= kShortestReorderedSum))
    return Reduce(Op::kSum, masked->terms, masked->axes);
  // A counter as narrow as the terms keeps the vectorisation factor as large as it can be.
  const bool is_narrow = PartType(x.dtype()) == DType::kF32 &&
                         trace.shapes().DecideOr(ElementCount(masked->selection.mask.shape()) <= INT32_MAX, false);
  const Value selected = is_narrow ? CountOf(masked->selection.mask, DType::kI32) : masked->selection.counted;
  const auto has_at_most = [&](int64_t terms) {
    return selected <= Cast(trace.values.SizeValue(FloorDiv(terms, Max(terms_of_each, 1))), selected.dtype());
  };
  // Two terms have the same sum in any order.
  const Value is_short = has_at_most(kShortestReorderedSum - 1);
  const Value are_few = is_short & ~has_at_most(2);
  const auto sum = [&](Value terms) {
    const Value fast = Reduce(Op::kSum, terms, masked->axes);
    return Select(are_few, Strict(Reduce(Op::kSum, Select(are_few, terms, Like(terms, 0)), masked->axes)), fast);
  };
  if (!IsComplex(x.dtype())) return sum(masked->terms);
  const Value real = sum(Real(masked->terms));
  return Complex(real, sum(Imag(masked->terms)));
}

}  // namespace suture
