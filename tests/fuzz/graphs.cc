// fuzz_graphs SECONDS [FIRST_SEED] compares machine code with the evaluator on random graphs, and shrinks one that
// fails.
#include <cstdint>
#include <iostream>

#include "absl/strings/numbers.h"
#include "runtime/streams/timeline.h"
#include "runtime/thread_pool.h"
#include "tests/backend/random_graph.h"
#include "tests/backend/shrink.h"

int main(int argc, char** argv) {
  double seconds = 0;
  uint64_t first = 0;
  if (argc < 2 || !absl::SimpleAtod(argv[1], &seconds) || (argc > 2 && !absl::SimpleAtoi(argv[2], &first))) {
    std::cerr << "usage: fuzz_graphs SECONDS [FIRST_SEED]\n";
    return 2;
  }
  uint64_t seed = first;
  for (const double deadline = suture::Seconds() + seconds; suture::Seconds() < deadline; ++seed) {
    suture::SetNumThreads(1 + static_cast<int>(seed % 4));
    const suture::Target& target = suture::TestTargets()[seed % suture::TestTargets().size()];
    const auto fails = [&](const suture::TestCase& test) { return !MatchesEvaluator(test, target); };
    if (const suture::TestCase test = suture::RandomTestCase(seed); fails(test)) {
      std::cout << "seed " << seed << " fails:\n" << MatchesEvaluator(Shrink(test, fails), target).message() << "\n";
      return 1;
    }
  }
  std::cout << "fuzz_graphs: " << seed - first << " graphs agree\n";
}
