#include "ir/symbolic/shape_env.h"

#include <random>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace suture {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> Guards(const ShapeEnv& shapes) {
  std::vector<std::string> texts;
  for (const Condition& guard : shapes.guards()) texts.push_back(guard.ToString(shapes.sources()));
  return texts;
}

TEST(ShapeEnvTest, SizesOfZeroAndOneStayConstantAndEqualSizesShareASymbol) {
  ShapeEnv shapes;
  EXPECT_EQ(shapes.CreateSize(0, "a"), 0);
  EXPECT_EQ(shapes.CreateSize(1, "b"), 1);
  const SymInt n = shapes.CreateSize(5, "n");
  EXPECT_EQ(shapes.CreateSize(5, "again"), n);
  EXPECT_NE(shapes.CreateInteger(5, "k"), n);
  EXPECT_THAT(shapes.sources(), ElementsAre("n", "k"));
}

TEST(ShapeEnvTest, AReplayKnowsEachGuardFromItsOwnStepOn) {
  ShapeEnv shapes;
  const SymInt n = shapes.CreateSize(5, "n");
  shapes.MoveToStep(3);
  shapes.Specialize(n);
  shapes.MoveToStep(2);
  EXPECT_EQ(shapes.Simplify(n), n);
  EXPECT_EQ(shapes.DecideStatically(n >= 2), true);
  shapes.MoveToStep(3);
  EXPECT_EQ(shapes.Simplify(n), 5);
  EXPECT_THAT(Guards(shapes), ElementsAre("n == 5"));
}

TEST(ShapeEnvTest, RangesSettleQuestionsWithoutGuards) {
  ShapeEnv shapes;
  const SymInt n = shapes.CreateSize(5, "n");
  const SymInt m = shapes.CreateSize(9, "m");
  EXPECT_TRUE(shapes.Decide(n * m >= 4));
  EXPECT_TRUE(shapes.Decide(FloorDiv(n, 2) > 0));
  EXPECT_FALSE(shapes.Decide(Equal(n, 1)));
  EXPECT_FALSE(shapes.Decide(n + m < n));
  EXPECT_THAT(Guards(shapes), IsEmpty());
}

TEST(ShapeEnvTest, OtherQuestionsAreGuardedOnceAsTheHintsAnswerThem) {
  ShapeEnv shapes;
  const SymInt n = shapes.CreateSize(5, "n");
  const SymInt k = shapes.CreateInteger(-3, "k");
  EXPECT_EQ(shapes.DecideStatically(n > 8), std::nullopt);
  EXPECT_FALSE(shapes.Decide(n > 8));
  EXPECT_TRUE(shapes.Decide(n <= 8));
  EXPECT_FALSE(shapes.Decide(Equal(k, 0)));
  EXPECT_THAT(Guards(shapes), ElementsAre("n <= 8", "k != 0"));
}

TEST(ShapeEnvTest, SpecializingGuardsTheValueButAHintDoesNot) {
  ShapeEnv shapes;
  const SymInt n = shapes.CreateSize(5, "n");
  EXPECT_EQ(shapes.Hint(3 * n), 15);
  EXPECT_THAT(Guards(shapes), IsEmpty());
  EXPECT_EQ(shapes.Specialize(n + 1), 6);
  EXPECT_THAT(Guards(shapes), ElementsAre("n == 5"));
}

TEST(ShapeEnvTest, AnExtentIsSymbolicOnlyIfItIsAtLeastTwo) {
  ShapeEnv shapes;
  const SymInt n = shapes.CreateSize(5, "n");
  EXPECT_EQ(shapes.SpecializeZeroOrOne(n - 1), n - 1);
  EXPECT_THAT(Guards(shapes), ElementsAre("n >= 3"));
  EXPECT_EQ(shapes.SpecializeZeroOrOne(n - 4), 1);
  EXPECT_EQ(Guards(shapes).back(), "n == 5");
}

TEST(ShapeEnvTest, AGuardFailsOnOverflow) {
  const SymInt n = SymInt::Symbol(0);
  EXPECT_TRUE((n * n >= 0).Holds({1 << 20}));
  EXPECT_FALSE((n * n >= 0).Holds({int64_t{1} << 40}));
}

TEST(ShapeEnvTest, EveryAnswerHoldsForAllValuesThatPassTheGuards) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return low + static_cast<int64_t>(random() % (high - low + 1)); };
  for (int round = 0; round < 300; ++round) {
    ShapeEnv shapes;
    const SymInt n = shapes.CreateSize(between(2, 9), "n");
    const SymInt k = shapes.CreateInteger(between(-6, 6), "k");
    const SymInt terms[] = {n, k, n * k, FloorDiv(n, 2), FloorDiv(k, n), FloorDiv(12, n), Mod(n, 3), 0};
    std::vector<Condition> answers;
    for (int question = 0; question < 4; ++question) {
      const SymInt sum = terms[between(0, 7)] * between(-2, 2) + terms[between(0, 7)] + between(-6, 6);
      const Condition condition{sum, static_cast<Condition::Relation>(between(0, 2))};
      answers.push_back(shapes.Decide(condition) ? condition : !condition);
      ASSERT_TRUE(answers.back().Holds(shapes.hints()));
    }
    for (int64_t i = 0; i < 12 * 17; ++i) {
      const auto holds = [&](const Condition& condition) { return condition.Holds({2 + i % 12, i / 12 - 8}); };
      ASSERT_EQ(std::ranges::all_of(shapes.guards(), holds), std::ranges::all_of(answers, holds));
    }
  }
}

}  // namespace
}  // namespace suture
