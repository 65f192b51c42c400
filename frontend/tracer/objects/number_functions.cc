// Models the builtins and the methods of numbers, on those that the graph computes.
#include <algorithm>

#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/math_functions.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/state/models.h"
#include "ir/arrays/bit_formulas.h"
#include "ir/arrays/formulas.h"

namespace suture {
namespace {

Model ToInteger(Op rounding) {
  return WithArity(1, [rounding](Trace& trace, const Arguments& arguments) -> Object* {
    // An int is returned as it is, so that a size stays symbolic.
    if (TypeOf(trace, arguments[0]) == &PyLong_Type) return arguments[0];
    const std::optional<Value> x = IsData(trace, arguments[0]) ? ScalarValue(trace, arguments[0]) : std::nullopt;
    if (!x || IsComplex(x->dtype())) return nullptr;
    if (x->dtype() == DType::kBool) return trace.objects.Int(trace.values.BindSize(*x, {0, 1}, 1));
    if (!IsFloat(x->dtype())) return trace.values.Item(*x);
    const Value wide = Cast(*x, DType::kF64);
    trace.exits.Check(Abs(wide) < 0x1p60);
    return trace.objects.Int(trace.values.BindSize(Apply(rounding, {wide}), kAnyInteger, 1));
  });
}

// Rounding is not defined for every array or NumPy scalar that `int` takes.
Model ForScalars(Model model, bool (*takes)(DType)) {
  return WithArity(1, [model = std::move(model), takes](Trace& trace, const Arguments& arguments) {
    const std::optional<DType> dtype = DTypeOfScalarType(TypeOf(trace, arguments[0]));
    return (dtype ? takes(*dtype) : IsPythonNumber(trace, arguments[0])) ? model(trace, arguments) : nullptr;
  });
}

Model Extreme(SymInt (*pick)(const SymInt&, const SymInt&)) {
  return [pick](Trace& trace, const Arguments& arguments) -> Object* {
    const auto is_int = [&](Object* x) { return TypeOf(trace, x) == &PyLong_Type && IsModerate(x) && !IsWide(x); };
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

// Python's floats round their exact decimal expansion, whereas NumPy's scalars scale, as `np.round` does.
Object* RoundWithDigits(Trace& trace, Object* number, Object* digits) {
  constexpr int64_t kMostExactPowerOfTen = 22;
  if (!number->is_data() || digits->is_data() || TypeOf(trace, digits) != &PyLong_Type || !IsModerate(digits))
    return nullptr;
  if (const std::optional<DType> dtype = DTypeOfScalarType(TypeOf(trace, number)))
    return IsInteger(*dtype) || IsFloat(*dtype)
               ? Call(trace, trace.objects.Constant(Import("numpy.round")), {{number, digits}})
               : nullptr;
  const int64_t count = PyLong_AsLongLong(Fix(trace, digits));
  if (number->type == &PyLong_Type) return count >= 0 ? number : nullptr;
  if (number->type != &PyFloat_Type || std::abs(count) > kMostExactPowerOfTen) return nullptr;
  return trace.values.Item(Checked(trace, RoundToDigits(trace.values.NumberValue(number), static_cast<int>(count))));
}

Object* Round(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> matched = Match(arguments, {"number", "ndigits="});
  if (!matched) return nullptr;
  Object* number = (*matched)[0];
  Object* digits = (*matched)[1];
  if (digits != nullptr && !IsNone(trace, digits)) return RoundWithDigits(trace, number, digits);
  return ForScalars(ToInteger(Op::kRint), [](DType dtype) { return dtype != DType::kBool; })(trace, {{number}});
}

// Makes a model for a method of ints that gives a count of bits. `count` gets the magnitude, as a u64.
Model BitCount(Value (*count)(Value)) {
  return WithArity(1, [count](Trace& trace, const Arguments& arguments) -> Object* {
    if (!IsComputedNumber(arguments[0])) return nullptr;
    const Value magnitude = Cast(Abs(ExactValue(trace, arguments[0])), DType::kU64);
    return trace.objects.Int(trace.values.BindSize(count(magnitude), {0, 64}, 1));
  });
}

Value BitLength(Value x) {
  for (int places = 1; places < 64; places *= 2) x = x | Apply(Op::kShiftRight, {x, Like(x, places)});
  return CountOnes(x);
}

}  // namespace

void AddNumberModels(ModelTable& table) {
  AddMathModels(table);
  table.Add("builtins.float", OnReals(1, [](Trace& trace, Values x) { return trace.values.Item(x[0]); }));
  table.Add("builtins.complex", [](Trace& trace, const Arguments& arguments) {
    const Model of_one = OnComplex([](Trace& trace, Value z) { return trace.values.Item(z); });
    const Model of_two = OnReals(2, [](Trace& trace, Values x) { return trace.values.Item(Complex(x[0], x[1])); });
    return (arguments.size() == 1 ? of_one : of_two)(trace, arguments);
  });
  table.Add("builtins.complex.conjugate",
            OnComplex([](Trace& trace, Value z) { return trace.values.Item(Conjugate(z)); }));
  table.Add("builtins.float.is_integer", OnReals(1, [](Trace& trace, Values x) {
              return trace.values.Item(IsFinite(x[0]) & (Apply(Op::kFloor, {x[0]}) == x[0]));
            }));
  table.Add("builtins.int.bit_length", BitCount(BitLength));
  table.Add("builtins.int.bit_count", BitCount(CountOnes));
  table.Add("builtins.int", ToInteger(Op::kTrunc));
  table.Add("builtins.round", Round);
  table.Add("math.trunc", ForScalars(ToInteger(Op::kTrunc), [](DType dtype) { return dtype == DType::kF64; }));
  // These take any other scalar by way of a float, which is exact unless it is an integer of 64 bits.
  const auto fits_float = [](DType dtype) { return IsFloat(dtype) || ByteSize(dtype) < 8; };
  table.Add("math.floor", ForScalars(ToInteger(Op::kFloor), fits_float));
  table.Add("math.ceil", ForScalars(ToInteger(Op::kCeil), fits_float));
  table.Add("operator.index", WithArity(1, Index));
  table.Add("builtins.divmod", WithArity(2, DivMod));
  table.Add("builtins.min", Extreme(Min));
  table.Add("builtins.max", Extreme(Max));
  table.Add(Prelude("control.check"), CheckModel);
}

}  // namespace suture
