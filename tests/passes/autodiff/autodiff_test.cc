#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/graph/evaluator.h"
#include "ir/graph/verifier.h"
#include "passes/autodiff/differentiation.h"
#include "passes/autodiff/min_cut.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using Arrays = std::vector<std::vector<double>>;

// The inputs, followed by the outputs. All are f64, or no wider.
Arrays Evaluated(const Graph& graph, Arrays arrays) {
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  for (NodeId id : graph.outputs) arrays.emplace_back(ElementCount(graph[id].shape).constant());
  std::vector<void*> addresses;
  for (std::vector<double>& array : arrays) addresses.push_back(array.data());
  EXPECT_EQ(Evaluate(graph, addresses, graph.symbol_hints), RunStatus::kDone);
  return arrays;
}

GradientRequest AllOf(const Graph& graph) {
  GradientRequest request{.inputs = std::vector(graph.inputs.size(), GradientRequest::Input{true, graph.outputs})};
  for (NodeId id : graph.outputs) request.outputs.push_back({id, {id}});
  return request;
}

// `body` makes %z from %x and %y, which are 3 x 3.
void ExpectFiniteDifferences(const std::string& body) {
  SCOPED_TRACE(body);
  const Graph graph = Parsed(absl::StrCat("graph(%x: f64[3, 3], %y: f64[3, 3]) {\n", body, "\nreturn %z }"));
  const Arrays inputs = {{.31, .82, .47, .66, .25, .93, .58, .14, .79}, {.72, .19, .88, .35, .61, .43, .97, .54, .26}};
  const Differentiation differentiation(graph, AllOf(graph));
  ASSERT_EQ(differentiation.pieces().size(), 1);
  const Differentiation::Ports& piece = differentiation.pieces()[0];
  const Arrays ports = Evaluated(differentiation.forward(), inputs);
  const Backward backward = differentiation.BackwardOf(0, {Seed::kUniform}, {});
  Arrays operands;
  for (int position : backward.operands)
    operands.push_back(position == 0 ? std::vector{1.0} : ports[piece.saved[position - 1]]);
  const Arrays results = Evaluated(backward.graph, operands);

  constexpr double kStep = 1e-6;
  for (size_t source = 0; source < piece.sources.size(); ++source) {
    for (int element = 0; element < 9; ++element) {
      double difference = 0;
      for (const double sign : {1, -1}) {
        Arrays moved = inputs;
        moved[piece.sources[source]][element] += sign * kStep;
        const Arrays values = Evaluated(graph, moved);
        for (const double z : values.back()) difference += sign * z;
      }
      EXPECT_NEAR(results[operands.size() + backward.outputs[source]][element], difference / (2 * kStep), 1e-6);
    }
  }
}

TEST(AutodiffTest, EveryPrimitiveOnFloatsHasARuleThatPassesFiniteDifferences) {
  for (const OpInfo& info : kOps) {
    const Op op = static_cast<Op>(&info - kOps);
    const bool is_smooth =
        Accepts(op, DType::kF64) && (info.result == ResultType::kSame || op == Op::kAbs) && op != Op::kSelect;
    if (!is_smooth || !(IsElementwise(op) || IsReduction(op) || op == Op::kMatmul)) continue;
    const std::string operands = IsReduction(op) ? " %a axes(1)" : info.arity == 1 ? " %a" : " %a, %y";
    ExpectFiniteDifferences(absl::StrCat(op == Op::kAcosh ? "%a = add %x, 1" : "%a = mul %x, 1",
                                         "\n%z = ", std::string(info.name), operands));
  }
}

TEST(AutodiffTest, GradientsPassThroughViewsAndMemory) {
  ExpectFiniteDifferences("%v: f64[2, 2, 3] = view %x at(i0 + i1, 2 - i2)  %z = exp %v");
  ExpectFiniteDifferences("%p = mul %x, %y  %z = cumsum %p axes(1)");
  ExpectFiniteDifferences("%c = lt %x, %y  %z = select %c, %x, %y");
  ExpectFiniteDifferences("%b = mul %x, %x  %z = causal_attention %x, %y, %b, %b");
  ExpectFiniteDifferences(R"(
    %a: f64[3, 3] = alloc
    store %a, %x at(3*i0 + i1)
    %old: f64[3] = load %a at(4*i0)
    %new = sin %old
    store %a, %new at(i0 + 3)
    %flat: f64[9] = load %a at(i0)
    %z = mul %flat, %flat)");
}

TEST(AutodiffTest, AnOutputEndsItsPieceAndASharedTrunkHasItsOwn) {
  const Graph graph =
      Parsed("graph(%x: f64[3]) { %t = sin %x  %a = exp %t  %b = cos %t  %c = mul %a, %b  return %a, %c }");
  const Differentiation differentiation(graph, AllOf(graph));
  ASSERT_EQ(differentiation.pieces().size(), 3);
  EXPECT_EQ(differentiation.hidden().size(), 1);
  EXPECT_THAT(differentiation.pieces()[2].sources, testing::Contains(1));
}

TEST(AutodiffTest, FootprintsThatInterleaveAreApart) {
  const auto columns = [](int64_t first, int64_t count) { return Footprint{{4, count}, {{6, 1}, first}}; };
  EXPECT_TRUE(CoverOnce({columns(0, 2), columns(2, 4)}, 24, {}));
  EXPECT_FALSE(CoverOnce({columns(0, 3), columns(2, 3)}, 24, {}));
  EXPECT_EQ(OverlappingAxis({{10, 3}, {{2, 1}, 0}}, {}), 1);
  EXPECT_EQ(OverlappingAxis({{10, 2}, {{2, 1}, 0}}, {}), -1);
}

TEST(AutodiffTest, TheCutIsAtTheNarrowestPlace) {
  MinCut cut(5);
  cut.AddEdge(MinCut::kSource, 2, 9);
  cut.AddEdge(2, 3, 2);
  cut.AddEdge(2, 4, 3);
  cut.AddEdge(3, MinCut::kSink, 5);
  cut.AddEdge(4, MinCut::kSink, 1);
  EXPECT_THAT(cut.Solve(), testing::ElementsAre(false, true, false, true, false));
}

}  // namespace
}  // namespace suture
