// What follows from the control flow of a graph or a schedule.
#pragma once

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/graph/graph.h"

namespace suture {

// The loops of a list of nodes or steps, each from its header to the last jump back to it.
class Loops {
 public:
  struct Loop {
    int first;
    int last;
  };

  template <typename Items>
  explicit Loops(const Items& items) {
    absl::flat_hash_map<int, size_t> by_label;
    for (int at = 0; at < std::ssize(items); ++at) {
      if (items[at].op == Op::kLoop) {
        by_label[items[at].number] = loops_.size();
        loops_.push_back({at, at});
      } else if (IsJump(items[at].op) && by_label.contains(items[at].number)) {
        loops_[by_label[items[at].number]].last = at;
      }
    }
  }

  // In order of their headers.
  const std::vector<Loop>& all() const { return loops_; }
  // How long something that is made at `made` must last, if it is used at `used`.
  int Lifetime(int made, int used) const;
  // The start of the outermost loop around `at`, or else `at`.
  int Start(int at) const;

 private:
  std::vector<Loop> loops_;
};

// A poll with an exit heads a loop of the program. One without lies inside a single operation, and only lets the run be
// abandoned.
inline bool IsLoopPoll(const Node& node) { return node.op == Op::kPoll && node.exit != 0; }
inline bool HasNativeLoop(const Graph& graph) { return std::ranges::any_of(graph.nodes, IsLoopPoll); }

// For each node, the last place that needs it. An output is needed at `graph.size()`.
std::vector<NodeId> LastUses(const Graph& graph);

void ForEachSymbol(const Node& node, absl::FunctionRef<void(int)> visit);

// The symbols that get their values while a graph runs.
class BoundSymbols {
 public:
  template <typename Items>
  explicit BoundSymbols(const Items& items) {
    for (const auto& item : items) {
      if (item.op != Op::kBind) continue;
      if (item.number >= std::ssize(is_bound_)) is_bound_.resize(item.number + 1);
      is_bound_[item.number] = true;
    }
  }

  bool empty() const { return is_bound_.empty(); }
  bool Has(int symbol) const { return symbol < std::ssize(is_bound_) && is_bound_[symbol]; }
  bool OccurIn(const SymInt& size) const;
  bool OccurIn(const Shape& shape) const;

 private:
  std::vector<bool> is_bound_;
};

}  // namespace suture
