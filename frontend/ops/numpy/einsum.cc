// Models `np.einsum`. Operands are contracted two at a time, by a matrix product wherever the contraction is one.
#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

// A label is a letter. An axis under `...` is labelled by its negative position from the end.
using Labels = Axes;
using Extents = std::map<int, SymInt>;

constexpr size_t kMostOperands = 16;

bool Has(const Labels& labels, int label) { return std::ranges::count(labels, label) != 0; }

template <typename Predicate>
Labels Those(const Labels& labels, Predicate predicate) {
  Labels chosen;
  std::ranges::copy_if(labels, std::back_inserter(chosen), predicate);
  return chosen;
}

// Returns each label once, in the order of appearance.
Labels Union(std::initializer_list<Labels> lists) {
  Labels all;
  for (const Labels& labels : lists) {
    for (int label : labels) {
      if (!Has(all, label)) all.push_back(label);
    }
  }
  return all;
}

Shape ShapeOfLabels(const Labels& labels, const Extents& extents) {
  Shape shape;
  for (int label : labels) shape.push_back(extents.at(label));
  return shape;
}

struct Term {
  Operand operand;
  Labels labels;

  // Returns a view with the `wanted` axes. It takes diagonals, broadcasts along new labels, and drops the other axes,
  // whose extent must be 1.
  Operand As(const Labels& wanted, const Extents& extents) const {
    Axes places;
    for (int axis : AllAxes(operand.rank())) {
      const bool stays = Has(wanted, labels[axis]) && operand.shape()[axis] != 1;
      places.push_back(stays ? static_cast<int>(std::ranges::find(wanted, labels[axis]) - wanted.begin()) : -1);
    }
    return operand.View(operand.array.View(ShapeOfLabels(wanted, extents), MapAxes(places, std::ssize(wanted))));
  }
};
using Terms = std::vector<Term>;

// `hidden` is the number of axes that an ellipsis stands for.
Labels Parse(std::string_view text, int hidden) {
  Labels labels;
  const size_t ellipsis = text.find("...");
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      for (int place = -hidden; place < 0; ++place) labels.push_back(place);
      i += 2;
    } else if (absl::ascii_isalpha(text[i])) {
      labels.push_back(text[i]);
    } else if (text[i] != ' ') {
      Reject();
    }
  }
  return labels;
}

Extents MatchExtents(Trace& trace, const Terms& terms) {
  Extents extents;
  for (const Term& term : terms) {
    Extents own;  // A diagonal does not broadcast.
    for (int axis : AllAxes(term.operand.rank())) {
      const SymInt& extent = term.operand.shape()[axis];
      if (!SameShape(trace.shapes(), {own.try_emplace(term.labels[axis], extent).first->second}, {extent})) Reject();
      SymInt& known = extents.try_emplace(term.labels[axis], extent).first->second;
      const std::optional<Shape> common = BroadcastShapes(trace.shapes(), {known}, {extent});
      if (!common) Reject();
      known = common->front();
    }
  }
  return extents;
}

Labels OutputLabels(const Terms& terms, const Extents& extents, std::optional<std::string_view> text) {
  Labels implicit;
  for (const auto& [label, extent] : extents) {
    int64_t uses = 0;
    for (const Term& term : terms) uses += std::ranges::count(term.labels, label);
    if (label < 0 || uses == 1) implicit.push_back(label);
  }
  if (!text) return implicit;
  const Labels hidden = Those(implicit, [](int label) { return label < 0; });
  Labels labels = Parse(*text, std::ssize(hidden));
  const auto is_known = [&](int label) { return extents.contains(label); };
  if (Union({labels, hidden}) != labels || !std::ranges::all_of(labels, is_known)) Reject();
  return labels;
}

class Contraction {
 public:
  Contraction(Trace& trace, const Extents& extents, const Labels& output)
      : trace_(trace), extents_(extents), output_(output) {}

  void Add(const Term& term, DType dtype) {
    Labels varying;
    for (int axis : AllAxes(term.operand.rank())) {
      if (term.operand.shape()[axis] != 1) varying.push_back(term.labels[axis]);
    }
    varying = Union({varying});
    const Operand view = term.As(varying, extents_);
    const bool is_ready = view.dtype == dtype && ComputeType(dtype) == dtype;
    terms_.push_back({is_ready ? view : ArrayFromValue(trace_, Widen(Read(trace_, view, dtype))), varying});
  }

