// Lowers the elementwise operators.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

using Values = std::vector<Value>;  // They have the dtype that PyTorch computes in.
using Formula = Value (*)(const OperatorCall&, const Values&);

// Says which dtypes an operator takes, once its operands are promoted. kToFloat converts the others to floats.
enum class Domain : uint8_t { kAny, kNumbers, kFloats, kToFloat, kBits, kIntegers };
using enum Domain;

struct Row {
  const char* name;
  Domain domain;
  Formula formula;
  std::vector<const char*> operands = {"self", "other"};  // An overload may lack some of them.
  bool keeps_factor = false;  // A second operand of one element is not rounded to a 16-bit float.
};

DType Resolve(const OperatorCall& call, Domain domain, DType dtype) {
  if (domain == kToFloat) return IsFloat(dtype) ? dtype : call.probes.modes.default_dtype;
  Require(domain == kAny ||
          (IsFloat(dtype) ? domain <= kFloats : domain == kBits || (IsInteger(dtype) && domain != kFloats)));
  return dtype;
}

struct Iteration {
  Shape shape;
  Axes order;

  Value Stretch(Value value) const { return value.rank() == 0 ? value : Broadcast(value, shape); }
};

Iteration Iterate(const OperatorCall& call, const std::vector<Operand>& operands) {
  std::optional<Shape> shape = Shape();
  std::vector<Array> arrays;
  for (const Operand& operand : operands) {
    if (operand.tensor != nullptr)
      shape = BroadcastShapes(call.shapes, *shape, arrays.emplace_back(operand.tensor->array).shape);
    if (!shape) throw Unsupported();
  }
  // A number counts as a tensor if it is the other operand of a binary operator.
  const bool has_number = arrays.size() < operands.size() && call.Has("other");
  return {*shape, ElementwiseOrder(call.shapes, arrays, *shape, has_number)};
}

Value Raise(const OperatorCall& call, const Values& x);

Tensors ApplyRow(const OperatorCall& call, const Row& row) {
  std::vector<Operand> operands;
  for (const char* name : row.operands) {
    if (call.Has(name)) operands.push_back(call.OperandAt(name));
  }
  const DType dtype = Resolve(call, row.domain, ResultType(call, operands));
  Iteration iteration = Iterate(call, operands);
  if (row.formula == Raise && operands[0].tensor == nullptr) iteration.order = AllAxes(Rank(iteration.shape));
  const bool takes_bounds = row.operands.back() == std::string_view("max");
  Values values;
  for (const Operand& operand : operands) {
    const bool is_single = operand.tensor == nullptr || ElementCount(operand.tensor->array.shape) == 1;
    const bool is_kept = row.keeps_factor && values.size() == 1 && is_single;
    values.push_back(iteration.Stretch(Widen(call.Read(operand, is_kept ? ComputeType(dtype) : dtype, takes_bounds))));
  }
  const Value result = WithDerivative(call, row.name, values, row.formula(call, values));
  return {call.TensorFromValue(
      Broadcast(result.dtype() == DType::kBool ? result : Cast(result, dtype), iteration.shape), iteration.order)};
}

Tensors Where(const OperatorCall& call) {
  const std::vector<Operand> operands = {call.OperandAt("condition"), call.OperandAt("self"), call.OperandAt("other")};
  Require(operands[0].dtype == DType::kBool);
  const DType dtype = ResultType(call, {operands[1], operands[2]});
  const Iteration iteration = Iterate(call, operands);
  const auto read = [&](int i) {
    return iteration.Stretch(call.Read(operands[i], i == 0 ? DType::kBool : dtype, true));
  };
  return {call.TensorFromValue(Broadcast(Apply(Op::kSelect, {read(0), read(1), read(2)}), iteration.shape),
                               iteration.order)};
}

template <Op kOp>
Value Unary(const OperatorCall&, const Values& x) {
  return Apply(kOp, {x[0]});
}
template <Op kOp, int kFirst = 0>
Value Binary(const OperatorCall&, const Values& x) {
  return Apply(kOp, {x[kFirst], x[1 - kFirst]});
}
template <Op kOp>
Value Logical(const OperatorCall&, const Values& x) {
  return Apply(kOp, {Truth(x[0]), Truth(x[1])});
}

template <Op kOp>
Value Rounded(const OperatorCall& call, const Values& x) {
  Require(!call.Has("decimals"));
  return IsFloat(x[0].dtype()) ? Apply(kOp, {x[0]}) : x[0];
}

