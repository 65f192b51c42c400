#include "frontend/ops/numpy/numpy.h"

#include "absl/strings/str_cat.h"
#include "frontend/ops/loops.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/flat.h"
#include "frontend/ops/numpy/fold_ufunc.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/guises/operators.h"
#include "frontend/ops/numpy/library/library.h"
#include "frontend/ops/numpy/memory_views.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

struct Operator {
  Operation operation;
  std::string_view ufunc;
  const char* function;  // This is its name in the `operator` module.
};

constexpr Operator kOperators[] = {
    {Operation::kAdd, "add", "add"},
    {Operation::kSubtract, "subtract", "sub"},
    {Operation::kMultiply, "multiply", "mul"},
    {Operation::kTrueDivide, "divide", "truediv"},
    {Operation::kFloorDivide, "floor_divide", "floordiv"},
    {Operation::kRemainder, "remainder", "mod"},
    {Operation::kPower, "power", "pow"},
    {Operation::kShiftLeft, "left_shift", "lshift"},
    {Operation::kShiftRight, "right_shift", "rshift"},
    {Operation::kAnd, "bitwise_and", "and_"},
    {Operation::kOr, "bitwise_or", "or_"},
    {Operation::kXor, "bitwise_xor", "xor"},
    {Operation::kLess, "less", "lt"},
    {Operation::kLessEqual, "less_equal", "le"},
    {Operation::kEqual, "equal", "eq"},
    {Operation::kNotEqual, "not_equal", "ne"},
    {Operation::kGreater, "greater", "gt"},
    {Operation::kGreaterEqual, "greater_equal", "ge"},
    {Operation::kNegative, "negative", "neg"},
    {Operation::kPositive, "positive", "pos"},
    {Operation::kInvert, "invert", "invert"},
    {Operation::kAbsolute, "absolute", "abs"},
};

std::string NameOf(Operation operation) {
  switch (operation) {
    case Operation::kNegative: return "`-`";
    case Operation::kPositive: return "`+`";
    case Operation::kInvert: return "`~`";
    case Operation::kAbsolute: return "`abs()`";
    case Operation::kTruth: return "`bool()`";
    case Operation::kLength: return "`len()`";
    case Operation::kGetItem: return "indexing";
    case Operation::kSetItem: return "assignment";
    default: break;
  }
  const OperationInfo& info = Info(operation);
  return absl::StrCat("`", info.is_binary_operator() ? info.symbol : info.method, "`");
}

bool IsSequence(Trace& trace, Object* object) {
  return IsTupleOrList(trace, object) || TypeOf(trace, object) == &PyUnicode_Type ||
         TypeOf(trace, object) == &PyBytes_Type;
}

// Before NumPy 2.3, any scalar exponent of -1, 0, 0.5, 1 or 2 takes a shortcut, which keeps the dtype of the base.
// Unless the exponent is a Python number that the guards know, the values for which this matters take a side exit.
const char* OldPowerShortcut(Trace& trace, DType base, const Operand& exponent) {
  const bool is_python_bool = exponent.dtype == DType::kBool && exponent.object == nullptr;
  if (exponent.rank() != 0 || IsComplex(exponent.dtype) || is_python_bool) return nullptr;
  const bool has_own_loops = base == DType::kBool || base == DType::kF16 || IsComplex(base);
  if (exponent.is_weak() && !exponent.object->is_data()) {
    const auto is = [&](double value) { return Equals(trace, exponent.object, value); };
    if (IsInexact(base) && is(0.5)) return "sqrt";
    if (!has_own_loops) return nullptr;
    return is(2) ? "square" : base == DType::kBool ? nullptr : is(-1) ? "reciprocal" : is(1) ? "positive" : nullptr;
  }
  const Value y = Read(trace, exponent, DType::kF64);
  if (has_own_loops || exponent.dtype == DType::kBool ||
      ResultType({{Operand::Kind::kOwner, base}, exponent}) != base) {
    Expect(trace, (y != -1) & (y != 0) & (y != 0.5) & (y != 1) & (y != 2));
  } else if (IsFloat(exponent.dtype)) {
    Expect(trace, y != 0.5);
  }
  return nullptr;
}

