// Defines a graph with its data, and the comparison of its machine code with the reference evaluator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/target.h"
#include "gtest/gtest.h"
#include "ir/graph/graph.h"

namespace suture {

struct TestMemory {
  DType dtype;
  std::vector<std::byte> bytes;

  int64_t size() const { return std::ssize(bytes) / ByteSize(dtype); }
  std::byte* AddressOf(int64_t element) { return bytes.data() + element * ByteSize(dtype); }
  Scalar operator[](int64_t element) const { return Scalar::Load(dtype, bytes.data() + element * ByteSize(dtype)); }
  bool operator==(const TestMemory&) const = default;
};

struct TestCase {
  // Says where an array's first element is.
  struct Place {
    int memory;
    int64_t element;
  };

  Graph graph;
  std::vector<int64_t> symbols;
  std::vector<TestMemory> memories;
  std::vector<Place> inputs;
  std::vector<NodeId> approximate;  // The outputs that may differ by rounding. All else must agree bit for bit.
};

// Compares the status, the outputs, and all memory around the inputs and outputs.
testing::AssertionResult MatchesEvaluator(const TestCase& test, const Target& target);

// Returns the host, and the narrower instruction sets that it can run.
const std::vector<Target>& TestTargets();

}  // namespace suture
