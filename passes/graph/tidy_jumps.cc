#include "passes/graph/tidy_jumps.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph/control_flow.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

void Erase(Node& node) { node = {.op = Op::kConstant}; }

bool ThreadJumps(Graph& graph) {
  absl::flat_hash_map<int, int> forwarded;
  std::optional<int> next;  // Falling through from here reaches this label, with no work on the way.
  bool changed = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (IsStorage(node->op)) continue;
    if (node->op == Op::kLabel) {
      if (next) forwarded[node->number] = *next;
      next = next.value_or(node->number);
      continue;
    }
    if (IsJump(node->op) && forwarded.contains(node->number)) {
      node->number = forwarded[node->number];
      changed = true;
    }
    if (IsJump(node->op) && node->number == next) {
      Erase(*node);
      changed = true;
    } else {
      next = node->op == Op::kJump ? std::optional(node->number) : std::nullopt;
    }
  }
  return changed;
}

bool RemoveUnreachable(Graph& graph) {
  absl::flat_hash_set<int> targets;
  bool is_reachable = true;
  bool changed = false;
  for (Node& node : graph.nodes) {
    is_reachable |= IsLabel(node.op) && targets.contains(node.number);
    if (IsEffect(node.op) && !is_reachable) {
      Erase(node);
      changed = true;
    }
    if (IsJump(node.op)) targets.insert(node.number);
    if (node.op == Op::kJump) is_reachable = false;
  }
  for (Node& node : graph.nodes) {
    if (!IsLabel(node.op) || targets.contains(node.number)) continue;
    Erase(node);
    changed = true;
  }
  return changed;
}

// Returns whether nothing outside the loop sees its effects. A loop that might not end has a `poll`, so it is not idle.
bool IsIdle(const Graph& graph, const Loops::Loop& loop) {
  const auto is_inside = [&](NodeId id) { return loop.first <= id && id <= loop.last; };
  if (loop.last + 1 == graph.size() || graph[loop.last + 1].op != Op::kLabel) return false;
  absl::flat_hash_set<NodeId> written;
  absl::flat_hash_set<int> symbols;
  absl::flat_hash_set<int> targets;
  for (NodeId id = loop.last; id >= loop.first; --id) {
    const Node& node = graph[id];
    if (MayExit(node.op) || node.op == Op::kSwap || node.op == Op::kFallible) return false;
    if (node.op == Op::kStore || node.op == Op::kReserve) written.insert(node.args[0]);
    if (node.op == Op::kBind) symbols.insert(node.number);
    if (IsJump(node.op) && node.number != graph[loop.last + 1].number) targets.insert(node.number);
  }
  const auto is_changed = [&](NodeId id) {
    return written.contains(id) || (is_inside(id) && !IsStorage(graph[id].op));
  };
  bool is_seen = std::ranges::any_of(graph.inputs, is_changed) || std::ranges::any_of(graph.outputs, is_changed);
  for (NodeId id = 0; id < graph.size() && !is_seen; ++id) {
    const Node& node = graph[id];
    if (is_inside(id)) continue;
    is_seen = std::any_of(node.args.begin() + (node.op == Op::kStore ? 1 : 0), node.args.end(), is_changed) ||
              (IsLabel(node.op) && targets.contains(node.number));
    ForEachSymbol(node, [&](int symbol) { is_seen |= symbols.contains(symbol); });
  }
  return !is_seen;
}

// Erasing the back edge of an idle loop leaves its body dead.
bool RemoveIdleLoops(Graph& graph) {
  const Loops loops(graph.nodes);
  bool changed = false;
  for (const Loops::Loop& loop : loops.all()) {
    if (!IsJump(graph[loop.last].op) || !IsIdle(graph, loop)) continue;
    Erase(graph.nodes[loop.last]);
    changed = true;
  }
  return changed;
}

}  // namespace

bool TidyJumps(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, IsControl, &Node::op)) return false;
  for (bool changed = false;; changed = true) {
    const bool was_unreachable = RemoveUnreachable(graph);
    const bool was_dead = RemoveDeadNodes(graph);
    if (!ThreadJumps(graph) && !was_unreachable && !was_dead && !RemoveIdleLoops(graph)) return changed;
  }
}

}  // namespace suture
