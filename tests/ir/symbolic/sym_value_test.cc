#include "ir/symbolic/sym_value.h"

#include <bit>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "ir/public_shapes/input_env.h"
#include "ir/symbolic/size_parser.h"
#include "tests/ir/random_sizes.h"

namespace suture {
namespace {

class SymValueTest : public testing::Test {
 protected:
  std::string Canonical(const std::string& text) const { return ToString(env_.Parse(text), env_.shapes().sources()); }

  InputEnv env_;
  const SymInt n_ = env_.AddInteger("n", 3, {});
  const SymInt m_ = env_.AddInteger("x.shape[0]", 4, {});
  const SymFloat f_ = env_.AddFloat("f", 0.5);
};

TEST_F(SymValueTest, EqualValuesHaveOneForm) {
  for (const auto& [text, canonical] :
       std::vector<std::pair<std::string, std::string>>{{"min(3, n) - min(n, 3)", "0"},
                                                        {"max(n + 1, n)", "n + 1"},
                                                        {"min(min(n, 8), 8)", "min(n, 8)"},
                                                        {"-7 // 2 + 7 % -2", "-5"},
                                                        {"2*n >= 3", "n >= 2"},
                                                        {"2*n == 3", "False"},
                                                        {"1 == n % 3", "n % 3 == 1"},
                                                        {"n - x.shape[0] + 1 <= 0", "n < x.shape[0]"},
                                                        {"0 <= n < 5", "n <= 4 and n >= 0"},
                                                        {"n > 1 or f < 2 or n <= 1", "True"},
                                                        {"not (n == 1 or f == 2) and n != 1", "n != 1 and f != 2.0"},
                                                        {"--(1 * f / 1 - 0)", "f"},
                                                        {"0 + f", "(f + 0.0)"},
                                                        {"not f < 1e300", "not f < 1e+300"}}) {
    EXPECT_EQ(Canonical(text), canonical) << text;
  }
}

TEST_F(SymValueTest, FloatsFollowPython) {
  EXPECT_EQ(Canonical("-7.5 // 2"), "-4.0");
  EXPECT_EQ(Canonical("-7.5 % 2"), "0.5");
  EXPECT_EQ(Canonical("4.0 % -2"), "-0.0");
  const std::vector<int64_t> nan = {0, 0, std::bit_cast<int64_t>(std::nan(""))};
  EXPECT_EQ(std::get<SymBool>(env_.Parse("f < 1 or f >= 1")).TryEvaluate(nan), false);
  EXPECT_EQ(std::get<SymBool>(env_.Parse("identical(f, nan)")).TryEvaluate(nan), true);
  EXPECT_FALSE(TryEvaluate(env_.Parse("f / n"), nan));
}

TEST_F(SymValueTest, SubstitutesInsideAtoms) {
  const SymInt size = Min(n_, m_) * n_ + FloorDiv(n_, 2);
  EXPECT_EQ(size.Substitute(0, 2 * m_), Min(2 * m_, m_) * 2 * m_ + m_);
  EXPECT_EQ(size.Substitute(0, 5).Substitute(1, 3), 17);
  EXPECT_TRUE(Max(1, FloorDiv(3, m_)).Mentions(1));
}

TEST_F(SymValueTest, GrowthIsBounded) {
  const auto square_often = [](SymInt size) {
    for (int i = 0; i < 40; ++i) size = size * size;
  };
  EXPECT_THROW(square_often(n_), std::overflow_error);
}

TEST_F(SymValueTest, RandomExpressionsParseBack) {
  RandomSizes random(1);
  const std::vector<std::string> names = {"n", "m"};
  for (int round = 0; round < 300; ++round) {
    const SymInt size = random.Size({n_, m_}, 3);
    const std::string text = size.ToString(names);
    Scanner scanner(text);
    ASSERT_EQ(ParseSize(scanner, [&](const std::string& name) { return name == "n" ? n_ : m_; }), size) << text;

    const Condition a = random.Comparison({n_, m_}, 2);
    const Condition b = random.Comparison({n_, m_}, 2);
    const SymBool c = SymBool::Compare(SymBool::Comparison::kLess, f_, SymFloat(n_));
    const SymBool truth = !((SymBool(a) | c) & SymBool(b));
    for (const SymValue& value : {SymValue(size), SymValue(truth)}) {
      ASSERT_TRUE(env_.Parse(ToString(value, env_.shapes().sources())) == value) << ToString(value);
    }
    const std::vector<int64_t> at = {random.Between(-5, 5), random.Between(-5, 5), std::bit_cast<int64_t>(0.5)};
    if (!a.difference.TryEvaluate(at) || !b.difference.TryEvaluate(at)) continue;
    ASSERT_EQ(truth.TryEvaluate(at), !((a.Holds(at) || at[0] > 0) && b.Holds(at))) << truth.ToString();
  }
}

}  // namespace
}  // namespace suture
