// Takes the exits of a variant, each one completely, whatever signal arrives meanwhile.
//
// By then the graph has made its writes to arrays, so an exit that stopped halfway would lose the writes to objects
// that go with them. Yet some of its steps call Python code, in which CPython runs signal handlers.
#include <chrono>
#include <thread>

#include "frontend/dispatch/autograd.h"
#include "frontend/dispatch/costs.h"
#include "frontend/dispatch/saved_inputs.h"
#include "frontend/dispatch/variant.h"
#include "frontend/python/eval_breaker.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/saved_tensor_hooks.h"
#include "frontend/python/shutdown.h"
#include "frontend/python/torch_api.h"

namespace suture {
namespace {

constexpr std::chrono::microseconds kTimeToTakeTheGil(100);  // A waiting thread has to wake up first.

// Puts the current exception aside in `error`, so that the step can be repeated. It is thrown instead if there has been
// one before, or if it has no traceback and so cannot have come from a handler.
void PutErrorAside(Ref& error) {
  Ref raised = TakeException();
  const bool may_repeat = !error && raised && Ref::Steal(PyException_GetTraceback(raised.get()));
  if (may_repeat) {
    error = std::move(raised);
    return;
  }
  if (raised) RestoreException(std::move(raised));
  throw PythonError();
}

int64_t IntegerIn(PyObject* array) { return *static_cast<const int64_t*>(PyArray_DATA(AsNdarray(array))); }

void AppendFrames(const std::vector<Frame<Register>>& frames, const Registers& registers, RealFrames& reals) {
  for (const Frame<Register>& frame : frames) {
    RealFrame& real = reals.emplace_back(RealFrame{frame.code, frame.pc, Ref::Borrow(registers[frame.function])});
    for (Register slot : frame.slots) real.slots.push_back(Ref::Borrow(registers[slot]));
    real.is_new = frame.is_new;
  }
}

}  // namespace

void Variant::ReadSymbols(absl::Span<const ExitArray> arrays, Registers& registers) {
  for (const ExitArray& array : arrays) {
    if (array.symbol >= 0) registers.symbols()[array.symbol] = IntegerIn(registers[array.target]);
  }
}

void Variant::AttachHistory(Registers& registers) const {
  RunSteps(traced_.program.before_autograd, registers);
  if (autograd_plan_) Autograd::Attach(autograd_plan_.get(), traced_, registers);
}

// Runs all the steps. If a signal handler raises in one, `error` takes the exception and the step is repeated.
void Variant::CompleteSteps(absl::Span<const ProgramStep> steps, Registers& registers, Ref& error) const {
  while (const ProgramStep* failed = traced_.program.Run(steps, registers)) {
    PutErrorAside(error);
    steps.remove_prefix(failed - steps.data());
  }
}

void Variant::CompleteChanges(bool has_made_tensors, Registers& registers, Ref& error) const {
  const SignalsHeldBack held_back;
  if (has_made_tensors) return CompleteSteps(object_steps_, registers, error);
  try {
    AttachHistory(registers);
  } catch (const PythonError&) {
    PutErrorAside(error);
    // The exception may also be that of a saved-tensor hook, which must not be called twice.
    WithoutSavedTensorHooks([&] { AttachHistory(registers); });
  }
  CompleteSteps(traced_.program.exit, registers, error);
}

void Variant::TakeExit(bool has_made_tensors, Registers& registers, Continuation& continuation) const {
  if (traced_.changes_outside) {
    CompleteChanges(has_made_tensors, registers, continuation.error);
  } else {
    AttachHistory(registers);
    RunSteps(traced_.program.exit, registers);
  }
  continuation.result = Ref::Borrow(registers[ending().result]);
  AppendFrames(ending().frames, registers, continuation.frames);
}

void Variant::TakeSideExit(PythonHost& host, Registers& registers, Continuation& continuation) const {
  continuation.error = host.TakeError();
  const bool is_abandoned = host.was_interrupted() && host.exit() == 0;
  const bool is_amid_writes = is_abandoned && host.is_torn() && !is_optimistic_;
  const int number =
      is_abandoned ? (is_amid_writes ? traced_.exit_amid_writes : traced_.exit_before_writes).value_or(0) : host.exit();
  if (is_abandoned ? !is_amid_writes : number <= 0) host.Undo();
  if (host.was_interrupted() && host.is_torn()) CountPartialWrites(registers);
  if (number > 0) RunSideExit(traced_.side_exits[number - 1], host, registers, continuation);
  if (!continuation.frames.empty() || !continuation.error) return;
  RestoreException(std::move(continuation.error));
  throw PythonError();
}

void Variant::TakeExitToStart(Registers& registers, Continuation& continuation) const {
  const SideExit& exit = traced_.side_exits[*traced_.exit_to_start - 1];
  RunSteps(exit.steps, registers);
  AppendFrames(exit.frames, registers, continuation.frames);
}

// Autograd must refuse a saved tensor that an interrupted kernel may have overwritten.
void Variant::CountPartialWrites(const Registers& registers) const {
  for (const WrittenInput& written : FindWrittenInputs(*graph_)) {
    if (PyObject* array = registers[traced_.inputs[written.index].source]; !PyArray_Check(array))
      Ref::Checked(PyObject_CallFunction(TorchSupport("exits.count_writes"), "Oi", array, 1));
  }
}

void Variant::RunSideExit(const SideExit& exit, PythonHost& host, Registers& registers,
                          Continuation& continuation) const {
  for (size_t i = 0; i < exit.kept.size(); ++i) registers.Set(exit.kept[i].target, host.kept()[i].release());
  ReadSymbols(exit.kept, registers);
  {
    const SignalsHeldBack held_back;
    if (host.is_paused()) PostponeOtherThreads(PyThreadState_Get());
    Ref error;
    CompleteSteps(exit.steps, registers, error);
    if (error) continuation.error = std::move(error);
  }
  AppendFrames(exit.frames, registers, continuation.frames);
  for (auto calls = exit.recursions.rbegin(); calls != exit.recursions.rend(); ++calls) {
    std::vector<RealFrame> callers = calls->Rebuild(registers[calls->words], registers[calls->invariants]);
    continuation.frames.insert(continuation.frames.begin() + calls->position, std::make_move_iterator(callers.begin()),
                               std::make_move_iterator(callers.end()));
  }
  continuation.side_exit = &exit;
  continuation.nanoseconds_saved -= LostToSideExit(exit);
  if (exit.instructions != kNoRegister)
    continuation.nanoseconds_saved += SavedByInstructions(IntegerIn(registers[exit.instructions]));
  if (!host.is_paused() || continuation.error) return;
  continuation.is_paused = true;
  WithoutGil([] { std::this_thread::sleep_for(kTimeToTakeTheGil); });
  if (PyErr_CheckSignals() < 0) continuation.error = TakeException();
}

}  // namespace suture
