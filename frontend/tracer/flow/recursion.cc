// Traces a recursion as two native loops, with its callers on a CallStack.
//
//   loop @calls:                          The header has the parameters.
//     the function's body                 A recursive call pushes a record, and jumps to @calls.
//     loop @returns:                      The header has the result.
//       for each format that is on top:   Pop it, and trace the rest of the caller. That ends in a call or a return.
//       otherwise leave both loops
#include <algorithm>
#include <climits>

#include "frontend/python/numpy_api.h"
#include "frontend/tracer/flow/flow.h"
#include "frontend/tracer/packed/boxing.h"

namespace suture {
namespace {

using Phase = TracedFrame::Phase;

// A recursion that the guards decide is inlined while it stays within these.
constexpr ptrdiff_t kMostInlinedLevels = 12;
constexpr int kMostInlinedCalls = 64;

bool CanVary(Object* argument) {
  if (argument == nullptr || argument->is_data() || argument->As<Choice>() != nullptr || LayoutOf(argument))
    return true;
  if (argument->As<Packed>() != nullptr || argument->hint.get() == Py_None) return true;
  Packing packing{Packing::Form::kList};
  if (!argument->is_new)
    return PyArray_CheckExact(argument->hint.get()) ||
           (PyList_CheckExact(argument->hint.get()) && CoverContents(packing, argument->hint.get()));
  const auto is_number = [](Object* item) { return LayoutOf(item).has_value(); };
  return argument->type == &PyList_Type && std::ranges::all_of(argument->As<Sequence>()->items, is_number);
}

// Inlining would add guards at each level for such an argument.
bool IsSymbolic(Object* argument) {
  const ArrayValue* array = argument != nullptr ? argument->As<ArrayValue>() : nullptr;
  if (array != nullptr) return !std::ranges::all_of(array->array.shape, &SymInt::is_constant);
  return argument != nullptr && argument->size && !argument->is_new;
}

}  // namespace

// Throws Retrace if the call that has just been inlined shows that its recursion should be native.
void Flow::ConsiderRecursion() {
  const std::vector<TracedFrame>& frames = trace_.frames;
  const TracedFrame& callee = frames.back();
  const auto is_activation = [&](const TracedFrame& frame) {
    return frame.code == callee.code && frame.call_step >= 0;
  };
  const auto first = std::ranges::find_if(frames, is_activation);
  if (&*first == &callee || callee.code->is_hidden || trace_.budget.tensor_calls > 0) return;
  const ptrdiff_t levels = std::ranges::count_if(frames, is_activation);
  bool is_symbolic = false;
  for (size_t slot = 0; slot < callee.slots.size(); ++slot) {
    if (callee.slots[slot] == first->slots[slot]) continue;
    if (!CanVary(callee.slots[slot])) return;
    is_symbolic |= IsSymbolic(callee.slots[slot]);
  }
  if (is_symbolic || trace_.budget.branches_on_data != first->branches_before || levels > kMostInlinedLevels ||
      ++inlined_recursive_calls_ > kMostInlinedCalls)
    policy_.AskForRecursion(policy_.CallPathAt(first - frames.begin() + 1, 0));
}

bool Flow::StepRecursion() {
  TracedFrame& frame = trace_.frames.back();
  if (frame.phase == Phase::kDispatching) {
    Dispatch();
    return true;
  }
  if (frame.phase != Phase::kEntered) return false;
  const auto runs_it = [&](const CallStack* stack) { return trace_.frames[stack->depth() - 1].code == frame.code; };
  if (std::ranges::any_of(trace_.call_stacks, runs_it)) {
    if (!runs_it(trace_.call_stacks.back()) || !trace_.call_stacks.back()->Push())
      GiveUpRecursion("a caller holds an object that cannot be kept on a stack");
    trace_.frames.back().phase = Phase::kCalling;
    return true;
  }
  frame.phase = Phase::kRunning;
  if (frame.code->kind != CodeKind::kFunction) return false;
  if (!policy_.IsRecursive()) return ConsiderRecursion(), false;
  // The first arguments stay where they are, so that other activations can have views of them.
  frame.pinned.assign(frame.slots.begin(), frame.slots.end());
  auto stack = std::make_shared<CallStack>(trace_);
  EnterLoopOfRecursion(Phase::kCalling, std::move(stack));
  return false;
}

void Flow::GiveUpRecursion(const std::string& why) {
  const auto is_recursion = [](const Scope& scope) { return scope.call_stack != nullptr; };
  policy_.RefuseRecursion(std::find_if(scopes_.rbegin(), scopes_.rend(), is_recursion)->call_path, why);
}

// The back edge of the loop is where the frame gets to the phase `end`.
void Flow::EnterLoopOfRecursion(Phase end, std::shared_ptr<CallStack> stack) {
  trace_.packer.OpenOlder();
  Path entry(trace_);
  Scope& scope = scopes_.emplace_back(Scope{policy_.Here(), trace_.step, RewindPointOf(entry), waiting_});
  trace_.frames.back().phase = end;
  scope.end = PositionOf(false);
  scope.was_peeled = true;
  scope.call_stack = std::move(stack);
  scope.dispatches = end == Phase::kRunning;
  scope.header =
      std::make_unique<LoopHeader>(trace_, std::move(entry), nullptr, kTypicalTurns, LoopHeader::JoinVariables());
  OpenLoop();
}

bool Flow::IsReturningFromRecursion() const {
  const TracedFrame& frame = trace_.frames.back();
  return !trace_.call_stacks.empty() && trace_.call_stacks.back()->depth() == trace_.frames.size() &&
         frame.phase == Phase::kRunning && frame.instruction().opcode == Opcode::kReturn;
}

// Goes on in the callers of one format, and leaves the others to a later path. That also finds the formats that this
// one adds.
void Flow::Dispatch() {
  CallStack& stack = *trace_.call_stacks.back();
  TracedFrame& frame = trace_.frames.back();
  const std::optional<int> format = stack.NextFormat(frame.dispatched_formats);
  if (!format) {
    frame.phase = Phase::kReturned;
    return;
  }
  frame.dispatched_formats |= uint64_t{1} << *format;
  Path others(trace_);
  const int label = trace_.builder().NewLabel();
  JumpUnless(stack.IsOnTop(*format), label);
  waiting_.push_back(std::make_shared<const Waiting>(Waiting{{std::move(others), label}, PositionOf(false)}));
  stack.Pop(*format);
  // The rest of the turn in which the call was made is traced like a peeled one.
  for (const CallPath& loop : policy_.LoopsAround()) {
    if (loop.size() < stack.depth()) break;
    rolled_.erase(loop);
    peeling_.insert(loop);
  }
  MarkPathStart();
}

}  // namespace suture
