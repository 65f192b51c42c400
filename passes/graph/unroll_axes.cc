#include "passes/graph/unroll_axes.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph/strict.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

constexpr int64_t kLongestKeptAxis = 4;
constexpr int64_t kShortestLongAxis = 8;
constexpr int kMostCostToRepeat = 2;
constexpr size_t kMostNodesToRepeat = 160;

bool IsCheap(const Node& node) {
  return IsElementwise(node.op) && node.rank() > 0 && Info(node.op).cost <= kMostCostToRepeat;
}

// Returns whether `x` is computed cheaply from arrays that are broadcast along two different long axes, other than
// `short_axis`.
bool IsOverPairs(Value x, int short_axis) {
  const Graph& graph = x.builder().graph();
  std::vector<NodeId> pending = {x.id()};
  absl::flat_hash_set<NodeId> seen;
  absl::flat_hash_set<int> repeated;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    const Node& node = graph[id];
    if (node.rank() == 0 || !seen.insert(id).second) continue;
    if (seen.size() * x.node().shape[short_axis].constant() > kMostNodesToRepeat) return false;
    if (IsCheap(node)) pending.insert(pending.end(), node.args.begin(), node.args.end());
    for (int axis = 0; node.op == Op::kView && !node.index.empty() && axis < node.rank(); ++axis) {
      const bool repeats =
          std::ranges::all_of(node.index, [&](const Affine& index) { return index.strides[axis] == 0; });
      if (repeats && axis != short_axis && node.shape[axis].Evaluate(graph.symbol_hints) >= kShortestLongAxis)
        repeated.insert(axis);
    }
  }
  return repeated.size() >= 2;
}

// A slicer takes a value at one position of an axis. It pushes the slice through cheap operations to their operands.
class Slicer {
 public:
  Slicer(int axis, int64_t position) : axis_(axis), position_(position) {}

  Value operator()(Value x) {
    if (x.rank() == 0) return x;
    if (const auto known = slices_.find(x.id()); known != slices_.end()) return {x.builder(), known->second};
    const Value slice = IsCheap(x.node()) ? Recompute(x) : Pick(x);
    slices_[x.id()] = slice.id();
    return slice;
  }

 private:
  Value Recompute(Value x) {
    Node node = x.node();
    for (NodeId& arg : node.args) arg = (*this)({x.builder(), arg}).id();
    return x.builder().Add(std::move(node));
  }

  Value Pick(Value x) const {
    Axes places;
    for (int axis : AllAxes(x.rank())) places.push_back(axis == axis_ ? -1 : axis < axis_ ? axis : axis - 1);
    IndexMap map = MapAxes(places, x.rank() - 1);
    map[axis_].offset = position_;
    return View(x, WithoutAxes(x.shape(), {axis_}), std::move(map));
  }

  int axis_;
  int64_t position_;
  absl::flat_hash_map<NodeId, NodeId> slices_;
};

// Combines `count` slices from `first` on as a balanced tree.
Value CombineSlices(Op op, Value x, int axis, int64_t first, int64_t count) {
  if (count == 1) return Slicer(axis, first)(x);
  const int64_t leading = count / 2;
  const Value left = CombineSlices(op, x, axis, first, leading);
  return Apply(op, {left, CombineSlices(op, x, axis, first + leading, count - leading)});
}

// This is the order of NumPy's pairwise summation, so the sum overflows only where NumPy's does.
Value AddSlicesPairwise(Value x, int axis, int64_t count) {
  const int64_t whole = count - count % kShortestReorderedSum;
  std::vector<Value> sums;
  for (int64_t k = 0; k < whole; ++k) {
    const Value slice = Slicer(axis, k)(x);
    if (k < kShortestReorderedSum) {
      sums.push_back(slice);
    } else {
      sums[k % kShortestReorderedSum] = sums[k % kShortestReorderedSum] + slice;
    }
  }
  for (size_t pairs = sums.size() / 2; pairs > 0; pairs /= 2) {
    for (size_t i = 0; i < pairs; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
  }
  Value total = whole > 0 ? sums[0] : Slicer(axis, 0)(x);
  for (int64_t k = std::max<int64_t>(whole, 1); k < count; ++k) total = total + Slicer(axis, k)(x);
  return total;
}

Axes WithoutAxis(const Axes& axes, int removed) {
  Axes rest;
  for (int axis : axes) {
    if (axis != removed) rest.push_back(axis < removed ? axis : axis - 1);
  }
  return rest;
}

Value UnrollReduced(const Node& reduction, Value x, int axis) {
  const Op combiner = Combiner(reduction.op);
  const int64_t count = x.shape()[axis].constant();
  const bool rounds = reduction.op == Op::kSum && IsFloat(x.dtype());
  const Value combined = rounds ? AddSlicesPairwise(x, axis, count) : CombineSlices(combiner, x, axis, 0, count);
  const Axes rest = WithoutAxis(reduction.axes, axis);
  if (!rest.empty()) return Reduce(reduction.op, combined, rest);
  // A sum turns -0.0 into 0.0.
  return Apply(combiner, {combined, x.builder().Constant(x.dtype(), Identity(reduction.op, x.dtype()))});
}

Value UnrollKept(const Node& reduction, Value x, int axis) {
  const int place =
      axis - static_cast<int>(std::ranges::count_if(reduction.axes, [&](int reduced) { return reduced < axis; }));
  const Value position = x.builder().Index(reduction.shape, AlongAxis(place, reduction.rank()));
  std::optional<Value> result;
  for (int64_t k = 0; k < x.shape()[axis].constant(); ++k) {
    const Value part =
        Unreduce(Reduce(reduction.op, Slicer(axis, k)(x), WithoutAxis(reduction.axes, axis)), reduction.shape, {place});
    result = result ? Select(position == static_cast<double>(k), part, *result) : part;
  }
  return *result;
}

std::optional<Value> Unroll(Builder& builder, const Node& node) {
  if (!IsReduction(node.op) || node.is_strict || (node.op == Op::kProd && IsInexact(node.dtype))) return std::nullopt;
  const Value x(builder, node.args[0]);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const SymInt extent = x.shape()[axis];
    const bool is_reduced = std::ranges::count(node.axes, axis) != 0;
    const bool is_short = extent.is_constant() && extent.constant() > 1 &&
                          extent.constant() <= (is_reduced ? kLongestShortAxis : kLongestKeptAxis);
    if (is_short && (!is_reduced || axis == node.axes.back()) && IsOverPairs(x, axis))
      return is_reduced ? UnrollReduced(node, x, axis) : UnrollKept(node, x, axis);
  }
  return std::nullopt;
}

}  // namespace

bool UnrollShortAxes(Graph& graph) { return Rewrite(graph, Unroll); }

}  // namespace suture
