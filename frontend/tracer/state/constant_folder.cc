#include "frontend/tracer/state/constant_folder.h"

#include <algorithm>
#include <stdexcept>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/interpreter/natives.h"
#include "frontend/ops/warning_watch.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"
#include "frontend/tracer/state/scalar_warnings.h"

namespace suture {
namespace {

constexpr int kDeepestPureTuple = 32;
constexpr int kMostNestedTuples = 1 << 14;  // A shared tuple counts once for each path to it.
// A longer container is not worth a guard for each item.
constexpr Py_ssize_t kLongestPureContainer = 4096;

// Tests a value directly and adds no guard, so it suits only a result whose operands were all fixed.
bool IsPureValue(PyObject* value, int depth, int& tuples) {
  if (PyType_Check(value)) return PyType_HasFeature(AsType(value), Py_TPFLAGS_IMMUTABLETYPE) != 0;
  if (!PyTuple_CheckExact(value)) return IsPureType(Py_TYPE(value)) || PySlice_Check(value);
  const absl::Span<PyObject* const> items(PySequence_Fast_ITEMS(value), PyTuple_GET_SIZE(value));
  ++tuples;
  return depth < kDeepestPureTuple && tuples <= kMostNestedTuples &&
         std::ranges::all_of(items, [&](PyObject* item) { return IsPureValue(item, depth + 1, tuples); });
}

bool IsPureValue(PyObject* value) {
  int tuples = 0;
  return IsPureValue(value, 0, tuples);
}

// The text of a value that holds a NumPy scalar depends on `np.printoptions`.
bool HoldsNumpyScalar(PyObject* value) {
  if (PyDict_CheckExact(value)) return HoldsNumpyScalar(Ref::Checked(PyDict_Items(value)).get());
  if (PyTuple_CheckExact(value) || PyList_CheckExact(value))
    return std::ranges::any_of(ItemsOf(value), HoldsNumpyScalar);
  return PyArray_IsScalar(value, Generic);
}

// Returns whether other operands could make the operation warn, as only NumPy's do. A comparison warns only if it casts
// a Python number to a narrow float.
bool MayWarnOfValues(PyObject* result, const Objects& operands) {
  if (!PyArray_IsScalar(result, Bool)) return IsPureValue(result) && HoldsNumpyScalar(result);
  return std::ranges::any_of(operands, [](const Object* operand) {
    PyObject* x = operand->hint.get();
    return PyArray_IsScalar(x, Half) || PyArray_IsScalar(x, Float) || PyArray_IsScalar(x, CFloat);
  });
}

// The hash of an int would not do, since it is the same for -1 and -2.
int64_t Fingerprint(PyObject* value) {
  return PyLong_Check(value) ? static_cast<int64_t>(PyLong_AsUnsignedLongLongMask(value)) : PyObject_Hash(value);
}

std::optional<Condition> Compare(Operation operation, const SymInt& a, const SymInt& b) {
  switch (operation) {
    case Operation::kLess: return a < b;
    case Operation::kLessEqual: return a <= b;
    case Operation::kEqual: return Equal(a, b);
    case Operation::kNotEqual:
    case Operation::kTruth: return !Equal(a, b);
    case Operation::kGreater: return a > b;
    case Operation::kGreaterEqual: return a >= b;
    default: return std::nullopt;
  }
}

std::optional<SymInt> Compute(Operation operation, const SymInt& a, const SymInt& b, ShapeEnv& shapes) {
  switch (operation) {
    case Operation::kAdd: return a + b;
    case Operation::kSubtract: return a - b;
    case Operation::kMultiply: return a * b;
    case Operation::kNegative: return -a;
    case Operation::kFloorDivide: return shapes.Decide(b > 0) ? std::optional(FloorDiv(a, b)) : std::nullopt;
    case Operation::kRemainder: return shapes.Decide(b > 0) ? std::optional(Mod(a, b)) : std::nullopt;
    default: return std::nullopt;
  }
}

// Keeps a long chain of arithmetic from growing into one huge expression.
bool IsSmall(const SymInt& size) {
  constexpr size_t kLongestKeys = 120;
  size_t length = 0;
  for (const SymInt::Term& term : size.terms()) {
    for (const auto& atom : term.factors) length += atom->key.size() + 8;
  }
  return length <= kLongestKeys;
}

}  // namespace

bool IsPureType(PyTypeObject* type) {
  for (const PyTypeObject* pure :
       {&PyLong_Type, &PyFloat_Type, &PyBool_Type, &PyUnicode_Type, Py_TYPE(Py_None), &PyRange_Type, &PyComplex_Type,
        &PyBytes_Type, &PyEllipsis_Type, Py_TYPE(Py_NotImplemented)}) {
    if (type == pure) return true;
  }
  if (!PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) return false;
  return Models().IsPureType(type) || type == &PyBoolArrType_Type || type == &PyDatetimeArrType_Type ||
         PyType_IsSubtype(type, &PyNumberArrType_Type) != 0 || PyType_IsSubtype(type, &PyArrayDescr_Type) != 0;
}

std::optional<SymInt> KnownSize(const Object* object) {
  if (object->size) return object->size;
  if (!object->is_fixed || !PyLong_CheckExact(object->hint.get())) return std::nullopt;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object->hint.get(), &overflow);
  return overflow == 0 && value >= -kLargestSymbol && value <= kLargestSymbol ? std::optional<SymInt>(value)
                                                                              : std::nullopt;
}