// Returns the ufunc that `array ** exponent` calls in place of `np.power`, if their results differ, or else null.
const char* PowerShortcut(Trace& trace, DType base, const Operand& exponent) {
  if (IsBeforeNumpy2(3)) return OldPowerShortcut(trace, base, exponent);
  if (base == DType::kBool && exponent.is_weak() && IsBeforeNumpy2(4) && Equals(trace, exponent.object, 2))
    Decline("bools, whose square has changed its dtype within NumPy 2.3");
  const bool is_int = IsInteger(exponent.dtype);
  if (!exponent.is_weak() || (base != DType::kBool && base != DType::kF16 && !IsComplex(base))) return nullptr;
  if (is_int && Equals(trace, exponent.object, 2)) return "square";
  if (base == DType::kBool) return nullptr;
  if (is_int && Equals(trace, exponent.object, -1)) return "reciprocal";
  return IsFloat(exponent.dtype) && Equals(trace, exponent.object, 0.5) ? "sqrt" : nullptr;
}

// A warning names the shortcut that `array ** exponent` has taken, also where the results are equal.
const char* NameOfPower(const Operand& exponent) {
  if (!exponent.is_weak() || exponent.object->is_data()) return nullptr;
  PyObject* hint = exponent.object->hint.get();
  if (PyFloat_CheckExact(hint)) return PyFloat_AS_DOUBLE(hint) == 0.5 ? "sqrt" : nullptr;
  int overflow = 0;
  const long value = PyLong_CheckExact(hint) ? PyLong_AsLongAndOverflow(hint, &overflow) : 0;
  return overflow != 0 ? nullptr : value == 2 ? "square" : value == -1 ? "reciprocal" : nullptr;
}

// Scalars do their own arithmetic, unless neither has the result's dtype. Then they hand it to the ufunc.
bool IsScalarArithmetic(const Operands& inputs) {
  if (std::ranges::any_of(inputs, &Operand::is_array)) return false;
  const DType dtype = ResultType(inputs);
  return dtype != DType::kBool &&
         std::ranges::any_of(inputs, [&](const Operand& x) { return !x.is_weak() && x.dtype == dtype; });
}

// `**` departs from `np.power` in two ways. Arrays have more shortcuts, and scalars have none for 0.5.
std::optional<Operand> PowerOperator(Trace& trace, const Operands& inputs, UfuncOptions& options) {
  const Operand& base = inputs[0];
  const Operand& exponent = inputs[1];
  if (const char* ufunc = base.is_array() ? NameOfPower(exponent) : nullptr) options.called_as = ufunc;
  if (const char* ufunc = base.is_array() ? PowerShortcut(trace, base.dtype, exponent) : nullptr) {
    return Ufunc(trace, ufunc, {base}, options);
  }
  const DType dtype = ResultType(inputs);
  if (!IsScalarArithmetic(inputs) || !IsFloat(dtype)) return std::nullopt;
  if (exponent.is_weak() && Equals(trace, exponent.object, 2)) Fix(trace, exponent.object);
  const Value x = Read(trace, base, dtype);
  const Value y = Read(trace, exponent, dtype);
  const Value power = Power(x, y);
  NoteFallible(trace, {.name = options.called_as, .rule = ErrorRule::kPoleAtZeroBase, .is_direct = true}, power,
               {x, y});
  return Unwrap(trace, ArrayFromValue(trace, power));
}

// `np.float64` is a Python float, so a Python complex on its left does the work, and returns a Python object.
bool IsPythonsOperation(Trace& trace, Operation plain, const Objects& operands) {
  using enum Operation;
  constexpr Operation kOfComplex[] = {kAdd, kSubtract, kMultiply, kTrueDivide, kPower, kEqual, kNotEqual};
  return std::ranges::count(kOfComplex, plain) != 0 && TypeOf(trace, operands[0]) == &PyComplex_Type &&
         TypeOf(trace, operands[1]) == &PyDoubleArrType_Type;
}

// Before 3.14, Python promotes the float to a complex number, whose zero part can change a sign or meet an infinity.
Value PythonsOperation(Trace& trace, Operation plain, Value z, Value x) {
  constexpr bool kWidensFloat = PY_VERSION_HEX < 0x030E0000;
  const Value real = Real(z);
  const Value imag = Imag(z);
  switch (plain) {
    case Operation::kAdd: return Complex(real + x, kWidensFloat ? imag + 0 : imag);
    case Operation::kSubtract: return Complex(real - x, imag);
    case Operation::kMultiply:
      return kWidensFloat ? Complex(real * x - imag * 0, real * 0 + imag * x) : Complex(real * x, imag * x);
    case Operation::kTrueDivide:
      Expect(trace, x != 0);
      if (!kWidensFloat) return Complex(real / x, imag / x);
      return Complex((real + imag * (0 / x)) / x, (imag - real * (0 / x)) / x);
    case Operation::kEqual: return (real == x) & (imag == 0);
    case Operation::kNotEqual: return (real != x) | (imag != 0);
    default: return Checked(trace, ComplexPower(z, Cast(x, DType::kC128)));
  }
}

