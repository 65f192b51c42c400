// An executable is a schedule with machine code for its kernels. It is immutable, so any number of calls may run it at
// once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ir/graph/evaluator.h"
#include "ir/schedule/schedule.h"
#include "runtime/launch.h"
#include "runtime/products/matrix_product.h"

namespace suture {

// A driver runs all the stages of a schedule that has control flow. It does small ones itself, and for each of the
// others calls `run_stage`, with the stage's operands and symbols in memory. A status other than kDone ends it.
using StageFunction = RunStatus (*)(void* invocation, int32_t stage);
using DriverFunction = RunStatus (*)(void** buffers, int64_t* symbols, int64_t* capacities, StageFunction run_stage,
                                     void* invocation, const Subroutine* subroutines);

struct MachineCode {
  void* function = nullptr;
  std::shared_ptr<const void> owner;  // This keeps the code mapped.
  bool is_from_disk = false;
};

class Executable {
 public:
  // `kernels` has an entry for each kernel of `schedule`, whose buffers have been planned. Those that only the driver
  // runs are null, as is the driver of a schedule without control flow.
  Executable(Schedule schedule, std::vector<MachineCode> kernels, MachineCode driver, MatrixRoutines routines,
             int vector_bytes);

  // This has the contract of the reference evaluator. It never throws, and needs no lock.
  RunStatus Run(absl::Span<void* const> arrays, SymbolValues symbols, Host& host = Host::None()) const;

  // Work estimates the cost of one run on one thread.
  struct Work {
    double cycles = 0;
    double steps_in_loops = 0;
    double library_calls = 0;     // Their time is not in `cycles`.
    double subroutine_calls = 0;  // These are in loops, and are not among the `library_calls`.
  };
  // The symbols that steps bind should be given typical values.
  Work Estimate(SymbolValues symbols) const;
  double CyclesOf(size_t stage, SymbolValues symbols) const;

  // Returns whether it has machine code, and all of that came from disk.
  bool is_from_disk() const;
  const Schedule& schedule() const { return schedule_; }

 private:
  struct Kernel {
    MachineCode code;
    SymInt units;
    SymInt slabs;
    SymInt elements;
    SymInt row_bytes;
    double cycles_per_element;
  };
  // A small kernel of fixed size needs no Launch, which would take longer to prepare than the kernel does to run.
  struct DirectKernel {
    static constexpr int kMostOperands = 12;
    KernelFunction function;
    int64_t units;
    int operand_count;
    std::array<std::pair<int, int>, kMostOperands> operands;  // Each is a buffer, and an offset in bytes.
  };
  friend class Invocation;

  std::optional<DirectKernel> AsDirect(const Stage& stage) const;
  RunStatus RunWithTables(absl::Span<void* const> arrays, SymbolValues symbols, Host& host) const;

  std::vector<DirectKernel> direct_kernels_;  // These stand for all the stages, or else there are none.
  Schedule schedule_;
  std::vector<Kernel> kernels_;
  MachineCode driver_;
  MatrixRoutines routines_;
  std::vector<int> element_bytes_;  // There is an entry for each buffer.
  std::vector<double> turns_;       // Each stage typically runs this often.
  std::vector<int> restore_points_;
  bool needs_tables_;  // Otherwise a run only reads the caller's arrays and symbols.
};

}  // namespace suture
