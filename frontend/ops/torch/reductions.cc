// Lowers reductions and scans, and the softmaxes and norms that are built on them. Their results are row-major.
#include <algorithm>
#include <limits>

#include "frontend/ops/selection.h"
#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

class Reduction {
 public:
  Reduction(const OperatorCall& call, const Tensor& x, Axes axes)
      : call_(call), shape_(x.array.shape), axes_(std::move(axes)) {
    Require(IsOrdinary(x.array.dtype()));
    if (shape_.empty()) axes_.clear();
    std::ranges::sort(axes_);
  }
  // Reduces over `dim`, or over all axes if that is absent or empty.
  explicit Reduction(const OperatorCall& call) : Reduction(call, call["self"], AxesOf(call)) {}

  const Axes& axes() const { return axes_; }
  SymInt count() const {
    SymInt count = 1;
    for (int axis : axes_) count = count * shape_[axis];
    return count;
  }

  Value operator()(Op op, Value x) const { return ReduceUnderMask(call_.trace, op, x, axes_); }
  Value Mean(Value x) const { return (*this)(Op::kSum, x) / SizeValue(x.builder(), count(), x.dtype()); }
  Value Spread(Value reduced) const { return Unreduce(reduced, shape_, axes_); }

  Tensor Result(Value reduced, DType dtype, bool keeps_axes) const {
    Shape kept = shape_;
    for (int axis : axes_) kept[axis] = 1;
    return call_.TensorFromValue(Convert(keeps_axes ? Unreduce(reduced, kept, axes_) : reduced, dtype));
  }
  Tensor Result(Value reduced, DType dtype) const { return Result(reduced, dtype, call_.Flag("keepdim")); }

 private:
  static Axes AxesOf(const OperatorCall& call) {
    const int rank = call["self"].array.rank();
    const Axes axes = call.DistinctAxes("dim", rank);
    return axes.empty() ? AllAxes(rank) : axes;
  }

  const OperatorCall& call_;
  Shape shape_;
  Axes axes_;
};

// Converts the input to the dtype of the result, and then widens it to that of the accumulator.
Value Terms(const OperatorCall& call, DType dtype) {
  Require(IsOrdinary(dtype) && dtype != DType::kBool);
  return Widen(Convert(call.Read(call["self"]), dtype));
}

DType TotalType(const OperatorCall& call) {
  const DType own = call["self"].array.dtype();
  return call.DTypeOr(IsFloat(own) ? own : DType::kI64);
}

DType FloatType(const OperatorCall& call) {
  const DType dtype = call.DTypeOr(call["self"].array.dtype());
  Require(IsFloat(dtype));
  return dtype;
}

template <Op kOp>
Tensors Total(const OperatorCall& call) {
  const Reduction reduce(call);
  const Value total = reduce(kOp, Terms(call, TotalType(call)));
  // PyTorch picks one of several formulas for a product's gradient by the zeros in the whole tensor. They agree only
  // while the products are finite.
  if (kOp == Op::kProd && call.is_tracked())
    call.trace.exits.Check(Reduce(Op::kMin, IsFinite(total), AllAxes(total.rank())));
  return {reduce.Result(total, TotalType(call))};
}

Tensors Mean(const OperatorCall& call) {
  const Reduction reduce(call);
  return {reduce.Result(reduce.Mean(Terms(call, FloatType(call))), FloatType(call))};
}

template <Op kOp>
Tensors Quantifier(const OperatorCall& call) {
  Require(!call.Has("dim") || !call.Sizes("dim").empty());
  const Reduction reduce(call);
  const Value x = call.Read(call["self"]);
  return {reduce.Result(reduce(kOp, Truth(x)), x.dtype() == DType::kU8 ? DType::kU8 : DType::kBool)};
}

