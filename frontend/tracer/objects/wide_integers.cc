#include "frontend/tracer/objects/wide_integers.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/numbers.h"
#include "ir/arrays/formulas.h"

namespace suture {
namespace {

using enum Operation;

constexpr int kFarthestLookahead = 96;
constexpr int64_t kLongestDeferredShift = 128;
constexpr int64_t kHighestDeferredPower = 8;

bool CanBeDeferred(Operation operation) {
  constexpr Operation kDeferrable[] = {kAdd, kSubtract, kMultiply, kShiftLeft, kXor, kOr, kPower, kNegative, kInvert};
  return std::ranges::count(kDeferrable, operation) != 0;
}

// Follows a result through straight code, by marking the slots that hold it or what is deferred on top of it.
class Lookahead {
 public:
  explicit Lookahead(const Trace& trace) : frames_(trace.frames), depth_(frames_.size()) { Resume(); }

  std::optional<Operation> FindShortening() {
    for (int count = 0; count < kFarthestLookahead; ++count, ++pc_) {
      const Code& code = *frames_[depth_ - 1].code;
      const std::vector<bool>& live = LiveLocals(code, pc_);
      for (size_t i = 0; i < live.size(); ++i) marks_[i] = marks_[i] && live[i];
      if (std::ranges::count(marks_, true) == 0) return shortening_;
      if (code.instructions[pc_].is_target || !Step(code.instructions[pc_])) break;
    }
    return std::nullopt;
  }

 private:
  // The operands of a frame's instruction have left its stack.
  void Resume() {
    marks_.assign(frames_[depth_ - 1].slots.size(), false);
    marks_.push_back(true);
    pc_ = frames_[depth_ - 1].pc + 1;
  }

  bool Pop() {
    const bool mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  bool Step(const CodeInstruction& instruction) {
    const int arg = instruction.arg;
    switch (instruction.opcode) {
      case Opcode::kConstant:
      case Opcode::kNull:
      case Opcode::kFunction: marks_.push_back(false); return true;
      case Opcode::kLoad:
      case Opcode::kLoadOrNull: marks_.push_back(marks_[arg]); return true;
      case Opcode::kCopy: marks_.push_back(marks_[marks_.size() - arg]); return true;
      case Opcode::kStore: marks_[arg] = Pop(); return true;
      case Opcode::kSwap: std::vector<bool>::swap(marks_.back(), marks_[marks_.size() - arg]); return true;
      case Opcode::kPop: Pop(); return true;
      case Opcode::kApply: return Apply(NotInPlace(instruction.operation), arg);
      case Opcode::kReturn:
        if (!marks_.back() || depth_ == 1 || !frames_[depth_ - 2].code->object) return false;
        --depth_;
        Resume();
        --pc_;
        return true;
      default: return false;
    }
  }

  bool Apply(Operation operation, int count) {
    const bool is_last_marked = count > 0 && marks_.back();
    bool is_marked = false;
    for (int i = 0; i < count; ++i) is_marked |= Pop();
    const bool shortens =
        operation == kAnd || ((operation == kRemainder || operation == kShiftRight) && !is_last_marked);
    if (is_marked && shortens) shortening_ = operation;
    marks_.push_back(is_marked && !shortens);
    return !marks_.back() || CanBeDeferred(operation);
  }

  const std::vector<TracedFrame>& frames_;
  size_t depth_;
  int pc_ = 0;
  std::vector<bool> marks_;
  std::optional<Operation> shortening_;
};

Value Unsigned(Trace& trace, uint64_t value) {
  return trace.builder().Constant(DType::kU64, Scalar::FromInt(DType::kU64, static_cast<int64_t>(value)));
}

bool IsLargeReal(Object* x) { return x->type == &PyLong_Type && !x->is_new && !x->size && !IsModerate(x); }

// Returns 0 if an int fits an i64, 1 if it fits only a u64, and otherwise 2.
PyObject* Width(PyObject* const* a, size_t) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(a[0], &overflow);
  if (overflow == 0) return PyLong_FromLong(0);
  PyLong_AsUnsignedLongLong(a[0]);
  const bool fits = PyErr_Occurred() == nullptr;
  PyErr_Clear();
  return PyLong_FromLong(fits ? 1 : 2);
}

PyObject* LowBitsOfReal(PyObject* const* a, size_t) {
  uint64_t bits = PyLong_AsUnsignedLongLongMask(a[0]);
  return PyArray_Scalar(&bits, DescrOf(DType::kU64), nullptr);
}

int64_t WidthOf(Trace& trace, Object* x) {
  if (!IsLargeReal(x)) return IsDeferred(x) ? 2 : IsWide(x) ? 1 : 0;
  return PyLong_AsLong(Fix(trace, trace.folder.FoldNative(Width, {x}, "the width of $0")));
}

// Returns the int modulo 2**64.
Value LowBits(Trace& trace, Object* x) {
  if (IsWide(x)) return *x->As<Number>()->value;
  if (IsLargeReal(x)) return trace.values.NumberValue(trace.folder.FoldNative(LowBitsOfReal, {x}, "$0 % 2**64"));
  return Cast(trace.values.NumberValue(x), DType::kU64);
}

// Works like ExactValue, but makes a bool an i64.
Value IntegerValue(Trace& trace, Object* x) {
  const Value value = ExactValue(trace, x);
  return IsInteger(value.dtype()) ? value : Cast(value, DType::kI64);
}

// Returns the highest value of an int that is known not to be negative and to fit a u64.
std::optional<uint64_t> Ceiling(Trace& trace, Object* x) {
  const int64_t width = WidthOf(trace, x);
  if (width == 2) return std::nullopt;
  if (width == 1) return x->is_fixed ? PyLong_AsUnsignedLongLong(x->hint.get()) : UINT64_MAX;
  const SymInt size = Narrow(trace, x);
  const Range range = trace.shapes().RangeOf(size);
  return range.low >= 0 || trace.shapes().Prove(size >= 0) ? std::optional<uint64_t>(range.high) : std::nullopt;
}

Object* FromUnsigned(Trace& trace, Value value, uint64_t ceiling) {
  if (ceiling > INT64_MAX) return trace.objects.NewNumber(&PyLong_Type, {value});
  return trace.objects.Int(trace.values.BindSize(value, {0, static_cast<int64_t>(ceiling)}, 1));
}

// Returns k if the object is the constant 2**k.
std::optional<int> LogOfPowerOfTwo(Object* x) {
  if (!x->is_fixed) return std::nullopt;
  const auto ask = [&](const char* method) {
    return PyLong_AsLong(Ref::Checked(PyObject_CallMethod(x->hint.get(), method, nullptr)).get());
  };
  const bool is_positive = PyObject_RichCompareBool(x->hint.get(), Py_False, Py_GT) == 1;
  return is_positive && ask("bit_count") == 1 ? std::optional<int>(ask("bit_length") - 1) : std::nullopt;
}

// Computes residues in the dtype of a positive modulus, which is i64 or u64.
class Residues {
 public:
  Residues(Trace& trace, Value modulus) : trace_(trace), modulus_(modulus) {}