bool ConstantFolder::IsPure(Object* object) {
  PyTypeObject* type = TypeOf(trace_, object);
  if (IsPureType(type)) return !object->is_new;
  if (type == &PyType_Type)
    return !object->is_new && PyType_HasFeature(AsType(Fix(trace_, object)), Py_TPFLAGS_IMMUTABLETYPE);
  if (type == &PyFrozenSet_Type) return object->reg < 0 && !object->is_new;
  if (type != &PyTuple_Type && type != &PySlice_Type) return false;
  if (object->reg < 0 && !object->is_new && IsPureValue(object->hint.get())) return true;
  if (nesting_ == 0) nested_tuples_ = 0;
  if (nesting_ == kDeepestPureTuple || ++nested_tuples_ > kMostNestedTuples ||
      (type == &PyTuple_Type && object->hint && Py_SIZE(object->hint.get()) > kLongestPureContainer)) {
    return false;
  }
  ++nesting_;
  const absl::Cleanup leave = [this] { --nesting_; };
  const Objects parts = type == &PyTuple_Type ? ItemsOf(trace_, object) : *SliceParts(trace_, object);
  return std::ranges::all_of(parts, [this](Object* part) { return IsPure(part); });
}

Object* ConstantFolder::Realize(Object* object, bool copy_containers) {
  PyTypeObject* type = TypeOf(trace_, object);
  if (IsPure(object)) {
    if (!object->is_new) return object;
    return type == &PyTuple_Type ? RealizeAll(Operation::kBuildTuple, ItemsOf(trace_, object))
                                 : RealizeAll(Operation::kBuildSlice, object->As<Recipe>()->args);
  }
  if (!copy_containers || (type != &PyList_Type && type != &PyDict_Type) || trace_.packer.IsOnlyPacked(object))
    return nullptr;
  if (object->hint && PyObject_Length(object->hint.get()) > kLongestPureContainer) return nullptr;
  const Objects parts = type == &PyList_Type ? ItemsOf(trace_, object) : DictContents(trace_, object);
  if (!std::ranges::all_of(parts, [this](Object* part) { return IsPure(part); })) return nullptr;
  return RealizeAll(type == &PyList_Type ? Operation::kBuildList : Operation::kBuildDict, parts);
}

Object* ConstantFolder::RealizeAll(Operation build, const Objects& parts) {
  Objects reals;
  for (Object* part : Objects(parts)) FixUnlessChanging(reals.emplace_back(Realize(part)));
  const bool fixed = std::ranges::all_of(reals, &Object::is_fixed);
  // A copy of a list or dict is only ever read, so it too can be a constant.
  if (fixed) return trace_.objects.Constant(trace_.reads.Evaluate(NativeOf(build), reals, false));
  Object* real = trace_.reads.Read(NativeOf(build), reals, Info(build).text);
  real->is_derived = true;
  return real;
}

void ConstantFolder::FixUnlessChanging(Object* object) {
  if (object->is_placeholder_id())
    BreakGraph(BreakKind::kPythonOperation, "computing with the `id` of an object made in the region");
  if (object->is_fixed || object->is_new) return;
  PyTypeObject* type = TypeOf(trace_, object);
  PyObject* hint = object->hint.get();
  if (type == &PyBool_Type || Models().IsPureType(type) || PyType_Check(hint) || PyArray_DescrCheck(hint)) {
    Fix(trace_, object);
  } else if (!object->is_derived && !object->size &&
             (type == &PyLong_Type || type == &PyUnicode_Type || type == &PyRange_Type)) {
    if (!trace_.recorder().profile().Changes(NameOf(trace_, object), Fingerprint(hint), type == &PyLong_Type))
      Fix(trace_, object);
  }
}

