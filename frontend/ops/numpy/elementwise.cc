// Models the elementwise functions that are not ufuncs.
#include <cmath>

#include "absl/functional/function_ref.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

Object* Float(Trace& trace, double value) { return trace.objects.Constant(Ref::Checked(PyFloat_FromDouble(value))); }

Value OnEachPart(Value x, absl::FunctionRef<Value(Value)> function) {
  const Value real = function(Real(x));
  return IsComplex(x.dtype()) ? Complex(real, function(Imag(x))) : real;
}

Object* WhereModel(Trace& trace, const Arguments& arguments) {
  const auto [condition, x, y] = Bind<3>(arguments, {"condition", "x=", "y=", "/"});
  if (x == nullptr) return NonzeroModel(trace, arguments);
  if (y == nullptr) Reject();
  const Operands operands = {ToArray(trace, condition), ToOperand(trace, x), ToOperand(trace, y)};
  return ToObject(trace, Where(trace, operands[0], operands[1], operands[2]));
}

// Returns whether the bound has any effect. A Python int beyond the range of an integer array has none, and need not
// fit.
bool IsEffectiveBound(Trace& trace, const Operand& x, Object* bound, Operation side) {
  if (!Given(trace, bound)) return false;
  if (IsBeforeNumpy2(1)) return true;
  if (!IsInteger(x.dtype) || TypeOf(trace, bound) != &PyLong_Type || Fits(trace, bound, x.dtype)) return true;
  return trace.folder.IsTrue(trace.folder.Fold(side, {bound, trace.objects.Int(0)}));
}

Object* Clip(Trace& trace, Object* a, Object* low, Object* high, Object* out) {
  Operands inputs = {ToArray(trace, a)};
  const bool has_low = IsEffectiveBound(trace, inputs[0], low, Operation::kGreater);
  const bool has_high = IsEffectiveBound(trace, inputs[0], high, Operation::kLess);
  if (has_low) inputs.push_back(ToInput(trace, low));
  if (has_high) inputs.push_back(ToInput(trace, high));
  if (inputs.size() == 1 && IsBeforeNumpy2(1)) Reject();
  const char* ufunc = has_low ? (has_high ? "clip" : "maximum") : (has_high ? "minimum" : "positive");
  return ToObject(trace, Ufunc(trace, ufunc, inputs, {ToOut(trace, out)}));
}

// Declines any other keyword, which NumPy would pass on to the ufunc.
void RequireKeywords(Trace& trace, const Arguments& arguments, std::initializer_list<std::string_view> known) {
  for (const Arguments::Keyword& keyword : arguments.keywords) {
    const std::string name = ToText(trace, keyword.name, "");
    if (std::ranges::count(known, name) == 0) DeclineIfPresent(keyword.value, name.c_str());
  }
}

Object* ClipFunction(Trace& trace, const Arguments& arguments) {
  RequireKeywords(trace, arguments, {"a", "a_min", "a_max", "out", "min", "max"});
  const auto [a, a_min, a_max, out, min, max] =
      Bind<6>(arguments, {"a", "a_min=", "a_max=", "out=", "*", "min=", "max="});
  if (a_min == nullptr && a_max == nullptr && !IsBeforeNumpy2(1)) return Clip(trace, a, min, max, out);
  if (a_min == nullptr || a_max == nullptr || min != nullptr || max != nullptr) Reject();
  return Clip(trace, a, a_min, a_max, out);
}

Object* ClipMethod(Trace& trace, const Arguments& arguments) {
  RequireKeywords(trace, arguments, {"min", "max", "out"});
  const auto [self, min, max, out] = Bind<4>(arguments, {"self", "/", "min=", "max=", "out="});
  return Clip(trace, self, min, max, out);
}

