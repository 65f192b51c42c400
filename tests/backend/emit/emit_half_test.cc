#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "ir/graph/builder.h"
#include "tests/backend/test_case.h"

namespace suture {
namespace {

// Casts `values`, as elements of `from`, on each target: those without instructions for it work on the bits.
void ExpectCastMatchesEvaluator(const std::vector<double>& values, DType from, DType to) {
  TestMemory memory{from, std::vector<std::byte>(values.size() * ByteSize(from))};
  for (int64_t i = 0; i < memory.size(); ++i) Scalar::FromFloat(from, values[i]).Store(from, memory.AddressOf(i));
  Builder builder;
  const Value cast = Cast(builder.Input("x", from, {memory.size()}, {1}), to);
  builder.graph().outputs = {cast.id()};
  const TestCase test{.graph = std::move(builder.graph()), .memories = {memory}, .inputs = {{0, 0}}};
  for (const Target& target : TestTargets()) EXPECT_TRUE(MatchesEvaluator(test, target));
}

std::vector<double> EveryValue(DType half) {
  std::vector<double> values;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) values.push_back(Scalar::Load(half, &bits).as_float());
  return values;
}

std::vector<double> AroundEveryTie(DType half, DType from) {
  const std::vector<double> halves = EveryValue(half);
  const double nudge = std::ldexp(1.0, -FormatOf(from).fraction_bits);
  std::vector<double> values = {65519.996, 65520, 1e30, -INFINITY, NAN, 1e-40, -0.0};
  for (size_t i = 1; i < halves.size(); ++i) {
    const double tie = (halves[i - 1] + halves[i]) / 2;
    values.insert(values.end(), {tie * (1 - nudge), tie, tie * (1 + nudge)});
  }
  return values;
}

TEST(EmitHalfTest, WidensEveryHalf) {
  for (const DType half : {DType::kF16, DType::kBF16}) ExpectCastMatchesEvaluator(EveryValue(half), half, DType::kF32);
}

TEST(EmitHalfTest, RoundsOnceOnEachSideOfEveryTie) {
  for (const DType from : {DType::kF32, DType::kF64}) {
    ExpectCastMatchesEvaluator(AroundEveryTie(DType::kF16, from), from, DType::kF16);
  }
  ExpectCastMatchesEvaluator(AroundEveryTie(DType::kBF16, DType::kF32), DType::kF32, DType::kBF16);
}

}  // namespace
}  // namespace suture
