#include "frontend/tracer/objects/numbers.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/strict_form.h"

namespace suture {
namespace {

using enum Operation;

constexpr int64_t kRoomy = int64_t{1} << 62;
constexpr int64_t kExactInFloat = int64_t{1} << 53;
constexpr int64_t kHighestPowerToExpand = 8;
// From CPython 3.14 on, a complex product recovers its infinities, and a real operand is not first made complex.
constexpr bool kFollowsAnnexG = PY_VERSION_HEX >= 0x030E0000;
constexpr size_t kLongestExpression = 120;

[[noreturn]] void Decline(Operation operation) {
  const OperationInfo& info = Info(operation);
  BreakGraph(BreakKind::kDataDependentValue,
             absl::StrCat("This `", info.is_binary_operator() ? info.symbol : info.method, "`"));
}

bool IsComparison(Operation operation) { return Info(operation).kind == OperationInfo::Kind::kComparison; }

// `T` is Value or SymInt.
template <typename T>
auto Ordered(Operation operation, const T& a, const T& b) {
  return operation == kLess ? a < b : operation == kLessEqual ? a <= b : operation == kGreater ? a > b : a >= b;
}

Value CompareValues(Operation operation, Value a, Value b) {
  return operation == kEqual ? a == b : operation == kNotEqual ? a != b : Ordered(operation, a, b);
}

bool IsWithin(ShapeEnv& shapes, const SymInt& size, int64_t limit) {
  const Range bounds = shapes.RangeOf(size);
  return (bounds.low >= -limit || shapes.Prove(size >= -limit)) &&
         (bounds.high <= limit || shapes.Prove(size <= limit));
}

void RequireWithin(Trace& trace, const SymInt& size, int64_t limit) {
  if (IsWithin(trace.shapes(), size, limit)) return;
  const Value value = trace.values.SizeValue(size);
  trace.exits.Check((value >= trace.values.SizeValue(-limit)) & (value <= trace.values.SizeValue(limit)));
  trace.shapes().Assume(size >= -limit);
  trace.shapes().Assume(size <= limit);
}

class IntegerArithmetic {
 public:
  IntegerArithmetic(Trace& trace, const Objects& operands, bool wraps = false)
      : trace_(trace),
        wraps_(wraps),
        shapes_(trace.shapes()),
        a_(Narrow(trace, operands.front())),
        b_(operands.size() == 1 ? a_ : Narrow(trace, operands.back())),
        x_(trace.values.SizeValue(a_)),
        y_(trace.values.SizeValue(b_)) {}

  Object* Apply(Operation operation) {
    if (IsComparison(operation)) {
      if (!IsSafe([&] { return a_ - b_; })) return trace_.values.Item(CompareValues(operation, x_, y_));
      return trace_.values.TruthOf(operation == kEqual      ? Equal(a_, b_)
                                   : operation == kNotEqual ? !Equal(a_, b_)
                                                            : Ordered(operation, a_, b_));
    }
    if (operation == kTruth) return trace_.values.TruthOf(!Equal(a_, 0));
    if (operation == kTrueDivide || (operation == kPower && shapes_.DecideOr(b_ < 0, false))) return nullptr;
    return trace_.objects.Int(Result(operation));
  }

  // Returns whether it pays to defer the operation, which it does only in place of a check that may well fail. The
  // residue of a sum would cost a second division.
  bool IsWorthDeferring(Operation operation, Operation shortening) {
    switch (operation) {
      case kAdd:
      case kSubtract: return shortening == kAnd && !IsSafe([&] { return operation == kAdd ? a_ + b_ : a_ - b_; });
      case kMultiply: return !IsSafe([&] { return a_ * b_; });
      case kPower: return b_ != 2 || !IsSafe([&] { return a_ * a_; });
      case kShiftLeft: {
        const int64_t most = std::max<int64_t>(shapes_.RangeOf(b_).high, 0);
        return most >= 62 || !IsSafe([&] { return a_ * (int64_t{1} << most); });
      }
      default: return false;
    }
  }