Object* Round(Trace& trace, const Arguments& arguments) {
  constexpr int kMostExactPowerOfTen = 22;
  const auto [a, decimals, out] = Bind<3>(arguments, {"a", "decimals=", "out="});
  DeclineIfGiven(trace, out, "out");
  const Operand x = ToArray(trace, a);
  const int64_t digits = IntegerOf(trace, decimals);
  if (IsInteger(x.dtype) && digits >= 0) {
    return ToObject(trace, Unwrap(trace, IsBeforeNumpy2(4) ? x : Copy(trace, x, x.dtype, Order::kKeep)));
  }
  if (digits == 0 && !IsComplex(x.dtype)) return ToObject(trace, Ufunc(trace, "rint", {x}));
  if (!IsInexact(x.dtype) || std::abs(digits) > kMostExactPowerOfTen) Decline("these `decimals=`");
  const double scale = std::pow(10.0, static_cast<double>(std::abs(digits)));
  const Value rounded = OnEachPart(Read(trace, x), [&](Value part) {
    return digits > 0 ? Apply(Op::kRint, {part * scale}) / scale : Apply(Op::kRint, {part / scale}) * scale;
  });
  NoteFallible(trace, {"multiply"}, rounded, {Read(trace, x)});
  const Order order = !IsComplex(x.dtype) ? Order::kAny : IsBeforeNumpy2(4) ? Order::kC : Order::kKeep;
  return ToObject(trace, Unwrap(trace, ArrayFromValue(trace, rounded, x.shape(), OrderLike(trace, x.array, order))));
}

Object* NanToNum(Trace& trace, const Arguments& arguments) {
  const auto [a, copy, nan, posinf, neginf] = Bind<5>(arguments, {"x", "copy=", "nan=", "posinf=", "neginf="});
  if (!ToFlag(trace, copy, true)) Decline("`copy=False`");
  const Operand x = ToArray(trace, a);
  const Operand result = Copy(trace, x, x.dtype, Order::kKeep);
  if (IsInexact(x.dtype)) {
    const DType part_type = PartType(x.dtype);
    const auto stand_in = [&](Object* given, double otherwise) {
      if (given == nullptr) return trace.builder().Constant(part_type, Scalar::FromFloat(part_type, otherwise));
      const Operand number = ToOperand(trace, given);
      if (number.rank() != 0) Decline("an array of replacements");
      if (IsComplex(number.dtype)) Reject();
      return Read(trace, number, part_type);
    };
    const double largest = FormatOf(x.dtype).largest();
    const Value for_nan = stand_in(nan, 0);
    const Value highest = stand_in(Given(trace, posinf) ? posinf : nullptr, largest);
    const Value lowest = stand_in(Given(trace, neginf) ? neginf : nullptr, -largest);
    const auto finite = [&](Value part) {
      return Select(part == -INFINITY, lowest, Select(part == INFINITY, highest, Select(IsNan(part), for_nan, part)));
    };
    Write(trace, result, OnEachPart(Read(trace, x), finite));
  }
  return ToObject(trace, Unwrap(trace, result));
}

template <int kSign>
Object* IsInfinity(Trace& trace, const Arguments& arguments) {
  const auto [a, out] = Bind<2>(arguments, {"x", "out="});
  const Operands sides = {ToArray(trace, a), ToOperand(trace, Float(trace, kSign * INFINITY))};
  if (IsComplex(sides[0].dtype)) Reject();
  return ToObject(trace, Ufunc(trace, "equal", sides, {ToOut(trace, out)}));
}

// Declines a tolerance that is not finite, of which NumPy warns.
Object* ToTolerance(Trace& trace, Object* given, double otherwise) {
  if (given == nullptr) return Float(trace, otherwise);
  if (TypeOf(trace, given) != &PyFloat_Type && TypeOf(trace, given) != &PyLong_Type) DeclineObject(trace, given);
  Object* magnitude = trace.folder.Fold(Operation::kAbsolute, {given});
  if (!trace.folder.IsTrue(trace.folder.Fold(Operation::kLess, {magnitude, Float(trace, INFINITY)})))
    Decline("a tolerance that is not finite");
  return given;
}