template <Op kOp, bool kValues, bool kPositions, bool kMultiplies = false>
Tensors Extreme(const OperatorCall& call) {
  const Reduction reduce(call);
  Require(ExpectNonEmpty(call.shapes, reduce.count()));
  const Value x = call.Read(call["self"]);
  Require(kValues || x.dtype() != DType::kBool);
  Tensors results;
  if (kValues) {
    Value extreme = reduce(kOp, Widen(x));
    // If indices are returned, a tie gives all the gradient to the element whose index is returned.
    if (kPositions && call.is_tracked() && x.rank() > 0) {
      const Value positions = x.builder().Index(x.shape(), AlongAxis(reduce.axes()[0], x.rank()));
      const Value is_named = positions == reduce.Spread(ArgExtreme(kOp, Widen(x), reduce.axes()));
      extreme = Derive(extreme, reduce(Op::kSum, Select(is_named, Widen(x), Like(extreme, 0))));
    } else if (kMultiplies && call.is_tracked()) {
      // PyTorch multiplies the gradient by a mask of the ties here, so one NaN element makes all gradients NaN.
      const Value mask = Cast(Widen(x) == reduce.Spread(extreme), extreme.dtype());
      extreme = Derive(extreme, reduce(Op::kSum, Widen(x) * mask) / reduce(Op::kSum, mask));
    }
    results.push_back(reduce.Result(extreme, x.dtype()));
  }
  if (kPositions) results.push_back(reduce.Result(ArgExtreme(kOp, Widen(x), reduce.axes()), DType::kI64));
  return results;
}

// PyTorch keeps a running mean, which stays finite where a sum of the terms would not. So the terms are also summed
// after scaling by a power of two, and that sum serves if the plain one has overflowed.
Value MeanWithoutOverflow(const Reduction& reduce, Value x) {
  constexpr double kSmall = 0x1p-48;  // No tensor has more than 2**48 elements.
  const Value plain = reduce.Mean(x);
  return Select(IsFinite(plain), plain, reduce.Mean(x * kSmall) / kSmall);
}

// Returns the variance, or its root, and the mean.
Tensors Moments(const OperatorCall& call) {
  const Reduction reduce(call);
  const DType dtype = FloatType(call);
  const double correction =
      call.Has("correction") ? PyFloat_AsDouble(Fix(call.trace, call.OperandAt("correction").number)) : 1;
  // With too few elements PyTorch warns.
  Require(correction >= 0 && correction < 1e9 && call.shapes.Expect(reduce.count() > static_cast<int64_t>(correction)));
  const Value x = Terms(call, dtype);
  // A huge mean has so large a rounding error that its square overflows, unless the deviations are scaled down.
  const double small = x.dtype() == DType::kF64 ? 0x1p-560 : 0x1p-90;
  const double huge = x.dtype() == DType::kF64 ? 0x1p500 : 0x1p60;
  Value mean = MeanWithoutOverflow(reduce, x);
  const Value scale = Select(Abs(mean) > huge, Like(x, small), Like(x, 1));
  if (call.is_tracked()) mean = Derive(mean, reduce.Mean(x));
  const Value deviation = x - reduce.Spread(mean);
  const Value scaled = deviation * reduce.Spread(scale);
  const Value count = SizeValue(x.builder(), reduce.count(), x.dtype());
  const Value squares = reduce(Op::kSum, scaled * scaled);
  // The sum of the deviations compensates for the rounding of the mean.
  const Value drift = reduce(Op::kSum, scaled);
  const Value corrected = Select(IsFinite(squares), Maximum(squares - drift * (drift / count), Like(x, 0)), squares);
  const Value variance = corrected / (count - correction) / scale / scale;
  Value spread = call.Flag("root") ? Sqrt(variance) : variance;
  if (call.is_tracked()) {
    // The root of a zero passes on no gradient. Keeping it out of the slope keeps second derivatives finite too.
    const Value slope = call.Flag("root") ? 1 / Sqrt(Select(variance == 0, Like(x, 1), variance)) : Like(x, 2);
    const Value surrogate = reduce(Op::kSum, x * Hold(deviation)) * Hold(slope / (count - correction));
    spread = Derive(spread, call.Flag("root") ? Select(variance == 0, Like(x, 0), surrogate) : surrogate);
  }
  return {reduce.Result(spread, dtype), reduce.Result(mean, dtype)};
}

enum class Softmax : uint8_t { kPlain, kLogarithm, kSafe };

