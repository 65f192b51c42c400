// Reductions and statistics. Each rounds where NumPy does, but a long sum adds in its own order.
#include <cmath>
#include <utility>

#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/runs.h"
#include "frontend/ops/numpy/scans.h"
#include "frontend/ops/selection.h"
#include "frontend/tracer/state/containers.h"
#include "ir/arrays/strict_form.h"
#include "passes/float_errors/error_conditions.h"

namespace suture::numpy {
namespace {

struct Reducer {
  std::string_view ufunc;
  Op op;
  bool is_logical = false;
  bool skips_nan = false;

  bool has_identity() const { return is_logical || op == Op::kSum || op == Op::kProd; }
};

constexpr Reducer kAdd{"add", Op::kSum};
constexpr Reducer kMultiply{"multiply", Op::kProd};
constexpr Reducer kMaximum{"maximum", Op::kMax};
constexpr Reducer kMinimum{"minimum", Op::kMin};
constexpr Reducer kOr{"logical_or", Op::kMax, true};
constexpr Reducer kAnd{"logical_and", Op::kMin, true};
constexpr Reducer kReducers[] = {
    kAdd, kMultiply, kMaximum, kMinimum, kOr, kAnd, {"fmax", Op::kMax, false, true}, {"fmin", Op::kMin, false, true},
};

// Which axes go, and whether they stay as axes of extent 1.
struct Over {
  Axes axes;
  bool keepdims = false;
  std::optional<Operand> where;

