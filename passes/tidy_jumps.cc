#include "passes/tidy_jumps.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/rewrite.h"

namespace suture {
namespace {

void Erase(Node& node) { node = {.op = Op::kConstant}; }

bool ThreadJumps(Graph& graph) {
  absl::flat_hash_map<int, int> forwarded;
  std::optional<int> next;  // The label that running on from here leads to, with nothing done on the way.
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

}  // namespace

bool TidyJumps(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, IsControl, &Node::op)) return false;
  for (bool changed = false;; changed = true) {
    const bool was_unreachable = RemoveUnreachable(graph);
    const bool was_dead = RemoveDeadNodes(graph);
    if (!ThreadJumps(graph) && !was_unreachable && !was_dead) return changed;
  }
}

}  // namespace suture