  SymInt Result(Operation operation) { return Shorten(Compute(operation)); }

 private:
  template <typename Expression>
  std::optional<SymInt> IsSafe(Expression expression) {
    try {
      const SymInt size = expression();
      return IsWithin(shapes_, size, kRoomy) ? std::optional(size) : std::nullopt;
    } catch (const std::overflow_error&) {
      return std::nullopt;
    }
  }

  SymInt Bound(Value value, Range range = {}) { return trace_.values.BindSize(value, range, 1); }
  SymInt Shorten(const SymInt& size) {
    if (size.ToString().size() <= kLongestExpression) return size;
    return trace_.values.BindSize(trace_.values.SizeValue(size), shapes_.RangeOf(size), 1);
  }

  SymInt Sum(const SymInt& a, const SymInt& b, bool subtracts) {
    if (const std::optional<SymInt> safe = IsSafe([&] { return subtracts ? a - b : a + b; })) return *safe;
    const Value x = trace_.values.SizeValue(a);
    const Value y = trace_.values.SizeValue(b);
    const Value sum = subtracts ? x - y : x + y;
    if (!wraps_) trace_.exits.Check(((x ^ sum) & (subtracts ? x ^ y : y ^ sum)) >= 0);
    return Bound(sum);
  }

  SymInt Product(const SymInt& a, const SymInt& b) {
    if (const std::optional<SymInt> safe = IsSafe([&] { return a * b; })) return *safe;
    const Value x = trace_.values.SizeValue(a);
    const Value y = trace_.values.SizeValue(b);
    if (wraps_) return Bound(x * y);
    trace_.exits.Check(Abs(Cast(x, DType::kF64) * Cast(y, DType::kF64)) < 0x1.ffffp62);
    return Bound(x * y, {shapes_.RangeOf(a).low >= 0 && shapes_.RangeOf(b).low >= 0 ? 0 : INT64_MIN, INT64_MAX});
  }

  SymInt Divide(bool wants_remainder) {
    if (!shapes_.Expect(!Equal(b_, 0))) throw Raised{PyExc_ZeroDivisionError};
    const bool is_positive = shapes_.Prove(b_ > 0);
    if (is_positive && IsWithin(shapes_, a_, kRoomy)) return wants_remainder ? Mod(a_, b_) : FloorDiv(a_, b_);
    if (!wants_remainder) {
      if (!is_positive) trace_.exits.Check(x_ != trace_.values.SizeValue(INT64_MIN));
      return Bound(FloorDivide(x_, y_));
    }
    if (!is_positive) return Bound(FloorRemainder(x_, y_));
    const SymInt remainder = Bound(FloorRemainder(x_, y_), {0, shapes_.RangeOf(b_).high});
    shapes_.Assume(remainder < b_);
    return remainder;
  }

  SymInt Shift(Operation operation) {
    if (!shapes_.Expect(b_ >= 0)) throw Raised{PyExc_ValueError};
    const bool is_small = b_.is_constant() && b_.constant() < 62;
    if (operation == kShiftRight) {
      return is_small ? FloorDiv(a_, int64_t{1} << b_.constant()) : Bound(suture::Apply(Op::kShiftRight, {x_, y_}));
    }
    if (is_small) return Product(a_, int64_t{1} << b_.constant());
    const Value shifted = suture::Apply(Op::kShiftLeft, {x_, y_});
    if (!wraps_) trace_.exits.Check(suture::Apply(Op::kShiftRight, {shifted, y_}) == x_);
    return Bound(shifted);
  }

  SymInt Bitwise(Operation operation) {
    const Range a = shapes_.RangeOf(a_);
    const Range b = shapes_.RangeOf(b_);
    if (operation == kAnd && (a.low >= 0 || b.low >= 0)) {
      return Bound(x_ & y_, {0, std::min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)});
    }
    const int64_t high = std::max(a.high, b.high);
    const Range range = a.low >= 0 && b.low >= 0 ? Range{0, high < kRoomy ? 2 * high : INT64_MAX} : Range{};
    return Bound(operation == kAnd ? x_ & y_ : operation == kOr ? x_ | y_ : x_ ^ y_, range);
  }

