#include "frontend/python/ref.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "frontend/python/numpy_api.h"

namespace suture {
namespace {

constexpr size_t kLongestDescription = 60;

std::string TextOr(const Ref& text, std::string otherwise) {
  if (text && PyUnicode_Check(text.get())) return ToUtf8(text.get());
  // `repr` runs signal handlers, and a KeyboardInterrupt must not be lost.
  if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
  PyErr_Clear();
  return otherwise;
}

bool HasPlainRepr(PyObject* object) {
  return object == Py_None || object == Py_Ellipsis || PyBool_Check(object) || PyLong_CheckExact(object) ||
         PyFloat_CheckExact(object) || PyComplex_CheckExact(object) || PyUnicode_CheckExact(object) ||
         PyBytes_CheckExact(object) || PyRange_Check(object) || PyArray_CheckAnyScalarExact(object);
}

}  // namespace

Ref GetAttribute(PyObject* object, const char* name) { return Ref::Checked(PyObject_GetAttrString(object, name)); }

PyObject* Import(std::string_view path) {
  static auto* const imported = new absl::flat_hash_map<std::string, PyObject*>;
  if (const auto known = imported->find(std::string(path)); known != imported->end()) return known->second;
  // Modules are remembered too, since none can be imported once the interpreter is shutting down.
  const size_t dot = path.rfind('.');
  const std::string name(path.substr(dot + 1));
  Ref object = dot == std::string_view::npos ? Ref::Checked(PyImport_ImportModule(name.c_str()))
                                             : GetAttribute(Import(path.substr(0, dot)), name.c_str());
  return (*imported)[std::string(path)] = object.release();
}

PyObject* Intern(std::string_view text) {
  static auto* const interned = new absl::flat_hash_map<std::string, PyObject*>;
  PyObject*& object = (*interned)[std::string(text)];
  if (object == nullptr) object = Ref::Checked(PyUnicode_InternFromString(std::string(text).c_str())).release();
  return object;
}

std::string ToUtf8(PyObject* text) {
  const Ref bytes = Ref::Steal(PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"));
  if (bytes) return {PyBytes_AS_STRING(bytes.get()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.get()))};
  PyErr_Clear();
  return "?";
}

std::string Describe(PyObject* object) {
  if (object == nullptr) return "unbound";
  if (PyType_Check(object)) return AsType(object)->tp_name;
  std::string vague = absl::StrCat("<", Py_TYPE(object)->tp_name, " object>");
  if (HasPlainRepr(object) || std::string_view(Py_TYPE(object)->tp_name) == "torch.dtype" ||
      PyArray_DescrCheck(object)) {
    const Ref text = Ref::Steal(PyArray_DescrCheck(object) ? PyObject_Str(object) : PyObject_Repr(object));
    if (!text || PyUnicode_GET_LENGTH(text.get()) <= static_cast<Py_ssize_t>(kLongestDescription))
      return TextOr(text, vague);
    return TextOr(Ref::Steal(PyUnicode_Substring(text.get(), 0, kLongestDescription)), vague) + "...";
  }
  if (PyMethod_Check(object)) return Describe(PyMethod_GET_FUNCTION(object));
  if (PyCode_Check(object)) {
    const auto* code = reinterpret_cast<PyCodeObject*>(object);
    return absl::StrCat("<code of ", ToUtf8(code->co_qualname), ", line ", code->co_firstlineno, ">");
  }
  if (PyModule_CheckExact(object)) return TextOr(Ref::Steal(PyModule_GetNameObject(object)), vague);
  // Only types written in C are asked for a name.
  if (!PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_IMMUTABLETYPE) || PyCallable_Check(object) == 0) return vague;
  std::string name = TextOr(Ref::Steal(PyObject_GetAttrString(object, "__qualname__")), "");
  if (name.empty()) name = TextOr(Ref::Steal(PyObject_GetAttrString(object, "__name__")), "");
  if (name.empty()) return vague;
  const std::string module = TextOr(Ref::Steal(PyObject_GetAttrString(object, "__module__")), "builtins");
  return module == "builtins" || module == "__main__" ? name : absl::StrCat(module, ".", name);
}

Ref TakeException() {
#if PY_VERSION_HEX >= 0x030C0000
  return Ref::Steal(PyErr_GetRaisedException());
#else
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  // A failed import has had importlib's frames taken out of this traceback, but not out of the exception's own.
  if (value != nullptr) PyException_SetTraceback(value, traceback != nullptr ? traceback : Py_None);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return Ref::Steal(value);
#endif
}

void RestoreException(Ref exception) {
#if PY_VERSION_HEX >= 0x030C0000
  PyErr_SetRaisedException(exception.release());
#else
  PyObject* value = exception.release();
  PyErr_Restore(Py_NewRef(Py_TYPE(value)), value, PyException_GetTraceback(value));
#endif
}

}  // namespace suture