Object* ApplyUfuncOperator(Trace& trace, Operation operation, const Objects& operands) {
  const Operation plain = NotInPlace(operation);
  const auto* found = std::ranges::find(kOperators, plain, &Operator::operation);
  if (found == std::end(kOperators)) Decline("an array");
  const bool compares = Info(operation).kind == OperationInfo::Kind::kComparison;
  const bool has_array = std::ranges::any_of(operands, [&](Object* x) { return TypeOf(trace, x) == &PyArray_Type; });
  const bool has_sequence = std::ranges::any_of(operands, [&](Object* x) { return IsSequence(trace, x); });

  if (IsPythonsOperation(trace, plain, operands)) {
    if (trace.folder.IsPure(operands[0]) && trace.folder.IsPure(operands[1]))
      return trace.folder.Fold(operation, operands);
    const Value left = trace.values.NumberValue(operands[0]);
    return trace.values.Item(PythonsOperation(trace, plain, left, trace.values.NumberValue(operands[1])));
  }
  // A sequence has its own meanings: `*` repeats, `%` formats and `+=` extends.
  if (IsInPlace(operation) && IsSequence(trace, operands[0])) DeclineObject(trace, operands[0]);
  if (has_sequence && !has_array && (plain == Operation::kMultiply || plain == Operation::kRemainder)) {
    Decline("a NumPy scalar and a sequence");
  }
  if (!has_sequence && std::ranges::all_of(operands, [&](Object* x) { return trace.folder.IsPure(x); })) {
    const auto is_range = [&](Object* x) { return TypeOf(trace, x) == &PyRange_Type; };
    if (std::ranges::any_of(operands, is_range)) Decline("a range");
    if (compares) return trace.folder.Fold(operation, operands);
    PyObject* function = Import(absl::StrCat("_operator.", found->function));
    if (Object* folded = FoldUfunc(trace, found->ufunc, function, {operands})) return folded;
  }

  UfuncOptions options;
  if (IsInPlace(operation) && TypeOf(trace, operands[0]) == &PyArray_Type) options.out = ToTarget(trace, operands[0]);
  const bool takes_anything = plain == Operation::kEqual || plain == Operation::kNotEqual;
  if (plain == Operation::kRemainder && TypeOf(trace, operands[0]) == &PyUnicode_Type) Decline("a format string");
  Operands inputs;
  for (Object* x : operands) inputs.push_back(takes_anything ? ToOperand(trace, x) : ToInput(trace, x));
  options.called_as = absl::StrCat(IsScalarArithmetic(inputs) ? "scalar " : "", std::string(found->ufunc));
  if (plain == Operation::kPower) {
    if (const std::optional<Operand> power = PowerOperator(trace, inputs, options)) return ToObject(trace, *power);
  }
  return ToObject(trace, Ufunc(trace, found->ufunc, std::move(inputs), options));
}

Object* TruthOf(Trace& trace, Object* object) {
  if (trace.folder.IsPure(object)) return trace.folder.Fold(Operation::kTruth, {object});
  const Operand x = ToOperand(trace, object);
  if (!trace.shapes().Expect(Equal(ElementCount(x.shape()), 1))) Reject();
  return trace.values.Item(ElementOf(Read(trace, x, DType::kBool), Shape(x.rank())));
}

Object* Contains(Trace& trace, Object* array, Object* item) {
  if (TypeOf(trace, array) != &PyArray_Type) BreakGraph(BreakKind::kDataDependentValue, "`in`");
  const Value matches = Read(trace, Ufunc(trace, "equal", {ToOperand(trace, array), ToOperand(trace, item)}));
  trace.CountArrayOperation();
  return trace.values.Item(Reduce(Op::kMax, matches, AllAxes(matches.rank())));
}

Object* Length(Trace& trace, Object* object) {
  const Operand x = ToOperand(trace, object);
  if (x.rank() == 0) Reject();
  return trace.objects.Int(x.shape()[0]);
}

Object* DivMod(Trace& trace, const Arguments& arguments) {
  if (arguments.size() != 2 || !arguments.keywords.empty()) Decline("`out=` or other options");
  return trace.objects.Tuple({ApplyUfuncOperator(trace, Operation::kFloorDivide, arguments.positional),
                              ApplyUfuncOperator(trace, Operation::kRemainder, arguments.positional)});
}

Object* DivModUfunc(Trace& trace, const Arguments& arguments) {
  if (std::ranges::none_of(arguments.positional, [&](Object* x) { return IsNumpyValue(trace, x); }))
    Decline("Python numbers");
  return DivMod(trace, arguments);
}