  SymInt Count(const Operand& x) const {
    SymInt count = 1;
    for (int axis : axes) count = count * x.shape()[axis];
    return count;
  }
};

Over ToOver(Trace& trace, const Operand& x, Object* axis, Object* keepdims) {
  if (!Given(trace, axis)) return {AllAxes(x.rank()), ToFlag(trace, keepdims)};
  const bool is_tuple = TypeOf(trace, axis) == &PyTuple_Type;
  if (TypeOf(trace, axis) == &PyList_Type) Reject();
  // A ufunc lets an array without axes have a first one.
  if (x.rank() == 0 && !is_tuple && NormalizeAxis(IntegerOf(trace, axis), 1) == 0) return {{}, ToFlag(trace, keepdims)};
  return {ToAxes(trace, OneOrMany(trace, axis), x.rank()), ToFlag(trace, keepdims)};
}

// For the statistics, which count the elements themselves.
Over ToStrictOver(Trace& trace, const Operand& x, Object* axis, Object* keepdims) {
  if (x.rank() == 0 && Given(trace, axis) && !OneOrMany(trace, axis).empty()) Reject();
  return ToOver(trace, x, axis, keepdims);
}

// Gives `reduced` the shape and memory order of a reduction of an array whose axes run in `order`.
Operand Reduced(Trace& trace, Value reduced, const Shape& source, const Axes& order, const Over& over) {
  const auto is_kept = [&](int axis) { return std::ranges::count(over.axes, axis) == 0; };
  Axes kept;
  std::ranges::copy_if(AllAxes(Rank(source)), std::back_inserter(kept), is_kept);
  if (over.keepdims) {
    Shape shape = source;
    for (int axis : over.axes) shape[axis] = 1;
    return Unwrap(trace, ArrayFromValue(trace, View(reduced, shape, MapAxes(kept, Rank(shape))), shape, order));
  }
  Axes kept_order;
  for (int axis : order) {
    if (is_kept(axis)) kept_order.push_back(static_cast<int>(std::ranges::find(kept, axis) - kept.begin()));
  }
  return Unwrap(trace, ArrayFromValue(trace, reduced, reduced.shape(), kept_order));
}

DType AccumulatorOf(const Reducer& reducer, DType dtype) {
  if (reducer.is_logical) return DType::kBool;
  if (!reducer.has_identity() || IsInexact(dtype)) return dtype;
  return IsUnsigned(dtype) ? DType::kU64 : DType::kI64;
}

Value ReadInitial(Trace& trace, Object* initial, DType dtype) {
  const Operand first = ToOperand(trace, initial);
  if (first.rank() != 0) Decline("an array as `initial=`");
  return ReadForAssignment(trace, first, dtype);
}

// The primitives start from the identity, and round float16 only once. NumPy's running product starts from `initial`.
// So does its sum if the axis that is fastest in memory is kept, and float16 is then rounded after each row. A product
// or a short sum would show the difference.
bool MustGoStepwise(Trace& trace, Op op, DType dtype, const Operand& x, const Axes& order, const Over& over,
                    bool has_initial) {
  if (!IsInexact(dtype) || (op != Op::kSum && op != Op::kProd) || over.axes.empty()) return false;
  const auto fastest = std::find_if(order.rbegin(), order.rend(), [&](int axis) { return x.shape()[axis] != 1; });
  const bool goes_by_rows = fastest != order.rend() && std::ranges::count(over.axes, *fastest) == 0;
  const bool differs = IsNarrowFloat(dtype) ? goes_by_rows : has_initial && (goes_by_rows || op == Op::kProd);
  return differs && (op == Op::kProd || trace.shapes().DecideOr(over.Count(x) < kShortestReorderedSum, false));
}

bool GoesInOrder(Op op, const Operand& x, const Over& over) {
  if (over.axes.size() != 1 || over.where) return false;
  const SymInt count = over.Count(x);
  return op == Op::kProd || (op == Op::kSum && count.is_constant() && count.constant() < kShortestReorderedSum);
}

Operand Reduction(Trace& trace, const Reducer& reducer, const Operand& x, const Over& over,
                  std::optional<DType> requested = std::nullopt, Object* initial = nullptr) {
  const DType dtype = requested.value_or(AccumulatorOf(reducer, x.dtype));
  if (reducer.is_logical && dtype != DType::kBool) Reject();
  if (!reducer.has_identity() && initial == nullptr && (over.where || !ExpectNonEmpty(trace.shapes(), over.Count(x))))
    Reject();
  Op op = reducer.op;
  if (dtype == DType::kBool) op = op == Op::kSum ? Op::kMax : op == Op::kProd ? Op::kMin : op;

  Operands operands = {x};
  Value terms = Widen(Read(trace, x, dtype));
  const bool skips_nan = reducer.skips_nan && IsInexact(dtype);
  if (skips_nan && IsComplex(dtype)) Decline("complex numbers");
  std::optional<Value> chosen;
  if (over.where) chosen = ReadMask(trace, operands.emplace_back(*over.where), x.shape());
  if (skips_nan) chosen = chosen ? *chosen & ~IsNan(terms) : ~IsNan(terms);
  if (chosen) terms = Select(*chosen, terms, trace.builder().Constant(terms.dtype(), Identity(op, terms.dtype())));
  const Axes order = IterationOrder(trace, operands, x.rank());
  const bool is_stepwise = MustGoStepwise(trace, op, dtype, x, order, over, initial != nullptr);
  const bool is_rounded_sum = op == Op::kSum && IsInexact(dtype);
  const RunSum runs{terms, chosen, over.axes, order, dtype};
  const bool goes_by_runs = is_rounded_sum && IsShortSumOfRuns(trace, runs);
  const auto start = [&] {
    return initial != nullptr ? ReadInitial(trace, initial, dtype)
                              : trace.builder().Constant(dtype, Identity(op, dtype));
  };
  Value reduced = [&] {
    if (is_stepwise)
      return ReduceInOrder(trace, {reducer.ufunc, dtype}, Cast(terms, dtype), over.axes, order, start(), std::nullopt);
    if (goes_by_runs) return AddRuns(trace, runs, Widen(start()));
    return is_rounded_sum ? SumUnderMask(trace, terms, over.axes)
                          : Strict(ReduceUnderMask(trace, op, terms, over.axes));
  }();
  if (skips_nan) reduced = Select(Reduce(Op::kMax, *chosen, over.axes), reduced, Like(reduced, NAN));
  if (initial != nullptr && !is_stepwise && !goes_by_runs) {
    const Value first = Widen(ReadInitial(trace, initial, dtype));
    reduced = skips_nan ? ApplyLoop(reducer.ufunc, Broadcast(first, reduced.shape()), reduced)
                        : Apply(Combiner(op), {first, reduced});
  }
  reduced = Cast(reduced, dtype);
  if (IsFloat(dtype) && !IsNarrowFloat(dtype) && initial == nullptr && GoesInOrder(op, x, over)) {
    NoteErrorsInOrder(trace, op, reduced, terms, over.axes[0]);
  } else if (reducer.has_identity() && IsInexact(dtype)) {
    std::vector<Value> summaries = {ReduceUnderMask(trace, Op::kMax, LargestPart(terms), over.axes)};
    if (initial != nullptr) summaries.push_back(ReadInitial(trace, initial, dtype));
    NoteFallible(trace, {"reduce"}, reduced, summaries);
  }
  return Reduced(trace, reduced, x.shape(), order, over);
}

// NumPy keeps partial results in `out`, so one of another dtype would round them too.
Object* Deliver(Trace& trace, const Operand& result, const std::optional<Operand>& target) {
  if (!target) return ToObject(trace, result);
  if (!SameShape(trace.shapes(), target->shape(), result.shape())) Reject();
  if (target->dtype != result.dtype) Decline("an `out=` of another dtype");
  Write(trace, *target, Read(trace, result));
  return target->object;
}

struct Parameters {
  Object* a;
  Object* axis;
  Object* dtype;
  Object* out;
  Object* keepdims;
  Object* initial;
  Object* where;
};

Object* ReduceBy(Trace& trace, const Reducer& reducer, const Parameters& given) {
  const Operand x = ToArray(trace, given.a);
  Over over = ToOver(trace, x, given.axis, given.keepdims);
  over.where = ToWhere(trace, given.where);
  const std::optional<Operand> out = ToOut(trace, given.out);
  std::optional<DType> dtype = ToDType(trace, given.dtype);
  if (out && !dtype && !reducer.is_logical) dtype = ResultType({x, *out});
  return Deliver(trace, Reduction(trace, reducer, x, over, dtype, given.initial), out);
}

// For a ufunc that the IR has no reduction of. Only those with an identity may reorder, and so take several axes.
Object* ReduceStepwise(Trace& trace, std::string_view ufunc, const Parameters& given) {
  const Operand x = ToArray(trace, given.a);
  const Over over = ToOver(trace, x, given.axis, given.keepdims);
  const UfuncLoop step = ResolveUfuncLoop(trace, ufunc, x.dtype, ToDType(trace, given.dtype));
  if (IsNarrowFloat(step.dtype)) Decline("float16, which NumPy rounds as its loops happen to run");
  std::optional<Value> start = IdentityOf(trace, step);
  if (!start && over.axes.size() > 1) Reject();
  if (given.initial != nullptr) start = ReadInitial(trace, given.initial, step.dtype);
  Operands operands = {x};
  std::optional<Value> mask;
  if (const std::optional<Operand> where = ToWhere(trace, given.where))
    mask = Broadcast(ReadMask(trace, operands.emplace_back(*where), x.shape()), x.shape());
  if (!start && (mask || !ExpectNonEmpty(trace.shapes(), over.Count(x)))) Reject();

  const Axes order = IterationOrder(trace, operands, x.rank());
  Value reduced = Read(trace, x, step.dtype);
  if (start || !over.axes.empty()) {
    const Value terms = std::exchange(reduced, ReduceInOrder(trace, step, reduced, over.axes, order, start, mask));
    if (IsInexact(step.dtype))
      NoteErrorsOfLoop(trace, ufunc, "reduce", reduced, ErrorSummary(terms, AllAxes(terms.rank())));
  }
  return Deliver(trace, Reduced(trace, reduced, x.shape(), order, over), ToOut(trace, given.out));
}

template <const Reducer& kReducer>
Object* Accumulate(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, dtype, out, keepdims, initial, where] =
      Bind<7>(arguments, {"a", "axis=", "dtype=", "out=", "keepdims=", "initial=", "where="});
  return ReduceBy(trace, kReducer, {a, axis, dtype, out, keepdims, initial, where});
}

template <const Reducer& kReducer>
Object* Extreme(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, out, keepdims, initial, where] =
      Bind<6>(arguments, {"a", "axis=", "out=", "keepdims=", "initial=", "where="});
  return ReduceBy(trace, kReducer, {a, axis, nullptr, out, keepdims, initial, where});
}

