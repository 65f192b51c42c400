#include "frontend/interpreter/stand_in.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "frontend/python/frame_variables.h"
#include "frontend/python/prelude.h"
#include "frontend/python/shutdown.h"

namespace suture {
namespace {

using Action = absl::FunctionRef<PyObject*()>;

// What the innermost stub is about to call back.
thread_local const Action* pending_action = nullptr;

// A stub's body is `return +callback`: unlike a call, an operator costs no depth of recursion and checks no signals.
PyObject* Callback() {
  static PyObject* const callback = [] {
    const unaryfunc run = [](PyObject*) {
      const Action* action = std::exchange(pending_action, nullptr);
      return action != nullptr ? (*action)() : PyErr_Format(PyExc_RuntimeError, "this code only stands in for a frame");
    };
    PyType_Slot slots[] = {{Py_nb_positive, reinterpret_cast<void*>(run)}, {0, nullptr}};
    PyType_Spec spec{"suture._core.Callback", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
    return PyObject_CallNoArgs(PyType_FromSpec(&spec));
  }();
  return callback;
}

template <typename Get>
Ref TupleOfCells(const Code& code, Get get) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ranges::count(code.is_cell, true)));
  for (int local = 0, at = 0; local < code.local_count(); ++local) {
    if (code.is_cell[local]) PyTuple_SET_ITEM(tuple.get(), at++, get(local).release());
  }
  return tuple;
}

PyObject* StubFor(const Code& code, int pc) {
  if (code.stubs.empty()) code.stubs.resize(code.instructions.size());
  if (code.stubs[pc]) return code.stubs[pc].get();
  const Ref cell_names = TupleOfCells(code, [&](int local) { return code.local_names[local]; });
  const Span& span = code.instructions[pc].span;
  code.stubs[pc] =
      Ref::Checked(PyObject_CallFunction(Prelude("frames.make_stub"), "OOOiiii", code.object.get(), cell_names.get(),
                                         Callback(), span.line, span.end_line, span.column, span.end_column));
  return code.stubs[pc].get();
}

Ref FunctionFor(const RealFrame& frame) {
  PyObject* stub = StubFor(*frame.code, frame.pc);
  Ref function = Ref::Checked(PyFunction_New(stub, PyFunction_GET_GLOBALS(frame.function.get())));
  if (reinterpret_cast<PyCodeObject*>(stub)->co_nfreevars == 0) return function;
  // A frame makes its cells in its first instructions, so it may not have them yet.
  const auto cell_of = [&](int local) {
    const Ref& slot = frame.slots[local];
    return slot && PyCell_Check(slot.get()) ? slot : Ref::Checked(PyCell_New(slot.get()));
  };
  PyFunction_SetClosure(function.get(), TupleOfCells(*frame.code, cell_of).get());
  return function;
}

PyObject* RunUnder(const RealFrame& frame, Action action, PyObject* left_out) {
  const PyCodeObject& code = *frame.code->code();
  const auto fill_and_act = [&] {
    FrameVariables stand_in;
    for (int variable = 0; variable < code.co_nlocals; ++variable) {
      if (PyObject* value = Shown(frame, variable, left_out); stand_in.Get(variable) != value)
        stand_in.Set(variable, value);
    }
    return action();
  };
  return AtPythonBoundary([&] {
    const Ref function = FunctionFor(frame);
    const int named = code.co_argcount + code.co_kwonlyargcount;
    const Ref keywords = named > code.co_argcount
                             ? Ref::Checked(PyTuple_GetSlice(code.co_localsplusnames, code.co_argcount, named))
                             : Ref();
    absl::InlinedVector<PyObject*, 16> arguments;
    for (int parameter = 0; parameter < named; ++parameter) {
      PyObject* value = Shown(frame, parameter, left_out);
      arguments.push_back(value != nullptr ? value : Py_None);
    }
    const Action callback = fill_and_act;
    const Action* outer = std::exchange(pending_action, &callback);
    PyObject* result = ParkingAtShutdown(
        [&] { return PyObject_Vectorcall(function.get(), arguments.data(), code.co_argcount, keywords.get()); });
    pending_action = outer;
    return result;
  });
}

