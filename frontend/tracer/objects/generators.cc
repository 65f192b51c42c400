#include "frontend/tracer/objects/generators.h"

#include <algorithm>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/containers.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using State = Generator::State;

Object* Result(Trace& trace, Operation resumed_by, bool returned, Object* value) {
  if (resumed_by == Operation::kSend) return trace.objects.Tuple({trace.objects.Bool(returned), value});
  return returned ? trace.objects.Constant(Exhausted()) : value;
}

void PushFrame(Trace& trace, Object* object, Operation how) {
  Generator& generator = *object->As<Generator>();
  TracedFrame frame;
  static_cast<Frame<Object*>&>(frame) = std::move(generator.frame);
  frame.call_step = trace.step;
  frame.array_operations_before = trace.budget.array_operations;
  frame.generator = object;
  frame.resumed_by = how;
  frame.handled_on_entry = trace.handled;
  generator.state = State::kRunning;
  trace.frames.push_back(std::move(frame));
}

Object* ThrowInto(Trace& trace, const Arguments& arguments) {
  Generator* generator = arguments[0]->As<Generator>();
  Object* exception = arguments[1];
  if (generator == nullptr || !exception->is_new) CannotTrace(trace, "`throw`", arguments[0]);
  const bool delegates = generator->state == State::kSuspended && generator->frame.instruction().arg >= 0;
  if (delegates || generator->state == State::kRunning ||
      (generator->state == State::kFinished && arguments[0]->type != &PyGen_Type)) {
    CannotTrace(trace, "this `throw`", arguments[0]);
  }
  if (generator->state != State::kFinished) PushFrame(trace, arguments[0], Operation::kSend);
  RaiseInstance(trace, exception, nullptr);
}

// `zip`, `map` and their like ask their sources again after they have stopped.
bool Restarts(const Code& code) {
  return code.is_hidden && std::ranges::count(ItemsOf(Prelude("registry.RESTARTING")), code.object.get()) != 0;
}

// Puts the frame back at its start, with its locals as they now are.
void Restart(Generator& generator, TracedFrame frame) {
  const std::vector<CodeInstruction>& instructions = frame.code->instructions;
  frame.pc = static_cast<int>(std::ranges::find(instructions, Opcode::kStartGenerator, &CodeInstruction::opcode) -
                              instructions.begin());
  frame.slots.resize(frame.code->local_count());
  generator.frame = std::move(frame);
  generator.state = State::kCreated;
}

}  // namespace

Object* NewEmulation(Trace& trace, PyTypeObject* type, std::string_view routine, const Objects& arguments) {
  TracedFrame frame;
  frame.function = trace.objects.Constant(Prelude(routine));
  frame.code = &trace.recorder().profile().Keep(Decode(PyFunction_GET_CODE(frame.function->hint.get())));
  frame.slots.assign(arguments.begin(), arguments.end());
  Generator generator;
  Restart(generator, std::move(frame));
  Object* implementation = trace.objects.MarkUnbuildable(trace.objects.New(&PyGen_Type, std::move(generator)));
  return trace.objects.MarkUnbuildable(trace.objects.New(type, Emulation{implementation}));
}

Object* Resume(Trace& trace, Object* object, Object* sent, Operation how) {
  const State state = object->As<Generator>()->state;
  if (state == State::kRunning || (state == State::kCreated && !IsNone(trace, sent)))
    StopAtError("resuming a generator");
  if (state == State::kFinished) {
    if (object->type != &PyGen_Type) StopAtError("resuming a coroutine");
    return Result(trace, how, true, trace.objects.None());
  }
  if (trace.frames.size() >= kDeepestInlining) BreakGraph(BreakKind::kTooLarge, "the depth of calls");
  PushFrame(trace, object, how);
  trace.frames.back().slots.push_back(sent);
  ++trace.frames.back().pc;
  return Entered();
}

Object* LeaveFrame(Trace& trace, TracedFrame frame, FrameExit how, Object* value) {
  if (how == FrameExit::kStartGenerator) {
    const bool is_decorated = !trace.is_resumed && std::ranges::all_of(trace.frames, [](const TracedFrame& caller) {
      return caller.code->is_hidden;
    });
    PyTypeObject* type = frame.code->kind == CodeKind::kGenerator ? &PyGen_Type : &PyCoro_Type;
    Object* object = trace.objects.New(type, Generator{State::kCreated, frame, frame.arguments, is_decorated});
    object->only_cpython_can_build = frame.code->is_hidden;
    object->origin = frame.call_step;
    return object;
  }
  if (frame.generator == nullptr) return value;
  Generator& generator = *frame.generator->As<Generator>();
  generator.state = how == FrameExit::kYield ? State::kSuspended : State::kFinished;
  if (how == FrameExit::kRaise) {
    // This is not traced: a builtin iterator survives an error, and a generator replaces StopIteration by another.
    if (frame.code->is_hidden || IsInstance(trace, value, AsType(PyExc_StopIteration))) {
      throw Stop{Stop::Kind::kError, Break::Of(BreakKind::kPythonOperation, "an error that passes through an iterator"),
                 frame.call_step};
    }
    return value;
  }
  const Operation resumed_by = frame.resumed_by;
  if (how == FrameExit::kYield) {
    generator.frame = std::move(frame);
  } else if (Restarts(*frame.code)) {
    Restart(generator, std::move(frame));
  }
  return Result(trace, resumed_by, how == FrameExit::kReturn, value);
}

bool NeedsClosing(Trace& trace, Object& object) {
  const Generator* generator = object.As<Generator>();
  if (generator == nullptr) return false;
  // A coroutine that has never been awaited warns.
  if (generator->state == State::kCreated) return object.type == &PyCoro_Type;
  if (generator->state != State::kSuspended) return false;
  const Frame<Object*>& frame = generator->frame;
  const std::optional<std::vector<PyObject*>> names = NamesCaughtAround(*frame.code, frame.pc);
  const auto lets_exit_pass = [&](PyObject* name) {
    if (!PyDict_CheckExact(PyFunction_GET_GLOBALS(ScopeOf(frame.function)->hint.get()))) return false;
    Object* caught = FindGlobal(trace, frame.function, trace.objects.Constant(name));
    return caught != nullptr && !caught->is_new && IsInstance(trace, caught, &PyType_Type) &&
           IsSubclass(trace, caught, trace.objects.Constant(PyExc_Exception));
  };
  return !names || !std::ranges::all_of(*names, lets_exit_pass);
}

void AddGeneratorModels(ModelTable& table) {
  table.AddIntrinsic("resume", 2, [](Trace& t, const Arguments& a) { return Send(t, a[0], a[1]); });
  table.AddIntrinsic("throw_into", 2, ThrowInto);
}

}  // namespace suture
