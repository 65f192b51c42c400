#include "frontend/tracer/stepper.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/python/deferred_signals.h"
#include "frontend/tracer/flow/dead_locals.h"
#include "frontend/tracer/flow/resumption.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/generators.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/drops.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

struct Limits {
  int64_t nodes;
  int64_t steps;
  int64_t guards;
};
// These limit the turns of one loop after its first, a whole region, and a region that may not break.
constexpr Limits kLoopLimits{4096, 100'000, 20'000};
constexpr Limits kRegionLimits{250'000, 400'000, 100'000};
constexpr Limits kFullgraphLimits{250'000, 2'000'000, 400'000};

// Each call of PyTorch raises the limits, since a neural network runs much Python for each operation, and its layers
// are a loop that can only be unrolled.
constexpr Limits kPerTensorCall{0, 2000, 50};
constexpr int64_t kMostRewardedCalls = 20'000;
constexpr int64_t kMostLayers = 256;

// The checks look for signals, and limit the size of code that has no call or loop.
constexpr int64_t kStepsBetweenChecks = 4096;

// An assignment to several variables passes its values through a tuple.
bool IsOrPacks(Object* slot, Object* object) {
  const bool is_new_tuple = slot != nullptr && slot->is_new && slot->type == &PyTuple_Type;
  return slot == object || (is_new_tuple && std::ranges::count(slot->As<Sequence>()->items, object) != 0);
}

}  // namespace

Stepper::Stepper(absl::Span<const RealFrame> frames, GuardRecorder& recorder, LoopPlan& plan, const Options& options)
    : trace_(recorder, options.inputs_may_alias, options.generator_maker, options.handle_plan, plan.packing),
      flow_(trace_, plan, options.unrolling, options.forbids_breaks),
      plan_(plan),
      unrolling_(options.unrolling),
      forbids_breaks_(options.forbids_breaks),
      kept_depth_(options.kept_depth),
      evaluator_(*this) {
  trace_.is_resumed = static_cast<bool>(frames.front().code->object);
  trace_.has_fullgraph_limits = unrolling_ == Unrolling::kAlways;
  recorder.drops().clear();
  recorder.shapes().MoveToStep(0);
  trace_.deferred.cached_call_counts.assign(recorder.profile().cached_call_count(), trace_.objects.Int(0));
  Register next = 0;
  const auto root = [&](bool may_be_null) {
    Object* object = trace_.objects.Root(next, may_be_null);
    // The arguments of a call are the caller's to drop.
    if (trace_.is_resumed) held_roots_.push_back({next, object, trace_.frames.size() - 1});
    ++next;
    return object;
  };
  for (const RealFrame& real : frames) {
    TracedFrame& frame = trace_.frames.emplace_back();
    frame.code = real.code;
    frame.first_pc = frame.pc = real.pc;
    if (real.code->object) frame.function = root(false);
    for (size_t i = 0; i < real.slots.size(); ++i) frame.slots.push_back(root(trace_.is_resumed));
    // The program can read any local through a frame object that it holds.
    for (int local = 0; trace_.frames.size() <= kept_depth_ && local < real.code->local_count(); ++local)
      recorder.profile().dead_locals()[{real.code, local}].is_kept = true;
  }
}

void Stepper::Run(int64_t last_step) {
  is_replay_ = last_step != kToTheEnd;
  flow_.policy().set_replay(is_replay_);
  try {
    RunSteps(last_step);
  } catch (const Stop& stop) {
    if (!is_replay_ && stop.kind != Stop::Kind::kError && KeepLocalsForCallees(trace_)) throw Retrace{};
    const int64_t end = stop.step >= 0 ? stop.step : trace_.step;
    StopAtLockBesideLoop(end);
    if (!forbids_breaks_ || stop.kind != Stop::Kind::kBreak) StopAtDueDrop(end);
    throw;
  }
  StopAtLockBesideLoop(trace_.step);
  StopAtDueDrop(trace_.step, /*is_excused=*/true);
  GuardDrops(trace_);
}

