#include "ir/symbolic/sym_int.h"

#include <cmath>
#include <random>
#include <stdexcept>

#include "absl/hash/hash.h"
#include "gtest/gtest.h"

namespace suture {
namespace {

class SymIntTest : public testing::Test {
 protected:
  const SymInt n_ = SymInt::Symbol(0);
  const SymInt m_ = SymInt::Symbol(1);
};

TEST_F(SymIntTest, EqualPolynomialsCompareAndHashEqual) {
  const SymInt factored = (n_ + m_) * (n_ - m_);
  const SymInt expanded = n_ * n_ - m_ * m_;
  EXPECT_EQ(factored, expanded);
  EXPECT_EQ(absl::HashOf(factored), absl::HashOf(expanded));
  EXPECT_NE(n_ * m_, n_ + m_);
}

TEST_F(SymIntTest, TermsThatCancelLeaveAConstant) {
  const SymInt difference = (n_ + 3) * m_ - m_ * n_ - 3 * m_ + 7;
  EXPECT_TRUE(difference.is_constant());
  EXPECT_EQ(difference.constant(), 7);
}

TEST_F(SymIntTest, OnlyABareSymbolIsOne) {
  EXPECT_EQ(m_.AsSymbol(), 1);
  for (const SymInt& other : {m_ + 1, 2 * m_, m_ * m_, FloorDiv(m_, 2), SymInt(1)}) EXPECT_FALSE(other.AsSymbol());
}

TEST_F(SymIntTest, DivisionTakesOutWhatDividesExactly) {
  EXPECT_EQ(FloorDiv(6 * n_ * m_, 2 * m_), 3 * n_);
  EXPECT_EQ(FloorDiv(4 * n_ + 3, 2), 2 * n_ + 1);
  EXPECT_EQ(FloorDiv(n_ + m_, n_ + m_), 1);
  EXPECT_EQ(Mod(4 * n_ + 3, 2), 1);
  EXPECT_EQ(CeilDiv(8 * n_, 8), n_);
}

TEST_F(SymIntTest, DivisionRoundsDown) {
  EXPECT_EQ(FloorDiv(SymInt(-7), 2), -4);
  EXPECT_EQ(FloorDiv(SymInt(7), -2), -4);
  EXPECT_EQ(Mod(-7, 2), 1);
  EXPECT_EQ(FloorDiv(n_, m_).Evaluate({-7, 2}), -4);
}

TEST_F(SymIntTest, Prints) {
  EXPECT_EQ((1 - n_ + 2 * n_ * m_).ToString(), "-s0 + 2*s0*s1 + 1");
  EXPECT_EQ(FloorDiv(n_ + 1, 2).ToString({"n"}), "((n + 1) // 2)");
  EXPECT_EQ(SymInt(INT64_MIN).ToString(), "-9223372036854775808");
}

TEST_F(SymIntTest, ReportsOverflowAndDivisionByZero) {
  EXPECT_THROW(SymInt(INT64_MAX) + 1, std::overflow_error);
  EXPECT_THROW(n_ * INT64_MAX * 2, std::overflow_error);
  EXPECT_THROW(FloorDiv(n_, 0), std::overflow_error);
  EXPECT_FALSE((n_ * n_).TryEvaluate({int64_t{1} << 32}));
  EXPECT_FALSE(FloorDiv(n_, m_).TryEvaluate({1, 0}));
  EXPECT_FALSE(FloorDiv(n_, m_).TryEvaluate({INT64_MIN, -1}));
}

TEST_F(SymIntTest, RandomExpressionsEvaluateAsIntegersDo) {
  std::mt19937 random(1);
  const auto small = [&] { return static_cast<int64_t>(random() % 15) - 7; };
  for (int round = 0; round < 3000; ++round) {
    const std::vector<int64_t> symbols = {small(), small()};
    const int64_t constant = small();
    std::vector<std::pair<SymInt, int64_t>> pool = {{n_, symbols[0]}, {m_, symbols[1]}, {constant, constant}};
    for (int step = 0; step < 4; ++step) {
      const auto [a, x] = pool[random() % pool.size()];
      const auto [b, y] = pool[random() % pool.size()];
      const auto choice = random() % (y == 0 ? 3 : 5);
      if (choice == 0) pool.emplace_back(a + b, x + y);
      if (choice == 1) pool.emplace_back(a - b, x - y);
      if (choice == 2) pool.emplace_back(a * b, x * y);
      if (choice >= 3) pool.emplace_back(FloorDiv(a, b), std::floor(static_cast<double>(x) / static_cast<double>(y)));
      ASSERT_EQ(pool.back().first.TryEvaluate(symbols), pool.back().second) << pool.back().first.ToString();
    }
  }
}

}  // namespace
}  // namespace suture