Object* ConstantFolder::FoldNative(Native native, const Objects& operands, std::string_view text) {
  for (Object* operand : operands) FixUnlessChanging(operand);
  const bool are_fixed = std::ranges::all_of(operands, &Object::is_fixed);
  Ref value;
  try {
    const WarningWatch watch;
    value = trace_.reads.Evaluate(native, operands, false);
    if (watch.has_seen_warning()) BreakGraph(BreakKind::kPythonOperation, "an operation that warns");
  } catch (const Raised&) {
    if (are_fixed) throw;  // Otherwise it is raised again below, with a guard.
  }
  const auto is_printed = [&](Object* x) { return PyUnicode_Check(value.get()) && HoldsNumpyScalar(x->hint.get()); };
  if (are_fixed && std::ranges::none_of(operands, is_printed)) {
    if (IsPureValue(value.get())) return trace_.objects.Constant(value);
    const Ref items = Ref::Steal(PyList_CheckExact(value.get()) ? PyList_AsTuple(value.get()) : nullptr);
    if (items && IsPureValue(items.get())) return trace_.objects.List(ItemsOf(trace_, trace_.objects.Constant(items)));
  }
  const bool may_warn = value && MayWarnOfValues(value.get(), operands);
  Object* result =
      may_warn ? ReadAndWarnHere(trace_, native, operands, text) : trace_.reads.Read(native, operands, text);
  // A mutable result must not be shared with that of an equal step.
  const bool is_union = AsObject(Py_TYPE(result->hint.get())) == Import("types.UnionType");
  if (!is_union && !IsPureValue(result->hint.get()) && std::exchange(result->is_derived, true))
    result = trace_.reads.Perform(native, operands, text);
  result->is_derived = true;
  return result;
}

Object* ConstantFolder::FoldSizes(Operation operation, const Objects& operands) {
  if (operands.empty() || operands.size() > 2) return nullptr;
  const std::optional<SymInt> a = KnownSize(operands[0]);
  const std::optional<SymInt> b = operands.size() == 2 ? KnownSize(operands[1]) : SymInt(0);
  if (!a || !b || (a->is_constant() && b->is_constant())) return nullptr;
  try {
    if (const std::optional<Condition> condition = Compare(operation, *a, *b)) {
      return condition->difference.TryEvaluate(trace_.shapes().hints())
                 ? trace_.objects.Bool(trace_.shapes().Decide(*condition))
                 : nullptr;
    }
    const std::optional<SymInt> size = Compute(NotInPlace(operation), *a, *b, trace_.shapes());
    const std::optional<int64_t> hint =
        size && IsSmall(*size) ? size->TryEvaluate(trace_.shapes().hints()) : std::nullopt;
    return size && hint && *hint >= -kLargestSymbol && *hint <= kLargestSymbol ? trace_.objects.Int(*size) : nullptr;
  } catch (const std::overflow_error&) {
    return nullptr;
  }
}

Object* ConstantFolder::Fold(Operation operation, const Objects& operands) {
  if (std::ranges::any_of(operands, IsComputedNumber)) return ComputeWithNumbers(trace_, operation, operands);
  Objects reals;
  for (Object* operand : operands) {
    if (reals.emplace_back(Realize(operand)) == nullptr) throw std::logic_error("an operand to fold is not pure");
    FixUnlessChanging(reals.back());
  }
  if (Object* size = FoldSizes(operation, reals)) return size;
  return FoldNative(NativeOf(operation), reals, Info(operation).text);
}

Object* ConstantFolder::FoldCall(Object* callee, const Arguments& arguments) {
  Fix(trace_, callee);  // Otherwise even its result for constant arguments would count as changing.
  Arguments reals = arguments;
  const auto realize = [this](Object*& argument) { return (argument = Realize(argument, true)) != nullptr; };
  const bool realized = std::ranges::all_of(reals.positional, realize) &&
                        std::ranges::all_of(reals.keywords, realize, &Arguments::Keyword::value);
  return realized ? FoldRealCall(callee, reals) : nullptr;
}

Object* ConstantFolder::FoldRealCall(Object* callee, const Arguments& arguments) {
  Objects operands = arguments.WithFirst(callee).positional;
  Objects names;
  for (const auto& [name, value] : arguments.keywords) {
    names.push_back(name);
    operands.push_back(value);
  }
  if (!names.empty()) operands.push_back(RealizeAll(Operation::kBuildTuple, names));
  const Operation call = names.empty() ? Operation::kCall : Operation::kCallWithNames;
  return FoldNative(NativeOf(call), operands, Info(call).text);
}

bool ConstantFolder::IsTrue(Object* pure) {
  Object* truth = TypeOf(trace_, pure) == &PyBool_Type ? pure : Fold(Operation::kTruth, {pure});
  const Number* computed = truth->As<Number>();
  if (computed == nullptr) return Fix(trace_, truth) == Py_True;
  if (!computed->fact) return trace_.Branch(*computed->value);
  if (const std::optional<bool> known = trace_.shapes().TryDecide(*computed->fact)) return *known;
  throw Fork{*computed->value, computed->fact};
}

}  // namespace suture