// Takes over what has been assigned through `f_locals` of the stand-in, which must be the innermost Python frame.
void TakeWrites(RealFrame& frame, PyObject* left_out) {
  const FrameVariables stand_in;
  for (int variable = 0; variable < frame.code->code()->co_nlocals; ++variable) {
    if (PyObject* value = stand_in.Get(variable); value != Shown(frame, variable, left_out))
      Assign(frame, variable, value);
  }
}

PyObject* RunUnderAll(absl::Span<RealFrame> frames, Action action, PyObject* left_out, std::vector<StandIn>* seen) {
  while (!frames.empty() && frames.front().code->is_hidden) frames.remove_prefix(1);
  if (frames.empty()) return action();
  const auto run_inner = [&] {
    PyObject* result = RunUnderAll(frames.subspan(1), action, left_out, seen);
    TakeWrites(frames.front(), left_out);
    if (PyFrameObject* object = FrameVariables().object(); object != nullptr && seen != nullptr)
      seen->push_back({Ref::Borrow(AsObject(object)), &frames.front()});
    return result;
  };
  return RunUnder(frames.front(), run_inner, left_out);
}

}  // namespace

PyObject* Shown(const RealFrame& frame, int variable, PyObject* left_out) {
  PyObject* value = frame.slots[variable].get();
  return value != left_out && !frame.code->is_cell[variable] ? value : nullptr;
}

Ref Assign(RealFrame& frame, int variable, PyObject* value) {
  Ref& slot = frame.slots[variable];
  if (!frame.code->is_cell[variable] || !slot || !PyCell_Check(slot.get()))
    return std::exchange(slot, Ref::Borrow(value));
  Ref old = Ref::Borrow(PyCell_GET(slot.get()));
  PyCell_Set(slot.get(), value);
  return old;
}

void PrepareStandIns(const Code& code, int first, int last) {
  for (int pc = first; !code.is_hidden && pc <= last; ++pc) {
    if (code.instructions[pc].opcode == Opcode::kApply) StubFor(code, pc);
  }
}

void DropOwnEntries(PyObject* exception) {
  const Ref traceback = Ref::Steal(PyException_GetTraceback(exception));
  auto* entry = traceback.get() != Py_None ? reinterpret_cast<PyTracebackObject*>(traceback.get()) : nullptr;
  for (; entry != nullptr; entry = entry->tb_next) {
    const Ref object = Ref::Steal(AsObject(PyFrame_GetCode(entry->tb_frame)));
    PyObject* file = reinterpret_cast<PyCodeObject*>(object.get())->co_filename;
    if (PyUnicode_Tailmatch(file, Prelude("OWN_FOLDER"), 0, PY_SSIZE_T_MAX, -1) != 1) break;
  }
  PyException_SetTraceback(exception, entry != nullptr ? AsObject(entry) : Py_None);
}

PyObject* RunUnderStandIns(absl::Span<RealFrame> frames, Action action, PyObject* left_out,
                           std::vector<StandIn>* seen) {
  Ref result;
  Ref exception;
  const auto keep_outcome = [&] {
    result = Ref::Steal(ParkingAtShutdown(action));
    if (!result) exception = TakeException();
    return Py_NewRef(Py_None);
  };
  // A stub fails only before the action: on a signal, or for lack of depth.
  if (!Ref::Steal(RunUnderAll(frames, keep_outcome, left_out, seen))) return nullptr;
  if (exception) {
    DropOwnEntries(exception.get());
    RestoreException(std::move(exception));
  }
  return result.release();
}

void AddToTraceback(PyObject* exception, const RealFrame& frame) {
  if (frame.code->is_hidden) return;
  const auto raise = [&]() -> PyObject* {
    RestoreException(Ref::Borrow(exception));
    return nullptr;
  };
  RunUnder(frame, raise, nullptr);
  // Making a stub runs Python code, where Ctrl-C may land.
  if (const Ref raised = TakeException();
      raised.get() != exception && PyErr_GivenExceptionMatches(raised.get(), PyExc_KeyboardInterrupt) != 0)
    PyErr_SetInterrupt();
}

}  // namespace suture
