// Evaluates suture's instructions. Frames, the stack, jumps and unwinding are written once here, for both the tracer's
// symbolic values and the interpreter's real objects.
//
// A Domain supplies what values mean:
//   Value, Frame, frames()          A default-constructed Value is null.
//   Constant(object)                Item(tuple, index)
//   IsNull(v), IsTrue(v), IsExhausted(v)
//   Apply(operation, operands)      An Outcome. It may push a frame, whose result becomes the operation's.
//   UnboundLocal(frame, local)      The exception.
//   SwapHandled(v), Reraise(v)      Reraise gives the exception to unwind with.
//   NoteRaised(exception, frame)    The exception is passing through this frame.
//   Leave(frame, how, v)            The frame has been popped. Gives what its caller receives.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/types/span.h"
#include "frontend/interpreter/frame.h"

namespace suture {

template <typename V>
struct Outcome {
  enum class Kind : uint8_t {
    kValue,
    kRaised,   // The top frame's instruction has raised. That frame may have just been pushed.
    kEntered,  // A frame has been pushed.
  };
  Kind kind;
  V value{};
};

enum class FrameExit : uint8_t { kReturn, kRaise, kYield, kStartGenerator };

template <typename Domain>
class BytecodeEvaluator {
 public:
  using V = typename Domain::Value;
  struct End {
    FrameExit how;
    V value;
  };

  explicit BytecodeEvaluator(Domain& domain) : domain_(domain) {}

  // Says how the outermost frame was left. It is nullopt until then.
  std::optional<End>& end() { return end_; }

  // Performs one instruction of the top frame.
  void Step() {
    auto& frame = domain_.frames().back();
    auto& slots = frame.slots;
    const CodeInstruction& instruction = frame.instruction();
    const int arg = instruction.arg;
    switch (instruction.opcode) {
      case Opcode::kConstant: slots.push_back(domain_.Constant(frame.code->constants[arg].get())); break;
      case Opcode::kNull: slots.emplace_back(); break;
      case Opcode::kFunction: slots.push_back(frame.function); break;
      case Opcode::kLoad:
        if (domain_.IsNull(slots[arg])) return Raise(domain_.UnboundLocal(frame, arg));
        [[fallthrough]];
      case Opcode::kLoadOrNull: slots.push_back(V(slots[arg])); break;
      case Opcode::kStore: slots[arg] = Pop(); break;
      case Opcode::kCopy: slots.push_back(V(slots[slots.size() - arg])); break;
      case Opcode::kSwap: std::swap(slots.back(), slots[slots.size() - arg]); break;
      case Opcode::kPop: Pop(); break;
      case Opcode::kSpread: {
        const V tuple = Pop();
        for (int i = arg - 1; i >= 0; --i) slots.push_back(domain_.Item(tuple, i));
        break;
      }
      case Opcode::kJump: return JumpIf(true);
      case Opcode::kJumpIfTrue: return JumpIf(domain_.IsTrue(Pop()));
      case Opcode::kJumpIfFalse: return JumpIf(!domain_.IsTrue(Pop()));
      case Opcode::kJumpIfExhausted:
        if (!domain_.IsExhausted(slots.back())) break;
        slots.resize(slots.size() - 2);
        return JumpIf(true);
      case Opcode::kApply: return Apply(instruction.operation, arg);
      case Opcode::kSwapHandled: slots.back() = domain_.SwapHandled(std::move(slots.back())); break;
      case Opcode::kReraise: return Unwind(domain_.Reraise(Pop()));
      case Opcode::kReturn: return Leave(FrameExit::kReturn, Pop());
      case Opcode::kStartGenerator: return Leave(FrameExit::kStartGenerator, V{});
      case Opcode::kYield: return Leave(FrameExit::kYield, Pop());
    }
    ++frame.pc;
  }

  // Raises `exception` at the current instruction.
  void Raise(V exception) {
    domain_.NoteRaised(exception, domain_.frames().back());
    Unwind(std::move(exception));
  }

  // Ends the top frame with a result or an exception that it has got elsewhere, so its own handlers do not apply.
  void EndFrame(FrameExit how, V value) {
    if (how == FrameExit::kReturn) return Leave(how, std::move(value));
    value = PopFrame(how, std::move(value));
    if (!domain_.frames().empty()) return Raise(std::move(value));
    end_ = End{how, std::move(value)};
  }

 private:
  V Pop() {
    auto& slots = domain_.frames().back().slots;
    V value = std::move(slots.back());
    slots.pop_back();
    return value;
  }

  void JumpIf(bool taken) {
    auto& frame = domain_.frames().back();
    frame.pc = taken ? frame.instruction().arg : frame.pc + 1;
  }

  void Apply(Operation operation, int count) {
    auto& slots = domain_.frames().back().slots;
    absl::InlinedVector<V, 6> operands(std::make_move_iterator(slots.end() - count),
                                       std::make_move_iterator(slots.end()));
    slots.resize(slots.size() - count);
    Outcome<V> outcome = domain_.Apply(operation, absl::MakeSpan(operands));
    operands.clear();
    if (outcome.kind == Outcome<V>::Kind::kValue) Deliver(std::move(outcome.value));
    if (outcome.kind == Outcome<V>::Kind::kRaised) Raise(std::move(outcome.value));
  }

  void Deliver(V value) {
    auto& frame = domain_.frames().back();
    frame.slots.push_back(std::move(value));
    ++frame.pc;
  }

  V PopFrame(FrameExit how, V value) {
    auto frame = std::move(domain_.frames().back());
    domain_.frames().pop_back();
    return domain_.Leave(std::move(frame), how, std::move(value));
  }

  void Leave(FrameExit how, V value) {
    value = PopFrame(how, std::move(value));
    if (!domain_.frames().empty()) return Deliver(std::move(value));
    end_ = End{how, std::move(value)};
  }

  void Unwind(V exception) {
    auto& frames = domain_.frames();
    while (frames.back().instruction().handler < 0) {
      exception = PopFrame(FrameExit::kRaise, std::move(exception));
      if (frames.empty()) {
        end_ = End{FrameExit::kRaise, std::move(exception)};
        return;
      }
      domain_.NoteRaised(exception, frames.back());
    }
    auto& frame = frames.back();
    const Handler& handler = frame.code->handlers[frame.instruction().handler];
    frame.slots.resize(frame.code->local_count() + handler.depth);
    if (handler.padded) frame.slots.emplace_back();
    frame.slots.push_back(std::move(exception));
    frame.pc = handler.target;
  }

  Domain& domain_;
  std::optional<End> end_;
};

}  // namespace suture