Object* ReflectedDivMod(Trace& trace, const Arguments& arguments) {
  const auto [self, other] = Bind<2>(arguments, {"self", "other", "/"});
  return DivMod(trace, {{other, self}});
}

void AddDivMod(ModelTable& table) {
  static constexpr Binding kUfunc[] = {{"divmod", DivModUfunc}};
  AddBindings(table, kUfunc);
  const auto add = [&](PyTypeObject* type) {
    for (const Binding& method : {Binding{"__divmod__", DivMod}, Binding{"__rdivmod__", ReflectedDivMod}}) {
      table.Add(GetAttribute(AsObject(type), method.name).release(),
                [method](Trace& trace, const Arguments& arguments) {
                  return RunModel("`divmod()`", [&] { return method.model(trace, arguments); });
                });
    }
  };
  add(&PyArray_Type);
  for (DType dtype : kNumpyDTypes) add(DescrOf(dtype)->typeobj);
}

}  // namespace

void AddModels(ModelTable& table) {
  for (const auto add :
       {AddUfuncs,      AddDivMod,     AddScans,    AddEinsum,      AddPadding,     AddRoutineIntrinsics,
        AddElementwise, AddReductions, AddIndexing, AddIndexArrays, AddTaking,      AddScattering,
        AddFlat,        AddReshaping,  AddJoining,  AddRepeating,   AddConversions, AddCreation,
        AddDiagonals,   AddParts,      AddProducts, AddQueries,     AddErrorState}) {
    add(table);
  }
  AddMemoryViews(table);
  AddLibraryCalls(table);
  AddGuises(table);  // This comes last, since it wraps the other models.
}

Object* Apply(Trace& trace, Operation operation, const Objects& operands) {
  return RunModel(NameOf(operation), [&] {
    const auto* found = std::ranges::find(kOperators, NotInPlace(operation), &Operator::operation);
    if (Object* result = ApplyToGuises(trace, operation, found != std::end(kOperators) ? found->ufunc : "", operands))
      return result;
    switch (operation) {
      case Operation::kTruth: return TruthOf(trace, operands[0]);
      case Operation::kLength: return Length(trace, operands[0]);
      case Operation::kIn: return Contains(trace, operands[1], operands[0]);
      case Operation::kGetItem: return GetItem(trace, operands[0], operands[1]);
      case Operation::kSetItem: SetItem(trace, operands[1], operands[2], operands[0]); return trace.objects.None();
      case Operation::kInPlaceMatMul:
        if (TypeOf(trace, operands[0]) == &PyArray_Type) return MatmulInPlace(trace, operands[0], operands[1]);
        [[fallthrough]];
      case Operation::kMatMul:
        return ToObject(trace, Matmul(trace, ToInput(trace, operands[0]), ToInput(trace, operands[1])));
      default: return ApplyUfuncOperator(trace, operation, operands);
    }
  });
}

Object* Attribute(Trace& trace, Object* array, std::string_view name) {
  const std::string description = absl::StrCat("`.", std::string(name), "`");
  return RunModel(description, [&] {
    if (Object* layout = LayoutAttribute(trace, array, name)) return layout;
    const std::optional<Guise> guise = GuiseOf(trace, array);
    if (Object* value = guise ? AttributeOfGuise(trace, *guise, name) : nullptr) return value;
    const Operand x = ToOperand(trace, array);
    if (name == "shape") return ShapeTuple(trace, x.shape());
    if (name == "ndim") return trace.objects.Int(x.rank());
    if (name == "size") return trace.objects.Int(ElementCount(x.shape()));
    if (name == "dtype") return trace.objects.Constant(AsObject(DescrOf(x.dtype)));
    if (name == "itemsize") return trace.objects.Int(ByteSize(x.dtype));
    if (name == "nbytes") return trace.objects.Int(ElementCount(x.shape()) * ByteSize(x.dtype));
    if (name == "device") return trace.objects.String("cpu");
    if (name == "real") return PartOf(trace, array, Part::kReal);
    if (name == "imag") return PartOf(trace, array, Part::kImag);
    if (name == "flat" && x.is_array()) return FlatOf(trace, array);
    if (name == "T") return x.is_array() ? ToObject(trace, Transposed(x)) : array;
    if (name == "mT") {
      if (x.rank() < 2) Reject();
      return ToObject(trace, SwapAxes(x, x.rank() - 2, x.rank() - 1));
    }
    BreakGraph(BreakKind::kArrayOperation, absl::StrCat(description, " of an array"));
  });
}

}  // namespace suture::numpy
