#include <algorithm>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/symbolic/shape_env.h"
#include "tests/ir/random_sizes.h"

namespace suture {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ProverTest : public testing::Test {
 protected:
  // The index of `for name in range(stop)`.
  SymInt Index(const std::string& name, const SymInt& stop) {
    SymInt index = shapes_.CreateUnbacked({.low = 0}, 0, name);
    shapes_.Assume(index < stop);
    return index;
  }

  std::vector<std::string> Guards() const {
    std::vector<std::string> texts;
    for (const Condition& guard : shapes_.guards()) texts.push_back(guard.ToString(shapes_.sources()));
    return texts;
  }

  ShapeEnv shapes_;
  const SymInt n_ = shapes_.CreateInteger(10, "n");
  const SymInt m_ = shapes_.CreateSize(12, "m");
};

TEST_F(ProverTest, HoistsABoundsCheckIntoOneGuard) {
  const SymInt i = Index("i", n_);
  EXPECT_FALSE(shapes_.Prove(i + 3 < m_));
  EXPECT_THAT(Guards(), IsEmpty());
  EXPECT_TRUE(shapes_.Prove(i < m_));
  EXPECT_TRUE(shapes_.Prove(i - 1 < m_));
  EXPECT_THAT(Guards(), ElementsAre("n <= m"));
}

TEST_F(ProverTest, GuardsASizeThatIsNewerThanTheIndex) {
  const SymInt i = Index("i", n_);
  EXPECT_TRUE(shapes_.Prove(i + 1 < shapes_.CreateSize(11, "late")));
  EXPECT_THAT(Guards(), ElementsAre("n < late"));
}

TEST_F(ProverTest, NestedLoopsNeedNoGuard) {
  const SymInt i = Index("i", n_);
  const SymInt j = Index("j", i);
  const SymInt k = Index("k", m_);
  for (const Condition& condition :
       {i - j - 1 >= 0, i - j - 1 < n_, j < n_ - 1, i >= 1, n_ >= 2, i * m_ + k < n_ * m_, i * n_ + j < n_ * n_,
        k * n_ + i < m_ * n_, n_ - 1 - i >= 0, i * j < n_ * n_, !Equal(i, j), FloorDiv(i * (i - 1), 2) + j >= 0}) {
    EXPECT_TRUE(shapes_.Prove(condition)) << condition.ToString(shapes_.sources());
  }
  EXPECT_FALSE(shapes_.Prove(j >= 1));
  EXPECT_THAT(Guards(), IsEmpty());
}

TEST_F(ProverTest, SeesThroughQuotientsRemaindersAndExtremes) {
  const SymInt i = Index("i", n_);
  const SymInt j = Index("j", n_);
  const SymInt k = Index("k", Min(i + 8, n_) - i);
  for (const Condition& condition :
       {Mod(i + 1, n_) >= 0, Mod(i + 1, n_) < n_, Mod(i - 1, n_) >= 0, Mod(i * j, m_ - 1) < m_, FloorDiv(i + j, 2) < n_,
        FloorDiv(i + j, 2) >= 0, Min(i + 8, n_) <= n_, Min(i + 8, n_) > i, Max(i - 1, 0) < n_, Max(i - 1, 0) >= 0,
        i + k < n_, k < 8, FloorDiv(i, m_) < n_, Mod(i, 2) <= 1, FloorDiv(i, 4) * 4 <= i}) {
    EXPECT_TRUE(shapes_.Prove(condition)) << condition.ToString(shapes_.sources());
  }
  EXPECT_THAT(Guards(), IsEmpty());
  EXPECT_TRUE(shapes_.Prove(Mod(i + 1, n_) < m_));
  EXPECT_THAT(Guards(), ElementsAre("n <= m"));
}

TEST_F(ProverTest, FollowsSteps) {
  const SymInt k = shapes_.CreateUnbacked({.low = 0}, 0, "k");
  shapes_.Assume(2 * k < n_);
  const SymInt block = shapes_.CreateUnbacked({.low = 0}, 0, "block");
  shapes_.Assume(m_ * block < n_);
  const SymInt half = Index("half", FloorDiv(n_, 2));
  const SymInt tile = Index("tile", CeilDiv(n_, m_));
  for (const Condition& condition : {k < n_, 2 * k + 1 <= n_, m_ * block <= n_, 2 * half + 1 < n_, tile * m_ < n_}) {
    EXPECT_TRUE(shapes_.Prove(condition)) << condition.ToString(shapes_.sources());
  }
  EXPECT_THAT(Guards(), IsEmpty());
  EXPECT_TRUE(shapes_.Prove(2 * k + 1 < n_));  // As `n` is even.
  ASSERT_EQ(Guards().size(), 1);
  EXPECT_TRUE(shapes_.guards()[0].Holds({20}));
  EXPECT_FALSE(shapes_.guards()[0].Holds({21}));
}

TEST_F(ProverTest, AnExcludedValueMovesABound) {
  const SymInt i = shapes_.CreateUnbacked({}, 0, "i");
  shapes_.Assume(!Equal(i, 0));
  shapes_.Assume(i >= 0);
  shapes_.Assume(i < n_);
  shapes_.Assume(!Equal(i, n_ - 1));
  EXPECT_EQ(shapes_.DecideStatically(i - 1 >= 0), true);
  EXPECT_EQ(shapes_.DecideStatically(i + 1 < n_), true);
}

TEST_F(ProverTest, NothingOutlivesItsAssumption) {
  const SymInt u = shapes_.CreateUnbacked({}, 0, "u");
  shapes_.Assume(u >= 0);
  const Assumptions before = shapes_.assumptions();
  shapes_.Assume(Equal(u, n_ + 1));
  EXPECT_EQ(shapes_.Simplify(2 * u), 2 * n_ + 2);
  EXPECT_TRUE(shapes_.Decide(u < m_));
  const Assumptions taken = shapes_.assumptions();
  shapes_.set_assumptions(before);
  shapes_.Assume(u <= 5);
  EXPECT_EQ(shapes_.RangeOf(u), (Range{0, 5}));
  shapes_.set_assumptions(ShapeEnv::Common(taken, shapes_.assumptions()));
  EXPECT_EQ(shapes_.RangeOf(u), Range{.low = 0});
  EXPECT_EQ(shapes_.TryDecide(u < m_), std::nullopt);
  EXPECT_THAT(Guards(), ElementsAre("n <= m - 2"));
}

TEST_F(ProverTest, AnswersHoldForAllValuesThatPassTheGuardsAndAssumptions) {
  RandomSizes random(1);
  int proofs = 0;
  for (int round = 0; round < 1500; ++round) {
    ShapeEnv shapes;
    const std::vector<SymInt> symbols = {shapes.CreateSize(random.Between(2, 5), "n"),
                                         shapes.CreateInteger(random.Between(-2, 3), "k"),
                                         shapes.CreateUnbacked({.low = 0}, 1, "i"), shapes.CreateUnbacked({}, 1, "j")};
    std::vector<Condition> assumed = {symbols[2] < random.Size({symbols[0], symbols[1]}, 1),
                                      random.Comparison(symbols, 1), random.Comparison(symbols, 2)};
    for (const Condition& condition : assumed) shapes.Assume(condition);
    std::vector<Condition> proved;
    for (int question = 0; question < 3; ++question) {
      const Condition condition = random.Comparison(symbols, 2 + question / 2);
      if (shapes.Prove(condition)) proved.push_back(condition);
    }
    proofs += static_cast<int>(proved.size());
    const SymInt size = random.Size(symbols, 3);
    const SymInt simple = shapes.Simplify(size);
    const Range bounds = shapes.RangeOf(size);
    for (const Condition& guard : shapes.guards())
      ASSERT_TRUE(shapes.IsBacked(guard.difference) && guard.Holds(shapes.hints()));

    for (int64_t at = 0; at < 4 * 6 * 4 * 7; ++at) {
      const std::vector<int64_t> values = {2 + at % 4, at / 4 % 6 - 2, at / 24 % 4, at / 96 - 3};
      const auto holds = [&](const Condition& condition) { return condition.Holds(values); };
      if (!std::ranges::all_of(assumed, holds) || !std::ranges::all_of(shapes.guards(), holds)) continue;
      for (const Condition& condition : proved) {
        ASSERT_TRUE(holds(condition) || !condition.difference.TryEvaluate(values))
            << round << ": " << condition.ToString();
      }
      if (const std::optional<int64_t> value = size.TryEvaluate(values)) {
        ASSERT_EQ(simple.TryEvaluate(values), value) << round << ": " << size.ToString();
        ASSERT_TRUE(bounds.Contains(*value)) << round << ": " << size.ToString();
      }
    }
  }
  EXPECT_GT(proofs, 1000);
}

}  // namespace
}  // namespace suture
