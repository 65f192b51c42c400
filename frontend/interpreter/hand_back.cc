// Hands a loop that has begun back to CPython, and takes the frame over again where the loop ends.
#include <algorithm>

#include "frontend/bytecode/control_flow.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/python/prelude.h"

namespace suture {
namespace {

// Returns null if the code cannot be patched.
Ref ContinuationOf(const RealFrame& frame, const std::vector<int>& exits) {
  const Ref units = Ref::Checked(PyDict_New());
  for (int pc : exits) {
    const Ref pair = Ref::Checked(Py_BuildValue("ii", frame.code->instructions[pc].unit, pc));
    if (PyDict_SetItem(units.get(), PyTuple_GET_ITEM(pair.get(), 0), PyTuple_GET_ITEM(pair.get(), 1)) < 0)
      throw PythonError();
  }
  const Ref slots = Ref::Checked(PyList_New(std::ssize(frame.slots)));
  for (Py_ssize_t i = 0; const Ref& slot : frame.slots)
    PyList_SET_ITEM(slots.get(), i++, Py_NewRef(slot ? slot.get() : Exhausted()));
  Ref function = Ref::Checked(PyObject_CallFunction(
      Prelude("handing_back.continuation"), "OOiOiO", frame.function.get(), frame.code->object.get(),
      frame.instruction().unit, units.get(), frame.code->local_count(), slots.get()));
  return function.get() != Py_None ? function : Ref();
}

// Takes the position and the locals from a `LoopLeft`.
void TakeOver(PyObject* left, RealFrame& frame) {
  const Ref traceback = Ref::Steal(PyException_GetTraceback(left));
  PyFrameObject* ended = reinterpret_cast<PyTracebackObject*>(traceback.get())->tb_frame;
  frame.pc = static_cast<int>(PyLong_AsLong(PyTuple_GET_ITEM(GetAttribute(left, "args").get(), 0)));
  for (int local = 0; local < frame.code->local_count(); ++local)
    frame.slots[local] = Ref::Borrow(LocalOf(*ended, local));
  // The exception is a constant of the frame's code, so these links would close a cycle.
  PyException_SetTraceback(left, Py_None);
  PyException_SetContext(left, nullptr);
}

}  // namespace

bool Interpreter::HandLoopBack() {
  RealFrame& frame = frames_.back();
  const Code& code = *frame.code;
  if (code.kind != CodeKind::kFunction || is_traced() || stand_ins_.KeptDepth() == frames_.size()) return false;
  const std::optional<std::vector<int>> exits = PatchableExits(code, frame.pc);
  const Ref function = exits ? ContinuationOf(frame, *exits) : Ref();
  if (!function) return false;
  if (IsFor(code, frame.pc)) frame.slots.resize(frame.slots.size() - frame.instruction().arg);
  std::fill_n(frame.slots.begin(), code.local_count(), Ref());
  PyObject* loop_left = Prelude("handing_back.LoopLeft");
  bool has_left_loop = false;
  Ref result = Ref::Steal(stand_ins_.RunUnder(absl::MakeSpan(frames_).first(frames_.size() - 1), [&] {
    PyObject* returned = PyObject_CallNoArgs(function.get());
    if (returned != nullptr || PyErr_ExceptionMatches(loop_left) == 0) return returned;
    TakeOver(TakeException().get(), frame);
    has_left_loop = true;
    return Py_NewRef(Py_None);
  }));
  if (has_left_loop) return true;
  errors_ += result ? 0 : 1;
  const FrameExit how = result ? FrameExit::kReturn : FrameExit::kRaise;
  evaluator_.EndFrame(how, result ? std::move(result) : TakeException());
  return true;
}

}  // namespace suture
