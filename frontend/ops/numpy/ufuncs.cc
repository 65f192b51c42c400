#include "frontend/ops/numpy/ufuncs.h"

#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/fold_ufunc.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/scans.h"
#include "frontend/tracer/state/containers.h"
#include "ir/arrays/bit_formulas.h"

namespace suture::numpy {
namespace {

using Values = absl::Span<const Value>;

// Says which floating-point errors a ufunc can report.
enum class Errors : uint8_t {
  kOfFloats,  // This includes the overflow of integer scalars.
  kNone,
  kAny,
};

using Formula = Value (*)(Values);

// The value of a formula is cast to the dtype of the loop's result.
struct Row {
  std::string_view name;
  int arity;
  Formula formula;
  Errors errors = Errors::kOfFloats;
  bool widens = true;        // The formula gets float16 as float32, so that it rounds only once.
  Formula second = nullptr;  // This computes the second result of a ufunc that has two.
};

// Marks a ufunc whose float16 loop has rules of its own, and so is not widened.
constexpr Row KeepingHalves(Row row) {
  row.widens = false;
  return row;
}

template <Value (*kFirst)(Value), Value (*kSecond)(Value)>
constexpr Row Pair(std::string_view name) {
  return {.name = name,
          .arity = 1,
          .formula = [](Values x) { return kFirst(x[0]); },
          .second = [](Values x) { return kSecond(x[0]); }};
}

template <Op kOp>
constexpr Row Primitive(std::string_view name, Errors errors = Errors::kOfFloats) {
  const auto formula = [](Values x) { return Info(kOp).arity == 1 ? Apply(kOp, {x[0]}) : Apply(kOp, {x[0], x[1]}); };
  return {name, Info(kOp).arity, formula, errors};
}

template <Value (*kFormula)(Value)>
constexpr Row Unary(std::string_view name, Errors errors = Errors::kOfFloats) {
  return {name, 1, [](Values x) { return kFormula(x[0]); }, errors};
}

template <Value (*kFormula)(Value, Value)>
constexpr Row Binary(std::string_view name, Errors errors = Errors::kOfFloats) {
  return {name, 2, [](Values x) { return kFormula(x[0], x[1]); }, errors};
}

bool IsBool(Value x) { return x.dtype() == DType::kBool; }
Value Itself(Value x) { return x; }
Value Add(Value x, Value y) { return IsBool(x) ? x | y : x + y; }
Value Multiply(Value x, Value y) { return IsBool(x) ? x & y : x * y; }
Value Square(Value x) { return x * x; }
Value Radians(Value x) { return x * (Like(x, std::numbers::pi) / 180); }
Value Degrees(Value x) { return x * (180 / Like(x, std::numbers::pi)); }
Value Heaviside(Value x, Value at_zero) { return Select(IsNan(x), x, Select(x == 0, at_zero, Cast(x > 0, x.dtype()))); }
Value MaximumOfNumbers(Value x, Value y) { return Select(IsNan(y) | (x >= y), x, y); }
Value MinimumOfNumbers(Value x, Value y) { return Select(IsNan(y) | (x <= y), x, y); }

template <Op kOp>
Value Rounded(Value x) {
  return IsFloat(x.dtype()) ? Apply(kOp, {x}) : x;
}

Value Fraction(Value x) {
  return Apply(Op::kCopySign, {Select(IsInfinite(x), Like(x, 0), x - Apply(Op::kTrunc, {x})), x});
}

// Given zeros of both signs, the float16 loops return the first and the other loops the second.
template <Value (*kFormula)(Value, Value)>
Value WithTieRule(Value x, Value y) {
  return IsNarrowFloat(x.dtype()) ? Select(x == y, x, kFormula(x, y)) : kFormula(x, y);
}

Value Neighbour(Value x, Value y) { return IsBeforeNumpy2(5) ? WithTieRule<NextAfter>(x, y) : NextAfter(x, y); }

// From NumPy 2.6 on, the reciprocal of a complex zero equals `1 / x`.
Value Inverse(Value x) {
  if (!IsComplex(x.dtype()) || IsBeforeNumpy2(6)) return Reciprocal(x);
  return Select(x == 0, Like(x, 1) / x, Reciprocal(x));
}

// The step goes away from zero, except in float16, where it goes upward.
Value Spacing(Value x) {
  const Value up = Like(x, INFINITY);
  const Value step = NextAfter(x, IsNarrowFloat(x.dtype()) ? up : Select(x < 0, -up, up)) - x;
  return Select(IsInfinite(x), Like(x, NAN), step);
}

// With one exponent of 0.5 for all elements, NumPy 2.3 and later take the square root, which differs at -0.0 and -inf.
Value PowerOrRoot(Value x, Value y) {
  if (!IsFloat(y.dtype()) || IsNarrowFloat(y.dtype()) || y.rank() != 0 || IsBeforeNumpy2(3)) return Power(x, y);
  if (!y.AsConstant()) return Select((y == 0.5) & (x <= 0), Sqrt(x), Power(x, y));
  return y.AsConstant()->as_float() == 0.5 ? Sqrt(x) : Power(x, y);
}

// Unlike `maximum`, `clip` overlooks a NaN in the imaginary part of a bound if the real parts decide.
Value ClipComplex(Value z, Value low, Value high) {
  const auto below = [](Value a, Value b) { return Select(Real(a) == Real(b), Imag(a) < Imag(b), Real(a) < Real(b)); };
  const Value raised = Select(IsNan(z) | below(low, z), z, low);
  return Select(IsNan(raised) | below(raised, high), raised, high);
}

// A zero that equals a bound keeps its sign only if both bounds are single numbers, or in float16.
Value Clipped(Values x) {
  if (IsComplex(x[0].dtype())) return ClipComplex(x[0], x[1], x[2]);
  if (IsNarrowFloat(x[0].dtype()) || (x[1].rank() == 0 && x[2].rank() == 0)) return Minimum(x[2], Maximum(x[1], x[0]));
  return Minimum(Maximum(x[0], x[1]), x[2]);
}

constexpr Row kComparisons[] = {
    {"equal", 2, [](Values x) { return Compare(Op::kEqual, x[0], x[1]); }, Errors::kNone},
    {"not_equal", 2,
     [](Values x) { return x[0].dtype() == x[1].dtype() ? x[0] != x[1] : ~Compare(Op::kEqual, x[0], x[1]); },
     Errors::kNone},
    {"less", 2, [](Values x) { return Compare(Op::kLess, x[0], x[1]); }, Errors::kNone},
    {"less_equal", 2, [](Values x) { return Compare(Op::kLessEqual, x[0], x[1]); }, Errors::kNone},
    {"greater", 2, [](Values x) { return Compare(Op::kLess, x[1], x[0]); }, Errors::kNone},
    {"greater_equal", 2, [](Values x) { return Compare(Op::kLessEqual, x[1], x[0]); }, Errors::kNone},
};

constexpr Row kUfuncs[] = {
    Binary<Add>("add"),
    Primitive<Op::kSub>("subtract"),
    Binary<Multiply>("multiply"),
    Primitive<Op::kDiv>("divide"),
    Binary<FloorDivide>("floor_divide", Errors::kAny),
    Binary<FloorRemainder>("remainder", Errors::kAny),
    Primitive<Op::kRemainder>("fmod", Errors::kAny),
    KeepingHalves(Binary<PowerOrRoot>("power")),
    Binary<Power>("float_power"),
    Primitive<Op::kNeg>("negative"),
    Unary<Itself>("positive", Errors::kNone),
    Unary<Conjugate>("conjugate", Errors::kNone),
    Unary<Abs>("absolute"),
    Unary<Abs>("fabs", Errors::kNone),
    Unary<Square>("square"),
    Unary<Inverse>("reciprocal", Errors::kAny),
    Unary<Sign>("sign"),
    Unary<SignBit>("signbit", Errors::kNone),
    Primitive<Op::kCopySign>("copysign", Errors::kNone),
    Binary<Heaviside>("heaviside"),
    KeepingHalves(Binary<WithTieRule<Maximum>>("maximum", Errors::kNone)),
    KeepingHalves(Binary<WithTieRule<Minimum>>("minimum", Errors::kNone)),
    Binary<MaximumOfNumbers>("fmax", Errors::kNone),
    Binary<MinimumOfNumbers>("fmin", Errors::kNone),
    KeepingHalves({"clip", 3, Clipped, Errors::kNone}),

    Pair<Fraction, Rounded<Op::kTrunc>>("modf"),
    Pair<Significand, Exponent>("frexp"),
    Binary<TimesPowerOfTwo>("ldexp"),
    KeepingHalves(Binary<Neighbour>("nextafter")),
    KeepingHalves(Unary<Spacing>("spacing")),

    Primitive<Op::kAnd>("bitwise_and", Errors::kNone),
    Primitive<Op::kOr>("bitwise_or", Errors::kNone),
    Primitive<Op::kXor>("bitwise_xor", Errors::kNone),
    Primitive<Op::kNot>("invert", Errors::kNone),
    Primitive<Op::kShiftLeft>("left_shift", Errors::kNone),
    Primitive<Op::kShiftRight>("right_shift", Errors::kNone),
    Unary<CountOnes>("bitwise_count", Errors::kNone),
    {"logical_and", 2, [](Values x) { return Truth(x[0]) & Truth(x[1]); }, Errors::kNone},
    {"logical_or", 2, [](Values x) { return Truth(x[0]) | Truth(x[1]); }, Errors::kNone},
    {"logical_xor", 2, [](Values x) { return Truth(x[0]) ^ Truth(x[1]); }, Errors::kNone},
    {"logical_not", 1, [](Values x) { return ~Truth(x[0]); }, Errors::kNone},
    Unary<IsNan>("isnan", Errors::kNone),
    Unary<IsInfinite>("isinf", Errors::kNone),
    Unary<IsFinite>("isfinite", Errors::kNone),

    Unary<Rounded<Op::kFloor>>("floor"),
    Unary<Rounded<Op::kCeil>>("ceil"),
    Unary<Rounded<Op::kTrunc>>("trunc"),
    Primitive<Op::kRint>("rint"),
    Primitive<Op::kSqrt>("sqrt"),
    Primitive<Op::kCbrt>("cbrt"),
    Primitive<Op::kHypot>("hypot"),
    Primitive<Op::kExp>("exp"),
    Primitive<Op::kExp2>("exp2"),
    Primitive<Op::kExpm1>("expm1"),
    Primitive<Op::kLog>("log"),
    Primitive<Op::kLog2>("log2"),
    Primitive<Op::kLog10>("log10"),
    Primitive<Op::kLog1p>("log1p"),
    Binary<LogAddExp>("logaddexp"),
    Binary<LogAddExp2>("logaddexp2"),
    Primitive<Op::kSin>("sin"),
    Primitive<Op::kCos>("cos"),
    Primitive<Op::kTan>("tan"),
    Primitive<Op::kAsin>("arcsin"),
    Primitive<Op::kAcos>("arccos"),
    Primitive<Op::kAtan>("arctan"),
    Primitive<Op::kAtan2>("arctan2"),
    Primitive<Op::kSinh>("sinh"),
    Primitive<Op::kCosh>("cosh"),
    Primitive<Op::kTanh>("tanh"),
    Primitive<Op::kAsinh>("arcsinh"),
    Primitive<Op::kAcosh>("arccosh"),
    Primitive<Op::kAtanh>("arctanh"),
    Unary<Radians>("deg2rad"),
    Unary<Radians>("radians"),
    Unary<Degrees>("rad2deg"),
    Unary<Degrees>("degrees"),
};

// Says how a ufunc warns. Float ufuncs that are not listed never warn, and only need errors not to be trapped.
struct Warnings {
  std::string_view name;
  ErrorRule of_floats = ErrorRule::kNoPole;
  std::optional<Op> primitive;
  std::optional<ErrorRule> of_integers;  // Arrays of integers report only errors of division.
  bool of_inexact = true;
};

constexpr Warnings kWarnings[] = {
    {"add", ErrorRule::kNoPole, Op::kAdd, ErrorRule::kIntegerSum},
    {"subtract", ErrorRule::kNoPole, Op::kSub, ErrorRule::kIntegerDifference},
    {"multiply", ErrorRule::kNoPole, Op::kMul, ErrorRule::kIntegerProduct},
    {"divide", ErrorRule::kPoleAtZeroDivisor, Op::kDiv},
    {"floor_divide", ErrorRule::kPoleAtZeroDivisor, Op::kQuotient, ErrorRule::kIntegerDivision},
    {"remainder", ErrorRule::kNoPole, std::nullopt, ErrorRule::kIntegerDivision},
    {"fmod", ErrorRule::kNoPole, std::nullopt, ErrorRule::kIntegerDivision},
    {"reciprocal", ErrorRule::kPoleAtZeroDivisor, std::nullopt, ErrorRule::kIntegerDivision},
    {.name = "negative", .of_integers = ErrorRule::kIntegerNegation, .of_inexact = false},
    {.name = "absolute", .of_integers = ErrorRule::kIntegerMagnitude, .of_inexact = false},
    {"power", ErrorRule::kPoleAtZeroBase},
    {"float_power", ErrorRule::kPoleAtZeroBase},
    {"sqrt", ErrorRule::kNoPole, Op::kSqrt},
    {"log", ErrorRule::kOnlyPoles},
    {"log2", ErrorRule::kOnlyPoles},
    {"log10", ErrorRule::kOnlyPoles},
    {"log1p", ErrorRule::kOnlyPoles},
    {"arctanh", ErrorRule::kOnlyPoles},
    {"square"},
    {"ldexp"},
    {"nextafter"},
    {"hypot"},
    {"exp"},
    {"exp2"},
    {"expm1"},
    {"sin"},
    {"cos"},
    {"tan"},
    {"arcsin"},
    {"arccos"},
    {"sinh"},
    {"cosh"},
    {"arccosh"},
    {"rad2deg"},
    {"degrees"},
};

// Returns nullopt if this loop never warns.
std::optional<Fallible> FallibleOf(std::string_view name, DType dtype, const std::string& called_as) {
  const auto* found = std::ranges::find(kWarnings, name, &Warnings::name);
  if (found == std::end(kWarnings)) return std::nullopt;
  const bool wraps_loudly = called_as.starts_with("scalar ") || found->of_integers == ErrorRule::kIntegerDivision;
  if (IsInexact(dtype) ? !found->of_inexact : !IsInteger(dtype) || !found->of_integers || !wraps_loudly)
    return std::nullopt;
  return Fallible{.name = called_as.empty() ? std::string(name) : called_as,
                  .rule = IsInexact(dtype) ? found->of_floats : found->of_integers.value_or(found->of_floats),
                  .primitive = IsComplex(dtype) ? std::nullopt : found->primitive,
                  .is_direct = !called_as.empty()};
}

struct Entry {
  const Row* row;
  PyObject* ufunc;
  bool compares;
};

const std::vector<Entry>& Entries() {
  static const auto* const entries = [] {
    auto* all = new std::vector<Entry>;
    const auto ufunc = [](const Row& row) { return Import("numpy._core.umath." + std::string(row.name)); };
    for (const Row& row : kComparisons) all->push_back({&row, ufunc(row), true});
    for (const Row& row : kUfuncs) all->push_back({&row, ufunc(row), false});
    return all;
  }();
  return *entries;
}

const Entry& EntryNamed(std::string_view name) {
  const auto entry = std::ranges::find(Entries(), name, [](const Entry& each) { return each.row->name; });
  if (entry == Entries().end()) throw std::logic_error("no such ufunc");
  return *entry;
}

// Returns the dtypes of the inputs, and then of the results, in the loop that NumPy picks.
std::vector<DType> ResolveLoop(const Entry& entry, const Operands& inputs, const UfuncOptions& options) {
  const bool is_lenient = options.casting == "same_kind" || (options.casting == "unsafe" && !options.dtype);
  if (!is_lenient && std::ranges::any_of(inputs, &Operand::is_weak)) Decline("a Python number and this `casting=`");
  const auto count = static_cast<Py_ssize_t>(inputs.size());
  const Py_ssize_t total = count + (entry.row->second != nullptr ? 2 : 1);
  const Ref given = Ref::Checked(PyTuple_New(total));
  const Ref signature = Ref::Checked(PyTuple_New(total));
  for (Py_ssize_t i = 0; i < count; ++i) {
    const DType dtype = inputs[i].dtype;
    PyTypeObject* python_type = IsComplex(dtype) ? &PyComplex_Type : IsFloat(dtype) ? &PyFloat_Type : &PyLong_Type;
    PyTuple_SET_ITEM(given.get(), i, Py_NewRef(inputs[i].is_weak() ? AsObject(python_type) : AsObject(DescrOf(dtype))));
    PyTuple_SET_ITEM(signature.get(), i, Py_NewRef(Py_None));
  }
  for (Py_ssize_t i = count; i < total; ++i) {
    PyTuple_SET_ITEM(given.get(), i, Py_NewRef(options.out ? AsObject(DescrOf(options.out->dtype)) : Py_None));
    PyTuple_SET_ITEM(signature.get(), i, Py_NewRef(options.dtype ? AsObject(DescrOf(*options.dtype)) : Py_None));
  }

  const Ref resolve = GetAttribute(entry.ufunc, "resolve_dtypes");
  const Ref keywords =
      Ref::Checked(Py_BuildValue("{sOss}", "signature", signature.get(), "casting", options.casting.c_str()));
  PyObject* argument = given.get();
  const Ref loop = Ref::Steal(PyObject_VectorcallDict(resolve.get(), &argument, 1, keywords.get()));
  if (!loop) {
    PyErr_Clear();
    Reject();
  }
  std::vector<DType> dtypes;
  for (Py_ssize_t i = 0; i < total; ++i) {
    auto* descr = reinterpret_cast<PyArray_Descr*>(PyTuple_GET_ITEM(loop.get(), i));
    // Signed and unsigned integers are compared as C's `long long`, which NumPy distinguishes from `long`.
    if (descr->type_num == NPY_LONGLONG) descr = DescrOf(DType::kI64);
    if (descr->type_num == NPY_ULONGLONG) descr = DescrOf(DType::kU64);
    dtypes.push_back(SupportedDType(descr));
  }
  return dtypes;
}

// A Python int that does not fit the other operand's integer dtype lies beyond all its values. So the comparison is
// folded, on two small numbers in the same order.
std::optional<Value> CompareOutOfRange(Trace& trace, const Row& row, const Operands& inputs) {
  for (int weak : {0, 1}) {
    const Operand& other = inputs[1 - weak];
    if (!inputs[weak].is_weak() || !IsInteger(inputs[weak].dtype) || other.is_weak() || !IsInteger(other.dtype))
      continue;
    if (Fits(trace, inputs[weak].object, other.dtype)) break;
    const bool negative =
        trace.folder.IsTrue(trace.folder.Fold(Operation::kLess, {inputs[weak].object, trace.objects.Int(0)}));
    const Value side = SizeValue(trace.builder(), negative ? -1 : 1);
    return weak == 0 ? row.formula({side, Like(side, 0)}) : row.formula({Like(side, 0), side});
  }
  return std::nullopt;
}

// Specialises an exponent for which there is something cheaper than `pow`.
void SpecializeExponent(Trace& trace, Object* exponent) {
  if (exponent == nullptr || !trace.folder.IsPure(exponent) || !exponent->hint) return;
  const double hint = PyFloat_AsDouble(exponent->hint.get());
  PyErr_Clear();
  if (hint == 2 || hint == 0.5 || hint == -1) Fix(trace, exponent);
}

Value Evaluate(Trace& trace, const Entry& entry, const Operands& inputs, const Shape& shape,
               const UfuncOptions& options, int result) {
  const Row& row = *entry.row;
  const std::vector<DType> loop = ResolveLoop(entry, inputs, options);
  if (entry.compares) {
    if (const std::optional<Value> known = CompareOutOfRange(trace, row, inputs)) return *known;
  }
  if (row.errors == Errors::kAny || (row.errors == Errors::kOfFloats && (IsInexact(loop[0]) || shape.empty()))) {
    RequireUntrappedFloatErrors(trace);
  }
  if (row.name == "power" && IsInexact(loop[1]) && !IsComplex(inputs[1].dtype))
    SpecializeExponent(trace, inputs[1].object);

  std::vector<Value> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A number is converted again, in case it has just been specialised.
    const bool is_number =
        inputs[i].object != nullptr && trace.folder.IsPure(inputs[i].object) && inputs[i].rank() == 0;
    values.push_back(Read(trace, is_number ? ToOperand(trace, inputs[i].object) : inputs[i], loop[i]));
  }
  if (row.name == "power" && IsSigned(loop[1]) && IsSigned(inputs[1].dtype) && !IsEmpty(shape)) {
    if (inputs[1].is_weak() && !inputs[1].object->is_data()) {
      if (trace.folder.IsTrue(trace.folder.Fold(Operation::kLess, {inputs[1].object, trace.objects.Int(0)}))) Reject();
    } else {
      const Value valid = values[1] >= 0;
      Expect(trace, valid.rank() == 0 ? valid : Reduce(Op::kMin, valid, AllAxes(valid.rank())));
    }
  }
  for (Value& value : values) value = Stretch(row.widens ? Widen(value) : value, shape);
  std::optional<Fallible> fallible = FallibleOf(row.name, loop[0], options.called_as);
  if (fallible) fallible->possible = options.reported;
  if (fallible && options.where) {
    // The elements that are left out must have no errors.
    const Value chosen = ReadMask(trace, *options.where, shape);
    // A scalar exponent stays a scalar, since that selects the formula.
    for (Value& value : absl::MakeSpan(values).first(row.name == "power" && values[1].rank() == 0 ? 1 : values.size()))
      value = Select(chosen, value, Like(value, row.name == "arctanh" ? 0 : 1));
  }
  const Value computed = Cast((result == 0 ? row.formula : row.second)(values), loop[inputs.size() + result]);
  if (fallible) NoteFallible(trace, *fallible, computed, values);
  return computed;
}

Operand Call(Trace& trace, const Entry& entry, Operands inputs, const UfuncOptions& options, int result = 0) {
  // With nothing to take a dtype from, Python numbers have their default ones.
  if (std::ranges::all_of(inputs, &Operand::is_weak) && !options.dtype) {
    Operand& widest = *std::ranges::max_element(inputs, {}, &Operand::dtype);
    widest = ToArray(trace, widest);
    if (entry.compares) inputs[1] = IsInexact(widest.dtype) ? inputs[1] : ToArray(trace, inputs[1]);
  }
  Shape shape = CommonShape(trace, inputs);
  if (options.out) {
    if (!BroadcastsTo(trace.shapes(), shape, options.out->shape())) Reject();
    const Value value = Evaluate(trace, entry, inputs, options.out->shape(), options, result);
    // NumPy then works on a copy of `out` in the dtype of the result, which changes the elements left out too.
    const auto overlaps = [&](const Operand& x) { return MayShareMemory(trace, x, *options.out); };
    if (options.where && value.dtype() != options.out->dtype &&
        (overlaps(*options.where) || std::ranges::any_of(inputs, overlaps))) {
      Decline("`where=` and an `out=` of another dtype that may share memory with an input");
    }
    if (options.where) {
      WriteWhere(trace, *options.out, value, *options.where);
    } else {
      Write(trace, *options.out, value);
    }
    return *options.out;
  }
  const Value value = Evaluate(trace, entry, inputs, shape, options, result);
  if (options.order == Order::kAny) Decline("`order='A'`");
  const Axes order = options.order == Order::kKeep ? IterationOrder(trace, inputs, Rank(shape))
                                                   : PlainOrder(Rank(shape), options.order);
  return Unwrap(trace, ArrayFromValue(trace, value, shape, order));
}

// Reads the options, which follow the `arity` inputs in `arguments`.
UfuncOptions ToOptions(Trace& trace, Arguments arguments, int arity) {
  if (std::cmp_less(arguments.size(), arity)) Reject();
  arguments.positional.erase(arguments.positional.begin(), arguments.positional.begin() + arity);
  const auto [out, dtype, order, where, casting, subok, signature] =
      Bind<7>(arguments, {"out=", "*", "dtype=", "order=", "where=", "casting=", "subok=", "signature="});
  DeclineIfPresent(subok, "subok");
  DeclineIfPresent(signature, "signature");
  // `out` may be a tuple only if it is given as a keyword.
  const bool is_tuple = out != nullptr && arguments.size() == 0 && TypeOf(trace, out) == &PyTuple_Type;
  const Objects outs = is_tuple ? OneOrMany(trace, out) : Objects{out};
  if (outs.size() != 1) Reject();
  UfuncOptions options{ToOut(trace, outs[0]), ToDType(trace, dtype), ToOrder(trace, order, Order::kKeep)};
  options.casting = ToText(trace, casting, "same_kind");
  options.where = ToWhere(trace, where);
  if (options.where && !options.out) Decline("`where=` and no `out=`");
  return options;
}

Object* PairModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  if (arguments.size() == 0) Reject();
  if (arguments.size() > 1 || !arguments.keywords.empty()) Decline("`out=` or other options");
  const Operand x = ToInput(trace, arguments[0]);
  return trace.objects.Tuple(
      {ToObject(trace, Call(trace, entry, {x}, {}, 0)), ToObject(trace, Call(trace, entry, {x}, {}, 1))});
}

