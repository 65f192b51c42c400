// Gives operators custom derivatives, by means of *surrogates*.
//
// A surrogate is an expression with the wanted derivative, which the reverse-mode pass differentiates in place of the
// operator's formula. Most are linear in the operand, and stop the gradient of their coefficients with Hold.
#include <algorithm>
#include <numbers>

#include "frontend/ops/torch/lowering.h"
#include "frontend/python/prelude.h"
#include "ir/arrays/formulas.h"

namespace suture::torch {
namespace {

using Operands = absl::Span<const Value>;

Value Sigmoid(Value x) { return 1 / (1 + Exp(-x)); }
Value Sloped(Value x, Value slope) { return x * Hold(slope); }
Value Flat(Value x) { return Apply(Op::kFloor, {x}); }
Value Only(Value condition, Value x) { return Select(condition, x, Like(x, 0)); }

Value Halved(Value condition, Value x) { return Sloped(x, Select(condition, Like(x, 0.5), Like(x, 1))); }

// Before PyTorch 2.14, an operand that lies on a bound gets all of the gradient.
Value ClampInclusively(const OperatorCall& call, Operands x) {
  if (x.size() == 2) {
    const Value is_inside = call.Has("min") ? x[0] >= x[1] : x[0] <= x[1];
    return Select(is_inside, x[0], Only(call.Has("min") ? x[0] < x[1] : x[0] > x[1], x[1]));
  }
  const Value outside = Select((x[0] > x[2]) | (x[2] < x[1]), x[2], Only((x[0] < x[1]) & (x[1] < x[2]), x[1]));
  return Select((x[0] >= x[1]) & (x[0] <= x[2]), x[0], outside);
}

// From 2.14 on it gets none if the bounds are numbers, and shares the gradient with a bound that is a tensor.
Value ClampStrictly(const OperatorCall& call, Operands x, Value y) {
  const bool has_min = call.Has("min");
  if (call.OperandAt(has_min ? "min" : "max").tensor == nullptr) {
    const Value is_within_first = has_min ? x[0] > x[1] : x[0] < x[1];
    return Only(x.size() == 2 ? is_within_first : is_within_first & (x[0] < x[2]), x[0]);
  }
  if (x.size() == 2) return y;
  const Value on_low = (x[0] == x[1]) & (x[1] < x[2]);
  const Value on_high = (x[0] == x[2]) & (x[1] < x[2]);
  const Value own = Only(~((x[0] < x[1]) | (x[0] > x[2])), x[0]);
  const Value low = Only(on_low | ((x[0] < x[1]) & (x[1] <= x[2])), x[1]);
  const Value high = Only(on_high | (x[1] > x[2]) | ((x[0] > x[2]) & (x[1] <= x[2])), x[2]);
  return Halved(on_low | on_high, own + low + high);
}

Value ClampSurrogate(const OperatorCall& call, Operands x, Value y) {
  const Ref is_strict =
      Ref::Checked(PyObject_CallFunction(Import("suture._torch.version.has_changes_of"), "ii", 2, 14));
  if (is_strict.get() == Py_None) call.probes.tracking.BreakIfTracked("`clamp` in a preview of PyTorch 2.14");
  return is_strict.get() == Py_True ? ClampStrictly(call, x, y) : ClampInclusively(call, x);
}

// The formulas for these exponents would give other slopes than PyTorch's where the base is zero or infinite.
Value Raised(const OperatorCall& call, Operands x, Value y) {
  const Object* number = call.OperandAt("exponent").number;
  const double exponent = number != nullptr && number->is_fixed ? PyFloat_AsDouble(number->hint.get()) : 1;
  if (exponent == -2) return Sloped(x[0], -2 * (y / x[0]));
  if (exponent == -0.5) return Sloped(x[0], Only(~IsInfinite(x[0]), -0.5 * (y / x[0])));
  return exponent == 1.5 ? Sloped(x[0], 1.5 * Sqrt(x[0])) : y;
}

Value ApproximateGelu(Value x) {
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Value gate = Apply(Op::kTanh, {kScale * (x + kCubic * (x * x * x))});
  return Sloped(x, 0.5 * (1 + gate) + 0.5 * x * (1 - gate * gate) * (kScale * (1 + 3 * kCubic * (x * x))));
}

Value GeluSurrogate(const OperatorCall& call, Operands x, Value /*y*/) {
  if (call.Text("approximate") != "none") return ApproximateGelu(x[0]);
  constexpr double kHalfRoot = std::numbers::sqrt2 / 2;
  const Value density = Exp(x[0] * x[0] * -0.5) * (std::numbers::inv_sqrtpi * kHalfRoot);
  return Sloped(x[0], 0.5 * (1 + Apply(Op::kErf, {x[0] * kHalfRoot})) + x[0] * density);
}

Value EluSurrogate(const OperatorCall& call, Operands x, Value y) {
  const auto number = [&](const char* name) { return call.Number(name, y.dtype()); };
  const Value below = number("input_scale") * number("alpha") * Exp(x[0] * number("input_scale"));
  return Sloped(x[0], Select(x[0] <= 0, below, Like(y, 1)) * number("scale"));
}

Value Mish(const OperatorCall&, Operands x, Value /*y*/) {
  const Value gate = Apply(Op::kTanh, {Apply(Op::kLog1p, {Exp(x[0])})});
  return Sloped(x[0], gate + x[0] * Sigmoid(x[0]) * (1 - gate * gate));
}

Value SoftplusSurrogate(const OperatorCall& call, Operands x, Value y) {
  const Value scaled = x[0] * call.Number("beta", y.dtype());
  return Sloped(x[0], Select(scaled > call.Number("threshold", y.dtype()), Like(y, 1), Sigmoid(scaled)));
}

#define SUTURE_SURROGATE(expression) \
  [](const OperatorCall&, Operands x, [[maybe_unused]] Value y) { return expression; }

constexpr std::pair<std::string_view, Value (*)(const OperatorCall&, Operands x, Value y)> kSurrogates[] = {
    {"relu", SUTURE_SURROGATE(Select(y <= 0, Like(y, 0), x[0]))},
    {"clamp", ClampSurrogate},
    {"clamp_min", ClampSurrogate},
    {"clamp_max", ClampSurrogate},
    {"pow", Raised},
    {"floor_divide", SUTURE_SURROGATE(Flat(x[0]) + Flat(x[1]))},
    {"remainder", SUTURE_SURROGATE(x[0] - Sloped(x[1], Detach(FloorDivide(x[0], x[1]))))},
    {"lerp", SUTURE_SURROGATE(Sloped(x[0], 1 - x[2]) + Sloped(x[1], x[2]) + Sloped(x[2], x[1] - x[0]))},
    {"rsqrt", SUTURE_SURROGATE(Sloped(x[0], y* y* y) * -0.5)},
    {"reciprocal", SUTURE_SURROGATE(Sloped(x[0], -(y* y)))},
    {"sigmoid", SUTURE_SURROGATE(Sloped(x[0], (1 - y) * y))},
    {"silu", SUTURE_SURROGATE(Sloped(x[0], Sigmoid(x[0]) * (1 + x[0] * (1 - Sigmoid(x[0])))))},
    {"gelu", GeluSurrogate},
    {"elu", EluSurrogate},
    {"mish", Mish},
    {"softplus", SoftplusSurrogate},
    {"hardsigmoid", SUTURE_SURROGATE(Only((x[0] > -3) & (x[0] < 3), x[0] * (1.0F / 6)))},
    {"hardswish", SUTURE_SURROGATE(Sloped(Only(~(x[0] <= -3), x[0]), Select(x[0] < 3, x[0] / 3 + 0.5, Like(y, 1))))},
    {"logaddexp", SUTURE_SURROGATE(Sloped(x[0], Sigmoid(x[0] - x[1])) + Sloped(x[1], Sigmoid(x[1] - x[0])))},
};

#undef SUTURE_SURROGATE

Value SpreadSum(Value x, const Axes& axes) { return Unreduce(Reduce(Op::kSum, x, axes), x.shape(), axes); }

// Derived and Held serve the decompositions that are written in Python.
Tensors Derived(const OperatorCall& call) {
  const Array& value = call.Layout("self").array;
  const Value surrogate = Convert(call.Read(call["surrogate"]), value.dtype());
  return {call.TensorFromValue(Derive(call.trace.arrays().Read(value), surrogate),
                               AxesByStride(call.shapes, value.shape, value.strides()))};
}

Tensors Held(const OperatorCall& call) {
  return {call.TensorFromValue(Hold(call.trace.arrays().Read(call.Layout("self").array)))};
}

}  // namespace

Value WithDerivative(const OperatorCall& call, std::string_view name, Operands x, Value y) {
  const auto* row = std::ranges::find_if(kSurrogates, [&](const auto& each) { return each.first == name; });
  return row != std::end(kSurrogates) && call.is_tracked() && IsFloat(y.dtype()) ? Derive(y, row->second(call, x, y))
                                                                                 : y;
}

Value AsSoftmax(Value x, Value y, const Axes& axes, bool is_logarithm) {
  const Value weights = Hold(is_logarithm ? Exp(y) : y);
  if (is_logarithm) return Derive(y, x - SpreadSum(weights * x, axes));
  const Value weighted = weights * x;
  return Derive(y, weighted - weights * SpreadSum(weighted, axes));
}

Value AsNormalized(Value x, Value y, Value scale, const Axes& axes) {
  const Shape shape = x.shape();
  SymInt count = 1;
  for (int axis : axes) count = count * shape[axis];
  const auto mean = [&](Value terms) {
    return Unreduce(Reduce(Op::kSum, terms, axes) * (1 / SizeValue(x.builder(), count, x.dtype())), shape, axes);
  };
  const Value scaled = Sloped(x, Unreduce(scale, shape, axes));
  return Derive(y, scaled - mean(scaled) - Sloped(mean(Sloped(scaled, y)), y));
}

void AddDerivatives(Rules& rules) { rules.insert({{"derive", Derived}, {"hold", Held}}); }

}  // namespace suture::torch