// The function and the method differ in their later positional parameters.
template <const Reducer& kReducer>
Object* Logical(Trace& trace, const Arguments& arguments) {
  if (arguments.size() > 2) Decline("more than an axis given by position");
  const auto [a, axis, out, keepdims, where] = Bind<5>(arguments, {"a", "axis=", "out=", "keepdims=", "where="});
  return ReduceBy(trace, kReducer, {a, axis, nullptr, out, keepdims, nullptr, where});
}

// `x` with other elements.
Operand Replaced(Trace& trace, const Operand& x, Value value) {
  return {x.kind, value.dtype(), trace.arrays().New(value, x.array.strides())};
}

Operand RoundedTo(Trace& trace, const Operand& x, DType dtype) { return Replaced(trace, x, Read(trace, x, dtype)); }

Operand SquaredMagnitudes(Trace& trace, const Operand& x) {
  if (!IsComplex(x.dtype)) return Ufunc(trace, "square", {x});
  const Value z = Read(trace, x);
  const Value squares = SquaredMagnitude(z);
  NoteFallible(trace, {"multiply"}, squares, {z});
  return ArrayFromValue(trace, squares, x.shape(), IterationOrder(trace, {x}, x.rank()));
}

// NumPy divides by an int64, so in float64. While a float32 holds the count, dividing in float32 gives the same.
Operand DividedByCount(Trace& trace, const Operand& total, const SymInt& count) {
  RequireUntrappedFloatErrors(trace);
  const bool narrow = total.dtype == DType::kF32 && count.is_constant() && count.constant() <= 1 << 24;
  const DType dtype = narrow ? DType::kF32 : IsComplex(total.dtype) ? DType::kC128 : DType::kF64;
  return Replaced(trace, total,
                  Cast(Read(trace, total, dtype) / SizeValue(trace.builder(), count, dtype), total.dtype));
}