Value Parameter(const OperatorCall& call, const char* name, Value like) {
  Require(CanCast(call.OperandAt(name).dtype, like.dtype()));
  return call.Number(name, like.dtype());
}

Value Scaled(const OperatorCall& call, const char* factor, Value x) {
  if (call.Is(factor, 1) && (!call.Has(factor) || CanCast(call.OperandAt(factor).dtype, x.dtype()))) return x;
  Require(x.dtype() != DType::kBool);
  return Parameter(call, factor, x) * x;
}

Value Add(const OperatorCall& call, const Values& x) {
  if (x[0].dtype() != DType::kBool) return x[0] + Scaled(call, "alpha", x[1]);
  Require(call.Is("alpha", 1));
  return x[0] | x[1];
}

template <int kFirst>
Value Subtract(const OperatorCall& call, const Values& x) {
  Require(call.OperandAt("self").dtype != DType::kBool && call.OperandAt("other").dtype != DType::kBool);
  return x[kFirst] - Scaled(call, "alpha", x[1 - kFirst]);
}

// PyTorch raises for an integer zero, and rounds after each step on 16-bit floats.
Value Divisor(const OperatorCall& call, const Values& x) {
  Require(!IsNarrowFloat(ResultType(call, {call.OperandAt("self"), call.OperandAt("other")})));
  if (IsInteger(x[1].dtype())) call.trace.exits.Check(Reduce(Op::kMin, x[1] != 0, AllAxes(x[1].rank())));
  return x[1];
}

Value DivideRounding(const OperatorCall& call, const Values& x) {
  const Value divisor = Divisor(call, x);
  if (call.Text("rounding_mode") != "trunc") return FloorDivide(x[0], divisor);
  return IsFloat(divisor.dtype()) ? Apply(Op::kTrunc, {x[0] / divisor}) : Apply(Op::kQuotient, {x[0], divisor});
}

Value Remainder(const OperatorCall& call, const Values& x) {
  const Value rest = Apply(Op::kRemainder, {x[0], Divisor(call, x)});
  return Select((rest != 0) & ((rest < 0) != (x[1] < 0)), rest + x[1], rest);
}

Value Raise(const OperatorCall& call, const Values& x) {
  Object* number = call.OperandAt("exponent").number;
  // The usual exponents are worth a guard.
  if (number != nullptr && !number->is_new && std::fabs(PyFloat_AsDouble(number->hint.get())) <= 4 &&
      std::fmod(PyFloat_AsDouble(number->hint.get()), 0.5) == 0)
    Fix(call.trace, number);
  if (number == nullptr || !number->is_fixed) {
    Require(IsFloat(x[0].dtype()));
    return Apply(Op::kPow, {x[0], x[1]});
  }
  const double exponent = PyFloat_AsDouble(number->hint.get());
  Require(IsFloat(x[0].dtype()) || exponent >= 0);
  if (exponent == 0.5 || exponent == -0.5) return exponent > 0 ? Sqrt(x[0]) : 1 / Sqrt(x[0]);
  if (exponent == -2) return 1 / (x[0] * x[0]);
  return exponent == 2 ? x[0] * x[0] : Power(x[0], x[1].AsConstant() ? x[1] : Like(x[0], exponent));
}

// A tie keeps `x`, and so the sign of its zero.
Value AtLeast(Value x, Value bound) { return Maximum(bound, x); }
Value AtMost(Value x, Value bound) { return Minimum(bound, x); }

Value Clamp(const OperatorCall& call, const Values& x) {
  Require(x.size() > 1 && call.OperandAt("self").dtype != DType::kBool);
  const Value raised = call.Has("min") ? AtLeast(x[0], x[1]) : x[0];
  return call.Has("max") ? AtMost(raised, x.back()) : raised;
}

Value Tanh(Value x) { return Apply(Op::kTanh, {x}); }
Value Softplus(Value x) { return Apply(Op::kLog1p, {Exp(x)}); }
Value Ramp(Value x) { return AtMost(AtLeast(x + 3, Like(x, 0)), Like(x, 6)); }

Value Gelu(const OperatorCall& call, const Values& operands) {
  const Value x = operands[0];
  if (call.Text("approximate") == "none") return x * 0.5 * (1 + Apply(Op::kErf, {x * (std::numbers::sqrt2 / 2)}));
  Require(call.Text("approximate") == "tanh");
  return x * 0.5 * (1 + Tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * (x * x * x))));
}

