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

struct Sizes {
  int64_t rows, keys, depth;
};

// Two heads. The bias hides every third key, and all of them from the first query.
TestCase Attend(Op op, DType dtype, Sizes sizes) {
  Builder builder;
  TestCase test;
  const auto input = [&](const char* name, int64_t rows, int64_t columns, bool is_bias = false) {
    TestMemory memory{dtype, std::vector<std::byte>(2 * rows * columns * ByteSize(dtype))};
    for (int64_t i = 0; i < memory.size(); ++i) {
      const bool is_hidden = is_bias && (i < columns || i % 3 == 2);
      const double value = is_hidden ? -HUGE_VAL : std::sin(static_cast<double>(i + std::ssize(test.inputs))) / 2;
      Scalar::FromFloat(dtype, value).Store(dtype, memory.AddressOf(i));
    }
    test.inputs.push_back({static_cast<int>(test.memories.size()), 0});
    test.memories.push_back(std::move(memory));
    return builder.Input(name, dtype, {2, rows, columns}, {rows * columns, columns, 1});
  };
  const Value result =
      Apply(op, {input("query", sizes.rows, sizes.depth), input("key", sizes.keys, sizes.depth),
                 input("value", sizes.keys, sizes.depth), input("bias", sizes.rows, sizes.keys, true)});
  builder.graph().outputs = test.approximate = {result.id()};
  test.graph = std::move(builder.graph());
  return test;
}

TEST(AttentionTest, MatchesEvaluatorAcrossBlocksAndRaggedVectors) {
  for (const Op op : {Op::kAttention, Op::kCausalAttention}) {
    for (const DType dtype : {DType::kF32, DType::kF64}) {
      for (const Sizes sizes : {Sizes{1, 1, 1}, Sizes{1, 37, 16}, Sizes{9, 5, 3}, Sizes{200, 67, 8}}) {
        const TestCase test = Attend(op, dtype, sizes);
        for (const Target& target : TestTargets()) EXPECT_TRUE(MatchesEvaluator(test, target));
      }
    }
  }
}

}  // namespace
}  // namespace suture
