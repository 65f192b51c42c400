#include "frontend/tracer/stepper.h"

#include <algorithm>

#include "frontend/guards/recorder.h"
#include "frontend/tracer/containers.h"
#include "frontend/tracer/protocols.h"

namespace suture {
namespace {

struct Budget {
  int64_t nodes;
  int64_t steps;
  int64_t guards;
};
// For the turns of one loop after its first, for a whole region, and for one that may not break.
constexpr Budget kLoopBudget{4096, 100'000, 20'000};
constexpr Budget kRegionBudget{100'000, 400'000, 100'000};
constexpr Budget kStrictBudget{100'000, 2'000'000, 400'000};

constexpr int64_t kStepsBetweenSignalChecks = 4096;

// An iterator may hold a generator.
bool MayFinalize(const PyTypeObject* type) {
  return type->tp_finalize != nullptr || (type->tp_iter == PyObject_SelfIter && type->tp_iternext != nullptr);
}

}  // namespace

Stepper::Stepper(absl::Span<const RealFrame> frames, Recorder& recorder, Unrolling unrolling, bool inputs_may_alias)
    : trace_(recorder, inputs_may_alias), unrolling_(unrolling), evaluator_(*this) {
  trace_.is_resumed = static_cast<bool>(frames.front().code->object);
  trace_.is_strict = unrolling == Unrolling::kAlways;
  int root = 0;
  for (const RealFrame& real : frames) {
    TracedFrame& frame = trace_.frames.emplace_back();
    frame.code = real.code;
    frame.first_pc = frame.pc = real.pc;
    if (real.code->object) frame.function = trace_.Root(root++, false);
    for (size_t i = 0; i < real.slots.size(); ++i) frame.slots.push_back(trace_.Root(root++, trace_.is_resumed));
  }
  // The arguments of a call are the caller's to drop.
  if (!trace_.is_resumed || trace_.is_strict) return;
  for (Object& root : trace_.objects()) {
    if (root.hint && MayFinalize(Py_TYPE(root.hint.get()))) finalizable_.push_back(&root);
  }
}

void Stepper::Run(int64_t last_step) {
  is_replay_ = last_step != kToTheEnd;
  for (; trace_.step < last_step && !evaluator_.end(); ++trace_.step) {
    if ((trace_.step + 1) % kStepsBetweenSignalChecks == 0 && PyErr_CheckSignals() < 0) throw PythonError();
    Step();
  }
  // The interpreter repeats what raised, so that the exception is the real one.
  if (evaluator_.end() && evaluator_.end()->how == Exit::kRaise) {
    throw Stop{Stop::Kind::kError, Break::Of(BreakKind::kPythonOperation, "this step, which seemed to raise"),
               evaluator_.end()->value->origin};
  }
}

void Stepper::Step() {
  const TracedFrame& frame = trace_.frames.back();
  const CodeInstruction& instruction = frame.instruction();
  if (instruction.opcode == Opcode::kYield) CheckYield(frame);
  const int from = frame.pc;
  evaluator_.Step();
  if (!evaluator_.end()) CheckFinalizers();
  const bool jumps = instruction.opcode >= Opcode::kJump && instruction.opcode <= Opcode::kJumpIfFalse;
  if (jumps && trace_.frames.back().pc <= from) CheckTurn(trace_.frames.back(), from);
}

// A finalizer must run in its turn, and may change what the rest of the region would read.
void Stepper::CheckFinalizers() {
  for (Object* object : finalizable_) {
    const auto holds = [&](const TracedFrame& frame) { return std::ranges::count(frame.slots, object) != 0; };
    if (std::ranges::none_of(trace_.frames, holds)) StopSilently();
  }
}

void Stepper::CheckYield(const TracedFrame& frame) {
  if (frame.generator == nullptr) StopSilently();
  const auto or_outside = [&](Object* handled) { return handled != nullptr ? handled : trace_.handled_outside; };
  if (or_outside(trace_.handled) != or_outside(frame.handled_on_entry)) {
    BreakGraph(BreakKind::kPythonOperation, "`yield` while an exception is handled");
  }
}

void Stepper::CheckTurn(TracedFrame& frame, int from) {
  // The region began in an earlier turn, so the next turn can use it too.
  if (frame.pc <= frame.first_pc) StopSilently();
  if (is_replay_) return;
  const auto nodes = static_cast<int64_t>(trace_.builder().graph().size());
  const auto guards = std::ssize(trace_.recorder().program().guards);
  if (!frame.loop || frame.pc < frame.loop->first_pc || frame.pc > frame.loop->last_pc)
    frame.loop = {frame.pc, from, trace_.step, trace_.effort(), nodes, guards};
  TracedFrame::Loop& loop = *frame.loop;
  loop.last_pc = std::max(loop.last_pc, from);
  const auto refuse = [&](const char* why) {
    throw Stop{Stop::Kind::kBreak, Break::Of(BreakKind::kLongLoop, why), loop.step};
  };
  if (unrolling_ == Unrolling::kNever && !frame.code->is_hidden && frame.generator == nullptr)
    refuse("its turns differ from call to call");
  const bool is_long = nodes - loop.nodes > kLoopBudget.nodes || trace_.effort() - loop.effort > kLoopBudget.steps ||
                       guards - loop.guards > kLoopBudget.guards;
  if (is_long && unrolling_ != Unrolling::kAlways) refuse("it has too many turns");
  CheckSize();
}

void Stepper::CheckSize() {
  if (is_replay_) return;
  const Budget& budget = trace_.is_strict ? kStrictBudget : kRegionBudget;
  if (trace_.builder().graph().size() > budget.nodes) BreakGraph(BreakKind::kTooLarge, "operations");
  if (trace_.effort() > budget.steps) BreakGraph(BreakKind::kTooLarge, "instructions");
  if (std::ssize(trace_.recorder().program().guards) > budget.guards) BreakGraph(BreakKind::kTooLarge, "guards");
}

void Stepper::NotePosition() {
  const auto frame = std::find_if(trace_.frames.rbegin(), trace_.frames.rend(),
                                  [](const TracedFrame& f) { return !f.code->is_hidden; });
  if (frame == trace_.frames.rend()) return;
  const auto [file, is_new] = files_.try_emplace(frame->code);
  if (is_new) {
    std::vector<std::string>& files = trace_.builder().graph().files;
    const std::string name = ToUtf8(frame->code->code()->co_filename);
    file->second = static_cast<int>(std::ranges::find(files, name) - files.begin());
    if (file->second == std::ssize(files)) files.push_back(name);
  }
  trace_.builder().set_position({file->second, frame->instruction().span.line});
}

Outcome<Object*> Stepper::Apply(Operation operation, absl::Span<Object*> operands) {
  using Kind = Outcome<Object*>::Kind;
  if (operation >= Operation::kCall && operation <= Operation::kCallUnpacked) CheckSize();
  NotePosition();
  try {
    Object* result = Operate(trace_, operation, {operands.begin(), operands.end()});
    return {result == Entered() ? Kind::kEntered : Kind::kValue, result};
  } catch (const Raised& raised) {
    return {Kind::kRaised, UnknownException(trace_, raised.type)};
  } catch (const Thrown& thrown) {
    return {Kind::kRaised, thrown.exception};
  }
}

Object* Stepper::Item(Object* tuple, int index) { return SequenceItem(trace_, tuple, trace_.Int(index)); }

bool Stepper::IsExhausted(Object* value) { return trace_.Is(value, Constant(Exhausted())); }

Object* Stepper::UnboundLocal(const TracedFrame& /*frame*/, int /*local*/) {
  return UnknownException(trace_, PyExc_UnboundLocalError);
}

Object* Stepper::SwapHandled(Object* exception) {
  Object* previous = OwnHandledException(trace_);
  trace_.handled = exception;
  return previous;
}

Object* Stepper::Reraise(Object* exception) {
  if (!exception->only_cpython_can_build) StopSilently();
  return exception;
}

Object* Stepper::Leave(TracedFrame frame, Exit how, Object* value) {
  return LeaveFrame(trace_, std::move(frame), how, value);
}

}  // namespace suture