void Stepper::StopAtDueDrop(int64_t end, bool is_excused) {
  if (const std::optional<int64_t> due = is_replay_ ? std::nullopt : FindDueDrop(trace_, end))
    throw Stop{Stop::Kind::kSilent, {}, *due, is_excused};
}

// A region holds its locks for all its run. A loop may last any time, and may even wait for a thread that needs one.
void Stepper::StopAtLockBesideLoop(int64_t end) {
  if (is_replay_ || !first_lock_step_ || *first_lock_step_ >= end) return;
  if (!HasNativeLoop(trace_.builder().graph()) || !HasOtherThreads(trace_)) return;
  StopAtDueDrop(*first_lock_step_);
  throw Stop{Stop::Kind::kBreak, Break::Of(BreakKind::kPythonOperation, "taking a lock in a region with a native loop"),
             *first_lock_step_};
}

void Stepper::RunSteps(int64_t last_step) {
  for (; trace_.step < last_step && !evaluator_.end(); ++trace_.step) {
    if ((trace_.step + 1) % kStepsBetweenChecks == 0) LettingSignalsThrough([] { return nullptr; });
    trace_.shapes().MoveToStep(trace_.step);
    Step();
  }
  trace_.shapes().MoveToStep(kToTheEnd);
  // The interpreter repeats what raised, so that the exception is the real one.
  if (evaluator_.end() && evaluator_.end()->how == FrameExit::kRaise) {
    throw Stop{Stop::Kind::kError, Break::Of(BreakKind::kPythonOperation, "this step, which seemed to raise"),
               evaluator_.end()->value->origin};
  }
}

void Stepper::Step() {
  try {
    try {
      Execute();
    } catch (const Fork& fork) {
      trace_.exits.UndoStep();
      flow_.Split(fork);
    } catch (const DataDependent& question) {
      trace_.exits.UndoStep();
      flow_.Split({trace_.values.ConditionValue(question.condition), question.condition});
    } catch (const std::overflow_error&) {  // A size has overflowed, which the library will refuse too.
      StopAtError("this step");
    } catch (const FrozenWrite&) {
      BreakGraph(BreakKind::kArrayOperation,
                 "a write to an array that `np.broadcast_arrays` has stretched or that `as_strided` has made overlap, "
                 "or to a tensor that is also viewed as "
                 "another dtype, or by NumPy while it needs a gradient");
    }
  } catch (const Stop& stop) {
    if (!flow_.is_active()) throw;
    flow_.Recover(stop);
  }
}

void Stepper::Execute() {
  if (trace_.step == 0) trace_.packer.Start();
  if (trace_.step == 0 && plan_.resumes_any()) {
    GeneralizeLoopVariables(trace_, plan_.has_loop_variables_as_data);
    trace_.exits.StartCounting();
  }
  if (trace_.frames.back().phase != TracedFrame::Phase::kRunning) {
    trace_.BeginStep();
    if (trace_.step == 1 && !trace_.is_resumed && trace_.frames.size() == 2)
      exit_to_start_ = trace_.exits.AddExitToThisStep();
    if (flow_.StepRecursion()) {
      flow_.Advance(false);
      return;
    }
  }
  const TracedFrame& frame = trace_.frames.back();
  const CodeInstruction& instruction = frame.instruction();
  if (instruction.opcode == Opcode::kYield) CheckYield(frame);
  // A frame object that outlives its call has the last values of the locals, which only the interpreter can give it.
  if (instruction.opcode == Opcode::kReturn && trace_.frames.size() <= kept_depth_ && frame.call_step < 0)
    StopSilently();
  const int from = frame.pc;
  trace_.BeginStep();
  if ((trace_.step + 1) % kStepsBetweenChecks == 0) CheckSize();
  trace_.plain_work.instructions += frame.code->is_hidden ? 0 : 1;
  trace_.plain_work.has_loop |= trace_.is_in_loop && !frame.code->is_hidden;
  const int64_t array_operations = trace_.budget.array_operations;
  evaluator_.Step();
  trace_.plain_work.array_operations += trace_.budget.array_operations - array_operations;
  if (evaluator_.end()) return;
  trace_.interrupts.NoteStep(instruction, flow_.is_peeling());
  NoteDroppedRoots(instruction);
  if (!first_lock_step_ && !trace_.deferred.locks.empty())
    first_lock_step_ = trace_.deferred.locks.front().object->origin;
  const bool jumps = instruction.opcode >= Opcode::kJump && instruction.opcode <= Opcode::kJumpIfFalse;
  if (flow_.Advance(jumps && trace_.frames.back().pc <= from)) CheckTurn(trace_.frames.back());
}

