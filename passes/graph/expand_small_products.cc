#include "passes/graph/expand_small_products.h"

#include "passes/graph/rewrite.h"

namespace suture {
namespace {

constexpr int64_t kMostProductsToFuse = 128;

std::optional<Value> ExpandProduct(Builder& builder, const Node& node) {
  if (node.op != Op::kMatmul) return std::nullopt;
  const Value left(builder, node.args[0]);
  const Value right(builder, node.args[1]);
  const int row = node.rank() - 2;
  const int column = row + 1;
  const int depth = row + 2;
  Shape space = node.shape;
  space.push_back(left.shape().back());

  const SymInt products = space[row] * space[column] * space[depth];
  const bool small = products.is_constant() && products.constant() <= kMostProductsToFuse;
  const bool thin = space[row] == 1 || space[column] == 1 || space[depth] == 1;
  if (IsFloat(node.dtype) && !small && !thin && ElementCount(space) != 0) return std::nullopt;

  const auto spread = [&](Value matrices, int first, int second) {
    Axes axes = AllAxes(row);
    axes.insert(axes.end(), {first, second});
    return View(matrices, space, MapAxes(axes, depth + 1));
  };
  const Value a = spread(left, row, depth);
  const Value b = spread(right, depth, column);
  return node.dtype == DType::kBool ? Reduce(Op::kMax, a & b, {depth}) : Reduce(Op::kSum, a * b, {depth});
}

}  // namespace

bool ExpandSmallProducts(Graph& graph) { return Rewrite(graph, ExpandProduct); }

}  // namespace suture
