// Calls the ufuncs that have no formula, whether they are NumPy's or another library's.
#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/library/library_call.h"

namespace suture::numpy {
namespace {

using Role = Parameter::Role;

size_t CountOf(PyObject* ufunc, const char* attribute) { return PyLong_AsSize_t(GetAttribute(ufunc, attribute).get()); }

// A ufunc lists its loops from the narrowest dtypes to objects. One whose first loop takes objects calls Python code.
bool IsNumeric(PyObject* ufunc) {
  const Ref loops = GetAttribute(ufunc, "types");
  return PyList_GET_SIZE(loops.get()) > 0 && !absl::StrContains(ToUtf8(PyList_GET_ITEM(loops.get(), 0)), 'O');
}

Shapes Elementwise(LibraryCall& call) {
  Shape shape;
  for (LibraryCall::Argument& argument : call.arguments) {
    if (argument.parameter.role != Role::kData) continue;
    shape = Broadcasted(call, shape, ToOperand(call.trace, argument.value).shape());
  }
  const bool is_masked = call.Find("where") != nullptr;
  bool has_out = false;
  for (LibraryCall::Argument& argument : call.arguments) {
    if (argument.parameter.role != Role::kOut) continue;
    has_out = true;
    if (is_masked) argument.parameter.role = Role::kUpdated;
    for (Object* out : OneOrMany(call.trace, argument.value)) {
      if (Given(call.trace, out)) shape = Broadcasted(call, shape, ToOperand(call.trace, out).shape());
    }
  }
  if (is_masked && !has_out) Decline("`where=` and no `out=`");
  call.takes_out = !has_out;
  return Shapes(CountOf(call.arguments[0].value->hint.get(), "nout"), shape);
}

std::vector<Parameter> ParametersOf(PyObject* ufunc) {
  std::vector<Parameter> parameters(CountOf(ufunc, "nin"), Data("", 1));
  parameters.insert(parameters.end(), CountOf(ufunc, "nout"), Out(""));
  parameters.insert(parameters.end(), {Out(), Data("where", 1)});
  return parameters;
}

Shapes Reduce(LibraryCall& call) {
  const Shape shape = call.ShapeOf("array");
  return {call.Find("axis") != nullptr || shape.empty() ? Reduced(call, shape) : Reduced(call, shape, {0})};
}

Shapes Accumulate(LibraryCall& call) { return {call.ShapeOf("array")}; }

Shapes Outer(LibraryCall& call) {
  const Shape a = call.ShapeOf("A");
  return Shapes(CountOf(call["self"]->hint.get(), "nout"), Joined(a, call.ShapeOf("B")));
}

const LibraryRow* FindMethod(PyObject* callee) {
  static const auto* const methods = new LibraryRows{
      {"reduce", {Handle("self"), Data("array", 1), "axis", "dtype", Out(), "keepdims", Data("initial")}, Reduce},
      {"accumulate", {Handle("self"), Data("array", 1), "axis", "dtype", Out()}, Accumulate},
      {"outer", {Handle("self"), Data("A", 1), Data("B", 1), Out()}, Outer},
  };
  for (const LibraryRow& method : *methods) {
    if (callee == Import(absl::StrCat("numpy.ufunc.", method.name))) return &method;
  }
  return nullptr;
}

}  // namespace

Object* CallOtherUfunc(Trace& trace, Object* callee, const Arguments& arguments) {
  const LibraryRow* method = arguments.size() > 0 ? FindMethod(callee->hint.get()) : nullptr;
  Object* handle = method != nullptr ? arguments[0] : callee;
  if (handle->is_new || AsObject(Py_TYPE(handle->hint.get())) != Import("numpy.ufunc")) return nullptr;
  PyObject* ufunc = Fix(trace, handle);
  if (GetAttribute(ufunc, "signature").get() != Py_None || !IsNumeric(ufunc)) return nullptr;

  std::string name = ToUtf8(GetAttribute(ufunc, "__name__").get());
  const bool is_of_numpy = PyDict_GetItemString(PyModule_GetDict(Import("numpy")), name.c_str()) == ufunc;
  if (is_of_numpy) handle = trace.objects.Constant(ufunc);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  name = absl::StrCat(is_of_numpy ? "np." : "", name);
  if (method != nullptr) absl::StrAppend(&name, ".", method->name);

  return RunModel(absl::StrCat("`", name, "`"), [&] {
    if (method != nullptr) {
      LibraryCall call(trace, name, trace.objects.Constant(callee->hint), method->parameters,
                       arguments.WithoutFirst().WithFirst(handle));
      return call.Emit(method->rule(call));
    }
    if (Object* folded = is_of_numpy ? FoldNumbers(trace, ufunc, arguments) : nullptr) return folded;
    LibraryCall call(trace, name, handle, ParametersOf(ufunc), arguments);
    return call.Emit(Elementwise(call));
  });
}

}  // namespace suture::numpy