  Value Result() {
    const bool has_choice = terms_.size() > 2;
    while (terms_.size() > 1) {
      const auto [first, second] = CheapestPair();
      const Term b = Take(second);
      const Term a = Take(first);
      terms_.push_back(Contract(a, b));
    }
    const Term last = Take(0);
    const Value result = Read(trace_, Summed(last, output_).As(output_, extents_));
    // NumPy multiplies the operands from left to right, and only then adds. Another order may overflow where that one
    // does not, so a result that is not finite takes a side exit.
    if (IsInexact(result.dtype()) && (has_choice || has_added_first_))
      Expect(trace_, Reduce(Op::kMin, IsFinite(result), AllAxes(result.rank())));
    return result;
  }

 private:
  Term Take(size_t index) {
    Term term = terms_[index];
    terms_.erase(terms_.begin() + static_cast<ptrdiff_t>(index));
    return term;
  }

  // The cost is the number of multiplications at the present sizes, but a pair with no label in common comes last.
  std::pair<size_t, size_t> CheapestPair() const {
    std::pair<size_t, size_t> best;
    std::pair<bool, double> least = {true, std::numeric_limits<double>::infinity()};
    for (size_t j = 1; j < terms_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const Labels both = Union({terms_[i].labels, terms_[j].labels});
        std::pair<bool, double> cost = {both.size() == terms_[i].labels.size() + terms_[j].labels.size(), 1};
        for (int label : both) cost.second *= static_cast<double>(extents_.at(label).Evaluate(trace_.shapes().hints()));
        if (cost < least) std::tie(least, best) = std::pair(cost, std::pair(i, j));
      }
    }
    return best;
  }

  Term Summed(const Term& term, const Labels& needed) {
    const Axes axes = Those(AllAxes(term.operand.rank()), [&](int axis) { return !Has(needed, term.labels[axis]); });
    if (axes.empty()) return term;
    const Op op = term.operand.dtype == DType::kBool ? Op::kMax : Op::kSum;
    return {ArrayFromValue(trace_, Reduce(op, Read(trace_, term.operand), axes)),
            Those(term.labels, [&](int label) { return Has(needed, label); })};
  }

  Term Contract(Term a, Term b) {
    Labels needed = output_;
    for (const Term& term : terms_) needed = Union({needed, term.labels});
    const size_t axes = a.labels.size() + b.labels.size();
    a = Summed(a, Union({needed, b.labels}));
    b = Summed(b, Union({needed, a.labels}));
    has_added_first_ |= a.labels.size() + b.labels.size() < axes;
    const Labels rows = Those(a.labels, [&](int label) { return !Has(b.labels, label); });
    const Labels columns = Those(b.labels, [&](int label) { return !Has(a.labels, label); });
    const Labels batch = Those(a.labels, [&](int label) { return Has(b.labels, label) && Has(needed, label); });
    const Labels depth = Those(a.labels, [&](int label) { return !Has(needed, label); });
    if (depth.empty() || rows.empty() || columns.empty()) {  // No element is reused, so a fused loop is best.
      const Labels all = Union({batch, rows, columns, depth});
      const Value left = Read(trace_, a.As(all, extents_));
      return Summed({ArrayFromValue(trace_, ApplyLoop("multiply", left, Read(trace_, b.As(all, extents_)))), all},
                    needed);
    }
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      Shape shape = ShapeOfLabels(batch, extents_);
      shape.insert(shape.end(),
                   {ElementCount(ShapeOfLabels(down, extents_)), ElementCount(ShapeOfLabels(across, extents_))});
      return Reshape(trace_, term.As(Union({batch, down, across}), extents_), shape);
    };
    const Operand left = matrices(a, rows, depth);
    const Operand product = Matmul(trace_, left, matrices(b, depth, columns));
    const Labels labels = Union({batch, rows, columns});
    return {Reshape(trace_, product, ShapeOfLabels(labels, extents_)), labels};
  }

  Trace& trace_;
  const Extents& extents_;
  const Labels& output_;
  Terms terms_;
  bool has_added_first_ = false;
};

