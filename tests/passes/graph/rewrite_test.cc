#include "passes/graph/rewrite.h"

#include "tests/passes/run_pass.h"

namespace suture {
namespace {

// This is the example pass of docs/contributing.md.
bool DropSigns(Graph& graph) {
  return Rewrite(graph, [](Builder& builder, const Node& node) -> std::optional<Value> {
    if (node.op != Op::kCos) return std::nullopt;
    const Node& operand = builder.graph()[node.args[0]];
    if (operand.op != Op::kNeg) return std::nullopt;
    Node replacement = node;
    replacement.args = operand.args;
    return builder.Add(replacement);
  });
}

TEST(RewriteTest, RedirectsUsesAndKeepsUnusedNodes) {
  EXPECT_THAT(RunPass(DropSigns, "graph(%x: f32[n]) { %a = neg %x  %y = cos %a  return %y }"),
              MatchesIr("graph(%x: f32[n]) { %a = neg %x  %y = cos %x  return %y }"));
}

TEST(RewriteTest, ACopiedNodeKeepsItsStrictnessAndItsWatch) {
  EXPECT_THAT(RunPass(DropSigns, "graph(%x: f64[n]) { %a = neg %x  %y = cos %a strict  return %y }"),
              MatchesIr("graph(%x: f64[n]) { %a = neg %x  %y = cos %x strict  return %y }"));
  EXPECT_THAT(RunPass(DropSigns, "graph(%x: f64[n]) { %a = neg %x  %y = cos %a watch(table, 0)  return %y }"),
              MatchesIr("graph(%x: f64[n]) { %a = neg %x  %y = cos %x watch(table, 0)  return %y }"));
}

}  // namespace
}  // namespace suture
