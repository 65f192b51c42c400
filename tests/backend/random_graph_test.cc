// SUTURE_TEST_FIRST_SEED and SUTURE_TEST_SEED_COUNT choose other graphs, or more.

#include "tests/backend/random_graph.h"

#include <llvm-c/Target.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "backend/compiler.h"
#include "gtest/gtest.h"
#include "ir/graph/parser.h"
#include "ir/graph/printer.h"
#include "runtime/thread_pool.h"
#include "tests/backend/shrink.h"

namespace suture {
namespace {

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

class RandomGraphTest : public testing::Test {
 protected:
  const uint64_t first_ = FromEnvironment("SUTURE_TEST_FIRST_SEED", 0);
  const uint64_t end_ = first_ + FromEnvironment("SUTURE_TEST_SEED_COUNT", 150);
};

TEST_F(RandomGraphTest, MachineCodeMatchesTheEvaluator) {
  const int threads = NumThreads();
  for (uint64_t seed = first_; seed < end_; ++seed) {
    SetNumThreads(1 + static_cast<int>(seed % 4));
    const Target& target = TestTargets()[seed % TestTargets().size()];
    EXPECT_TRUE(MatchesEvaluator(RandomTestCase(seed), target)) << "seed " << seed;
  }
  SetNumThreads(threads);
}

// The host may be unable to run this code, but LLVM rejects an instruction that the target lacks.
TEST_F(RandomGraphTest, GeneratesCodeForOtherProcessors) {
  for (const auto initialize :
       {LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC,
        LLVMInitializeAArch64AsmPrinter, LLVMInitializeX86TargetInfo, LLVMInitializeX86Target,
        LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter}) {
    initialize();
  }
  const Target targets[] = {{"aarch64-unknown-linux-gnu", "generic", "+neon", VectorIsa::kNeon},
                            {"x86_64-unknown-linux-gnu", "x86-64-v4", "", VectorIsa::kAvx512}};
  for (uint64_t seed = first_; seed < first_ + (end_ - first_) / 3; ++seed) {
    const auto code = ListCode(RandomTestCase(seed).graph, targets[seed % 2], Listing::kAssembly);
    EXPECT_TRUE(code.ok()) << "seed " << seed << ": " << code.status();
  }
}

TEST_F(RandomGraphTest, AFailureShrinks) {
  // A sum would not do, since shrinking may remove what keeps its terms exact in any order.
  const auto has_max = [](const TestCase& test) {
    return std::ranges::count(test.graph.nodes, Op::kMax, &Node::op) > 0;
  };
  int64_t before = 0;
  int64_t after = 0;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const TestCase test = RandomTestCase(seed);
    if (!has_max(test)) continue;
    const TestCase shrunk = Shrink(test, has_max);
    EXPECT_TRUE(has_max(shrunk)) << "seed " << seed;
    EXPECT_TRUE(MatchesEvaluator(shrunk, TestTargets()[0])) << "seed " << seed;
    before += test.graph.size();
    after += shrunk.graph.size();
  }
  EXPECT_LT(after, before / 2);
}

TEST_F(RandomGraphTest, TextParsesBack) {
  for (uint64_t seed = first_; seed < end_; ++seed) {
    const Graph graph = RandomTestCase(seed).graph;
    const absl::StatusOr<Graph> parsed = ParseGraph(ToString(graph));
    ASSERT_TRUE(parsed.ok()) << "seed " << seed << ": " << parsed.status() << "\n" << ToString(graph);
    // The parser numbers symbols as it meets them, which may reorder the terms of a size.
    if (graph.symbol_names.size() < 2) {
      EXPECT_EQ(ToString(*parsed), ToString(graph)) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace suture