// NumPy iterates over the output's labels and then the others, and its result follows that iteration.
Axes ResultOrder(Trace& trace, const Terms& terms, const Extents& extents, const Labels& output, Order order) {
  const int rank = std::ssize(output);
  if (order == Order::kAny) Decline("`order='A'`");
  if (order != Order::kKeep || rank < 2) return PlainOrder(rank, order == Order::kKeep ? Order::kC : order);
  Labels all = output;
  for (const auto& [label, extent] : extents) all = Union({all, {label}});
  Operands views;
  for (const Term& term : terms) views.push_back(term.As(all, extents));
  return Those(IterationOrder(trace, views, std::ssize(all)), [&](int axis) { return axis < rank; });
}

bool IsOptimized(Trace& trace, Object* optimize) {
  if (optimize == nullptr || TypeOf(trace, optimize) != &PyUnicode_Type) return ToFlag(trace, optimize);
  const std::string path = ToText(trace, optimize, "");
  if (path != "greedy" && path != "optimal") Decline("this `optimize=`");
  return true;
}

Object* Einsum(Trace& trace, const Arguments& arguments) {
  const auto [target, requested, layout, casting, optimize] =
      Bind<5>({{}, arguments.keywords}, {"out=", "dtype=", "order=", "casting=", "optimize="});
  if (arguments.size() < 2) Reject();
  if (TypeOf(trace, arguments[0]) != &PyUnicode_Type) Decline("subscripts given as lists");
  if (arguments.size() > kMostOperands + 1) Decline("more than 16 operands");
  const std::vector<std::string> sides = absl::StrSplit(ToText(trace, arguments[0], ""), "->");
  const std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
  if (sides.size() > 2 || inputs.size() != arguments.size() - 1) Reject();

  Terms terms;
  Operands operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Operand& x = operands.emplace_back(ToArray(trace, arguments[i + 1]));
    terms.push_back({x, Parse(inputs[i], x.rank() - std::ssize(Parse(inputs[i], 0)))});
    if (std::ssize(terms.back().labels) != x.rank()) Reject();
  }
  const Extents extents = MatchExtents(trace, terms);
  if (extents.size() > kMostAxes) Decline("more than 32 axes");
  const Labels output =
      OutputLabels(terms, extents, sides.size() == 2 ? std::optional<std::string_view>(sides[1]) : std::nullopt);
  const std::optional<Operand> out = ToOut(trace, target);
  const std::optional<DType> given = ToDType(trace, requested);
  const Order order = ToOrder(trace, layout, Order::kKeep);
  const NPY_CASTING rule = ToCasting(trace, casting, "safe");
  const DType dtype = given.value_or(ResultType(operands));

  const bool is_optimized = IsOptimized(trace, optimize);
  if (is_optimized) {
    const bool is_mixed = std::ranges::any_of(operands, [&](const Operand& x) { return x.dtype != dtype; });
    if (is_mixed || terms.size() == 1 || (output.size() > 1 && !out && order != Order::kC))
      Decline("`optimize=`, whose path decides the layout or rounding of this result");
  }
  if (terms.size() == 1 && !out && output.size() == extents.size())
    return ToObject(trace, Unwrap(trace, terms[0].As(output, extents)));

  const Shape shape = ShapeOfLabels(output, extents);
  RequireAllocatable(trace, shape);
  if (out && (out->dtype != dtype || !SameShape(trace.shapes(), out->shape(), shape)))
    Decline("an `out=` of another dtype or shape");
  Contraction contraction(trace, extents, output);
  for (const Term& term : terms) {
    if (!CanCast(term.operand.dtype, dtype, rule)) Reject();
    contraction.Add(term, dtype);
  }
  Value value = contraction.Result();
  if (IsInexact(dtype)) value = Cast(value + 0, dtype);  // NumPy adds to an array of zeros, so -0.0 is lost.
  if (!out) {
    return ToObject(
        trace, Unwrap(trace, ArrayFromValue(trace, value, shape, ResultOrder(trace, terms, extents, output, order))));
  }
  Write(trace, *out, value);
  return out->object;
}

constexpr Binding kEinsumBindings[] = {{"einsum", Einsum}};

}  // namespace

void AddEinsum(ModelTable& table) { AddBindings(table, kEinsumBindings); }

}  // namespace suture::numpy
