#include "ir/graph/verifier.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::EndsWith;

TEST(VerifierTest, RejectsIllTypedNodes) {
  const std::pair<const char*, const char*> cases[] = {
      {"%y = add %f, %i", "add: operands differ in dtype"},
      {"%y = add %f, %m", "add: operands differ in shape"},
      {"%y = sqrt %i", "sqrt: it is not defined for this dtype"},
      {"%y = add %b, %b", "add: it is not defined for this dtype"},
      {"%y = select %i, %f, %f", "select: the condition must be bool"},
      {"%y = real %f", "real: it is not defined for this dtype"},
      {"%y: i64[n] = bitcast %f", "bitcast: the result must be a real number of the same size"},
      {"%z = complex %f, %f  %y = floor %z", "floor: it is not defined for this dtype"},
      {"%z = complex %f, %f  %y = add %z, %z", "on this dtype it is no primitive"},
      {"%h: f16[n] = cast %f  %y = sum %h axes(0)", "on this dtype it is no primitive"},
      {"%y = sum %m axes(1, 0)", "sum: axes must ascend"},
      {"%y = sum %m axes(2)", "sum: an axis is out of range"},
      {"%y = matmul %m, %f", "matmul: operands must have one rank, of at least 2"},
      {"%y = matmul %m, %m", "matmul: inner extents differ"},
      {"%y: f32[n] = view %m at(i0)", "view: wrong number of indices"},
      {"%y: f32[n] = view %f at(i0 + 1)", "view: it reaches outside its source"},
      {"%y: f32[4] = view %m at(0, 2 - i0)", "view: it reaches outside its source"},
      {"%y: f32[-1] = alloc", "alloc: an extent is negative"},
      {"%y: f32[4] = alloc at(i0 + 1)", "alloc: a storage starts at offset 0"},
      {"%y: i32[4] = index at(i0)", "index: it must be i64"},
      {"%a: f32[n] = alloc  %y = neg %a", "neg: an operand is not a value"},
      {"%a: f32[n] = alloc  store %a, %f at(i0 - 1)", "store: it reaches outside its storage"},
      {"%y = neg %f  store %y, %f at(i0)", "store: the first operand must be an input or an alloc"},
      {"%y = lt %f, %f  check %y", "check: the condition must be a bool of rank 0"},
      {"store %f, %f at(i0)  check %b", "a check follows a store to an input"},
  };
  for (const auto& [statements, error] : cases) {
    const auto graph =
        ParseGraph(absl::StrCat("graph(%f: f32[n], %i: i32[n], %m: f32[n, 4], %b: bool[]) {", statements, " return }"));
    EXPECT_THAT(graph.status().ToString(), EndsWith(error)) << statements;
  }
}

TEST(VerifierTest, AcceptsACheckAfterAStoreToNewMemory) {
  EXPECT_TRUE(ParseGraph("graph(%b: bool[]) { %a: bool[] = alloc  store %a, %b at(0)  check %b  return %a }").ok());
}

TEST(VerifierTest, FindsWhatAFaultyPassLeaves) {
  const auto error_after = [](void (*damage)(Graph&)) {
    Graph graph = Parsed("graph(%x: f32[4]) { %y = neg %x  %a: f32[4] = alloc  store %a, %y at(i0)  return %a }");
    damage(graph);
    return std::string(Verify(graph).message());
  };
  EXPECT_EQ(error_after([](Graph&) {}), "");
  EXPECT_EQ(error_after([](Graph& g) { g.nodes[1].args = {1}; }), "node 1: used before it is defined");
  EXPECT_EQ(error_after([](Graph& g) { g.nodes[1].args = {0, 0}; }), "node 1: neg: wrong number of operands");
  EXPECT_EQ(error_after([](Graph& g) { g.nodes[1].shape = {5}; }), "node 1: its type does not fit its operands");
  EXPECT_EQ(error_after([](Graph& g) { g.outputs = {3}; }), "an output is not an array");
  EXPECT_EQ(error_after([](Graph& g) { g.outputs = {2, 2}; }), "an alloc is returned twice");
}

}  // namespace
}  // namespace suture
