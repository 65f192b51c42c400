// Models `scipy.special`. Its ufuncs are library calls as any are, but two have formulas, and a loop calls the C code
// of the others directly for single numbers.
#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/order.h"
#include "frontend/ops/other_libraries/other_libraries.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/calls.h"
#include "runtime/float_status.h"

// Only the layout of a ufunc is needed, and none of the functions of that API.
#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace suture::numpy {
namespace {

constexpr int kMostOperands = 8;

// Guards that SciPy neither warns nor raises, which is its default. Otherwise only a library call will do.
bool IsSilent(Trace& trace) {
  return trace.folder.IsTrue(CallReadOnly(trace, trace.objects.Constant(Prelude("special.is_silent")), {}));
}

struct ScalarLoop {
  PyUFuncGenericFunction function;
  void* data;
  int count;
};

// SciPy clears the status flags of the errors that it has dealt with. NumPy would warn of any that remain.
bool RunScalarLoop(const Subroutine& self, const SubroutineOperand* x) {
  const auto& loop = *static_cast<const ScalarLoop*>(self.data);
  std::array<char*, kMostOperands> addresses{};
  for (int i = 0; i < loop.count; ++i) addresses[i] = static_cast<char*>(x[i].data);
  const npy_intp one = 1;
  const std::array<npy_intp, kMostOperands> steps{};
  const FloatStatus outside = ReadFloatStatus();
  if (outside != 0) WriteFloatStatus(0);
  loop.function(addresses.data(), &one, steps.data(), loop.data);
  const FloatStatus inside = ReadFloatStatus();
  if (inside != outside) WriteFloatStatus(outside);
  return inside == 0;
}

// Returns the type numbers of the loop that NumPy picks, or none if it would raise.
std::vector<char> ResolveTypes(PyObject* ufunc, const Operands& inputs) {
  const Ref given = Ref::Checked(PyList_New(0));
  for (const Operand& x : inputs)
    PyList_Append(given.get(), x.is_weak() ? AsObject(x.object->type) : AsObject(DescrOf(x.dtype)));
  PyList_Append(given.get(), Py_None);
  const Ref dtypes = Ref::Steal(PyObject_CallMethod(ufunc, "resolve_dtypes", "(N)", PyList_AsTuple(given.get())));
  PyErr_Clear();
  std::vector<char> types;
  for (Py_ssize_t i = 0; dtypes && i < PyTuple_GET_SIZE(dtypes.get()); ++i)
    types.push_back(static_cast<char>(reinterpret_cast<PyArray_Descr*>(PyTuple_GET_ITEM(dtypes.get(), i))->type_num));
  return types;
}

std::optional<SubroutineOffer> OfferScalarLoop(Trace& trace, PyObject* callee, const Operands& inputs) {
  // Graphs refer to these by address.
  static auto* const loops = new std::map<std::pair<PyObject*, int>, ScalarLoop>;
  const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(callee);
  const std::vector<char> types = ResolveTypes(callee, inputs);
  if (types.empty() || ufunc.nargs > kMostOperands || ufunc.functions == nullptr) return std::nullopt;
  const auto has_integer = [](char type) { return PyTypeNum_ISINTEGER(type); };
  // A function that also has a loop for integers may truncate a float to one, and warn of that.
  if (std::any_of(ufunc.types, ufunc.types + ufunc.ntypes * ufunc.nargs, has_integer) &&
      std::ranges::none_of(types, has_integer))
    return std::nullopt;
  std::vector<DType> dtypes;
  for (const char type : types) {
    const auto* found = std::ranges::find(kNumpyDTypes, type, [](DType dtype) { return DescrOf(dtype)->type_num; });
    if (found == std::end(kNumpyDTypes)) return std::nullopt;
    dtypes.push_back(*found);
  }
  for (int i = 0; i < ufunc.ntypes; ++i) {
    if (!std::equal(types.begin(), types.end(), ufunc.types + i * ufunc.nargs) || ufunc.functions[i] == nullptr)
      continue;
    ScalarLoop& loop =
        (*loops)[{callee, i}] = {ufunc.functions[i], ufunc.data != nullptr ? ufunc.data[i] : nullptr, ufunc.nargs};
    SubroutineOffer offer{{RunScalarLoop, &loop}, {}, dtypes.back()};
    for (size_t k = 0; k < inputs.size(); ++k) offer.arguments.push_back(Read(trace, inputs[k], dtypes[k]));
    return offer;
  }
  return std::nullopt;
}

using Formula = Value (*)(Value);

Formula FormulaOf(std::string_view name) {
  if (name == "erf") return [](Value x) { return Apply(Op::kErf, {x}); };
  if (name == "expit") return [](Value x) { return 1 / (1 + Exp(-x)); };
  return nullptr;
}

// Returns null to leave the call to CallOtherUfunc.
Object* CallSpecialUfunc(Trace& trace, const std::string& name, PyObject* callee, const Arguments& arguments) {
  const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(callee);
  if (ufunc.nout != 1 || std::cmp_not_equal(arguments.size(), ufunc.nin) || !arguments.keywords.empty()) return nullptr;
  Operands inputs;
  for (Object* argument : arguments.positional) inputs.push_back(ToOperand(trace, argument));
  const Formula formula = FormulaOf(name);
  if (formula != nullptr && (inputs[0].dtype == DType::kF32 || inputs[0].dtype == DType::kF64) && IsSilent(trace)) {
    const Operand x = ToArray(trace, inputs[0]);
    return ToObject(trace, Unwrap(trace, ArrayFromValue(trace, formula(Read(trace, x)), x.shape(),
                                                        IterationOrder(trace, {x}, x.rank()))));
  }
  if (!trace.is_in_loop || std::ranges::any_of(inputs, &Operand::rank) || !IsSilent(trace)) return nullptr;
  LibraryCall call(trace, name, trace.objects.Constant(callee), std::vector(inputs.size(), Data("", 1)), arguments);
  call.offer = OfferScalarLoop(trace, callee, inputs);
  return call.Emit({});
}

Shapes LikeAllData(LibraryCall& call) {
  Shape shape;
  for (const LibraryCall::Argument& argument : call.arguments) {
    if (argument.parameter.name.empty()) Decline("these options");
    if (argument.parameter.role == Parameter::Role::kData)
      shape = Broadcasted(call, shape, ToOperand(call.trace, argument.value).shape());
  }
  return {shape};
}

Shapes LogOfSum(LibraryCall& call) {
  const Shape a = call.ShapeOf("a");
  const Shape shape = Reduced(call, call["b"] != nullptr ? Broadcasted(call, a, call.ShapeOf("b")) : a);
  return {shape, shape};
}

LibraryRows SpecialRows() {
  const Parameter x = Data("x", 2);
  const Parameter z = Data("z", 2);
  LibraryRows rows = {
      {"logsumexp", {Data("a"), "axis", Data("b"), "keepdims", "return_sign"}, LogOfSum},
      {"log_softmax", {x, "axis"}, LikeFirst},
      {"comb", {Data("N", 2), Data("k", 1), "repetition"}, LikeAllData},
      {"perm", {Data("N", 2), Data("k", 1)}, LikeAllData},
      {"factorial", {Data("n", 2)}, LikeAllData},
      {"factorial2", {Data("n", 2)}, LikeAllData},
      {"zeta", {x, Data("q", 1)}, LikeAllData},
      {"polygamma", {Data("n", 1), x}, LikeAllData},
      {"multigammaln", {Data("a", 1e4), "d"}, LikeAllData},
      {"lambertw", {z, Data("k", 0), Data("tol", 1e-8)}, LikeAllData},
      {"softplus", {x}, LikeAllData},
      {"diric", {x, Data("n", 1)}, LikeAllData},
  };
  for (const char* name : {"spherical_jn", "spherical_yn", "spherical_in", "spherical_kn"})
    rows.push_back({name, {Data("n", 1), z, "derivative"}, LikeAllData});
  for (const char* name : {"jvp", "yvp", "ivp", "kvp", "h1vp", "h2vp"})
    rows.push_back({name, {Data("v", 1), z, "n"}, LikeAllData});
  return rows;
}

}  // namespace

void AddScipySpecial(ModelTable& table) {
  Ref::Checked(PyImport_ImportModule("suture._prelude.special"));
  AddRowsOf(table, "scipy.special", SpecialRows());
  PyObject* callee = nullptr;
  for (Py_ssize_t position = 0;
       PyDict_Next(PyModule_GetDict(Import("scipy.special")), &position, nullptr, &callee) != 0;) {
    if (AsObject(Py_TYPE(callee)) != Import("numpy.ufunc") || table.Knows(callee)) continue;
    const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(callee);
    if (ufunc.core_enabled != 0) continue;
    table.Add(callee, [ufunc = Py_NewRef(callee), name = std::string(ufunc.name)](Trace& trace,
                                                                                  const Arguments& arguments) {
      return RunModel(absl::StrCat("`", name, "`"), [&] { return CallSpecialUfunc(trace, name, ufunc, arguments); });
    });
  }
}

}  // namespace suture::numpy
