#include "tests/backend/test_case.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <new>

#include "backend/compiler.h"
#include "ir/graph/evaluator.h"
#include "ir/graph/printer.h"
#include "ir/schedule/printer.h"

namespace suture {
namespace {

constexpr int64_t kMargin = 64;  // Elements on each side of an output, to catch stray stores.

enum class Fence : uint8_t { kBefore, kAfter };

// A copy of some bytes that touches an inaccessible page, so that a load past that end faults.
class FencedCopy {
 public:
  FencedCopy(const std::vector<std::byte>& bytes, Fence fence) {
    const auto page = static_cast<size_t>(getpagesize());
    const size_t usable = (bytes.size() / page + 1) * page;
    length_ = usable + 2 * page;
    mapping_ = mmap(nullptr, length_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    data_ = static_cast<std::byte*>(mapping_) + page;
    if (mapping_ == MAP_FAILED || mprotect(data_, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    if (fence == Fence::kAfter) data_ += usable - bytes.size();
    std::ranges::copy(bytes, data_);
  }
  FencedCopy(const FencedCopy&) = delete;
  FencedCopy& operator=(const FencedCopy&) = delete;
  ~FencedCopy() { munmap(mapping_, length_); }

  std::byte* data() const { return data_; }

 private:
  void* mapping_;
  size_t length_;
  std::byte* data_;
};

struct Outcome {
  RunStatus status;
  std::vector<TestMemory> memories;  // Those of the test, then one per output.

  bool operator==(const Outcome&) const = default;
};

template <typename Run>
Outcome RunOnCopy(const TestCase& test, Fence fence, Run run) {
  std::vector<TestMemory> memories = test.memories;
  std::vector<TestCase::Place> places = test.inputs;
  for (NodeId id : test.graph.outputs) {
    const Node& output = test.graph[id];
    const int64_t count = ElementCount(output.shape).Evaluate(test.symbols) + 2 * kMargin;
    places.push_back({static_cast<int>(memories.size()), kMargin});
    memories.push_back({output.dtype, std::vector(count * ByteSize(output.dtype), std::byte{0x55})});
  }
  std::deque<FencedCopy> copies;
  for (const TestMemory& memory : memories) copies.emplace_back(memory.bytes, fence);
  std::vector<void*> arrays;
  for (const auto& [memory, element] : places) {
    arrays.push_back(copies[memory].data() + element * ByteSize(memories[memory].dtype));
  }
  const RunStatus status = run(arrays);
  for (size_t i = 0; i < memories.size(); ++i) {
    std::copy_n(copies[i].data(), memories[i].bytes.size(), memories[i].bytes.begin());
  }
  return {status, std::move(memories)};
}

bool Agree(DType dtype, Scalar actual, Scalar expected, bool approximate) {
  if (IsComplex(dtype)) {
    return Agree(PartType(dtype), actual.real(), expected.real(), approximate) &&
           Agree(PartType(dtype), actual.imag(), expected.imag(), approximate);
  }
  if (actual == expected || !IsFloat(dtype)) return actual == expected;
  const double x = actual.as_float();
  const double y = expected.as_float();
  if (!std::isfinite(y)) return std::isnan(x) && std::isnan(y);
  const double tolerance = std::ldexp(32.0, -FormatOf(dtype).fraction_bits);
  return approximate && std::fabs(x - y) <= tolerance * std::max(std::fabs(y), 1.0);
}

}  // namespace

testing::AssertionResult MatchesEvaluator(const TestCase& test, const Target& target) {
  const auto failure = [&] {
    return testing::AssertionFailure() << ToString(test.graph) << "with symbols "
                                       << testing::PrintToString(test.symbols) << " on " << target.cpu << ": ";
  };
  const auto executable = Compile(test.graph, target);
  if (!executable.ok()) return failure() << executable.status();
  const auto evaluate = [&](auto& arrays) { return Evaluate(test.graph, arrays, test.symbols); };
  const auto run = [&](auto& arrays) { return (*executable)->Run(arrays, test.symbols); };
  const Outcome expected = RunOnCopy(test, Fence::kAfter, evaluate);
  const Outcome actual = RunOnCopy(test, Fence::kAfter, run);
  if (RunOnCopy(test, Fence::kBefore, run) != actual) return failure() << "two runs differ";
  if (actual.status != expected.status) return failure() << "the status differs";

  const size_t first_output = test.memories.size();
  for (size_t i = 0; i < (expected.status == RunStatus::kDone ? expected.memories.size() : first_output); ++i) {
    const TestMemory& got = actual.memories[i];
    const TestMemory& wanted = expected.memories[i];
    if (got.bytes == wanted.bytes) continue;
    const bool is_output = i >= first_output;
    const bool approximate =
        is_output && std::ranges::count(test.approximate, test.graph.outputs[i - first_output]) > 0;
    // Equal bools may still differ in their bytes.
    const DType dtype = got.dtype;
    for (int64_t at = 0; at < got.size(); ++at) {
      if (dtype == DType::kBool ? got.bytes[at] == wanted.bytes[at] : Agree(dtype, got[at], wanted[at], approximate)) {
        continue;
      }
      return failure() << (is_output ? "output " : "memory ") << (is_output ? i - first_output : i) << " has "
                       << got[at].ToString(dtype) << " for " << wanted[at].ToString(dtype) << " at element "
                       << (is_output ? at - kMargin : at) << "\n"
                       << ToString((*executable)->schedule(), test.graph.symbol_names);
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
