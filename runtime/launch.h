// Runs kernels on threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/graph/host.h"
#include "runtime/products/matrix_product.h"

namespace suture {

// Runs the units [begin, end) of a loop nest. `rows` has room for the nest's rows, or for an epilogue points to
// the number of columns.
using KernelFunction = void (*)(void* const* operands, const int64_t* symbols, int64_t begin, int64_t end, void* rows);

// A launch is a kernel with its arguments.
struct Launch {
  KernelFunction function;
  absl::InlinedVector<void*, 16> operands;
  const int64_t* symbols;
  int64_t units;
  int64_t row_bytes;
  int64_t elements;
  double cycles;
  int64_t first_unit = 0;

  // Returns the launch of just the units that belong to these items of a batch.
  Launch Only(const BatchRange& items) &&;
};

// A SlabLaunch is one of the two kernels of a wavefront.
struct SlabLaunch {
  Launch launch;
  int64_t slabs;
  int window_operand = -1;  // RunWavefront gives this operand, the rolling window, its memory.
};

// The units of this kernel are the rows of a product.
class KernelEpilogue final : public Epilogue {
 public:
  // `column_bytes` says how far each operand moves from one column to the next.
  KernelEpilogue(Launch launch, Integers column_bytes, int64_t columns)
      : launch_(std::move(launch)), column_bytes_(std::move(column_bytes)), columns_(columns) {}

  void Run(int64_t first, int64_t rows, int64_t columns) const override;

 private:
  Launch launch_;
  Integers column_bytes_;
  int64_t columns_;
};

// Each function below returns false if there was no memory.
bool RunKernel(const Launch& launch);
// This has the effect of running `leader` and then `follower`, given that slabs more than `lag` apart are independent.
bool RunWavefront(SlabLaunch leader, SlabLaunch follower, int64_t lag, int64_t window_bytes_per_slab);
// Calls `run_tile` on all of `count` items, a few at a time, with `bytes_per_item` of memory for each of those.
bool RunInTiles(int64_t count, int64_t bytes_per_item, absl::FunctionRef<bool(const BatchRange&, std::byte*)> run_tile);

}  // namespace suture