Object* CallModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  if (entry.row->second != nullptr) return PairModel(trace, entry, arguments);
  const int arity = entry.row->arity;
  UfuncOptions options = ToOptions(trace, arguments, arity);
  options.called_as = entry.row->name;
  if (arguments.size() == 3 && (entry.row->name == "maximum" || entry.row->name == "minimum")) {
    Decline("`out` given by position, of which NumPy warns");
  }
  const auto is_sequence = [&](Object* x) { return IsTupleOrList(trace, x) || TypeOf(trace, x) == &PyRange_Type; };
  if (std::ranges::none_of(arguments.positional, is_sequence)) {
    if (Object* folded = FoldUfunc(trace, entry.row->name, entry.ufunc, arguments)) return folded;
  }
  Operands inputs;
  for (int i = 0; i < arity; ++i) {
    inputs.push_back(entry.compares ? ToOperand(trace, arguments[i]) : ToInput(trace, arguments[i]));
  }
  return ToObject(trace, Call(trace, entry, std::move(inputs), options));
}

Object* OuterModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  if (entry.row->arity != 2 || arguments.size() != 2) Reject();
  const UfuncOptions options = ToOptions(trace, arguments, 2);
  const Operand a = ToArray(trace, arguments[0]);
  const Operand b = ToArray(trace, arguments[1]);
  Axes added = AllAxes(a.rank() + b.rank());
  added.erase(added.begin(), added.begin() + a.rank());
  return ToObject(trace, Call(trace, entry, {a.View(InsertAxes(a.array, added)), b}, options));
}

