#include "frontend/interpreter/stand_in.h"

#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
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

// The locals that a stub has: those that it takes as parameters, and the cells of its closure.
struct Bound {
  absl::InlinedVector<int, 16> values;
  absl::InlinedVector<int, 4> cells;
};

template <typename Get>
Ref TupleOf(absl::Span<const int> locals, Get get) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(locals)));
  for (int i = 0; i < std::ssize(locals); ++i) PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(get(locals[i])));
  return tuple;
}

PyObject* StubFor(const RealFrame& frame, const Bound& bound) {
  using Key = std::tuple<const CodeInstruction*, decltype(bound.values), decltype(bound.cells)>;
  static auto* const stubs = new absl::flat_hash_map<Key, PyObject*>;
  const Key key(&frame.instruction(), bound.values, bound.cells);
  if (const auto known = stubs->find(key); known != stubs->end()) return known->second;
  const auto name = [&](int local) { return frame.code->local_names[local].get(); };
  const Span& span = frame.instruction().span;
  Ref stub = Ref::Checked(PyObject_CallFunction(Prelude("frames.make_stub"), "OOOOiiii", frame.code->object.get(),
                                                TupleOf(bound.values, name).get(), TupleOf(bound.cells, name).get(),
                                                Callback(), span.line, span.end_line, span.column, span.end_column));
  return (*stubs)[key] = stub.release();
}

PyObject* RunUnder(const RealFrame& frame, Action action, PyObject* left_out) {
  Bound bound;
  absl::InlinedVector<PyObject*, 16> values;
  for (int i = 0; i < frame.code->local_count(); ++i) {
    PyObject* value = frame.slots[i].get();
    if (value == nullptr || value == left_out) continue;
    const bool is_cell = frame.code->is_cell[i] && PyCell_Check(value);
    is_cell ? bound.cells.push_back(i) : bound.values.push_back(i);
    if (!is_cell) values.push_back(value);
  }
  return AtPythonBoundary([&] {
    const Ref stub = Ref::Checked(PyFunction_New(StubFor(frame, bound), PyFunction_GET_GLOBALS(frame.function.get())));
    if (!bound.cells.empty()) {
      PyFunction_SetClosure(stub.get(),
                            TupleOf(bound.cells, [&](int local) { return frame.slots[local].get(); }).get());
    }
    const Action* outer = std::exchange(pending_action, &action);
    PyObject* result =
        ParkingAtShutdown([&] { return PyObject_Vectorcall(stub.get(), values.data(), values.size(), nullptr); });
    pending_action = outer;
    return result;
  });
}

PyObject* RunUnderAll(absl::Span<const RealFrame> frames, Action action, PyObject* left_out) {
  while (!frames.empty() && frames.front().code->is_hidden) frames.remove_prefix(1);
  if (frames.empty()) return action();
  return RunUnder(frames.front(), [&] { return RunUnderAll(frames.subspan(1), action, left_out); }, left_out);
}

}  // namespace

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

PyObject* RunUnderStandIns(absl::Span<const RealFrame> frames, Action action, PyObject* left_out) {
  Ref result;
  Ref exception;
  const auto keep_outcome = [&] {
    result = Ref::Steal(ParkingAtShutdown(action));
    if (!result) exception = TakeException();
    return Py_NewRef(Py_None);
  };
  // A stub fails only before the action: on a signal, or for lack of depth.
  if (!Ref::Steal(RunUnderAll(frames, keep_outcome, left_out))) return nullptr;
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
