#include "ir/graph/expand.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "ir/graph/printer.h"
#include "ir/graph/verifier.h"

namespace suture {
namespace {

std::string Returning(Value result) {
  result.builder().graph().outputs = {result.id()};
  return ToString(result.builder().graph());
}

int64_t Count(const Builder& builder, Op op) { return std::ranges::count(builder.graph().nodes, op, &Node::op); }

TEST(ExpandTest, AHalfIsRoundedAfterEachOperationButOnceInASum) {
  Builder builder;
  const Value x = builder.Input("x", DType::kF16, {4}, {1});
  EXPECT_EQ(Returning(Reduce(Op::kSum, x * x, {0})), R"(graph(%x: f16[4]) {
  %0: f32[4] = cast %x
  %1: f32[4] = mul %0, %0
  %2: f16[4] = cast %1
  %3: f32[4] = cast %2
  %4: f32[] = sum %3 axes(0)
  %5: f16[] = cast %4
  return %5
}
)");
}

TEST(ExpandTest, PartsAreTakenOnlyAtTheStartOfAChain) {
  Builder builder;
  const Value z = builder.Input("z", DType::kC128, {2, 2}, {2, 1});
  const Value transposed = View(z * z, {2, 2}, MapAxes({1, 0}, 2));
  EXPECT_EQ(Apply(Op::kAbs, {Select(z == 0, z, transposed + 1)}).dtype(), DType::kF64);
  EXPECT_EQ(Count(builder, Op::kReal), 1);
  EXPECT_EQ(Count(builder, Op::kImag), 1);
}

TEST(ExpandTest, ConstantsFold) {
  Builder builder;
  const Value i = builder.Constant(DType::kC64, Scalar::FromComplex(DType::kC64, 0, 1));
  EXPECT_EQ(((i + 1) * (i + 2)).AsConstant(), Scalar::FromComplex(DType::kC64, 1, 3));
  const Value half = builder.Constant(DType::kF16, Scalar::FromInt(DType::kF16, 2048));
  EXPECT_EQ((half + 1).AsConstant(), half.AsConstant());
}

TEST(ExpandTest, AKnownIntegerPowerTakesNoLogarithm) {
  Builder builder;
  const Value z = builder.Input("z", DType::kC64, {4}, {1});
  Apply(Op::kPow, {z, Like(z, -5)});
  EXPECT_EQ(Count(builder, Op::kLog), 0);
}

TEST(ExpandTest, EveryOperationThatIsAcceptedBecomesPrimitives) {
  for (const DType dtype : {DType::kF16, DType::kC64, DType::kC128}) {
    Builder builder;
    const Value x = builder.Input("x", dtype, {2, 2}, {2, 1});
    for (const OpInfo& info : kOps) {
      const Op op = *OpNamed(info.name);
      if (!Accepts(op, dtype) || info.result == ResultType::kDeclared || op == Op::kSelect) continue;
      if (IsReduction(op)) Reduce(op, x, {1});
      if (IsElementwise(op) || op == Op::kMatmul) {
        if (info.arity == 1) {
          Apply(op, {x});
        } else {
          Apply(op, {x, x});
        }
      }
    }
    EXPECT_EQ(Verify(builder.graph()), absl::OkStatus()) << Name(dtype);
  }
}

}  // namespace
}  // namespace suture
