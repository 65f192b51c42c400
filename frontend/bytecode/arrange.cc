#include "frontend/bytecode/arrange.h"

#include <algorithm>
#include <climits>
#include <queue>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace suture {
namespace {

struct Edge {
  int target;
  bool is_unwinding = false;
  bool closes_loop = false;
};
using Edges = absl::InlinedVector<Edge, 3>;

bool FallsThrough(const CodeInstruction& instruction) {
  if (instruction.opcode == Opcode::kApply) return instruction.operation != Operation::kRaise;
  return instruction.opcode != Opcode::kJump && instruction.opcode != Opcode::kReturn &&
         instruction.opcode != Opcode::kReraise;
}

Edges EdgesFrom(const Code& code, int pc) {
  const CodeInstruction& instruction = code.instructions.at(pc);
  Edges edges;
  if (FallsThrough(instruction)) edges.push_back({pc + 1});
  if (instruction.is_jump()) edges.push_back({instruction.arg});
  if (instruction.handler >= 0) edges.push_back({code.handlers[instruction.handler].target, true});
  return edges;
}

// Finds the edges out of each instruction by depth-first search, and marks the back edges. An unreachable instruction
// gets none.
std::vector<Edges> FindEdges(const Code& code) {
  enum class Visit : uint8_t { kNotYet, kOnPath, kDone };
  std::vector<Visit> visits(code.instructions.size());
  std::vector<Edges> edges(code.instructions.size());
  // Each entry is an instruction, and how many of its edges have been followed.
  std::vector<std::pair<int, size_t>> path;
  const auto enter = [&](int pc) {
    edges[pc] = EdgesFrom(code, pc);
    visits[pc] = Visit::kOnPath;
    path.emplace_back(pc, 0);
  };
  for (enter(0); !path.empty();) {
    auto& [pc, followed] = path.back();
    if (followed == edges[pc].size()) {
      visits[pc] = Visit::kDone;
      path.pop_back();
      continue;
    }
    Edge& edge = edges[pc][followed++];
    edge.closes_loop = visits.at(edge.target) == Visit::kOnPath;
    if (visits[edge.target] == Visit::kNotYet) enter(edge.target);
  }
  return edges;
}

// Orders each instruction after its predecessors, ignoring back edges. Of those that are ready, the one deepest in
// exception handlers goes first.
std::vector<int> TopologicalOrder(const std::vector<Edges>& edges) {
  std::vector<int> waits_for(edges.size());
  for (const Edges& from : edges) {
    for (const Edge& edge : from) waits_for[edge.target] += edge.closes_loop ? 0 : 1;
  }
  // A depth is the fewest exceptions that it takes to reach the instruction.
  std::vector<int> depths(edges.size(), INT_MAX);
  depths[0] = 0;
  const auto goes_later = [&](int a, int b) { return std::pair(-depths[a], a) > std::pair(-depths[b], b); };
  std::priority_queue<int, std::vector<int>, decltype(goes_later)> ready(goes_later, {0});
  std::vector<int> order;
  while (!ready.empty()) {
    const int pc = order.emplace_back(ready.top());
    ready.pop();
    for (const Edge& edge : edges[pc]) {
      if (edge.closes_loop) continue;
      depths[edge.target] = std::min(depths[edge.target], depths[pc] + (edge.is_unwinding ? 1 : 0));
      if (--waits_for[edge.target] == 0) ready.push(edge.target);
    }
  }
  return order;
}

}  // namespace

void Arrange(Code& code) {
  const std::vector<int> order = TopologicalOrder(FindEdges(code));
  std::vector<int> moved_to(code.instructions.size(), -1);
  std::vector<CodeInstruction> arranged;
  for (size_t i = 0; i < order.size(); ++i) {
    const int pc = order[i];
    const CodeInstruction& instruction = code.instructions[pc];
    moved_to[pc] = static_cast<int>(arranged.size());
    arranged.push_back(instruction);
    if (FallsThrough(instruction) && (i + 1 == order.size() || order[i + 1] != pc + 1)) {
      arranged.push_back({.opcode = Opcode::kJump,
                          .arg = pc + 1,
                          .handler = instruction.handler,
                          .span = instruction.span,
                          .unit = instruction.unit});
    }
  }
  for (CodeInstruction& instruction : arranged) {
    if (instruction.has_target()) instruction.arg = moved_to[instruction.arg];
  }
  for (Handler& handler : code.handlers) handler.target = moved_to[handler.target];
  code.instructions = std::move(arranged);
}

}  // namespace suture