Object* ReduceModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  if (entry.row->arity != 2) Reject();
  return ReduceWithUfunc(trace, entry.row->name, arguments);
}

Object* AtModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  if (entry.row->second != nullptr) Reject();
  return UfuncAt(trace, entry.row->name, entry.row->arity, arguments);
}

Object* ReduceAtModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  return ReduceSegments(trace, entry.row->name, arguments);
}

Object* AccumulateModel(Trace& trace, const Entry& entry, const Arguments& arguments) {
  return AccumulateWithUfunc(trace, entry.row->name, arguments);
}

void AddMethod(ModelTable& table, const char* method, Object* (*model)(Trace&, const Entry&, const Arguments&)) {
  table.Add(absl::StrCat("numpy.ufunc.", method), [=](Trace& trace, const Arguments& arguments) -> Object* {
    if (arguments.size() == 0) return nullptr;
    const auto entry = std::ranges::find(Entries(), Fix(trace, arguments[0]), &Entry::ufunc);
    if (entry == Entries().end()) return nullptr;
    return RunModel(absl::StrCat("`np.", std::string(entry->row->name), ".", method, "`"),
                    [&] { return model(trace, *entry, arguments.WithoutFirst()); });
  });
}

}  // namespace

Operand Ufunc(Trace& trace, std::string_view name, Operands inputs, const UfuncOptions& options) {
  return Call(trace, EntryNamed(name), std::move(inputs), options);
}

