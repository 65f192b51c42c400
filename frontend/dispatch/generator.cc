#include "frontend/dispatch/generator.h"

#include <new>

#include "frontend/dispatch/execution.h"
#include "frontend/python/c_stack.h"
#include "frontend/python/prelude.h"
#include "frontend/python/shutdown.h"

namespace suture {
namespace {

struct SuspendedFrame {
  PyObject_HEAD std::shared_ptr<CodeCache> cache;
  CodeCache::CallSize call_size;
  bool is_interpreted;
  RealFrame frame;  // The frame has no code while it runs, or once it has ended.
  Ref outcome;      // This holds what the frame last yielded or returned, until that is taken.
  StandIns stand_ins;
};

SuspendedFrame& AsSuspended(PyObject* object) { return *reinterpret_cast<SuspendedFrame*>(object); }

// Generators may be nested as deeply as the recursion limit allows. So the prelude's `frames` that serve one of them
// must not count towards it. CPython 3.11 also counts the call of a method in C that leads to each.
template <typename Body>
PyObject* OneLevelDown(int frames, Body body) {
  int& remaining = RemainingDepth();
  if (PY_MINOR_VERSION < 12) frames *= 2;
  remaining += frames;
  PyObject* result = WithEnoughStack([&] { return ParkingAtShutdown([&] { return AtPythonBoundary(body); }); });
  remaining -= frames;
  return result;
}

// Resumes the frame, and returns a Python bool for whether it has returned. `start` delivers a value or an exception.
template <typename Start>
PyObject* Continue(PyObject* object, Start start) {
  SuspendedFrame& self = AsSuspended(object);
  if (self.frame.code == nullptr) return PyErr_Format(PyExc_ValueError, "the frame is not suspended");
  return OneLevelDown(1, [&]() -> PyObject* {
    RealFrames frames;
    frames.push_back(std::exchange(self.frame, {}));
    Execution execution(*self.cache, std::move(frames));
    if (self.is_interpreted || !HasStackToCompile()) execution.OnlyInterpret();
    StandIns& stand_ins = execution.interpreter().stand_ins();
    std::swap(stand_ins, self.stand_ins);
    stand_ins.Update(absl::MakeSpan(execution.interpreter().frames()));
    start(execution.interpreter());
    auto [how, value] = execution.Finish();
    self.cache->Account(self.call_size, execution.nanoseconds_saved());
    if (how == FrameExit::kRaise) {
      RestoreException(std::move(value));
      return nullptr;
    }
    if (how == FrameExit::kYield) {
      self.frame = std::move(execution.interpreter().suspended());
      std::swap(stand_ins, self.stand_ins);
    }
    self.outcome = std::move(value);
    return PyBool_FromLong(how == FrameExit::kReturn);
  });
}

void Deliver(Interpreter& interpreter, PyObject* value, int pc) {
  interpreter.frames().back().slots.push_back(Ref::Borrow(value));
  interpreter.frames().back().pc = pc;
}

PyObject* Send(PyObject* self, PyObject* value) {
  return Continue(self,
                  [&](Interpreter& interpreter) { Deliver(interpreter, value, interpreter.frames().back().pc + 1); });
}

// Passes on what the receiver of `yield from` has yielded, or goes on with what it has returned.
PyObject* Delegated(PyObject* object, bool has_returned, PyObject* value) {
  if (!has_returned) {
    AsSuspended(object).outcome = Ref::Borrow(value);
    return Py_NewRef(Py_False);
  }
  return Continue(object, [&](Interpreter& interpreter) {
    Deliver(interpreter, value, interpreter.frames().back().instruction().arg);
  });
}

PyObject* Throw(PyObject* object, PyObject* error) {
  SuspendedFrame& self = AsSuspended(object);
  if (!PyExceptionInstance_Check(error)) return PyErr_Format(PyExc_TypeError, "only exceptions can be thrown");
  Ref exception = Ref::Borrow(error);
  // In `yield from` and `await`, the exception goes to the receiver first.
  if (self.frame.code != nullptr && self.frame.instruction().opcode == Opcode::kYield &&
      self.frame.instruction().arg >= 0) {
    DropOwnEntries(error);
    const Ref answer = Ref::Steal(OneLevelDown(3, [&] {
      return PyObject_CallFunctionObjArgs(Prelude("generators.forward_throw"), self.frame.slots.back().get(), error,
                                          nullptr);
    }));
    if (answer && answer.get() != Py_None)
      return Delegated(object, PyTuple_GET_ITEM(answer.get(), 0) == Py_True, PyTuple_GET_ITEM(answer.get(), 1));
    if (!answer) exception = TakeException();
  }
  DropOwnEntries(exception.get());
  return Continue(object, [&](Interpreter& interpreter) { interpreter.Raise(std::move(exception)); });
}

PyObject* TakeOutcome(PyObject* self, PyObject* /*unused*/) {
  PyObject* outcome = AsSuspended(self).outcome.release();
  return outcome != nullptr ? outcome : Py_NewRef(Py_None);
}

int TraverseFrame(PyObject* object, visitproc visit, void* arg) {
  const SuspendedFrame& self = AsSuspended(object);
  Py_VISIT(Py_TYPE(object));
  Py_VISIT(self.outcome.get());
  Py_VISIT(self.frame.function.get());
  for (const Ref& slot : self.frame.slots) Py_VISIT(slot.get());
  return self.stand_ins.Traverse(visit, arg);
}

int Clear(PyObject* object) {
  const RealFrame frame = std::exchange(AsSuspended(object).frame, {});
  const StandIns stand_ins = std::exchange(AsSuspended(object).stand_ins, {});
  AsSuspended(object).outcome = {};
  return 0;
}

void DeallocateFrame(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  PyObject_GC_UnTrack(object);
  AsSuspended(object).~SuspendedFrame();
  type->tp_free(object);
  Py_DECREF(type);
}

PyTypeObject* SuspendedFrameType() {
  static PyMethodDef methods[] = {{"send", Send, METH_O, nullptr},
                                  {"throw", Throw, METH_O, nullptr},
                                  {"take", TakeOutcome, METH_NOARGS, nullptr},
                                  {}};
  static PyType_Slot slots[] = {{Py_tp_methods, methods},
                                {Py_tp_traverse, reinterpret_cast<void*>(TraverseFrame)},
                                {Py_tp_clear, reinterpret_cast<void*>(Clear)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(DeallocateFrame)},
                                {}};
  static PyType_Spec spec{
      "suture._core.SuspendedFrame", sizeof(SuspendedFrame), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, slots};
  static PyObject* type = nullptr;
  if (type == nullptr) type = Ref::Checked(PyType_FromSpec(&spec)).release();
  return AsType(type);
}

PyObject* Make(PyObject* const* operands, size_t count, bool is_interpreted) {
  return AtPythonBoundary([&] {
    RealFrame frame{static_cast<const Code*>(PyLong_AsVoidPtr(operands[1])),
                    static_cast<int>(PyLong_AsLong(operands[2])), Ref::Borrow(operands[3])};
    for (size_t i = 4; i < count; ++i) frame.slots.push_back(Ref::Borrow(operands[i]));
    const bool has_started = frame.instruction().opcode == Opcode::kYield;
    const Ref object = Ref::Checked(AsObject(PyObject_GC_New(SuspendedFrame, SuspendedFrameType())));
    SuspendedFrame& self = AsSuspended(object.get());
    new (&self.cache) std::shared_ptr(static_cast<CodeCache*>(PyLong_AsVoidPtr(operands[0]))->shared_from_this());
    self.call_size = CallSizeOf({operands + 4, count - 4});
    self.is_interpreted = is_interpreted;
    new (&self.frame) RealFrame(std::move(frame));
    new (&self.outcome) Ref();
    new (&self.stand_ins) StandIns();
    PyObject_GC_Track(object.get());
    return PyObject_CallFunctionObjArgs(Prelude("generators.make"), object.get(), operands[3],
                                        has_started ? Py_True : Py_False, nullptr);
  });
}

}  // namespace

PyObject* MakeGenerator(PyObject* const* operands, size_t count) { return Make(operands, count, false); }
PyObject* MakeInterpretedGenerator(PyObject* const* operands, size_t count) { return Make(operands, count, true); }

}  // namespace suture