// On one of several paths, an exception is traced only if it stays inside a call that the path makes.
void Stepper::RequireHandler() {
  if (!flow_.is_active()) return;
  const auto handles = [](const TracedFrame& frame) { return frame.instruction().handler >= 0; };
  const auto inner = trace_.frames.begin() + static_cast<ptrdiff_t>(std::min(flow_.depth(), trace_.frames.size()));
  if (std::none_of(inner, trace_.frames.end(), handles)) StopAtError("this step");
}

void Stepper::NoteDroppedRoots(const CodeInstruction& instruction) {
  const std::vector<TracedFrame>& frames = trace_.frames;
  std::erase_if(held_roots_, [&](HeldRoot& root) {
    // A frame below the top two cannot have changed in this step.
    if (root.depth + 2 < frames.size()) return false;
    const auto is_root = [&](Object* slot) { return IsOrPacks(slot, root.object); };
    // A step moves few roots, and to search all frames for each would take most of the time of a trace.
    if (root.depth < frames.size() && root.slot < frames[root.depth].slots.size() &&
        is_root(frames[root.depth].slots[root.slot]))
      return false;
    const auto holds = [&](const TracedFrame& frame) {
      if (frame.function == root.object) return true;
      root.slot = std::ranges::find_if(frame.slots, is_root) - frame.slots.begin();
      return root.slot < frame.slots.size();
    };
    root.depth = std::ranges::find_if(frames, holds) - frames.begin();
    if (root.depth < frames.size()) return false;
    const bool is_assigned = instruction.opcode == Opcode::kStore;
    NoteDrop(trace_, root.reg, is_assigned ? frames.back().slots[instruction.arg] : nullptr);
    // Only an assignment counts. Ending the region before each operation that uses up a temporary would leave them all
    // to the library.
    trace_.recorder().drops().back().may_free_memory &= is_assigned;
    return true;
  });
}

void Stepper::CheckYield(const TracedFrame& frame) {
  if (frame.generator == nullptr) StopSilently();
  const auto or_outside = [&](Object* handled) { return handled != nullptr ? handled : trace_.handled_outside; };
  if (or_outside(trace_.handled) != or_outside(frame.handled_on_entry)) {
    BreakGraph(BreakKind::kPythonOperation, "`yield` while an exception is handled");
  }
}

