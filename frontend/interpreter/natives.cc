#include "frontend/interpreter/natives.h"

#include "frontend/bytecode/code.h"
#include "frontend/python/prelude.h"
#include "frontend/python/versions.h"

namespace suture {
namespace {

using Args = PyObject* const*;

PyObject* NoneOrNull(int status) { return status < 0 ? nullptr : Py_NewRef(Py_None); }
PyObject* BoolOrNull(int answer) { return answer < 0 ? nullptr : PyBool_FromLong(answer); }
PyFunctionObject* AsFunction(PyObject* object) { return reinterpret_cast<PyFunctionObject*>(object); }

// Rare cases and errors are left to a routine in which CPython itself does the work, so messages are its own.
PyObject* AskCpython(const char* routine, Args a, size_t count) {
  return AtPythonBoundary(
      [&] { return PyObject_Vectorcall(Prelude(std::string("opcodes.") + routine), a, count, nullptr); });
}

PyObject* RaiseNameError(const char* format, PyObject* name) {
  PyErr_Format(PyExc_NameError, format, name);
  Ref error = TakeException();
  if (PyObject_SetAttrString(error.get(), "name", name) == 0) RestoreException(std::move(error));
  return nullptr;
}

// NOLINTBEGIN(readability-identifier-naming): these complete a family of the C API.
PyObject* PyNumber_BinaryPower(PyObject* a, PyObject* b) { return PyNumber_Power(a, b, Py_None); }
PyObject* PyNumber_InPlaceBinaryPower(PyObject* a, PyObject* b) { return PyNumber_InPlacePower(a, b, Py_None); }
// NOLINTEND(readability-identifier-naming)

PyObject* DoNegative(Args a, size_t) { return PyNumber_Negative(a[0]); }
PyObject* DoPositive(Args a, size_t) { return PyNumber_Positive(a[0]); }
PyObject* DoInvert(Args a, size_t) { return PyNumber_Invert(a[0]); }
PyObject* DoAbsolute(Args a, size_t) { return PyNumber_Absolute(a[0]); }
PyObject* DoTruth(Args a, size_t) { return BoolOrNull(PyObject_IsTrue(a[0])); }
PyObject* DoNot(Args a, size_t) { return PyBool_FromLong(a[0] == Py_False); }
PyObject* DoIs(Args a, size_t) { return PyBool_FromLong(a[0] == a[1]); }
PyObject* DoIn(Args a, size_t) { return BoolOrNull(PySequence_Contains(a[1], a[0])); }
PyObject* DoGetItem(Args a, size_t) { return PyObject_GetItem(a[0], a[1]); }
PyObject* DoSetItem(Args a, size_t) { return NoneOrNull(PyObject_SetItem(a[1], a[2], a[0])); }
PyObject* DoDeleteItem(Args a, size_t) { return NoneOrNull(PyObject_DelItem(a[0], a[1])); }
PyObject* DoGetAttribute(Args a, size_t) { return PyObject_GetAttr(a[0], a[1]); }
PyObject* DoSetAttribute(Args a, size_t) { return NoneOrNull(PyObject_SetAttr(a[1], a[2], a[0])); }
PyObject* DoDeleteAttribute(Args a, size_t) { return NoneOrNull(PyObject_SetAttr(a[0], a[1], nullptr)); }

PyObject* DoLength(Args a, size_t) {
  const Py_ssize_t length = PyObject_Length(a[0]);
  return length < 0 ? nullptr : PyLong_FromSsize_t(length);
}

PyObject* DoGetSpecial(Args a, size_t count) {
  const Ref method = Ref::Borrow(_PyType_Lookup(Py_TYPE(a[0]), a[1]));
  if (!method) return AskCpython("reject_context_manager", a, count);
  const descrgetfunc bind = Py_TYPE(method.get())->tp_descr_get;
  return bind == nullptr ? Py_NewRef(method.get()) : bind(method.get(), a[0], AsObject(Py_TYPE(a[0])));
}

PyObject* DoLoadGlobal(Args a, size_t count) {
  for (PyObject* scope : {AsFunction(a[0])->func_globals, AsFunction(a[0])->func_builtins}) {
    const bool plain = PyDict_CheckExact(scope);
    PyObject* value = plain ? Py_XNewRef(PyDict_GetItemWithError(scope, a[1])) : PyObject_GetItem(scope, a[1]);
    if (!plain && value == nullptr && PyErr_ExceptionMatches(PyExc_KeyError) != 0) PyErr_Clear();
    if (value != nullptr && IsLazyImport(value)) {
      Py_DECREF(value);
      return AskCpython("load_lazy_global", a, count);
    }
    if (value != nullptr || PyErr_Occurred() != nullptr) return value;
  }
  return RaiseNameError("name '%U' is not defined", a[1]);
}

PyObject* DoStoreGlobal(Args a, size_t) {
  return NoneOrNull(PyDict_SetItem(AsFunction(a[1])->func_globals, a[2], a[0]));
}

PyObject* DoDeleteGlobal(Args a, size_t) {
  PyObject* globals = AsFunction(a[0])->func_globals;
  if (PyDict_Contains(globals, a[1]) == 0) return RaiseNameError("name '%U' is not defined", a[1]);
  return NoneOrNull(PyDict_DelItem(globals, a[1]));
}

PyObject* DoClosureCell(Args a, size_t) {
  return Py_NewRef(PyTuple_GET_ITEM(AsFunction(a[0])->func_closure, PyLong_AsSsize_t(a[1])));
}

PyObject* DoMakeCell(Args a, size_t) { return PyCell_New(a[0]); }
PyObject* DoStoreCell(Args a, size_t) { return NoneOrNull(PyCell_Set(a[1], a[0])); }

PyObject* DoLoadCell(Args a, size_t) {
  PyObject* contents = PyCell_Get(a[0]);
  return contents != nullptr ? contents : RaiseUnbound(a[1], a[2] == Py_True);
}

PyObject* DoMakeFunction(Args a, size_t) { return PyFunction_New(a[0], AsFunction(a[1])->func_globals); }

PyObject* DoBuildDict(Args a, size_t count) {
  Ref dict = Ref::Steal(PyDict_New());
  for (size_t i = 0; dict && i < count; i += 2) {
    if (PyDict_SetItem(dict.get(), a[i], a[i + 1]) < 0) return nullptr;
  }
  return dict.release();
}

PyObject* DoSetFunctionPart(Args a, size_t) {
  Ref value = Ref::Borrow(a[0]);
  if (PyUnicode_CompareWithASCIIString(a[2], "__annotations__") == 0 && PyTuple_Check(a[0])) {
    value = Ref::Steal(DoBuildDict(PySequence_Fast_ITEMS(a[0]), PyTuple_GET_SIZE(a[0])));
    if (!value) return nullptr;
  }
  const bool is_closure = PyUnicode_CompareWithASCIIString(a[2], "__closure__") == 0;
  const int status = is_closure ? PyFunction_SetClosure(a[1], a[0]) : PyObject_SetAttr(a[1], a[2], value.get());
  return status < 0 ? nullptr : Py_NewRef(a[1]);
}

PyObject* Fill(PyObject* sequence, Args a, size_t count) {
  for (size_t i = 0; sequence != nullptr && i < count; ++i) PySequence_Fast_ITEMS(sequence)[i] = Py_NewRef(a[i]);
  return sequence;
}

PyObject* DoBuildTuple(Args a, size_t count) { return Fill(PyTuple_New(static_cast<Py_ssize_t>(count)), a, count); }
PyObject* DoBuildList(Args a, size_t count) { return Fill(PyList_New(static_cast<Py_ssize_t>(count)), a, count); }
PyObject* DoBuildSlice(Args a, size_t count) { return PySlice_New(a[0], a[1], count == 3 ? a[2] : nullptr); }
PyObject* DoListAppend(Args a, size_t) { return NoneOrNull(PyList_Append(a[1], a[0])); }
PyObject* DoFormat(Args a, size_t) { return PyObject_Format(a[0], a[1]); }

PyObject* DoBuildSet(Args a, size_t count) {
  const Ref items = Ref::Steal(DoBuildTuple(a, count));
  return items ? PySet_New(items.get()) : nullptr;
}

PyObject* DoBuildString(Args a, size_t count) {
  const Ref pieces = Ref::Steal(DoBuildTuple(a, count));
  const Ref nothing = Ref::Steal(PyUnicode_New(0, 0));
  return pieces && nothing ? PyUnicode_Join(nothing.get(), pieces.get()) : nullptr;
}

PyObject* DoUnpack(Args a, size_t count) {
  const bool plain = (PyTuple_CheckExact(a[0]) || PyList_CheckExact(a[0])) && PyLong_AsLong(a[2]) < 0;
  return plain && Py_SIZE(a[0]) == PyLong_AsLong(a[1]) ? PySequence_Tuple(a[0]) : AskCpython("unpack", a, count);
}

PyObject* DoIterate(Args a, size_t) { return PyObject_GetIter(a[0]); }

PyObject* DoNext(Args a, size_t) {
  if (PyIter_Check(a[0]) == 0)
    return PyErr_Format(PyExc_TypeError, "'%.200s' object is not an iterator", Py_TYPE(a[0])->tp_name);
  PyObject* item = PyIter_Next(a[0]);
  return item != nullptr || PyErr_Occurred() != nullptr ? item : Py_NewRef(Exhausted());
}

PyObject* DoSend(Args a, size_t) {
  PyObject* result = nullptr;
  const PySendResult status = PyIter_Send(a[0], a[1], &result);
  const Ref value = Ref::Steal(result);
  return status == PYGEN_ERROR ? nullptr : PyTuple_Pack(2, status == PYGEN_RETURN ? Py_True : Py_False, result);
}

PyObject* CallSkippingNull(Args a, size_t count, PyObject* names) {
  const size_t callee = a[0] == nullptr ? 1 : 0;
  const size_t first = count > 1 && (a[0] == nullptr || a[1] == nullptr) ? 2 : 1;
  return PyObject_Vectorcall(a[callee], a + first, count - first - (names != nullptr ? PyTuple_GET_SIZE(names) : 0),
                             names);
}

PyObject* DoCall(Args a, size_t count) { return CallSkippingNull(a, count, nullptr); }
PyObject* DoCallWithNames(Args a, size_t count) { return CallSkippingNull(a, count - 1, a[count - 1]); }
PyObject* DoCallRoutine(Args a, size_t count) { return PyObject_Vectorcall(a[count - 1], a, count - 1, nullptr); }

PyObject* DoCallUnpacked(Args a, size_t) {
  if (Py_TYPE(a[1])->tp_iter == nullptr && PySequence_Check(a[1]) == 0) return AskCpython("reject_star_argument", a, 2);
  const Ref positional = Ref::Steal(PySequence_Tuple(a[1]));
  return positional ? PyObject_Call(a[0], positional.get(), a[2]) : nullptr;
}

Ref Instantiate(PyObject* exception, const char* complaint) {
  if (PyExceptionInstance_Check(exception)) return Ref::Borrow(exception);
  if (!PyExceptionClass_Check(exception))
    return Ref::Steal(PyErr_Format(PyExc_TypeError, "%s must derive from BaseException", complaint));
  Ref instance = Ref::Steal(PyObject_CallNoArgs(exception));
  if (!instance || PyExceptionInstance_Check(instance.get())) return instance;
  return Ref::Steal(PyErr_Format(PyExc_TypeError,
                                 "calling %R should have returned an instance of BaseException, not %R", exception,
                                 Py_TYPE(instance.get())));
}

PyObject* DoRaise(Args a, size_t) {
  const Ref exception = Instantiate(a[0], "exceptions");
  if (!exception) return nullptr;
  if (a[1] != nullptr) {
    Ref cause = a[1] == Py_None ? Ref() : Instantiate(a[1], "exception causes");
    if (!cause && a[1] != Py_None) return nullptr;
    PyException_SetCause(exception.get(), cause.release());
  }
  PyErr_SetObject(AsObject(Py_TYPE(exception.get())), exception.get());
  return nullptr;
}

PyObject* DoCurrentException(Args, size_t) {
  PyObject* exception = PyErr_GetHandledException();
  return exception != nullptr ? exception : PyErr_Format(PyExc_RuntimeError, "No active exception to reraise");
}

PyObject* DoExceptionMatches(Args a, size_t) {
  const bool many = PyTuple_Check(a[1]);
  for (Py_ssize_t i = 0; i < (many ? PyTuple_GET_SIZE(a[1]) : 1); ++i) {
    PyObject* cls = many ? PyTuple_GET_ITEM(a[1], i) : a[1];
    if (PyExceptionClass_Check(cls)) continue;
    return PyErr_Format(PyExc_TypeError, "catching classes that do not inherit from BaseException is not allowed");
  }
  return PyBool_FromLong(PyErr_GivenExceptionMatches(a[0], a[1]));
}

PyObject* DoImport(Args a, size_t) {
  const Ref import = Ref::Steal(PyMapping_GetItemString(AsFunction(a[2])->func_builtins, "__import__"));
  if (!import) return PyErr_Format(PyExc_ImportError, "__import__ not found");
  return PyObject_CallFunctionObjArgs(import.get(), a[3], AsFunction(a[2])->func_globals, Py_None, a[1], a[0], nullptr);
}

constexpr Native kNatives[] = {
#define SUTURE_ARITHMETIC(id, symbol, method, api)           \
  [](Args a, size_t) { return PyNumber_##api(a[0], a[1]); }, \
      [](Args a, size_t) { return PyNumber_InPlace##api(a[0], a[1]); },
#define SUTURE_COMPARISON(id, symbol, method, reflected, api) \
  [](Args a, size_t) { return PyObject_RichCompare(a[0], a[1], api); },
#define SUTURE_OPERATION(id, ...) Do##id,
#include "frontend/bytecode/operations.def"
};

}  // namespace

Native NativeOf(Operation operation) { return kNatives[static_cast<int>(operation)]; }

PyObject* RaiseUnbound(PyObject* name, bool is_free) {
  if (is_free) {
    return RaiseNameError("cannot access free variable '%U' where it is not associated with a value in enclosing scope",
                          name);
  }
  return PyErr_Format(PyExc_UnboundLocalError,
                      "cannot access local variable '%U' where it is not associated with a value", name);
}

PyObject* SwapHandledException(PyObject* exception) {
  if (exception == Py_None) Py_CLEAR(exception);
  PyObject* previous = std::exchange(PyThreadState_Get()->exc_info->exc_value, exception);
  return previous != nullptr ? previous : Py_NewRef(Py_None);
}

}  // namespace suture
