// One compilation of a site: its guards, the code of its graph, and its exit.
#pragma once

#include <memory>

#include "frontend/dispatch/array_updates.h"
#include "frontend/dispatch/float_warnings.h"
#include "frontend/dispatch/python_host.h"
#include "frontend/guards/quick_guards.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/reports/journal.h"
#include "frontend/settings.h"
#include "frontend/tracer/tracer.h"
#include "runtime/executable.h"

namespace suture {

// What a region leaves behind: the result of the outermost frame, or frames to go on from.
struct Continuation {
  Ref result;
  RealFrames frames;
  Ref error;                           // A signal handler has raised this in those frames, or just after the return.
  double nanoseconds_saved = 0;        // A rough guess, against CPython and NumPy.
  bool is_paused = false;              // The side exit is at the header of a loop, which may go on in machine code.
  FrameInFlight* in_flight = nullptr;  // If the call is a frame of a pipeline.
};

class Variant {
 public:
  // After a side exit without frames, the region has had no effect.
  enum class Result : uint8_t { kMiss, kDone, kSideExit };

  // Throws std::runtime_error if suture fails, and PythonError if a custom backend does.
  Variant(TracedRegion traced, const Settings& settings, PyObject* const* roots);

  // With `is_strict`, a region that ends in a break raises before it has any effect. Throws PythonError.
  Result Run(PyObject* const* roots, bool is_strict, Continuation& continuation);

  struct Miss {
    ptrdiff_t guards_passed;
    bool is_of_value;    // Rather than of a type or layout.
    bool is_of_filters;  // The guard is on the warning filters, which are no property of the program.
    std::string description;
  };
  // Nothing if the guards hold.
  std::optional<Miss> Explain(PyObject* const* roots) const;

  const Ending& ending() const { return traced_.ending; }
  // Whether it is a whole call that changes nothing, so that calls of it may overlap.
  bool is_pure() const { return is_pure_; }
  // Call if its outputs need gradients.
  void JoinAutograd(const Settings& settings, std::function<void(const std::string&)> on_replay);
  bool needs_autograd() const { return traced_.gradients != nullptr; }
  bool minds_errors_of_hooks() const { return traced_.saves_under_handler || traced_.changes_outside; }
  // Null unless it holds array work.
  const std::shared_ptr<RegionRecord>& record() const { return record_; }
  void AddTo(CallHistory& history) const { history.Pass(record_, break_record_, ending().is_met_again); }
  void CountBreaksIn(std::shared_ptr<BreakRecord> record) { break_record_ = std::move(record); }

 private:
  // What a run of the graph leaves for the exit to deal with.
  struct Aftermath {
    bool is_shared = false;     // The exit writes to objects that other threads can reach.
    bool may_be_stale = false;  // Others may have changed what the guards have read, and the exit is yet to write.
    Ref undo;                   // See PythonHost.
    std::vector<RuntimeWarning> warnings;
  };

  void RunSteps(const std::vector<ProgramStep>& steps, Registers& registers) const {
    if (!steps.empty() && traced_.program.Run(steps, registers) != nullptr) throw PythonError();
  }
  const ProgramStep* FailedGuard(Registers& registers, bool in_order = false) const;
  void CompileGraph(const std::optional<CodeOptions>& options);
  void CompileCustom(PyObject* backend, PyObject* const* roots);
  RunStatus RunGraph(PyObject* const* roots, Registers& registers, Continuation& continuation, Aftermath& aftermath);
  bool TryPlainRun(const Addresses& addresses, SymbolValues symbols, RunStatus& status);
  [[gnu::noinline]] RunStatus RunWatched(PyObject* const* roots, Registers& registers, Continuation& continuation,
                                         Addresses& addresses, const Executable::Work& work, Aftermath& aftermath);
  bool NeedsHost(const Executable::Work& work, const Continuation& continuation) const;
  bool FindAddresses(Registers& registers, ElementBytes* numbers, Addresses& addresses) const;
  RunStatus RunCustom(Registers& registers) const;
  Executable::Work Estimate(SymbolValues symbols) const;
  Ref CustomArguments(const Registers& registers) const;

  // The methods that take exits are defined in variant_exits.cc.
  static void ReadSymbols(absl::Span<const ExitArray> arrays, Registers& registers);
  void AttachHistory(Registers& registers) const;
  void CompleteSteps(absl::Span<const ProgramStep> steps, Registers& registers, Ref& error) const;
  void CompleteChanges(bool has_made_tensors, Registers& registers, Ref& error) const;
  void TakeExit(bool has_made_tensors, Registers& registers, Continuation& continuation) const;
  void TakeSideExit(PythonHost& host, Registers& registers, Continuation& continuation) const;
  void CountPartialWrites(const Registers& registers) const;
  void RunSideExit(const SideExit& exit, PythonHost& host, Registers& registers, Continuation& continuation) const;

  // The methods that deal with other threads are defined in variant_threads.cc.
  void PlanSharedExit();
  void PrepareHost(PythonHost& host, PyObject* const* roots, Registers& registers, const Executable::Work& work,
                   bool may_be_undone) const;
  bool PrepareToRunAlone(PyObject* const* roots, Registers& registers);
  bool RunTensorSteps(PyObject* const* roots, Registers& registers);
  bool IsStillValid(Registers& now, Registers& registers) const;
  bool Refresh(PyObject* const* roots, Registers& registers);

  TracedRegion traced_;
  std::unique_ptr<QuickGuards> quick_guards_;
  std::shared_ptr<const Graph> graph_;
  bool has_work_ = false;
  std::unique_ptr<const GraphCode> plain_code_;  // It is null if there are `float_warnings_`, which have their own.
  std::unique_ptr<FloatWarnings> float_warnings_;
  const Executable* executable_ = nullptr;  // The usual one, unless the graph is not machine code.
  Ref custom_;
  Ref autograd_plan_;
  bool is_pure_ = false;
  std::optional<Executable::Work> fixed_work_;
  std::vector<int> bound_symbols_;
  // PyTorch gives up the GIL in the steps that make views and count writes. So beside other threads those come first,
  // and then the guards run again for the rest.
  std::vector<ProgramStep> tensor_steps_;
  std::vector<ProgramStep> object_steps_;
  std::vector<int> fixed_symbols_;  // The graph or the tensor steps use these.
  std::vector<bool> is_late_;       // Whether the shape of each output is known only while the graph runs.
  ArrayUpdates array_updates_;
  bool needs_host_ = false;
  bool has_side_exit_ = false;  // It has one that keeps its work.
  bool is_optimistic_ = false;  // Other threads may run meanwhile, since the graph can be started again if need be.
  bool is_contended_ = false;   // That has been necessary.
  bool has_dead_end_ = false;   // It has a loop that cannot be left.
  bool may_be_torn_ = false;    // Ctrl-C may leave its arrays partly written.
  double fixed_savings_ = 0;
  std::shared_ptr<RegionRecord> record_;
  std::shared_ptr<BreakRecord> break_record_;
};

}  // namespace suture