Value ApplyLoop(std::string_view name, Value x, Value y) {
  const Row& row = *EntryNamed(name).row;
  return Cast(row.widens ? row.formula({Widen(x), Widen(y)}) : row.formula({x, y}), x.dtype());
}

void NoteErrorsOfLoop(Trace& trace, std::string_view name, const char* how, Value result, Value summary) {
  if (!FallibleOf(name, result.dtype(), "")) return;
  // It is not known whether an infinity comes from a pole, but NumPy will say if it can repeat the work.
  NoteFallible(trace, {how}, result, {summary});
}

bool MayReportFloatErrors(std::string_view name, DType dtype) {
  const Errors errors = EntryNamed(name).row->errors;
  return errors == Errors::kAny || (errors == Errors::kOfFloats && IsInexact(dtype));
}

std::optional<Operand> ToOut(Trace& trace, Object* out) {
  if (!Given(trace, out)) return std::nullopt;
  if (TypeOf(trace, out) == Py_TYPE(Py_Ellipsis)) Decline("`out=...`");
  return ToTarget(trace, out);
}

std::optional<Operand> ToWhere(Trace& trace, Object* where) {
  if (where == nullptr || (TypeOf(trace, where) == &PyBool_Type && trace.folder.IsTrue(where))) return std::nullopt;
  return ToOperand(trace, where);
}

Operand ToInput(Trace& trace, Object* object) {
  PyTypeObject* type = TypeOf(trace, object);
  if (IsNone(trace, object) || type == &PyUnicode_Type || type == &PyBytes_Type || type == &PyDict_Type) Reject();
  return ToOperand(trace, object);
}

bool Equals(Trace& trace, Object* number, double value) {
  return !number->is_data() &&
         trace.folder.IsTrue(trace.folder.Fold(
             Operation::kEqual, {number, trace.objects.Constant(Ref::Checked(PyFloat_FromDouble(value)))}));
}

void AddUfuncs(ModelTable& table) {
  for (const Entry& entry : Entries()) {
    table.Add(entry.ufunc, [&entry](Trace& trace, const Arguments& arguments) {
      return RunModel(absl::StrCat("`np.", std::string(entry.row->name), "`"),
                      [&] { return CallModel(trace, entry, arguments); });
    });
  }
  AddMethod(table, "at", AtModel);
  AddMethod(table, "accumulate", AccumulateModel);
  AddMethod(table, "reduceat", ReduceAtModel);
  AddMethod(table, "outer", OuterModel);
  AddMethod(table, "reduce", ReduceModel);
}

}  // namespace suture::numpy