  Value Of(Object* x) {
    if (!IsDeferred(x)) return OfExact(IntegerValue(trace_, x));
    const Number number = *x->As<Number>();
    Object* a = number.operands.front();
    Object* b = number.operands.back();
    switch (number.operation) {
      case kAdd: return Difference(Of(a), modulus_ - Of(b));
      case kSubtract: return Difference(Of(a), Of(b));
      case kMultiply: return Product(Factor(a), Factor(b));
      case kNegative: return Difference(Like(modulus_, 0), Of(a));
      case kInvert: return modulus_ - 1 - Of(a);
      case kPower: {
        const Value base = Factor(a);
        Value power = Like(modulus_, 1);
        for (int64_t i = KnownSize(b)->constant(); i > 0; --i) power = Product(power, base);
        return power;
      }
      case kShiftLeft: {
        // Each factor is at most 2**62.
        Value result = Factor(a);
        Value places = trace_.values.SizeValue(Narrow(trace_, b));
        for (int64_t most = trace_.shapes().RangeOf(Narrow(trace_, b)).high; most >= 0; most -= 62) {
          const Value some = Minimum(places, Like(places, 62));
          result = Product(result, Cast(Apply(Op::kShiftLeft, {Like(some, 1), some}), modulus_.dtype()));
          places = places - some;
        }
        return result;
      }
      default: return OfExact(trace_.values.SizeValue(Narrow(trace_, x)));
    }
  }

 private:
  Value Product(Value x, Value y) const { return Apply(Op::kMulMod, {x, y, modulus_}); }
  Value Difference(Value x, Value y) const { return Select(x < y, x - y + modulus_, x - y); }

  Value OfExact(Value x) const {
    if (x.dtype() == modulus_.dtype()) return FloorRemainder(x, modulus_);
    if (IsUnsigned(x.dtype())) return Cast(FloorRemainder(x, Cast(modulus_, DType::kU64)), DType::kI64);
    const Value rest = FloorRemainder(Cast(Abs(x), DType::kU64), modulus_);
    return Select((x < 0) & (rest != 0), modulus_ - rest, rest);
  }

  // A factor need not be reduced.
  Value Factor(Object* x) {
    if (IsDeferred(x)) return Of(x);
    const Value value = IntegerValue(trace_, x);
    return value.dtype() == modulus_.dtype() ? value : OfExact(value);
  }

