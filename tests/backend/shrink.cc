#include "tests/backend/shrink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/graph/verifier.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

// With dead nodes gone. Nothing if it is no valid graph.
std::optional<TestCase> Tidied(TestCase test) {
  std::vector<bool> is_approximate;
  for (NodeId id : test.graph.outputs) is_approximate.push_back(std::ranges::count(test.approximate, id) != 0);
  if (!Verify(test.graph).ok()) return std::nullopt;
  RemoveDeadNodes(test.graph);
  test.approximate.clear();
  for (size_t i = 0; i < is_approximate.size(); ++i) {
    if (is_approximate[i]) test.approximate.push_back(test.graph.outputs[i]);
  }
  return test;
}

// A store to an alloc stays, or the alloc would be read uninitialised. So does a check, which later work may rely on.
std::vector<TestCase> SimplerThan(const TestCase& test) {
  std::vector<TestCase> simpler;
  const Graph& graph = test.graph;
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    std::vector<NodeId>& outputs = simpler.emplace_back(test).graph.outputs;
    outputs.erase(outputs.begin() + i);
  }
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (node.op == Op::kStore && graph[node.args[0]].op == Op::kInput)
      simpler.emplace_back(test).graph.nodes[id] = {.op = Op::kConstant};
    // These are how the generator keeps sums exact.
    if (node.op == Op::kSelect || node.op == Op::kRint || node.op == Op::kCopySign) continue;
    for (NodeId operand : IsElementwise(node.op) ? absl::MakeConstSpan(node.args) : absl::Span<const NodeId>()) {
      if (graph[operand].dtype != node.dtype || graph[operand].shape != node.shape) continue;
      Graph& changed = simpler.emplace_back(test).graph;
      for (Node& user : changed.nodes) std::ranges::replace(user.args, id, operand);
      std::ranges::replace(changed.outputs, id, operand);
    }
  }
  return simpler;
}

size_t SizeOf(const TestCase& test) { return test.graph.nodes.size() + test.graph.outputs.size(); }

}  // namespace

TestCase Shrink(TestCase test, absl::FunctionRef<bool(const TestCase&)> fails) {
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    for (TestCase& candidate : SimplerThan(test)) {
      std::optional<TestCase> tidied = Tidied(std::move(candidate));
      if (!tidied || SizeOf(*tidied) >= SizeOf(test) || !fails(*tidied)) continue;
      test = *std::move(tidied);
      has_shrunk = true;
      break;
    }
  }
  return test;
}

}  // namespace suture