void Stepper::CheckTurn(TracedFrame& frame) {
  // The region began in an earlier turn, so it ends here, and the next turn can reuse it.
  if (frame.pc <= frame.first_pc) StopSilently();
  trace_.budget.unrolled_turns += frame.code->is_hidden ? 0 : 1;
  if (is_replay_ && !flow_.is_active()) return;
  const auto nodes = static_cast<int64_t>(trace_.builder().graph().size());
  const auto guards = std::ssize(trace_.recorder().program().guards);
  const int last_pc = frame.instruction().loop_end;
  if (!frame.loop || frame.pc < frame.loop->first_pc || frame.pc > frame.loop->last_pc)
    frame.loop = {frame.pc, last_pc, trace_.step, trace_.effort(), nodes, guards, trace_.budget.tensor_calls};
  TracedFrame::Loop& loop = *frame.loop;
  loop.turns += frame.pc == loop.first_pc ? 1 : 0;
  const auto trouble = [&] {
    return flow_.policy().WhyFailed(flow_.policy().CallPathAt(trace_.frames.size(), loop.first_pc));
  };
  const auto break_at_loop = [&](const char* why) {
    const std::string reason =
        absl::StrCat(why, trouble() != nullptr ? ", and it is no native loop because " + *trouble() : "");
    throw Stop{Stop::Kind::kBreak, Break::Of(BreakKind::kLongLoop, reason), loop.step};
  };
  // A loop that was given up to protect writes is not unrolled, since it would then need a variant for each trip count.
  if (trace_.exits.why_loop_was_given_up() != nullptr && trouble() != nullptr) {
    if (flow_.is_active()) StopSilently();  // The branches or loops around it are given up first.
    break_at_loop(trace_.exits.why_loop_was_given_up());
  }
  // Guards do not count while paths are open, since a replay finds them already recorded and must decide the same.
  const bool is_long = nodes - loop.nodes > kLoopLimits.nodes || trace_.effort() - loop.effort > kLoopLimits.steps ||
                       (guards - loop.guards > kLoopLimits.guards && !flow_.is_active());
  flow_.policy().NoteTurn(is_long);
  if (loop.turns <= kMostLayers && trace_.budget.tensor_calls > 0 &&
      (loop.turns == 1 || trace_.budget.tensor_calls > loop.tensor_calls))
    return CheckSize();
  if (unrolling_ == Unrolling::kNever && !frame.code->is_hidden && frame.generator == nullptr && !flow_.is_active())
    break_at_loop("its turns differ from call to call");
  if (is_long && unrolling_ != Unrolling::kAlways) break_at_loop("it has too many turns");
  CheckSize();
}

void Stepper::CheckSize() {
  if (is_replay_ && !flow_.is_active()) return;
  const Limits& limits = trace_.has_fullgraph_limits ? kFullgraphLimits : kRegionLimits;
  if (trace_.builder().graph().size() > limits.nodes) BreakGraph(BreakKind::kTooLarge, "operations");
  const int64_t rewarded = std::min(trace_.budget.tensor_calls, kMostRewardedCalls);
  if (trace_.effort() > limits.steps + rewarded * kPerTensorCall.steps)
    BreakGraph(BreakKind::kTooLarge, "instructions");
  if (std::ssize(trace_.recorder().program().guards) > limits.guards + rewarded * kPerTensorCall.guards &&
      !flow_.is_active())
    BreakGraph(BreakKind::kTooLarge, "guards");
}

// A library's operations are attributed to the line of the program that has called it.
void Stepper::NotePosition() {
  const auto innermost = [&](auto test) { return std::find_if(trace_.frames.rbegin(), trace_.frames.rend(), test); };
  auto frame = innermost([](const TracedFrame& f) { return !f.code->is_hidden && !f.code->is_library; });
  if (frame == trace_.frames.rend()) frame = innermost([](const TracedFrame& f) { return !f.code->is_hidden; });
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
  if (!trace_.frames.back().code->is_hidden) NotePosition();
  for (Object* operand : operands) {
    if (operand != nullptr && operand->As<Choice>() != nullptr && operation != Operation::kBuildTuple)
      TypeOf(trace_, operand);
  }
  try {
    Object* result = Operate(trace_, operation, {operands.begin(), operands.end()});
    return {result == Entered() ? Kind::kEntered : Kind::kValue, result};
  } catch (const Raised& raised) {
    return {Kind::kRaised, UnknownException(trace_, raised.type)};
  } catch (const Thrown& thrown) {
    return {Kind::kRaised, thrown.exception};
  }
}

Object* Stepper::Item(Object* tuple, int index) { return SequenceItem(trace_, tuple, trace_.objects.Int(index)); }

bool Stepper::IsExhausted(Object* value) { return IsSame(trace_, value, Constant(Exhausted())); }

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
  RequireHandler();
  return exception;
}

Object* Stepper::Leave(TracedFrame frame, FrameExit how, Object* value) {
  return LeaveFrame(trace_, std::move(frame), how, value);
}

}  // namespace suture
