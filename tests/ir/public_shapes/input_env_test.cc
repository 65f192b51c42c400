#include "ir/public_shapes/input_env.h"

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/public_shapes/input_guards.h"
#include "ir/symbolic/decide.h"
#include "ir/symbolic/guard_log.h"

namespace suture {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;
using Policy = Dimension::Policy;

class InputEnvTest : public testing::Test {
 protected:
  SymBool Claim(const std::string& text) const { return std::get<SymBool>(env_.Parse(text)); }
  std::optional<bool> Ask(const std::string& text) { return TryDecide(shapes_, Claim(text)); }

  std::vector<std::string> Guards(const std::optional<std::vector<int>>& symbols = std::nullopt) const {
    std::vector<std::string> texts;
    for (const GuardText& guard : ProduceGuards(env_, symbols)) texts.push_back(guard.text);
    return texts;
  }

  InputEnv env_;
  ShapeEnv& shapes_ = env_.shapes();
};

TEST_F(InputEnvTest, EachPolicyHasItsGuard) {
  EXPECT_EQ(env_.AddSize("a", 4, {Policy::kStatic}), 4);
  const SymInt duck = env_.AddSize("b", 4, {Policy::kDuck});
  EXPECT_EQ(env_.AddSize("c", 4, {Policy::kDuck}), duck);
  EXPECT_NE(env_.AddSize("d", 4, {Policy::kDynamic, {.high = 9}}), duck);
  EXPECT_EQ(env_.AddSize("e", 1, {Policy::kDynamic}), 1);
  EXPECT_FALSE(shapes_.IsBacked(env_.AddSize("f", 1, {Policy::kUnbacked})));
  EXPECT_THAT(Guards(), ElementsAre("a == 4", "c == b", "e == 1", "b >= 2", "d >= 2", "d <= 9", "f >= 0"));
}

TEST_F(InputEnvTest, StridesFollowFromSizesWhereTheyCan) {
  const std::vector<Dimension> dynamic(3, {Policy::kDynamic});
  const InputEnv::Layout x = env_.AddArray("x", {2, 3, 4}, {-4, 20, 1}, 7, dynamic);
  EXPECT_THAT(x.address.strides, ElementsAre(-x.shape[2], std::get<SymInt>(env_.Parse("x.stride[1]")), 1));
  EXPECT_EQ(shapes_.Hint(x.address.offset), 7);

  const std::vector<Dimension> unbacked(3, {Policy::kUnbacked});
  const InputEnv::Layout y = env_.AddArray("y", {1, 3, 1}, {3, 1, 1}, 0, unbacked);
  EXPECT_EQ(y.address.strides, RowMajorStrides(y.shape));
}

TEST_F(InputEnvTest, GuardsAreProducedWithoutThoseThatOthersImply) {
  env_.AddSize("n", 9, {Policy::kDynamic});
  env_.AddInteger("k", -1, {});
  env_.AddFloat("f", 0.5);
  shapes_.log().locate = [] { return "model.py:3"; };
  for (const char* question : {"n > 3", "n > 5", "k < 0", "f < 0 or n > 8", "k > -9 and f < 1"})
    EXPECT_EQ(Ask(question), true);
  EXPECT_THAT(Guards(), ElementsAre("n >= 6", "k <= -1", "n >= 9 or f < 0.0", "k >= -8", "f < 1.0"));
  EXPECT_THAT(Guards({{1, 2}}), ElementsAre("k <= -1", "k >= -8", "f < 1.0"));
  EXPECT_EQ(ProduceGuards(env_)[0].origin, "model.py:3");

  EXPECT_EQ(FailedGuard(env_, {{"n", int64_t{7}}, {"k", int64_t{-2}}, {"f", -1.0}}), std::nullopt);
  EXPECT_EQ(FailedGuard(env_, {{"n", int64_t{7}}, {"k", int64_t{-2}}, {"f", 0.0}}), "n >= 9 or f < 0.0");
  EXPECT_THROW(BindSymbols(env_, {{"n", int64_t{7}}}), std::invalid_argument);
}

TEST_F(InputEnvTest, WhatDependsOnDataIsRefusedOrDeferred) {
  const SymInt n = env_.AddSize("n", 9, {Policy::kDynamic});
  const SymInt u = env_.AddUnbackedInteger("u", {.low = 0}, 5);
  EXPECT_THROW(shapes_.Decide(Equal(u, 1)), DataDependent);
  EXPECT_THROW(shapes_.Specialize(u), DataDependent);
  EXPECT_THROW(shapes_.DecideSizeObliviously(u > 2), DataDependent);
  EXPECT_FALSE(shapes_.DecideSizeObliviously(Equal(u * n, 0)));
  EXPECT_TRUE(shapes_.DecideOr(Equal(u, 0), true));
  EXPECT_EQ(shapes_.SpecializeZeroOrOne(u), u);
  EXPECT_FALSE(Prove(shapes_, Claim("n > 3 and u > 0")));
  EXPECT_THAT(shapes_.guards(), IsEmpty());

  std::vector<Condition> deferred;
  shapes_.OnDeferred([&](const Condition& condition) { deferred.push_back(condition); });
  EXPECT_FALSE(shapes_.Expect(u < 0));
  EXPECT_TRUE(shapes_.Expect(Equal(u, n + 1)));
  EXPECT_TRUE(shapes_.Expect(u > 2));
  EXPECT_THAT(deferred, ElementsAre(Equal(u, n + 1)));
  EXPECT_EQ(shapes_.Specialize(u), 10);
}

TEST_F(InputEnvTest, AGuardThatIsNotRecordedTeachesNothing) {
  const SymInt n = env_.AddSize("n", 9, {Policy::kDynamic});
  GuardLog::Section& guards = shapes_.log().guards;
  guards.mode = GuardLog::Mode::kDrop;
  EXPECT_TRUE(shapes_.Decide(n > 3));
  guards.mode = GuardLog::Mode::kThrow;
  EXPECT_THROW(shapes_.Decide(n > 3), NewGuardError);
  EXPECT_FALSE(shapes_.Prove(n > 3));
  guards.mode = GuardLog::Mode::kRecord;
  guards.is_frozen = true;
  EXPECT_TRUE(shapes_.Decide(n > 3));
  EXPECT_EQ(guards.ignored.size(), 1);
  EXPECT_THAT(Axioms(shapes_), IsEmpty());
}

TEST_F(InputEnvTest, ImportingMakesEnvironmentsEqual) {
  InputEnv other;
  other.AddInteger("k", 0, {});
  env_.AddSize("n", 9, {Policy::kDuck});
  env_.AddSize("m", 9, {Policy::kDuck});
  env_.AddUnbackedInteger("u", {.low = 0}, 5);
  Expect(shapes_, Claim("n > 3 and u < n"));
  EXPECT_THAT(Differences(env_, other), ElementsAre("- assert n > u", "- guard m == n", "- guard n >= 4", "- int n",
                                                    "- unbacked int u from 0", "+ int k"));
  other.Import(env_);
  EXPECT_THAT(Differences(env_, other), ElementsAre("+ int k"));
}

TEST_F(InputEnvTest, OnlyTheProgramsGuardsContradictADynamicSize) {
  const Range declared{2, 64};
  const SymInt n = env_.AddSize("n", 9, {Policy::kDynamic, declared});
  shapes_.SpecializeZeroOrOne(n - 1);
  Ask("n % 2 != 0 or n % 3 == 0");
  EXPECT_EQ(FindContradiction(shapes_, {{n, declared, "n"}}), std::nullopt);
  Ask("n < 20");
  EXPECT_THAT(FindContradiction(shapes_, {{n, declared, "n"}}), Optional(HasSubstr("at most 19")));
  EXPECT_EQ(FindContradiction(shapes_, {{n, {.low = 2}, "n"}}), std::nullopt);
  Ask("2*n == 18");
  EXPECT_THAT(FindContradiction(shapes_, {{n, {}, "n"}}), Optional(HasSubstr("exactly 9")));
}

}  // namespace
}  // namespace suture
