#include "tests/backend/test_case.h"

#include <algorithm>
#include <cmath>

#include "backend/compiler.h"
#include "ir/evaluator.h"
#include "ir/printer.h"

namespace suture {
namespace {

constexpr int64_t kMargin = 64;  // Elements on each side of an output, to catch stray stores.

struct Outcome {
  RunStatus status;
  std::vector<TestMemory> memories;  // Those of the test, then one per output.
};

template <typename Run>
Outcome RunOnCopy(const TestCase& test, Run run) {
  std::vector<TestMemory> memories = test.memories;
  std::vector<TestCase::Place> places = test.inputs;
  for (NodeId id : test.graph.outputs) {
    const Node& output = test.graph[id];
    const int64_t count = ElementCount(output.shape).Evaluate(test.symbols) + 2 * kMargin;
    places.push_back({static_cast<int>(memories.size()), kMargin});
    memories.push_back({output.dtype, std::vector(count * ByteSize(output.dtype), std::byte{0x55})});
  }
  std::vector<void*> arrays;
  for (const auto& [memory, element] : places) arrays.push_back(memories[memory].AddressOf(element));
  const RunStatus status = run(arrays);
  return {status, std::move(memories)};
}

bool Agree(DType dtype, Scalar actual, Scalar expected, bool approximate) {
  if (actual == expected || !IsFloat(dtype)) return actual == expected;
  const double x = actual.as_float();
  const double y = expected.as_float();
  if (!std::isfinite(y)) return std::isnan(x) && std::isnan(y);
  const double tolerance = 32 * (dtype == DType::kF32 ? 0x1p-23 : 0x1p-52);
  return approximate && std::fabs(x - y) <= tolerance * std::max(std::fabs(y), 1.0);
}

}  // namespace

testing::AssertionResult MatchesEvaluator(const TestCase& test, const Target& target) {
  const auto failure = [&] {
    return testing::AssertionFailure() << ToString(test.graph) << "with symbols " << testing::PrintToString(test.symbols)
                                       << " on " << target.cpu << ": ";
  };
  const auto executable = Compile(test.graph, target);
  if (!executable.ok()) return failure() << executable.status();
  const Outcome expected = RunOnCopy(test, [&](auto& arrays) { return Evaluate(test.graph, arrays, test.symbols); });
  const Outcome actual = RunOnCopy(test, [&](auto& arrays) { return (*executable)->Run(arrays, test.symbols); });
  if (actual.status != expected.status) return failure() << "the status differs";

  const size_t first_output = test.memories.size();
  for (size_t i = 0; i < (expected.status == RunStatus::kDone ? expected.memories.size() : first_output); ++i) {
    const TestMemory& got = actual.memories[i];
    const TestMemory& wanted = expected.memories[i];
    if (got.bytes == wanted.bytes) continue;
    const bool is_output = i >= first_output;
    const bool approximate = is_output && std::ranges::count(test.approximate, test.graph.outputs[i - first_output]) > 0;
    // Equal bools may still differ in their bytes.
    const DType dtype = got.dtype;
    for (int64_t at = 0; at < got.size(); ++at) {
      if (dtype == DType::kBool ? got.bytes[at] == wanted.bytes[at] : Agree(dtype, got[at], wanted[at], approximate)) {
        continue;
      }
      return failure() << (is_output ? "output " : "memory ") << (is_output ? i - first_output : i) << " has "
                       << got[at].ToString(dtype) << " for " << wanted[at].ToString(dtype) << " at element "
                       << (is_output ? at - kMargin : at) << "\n"
                       << (*executable)->schedule().ToString(test.graph.symbol_names);
    }
  }
  return testing::AssertionSuccess();
}

const std::vector<Target>& TestTargets() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> found;
    for (const char* cpu : {"", "x86-64-v3", "x86-64-v2"}) {
      if (const absl::StatusOr<Target> target = TargetFor(cpu); target.ok()) found.push_back(*target);
    }
    return found;
  }();
  return targets;
}

}  // namespace suture
