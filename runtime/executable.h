// A schedule with machine code for its kernels. Immutable, so any number of calls may run it at once.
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

// Runs all the steps of a schedule that has control flow. It does small ones itself, and for each of the others calls
// `run_step`, with the step's operands and symbols in memory. A status other than kDone ends it.
using StepFunction = RunStatus (*)(void* call, int32_t step);
using DriverFunction = RunStatus (*)(void** buffers, int64_t* symbols, int64_t* capacities, StepFunction run_step,
                                     void* call);

struct MachineCode {
  void* function = nullptr;
  std::shared_ptr<const void> owner;  // Keeps the code mapped.
  bool is_from_disk = false;
};

class Executable {
 public:
  // `kernels` has an entry for each kernel of `schedule`, whose buffers have been planned. Those that only the driver
  // runs are null, as is the driver of a schedule without control flow.
  Executable(Schedule schedule, std::vector<MachineCode> kernels, MachineCode driver, MatrixRoutines routines,
             int vector_bytes);

  // The same contract as the reference evaluator's. Never throws, and needs no lock.
  RunStatus Run(absl::Span<void* const> arrays, SymbolValues symbols, Host& host = Host::None()) const;

  // A guess at one run on one thread. The symbols that steps bind should have typical values.
  struct Work {
    double cycles = 0;
    double steps_in_loops = 0;
    double library_calls = 0;  // Their time is not in `cycles`.
  };
  Work Estimate(SymbolValues symbols) const;
  double CyclesOf(size_t step, SymbolValues symbols) const;

  // Whether it has machine code, and all of that came from disk.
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
  struct Call;

  std::optional<DirectKernel> AsDirect(const Step& step) const;
  RunStatus RunSteps(Call& call) const;
  RunStatus RunOrInterrupt(const Step& step, Call& call) const;
  RunStatus RunStep(const Step& step, Call& call) const;
  Launch LaunchOf(const Step& step, const Call& call) const;
  bool RunKernel(const Step& step, const Call& call) const;
  bool RunStrip(const Step& first, const Call& call) const;
  bool RunPair(const Step& leader, const Step& follower, const Call& call) const;
  void RunProduct(const Step& step, const Call& call, const Epilogue* epilogue) const;
  bool RunAttention(const Step& step, const Call& call) const;
  bool Allocate(int index, Call& call) const;
  bool Proceeds(const Step& step, const Call& call) const;

  std::vector<DirectKernel> direct_kernels_;  // These stand for all the steps, or else there are none.
  Schedule schedule_;
  std::vector<Kernel> kernels_;
  MachineCode driver_;
  MatrixRoutines routines_;
  std::vector<int> element_bytes_;  // Of each buffer.
  std::vector<double> turns_;       // How often each step typically runs.
  std::vector<int> restore_points_;
  bool needs_tables_;  // Else a run only reads the caller's arrays and symbols.
};

}  // namespace suture
