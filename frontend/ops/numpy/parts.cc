// Models the real and imaginary parts of numbers and arrays, and the functions of them that are not ufuncs.
#include <numbers>
#include <string>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

Operand PartView(const Operand& z, Part part) {
  return {Operand::Kind::kView, PartType(z.dtype), z.array.Parts(part), z.writeable};
}

template <Part kPart>
Object* PartModel(Trace& trace, const Arguments& arguments) {
  return PartOf(trace, Bind<1>(arguments, {"val"})[0], kPart);
}

// Unlike the ufunc, the method gives a real array back as it is.
Object* ConjugateMethod(Trace& trace, const Arguments& arguments) {
  if (arguments.size() != 1 || !arguments.keywords.empty()) Decline("options");
  const Operand x = ToOperand(trace, arguments[0]);
  return IsComplex(x.dtype) ? ToObject(trace, Ufunc(trace, "conjugate", {x})) : arguments[0];
}

Object* Angle(Trace& trace, const Arguments& arguments) {
  const auto [given, deg] = Bind<2>(arguments, {"z", "deg="});
  const Operand z = ToArray(trace, given);
  const Operands sides = IsComplex(z.dtype) ? Operands{PartView(z, Part::kImag), PartView(z, Part::kReal)}
                                            : Operands{ToOperand(trace, trace.objects.Int(0)), z};
  const Operand angle = Ufunc(trace, "arctan2", sides);
  if (!ToFlag(trace, deg)) return ToObject(trace, angle);
  Object* degrees_per_radian = trace.objects.Constant(Ref::Checked(PyFloat_FromDouble(180 / std::numbers::pi)));
  return ToObject(trace, Ufunc(trace, "multiply", {angle, ToOperand(trace, degrees_per_radian)}));
}

constexpr Binding kPartsBindings[] = {
    {"real", PartModel<Part::kReal>},
    {"imag", PartModel<Part::kImag>},
    {"conj", ConjugateMethod, Binding::kMethod | Binding::kFolds},
    {"conjugate", ConjugateMethod, Binding::kMethod | Binding::kFolds},
    {"angle", Angle},
};

}  // namespace

void AddParts(ModelTable& table) { AddBindings(table, kPartsBindings); }

Object* PartOf(Trace& trace, Object* object, Part part) {
  if (IsNumber(trace, object)) {
    static PyObject* const getattr = Import("builtins.getattr");
    return trace.folder.FoldCall(trace.objects.Constant(getattr),
                                 {{object, trace.objects.String(part == Part::kReal ? "real" : "imag")}});
  }
  const Operand x = ToOperand(trace, object);
  if (!IsComplex(x.dtype) && part == Part::kReal) return ToObject(trace, x);
  if (!x.is_array()) {
    const Value value = Read(trace, x);
    return ToObject(trace, Unwrap(trace, ArrayFromValue(trace, part == Part::kReal ? Real(value) : Imag(value))));
  }
  if (IsComplex(x.dtype)) return ToObject(trace, PartView(x, part));
  Operand zeros =
      ArrayFromValue(trace, SizeValue(trace.builder(), 0, x.dtype), x.shape(), OrderLike(trace, x.array, Order::kAny));
  zeros.writeable = false;
  return ToObject(trace, zeros);
}

void SetPart(Trace& trace, Object* array, std::string_view name, Object* value) {
  RunModel(absl::StrCat("assignment to `.", std::string(name), "`"), [&] {
    if (PyType_IsSubtype(TypeOf(trace, array), &PyArray_Type) == 0) Reject();
    const Operand z = ToOperand(trace, array);
    const Part part = name == "real" ? Part::kReal : Part::kImag;
    if (!IsComplex(z.dtype) && part == Part::kImag) Reject();
    if (!z.writeable) Decline("a read-only array");  // NumPy raises, unless the value has the very same elements.
    CopyTo(trace, IsComplex(z.dtype) ? PartView(z, part) : z, ToArray(trace, value), NPY_UNSAFE_CASTING);
    return array;
  });
}

}  // namespace suture::numpy
