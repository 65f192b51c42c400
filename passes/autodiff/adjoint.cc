#include "passes/autodiff/adjoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/graph/counted_loop.h"

namespace suture {
namespace {

constexpr int64_t kMostTurnsToUnroll = 16;

// Returns the slice of `x` at `index` along `axis`, without that axis.
Value Pick(Value x, int axis, const SymInt& index) {
  Axes places;
  for (int each : AllAxes(x.rank())) places.push_back(each == axis ? -1 : each - (each > axis ? 1 : 0));
  IndexMap map = MapAxes(places, x.rank() - 1);
  map[axis].offset = index;
  return View(x, WithoutAxes(x.shape(), {axis}), std::move(map));
}

// Sums `part` over the axes that no entry of `map` moves along, and drops those.
Value SumRepeats(IndexMap& map, Value part) {
  Axes repeated;
  for (int axis : AllAxes(part.rank())) {
    if (std::ranges::all_of(map, [&](const Affine& index) { return index.strides[axis] == 0; }))
      repeated.push_back(axis);
  }
  for (Affine& index : map) index.strides = WithoutAxes(index.strides, repeated);
  const Shape shape = part.shape();
  for (size_t i = repeated.size(); i-- > 0;) {
    if (shape[repeated[i]] != 1) continue;
    part = Pick(part, repeated[i], 0);
    repeated.erase(repeated.begin() + i);
    for (size_t later = i; later < repeated.size(); ++later) --repeated[later];
  }
  return repeated.empty() ? part : Reduce(Op::kSum, part, repeated);
}

// This is conservative: it returns false unless the node itself shows that it is constant along the axis.
bool IsConstantAlong(const Graph& graph, NodeId id, int axis) {
  const Node& node = graph[id];
  if (node.rank() == 0) return true;
  const auto stays = [&](const Affine& index) { return index.strides[axis] == 0; };
  return !node.index.empty() && std::ranges::all_of(node.index, stays);
}

}  // namespace

BackwardBuilder::BackwardBuilder(const Graph& forward, SymbolValues symbols, bool is_portable)
    : is_portable(is_portable) {
  builder.graph() = {
      .symbol_names = forward.symbol_names, .symbol_hints = {symbols.begin(), symbols.end()}, .files = forward.files};
}

bool BackwardBuilder::Assume(Test test) {
  if (!test(builder.graph().symbol_hints)) return false;
  assumptions.push_back(std::move(test));
  return true;
}

SymInt BackwardBuilder::Bind(Value integer, int64_t typical) {
  Graph& graph = builder.graph();
  const int symbol = static_cast<int>(graph.symbol_hints.size());
  graph.symbol_hints.push_back(typical);
  graph.symbol_names.push_back(absl::StrCat("s", symbol));
  BindSymbol(Cast(integer, DType::kI64), symbol);
  return SymInt::Symbol(symbol);
}

void BackwardBuilder::ForEachIndex(const SymInt& count, absl::FunctionRef<void(const SymInt&)> body) {
  const auto bind = [this](Value counter, int64_t typical) { return Bind(counter, typical); };
  suture::ForEachIndex(builder, count, count.Evaluate(builder.graph().symbol_hints), bind, body);
}

Adjoint::Adjoint(BackwardBuilder& backward, DType dtype, Shape shape, Strides strides)
    : backward_(backward), dtype_(dtype), whole_{std::move(shape), {std::move(strides), 0}}, span_(1) {
  for (int axis = 0; axis < whole_.address.rank(); ++axis)
    span_ = span_ + (whole_.shape[axis] - 1) * whole_.address.strides[axis];
  if (ElementCount(whole_.shape) == 0) span_ = 0;
}

Value Adjoint::Zeros(const Shape& shape) const { return Broadcast(backward_.builder.Constant(dtype_, {}), shape); }

Value Adjoint::NewMemory() const {
  Builder& builder = backward_.builder;
  return span_ == ElementCount(whole_.shape) ? builder.Alloc(dtype_, whole_.shape, whole_.address.strides)
                                             : builder.Alloc(dtype_, {span_}, {1});
}

void Adjoint::Add(Value whole) { dense_ = dense_ ? *dense_ + whole : whole; }

void Adjoint::Start(Value input) { memory_ = input; }

void Adjoint::AddAt(Affine address, Value part) {
  if (ElementCount(part.shape()) == 0) return;
  IndexMap map = {std::move(address)};
  part = SumRepeats(map, part);
  // Each operator reads a slice by a node of its own. Adding their gradients first lets the patches cover the whole
  // once.
  for (size_t i = 0; i < patches_.size(); ++i) {
    if (patches_[i].address != map[0] || patches_[i].shape != part.shape()) continue;
    parts_[i] = parts_[i] + part;
    return;
  }
  parts_.push_back(part);
  patches_.push_back({part.shape(), std::move(map[0])});
}

void Adjoint::AddThrough(const IndexMap& view_map, Value part) {
  IndexMap map = view_map;
  part = SumRepeats(map, part);
  if (const std::optional<IndexMap> inverse = InverseOf(map, whole_.shape, part.shape()))
    return Add(View(part, whole_.shape, *inverse));
  AddAt(Compose(whole_.address, map, part.rank()), part);
}

// Adds `part` into memory. Overlapping windows are added one tap, or position within the window, at a time.
void Adjoint::Accumulate(const Affine& address, Value part) {
  const Footprint footprint{part.shape(), address};
  const std::vector<int64_t> sizes = backward_.builder.graph().symbol_hints;
  const int axis = OverlappingAxis(footprint, sizes);
  if (axis < 0) {
    const Footprint from_zero{footprint.shape, {address.strides, 0}};
    backward_.Assume([from_zero](SymbolValues symbols) { return OverlappingAxis(from_zero, symbols) < 0; });
    return Store(*memory_, address, Load(*memory_, footprint.shape, address) + part);
  }
  const auto add_tap = [&](const SymInt& tap) {
    Accumulate({WithoutAxes(address.strides, {axis}), address.offset + tap * address.strides[axis]},
               Pick(part, axis, tap));
  };
  const SymInt& taps = footprint.shape[axis];
  if (!backward_.is_portable && (!taps.is_constant() || taps.constant() > kMostTurnsToUnroll))
    return backward_.ForEachIndex(taps, add_tap);
  for (int64_t tap = 0, count = taps.Evaluate(sizes); tap < count; ++tap) add_tap(tap);
}

void Adjoint::ApplyPatches() {
  if (patches_.empty()) return;
  const std::vector<Footprint> patches = std::exchange(patches_, {});
  const std::vector<Value> parts = std::exchange(parts_, {});
  const bool covers = !memory_ && backward_.Assume([patches, span = span_](SymbolValues symbols) {
    return CoverOnce(patches, span, symbols);
  });
  // A gradient that has come in with this very layout needs no copy.
  if (const Node& only = parts[0].node();
      covers && parts.size() == 1 && only.op == Op::kInput &&
      Normalize(only.index[0], only.shape) == Normalize(patches[0].address, only.shape)) {
    memory_ = parts[0];
    return;
  }
  if (covers) {
    memory_ = NewMemory();
  } else {
    Consolidate();
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    if (covers) {
      Store(*memory_, patches[i].address, parts[i]);
    } else {
      Accumulate(patches[i].address, parts[i]);
    }
  }
}

void Adjoint::Consolidate() {
  ApplyPatches();
  if (memory_ && memory_->node().op == Op::kAlloc && !dense_) return;
  const Value total = Total();
  if (!memory_ || memory_->node().op != Op::kAlloc) {
    memory_ = NewMemory();
    if (span_ != ElementCount(whole_.shape)) Store(*memory_, {{1}, 0}, Zeros({span_}));
  }
  Store(*memory_, whole_.address, total);
  dense_.reset();
}

// Trailing axes that are taken whole are added as rows, in a loop over the others.
void Adjoint::Scatter(absl::Span<const Value> indices, Value part) {
  Builder& builder = backward_.builder;
  const Shape shape = part.shape();
  if (backward_.is_portable) {
    const Value sums = builder.Alloc(dtype_, whole_.shape, RowMajorStrides(whole_.shape));
    Node call{.op = Op::kCall, .args = {part.id()}, .number = static_cast<int>(builder.graph().callees.size())};
    for (const Value& index : indices) call.args.push_back(index.id());
    builder.graph().callees.push_back({"scatter_add", static_cast<int>(call.args.size()), 1});
    call.args.push_back(sums.id());
    builder.Add(std::move(call));
    return Add(Load(sums, whole_.shape, {RowMajorStrides(whole_.shape), 0}));
  }
  int loops = part.rank();
  size_t picked = indices.size();
  for (; loops > 0 && picked > 0; --loops, --picked) {
    const Node& last = indices[picked - 1].node();
    const auto is_constant = [&](const Value& index) {
      return IsConstantAlong(builder.graph(), index.id(), loops - 1);
    };
    if (last.op != Op::kIndex || last.rank() == 0 ||
        last.index[0] != Normalize(AlongAxis(loops - 1, part.rank()), shape) ||
        shape[loops - 1] != whole_.shape[picked - 1] || !std::ranges::all_of(indices.first(picked - 1), is_constant))
      break;
  }
  Consolidate();
  Shape at;
  const std::function<void()> visit = [&] {
    if (std::ssize(at) < loops) {
      return backward_.ForEachIndex(shape[at.size()], [&](const SymInt& index) {
        at.push_back(index);
        visit();
        at.pop_back();
      });
    }
    const auto here = [&](Value x, int rank) {
      for (size_t axis = 0; x.rank() > rank; ++axis) x = Pick(x, 0, axis < at.size() ? at[axis] : 0);
      return x;
    };
    Affine row{Strides(whole_.address.strides.begin() + picked, whole_.address.strides.end()), 0};
    for (size_t axis = 0; axis < picked; ++axis) {
      const Value last = Cast(builder.Index({}, {{}, whole_.shape[axis] - 1}), DType::kU64);
      const Value clamped = Apply(Op::kMinimum, {Cast(here(indices[axis], 0), DType::kU64), last});
      row.offset = row.offset + backward_.Bind(clamped, 0) * whole_.address.strides[axis];
    }
    const Value values = here(part, row.rank());
    Store(*memory_, row, Load(*memory_, values.shape(), row) + values);
  };
  if (ElementCount(shape) != 0) visit();
}

Value Adjoint::Total() {
  ApplyPatches();
  if (!memory_) return dense_.value_or(Zeros(whole_.shape));
  const Node& held = memory_->node();
  const bool is_input = held.op == Op::kInput && held.shape == whole_.shape &&
                        Normalize(held.index[0], held.shape) == Normalize(whole_.address, whole_.shape);
  const Value stored = is_input ? *memory_ : Load(*memory_, whole_.shape, whole_.address);
  return dense_ ? stored + *dense_ : stored;
}

Value Adjoint::At(const Footprint& footprint) {
  ApplyPatches();
  if (dense_ || !memory_) Consolidate();
  return Load(*memory_, footprint.shape, footprint.address);
}

void Adjoint::PassTo(Adjoint& earlier, const std::optional<Footprint>& hole) {
  if (hole) {
    Consolidate();
    Store(*memory_, hole->address, Zeros(hole->shape));
  }
  if (earlier.memory_ || !memory_ || dense_) return earlier.Add(Total());
  earlier.memory_ = memory_;
}

Value Adjoint::Stored(const Strides& strides) {
  ApplyPatches();
  const bool is_laid_out = memory_ && memory_->node().op == Op::kAlloc && memory_->shape() == whole_.shape &&
                           strides == whole_.address.strides;
  if (is_laid_out) return Consolidate(), *memory_;
  const Value total = Total();
  const Value alloc = backward_.builder.Alloc(dtype_, whole_.shape, strides);
  Store(alloc, {strides, 0}, total);
  return alloc;
}

}  // namespace suture