Value Elu(const OperatorCall& call, const Values& x) {
  const Value scale = Parameter(call, "scale", x[0]);
  const Value negative =
      Apply(Op::kExpm1, {Scaled(call, "input_scale", x[0])}) * (Parameter(call, "alpha", scale) * scale);
  return Select(x[0] < 0, negative, x[0] * scale);
}

Value Interpolate(const OperatorCall& call, const Values& x) {
  const DType dtype = call.OperandAt("self").dtype;
  const Operand weight = call.OperandAt("weight");
  Require(call.OperandAt("end").dtype == dtype && (weight.tensor == nullptr || weight.dtype == dtype) &&
          !IsNarrowFloat(dtype) && IsFloat(dtype));
  return Select(Abs(x[2]) < 0.5, x[0] + x[2] * (x[1] - x[0]), x[1] - (x[1] - x[0]) * (1 - x[2]));
}

#define SUTURE_FORMULA(expression) []([[maybe_unused]] const OperatorCall& call, const Values& x) { return expression; }

std::vector<Row> Rows() {
  const std::vector<const char*> pair = {"self", "other"};
  const std::vector<const char*> bounds = {"self", "min", "max"};
  return {
      {"add", kAny, Add},
      {"sub", kNumbers, Subtract<0>},
      {"rsub", kNumbers, Subtract<1>},
      {"mul", kAny, SUTURE_FORMULA(x[0].dtype() == DType::kBool ? x[0] & x[1] : x[0] * x[1]), pair, true},
      {"div", kToFloat, Binary<Op::kDiv>, pair, true},
      {"floor_divide", kNumbers, DivideRounding},
      {"remainder", kNumbers, Remainder},
      {"fmod", kNumbers, SUTURE_FORMULA(Apply(Op::kRemainder, {x[0], Divisor(call, x)}))},
      {"pow", kNumbers, Raise, {"self", "exponent"}},
      {"addcmul", kFloats, SUTURE_FORMULA(x[0] + Scaled(call, "value", x[1]) * x[2]), {"self", "tensor1", "tensor2"}},
      {"addcdiv", kFloats, SUTURE_FORMULA(x[0] + Scaled(call, "value", x[1]) / x[2]), {"self", "tensor1", "tensor2"}},
      {"lerp", kFloats, Interpolate, {"self", "end", "weight"}},
      {"neg", kNumbers, Unary<Op::kNeg>},
      {"abs", kNumbers, Unary<Op::kAbs>},
      {"sign", kNumbers, SUTURE_FORMULA(Cast(x[0] > 0, x[0].dtype()) - Cast(x[0] < 0, x[0].dtype()))},
      {"maximum", kAny, Binary<Op::kMaximum>},
      {"minimum", kAny, Binary<Op::kMinimum>},
      {"clamp", kNumbers, Clamp, bounds},
      {"clamp_min", kNumbers, Clamp, bounds},
      {"clamp_max", kNumbers, Clamp, bounds},
      {"floor", kNumbers, Rounded<Op::kFloor>},
      {"ceil", kNumbers, Rounded<Op::kCeil>},
      {"trunc", kNumbers, Rounded<Op::kTrunc>},
      {"round", kNumbers, Rounded<Op::kRint>},
      {"frac", kFloats, SUTURE_FORMULA(x[0] - Apply(Op::kTrunc, {x[0]}))},

      {"eq", kAny, Binary<Op::kEqual>},
      {"ne", kAny, Binary<Op::kNotEqual>},
      {"lt", kAny, Binary<Op::kLess>},
      {"le", kAny, Binary<Op::kLessEqual>},
      {"gt", kAny, Binary<Op::kLess, 1>},
      {"ge", kAny, Binary<Op::kLessEqual, 1>},
      {"isnan", kAny, SUTURE_FORMULA(IsNan(x[0]))},
      {"isinf", kAny, SUTURE_FORMULA(IsInfinite(x[0]))},
      {"logical_and", kAny, Logical<Op::kAnd>},
      {"logical_or", kAny, Logical<Op::kOr>},
      {"logical_xor", kAny, Logical<Op::kXor>},
      {"logical_not", kAny, SUTURE_FORMULA(~Truth(x[0]))},
      {"bitwise_and", kBits, Binary<Op::kAnd>},
      {"bitwise_or", kBits, Binary<Op::kOr>},
      {"bitwise_xor", kBits, Binary<Op::kXor>},
      {"bitwise_not", kBits, Unary<Op::kNot>},
      {"bitwise_left_shift", kIntegers, Binary<Op::kShiftLeft>},
      {"bitwise_right_shift", kIntegers, Binary<Op::kShiftRight>},
      {"__lshift__", kIntegers, Binary<Op::kShiftLeft>},
      {"__rshift__", kIntegers, Binary<Op::kShiftRight>},

      {"reciprocal", kToFloat, SUTURE_FORMULA(1 / x[0])},
      {"sqrt", kToFloat, Unary<Op::kSqrt>},
      {"rsqrt", kToFloat, SUTURE_FORMULA(1 / Sqrt(x[0]))},
      {"exp", kToFloat, Unary<Op::kExp>},
      {"exp2", kToFloat, Unary<Op::kExp2>},
      {"expm1", kToFloat, Unary<Op::kExpm1>},
      {"log", kToFloat, Unary<Op::kLog>},
      {"log2", kToFloat, Unary<Op::kLog2>},
      {"log10", kToFloat, Unary<Op::kLog10>},
      {"log1p", kToFloat, Unary<Op::kLog1p>},
      {"sin", kToFloat, Unary<Op::kSin>},
      {"cos", kToFloat, Unary<Op::kCos>},
      {"tan", kToFloat, Unary<Op::kTan>},
      {"asin", kToFloat, Unary<Op::kAsin>},
      {"acos", kToFloat, Unary<Op::kAcos>},
      {"atan", kToFloat, Unary<Op::kAtan>},
      {"sinh", kToFloat, Unary<Op::kSinh>},
      {"cosh", kToFloat, Unary<Op::kCosh>},
      {"tanh", kToFloat, Unary<Op::kTanh>},
      {"asinh", kToFloat, Unary<Op::kAsinh>},
      {"acosh", kToFloat, Unary<Op::kAcosh>},
      {"atanh", kToFloat, Unary<Op::kAtanh>},
      {"erf", kToFloat, Unary<Op::kErf>},
      {"atan2", kToFloat, Binary<Op::kAtan2>},
      {"copysign", kToFloat, Binary<Op::kCopySign>},
      {"hypot", kFloats, Binary<Op::kHypot>},
      {"logaddexp", kFloats, SUTURE_FORMULA(LogAddExp(x[0], x[1]))},

      {"relu", kNumbers, SUTURE_FORMULA(AtLeast(x[0], Like(x[0], 0)))},
      {"sigmoid", kToFloat, SUTURE_FORMULA(1 / (1 + Exp(-x[0])))},
      {"silu", kFloats, SUTURE_FORMULA(x[0] / (1 + Exp(-x[0])))},
      {"gelu", kFloats, Gelu},
      {"elu", kFloats, Elu},
      {"mish", kFloats, SUTURE_FORMULA(x[0] * Tanh(Softplus(x[0])))},
      {"hardsigmoid", kFloats, SUTURE_FORMULA(Ramp(x[0]) / 6)},
      {"hardswish", kFloats, SUTURE_FORMULA(x[0] * Ramp(x[0]) / 6)},
      {"leaky_relu", kFloats, SUTURE_FORMULA(Select(x[0] > 0, x[0], Scaled(call, "negative_slope", x[0])))},
      {"softplus", kFloats,
       [](const OperatorCall& call, const Values& x) {
         const Value beta = Parameter(call, "beta", x[0]);
         return Select(x[0] * beta > Parameter(call, "threshold", beta), x[0], Softplus(x[0] * beta) / beta);
       }},
  };
}

#undef SUTURE_FORMULA

}  // namespace

void AddPointwise(Rules& rules) {
  for (Row& row : Rows()) {
    const char* name = row.name;
    rules[name] = [row = std::move(row)](const OperatorCall& call) { return ApplyRow(call, row); };
  }
  for (const char* name : {"div.Tensor_mode", "div.Scalar_mode"}) {
    rules[name] = [exact = rules["div"], rounding = rules["floor_divide"]](const OperatorCall& call) {
      const std::string mode = call.Text("rounding_mode");
      Require(!call.Has("rounding_mode") || mode == "trunc" || mode == "floor");
      return mode.empty() ? exact(call) : rounding(call);
    };
  }
  rules["where.self"] = Where;
}

}  // namespace suture::torch
