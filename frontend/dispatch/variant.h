// A *variant* is one compilation of a site: its guards, the code of its graph, and its exits.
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

// A continuation is what a region leaves behind: the result of the outermost frame, or frames to go on from.
struct Continuation {
  Ref result;
  RealFrames frames;
  Ref error;                            // A signal handler has raised this in those frames, or just after the return.
  double nanoseconds_saved = 0;         // This is a rough guess, against CPython and NumPy.
  bool is_paused = false;               // The side exit is at the header of a loop, which may go on in machine code.
  const SideExit* side_exit = nullptr;  // This one has built the frames.
  FrameInFlight* in_flight = nullptr;   // This is set if the call is a frame of a pipeline.

  // Returns whether the region has been left on purpose, rather than because something has failed.
  bool is_planned() const {
    return is_paused || (side_exit != nullptr && side_exit->cause != SideExit::Cause::kFailure);
  }
};

class Variant {
 public:
  // kMiss means that a guard failed. After a kSideExit that gives no frames, the region has had no effect.
  enum class Result : uint8_t { kMiss, kDone, kSideExit };

  // Throws std::runtime_error if suture fails, and PythonError if a custom backend does.
  Variant(TracedRegion traced, const Settings& settings, PyObject* const* roots);

  // With `forbids_breaks`, a region that ends in a break raises before it has any effect. Throws PythonError.
  Result Run(PyObject* const* roots, bool forbids_breaks, Continuation& continuation);

  struct Miss {
    ptrdiff_t guards_passed;
    bool is_of_value;    // The guard is on a value, rather than a type or layout.
    bool is_of_filters;  // The guard is on the warning filters, which are no property of the program.
    std::string description;
  };
  // Describes the first guard that fails, or returns nullopt if all hold.
  std::optional<Miss> Explain(PyObject* const* roots) const;

  const Ending& ending() const { return traced_.ending; }
  // Returns whether the region is a whole call that changes nothing, so that its runs may overlap.
  bool is_pure() const { return is_pure_; }
  // This must be called if needs_autograd() is true.
  void JoinAutograd(const Settings& settings, std::function<void(const std::string&)> on_replay);
  bool needs_autograd() const { return traced_.gradients != nullptr; }
  bool minds_errors_of_hooks() const { return traced_.saves_under_handler || traced_.changes_outside; }
  // Returns null unless the region has array work.
  const std::shared_ptr<RegionRecord>& record() const { return record_; }
  void AddTo(CallHistory& history) const { history.Pass(record_, break_record_, ending().is_met_again); }
  void CountBreaksIn(std::shared_ptr<BreakRecord> record) { break_record_ = std::move(record); }

 private:
  // A RunOutcome is what a run of the graph leaves for the exit to deal with.
  struct RunOutcome {
    bool is_shared = false;     // The exit writes to objects that other threads can reach.
    bool may_be_stale = false;  // Others may have changed what the guards have read, and the exit is yet to write.
    bool needs_numpy = false;   // Only NumPy can warn or raise at the right step, which may be any of the region's.
    Ref undo;                   // See PythonHost::undo.
    std::vector<RuntimeWarning> warnings;
  };

  void RunSteps(const std::vector<ProgramStep>& steps, Registers& registers) const {
    if (!steps.empty() && traced_.program.Run(steps, registers) != nullptr) throw PythonError();
  }
  const ProgramStep* FailedGuard(Registers& registers, bool in_order = false) const;
  void CompileGraph(const std::optional<CodeOptions>& options);
  void CompileCustom(PyObject* backend, PyObject* const* roots);
  RunStatus RunGraph(PyObject* const* roots, Registers& registers, Continuation& continuation, RunOutcome& outcome);
  bool TryPlainRun(const Addresses& addresses, SymbolValues symbols, RunStatus& status);
  [[gnu::noinline]] RunStatus RunWatched(PyObject* const* roots, Registers& registers, Continuation& continuation,
                                         Addresses& addresses, const Executable::Work& work, RunOutcome& outcome);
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
  void TakeExitToStart(Registers& registers, Continuation& continuation) const;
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
  const Executable* executable_ = nullptr;  // This is the usual code, or null if the graph is not machine code.
  Ref custom_;
  Ref autograd_plan_;
  bool is_pure_ = false;
  std::optional<Executable::Work> fixed_work_;
  std::vector<int> bound_symbols_;
  std::vector<Register> columns_;  // See TracedRegion::Input.
  // The exit's steps are split in two, since PyTorch gives up the GIL in those that make views and count writes. If
  // there are other threads, those steps come first, and the guards run again before the rest.
  std::vector<ProgramStep> tensor_steps_;
  std::vector<ProgramStep> object_steps_;
  std::vector<int> fixed_symbols_;  // The graph or the tensor steps use these.
  std::vector<bool> is_late_;       // This says for each output whether its shape is known only while the graph runs.
  ArrayUpdates array_updates_;
  bool needs_host_ = false;
  bool has_side_exit_ = false;  // The graph has a side exit that keeps its work.
  bool is_optimistic_ = false;  // Other threads may run meanwhile, since the graph can be started again if need be.
  bool is_contended_ = false;   // Another thread or a signal handler has forced such a restart.
  bool has_dead_end_ = false;   // The graph has a loop without a side exit.
  bool may_be_torn_ = false;    // Ctrl-C may leave its arrays partly written.
  double fixed_savings_ = 0;
  std::shared_ptr<RegionRecord> record_;
  std::shared_ptr<BreakRecord> break_record_;
};

}  // namespace suture