template <Softmax kKind>
Tensors Normalized(const OperatorCall& call) {
  const Reduction reduce(call);
  Require(!call.Flag("half_to_float"));
  const Value x = Terms(call, FloatType(call));
  Value peak = reduce(Op::kMax, x);
  const Value is_masked = peak == -std::numeric_limits<double>::infinity();
  if (kKind == Softmax::kSafe) peak = Select(is_masked, Like(x, 0), peak);
  const Value shifted = x - reduce.Spread(peak);
  const Value weights = Apply(Op::kExp, {shifted});
  const Value total = reduce(Op::kSum, weights);
  Value result =
      kKind == Softmax::kLogarithm
          ? shifted - reduce.Spread(Apply(Op::kLog, {total}))
          : weights * reduce.Spread(kKind == Softmax::kSafe ? 1 / Select(is_masked, Like(x, 1), total) : 1 / total);
  if (call.is_tracked()) result = AsSoftmax(x, result, reduce.axes(), kKind == Softmax::kLogarithm);
  return {call.TensorFromValue(Convert(result, FloatType(call)))};
}

Tensors LayerNorm(const OperatorCall& call) {
  const Tensor& input = call["input"];
  const Shape& shape = input.array.shape;
  const Shape row = call.Sizes("normalized_shape");
  const DType dtype = input.array.dtype();
  Require(IsFloat(dtype) && !row.empty() && row.size() <= shape.size() && !IsEmpty(shape));
  Require(SameShape(call.shapes, row, Shape(shape.end() - Rank(row), shape.end())));
  const Axes all = AllAxes(Rank(shape));
  const Reduction reduce(call, input, Axes(all.end() - Rank(row), all.end()));
  const DType of_parameters = call.Has("weight") ? call["weight"].array.dtype()
                              : call.Has("bias") ? call["bias"].array.dtype()
                                                 : dtype;
  Require(of_parameters == dtype || of_parameters == ComputeType(dtype));
  const auto parameter = [&](const char* name) {
    Require(call[name].array.dtype() == of_parameters && SameShape(call.shapes, call[name].array.shape, row));
    return Broadcast(Widen(call.Read(call[name])), shape);
  };
  const Value x = Widen(call.Read(input));
  const Value mean = reduce.Mean(x);
  const Value deviation = x - reduce.Spread(mean);
  const Value scale = 1 / Sqrt(reduce.Mean(deviation * deviation) + call.Number("eps", x.dtype()));
  Value y = deviation * reduce.Spread(scale);
  if (call.is_tracked()) y = AsNormalized(x, y, scale, reduce.axes());
  if (call.Has("weight")) y = y * parameter("weight");
  if (call.Has("bias")) y = y + parameter("bias");
  const auto statistic = [&](Value value) {
    Tensor result = reduce.Result(call.is_tracked() ? Detach(value) : value, of_parameters, true);
    result.array.is_detached = true;
    return result;
  };
  return {call.TensorFromValue(Convert(y, dtype)), statistic(mean), statistic(scale)};
}

template <Op kScan>
Tensors Cumulative(const OperatorCall& call) {
  const DType dtype = TotalType(call);
  const Value terms = Terms(call, dtype);
  const int axis = call.Axis("dim", terms.rank());
  if (terms.rank() == 0) return {call.TensorFromValue(Convert(terms, dtype))};
  const DType wide = dtype == DType::kF32 ? DType::kF64 : dtype == DType::kBool ? DType::kI64 : terms.dtype();
  return {call.TensorFromValue(Convert(Scan(kScan, Cast(terms, wide), axis), dtype))};
}

}  // namespace

void AddReductions(Rules& rules) {
  rules.insert({{"sum", Total<Op::kSum>},
                {"prod", Total<Op::kProd>},
                {"mean", Mean},
                {"all", Quantifier<Op::kMin>},
                {"any", Quantifier<Op::kMax>},
                {"amax", Extreme<Op::kMax, true, false, true>},
                {"amin", Extreme<Op::kMin, true, false, true>},
                {"max.default", Extreme<Op::kMax, true, false>},
                {"min.default", Extreme<Op::kMin, true, false>},
                {"max.dim", Extreme<Op::kMax, true, true>},
                {"min.dim", Extreme<Op::kMin, true, true>},
                {"argmax", Extreme<Op::kMax, false, true>},
                {"argmin", Extreme<Op::kMin, false, true>},
                {"moments", Moments},
                {"_softmax", Normalized<Softmax::kPlain>},
                {"_log_softmax", Normalized<Softmax::kLogarithm>},
                {"_safe_softmax", Normalized<Softmax::kSafe>},
                {"native_layer_norm", LayerNorm},
                {"cumsum", Cumulative<Op::kCumSum>},
                {"cumprod", Cumulative<Op::kCumProd>}});
}

}  // namespace suture::torch
