#include "ir/graph/strict.h"

#include "gtest/gtest.h"
#include "ir/graph/builder.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

TEST(StrictTest, TheMarkIsPartOfTheTextForm) {
  constexpr char kText[] = R"(graph(%x: f64[n]) {
  %0: f64[] = prod %x axes(0) strict
  %1: f64[] = log %0 strict
  %2: f64[] = log %0
  return %1, %2
}
)";
  EXPECT_EQ(ToString(Parsed(kText)), kText);
  EXPECT_FALSE(ParseGraph("graph(%x: f64[]) { %y = neg %x strict\n return %y }").ok());
}

TEST(StrictTest, OnlyAStrictFunctionOfAConstantIsFolded) {
  Builder builder;
  const Value one = builder.Constant(DType::kF64, Scalar::FromFloat(DType::kF64, 1));
  EXPECT_FALSE(Apply(Op::kLog, {one}).AsConstant());
  EXPECT_EQ(builder.Add({.op = Op::kLog, .args = {one.id()}, .is_strict = true}).AsConstant(),
            Scalar::FromFloat(DType::kF64, 0));
}

}  // namespace
}  // namespace suture
