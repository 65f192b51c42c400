#include "frontend/tracer/flow/break_on_data.h"

#include <algorithm>

#include "ir/graph/control_flow.h"

namespace suture {
namespace {

// Returns the latest value that a node is computed from, or -1.
NodeId SourceOf(const Graph& graph, const Node& node) {
  NodeId latest = -1;
  for (NodeId arg : node.args) {
    if (!IsStorage(graph[arg].op) && graph[arg].op != Op::kConstant) latest = std::max(latest, arg);
  }
  ForEachSymbol(node, [&](int symbol) {
    const auto bind = std::ranges::find_if(
        graph.nodes, [&](const Node& each) { return each.op == Op::kBind && each.number == symbol; });
    if (node.op == Op::kIndex && bind != graph.nodes.end()) latest = std::max(latest, bind->args[0]);
  });
  return latest;
}

// Follows the operands of `condition` back to the first line other than that of the test, or else returns that line.
std::optional<Location> OriginOf(const Graph& graph, NodeId condition, int line_of_test) {
  NodeId at = condition;
  for (NodeId earlier = at; earlier >= 0 && graph[at].position.line == line_of_test;
       earlier = SourceOf(graph, graph[at])) {
    at = earlier;
    // An operand that stands on the same line may be no more than a constant.
    for (NodeId arg : graph[at].args) {
      if (graph[arg].op == Op::kIndex && SourceOf(graph, graph[arg]) >= 0) at = arg;
    }
  }
  const SourcePosition position = graph[at].position;
  return position.file >= 0 ? std::optional(Location{graph.files[position.file], position.line}) : std::nullopt;
}

}  // namespace

Break BreakOnData(Trace& trace, const Fork& fork) {
  ShapeEnv& shapes = trace.shapes();
  bool is_of_size = false;
  if (fork.fact) {
    fork.fact->difference.ForEachSymbol([&](int symbol) {
      const Range& range = shapes.declared_ranges()[symbol];
      is_of_size |= !shapes.IsBacked(SymInt::Symbol(symbol)) && range.low >= 0 && range.high == kLargestSymbol;
    });
    is_of_size |= !trace.frames.back().instruction().is_jump();
  }
  Break cause = is_of_size ? Break::Of(BreakKind::kDataDependentSize, fork.fact->ToString(shapes.sources()))
                           : Break::Of(BreakKind::kDataDependentBranch);
  const std::vector<Location> stack = StackOf<TracedFrame>(trace.frames);
  if (!stack.empty()) cause.origin = OriginOf(trace.builder().graph(), fork.condition.id(), stack.back().line);
  return cause;
}

}  // namespace suture
