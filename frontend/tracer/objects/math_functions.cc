#include "frontend/tracer/objects/math_functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/state/containers.h"
#include "ir/arrays/bit_formulas.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/strict_form.h"

namespace suture {
namespace {

// Returns the numbers as `dtype`, unless the graph computes none of them, or one does not convert.
std::optional<std::vector<Value>> ValuesOf(Trace& trace, const Objects& numbers, DType dtype) {
  if (std::ranges::none_of(numbers, [&](Object* x) { return IsData(trace, x); })) return std::nullopt;
  std::vector<Value> values;
  for (Object* number : numbers) {
    const std::optional<Value> value = ScalarValue(trace, number);
    if (!value || (IsComplex(value->dtype()) && !IsComplex(dtype))) return std::nullopt;
    values.push_back(Cast(*value, dtype));
  }
  return values;
}

Value CallLibm(Op op, Values x) { return Strict(x.size() == 1 ? Apply(op, {x[0]}) : Apply(op, {x[0], x[1]})); }
Partial Finite(Value x) { return {x, IsFinite(x)}; }
Partial Total(Value x) { return {x, Truth(Like(x, 1))}; }

// Python raises only where the result would not be finite.
constexpr Op kLibmFunctions[] = {Op::kExp,   Op::kExp2, Op::kExpm1, Op::kLog2, Op::kLog10, Op::kLog1p,
                                 Op::kSin,   Op::kCos,  Op::kTan,   Op::kAsin, Op::kAcos,  Op::kAtan,
                                 Op::kAtan2, Op::kSinh, Op::kCosh,  Op::kTanh, Op::kAsinh, Op::kAcosh,
                                 Op::kAtanh, Op::kCbrt, Op::kPow,   Op::kErf,  Op::kErfc};

// This is the remainder of the nearest multiple, and at a tie that of the even one.
Partial NearestRemainder(Values x) {
  const Value divisor = Abs(x[1]);
  const Value below = Apply(Op::kRemainder, {Abs(x[0]), divisor});
  const Value above = divisor - below;
  const Value at_tie = below - 2 * Apply(Op::kRemainder, {0.5 * (Abs(x[0]) - below), divisor});
  return Finite(Apply(Op::kCopySign, {Like(below, 1), x[0]}) *
                Select(below < above, below, Select(below > above, -above, at_tie)));
}

struct RealFunction {
  const char* name;
  size_t arity;
  Partial (*formula)(Values);
};

constexpr RealFunction kRealFunctions[] = {
    {"sqrt", 1, [](Values x) { return Partial{Sqrt(x[0]), ~(x[0] < 0)}; }},
    {"fabs", 1, [](Values x) { return Total(Abs(x[0])); }},
    {"copysign", 2, [](Values x) { return Total(Apply(Op::kCopySign, {x[0], x[1]})); }},
    {"isnan", 1, [](Values x) { return Total(IsNan(x[0])); }},
    {"isinf", 1, [](Values x) { return Total(IsInfinite(x[0])); }},
    {"isfinite", 1, [](Values x) { return Total(IsFinite(x[0])); }},
    {"degrees", 1, [](Values x) { return Total(x[0] * (180 / std::numbers::pi)); }},
    {"radians", 1, [](Values x) { return Total(x[0] * (std::numbers::pi / 180)); }},
    {"fmod", 2, [](Values x) { return Finite(Apply(Op::kRemainder, {x[0], x[1]})); }},
    {"remainder", 2, NearestRemainder},
    {"gamma", 1, [](Values x) { return Gamma(x[0]); }},
    {"lgamma", 1, [](Values x) { return LogGamma(x[0]); }},
    {"nextafter", 2, [](Values x) { return Total(NextAfter(x[0], x[1])); }},
    {"ulp", 1, [](Values x) { return Finite(NextAfter(Abs(x[0]), Like(x[0], INFINITY)) - Abs(x[0])); }},
};

constexpr Op kComplexFunctions[] = {Op::kSqrt, Op::kExp,  Op::kLog10, Op::kSin,   Op::kCos,
                                    Op::kTan,  Op::kAsin, Op::kAcos,  Op::kAtan,  Op::kSinh,
                                    Op::kCosh, Op::kTanh, Op::kAsinh, Op::kAcosh, Op::kAtanh};

// Models `log` of either module, with or without a base.
Model Logarithm(DType dtype) {
  return [dtype](Trace& trace, const Arguments& arguments) -> Object* {
    const bool fits = arguments.keywords.empty() && arguments.size() <= 2;
    const std::optional<std::vector<Value>> x = fits ? ValuesOf(trace, arguments.positional, dtype) : std::nullopt;
    if (!x) return nullptr;
    const auto log = [&](Value y) {
      return Checked(trace, IsComplex(dtype) ? ComplexFunction(Op::kLog, y) : Finite(CallLibm(Op::kLog, {y})));
    };
    const Value above = log(x->front());
    if (x->size() == 1) return trace.values.Item(above);
    const Value below = log(x->back());
    return trace.values.Item(Checked(trace, Finite(IsComplex(dtype) ? ComplexQuotient(above, below) : above / below)));
  };
}

Value Magnitude(Value x) { return IsComplex(x.dtype()) ? CallLibm(Op::kHypot, {Real(x), Imag(x)}) : Abs(x); }

// Models `isclose` of either module.
Model IsClose(DType dtype) {
  return [dtype](Trace& trace, const Arguments& arguments) -> Object* {
    const std::optional<Objects> given = Match(arguments, {"a", "b", "*", "rel_tol=", "abs_tol="});
    const auto x = given ? ValuesOf(trace, {(*given)[0], (*given)[1]}, dtype) : std::nullopt;
    if (!x) return nullptr;
    const auto tolerance = [&](Object* number, double otherwise) {
      return number != nullptr ? ScalarValue(trace, number) : std::optional(Like(Real(x->front()), otherwise));
    };
    const std::optional<Value> relative = tolerance((*given)[2], 1e-9);
    const std::optional<Value> absolute = tolerance((*given)[3], 0);
    if (!relative || !absolute || IsComplex(relative->dtype()) || IsComplex(absolute->dtype())) return nullptr;
    const Value a = x->front();
    const Value b = x->back();
    const Value share = Cast(*relative, DType::kF64);
    const Value margin = Cast(*absolute, DType::kF64);
    trace.exits.Check(~((share < 0) | (margin < 0)));
    const Value gap = Magnitude(a - b);
    const Value is_near = (gap <= share * Magnitude(a)) | (gap <= share * Magnitude(b)) | (gap <= margin);
    return trace.values.Item((a == b) | (is_near & ~IsInfinite(a) & ~IsInfinite(b)));
  };
}

Object* Hypotenuse(Trace& trace, const Arguments& arguments) {
  const auto x = arguments.keywords.empty() ? ValuesOf(trace, arguments.positional, DType::kF64) : std::nullopt;
  return x ? trace.values.Item(Checked(trace, Norm(*x))) : nullptr;
}

// Returns the coordinates of a tuple, a list or a short vector, or none for anything else.
std::vector<Value> CoordinatesOf(Trace& trace, Object* point) {
  constexpr int64_t kMostCoordinates = 16;
  std::vector<Value> coordinates;
  if (const Objects* items = PlainItems(trace, point)) {
    for (Object* item : Objects(*items)) {
      const std::optional<Value> value = ScalarValue(trace, item);
      if (!value) return {};
      coordinates.push_back(*value);
    }
  } else if (const ArrayValue* vector = trace.values.AsArray(point); vector != nullptr && vector->array.rank() == 1) {
    const SymInt count = vector->array.shape[0];
    if (!trace.shapes().IsBacked(count) || !trace.shapes().Decide(count <= kMostCoordinates)) return {};
    const Value all = trace.arrays().Read(vector->array);
    for (int64_t i = 0; i < trace.shapes().Specialize(count); ++i) coordinates.push_back(View(all, {}, {{{}, i}}));
  }
  const bool is_complex = std::ranges::any_of(coordinates, [](Value x) { return IsComplex(x.dtype()); });
  return is_complex ? std::vector<Value>() : coordinates;
}

Object* Distance(Trace& trace, const Arguments& arguments) {
  if (trace.folder.IsPure(arguments[0]) && trace.folder.IsPure(arguments[1])) return nullptr;
  std::vector<Value> gaps = CoordinatesOf(trace, arguments[0]);
  const std::vector<Value> other = CoordinatesOf(trace, arguments[1]);
  if (gaps.empty() || gaps.size() != other.size()) return nullptr;
  for (size_t i = 0; i < gaps.size(); ++i) gaps[i] = Cast(gaps[i], DType::kF64) - Cast(other[i], DType::kF64);
  return trace.values.Item(Checked(trace, Norm(gaps)));
}

Object* Pair(Trace& trace, Value first, Value second) {
  return trace.objects.Tuple({trace.values.Item(first), trace.values.Item(second)});
}

Object* WholeAndFraction(Trace& trace, Values x) {
  const Value whole = Apply(Op::kTrunc, {x[0]});
  return Pair(trace, Apply(Op::kCopySign, {Select(IsInfinite(x[0]), Like(whole, 0), x[0] - whole), x[0]}), whole);
}

// The exponent must be a Python int.
Object* ScaleByPowerOfTwo(Trace& trace, const Arguments& arguments) {
  if (TypeOf(trace, arguments[1]) != &PyLong_Type) return nullptr;
  return OnReals(2, [&](Trace&, Values x) {
    const Value scaled = TimesPowerOfTwo(x[0], trace.values.NumberValue(arguments[1]));
    return trace.values.Item(Checked(trace, {scaled, IsFinite(scaled) | ~IsFinite(x[0])}));
  })(trace, arguments);
}

// CPython raises for an angle that underflows.
Value Phase(Trace& trace, Value z) {
  const Value angle = CallLibm(Op::kAtan2, {Imag(z), Real(z)});
  return Checked(trace, {angle, IsFinite(z) & ((Abs(angle) > 0x1p-1000) | (Imag(z) == 0))});
}

Object* FromPolar(Trace& trace, Values x) {
  const Value z = Complex(x[0] * CallLibm(Op::kCos, {x[1]}), x[0] * CallLibm(Op::kSin, {x[1]}));
  return trace.values.Item(Checked(trace, Finite(z)));
}

void AddComplexModels(ModelTable& table) {
  for (const Op op : kComplexFunctions) {
    table.Add(absl::StrCat("cmath.", std::string(Info(op).name)), OnComplex([op](Trace& trace, Value z) {
                return trace.values.Item(Checked(trace, ComplexFunction(op, z)));
              }));
  }
  const std::pair<const char*, Value (*)(Value)> tests[] = {
      {"cmath.isnan", IsNan}, {"cmath.isinf", IsInfinite}, {"cmath.isfinite", IsFinite}};
  for (const auto& [path, test] : tests)
    table.Add(path, OnComplex([formula = test](Trace& trace, Value z) { return trace.values.Item(formula(z)); }));
  table.Add("cmath.log", Logarithm(DType::kC128));
  table.Add("cmath.isclose", IsClose(DType::kC128));
  table.Add("cmath.phase", OnComplex([](Trace& trace, Value z) { return trace.values.Item(Phase(trace, z)); }));
  table.Add("cmath.polar", OnComplex([](Trace& trace, Value z) {
              const Value length = Checked(trace, Finite(Magnitude(z)));
              return Pair(trace, length, Phase(trace, z));
            }));
  table.Add("cmath.rect", OnReals(2, FromPolar));
}

}  // namespace

bool IsData(Trace& trace, Object* object) { return trace.values.AsArray(object) != nullptr || object->is_data(); }

std::optional<Value> ScalarValue(Trace& trace, Object* object) {
  const ArrayValue* array = trace.values.AsArray(object);
  const bool is_scalar =
      array != nullptr ? array->array.rank() == 0 : IsPythonNumber(trace, object) || DTypeOfScalarType(object->type);
  return is_scalar ? std::optional(ExactValue(trace, object)) : std::nullopt;
}

Model OnReals(size_t count, std::function<Object*(Trace&, Values)> function) {
  return WithArity(count, [function = std::move(function)](Trace& trace, const Arguments& arguments) {
    const std::optional<std::vector<Value>> values = ValuesOf(trace, arguments.positional, DType::kF64);
    return values ? function(trace, *values) : nullptr;
  });
}

Model OnComplex(std::function<Object*(Trace&, Value)> function) {
  return WithArity(1, [function = std::move(function)](Trace& trace, const Arguments& arguments) {
    const std::optional<std::vector<Value>> values = ValuesOf(trace, arguments.positional, DType::kC128);
    return values ? function(trace, values->front()) : nullptr;
  });
}

void AddMathModels(ModelTable& table) {
  for (const Op op : kLibmFunctions) {
    table.Add(absl::StrCat("math.", std::string(Info(op).name)), OnReals(Info(op).arity, [op](Trace& trace, Values x) {
                return trace.values.Item(Checked(trace, Finite(CallLibm(op, x))));
              }));
  }
  for (const RealFunction& row : kRealFunctions) {
    table.Add(absl::StrCat("math.", row.name), OnReals(row.arity, [&row](Trace& trace, Values x) {
                return trace.values.Item(Checked(trace, row.formula(x)));
              }));
  }
  table.Add("math.log", Logarithm(DType::kF64));
  table.Add("math.isclose", IsClose(DType::kF64));
  table.Add("math.hypot", Hypotenuse);
  table.Add("math.dist", WithArity(2, Distance));
  table.Add("math.frexp",
            OnReals(1, [](Trace& trace, Values x) { return Pair(trace, Significand(x[0]), Exponent(x[0])); }));
  table.Add("math.modf", OnReals(1, WholeAndFraction));
  table.Add("math.ldexp", WithArity(2, ScaleByPowerOfTwo));
  AddComplexModels(table);
}

}  // namespace suture
