// Runs instructions on traced objects, within limits on how much one region may hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/interpreter/bytecode_evaluator.h"
#include "frontend/tracer/flow/flow.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// Visits the *roots* of a region that starts in `frames`: each frame's function, if it has one, and its slots.
template <typename Visit>
void ForEachRoot(absl::Span<const RealFrame> frames, Visit visit) {
  for (const RealFrame& frame : frames) {
    if (frame.code->object) visit(frame.function.get());
    for (const Ref& slot : frame.slots) visit(slot.get());
  }
}

class Stepper {
 public:
  using Value = Object*;

  struct Options {
    Unrolling unrolling;
    bool inputs_may_alias;
    std::optional<GeneratorMaker> generator_maker;  // See Trace.
    bool forbids_breaks;                            // A break is then reported even if the region would end before it.
    size_t kept_depth;                              // See TraceRequest.
    HandlePlan& handle_plan;
  };
  Stepper(absl::Span<const RealFrame> frames, GuardRecorder& recorder, LoopPlan& plan, const Options& options);

  Flow& flow() { return flow_; }

  Trace& trace() { return trace_; }
  // Returns the number of the side exit to the first instruction of the outermost function, if there is one.
  std::optional<int> exit_to_start() const { return exit_to_start_; }
  // Returns null until the outermost frame has returned.
  Object* result() { return evaluator_.end() ? evaluator_.end()->value : nullptr; }

  static constexpr int64_t kToTheEnd = INT64_MAX;
  // Traces until the outermost frame returns or `last_step` instructions are done, or throws Stop or Retrace.
  void Run(int64_t last_step);

  // The methods below make this class a Domain of BytecodeEvaluator.
  std::vector<TracedFrame>& frames() { return trace_.frames; }
  Object* Constant(PyObject* value) { return trace_.objects.Constant(value); }
  Object* Item(Object* tuple, int index);
  bool IsNull(Object* value) { return suture::IsNull(trace_, value); }
  bool IsTrue(Object* value) { return trace_.folder.IsTrue(value); }
  bool IsExhausted(Object* value);
  Object* UnboundLocal(const TracedFrame& frame, int local);
  Object* SwapHandled(Object* exception);
  Object* Reraise(Object* exception);
  void NoteRaised(Object* /*exception*/, const TracedFrame& /*frame*/) { RequireHandler(); }
  Outcome<Object*> Apply(Operation operation, absl::Span<Object*> operands);
  Object* Leave(TracedFrame frame, FrameExit how, Object* value);

 private:
  void RunSteps(int64_t last_step);
  void Step();
  void Execute();

  void RequireHandler();
  void NoteDroppedRoots(const CodeInstruction& instruction);
  void StopAtDueDrop(int64_t end, bool is_excused = false);
  void StopAtLockBesideLoop(int64_t end);
  void CheckYield(const TracedFrame& frame);
  void CheckTurn(TracedFrame& frame);
  void CheckSize();
  void NotePosition();

  Trace trace_;
  Flow flow_;
  const LoopPlan& plan_;
  Unrolling unrolling_;
  bool forbids_breaks_;
  size_t kept_depth_;
  bool is_replay_ = false;  // A replay repeats a trace that is known to be within the limits.
  // A HeldRoot is a reference that a frame holds at the start, and has not yet dropped.
  struct HeldRoot {
    Register reg;
    Object* object;
    size_t depth = 0;  // The object was last found in the frame at this depth.
    size_t slot = 0;   // It was in this slot, unless it was the frame's function.
  };
  std::vector<HeldRoot> held_roots_;
  std::optional<int64_t> first_lock_step_;
  std::optional<int> exit_to_start_;
  BytecodeEvaluator<Stepper> evaluator_;
  absl::flat_hash_map<const Code*, int> files_;
};

}  // namespace suture
