// Analyses the control flow of a graph or a schedule.
#pragma once

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/graph/graph.h"

namespace suture {

// Finds the loops of a list of nodes or stages. Each reaches from its header to the last jump back to it.
class Loops {
 public:
  struct Loop {
    int first;
    int last;
  };

  Loops() = default;
  explicit Loops(const std::vector<Node>& nodes);

  // Headers and jumps must be added in the order of the list.
  void AddHeader(int at, int label);
  void AddJump(int at, int label);

  // The loops are in the order of their headers.
  const std::vector<Loop>& all() const { return loops_; }
  // Returns the end of the live range of a value that is made at `made` and used at `used`.
  int Lifetime(int made, int used) const;
  // Returns the start of the outermost loop around `at`, or else `at`.
  int Start(int at) const;

 private:
  std::vector<Loop> loops_;
  absl::flat_hash_map<int, size_t> by_label_;
};

// A poll with an exit heads a loop of the program. One without lies inside a single operation, and only lets the run be
// abandoned.
inline bool IsLoopPoll(const Node& node) { return node.op == Op::kPoll && node.exit != 0; }
inline bool HasNativeLoop(const Graph& graph) { return std::ranges::any_of(graph.nodes, IsLoopPoll); }
inline bool HasGrowable(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return IsGrowable(node.shape); });
}

// Returns for each node the last place that needs it. An output is needed at `graph.size()`.
std::vector<NodeId> LastUses(const Graph& graph);

void ForEachSymbol(const Node& node, absl::FunctionRef<void(int)> visit);

// BoundSymbols is the set of symbols that get their values while a graph runs.
class BoundSymbols {
 public:
  BoundSymbols() = default;
  explicit BoundSymbols(const std::vector<Node>& nodes);

  void Add(int symbol);
  bool empty() const { return is_bound_.empty(); }
  bool Has(int symbol) const { return symbol < std::ssize(is_bound_) && is_bound_[symbol]; }
  bool OccurIn(const SymInt& size) const;
  bool OccurIn(const Shape& shape) const;

 private:
  std::vector<bool> is_bound_;
};

// Returns the symbols that the graph uses and that no input's shape gives. Their values follow the inputs in a call.
std::vector<int> FreeSymbols(const Graph& graph);

}  // namespace suture
