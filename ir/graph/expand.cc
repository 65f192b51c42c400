#include "ir/graph/expand.h"

#include <limits>
#include <utility>

#include "ir/graph/complex.h"

namespace suture {
namespace {

// Widens the operands and rounds the result, so a reduction or a matrix product rounds only once, at its end.
Value InComputeType(Builder& builder, const Node& node) {
  Node wide = node;
  for (NodeId& arg : wide.args) arg = Widen(Value(builder, arg)).id();
  return Cast(builder.Add(std::move(wide)), node.dtype);
}

Value CastComplex(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (dtype == DType::kBool) return (Real(x) != 0) | (Imag(x) != 0);
  const Value real = Cast(Real(x), PartType(dtype));
  if (!IsComplex(dtype)) return real;
  return Complex(real, IsComplex(x.dtype()) ? Cast(Imag(x), real.dtype()) : Like(real, 0));
}

// Compares the real parts first, and then the imaginary parts. An element with a NaN wins.
Value ComplexExtreme(Op op, Value z, const Axes& axes) {
  const Shape shape = z.shape();
  const Value has_nan = Apply(Op::kNotEqual, {z, z});
  const Value key = Select(has_nan, Like(Real(z), std::numeric_limits<double>::quiet_NaN()), Real(z));
  const Value wins = has_nan | (key == Unreduce(Reduce(op, key, axes), shape, axes));
  const Value loser = z.builder().Constant(key.dtype(), Identity(op, key.dtype()));
  return Complex(Reduce(op, Select(wins, Real(z), loser), axes), Reduce(op, Select(wins, Imag(z), loser), axes));
}

Value ComplexMatmul(Value a, Value b) {
  const auto times = [](Value left, Value right) { return Apply(Op::kMatmul, {left, right}); };
  const Value real_real = times(Real(a), Real(b));
  const Value imag_imag = times(Imag(a), Imag(b));
  const Value real_imag = times(Real(a), Imag(b));
  const Value imag_real = times(Imag(a), Real(b));
  return Complex(real_real - imag_imag, real_imag + imag_real);
}

Value OnParts(Builder& builder, const Node& node) {
  const Value first(builder, node.args.front());
  const Value last(builder, node.args.back());
  switch (node.op) {
    case Op::kCast: return CastComplex(first, node.dtype);
    case Op::kSelect: {
      const Value yes(builder, node.args[1]);
      return Complex(Select(first, Real(yes), Real(last)), Select(first, Imag(yes), Imag(last)));
    }
    case Op::kSum: return Complex(Reduce(Op::kSum, Real(first), node.axes), Reduce(Op::kSum, Imag(first), node.axes));
    case Op::kMax:
    case Op::kMin: return ComplexExtreme(node.op, first, node.axes);
    case Op::kMatmul: return ComplexMatmul(first, last);
    default: return ApplyToComplex(node.op, first, last);
  }
}

}  // namespace

Value Expand(Builder& builder, const Node& node) {
  const bool is_complex = IsComplex(node.dtype) || IsComplex(builder.graph()[node.args.back()].dtype);
  return Broadcast(is_complex ? OnParts(builder, node) : InComputeType(builder, node), node.shape);
}

}  // namespace suture
