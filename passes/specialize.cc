#include "passes/specialize.h"

#include <algorithm>
#include <optional>

#include "passes/unroll_axes.h"

namespace suture {
namespace {

constexpr int64_t kLeastElements = 1 << 12;

}  // namespace

std::vector<int> ShortAxisSymbols(const Graph& graph) {
  const auto is_large = [&](const Node& node) {
    return ElementCount(node.shape).Evaluate(graph.symbol_hints) >= kLeastElements;
  };
  std::vector<int> symbols;
  for (NodeId input : graph.inputs) {
    for (int axis = 1; axis < graph[input].rank(); ++axis) {
      const SymInt& extent = graph[input].shape[axis];
      const std::optional<int> symbol = extent.AsSymbol();
      if (!symbol || graph.symbol_hints[*symbol] < 2 || graph.symbol_hints[*symbol] > kLongestShortAxis ||
          std::ranges::count(symbols, *symbol) != 0)
        continue;
      const auto has_axis = [&](const Node& node) {
        return std::ranges::count(node.shape, extent) != 0 && is_large(node);
      };
      if (std::ranges::any_of(graph.nodes, has_axis)) symbols.push_back(*symbol);
    }
  }
  return symbols;
}

Graph Specialize(Graph graph, absl::Span<const int> symbols) {
  const auto substitute = [&](SymInt& size) {
    for (int symbol : symbols) size = size.Substitute(symbol, graph.symbol_hints[symbol]);
  };
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.shape, substitute);
    for (Affine& index : node.index) {
      substitute(index.offset);
      std::ranges::for_each(index.strides, substitute);
    }
  }
  return graph;
}

}  // namespace suture
