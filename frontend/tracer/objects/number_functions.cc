// Models builtins and the functions of `math` on numbers that the graph computes.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/state/models.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/strict_form.h"

namespace suture {
namespace {

// Returns the value of a Python number, a NumPy scalar or an array of rank 0, unless it is complex.
std::optional<Value> RealValue(Trace& trace, Object* object) {
  const ArrayValue* array = trace.values.AsArray(object);
  if (array != nullptr ? array->array.rank() != 0 : !IsPythonNumber(trace, object) && !DTypeOfScalarType(object->type))
    return std::nullopt;
  const Value value = trace.values.NumberValue(object);
  return IsComplex(value.dtype()) ? std::nullopt : std::optional(value);
}

// Makes a model for `count` real numbers, of which the graph computes at least one.
template <typename Function>
Model OnReals(size_t count, Function function) {
  return WithArity(count, [function](Trace& trace, const Arguments& arguments) -> Object* {
    const auto is_data = [&](Object* x) { return trace.values.AsArray(x) != nullptr || x->is_data(); };
    if (std::ranges::none_of(arguments.positional, is_data)) return nullptr;
    std::vector<Value> values;
    for (Object* argument : arguments.positional) {
      const std::optional<Value> value = RealValue(trace, argument);
      if (!value) return nullptr;
      values.push_back(*value);
    }
    return function(trace, values.front(), values.back());
  });
}

Value ToFloat(Value x) { return Cast(x, DType::kF64); }

Model ToInteger(Op rounding) {
  const Model model = OnReals(1, [rounding](Trace& trace, Value x, Value) -> Object* {
    if (x.dtype() == DType::kBool) return trace.objects.Int(trace.values.BindSize(x, {0, 1}, 1));
    if (!IsFloat(x.dtype())) return trace.values.Item(x);
    trace.exits.Check(Abs(ToFloat(x)) < 0x1p60);
    return trace.objects.Int(trace.values.BindSize(Apply(rounding, {ToFloat(x)}), kAnyInteger, 1));
  });
  return [model](Trace& trace, const Arguments& arguments) {
    // An int is returned as it is, so that a size stays symbolic.
    const bool is_int =
        arguments.size() == 1 && arguments.keywords.empty() && TypeOf(trace, arguments[0]) == &PyLong_Type;
    return is_int ? arguments[0] : model(trace, arguments);
  };
}

// `round` and `math.trunc` are not defined for every array or NumPy scalar that `int` takes.
Model ForFloats(Model model) {
  return WithArity(1, [model = std::move(model)](Trace& trace, const Arguments& arguments) {
    return IsInstance(trace, arguments[0], &PyFloat_Type) || IsPythonNumber(trace, arguments[0])
               ? model(trace, arguments)
               : nullptr;
  });
}

Model Extreme(SymInt (*pick)(const SymInt&, const SymInt&)) {
  return [pick](Trace& trace, const Arguments& arguments) -> Object* {
    const auto is_int = [&](Object* x) { return TypeOf(trace, x) == &PyLong_Type && IsModerate(x); };
    if (arguments.size() < 2 || !arguments.keywords.empty() ||
        std::ranges::none_of(arguments.positional, IsComputedNumber) ||
        !std::ranges::all_of(arguments.positional, is_int)) {
      return nullptr;
    }
    SymInt best = *trace.values.AsSize(arguments[0]);
    for (Object* argument : arguments.positional) best = pick(best, *trace.values.AsSize(argument));
    return trace.objects.Int(best);
  };
}

Object* Index(Trace& trace, const Arguments& arguments) {
  if (TypeOf(trace, arguments[0]) == &PyLong_Type) return arguments[0];
  const std::optional<SymInt> size = arguments[0]->is_data() ? trace.values.AsSize(arguments[0]) : std::nullopt;
  return size ? trace.objects.Int(*size) : nullptr;
}

Object* DivMod(Trace& trace, const Arguments& arguments) {
  const auto is_number = [&](Object* x) { return IsPythonNumber(trace, x); };
  if (std::ranges::none_of(arguments.positional, IsComputedNumber) ||
      !std::ranges::all_of(arguments.positional, is_number))
    return nullptr;
  Object* quotient = trace.folder.Fold(Operation::kFloorDivide, arguments.positional);
  return trace.objects.Tuple({quotient, trace.folder.Fold(Operation::kRemainder, arguments.positional)});
}

// Models `suture.check` on a bool that the graph computes. Any other condition is left to the Python function.
Object* CheckModel(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> matched = Match(arguments, {"condition", "message="});
  const Number* computed = matched ? (*matched)[0]->As<Number>() : nullptr;
  if (computed == nullptr || (*matched)[0]->type != &PyBool_Type) return nullptr;
  if (!computed->fact) {
    trace.exits.Check(*computed->value);
  } else if (!trace.shapes().Expect(*computed->fact)) {
    StopAtError("`suture.check`");
  }
  return trace.objects.None();
}

// A number as the unevaluated sum of two floats.
struct DoubleDouble {
  Value high;
  Value low;
};

// Squares `x` by Dekker's product, which is exact unless it overflows or underflows.
DoubleDouble ExactSquare(Value x) {
  const Value spread = x * (0x1p27 + 1);
  const Value head = spread - (spread - x);
  const Value tail = x - head;
  const Value square = x * x;
  return {square, ((head * head - square) + 2 * head * tail) + tail * tail};
}

// CPython has a `hypot` of its own, which rounds correctly except extremely near a tie. This corrects a square root by
// one step of Newton's method, and leaves such ties, and operands whose squares leave the normal range, to CPython.
Object* Hypotenuse(Trace& trace, Value x, Value y) {
  const Value larger = Maximum(Abs(ToFloat(x)), Abs(ToFloat(y)));
  const DoubleDouble a = ExactSquare(larger);
  const DoubleDouble b = ExactSquare(Minimum(Abs(ToFloat(x)), Abs(ToFloat(y))));
  const Value sum = a.high + b.high;
  const Value root = Sqrt(sum);
  const DoubleDouble c = ExactSquare(root);
  const Value excess = (sum - c.high) + (((a.high - sum) + b.high) + (a.low + b.low - c.low));
  const Value step = excess / Select(root == 0, Like(root, 1), 2 * root);
  const Value is_in_range = ((larger > 0x1p-400) & (larger < 0x1p400)) | (larger == 0);
  trace.exits.Check(is_in_range & (root + step * (1 - 0x1p-36) == root + step * (1 + 0x1p-36)));
  return trace.values.Item(root + step);
}

// Python raises only where the result would not be finite.
constexpr Op kMathFunctions[] = {Op::kSqrt,  Op::kExp,   Op::kExp2,  Op::kExpm1, Op::kLog,  Op::kLog2,
                                 Op::kLog10, Op::kLog1p, Op::kSin,   Op::kCos,   Op::kTan,  Op::kAsin,
                                 Op::kAcos,  Op::kAtan,  Op::kAtan2, Op::kSinh,  Op::kCosh, Op::kTanh,
                                 Op::kAsinh, Op::kAcosh, Op::kAtanh, Op::kCbrt,  Op::kPow,  Op::kCopySign};

}  // namespace

void AddNumberModels(ModelTable& table) {
  for (Op op : kMathFunctions) {
    table.Add(absl::StrCat("math.", std::string(Info(op).name)),
              OnReals(Info(op).arity, [op](Trace& trace, Value x, Value y) {
                const Value result =
                    Strict(Info(op).arity == 1 ? Apply(op, {ToFloat(x)}) : Apply(op, {ToFloat(x), ToFloat(y)}));
                trace.exits.Check(op == Op::kSqrt ? ~(ToFloat(x) < 0) : IsFinite(result));
                return trace.values.Item(result);
              }));
  }
  table.Add("math.hypot", OnReals(2, Hypotenuse));
  const std::pair<const char*, Value (*)(Value)> total_functions[] = {{"builtins.float", ToFloat},
                                                                      {"math.fabs", Abs},
                                                                      {"math.isnan", IsNan},
                                                                      {"math.isinf", IsInfinite},
                                                                      {"math.isfinite", IsFinite}};
  for (const auto& [path, function] : total_functions) {
    table.Add(path, OnReals(1, [formula = function](Trace& trace, Value x, Value) {
                return trace.values.Item(formula(ToFloat(x)));
              }));
  }
  table.Add("builtins.complex", OnReals(2, [](Trace& trace, Value x, Value y) {
              return trace.values.Item(Complex(ToFloat(x), ToFloat(y)));
            }));
  table.Add("builtins.int", ToInteger(Op::kTrunc));
  table.Add("builtins.round", ForFloats(ToInteger(Op::kRint)));
  table.Add("math.trunc", ForFloats(ToInteger(Op::kTrunc)));
  table.Add("math.floor", ForFloats(ToInteger(Op::kFloor)));
  table.Add("math.ceil", ForFloats(ToInteger(Op::kCeil)));
  table.Add("operator.index", WithArity(1, Index));
  table.Add("builtins.divmod", WithArity(2, DivMod));
  table.Add("builtins.min", Extreme(Min));
  table.Add("builtins.max", Extreme(Max));
  table.Add(Prelude("control.check"), CheckModel);
}

}  // namespace suture