  Trace& trace_;
  Value modulus_;
};

Object* Modulo(Trace& trace, Object* x, Object* modulus) {
  if (const std::optional<int> bits = LogOfPowerOfTwo(modulus); bits && *bits <= 64) {
    const uint64_t mask = *bits == 64 ? UINT64_MAX : (uint64_t{1} << *bits) - 1;
    return FromUnsigned(trace, LowBits(trace, x) & Unsigned(trace, mask), mask);
  }
  if (WidthOf(trace, modulus) > 0) {
    const Value value = ExactValue(trace, modulus);
    trace.exits.Check(value > 0);
    return FromUnsigned(trace, Cast(Residues(trace, value).Of(x), DType::kU64), UINT64_MAX);
  }
  const SymInt size = Narrow(trace, modulus);
  if (!trace.shapes().Expect(size > 0)) return nullptr;
  const SymInt residue = trace.values.BindSize(Residues(trace, trace.values.SizeValue(size)).Of(x),
                                               {0, trace.shapes().RangeOf(size).high - 1}, 1);
  if (!size.is_constant()) trace.shapes().Assume(residue < size);
  return trace.objects.Int(residue);
}

Object* Mask(Trace& trace, Object* a, Object* b) {
  const std::optional<uint64_t> first = Ceiling(trace, a);
  const std::optional<uint64_t> second = Ceiling(trace, b);
  if (!first && !second) return nullptr;
  return FromUnsigned(trace, LowBits(trace, a) & LowBits(trace, b),
                      std::min(first.value_or(UINT64_MAX), second.value_or(UINT64_MAX)));
}

// Returns an operand of an operation on unsigned ints. It takes a side exit if the int is negative.
Value AsUnsigned(Trace& trace, Object* x) {
  const Value value = IntegerValue(trace, x);
  if (IsSigned(value.dtype()) && !Ceiling(trace, x)) trace.exits.Check(value >= 0);
  return Cast(value, DType::kU64);
}

Object* ComputeUnsigned(Trace& trace, Operation operation, Object* a, Object* b) {
  const auto is_negative = [&](Object* x) {
    return WidthOf(trace, x) == 0 && trace.shapes().Prove(Narrow(trace, x) < 0);
  };
  if (is_negative(a) || is_negative(b)) return nullptr;
  const Value x = AsUnsigned(trace, a);
  const Value y = AsUnsigned(trace, b);
  const uint64_t known = y.AsConstant() ? y.AsConstant()->as_unsigned() : 0;
  switch (operation) {
    case kXor: return FromUnsigned(trace, x ^ y, UINT64_MAX);
    case kOr: return FromUnsigned(trace, x | y, UINT64_MAX);
    case kShiftRight: return FromUnsigned(trace, Apply(Op::kShiftRight, {x, y}), known < 64 ? UINT64_MAX >> known : 0);
    default:
      trace.exits.Check(y != 0);
      return FromUnsigned(trace, FloorDivide(x, y), UINT64_MAX / std::max<uint64_t>(known, 1));
  }
}

Value CompareExactly(Operation operation, Value x, Value y) {
  switch (operation) {
    case kEqual: return Compare(Op::kEqual, x, y);
    case kNotEqual: return ~Compare(Op::kEqual, x, y);
    case kLess: return Compare(Op::kLess, x, y);
    case kLessEqual: return Compare(Op::kLessEqual, x, y);
    case kGreater: return Compare(Op::kLess, y, x);
    default: return Compare(Op::kLessEqual, y, x);
  }
}

// Returns nullopt unless the shift or the power is short enough that an exit could compute it.
std::optional<Value> ComputeLowBits(Trace& trace, Operation operation, Object* a, Object* b) {
  const Value x = LowBits(trace, a);
  const Value y = LowBits(trace, b);
  switch (operation) {
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kXor: return x ^ y;
    case kOr: return x | y;
    case kNegative: return -x;
    case kInvert: return ~x;
    case kShiftLeft: {
      const SymInt places = Narrow(trace, b);
      const bool is_short =
          trace.shapes().Expect(places >= 0) && trace.shapes().Expect(places <= kLongestDeferredShift);
      return is_short ? std::optional(Apply(Op::kShiftLeft, {x, y})) : std::nullopt;
    }
    default: {
      const std::optional<SymInt> exponent = KnownSize(b);
      const bool is_low = exponent && exponent->is_constant() && exponent->constant() >= 1 &&
                          exponent->constant() <= kHighestDeferredPower;
      return is_low ? std::optional(Apply(Op::kPow, {x, y})) : std::nullopt;
    }
  }
}

}  // namespace

bool NeedsUnsigned(Trace& trace, Object* integer) {
  if (!IsLargeReal(integer)) return IsWide(integer) && !IsDeferred(integer);
  return WidthOf(trace, integer) < 2 &&
         trace.folder.IsTrue(trace.folder.Fold(kGreater, {integer, trace.objects.Int(0)}));
}

std::optional<Operation> NextShortening(const Trace& trace, Operation operation) {
  const CodeInstruction& instruction = trace.frames.back().instruction();
  const bool is_own = instruction.opcode == Opcode::kApply && NotInPlace(instruction.operation) == operation;
  return is_own && CanBeDeferred(operation) ? Lookahead(trace).FindShortening() : std::nullopt;
}

Object* Defer(Trace& trace, Operation operation, const Objects& operands) {
  const std::optional<Value> bits = ComputeLowBits(trace, operation, operands.front(), operands.back());
  if (!bits) return nullptr;
  const std::optional<uint64_t> a = operation == kMultiply ? Ceiling(trace, operands.front()) : std::nullopt;
  const std::optional<uint64_t> b = a ? Ceiling(trace, operands.back()) : std::nullopt;
  if (uint64_t most = 0; a && b && !__builtin_mul_overflow(*a, *b, &most)) return FromUnsigned(trace, *bits, most);
  return trace.objects.NewNumber(&PyLong_Type, {.value = bits, .operation = operation, .operands = operands});
}

Object* ComputeWithWide(Trace& trace, Operation operation, const Objects& operands) {
  Object* a = operands.front();
  Object* b = operands.back();
  for (Object* operand : operands) trace.folder.FixUnlessChanging(operand);
  // This quotient rounds only once, however long the dividend is.
  if (const std::optional<int> bits = operation == kTrueDivide ? LogOfPowerOfTwo(b) : std::nullopt;
      bits && *bits < 1000) {
    return trace.values.Item(Cast(ExactValue(trace, a), DType::kF64) * std::ldexp(1.0, -*bits));
  }
  if (WidthOf(trace, a) == 0 && WidthOf(trace, b) == 0) return nullptr;
  if (operation == kAnd) return Mask(trace, a, b);
  if (operation == kRemainder) return Modulo(trace, a, b);
  const bool is_bitwise = operation == kXor || operation == kOr;
  if (NextShortening(trace, operation) && !(is_bitwise && Ceiling(trace, a) && Ceiling(trace, b)))
    return Defer(trace, operation, operands);
  if (operation == kTruth) return trace.values.Item(ExactValue(trace, a) != 0);
  if (operation == kPositive || (operation == kAbsolute && WidthOf(trace, a) == 1)) return a;
  if (Info(operation).kind == OperationInfo::Kind::kComparison) {
    // A real int that is wider than 64 bits compares with any narrower one as it does with 0.
    const auto is_beyond = [&](Object* x, Object* other) {
      return !x->is_new && WidthOf(trace, x) == 2 && !IsDeferred(other);
    };
    if (is_beyond(b, a)) return trace.folder.Fold(operation, {trace.objects.Int(0), b});
    if (is_beyond(a, b)) return trace.folder.Fold(operation, {a, trace.objects.Int(0)});
    return trace.values.Item(CompareExactly(operation, IntegerValue(trace, a), IntegerValue(trace, b)));
  }
  const bool has_unsigned_form = is_bitwise || operation == kShiftRight || operation == kFloorDivide;
  return has_unsigned_form && (WidthOf(trace, a) == 1 || WidthOf(trace, b) == 1)
             ? ComputeUnsigned(trace, operation, a, b)
             : nullptr;
}

SymInt Narrow(Trace& trace, Object* integer) {
  if (integer->type == &PyBool_Type) return trace.values.BindSize(trace.values.NumberValue(integer), {0, 1}, 1);
  trace.folder.FixUnlessChanging(integer);
  if (!IsWide(integer) && !IsLargeReal(integer)) return *trace.values.AsSize(integer);
  if (const auto known = trace.path.sizes.find(integer); known != trace.path.sizes.end()) return known->second;
  if (IsDeferred(integer)) {
    const Number number = *integer->As<Number>();
    const SymInt size = ComputeNarrow(trace, number.operation, number.operands);
    return trace.path.sizes[integer] = size;
  }
  const Value value = IsWide(integer) ? Cast(LowBits(trace, integer), DType::kI64) : trace.values.NumberValue(integer);
  if (IsWide(integer)) trace.exits.Check(value >= 0);
  return trace.path.sizes[integer] = trace.values.BindSize(value, IsWide(integer) ? Range{0, INT64_MAX} : Range{}, 1);
}

Value ExactValue(Trace& trace, Object* integer) {
  if (TypeOf(trace, integer) != &PyLong_Type || (!IsWide(integer) && !IsLargeReal(integer)))
    return trace.values.NumberValue(integer);
  return WidthOf(trace, integer) == 1 ? LowBits(trace, integer) : trace.values.SizeValue(Narrow(trace, integer));
}

}  // namespace suture
