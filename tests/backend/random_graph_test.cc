// SUTURE_TEST_FIRST_SEED and SUTURE_TEST_SEED_COUNT choose other graphs, or more.

#include "tests/backend/random_graph.h"

#include <cstdlib>
#include <string>

#include "gtest/gtest.h"
#include "ir/parser.h"
#include "ir/printer.h"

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
  for (uint64_t seed = first_; seed < end_; ++seed) {
    const Target& target = TestTargets()[seed % TestTargets().size()];
    EXPECT_TRUE(MatchesEvaluator(RandomTestCase(seed), target)) << "seed " << seed;
  }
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