DType StatisticDType(Trace& trace, const Operand& x, Object* dtype) {
  const DType chosen = ToDType(trace, dtype).value_or(IsInexact(x.dtype) ? x.dtype : DType::kF64);
  if (!IsInexact(chosen)) Decline("a `dtype=` that is not inexact");
  return chosen;
}

// A statistic divides sums by the number of the elements of `x` that they have taken, less `ddof`. NumPy warns unless
// that is positive.
struct Averager {
  Trace& trace;
  const Operand& x;
  const Axes& axes;  // These are axes of `x`, which may have fewer than the terms do.
  // Without `where=`, `mean=` or `correction=`, the divisor is a size, which guards can test.
  bool is_plain;

  Operand operator()(const Operand& terms, const Over& over, DType dtype, Object* ddof = nullptr) const {
    const std::optional<SymInt> lost = !is_plain         ? std::nullopt
                                       : ddof != nullptr ? trace.values.AsSize(ddof)
                                                         : SymInt(0);
    if (!lost) return DividedAtRunTime(Reduction(trace, kAdd, terms, over, dtype), over, ddof);
    const SymInt count = over.Count(x) - *lost;
    if (!(ddof == nullptr ? ExpectNonEmpty(trace.shapes(), count) : trace.shapes().Expect(count > 0)))
      Decline(ddof == nullptr ? "no elements, of which NumPy warns" : "no degrees of freedom, of which NumPy warns");
    return DividedByCount(trace, Reduction(trace, kAdd, terms, over, dtype), count);
  }

  Operand DividedAtRunTime(const Operand& total, const Over& over, Object* ddof) const {
    const Over counted{axes, over.keepdims};
    Value counts = trace.values.SizeValue(counted.Count(x));
    if (over.where) {
      const Value chosen = Cast(Broadcast(ReadMask(trace, *over.where, x.shape()), x.shape()), DType::kI64);
      counts = Read(trace, Reduced(trace, Reduce(Op::kSum, chosen, axes), x.shape(), AllAxes(x.rank()), counted));
    }
    Operand divisor = ArrayFromValue(trace, counts);
    if (ddof != nullptr) divisor = Ufunc(trace, "subtract", {divisor, ToOperand(trace, ddof)});
    if (!over.where && ElementCount(divisor.shape()) != 1) Decline("several numbers as `ddof=`, which NumPy refuses");
    if (IsComplex(divisor.dtype)) Decline("a complex `ddof=`");
    trace.exits.Check(Reduce(Op::kMin, Read(trace, divisor) > 0, AllAxes(divisor.rank())));
    const Operand quotient = Ufunc(trace, "divide", {total, divisor});
    if (!SameShape(trace.shapes(), quotient.shape(), total.shape()))
      Decline("a `ddof=` that is larger than the result");
    return Replaced(trace, total, Read(trace, quotient, total.dtype));
  }
};

Object* Mean(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, dtype, out, keepdims, where] =
      Bind<6>(arguments, {"a", "axis=", "dtype=", "out=", "keepdims=", "*", "where="});
  const Operand x = ToArray(trace, a);
  Over over = ToStrictOver(trace, x, axis, keepdims);
  over.where = ToWhere(trace, where);
  const DType result = StatisticDType(trace, x, dtype);
  // Unless told otherwise, it adds and divides float16 in float32.
  const DType accumulator = Given(trace, dtype) ? result : ComputeType(result);
  if (accumulator != result) DeclineIfGiven(trace, out, "out");
  const Averager average{trace, x, over.axes, where == nullptr};
  return Deliver(trace, RoundedTo(trace, average(x, over, accumulator), result), ToOut(trace, out));
}

