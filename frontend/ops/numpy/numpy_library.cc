#include "frontend/ops/numpy/numpy_library.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "frontend/ops/numpy/guises/guise.h"
#include "frontend/ops/numpy/library/library.h"
#include "frontend/ops/numpy/memory_views.h"
#include "frontend/ops/numpy/numpy.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/attributes.h"

namespace suture::numpy {

PyTypeObject* NumpyLibrary::TypeFor(const ArrayValue& value) const {
  if (value.is_tensor()) return nullptr;
  return value.is_scalar ? DescrOf(value.array.dtype())->typeobj : &PyArray_Type;
}

bool NumpyLibrary::IsPlainData(PyTypeObject* type) const {
  return type == &PyArray_Type || PyType_IsSubtype(type, &PyGenericArrType_Type) != 0;
}

bool NumpyLibrary::HasOperatorsOf(PyTypeObject* type) const { return IsNumpyType(type); }

Object* NumpyLibrary::Apply(Operation operation, const Objects& operands) {
  return numpy::Apply(trace_, operation, operands);
}

Object* NumpyLibrary::CallSpecialMethod(Operation operation, bool is_reflected, const Objects& arguments) {
  using enum Operation;
  const Objects& x = arguments;
  if (Info(operation).is_binary_operator() && x.size() == 2) {
    Object* override = LookupOnType(trace_, x[1], "__array_ufunc__");
    const bool defers = (override != nullptr && IsNone(trace_, override)) || IsTensorType(TypeOf(trace_, x[1]));
    if (defers && !IsInPlace(operation)) return trace_.objects.Constant(Py_NotImplemented);
    return Apply(operation, is_reflected ? Objects{x[1], x[0]} : x);
  }
  if (operation == kGetItem && x.size() == 2) return Apply(operation, x);
  if (operation == kSetItem && x.size() == 3) return Apply(operation, {x[2], x[0], x[1]});
  if (operation == kDeleteItem) StopAtError("`del` on an array");
  if (operation == kIn && x.size() == 2) return Apply(operation, {x[1], x[0]});
  const bool is_unary = (operation >= kNegative && operation <= kTruth) || operation == kLength;
  return is_unary && x.size() == 1 ? Apply(operation, x) : nullptr;
}

Object* NumpyLibrary::GetData(PyObject* /*descriptor*/, Object* instance, std::string_view name) {
  if (Object* flag = FlagOf(trace_, instance, name)) return flag;
  const bool is_own = GuiseOf(trace_, instance) || trace_.values.AsArray(instance) != nullptr ||
                      DTypeOfScalarType(TypeOf(trace_, instance));
  return is_own ? Attribute(trace_, instance, name) : nullptr;
}

bool NumpyLibrary::SetData(PyObject* descriptor, Object* instance, std::string_view name, Object* value) {
  if (PyDescr_TYPE(descriptor) != &PyArray_Type || (name != "real" && name != "imag" && name != "shape")) return false;
  if (name == "shape") {
    SetShape(trace_, instance, value);
  } else {
    SetPart(trace_, instance, name, value);
  }
  return true;
}

Object* NumpyLibrary::CallUnlisted(Object* callee, const Arguments& arguments) {
  return numpy::CallUnlisted(trace_, callee, arguments);
}

bool NumpyLibrary::ModelsUnlisted(PyObject* function) const { return IsStepOfPythonRandom(function); }

void NumpyLibrary::LoadLazyAttribute(PyObject* owner, PyObject* name) {
  LoadSubmodule(owner, name);
  if (PyUnicode_CompareWithASCIIString(name, "ma") == 0 && owner == Import("numpy")) Import("numpy.ma");
}

std::optional<std::string> NumpyLibrary::NameOfOperation(PyObject* callee) const {
  const std::string name = Describe(callee);
  if (absl::StartsWith(name, "numpy.")) return "np." + std::string(absl::StripPrefix(name, "numpy."));
  return absl::StartsWith(name, "np.") || absl::StartsWith(name, "ndarray.") ? std::optional(name) : std::nullopt;
}

// The pieces of NumPy's own Python code are private and have no models.
std::optional<std::string> NumpyLibrary::NameOfOpaqueCode(const Code& code) const {
  if (!code.is_library ||
      PyUnicode_Tailmatch(code.code()->co_filename, Prelude("NUMPY_FOLDER"), 0, PY_SSIZE_T_MAX, -1) != 1)
    return std::nullopt;
  const std::string name = ToUtf8(code.code()->co_qualname);
  // These functions of NumPy are inlined, since they only ask about an object's type.
  constexpr std::string_view kInlined[] = {"iterable", "isMaskedArray", "getmask"};
  return std::ranges::count(kInlined, name) == 0 ? std::optional("np." + name) : std::nullopt;
}

std::vector<OpenContext> NumpyLibrary::OpenContexts() {
  std::vector<OpenContext> contexts;
  for (Object* state : OpenErrorStates(trace_)) {
    Object* enter = trace_.objects.Constant(Prelude("arrays.error_states.enter"));
    contexts.push_back({state, Arguments{state->As<Recipe>()->args}.WithFirst(enter).positional});
  }
  return contexts;
}

}  // namespace suture::numpy
