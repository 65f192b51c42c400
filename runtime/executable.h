// A schedule with machine code for its kernels. Immutable, so any number of calls may run it at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/evaluator.h"
#include "ir/schedule.h"
#include "runtime/matrix_product.h"

namespace suture {

// Runs the units [begin, end) of a loop nest. `rows` has room for the nest's rows.
using KernelFunction = void (*)(void* const* operands, const int64_t* symbols, int64_t begin, int64_t end, void* rows);

struct KernelCode {
  KernelFunction function;
  std::shared_ptr<const void> owner;  // Keeps the code mapped.
};

class Executable {
 public:
  // `code` has an entry for each kernel of `schedule`, whose buffers have been planned.
  Executable(Schedule schedule, std::vector<KernelCode> code, MatmulFunction matmul, int vector_bytes);

  // The same contract as the reference evaluator's. Never throws, and needs no lock.
  RunStatus Run(absl::Span<void* const> arrays, SymbolValues symbols) const;

  // Roughly the processor cycles of one run on one thread.
  double Cycles(SymbolValues symbols) const;

  const Schedule& schedule() const { return schedule_; }

 private:
  struct Kernel {
    KernelCode code;
    SymInt units;
    SymInt elements;
    SymInt row_bytes;
    double cycles_per_element;
  };
  struct Call;

  RunStatus RunSteps(const Call& call) const;
  bool RunKernel(const Step& step, const Call& call) const;
  void RunProduct(const Step& step, const Call& call) const;

  Schedule schedule_;
  std::vector<Kernel> kernels_;
  MatmulFunction matmul_;
  std::vector<int> element_bytes_;  // Of each buffer.
};

}  // namespace suture