// This is `var`, or with `kTakesRoot` it is `std`. Only the functions know `correction=`, another name for `ddof=`.
template <bool kTakesRoot, Binding::Form kForm>
Object* Spread(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, dtype, out, ddof, keepdims, where, mean, correction] =
      Bind<9>(arguments, {"a", "axis=", "dtype=", "out=", "ddof=", "keepdims=", "*", "where=", "mean=", "correction="});
  if (correction != nullptr && kForm == Binding::kMethod) Reject();
  if (correction != nullptr && ddof != nullptr) {
    const Value is_zero = Read(trace, ToOperand(trace, ddof), DType::kF64) == 0;
    if (is_zero.rank() != 0) Decline("an array as `ddof=` beside `correction=`");
    Expect(trace, is_zero);
  }
  const Operand x = ToArray(trace, a);
  Over over = ToStrictOver(trace, x, axis, keepdims);
  over.where = ToWhere(trace, where);
  const DType accumulator = StatisticDType(trace, x, dtype);
  const Averager average{trace, x, over.axes, where == nullptr && correction == nullptr && !Given(trace, mean)};
  const Operand centre =
      Given(trace, mean) ? ToOperand(trace, mean) : average(x, {over.axes, true, over.where}, accumulator);
  // NumPy would square such deviations as if they were real.
  if (Given(trace, mean) && IsComplex(centre.dtype) && !IsComplex(x.dtype))
    Decline("a complex `mean=` of real numbers");
  const Operand squares = SquaredMagnitudes(trace, Ufunc(trace, "subtract", {x, centre}));
  // Integers are summed as float64, whatever dtype their deviations have.
  const DType result = Given(trace, dtype) || !IsInexact(x.dtype) ? accumulator : squares.dtype;
  Object* lost = correction != nullptr ? correction : ddof != nullptr ? ddof : trace.objects.Int(0);
  // A `mean=` may have added axes.
  const Over summed{ToOver(trace, squares, axis, keepdims).axes, over.keepdims, over.where};
  const Operand variance = average(squares, summed, result, lost);
  const Operand spread = kTakesRoot ? Replaced(trace, variance, Sqrt(Read(trace, variance))) : variance;
  return Deliver(trace, spread, ToOut(trace, out));
}

Object* PeakToPeak(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, out, keepdims] = Bind<4>(arguments, {"a", "axis=", "out=", "keepdims="});
  const Operand x = ToArray(trace, a);
  const Over over = ToOver(trace, x, axis, keepdims);
  const std::optional<Operand> target = ToOut(trace, out);
  // NumPy has written the maximum by the time it reads `x` again.
  if (target && MayShareMemory(trace, x, *target)) Decline("an `out=` that may share memory with the array");
  const Operands ends = {Reduction(trace, kMaximum, x, over), Reduction(trace, kMinimum, x, over)};
  return Deliver(trace, Ufunc(trace, "subtract", ends), target);
}

template <Op kOp>
Object* Position(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, out, keepdims] = Bind<4>(arguments, {"a", "axis=", "out=", "*", "keepdims="});
  if (axis != nullptr && TypeOf(trace, axis) == &PyTuple_Type) Reject();
  const Operand x = ToArray(trace, a);
  const Over over = ToOver(trace, x, axis, keepdims);
  if (!ExpectNonEmpty(trace.shapes(), over.Count(x))) Reject();
  const Operand found = Reduced(trace, ArgExtreme(kOp, Read(trace, x), over.axes), x.shape(), AllAxes(x.rank()), over);
  if (found.rank() == 0) DeclineIfGiven(trace, out, "out");
  return Deliver(trace, found, ToOut(trace, out));
}

Operand Nonzero(Trace& trace, const Operand& x) { return Copy(trace, x, DType::kBool, Order::kKeep); }

Object* CountNonzero(Trace& trace, const Arguments& arguments) {
  const auto [a, axis, keepdims] = Bind<3>(arguments, {"a", "axis=", "*", "keepdims="});
  const Operand x = ToArray(trace, a);
  const Over over = ToOver(trace, x, axis, keepdims);
  if (!Given(trace, axis) && !over.keepdims && IsBeforeNumpy2(3)) {  // It gives a Python int.
    return trace.values.Item(Read(trace, Reduction(trace, kAdd, Nonzero(trace, x), over)));
  }
  return ToObject(trace, Reduction(trace, kAdd, Nonzero(trace, x), over));
}

