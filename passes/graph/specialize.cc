#include "passes/graph/specialize.h"

#include <algorithm>
#include <optional>

#include "passes/graph/unroll_axes.h"

namespace suture {
namespace {

constexpr int64_t kLeastElementsToSpecialize = 1 << 12;

bool ReplaceByHints(Graph& graph, absl::FunctionRef<bool(int)> is_chosen) {
  bool changed = false;
  const auto substitute = [&](SymInt& size) {
    size = size.Rewrite([&](const SymInt::Atom& atom) -> std::optional<SymInt> {
      if (atom.symbol < 0 || !is_chosen(atom.symbol)) return std::nullopt;
      changed = true;
      return graph.symbol_hints[atom.symbol];
    });
  };
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.shape, substitute);
    for (Affine& index : node.index) {
      substitute(index.offset);
      std::ranges::for_each(index.strides, substitute);
    }
  }
  return changed;
}

}  // namespace

std::vector<int> ShortAxisSymbols(const Graph& graph) {
  const auto is_large = [&](const Node& node) {
    return ElementCount(node.shape).Evaluate(graph.symbol_hints) >= kLeastElementsToSpecialize;
  };
  std::vector<int> symbols;
  for (NodeId input : graph.inputs) {
    for (int axis = 0; axis < graph[input].rank(); ++axis) {
      const SymInt& extent = graph[input].shape[axis];
      const std::optional<int> symbol = extent.AsSymbol();
      if (!symbol || graph.symbol_hints[*symbol] < 2 || graph.symbol_hints[*symbol] > kLongestShortAxis ||
          std::ranges::count(symbols, *symbol) != 0)
        continue;
      const auto has_axis = [&](const Node& node) {
        // A first axis is probably a batch, whose size changes. The exception is a vector that matches a last axis.
        const bool is_last = graph[input].rank() == 1 && node.rank() > 1 && node.shape.back() == extent;
        return (axis > 0 ? std::ranges::count(node.shape, extent) != 0 : is_last) && is_large(node);
      };
      if (std::ranges::any_of(graph.nodes, has_axis)) symbols.push_back(*symbol);
    }
  }
  return symbols;
}

Graph Specialize(Graph graph, absl::Span<const int> symbols) {
  ReplaceByHints(graph, [&](int symbol) { return std::ranges::count(symbols, symbol) != 0; });
  return graph;
}

bool FixPinnedSymbols(Graph& graph) {
  const std::vector<Range>& ranges = graph.symbol_ranges;
  const auto is_pinned = [](const Range& range) { return range.low == range.high; };
  return std::ranges::any_of(ranges, is_pinned) &&
         ReplaceByHints(graph, [&](int symbol) { return symbol < std::ssize(ranges) && is_pinned(ranges[symbol]); });
}

}  // namespace suture
