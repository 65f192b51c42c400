#include "frontend/ops/numpy/guises/times.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "frontend/ops/numpy/order.h"

namespace suture::numpy {
namespace {

constexpr int64_t kNaT = INT64_MIN;
constexpr double kBeyondInt64 = 0x1p63;

// The Gregorian calendar repeats every 400 years. Its years are counted from March here, so that a leap day comes last.
constexpr int kDaysInCycle = 146097;
constexpr int kDaysFromYearZeroToEpoch = 719468;
constexpr int kMonthsFromYearZeroToEpoch = 1970 * 12 - 2;
constexpr int64_t kFarthestInCalendar = int64_t{1} << 48;

struct UnitLength {
  NPY_DATETIMEUNIT unit;
  int64_t in_next_unit;
};

// Months have no length in weeks, so those entries are never multiplied across.
constexpr UnitLength kUnitLengths[] = {
    {NPY_FR_Y, 12},    {NPY_FR_M, 0},     {NPY_FR_W, 7},     {NPY_FR_D, 24},    {NPY_FR_h, 60},
    {NPY_FR_m, 60},    {NPY_FR_s, 1000},  {NPY_FR_ms, 1000}, {NPY_FR_us, 1000}, {NPY_FR_ns, 1000},
    {NPY_FR_ps, 1000}, {NPY_FR_fs, 1000}, {NPY_FR_as, 0},
};

Value Count(Value like, int64_t count) {
  return like.builder().Constant(DType::kI64, Scalar::FromInt(DType::kI64, count));
}
Value IsNaT(Value count) { return count == Count(count, kNaT); }
Value Quotient(Value x, int64_t divisor) { return divisor == 1 ? x : FloorDivide(x, Count(x, divisor)); }

void ExpectNowhere(Trace& trace, Value fails) {
  if (!IsEmpty(fails.shape()))
    Expect(trace, ~(fails.rank() == 0 ? fails : Reduce(Op::kMax, fails, AllAxes(fails.rank()))));
}

// The magnitude of NaT is NaT, which is below any limit.
void ExpectAtMost(Trace& trace, Value counts, int64_t limit) {
  ExpectNowhere(trace, Abs(counts) > Count(counts, limit));
}

// Converts between two units of which one is a whole number of the other. The result for NaT is arbitrary.
Value Rescale(Trace& trace, Value counts, PyArray_DatetimeMetaData from, PyArray_DatetimeMetaData to) {
  int64_t times = from.num;
  int64_t divisor = to.num;
  int64_t& factor = from.base < to.base ? times : divisor;
  for (const auto [unit, length] : kUnitLengths) {
    const bool is_between = unit >= std::min(from.base, to.base) && unit < std::max(from.base, to.base);
    if (is_between && (__builtin_mul_overflow(factor, length, &factor) || factor >= int64_t{1} << 56))
      Decline("units that lie so far apart");
  }
  const int64_t common = std::gcd(times, divisor);
  times /= common;
  divisor /= common;
  if (times == 1 && divisor == 1) return counts;
  ExpectAtMost(trace, counts, (INT64_MAX - divisor) / times);
  return Quotient(counts * Count(counts, times), divisor);
}

// Months of 31 and 30 days take turns from March on, such that five of them have 153 days.
Value DaysOfMonths(Value months) {
  const Value total = months + kMonthsFromYearZeroToEpoch;
  const Value year = Quotient(total, 12);
  const Value leap_days = Quotient(year, 4) - Quotient(year, 100) + Quotient(year, 400);
  return year * 365 + leap_days + Quotient((total - year * 12) * 153 + 2, 5) - kDaysFromYearZeroToEpoch;
}

// The mean length of a month gives the answer or one of its neighbours.
Value MonthsOfDays(Value days) {
  const Value guess = Quotient(days * (400 * 12), kDaysInCycle);
  return guess + Cast(DaysOfMonths(guess + 1) <= days, DType::kI64) - Cast(DaysOfMonths(guess) > days, DType::kI64);
}

Value ConvertUnit(Trace& trace, Value counts, PyArray_Descr* source, PyArray_DatetimeMetaData to) {
  constexpr PyArray_DatetimeMetaData kMonths{NPY_FR_M, 1};
  constexpr PyArray_DatetimeMetaData kDays{NPY_FR_D, 1};
  const PyArray_DatetimeMetaData from = UnitOf(source);
  if (from.base == NPY_FR_GENERIC || (from.base == to.base && from.num == to.num)) return counts;
  if (to.base == NPY_FR_GENERIC) Decline("a time without a unit");
  const bool is_in_months = from.base <= NPY_FR_M;
  if (is_in_months == (to.base <= NPY_FR_M)) return Select(IsNaT(counts), counts, Rescale(trace, counts, from, to));
  if (source->type_num != NPY_DATETIME) Decline("a duration in months or years, and one in days or less");
  if (from.num != 1 || to.num != 1 || std::max(from.base, to.base) > NPY_FR_ns) Decline("months and such a unit");
  const Value near =
      Rescale(trace, Select(IsNaT(counts), Count(counts, 0), counts), from, is_in_months ? kMonths : kDays);
  ExpectAtMost(trace, near, kFarthestInCalendar);
  return Select(
      IsNaT(counts), counts,
      is_in_months ? Rescale(trace, DaysOfMonths(near), kDays, to) : Rescale(trace, MonthsOfDays(near), kMonths, to));
}

// The guards convert a scalar that exists outside the graph, which spares a loop the check for overflow. Returns null
// for any other time, and for a conversion that involves the calendar or has nothing to do.
Object* ConvertInGuards(Trace& trace, const Guise& time, PyArray_DatetimeMetaData to) {
  const PyArray_DatetimeMetaData from = UnitOf(time.descr());
  const auto is_linear = [](NPY_DATETIMEUNIT unit) { return unit > NPY_FR_M && unit != NPY_FR_GENERIC; };
  if (time.object->is_new || !time.is_scalar() || !is_linear(from.base) || !is_linear(to.base) ||
      (from.base == to.base && from.num == to.num))
    return nullptr;
  const Ref dtype = Ref::Checked(AsObject(PyArray_DescrNew(time.descr())));
  reinterpret_cast<PyArray_DatetimeDTypeMetaData*>(PyDataType_C_METADATA(AsDescr(dtype.get())))->meta = to;
  const Native convert = [](PyObject* const* a, size_t) { return PyObject_CallMethod(a[0], "astype", "O", a[1]); };
  return trace.folder.FoldNative(convert, {time.object, DTypeObject(trace, AsDescr(dtype.get()))}, "$0.astype($1)");
}

// These are the operands of a loop, broadcast to one shape. A unary loop has the same one twice.
struct TimeLoop {
  Trace& trace;
  Value x;
  Value y;
  Value has_nat;

