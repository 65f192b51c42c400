#include "frontend/ops/numpy/fold_ufunc.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "backend/compiler.h"
#include "frontend/ops/numpy/ufuncs.h"

namespace suture::numpy {
namespace {

// These ufuncs are not correctly rounded. For the second list, that is true only of complex numbers.
constexpr std::string_view kApproximated[] = {
    "power",  "float_power", "cbrt",      "hypot",      "exp",  "exp2",    "expm1",   "log",    "log2",
    "log10",  "log1p",       "logaddexp", "logaddexp2", "sin",  "cos",     "tan",     "arcsin", "arccos",
    "arctan", "arctan2",     "sinh",      "cosh",       "tanh", "arcsinh", "arccosh", "arctanh"};
constexpr std::string_view kApproximatedIfComplex[] = {"absolute", "multiply", "divide", "square", "sqrt", "sign"};

// A kernel takes two operands of `dtype`, of which a unary ufunc ignores the second.
struct Kernel {
  DType dtype;
  std::shared_ptr<const Executable> code;
};

// Kernels are never freed, since guards refer to them by address.
const Kernel& KernelFor(std::string_view ufunc, DType dtype) {
  static auto* const kernels = new std::map<std::pair<std::string, DType>, Kernel>;
  Kernel& kernel = (*kernels)[{std::string(ufunc), dtype}];
  if (kernel.code != nullptr) return kernel;
  Builder builder;
  const Value x = builder.Input("x", dtype, {}, {});
  const Value result = ApplyLoop(ufunc, x, builder.Input("y", dtype, {}, {}));
  builder.graph().outputs = {result.id()};
  const absl::StatusOr<Target>& target = DefaultTarget();
  const auto code = target.ok() ? Compile(builder.graph(), *target) : target.status();
  if (!code.ok()) throw std::runtime_error(std::string(code.status().message()));
  return kernel = {dtype, *code};
}

// A zero, an infinity or a NaN is not a matter of rounding, and NumPy's scalars have their own rules for those.
bool IsRounded(Scalar x) {
  const double real = x.real().as_float();
  const double imag = x.imag().as_float();
  return std::isfinite(real) && std::isfinite(imag) && (real != 0 || imag != 0);
}

ElementBytes ToElement(PyObject* number, DType dtype) {
  const Py_complex z = PyComplex_AsCComplex(number);
  ElementBytes element{};
  (IsComplex(dtype) ? Scalar::FromComplex(dtype, z.real, z.imag) : Scalar::FromFloat(dtype, z.real))
      .Store(dtype, element.data());
  return element;
}

// The arguments are the kernel's address, NumPy's result, and the one or two operands.
PyObject* RoundAsKernel(PyObject* const* a, size_t count) {
  const Kernel& kernel = *static_cast<const Kernel*>(PyLong_AsVoidPtr(a[0]));
  const DType dtype = *DTypeOfScalarType(Py_TYPE(a[1]));
  if (!IsRounded(ToScalar(a[1], dtype))) return Py_NewRef(a[1]);
  ElementBytes x = ToElement(a[2], kernel.dtype);
  ElementBytes y = ToElement(a[count - 1], kernel.dtype);
  if (PyErr_Occurred() != nullptr) return nullptr;
  ElementBytes result{};
  if (kernel.code->Run({x.data(), y.data(), result.data()}, {}) != RunStatus::kDone) return PyErr_NoMemory();
  return PyArray_Scalar(result.data(), DescrOf(dtype), nullptr);
}

}  // namespace

Object* FoldUfunc(Trace& trace, std::string_view ufunc, PyObject* callee, const Arguments& arguments) {
  Object* folded = FoldNumbers(trace, callee, arguments);
  if (folded == nullptr) return nullptr;
  DType dtype = *DTypeOfScalarType(TypeOf(trace, folded));
  if (!IsInexact(dtype)) return folded;
  // The kernel is chosen by the dtype of the operand. That is the dtype of the result, except for a complex `absolute`.
  if (ufunc == "absolute" && IsComplex(ToOperand(trace, arguments[0]).dtype)) dtype = ComplexType(dtype);
  const auto is_in = [&](const auto& names) { return std::ranges::count(names, ufunc) != 0; };
  if (!is_in(kApproximated) && !(IsComplex(dtype) && is_in(kApproximatedIfComplex))) return folded;
  Objects operands = {trace.objects.Int(reinterpret_cast<intptr_t>(&KernelFor(ufunc, dtype))), folded};
  operands.insert(operands.end(), arguments.positional.begin(), arguments.positional.end());
  if (!folded->is_fixed) {
    Object* rounded = trace.reads.Read(RoundAsKernel, operands, "$1");
    rounded->is_derived = true;
    return rounded;
  }
  std::vector<PyObject*> values;
  for (Object* operand : operands) values.push_back(operand->hint.get());
  return trace.objects.Constant(Ref::Checked(RoundAsKernel(values.data(), values.size())));
}

}  // namespace suture::numpy
