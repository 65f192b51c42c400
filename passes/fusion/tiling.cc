#include "passes/fusion/tiling.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/graph/host.h"

namespace suture {
namespace {

constexpr int64_t kVectorsInFlight = 4;

int64_t NearestMultiple(int64_t wanted, int64_t unit) {
  return std::max((wanted + unit / 2) / unit, int64_t{1}) * unit;
}

std::string Pair(const Block& block) { return absl::StrCat("(", block.rows, ", ", block.columns, ")"); }

// If there are matrices, vectors are left out, since they act as rows or columns of those.
std::vector<BlockedOperand> OperandsOf(const Graph& graph) {
  std::vector<BlockedOperand> operands;
  const auto add = [&](std::string name, const Node& node) {
    operands.push_back({std::move(name), node.dtype, node.shape});
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    add(absl::StrCat("`", graph.input_names[i], "`"), graph[graph.inputs[i]]);
  const auto add_computed = [&](const Node& node) {
    add(absl::StrCat("the result of `", std::string(Info(node.op).name), "` on line ", node.position.line), node);
  };
  for (NodeId id : graph.outputs) add_computed(graph[id]);
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kMatmul) add_computed(node);
  }
  const auto is_matrix = [](const BlockedOperand& operand) { return operand.shape.size() >= 2; };
  if (std::ranges::any_of(operands, is_matrix)) std::erase_if(operands, std::not_fn(is_matrix));
  return operands;
}

}  // namespace

Block Tiling::TileOf(DType dtype) const {
  return tile.value_or(Block{kVectorsInFlight, vector_bytes / ByteSize(PartType(dtype))});
}

std::optional<std::string> WhyIllegal(const Block& block, const BlockedOperand& operand, const Tiling& tiling,
                                      SymbolValues hints, absl::FunctionRef<bool(const Condition&)> decide) {
  const Block tile = tiling.TileOf(operand.dtype);
  const auto nearest = [&](int64_t side, int64_t unit, size_t from_end) {
    if (side % unit == 0 || operand.shape.size() < from_end) return side;
    const SymInt& whole = operand.shape[operand.shape.size() - from_end];
    if (whole == 1 || decide(Equal(whole, side))) return side;
    const int64_t multiple = NearestMultiple(side, unit);
    const int64_t typical = whole.Evaluate(hints);
    return typical > 0 && typical != side && std::abs(typical - side) < std::abs(multiple - side) ? typical : multiple;
  };
  const Block legal{nearest(block.rows, tile.rows, 2), nearest(block.columns, tile.columns, 1)};
  if (legal == block) return std::nullopt;
  return absl::StrCat("The block ", Pair(block), " does not suit ", operand.name, ", of shape (",
                      absl::StrJoin(EvaluateAll(operand.shape, hints), ", "), operand.shape.size() == 1 ? ",)" : ")",
                      ", under the tiling ", Pair(tile), " of ", std::string(LongName(operand.dtype)),
                      ". The nearest legal block is ", Pair(legal), ".");
}

std::optional<std::string> WhyIllegal(const Graph& graph, const Tiling& tiling,
                                      absl::FunctionRef<bool(const Condition&)> decide) {
  if (!tiling.block) return std::nullopt;
  for (const BlockedOperand& operand : OperandsOf(graph)) {
    if (auto why = WhyIllegal(*tiling.block, operand, tiling, graph.symbol_hints, decide)) return why;
  }
  return std::nullopt;
}

Block Legalized(const Block& wanted, DType dtype, const Tiling& tiling) {
  const Block tile = tiling.TileOf(dtype);
  const Block block{NearestMultiple(wanted.rows, tile.rows), NearestMultiple(wanted.columns, tile.columns)};
  const auto never = [](const Condition&) { return false; };
  if (const auto why = WhyIllegal(block, {"a kernel", dtype, {0, 0}}, tiling, {}, never)) throw std::logic_error(*why);
  return block;
}

}  // namespace suture
