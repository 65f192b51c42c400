#include "ir/graph/builder.h"

#include <stdexcept>

#include "gtest/gtest.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class BuilderTest : public testing::Test {
 protected:
  Builder builder_;
  const Value x_ = builder_.Input("x", DType::kF32, {2, 3}, {3, 1});
};

Value Transposed(Value x) { return View(x, {x.shape()[1], x.shape()[0]}, MapAxes({1, 0}, 2)); }

TEST_F(BuilderTest, OperatorsAppendNodes) {
  builder_.graph().outputs = {Select(x_ > 0, x_ * 2, -x_).id()};
  EXPECT_EQ(builder_.graph()[builder_.graph().outputs[0]].shape, x_.shape());
  EXPECT_THAT(ToString(builder_.graph()), HasSubstr("bool[2, 3] = lt 0.0, %x"));
}

TEST_F(BuilderTest, ReusesEqualNodesButTellsTheZerosApart) {
  EXPECT_EQ((x_ * 2 + 1).id(), (x_ * 2 + 1).id());
  EXPECT_NE((x_ + 0.0).id(), (x_ + -0.0).id());
}

TEST_F(BuilderTest, ReusesALoadOnlyUntilTheNextStore) {
  const auto first_row = [&] { return Load(x_, {3}, {{1}, 0}); };
  const Value before = first_row();
  EXPECT_EQ(first_row().id(), before.id());
  Store(x_, {{1}, 1}, before);
  EXPECT_NE(first_row().id(), before.id());
}

TEST_F(BuilderTest, FoldsConstantsInTheirOwnDType) {
  const Value bytes = Broadcast(builder_.Constant(DType::kU8, Scalar::FromInt(DType::kU8, 200)), {4}) + 100;
  EXPECT_EQ(bytes.AsConstant(), Scalar::FromInt(DType::kU8, 44));
  EXPECT_EQ(bytes.shape(), Shape{4});
  EXPECT_EQ((Like(x_, 1) + 0x1p-30).AsConstant(), Scalar::FromFloat(DType::kF32, 1));
  EXPECT_EQ(builder_.Index({}, {{}, 7}).AsConstant(), Scalar::FromInt(DType::kI64, 7));
}

TEST_F(BuilderTest, DropsWhatChangesNothing) {
  EXPECT_EQ(Cast(x_, DType::kF32).id(), x_.id());
  EXPECT_EQ(Broadcast(x_, {2, 3}).id(), x_.id());
  EXPECT_EQ(Transposed(Transposed(x_)).id(), x_.id());
}

TEST_F(BuilderTest, MergesAViewOfAView) {
  const Value reversed_column = View(Transposed(x_), {2}, {{{0}, 2}, {{-1}, 1}});
  EXPECT_EQ(reversed_column.node().args[0], x_.id());
  EXPECT_EQ(reversed_column.node().index, (IndexMap{{{-1}, 1}, {{0}, 2}}));
}

TEST_F(BuilderTest, LeavesNoReductionOfFewerThanTwoElements) {
  const Value empty = builder_.Input("empty", DType::kF32, {3, 0}, {1, 1});
  const Value product = Reduce(Op::kProd, empty, {1});
  EXPECT_EQ(product.AsConstant(), Scalar::FromFloat(DType::kF32, 1));
  EXPECT_EQ(product.shape(), Shape{3});
  EXPECT_EQ(Reduce(Op::kSum, Broadcast(x_, {1, 2, 3}), {0}).id(), (0.0 + x_).id());
}

TEST_F(BuilderTest, DropsACheckThatCannotFail) {
  Check(Like(x_, 1) < 2);
  EXPECT_NE(builder_.graph().nodes.back().op, Op::kCheck);
  Check(Like(x_, 3) < 2);
  EXPECT_EQ(builder_.graph().nodes.back().op, Op::kCheck);
}

TEST_F(BuilderTest, NodesKeepTheirSourcePosition) {
  builder_.set_position({0, 12});
  EXPECT_EQ((-x_).node().position.line, 12);
}

TEST_F(BuilderTest, ThrowsOnAnIllTypedNode) {
  EXPECT_THAT([&] { return x_ + Cast(x_, DType::kF64); }, ThrowsMessage<std::logic_error>(HasSubstr("dtype")));
  EXPECT_THAT([&] { return x_ + Transposed(x_); }, ThrowsMessage<std::logic_error>(HasSubstr("shape")));
}

}  // namespace
}  // namespace suture