  Value OrNaT(Value result) const { return Select(has_nat, Count(x, kNaT), result); }
  void ExpectNever(Value fails) const { ExpectNowhere(trace, fails & ~has_nat); }
  // NumPy's arithmetic wraps around before 2.5. `exact` is the result in floating point.
  Value Checked(Value wrapped, Value exact) const {
    if (!IsBeforeNumpy2(5)) ExpectNever(Abs(exact) >= kBeyondInt64 * (1 - 0x1p-40));
    return OrNaT(wrapped);
  }
  Value Truncated(Value exact) const {
    ExpectNever(~(Abs(exact) < kBeyondInt64));
    return OrNaT(Cast(Select(has_nat, Like(exact, 0), exact), DType::kI64));
  }
  Value Divisor() const {
    ExpectNowhere(trace, y == 0);
    return y;
  }
};

Value AsFloat(Value x) { return Cast(x, DType::kF64); }

Value MultiplyTime(const TimeLoop& t) {
  const Value exact = AsFloat(t.x) * AsFloat(t.y);
  return IsFloat(t.x.dtype()) || IsFloat(t.y.dtype()) ? t.Truncated(exact) : t.Checked(t.x * t.y, exact);
}

// Unlike `//` of integers, the division of a duration by one rounds toward zero.
Value DivideTimeByNumber(const TimeLoop& t) {
  const Value y = t.Divisor();
  if (IsFloat(y.dtype())) return t.Truncated(AsFloat(t.x) / y);
  const Value x = Select(t.has_nat, Count(t.x, 0), t.x);
  return t.OrNaT(FloorDivide(x, y) + Cast((FloorRemainder(x, y) != 0) & ((x < 0) != (y < 0)), DType::kI64));
}

Value DivideTimes(const TimeLoop& t) {
  const Value ratio = AsFloat(t.x) / AsFloat(t.Divisor());
  return Select(t.has_nat, Like(ratio, std::nan("")), ratio);
}

Value FloorDivideTimes(const TimeLoop& t) {
  ExpectNowhere(t.trace, t.has_nat);
  return FloorDivide(t.x, t.Divisor());
}

struct TimeRule {
  std::string_view ufunc;
  Value (*formula)(const TimeLoop&);
  bool scales =
      false;  // One operand is a plain factor or divisor. Elsewhere an integer is a count of the other's unit.
};

const TimeRule kTimeRules[] = {
    {"add", [](const TimeLoop& t) { return t.Checked(t.x + t.y, AsFloat(t.x) + AsFloat(t.y)); }},
    {"subtract", [](const TimeLoop& t) { return t.Checked(t.x - t.y, AsFloat(t.x) - AsFloat(t.y)); }},
    {"multiply", MultiplyTime, true},
    {"divide", DivideTimeByNumber, true},
    {"divide", DivideTimes},
    {"floor_divide", DivideTimeByNumber, true},
    {"floor_divide", FloorDivideTimes},
    {"remainder", [](const TimeLoop& t) { return t.OrNaT(FloorRemainder(t.x, t.Divisor())); }},
    {"negative", [](const TimeLoop& t) { return t.OrNaT(-t.x); }},
    {"positive", [](const TimeLoop& t) { return t.x; }},
    {"absolute", [](const TimeLoop& t) { return t.OrNaT(Abs(t.x)); }},
    {"isnat", [](const TimeLoop& t) { return t.has_nat; }},
    {"isnan", [](const TimeLoop& t) { return t.has_nat; }},
    {"isfinite", [](const TimeLoop& t) { return ~t.has_nat; }},
    {"equal", [](const TimeLoop& t) { return (t.x == t.y) & ~t.has_nat; }},
    {"not_equal", [](const TimeLoop& t) { return (t.x != t.y) | t.has_nat; }},
    {"less", [](const TimeLoop& t) { return (t.x < t.y) & ~t.has_nat; }},
    {"less_equal", [](const TimeLoop& t) { return (t.x <= t.y) & ~t.has_nat; }},
    {"greater", [](const TimeLoop& t) { return (t.x > t.y) & ~t.has_nat; }},
    {"greater_equal", [](const TimeLoop& t) { return (t.x >= t.y) & ~t.has_nat; }},
    {"minimum", [](const TimeLoop& t) { return Minimum(t.x, t.y); }},
    {"maximum", [](const TimeLoop& t) { return t.OrNaT(Maximum(t.x, t.y)); }},
    {"fmin", [](const TimeLoop& t) { return Select(t.has_nat, Maximum(t.x, t.y), Minimum(t.x, t.y)); }},
    {"fmax", [](const TimeLoop& t) { return Maximum(t.x, t.y); }},
};

// Returns the dtype in whose unit the loop counts.
Ref LoopUnit(const std::vector<Guise>& times, PyArray_Descr* result) {
  if (PyDataType_ISDATETIME(result)) return Ref::Borrow(AsObject(result));
  Ref common = Ref::Steal(AsObject(PyArray_PromoteTypes(times.front().descr(), times.back().descr())));
  PyErr_Clear();
  if (!common || times.front().descr()->type_num != times.back().descr()->type_num) Decline("times of these dtypes");
  return common;
}

}  // namespace

void ExpectNoNaT(Trace& trace, const Guise& time) {
  ExpectNowhere(trace, IsNaT(Read(trace, ToOperand(trace, time.carrier))));
}

void ExpectSummable(Trace& trace, const Guise& time) {
  const Value magnitudes = Abs(AsFloat(Read(trace, ToOperand(trace, time.carrier))));
  Expect(trace, Reduce(Op::kSum, magnitudes, AllAxes(magnitudes.rank())) < kBeyondInt64 * (1 - 0x1p-20));
}

Value ReadTime(Trace& trace, const Guise& time, PyArray_Descr* target) {
  if (Object* converted = ConvertInGuards(trace, time, UnitOf(target)))
    return Read(trace, ToOperand(trace, GuiseOf(trace, converted)->carrier));
  return ConvertUnit(trace, Read(trace, ToOperand(trace, time.carrier)), time.descr(), UnitOf(target));
}

Object* InUnitOf(Trace& trace, const Guise& time, PyArray_Descr* target) {
  if (!time.is_time() || time.descr()->type_num != target->type_num) DeclineObject(trace, time.object);
  if (IsSameDType(time.descr(), target)) return time.carrier;
  const Operand x = ToOperand(trace, time.carrier);
  const Operand converted =
      ArrayFromValue(trace, ReadTime(trace, time, target), x.shape(), OrderLike(trace, x.array, Order::kKeep));
  return ToObject(trace, x.is_array() ? converted : Unwrap(trace, converted));
}

Operand TimeUfunc(Trace& trace, std::string_view ufunc, const Objects& inputs, PyArray_Descr* result) {
  std::vector<Guise> times;
  Operands operands;
  for (Object* input : inputs) {
    const std::optional<Guise> guise = GuiseOf(trace, input);
    if (guise && guise->is_time()) times.push_back(*guise);
    operands.push_back(ToOperand(trace, guise ? guise->carrier : input));
  }
  const bool has_number = times.size() < inputs.size();
  const auto* rule = std::ranges::find_if(
      kTimeRules, [&](const TimeRule& each) { return each.ufunc == ufunc && (has_number || !each.scales); });
  if (rule == std::end(kTimeRules)) Decline("dates or durations");
  const Ref unit = LoopUnit(times, result);
  const Shape shape = CommonShape(trace, operands);

  std::vector<Value> values;
  Value has_nat = Truth(trace.values.SizeValue(0));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto time = std::ranges::find(times, inputs[i], &Guise::object);
    const DType dtype = operands[i].dtype;
    if (IsComplex(dtype) || dtype == DType::kU64 || (IsFloat(dtype) && !rule->scales)) DeclineObject(trace, inputs[i]);
    const Value value = time != times.end() ? ReadTime(trace, *time, AsDescr(unit.get()))
                                            : Read(trace, operands[i], IsFloat(dtype) ? DType::kF64 : DType::kI64);
    values.push_back(Stretch(value, shape));
    if (time != times.end() || !rule->scales) has_nat = has_nat | IsNaT(values.back());
  }
  const Value value = rule->formula({trace, values.front(), values.back(), has_nat});
  if (value.dtype() != CarrierDType(result)) Decline("times of these dtypes");
  return Unwrap(trace, ArrayFromValue(trace, value, shape, IterationOrder(trace, operands, Rank(shape))));
}

}  // namespace suture::numpy