Object* Norm(Trace& trace, const Arguments& arguments) {
  const auto [a, ord, axis, keepdims] = Bind<4>(arguments, {"x", "ord=", "axis=", "keepdims="});
  Operand x = ToArray(trace, a);
  if (!IsInexact(x.dtype)) x = Copy(trace, x, DType::kF64, Order::kKeep);
  const Over over = ToStrictOver(trace, x, axis, keepdims);
  const size_t axes = over.axes.size();
  if ((Given(trace, ord) || Given(trace, axis)) && axes != 1 && axes != 2) Reject();
  const auto is_vector_norm = [&](double order) {
    PyTypeObject* type = TypeOf(trace, ord);
    return axes == 1 && (type == &PyLong_Type || type == &PyFloat_Type) && Equals(trace, ord, order);
  };

  if (!Given(trace, ord) || is_vector_norm(2) ||
      (axes == 2 && TypeOf(trace, ord) == &PyUnicode_Type && ToText(trace, ord, "") == "fro")) {
    // Without an axis it is a dot product, which does not round the squares of float16.
    const bool is_wide = IsNarrowFloat(x.dtype) && !Given(trace, axis);
    const Operand squares = SquaredMagnitudes(trace, is_wide ? Copy(trace, x, ComputeType(x.dtype), Order::kKeep) : x);
    const Operand total = RoundedTo(trace, Reduction(trace, kAdd, squares, over), PartType(x.dtype));
    return ToObject(trace, Replaced(trace, total, Sqrt(Read(trace, total))));
  }
  const Operand magnitudes = Ufunc(trace, "absolute", {x});
  if (is_vector_norm(0))
    return ToObject(trace, Reduction(trace, kAdd, Nonzero(trace, magnitudes), over, magnitudes.dtype));
  if (is_vector_norm(1)) return ToObject(trace, Reduction(trace, kAdd, magnitudes, over));
  if (is_vector_norm(-INFINITY)) return ToObject(trace, Reduction(trace, kMinimum, magnitudes, over));
  if (is_vector_norm(INFINITY) && ExpectNonEmpty(trace.shapes(), over.Count(x)))
    return ToObject(trace, Reduction(trace, kMaximum, magnitudes, over));
  return nullptr;  // The other orders are a library call.
}

constexpr int kFoldingMethod = Binding::kBoth | Binding::kFolds;

constexpr Binding kReductionsBindings[] = {
    {"sum", Accumulate<kAdd>, kFoldingMethod},
    {"prod", Accumulate<kMultiply>, kFoldingMethod},
    {"max", Extreme<kMaximum>, kFoldingMethod},
    {"min", Extreme<kMinimum>, kFoldingMethod},
    {"amax", Extreme<kMaximum>},
    {"amin", Extreme<kMinimum>},
    {"any", Logical<kOr>, kFoldingMethod},
    {"all", Logical<kAnd>, kFoldingMethod},
    {"mean", Mean, Binding::kBoth},
    {"var", Spread<false, Binding::kFunction>},
    {"var", Spread<false, Binding::kMethod>, Binding::kMethod},
    {"std", Spread<true, Binding::kFunction>},
    {"std", Spread<true, Binding::kMethod>, Binding::kMethod},
    {"ptp", PeakToPeak},
    {"argmax", Position<Op::kMax>, kFoldingMethod},
    {"argmin", Position<Op::kMin>, kFoldingMethod},
    {"count_nonzero", CountNonzero},
    {"linalg.norm", Norm},
};

}  // namespace

void AddReductions(ModelTable& table) { AddBindings(table, kReductionsBindings); }

Object* ReduceWithUfunc(Trace& trace, std::string_view ufunc, const Arguments& arguments) {
  const auto* reducer = std::ranges::find(kReducers, ufunc, &Reducer::ufunc);
  const auto [a, axis, dtype, out, keepdims, initial, where] =
      Bind<7>(arguments, {"array", "axis=", "dtype=", "out=", "keepdims=", "initial=", "where="});
  const Parameters given{a, axis == nullptr ? trace.objects.Int(0) : axis, dtype, out, keepdims, initial, where};
  return reducer != std::end(kReducers) ? ReduceBy(trace, *reducer, given) : ReduceStepwise(trace, ufunc, given);
}

}  // namespace suture::numpy