  SymInt RaiseToPower() {
    if (b_.is_constant() && b_.constant() <= kHighestPowerToExpand) {
      SymInt power = 1;
      for (int64_t i = 0; i < b_.constant(); ++i) power = Product(power, a_);
      return power;
    }
    shapes_.Expect(b_ >= 0);
    if (a_ == 2 && !wraps_) {
      trace_.exits.Check(y_ < 63);
      return Bound(suture::Apply(Op::kShiftLeft, {Like(y_, 1), y_}), {1, kRoomy});
    }
    if (!wraps_)
      trace_.exits.Check(Abs(suture::Apply(Op::kPow, {Cast(x_, DType::kF64), Cast(y_, DType::kF64)})) < 0x1p62);
    return Bound(suture::Apply(Op::kPow, {x_, y_}));
  }

  SymInt Compute(Operation operation) {
    switch (operation) {
      case kPositive: return a_;
      case kNegative: return Sum(0, a_, true);
      case kInvert: return Sum(-1, a_, true);
      case kAbsolute: return shapes_.Prove(a_ >= 0) ? a_ : Max(a_, Sum(0, a_, true));
      case kAdd:
      case kSubtract: return Sum(a_, b_, operation == kSubtract);
      case kMultiply: return Product(a_, b_);
      case kFloorDivide:
      case kRemainder: return Divide(operation == kRemainder);
      case kShiftLeft:
      case kShiftRight: return Shift(operation);
      case kAnd:
      case kOr:
      case kXor: return Bitwise(operation);
      case kPower: return RaiseToPower();
      default: Decline(operation);
    }
  }

  Trace& trace_;
  bool wraps_;
  ShapeEnv& shapes_;
  SymInt a_;
  SymInt b_;
  Value x_;
  Value y_;
};

Value CheckedFinite(Trace& trace, Value value) {
  trace.exits.Check(IsFinite(Real(value)) & IsFinite(Imag(value)));
  return value;
}

Value ComputeInexact(Trace& trace, Operation operation, Value x, Value y) {
  const bool is_complex = IsComplex(x.dtype());
  const bool divides = operation == kTrueDivide || operation == kFloorDivide || operation == kRemainder;
  const bool needs_order = (IsComparison(operation) && operation != kEqual && operation != kNotEqual) ||
                           (divides && operation != kTrueDivide);
  if (is_complex && needs_order) throw Raised{PyExc_TypeError};
  if (IsComparison(operation)) return CompareValues(operation, x, y);
  if (divides) trace.exits.Check(y != 0);
  // How Python treats an infinite part depends on its version.
  const auto plain = [&](Value result) { return is_complex ? CheckedFinite(trace, result) : result; };
  switch (operation) {
    case kTruth: return x != 0;
    case kPositive: return x;
    case kNegative: return -x;
    case kAbsolute: return is_complex ? plain(Strict(Apply(Op::kHypot, {Real(x), Imag(x)}))) : Abs(x);
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply:
      if (is_complex && kFollowsAnnexG) trace.exits.Check(~(IsNan(Real(x * y)) & IsNan(Imag(x * y))));
      return x * y;
    case kTrueDivide: return is_complex ? plain(ComplexQuotient(x, y)) : x / y;
    case kFloorDivide: return FloorDivide(x, y);
    case kRemainder: return FloorRemainder(x, y);
    case kPower:
      return is_complex ? Checked(trace, ComplexPower(x, y)) : CheckedFinite(trace, Strict(Apply(Op::kPow, {x, y})));
    default: throw Raised{PyExc_TypeError};
  }
}

// Returns null if the result is a float.
Object* ComputeWithIntegers(Trace& trace, Operation operation, const Objects& operands) {
  if (Object* result = ComputeWithWide(trace, operation, operands)) return result;
  IntegerArithmetic arithmetic(trace, operands);
  const std::optional<Operation> shortening = NextShortening(trace, operation);
  Object* deferred =
      shortening && arithmetic.IsWorthDeferring(operation, *shortening) ? Defer(trace, operation, operands) : nullptr;
  return deferred != nullptr ? deferred : arithmetic.Apply(operation);
}

// Combines a complex and a real number without giving the real one an imaginary part, as C's Annex G asks.
std::optional<Value> ComputeMixed(Trace& trace, Operation operation, Value x, Value y, bool complex_is_first) {
  const Value real = Real(complex_is_first ? y : x);
  const Value imag = Imag(complex_is_first ? x : y);
  if (operation == kAdd) return Complex(Real(x) + Real(y), imag);
  if (operation == kSubtract) return Complex(Real(x) - Real(y), complex_is_first ? imag : -imag);
  if (operation == kMultiply) return Complex(Real(x) * Real(y), imag * real);
  if (operation != kTrueDivide || !complex_is_first) return std::nullopt;
  trace.exits.Check(real != 0);
  return Complex(Real(x) / real, imag / real);
}

}  // namespace

