// Runs kernels on threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace suture {

// Runs the units [begin, end) of a loop nest. `rows` has room for the nest's rows.
using KernelFunction = void (*)(void* const* operands, const int64_t* symbols, int64_t begin, int64_t end, void* rows);

// A kernel with its arguments.
struct Launch {
  KernelFunction function;
  absl::InlinedVector<void*, 16> operands;
  const int64_t* symbols;
  int64_t units;
  int64_t row_bytes;
  int64_t elements;
  double cycles;
};

// One of two kernels that run together.
struct Sweep {
  Launch launch;
  int64_t slabs;
  int handed_operand = -1;  // It gets its memory from RunTrailing.
};

// These return false if there was no memory.
bool Run(const Launch& launch);
// As if `leader` ran and then `follower`, given that slabs more than `lag` apart are independent.
bool RunTrailing(Sweep leader, Sweep follower, int64_t lag, int64_t handed_bytes_per_slab);

}  // namespace suture