Object* IsClose(Trace& trace, const Arguments& arguments) {
  const auto [a, b, rtol, atol, equal_nan] = Bind<5>(arguments, {"a", "b", "rtol=", "atol=", "equal_nan="});
  const auto call = [&](std::string_view ufunc, const Operands& inputs) {
    return Ufunc(trace, ufunc, inputs, {.reported = kAllFloatErrors & ~BitOf(FloatError::kInvalid)});
  };
  Object* relative = ToTolerance(trace, rtol, 1e-5);
  Object* absolute = ToTolerance(trace, atol, 1e-8);
  const Operand x = ToOperand(trace, a);
  const bool is_python_number =
      TypeOf(trace, b) == &PyBool_Type || TypeOf(trace, b) == &PyLong_Type || TypeOf(trace, b) == &PyFloat_Type;
  Operand y = ToOperand(trace, is_python_number ? FoldWith(trace, AsObject(&PyFloat_Type), b) : b);
  if (!IsInexact(y.dtype)) y = Copy(trace, y, DType::kF64, Order::kKeep);

  // If `y` is a Python number, Python computes the allowance, which is then a weak scalar too.
  const auto allowance = [&] {
    if (!y.is_weak()) {
      return call("add",
                  {ToOperand(trace, absolute), call("multiply", {ToOperand(trace, relative), call("absolute", {y})})});
    }
    Object* scaled =
        trace.folder.Fold(Operation::kMultiply, {relative, trace.folder.Fold(Operation::kAbsolute, {y.object})});
    return ToOperand(trace, trace.folder.Fold(Operation::kAdd, {absolute, scaled}));
  };
  const Operand distance = call("absolute", {call("subtract", {x, y})});
  const Operand within = call("less_equal", {distance, allowance()});
  const Operand near = call("bitwise_and", {within, call("isfinite", {y})});
  const Operand close = call("bitwise_or", {near, call("equal", {x, y})});
  if (!ToFlag(trace, equal_nan)) return ToObject(trace, close);
  return ToObject(trace, call("bitwise_or", {close, call("bitwise_and", {call("isnan", {x}), call("isnan", {y})})}));
}

Object* Diff(Trace& trace, const Arguments& arguments) {
  constexpr int64_t kHighestOrder = 8;
  const auto [a, n, axis, prepend, append] = Bind<5>(arguments, {"a", "n=", "axis=", "prepend=", "append="});
  if (prepend != nullptr || append != nullptr) return nullptr;  // A routine of the prelude joins them.
  const int64_t order = IntegerOf(trace, n, 1);
  if (order == 0) return a;
  if (order < 0) Reject();
  if (order > kHighestOrder) Decline("so high an order");
  Operand x = ToArray(trace, a);
  const int along = ToAxis(trace, axis, x.rank(), -1);
  for (int64_t i = 0; i < order; ++i) {
    const SymInt count = ResolveRange(trace.shapes(), 1, x.shape()[along], 1).count;
    const Operands sides = {x.View(Slice(x.array, along, {1, count})), x.View(Slice(x.array, along, {0, count}))};
    x = Ufunc(trace, x.dtype == DType::kBool ? "not_equal" : "subtract", sides);
  }
  return ToObject(trace, x);
}

constexpr Binding kElementwiseBindings[] = {
    {"where", WhereModel},
    {"clip", ClipFunction, Binding::kFunction | Binding::kFolds},
    {"clip", ClipMethod, Binding::kMethod | Binding::kFolds},
    {"round", Round, Binding::kBoth | Binding::kFolds},
    {"around", Round, Binding::kFunction | Binding::kFolds},
    {"nan_to_num", NanToNum},
    {"isposinf", IsInfinity<1>},
    {"isneginf", IsInfinity<-1>},
    {"isclose", IsClose, Binding::kFunction | Binding::kFolds},
    {"diff", Diff},
};

}  // namespace

void AddElementwise(ModelTable& table) { AddBindings(table, kElementwiseBindings); }

Operand Where(Trace& trace, const Operand& condition, const Operand& yes, const Operand& no) {
  const Operands operands = {condition, yes, no};
  const Shape shape = CommonShape(trace, operands);
  const DType dtype = ResultType({yes, no});
  const auto choice = [&](const Operand& x) {
    // Unlike a ufunc, `where` converts a Python number from its default dtype, and before NumPy 2.5 lets an int wrap.
    const bool must_fit = x.is_weak() && IsInteger(dtype) && !IsBeforeNumpy2(5);
    return Stretch(Read(trace, must_fit ? x : ToArray(trace, x), dtype), shape);
  };
  const Value chosen = Stretch(Read(trace, condition, DType::kBool), shape);
  const Value first = choice(yes);
  const Value value = Select(chosen, first, choice(no));
  return ArrayFromValue(trace, value, shape, IterationOrder(trace, operands, Rank(shape)));
}

}  // namespace suture::numpy