bool IsPythonNumber(Trace& trace, Object* object) {
  const PyTypeObject* type = TypeOf(trace, object);
  return type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type || type == &PyComplex_Type;
}

bool IsModerate(const Object* integer) {
  int overflow = 0;
  return kAnyInteger.Contains(PyLong_AsLongLongAndOverflow(integer->hint.get(), &overflow)) && overflow == 0;
}

void RequireModerate(Trace& trace, const SymInt& size) { RequireWithin(trace, size, kLargestSymbol); }

Value Checked(Trace& trace, const Partial& partial) {
  trace.exits.Check(partial.is_valid);
  return partial.value;
}

SymInt ComputeNarrow(Trace& trace, Operation operation, const Objects& operands) {
  return IntegerArithmetic(trace, operands).Result(operation);
}

Object* ComputeWrapping(Trace& trace, Operation operation, Object* a, Object* b) {
  return IntegerArithmetic(trace, {a, b}, true).Apply(operation);
}

Object* ComputeWithNumbers(Trace& trace, Operation operation, const Objects& operands) {
  operation = NotInPlace(operation);
  if (!std::ranges::all_of(operands, [&](Object* x) { return IsPythonNumber(trace, x); })) Decline(operation);
  const auto count = [&](const PyTypeObject& type) {
    return static_cast<size_t>(std::ranges::count(operands, &type, &Object::type));
  };
  if (count(PyBool_Type) == 2 && (operation == kAnd || operation == kOr || operation == kXor)) {
    const Value x = trace.values.NumberValue(operands[0]);
    const Value y = trace.values.NumberValue(operands[1]);
    return trace.values.Item(operation == kAnd ? x & y : operation == kOr ? x | y : x ^ y);
  }
  if (count(PyBool_Type) == 1 && operation == kInvert) Decline(operation);  // Python warns.
  const bool are_integers = count(PyBool_Type) + count(PyLong_Type) == operands.size();
  if (Object* result = are_integers ? ComputeWithIntegers(trace, operation, operands) : nullptr) return result;

  const auto convert = [&](Object* number) {
    // Python compares and divides ints without rounding them first, so they must be exact as floats.
    if (number->type == &PyLong_Type && (IsComparison(operation) || are_integers))
      RequireWithin(trace, *trace.values.AsSize(number), kExactInFloat);
    return Cast(ExactValue(trace, number), count(PyComplex_Type) != 0 ? DType::kC128 : DType::kF64);
  };
  const Value x = convert(operands.front());
  const Value y = convert(operands.back());
  if (kFollowsAnnexG && operands.size() == 2 && count(PyComplex_Type) == 1) {
    if (const std::optional<Value> result = ComputeMixed(trace, operation, x, y, operands[0]->type == &PyComplex_Type))
      return trace.values.Item(*result);
  }
  return trace.values.Item(ComputeInexact(trace, operation, x, y));
}

}  // namespace suture
