#include "frontend/ops/numpy/call.h"

#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/python/containers.h"
#include "frontend/tracer/state/containers.h"
#include "ir/arrays/formulas.h"

namespace suture::numpy {
namespace {

struct Declined {
  std::string what;
};
struct Rejected {};

// Returns an object that the guards can use for a number, a short tuple or list of numbers, or a dtype. Returns null
// for anything else.
Object* AsKnownNumbers(Trace& trace, Object* object) {
  constexpr size_t kMostNumbers = 32;
  const bool is_dtype = !object->is_new && (PyType_Check(object->hint.get()) || PyArray_DescrCheck(object->hint.get()));
  if (is_dtype) return trace.folder.IsPure(object) ? object : nullptr;
  const Objects items = OneOrMany(trace, object);
  const auto is_number = [&](Object* item) { return IsNumber(trace, item); };
  return items.size() <= kMostNumbers && std::ranges::all_of(items, is_number) ? trace.folder.Realize(object, true)
                                                                               : nullptr;
}

// Returns whether a call is given both a complex number and a non-complex type to cast it to, of which NumPy would
// warn.
bool MayDiscardImaginaryPart(Trace& trace, PyObject* callee, const Arguments& arguments) {
  const auto is_real_type = [](PyObject* x) {
    return PyArray_DescrCheck(x) ||
           (PyType_Check(x) && !IsComplex(DTypeOfScalarType(AsType(x)).value_or(DType::kBool)));
  };
  bool has_type = is_real_type(callee);
  bool has_complex = false;
  for (Object* argument : arguments.positional) {
    has_type |= !argument->is_new && is_real_type(argument->hint.get());
    for (Object* item : OneOrMany(trace, argument)) {
      PyTypeObject* type = TypeOf(trace, item);
      has_complex |= type == &PyComplex_Type || PyType_IsSubtype(type, &PyComplexFloatingArrType_Type) != 0;
    }
  }
  return has_type && has_complex;
}

// Returns null if the call raises.
Ref TryOnHints(Native native, const Objects& operands) {
  std::vector<PyObject*> hints;
  for (Object* operand : operands) hints.push_back(operand->hint.get());
  Ref result = Ref::Steal(native(hints.data(), hints.size()));
  if (!result && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
  PyErr_Clear();
  return result;
}

void AddBinding(ModelTable& table, const Binding& binding, const char* prefix, PyTypeObject* owner) {
  PyObject* callee = Find(absl::StrCat(prefix, binding.name));
  if (callee == nullptr) return;
  const std::string name = absl::StrCat(owner == nullptr ? "`np." : "`.", binding.name, owner == nullptr ? "`" : "()`");
  table.Add(callee, [=](Trace& trace, const Arguments& arguments) {
    return RunModel(name, [&] {
      if (owner != nullptr && (arguments.size() == 0 || PyType_IsSubtype(TypeOf(trace, arguments[0]), owner) == 0))
        Reject();
      Object* folded = (binding.forms & Binding::kFolds) != 0 ? FoldNumbers(trace, callee, arguments) : nullptr;
      return folded != nullptr ? folded : binding.model(trace, arguments);
    });
  });
}

}  // namespace

void Decline(std::string what) { throw Declined{std::move(what)}; }
void Reject() { throw Rejected{}; }

Object* RunModel(const std::string& name, absl::FunctionRef<Object*()> model) {
  try {
    return model();
  } catch (const Declined& declined) {
    BreakGraph(BreakKind::kArrayOperation, absl::StrCat(name, " with ", declined.what));
  } catch (const Rejected&) {
    StopAtError(name);
  } catch (const Raised&) {  // A step of the model has raised, but NumPy's own exception may be another.
    StopAtError(name);
  }
}

void AddBindings(ModelTable& table, absl::Span<const Binding> bindings) {
  for (const Binding& binding : bindings) {
    if ((binding.forms & Binding::kFunction) != 0) AddBinding(table, binding, "numpy.", nullptr);
    if ((binding.forms & Binding::kMethod) == 0) continue;
    AddBinding(table, binding, "numpy.ndarray.", &PyArray_Type);
    AddBinding(table, binding, "numpy.generic.", &PyGenericArrType_Type);
  }
}

bool IsBeforeNumpy2(int minor) {
  const std::vector<std::string> parts = absl::StrSplit(ToUtf8(Import("numpy.__version__")), '.');
  int running = 0;
  return parts.size() > 1 && parts[0] == "2" && absl::SimpleAtoi(parts[1], &running) && running < minor;
}

PyObject* Find(const std::string& path) {
  try {
    return Import(path);
  } catch (const PythonError&) {
    PyErr_Clear();
    return nullptr;
  }
}

bool IsNumber(Trace& trace, Object* object) {
  PyTypeObject* type = TypeOf(trace, object);
  return !object->is_new && (DTypeOfPythonType(type) || DTypeOfScalarType(type));
}

Object* FoldNumbers(Trace& trace, PyObject* callee, const Arguments& arguments) {
  if (!arguments.keywords.empty()) return nullptr;
  Objects operands = {trace.objects.Constant(callee)};
  for (Object* argument : arguments.positional) {
    if (operands.emplace_back(AsKnownNumbers(trace, argument)) == nullptr) return nullptr;
  }
  if (MayDiscardImaginaryPart(trace, callee, arguments)) return nullptr;
  for (Object* operand : operands) trace.folder.FixUnlessChanging(operand);
  // A call that would warn is left to the graph. If later operands would warn, the guards fail.
  const Ref result = TryOnHints(CallRaisingFloatErrors, operands);
  if (!result || !DTypeOfScalarType(Py_TYPE(result.get()))) return nullptr;
  const bool is_fixed = std::ranges::all_of(operands, &Object::is_fixed);
  if (is_fixed) return trace.objects.Constant(result);
  RequireUntrappedFloatErrors(trace);
  Object* folded = trace.reads.Read(CallRaisingFloatErrors, operands, "$0($+)");
  folded->is_derived = true;
  return folded;
}

Ref CallFixed(Trace& trace, PyObject* callee, const Arguments& arguments) {
  const auto fix_pure = [&](Object* argument) {
    Object* real = trace.folder.Realize(argument);
    if (real == nullptr) DeclineObject(trace, argument);
    return Ref::Borrow(Fix(trace, real));
  };
  std::vector<Ref> lists;
  const auto fix = [&](Object* argument) {
    if (TypeOf(trace, argument) != &PyList_Type) return fix_pure(argument).get();
    const Ref items = TupleOf(Objects(ItemsOf(trace, argument)), fix_pure);
    return lists.emplace_back(Ref::Checked(PySequence_List(items.get()))).get();
  };
  std::vector<PyObject*> positional;
  for (Object* argument : arguments.positional) positional.push_back(fix(argument));
  const Ref keywords = Ref::Checked(PyDict_New());
  for (const auto& [name, value] : arguments.keywords) {
    if (PyDict_SetItem(keywords.get(), Fix(trace, name), fix(value)) < 0) throw PythonError();
  }
  Ref result = Ref::Steal(PyObject_VectorcallDict(callee, positional.data(), positional.size(), keywords.get()));
  PyErr_Clear();
  if (!result) Reject();
  return result;
}

Object* FoldWith(Trace& trace, PyObject* callee, Object* argument) {
  Object* result = trace.folder.FoldCall(trace.objects.Constant(callee), {{argument}});
  if (result == nullptr) DeclineObject(trace, argument);
  return result;
}

void DeclineIfGiven(Trace& trace, Object* parameter, const char* name) {
  if (Given(trace, parameter)) DeclineIfPresent(parameter, name);
}

void DeclineIfPresent(Object* parameter, const char* name) {
  if (parameter != nullptr) Decline(absl::StrCat("`", name, "=`"));
}

void RequireCpu(Trace& trace, Object* device, Object* like) {
  DeclineIfGiven(trace, like, "like");
  if (Given(trace, device) && ToText(trace, device, "") != "cpu") Reject();
}

void DeclineObject(Trace& trace, Object* object) {
  Decline(absl::StrCat("an argument of type `", TypeOf(trace, object)->tp_name, "`"));
}

SymInt ToSize(Trace& trace, Object* integer) {
  if (const std::optional<SymInt> size = trace.values.AsSize(integer)) return *size;
  PyTypeObject* type = TypeOf(trace, integer);
  const DType dtype = DTypeOfScalarType(type).value_or(DTypeOfPythonType(type).value_or(DType::kI64));
  if (IsInexact(dtype) || type == &PyUnicode_Type || IsNone(trace, integer)) Reject();
  DeclineObject(trace, integer);
}

SymInt ToClampedSize(Trace& trace, Object* integer) {
  constexpr int64_t kBeyondEverySize = int64_t{1} << 56;
  if (integer->is_data()) {
    const SymInt size = ToSize(trace, integer);
    const SymInt capped = trace.shapes().Prove(size <= kLargestSymbol * 4) ? size : Min(size, kBeyondEverySize);
    return trace.shapes().Prove(size >= -kLargestSymbol * 4) ? capped : Max(capped, -kBeyondEverySize);
  }
  if (TypeOf(trace, integer) != &PyLong_Type) return ToSize(trace, integer);
  int overflow = 0;
  const int64_t hint = PyLong_AsLongLongAndOverflow(integer->hint.get(), &overflow);
  if (overflow == 0 && hint > -kBeyondEverySize && hint < kBeyondEverySize) return ToSize(trace, integer);
  const bool is_positive = overflow != 0 ? overflow > 0 : hint > 0;
  const int64_t limit = is_positive ? kBeyondEverySize : -kBeyondEverySize;
  const Operation beyond = is_positive ? Operation::kGreaterEqual : Operation::kLessEqual;
  trace.folder.IsTrue(trace.folder.Fold(beyond, {integer, trace.objects.Int(limit)}));  // This is called for its guard.
  return limit;
}

int64_t IntegerOf(Trace& trace, Object* integer, int64_t otherwise) {
  return integer == nullptr ? otherwise : trace.shapes().Specialize(ToSize(trace, integer));
}

bool ToFlag(Trace& trace, Object* flag, bool otherwise) {
  if (flag == nullptr) return otherwise;
  if (TypeOf(trace, flag) != &PyBool_Type && TypeOf(trace, flag) != &PyLong_Type) DeclineObject(trace, flag);
  return trace.folder.IsTrue(flag);
}

std::string ToText(Trace& trace, Object* text, const char* otherwise) {
  if (text == nullptr) return otherwise;
  if (TypeOf(trace, text) != &PyUnicode_Type) DeclineObject(trace, text);
  return ToUtf8(Fix(trace, text));
}

Objects OneOrMany(Trace& trace, Object* object) {
  const Objects* items = PlainItems(trace, object);
  return items != nullptr ? *items : Objects{object};
}

SymInt ToExtent(Trace& trace, Object* integer) {
  const SymInt extent = ToSize(trace, integer);
  if (!trace.shapes().Expect(extent >= 0)) Reject();
  return trace.shapes().SpecializeZeroOrOne(extent);
}

void RequireAllocatable(Trace& trace, const Shape& shape) {
  constexpr int64_t kMostElements = int64_t{1} << 40;
  ShapeEnv& shapes = trace.shapes();
  if (std::ranges::any_of(shape, [&](const SymInt& extent) { return !shapes.IsBacked(extent); })) {
    Value count = SizeValue(trace.builder(), 1, DType::kF64);
    for (const SymInt& extent : shape) count = count * SizeValue(trace.builder(), Max(extent, 1), DType::kF64);
    if (!shapes.Prove(ElementCount(shape) <= kMostElements))
      trace.exits.Check(count <= static_cast<double>(kMostElements));
    return;
  }
  SymInt elements = 1;
  for (const SymInt& extent : shape) {
    if (extent == 0) continue;
    // The test divides, since the product might overflow.
    if (shapes.Hint(extent) > kMostElements / shapes.Hint(elements)) {
      shapes.Decide(extent > FloorDiv(kMostElements, elements));  // This is called for its guard.
      Reject();
    }
    elements = elements * extent;
  }
  shapes.Decide(elements <= kMostElements);
}

Shape ToShape(Trace& trace, Object* shape) {
  Shape extents;
  for (Object* extent : OneOrMany(trace, shape)) extents.push_back(ToExtent(trace, extent));
  if (extents.size() > kMostAxes) Decline("more than 32 axes");
  RequireAllocatable(trace, extents);
  return extents;
}

int NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) Reject();
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes ToAxes(Trace& trace, const Objects& axes, int rank) {
  Axes distinct;
  for (Object* item : axes) {
    const int axis = ToAxis(trace, item, rank);
    if (std::ranges::count(distinct, axis) != 0) Reject();
    distinct.push_back(axis);
  }
  return distinct;
}

std::optional<DType> ToDType(Trace& trace, Object* dtype) {
  if (!Given(trace, dtype)) return std::nullopt;
  // Any other object could run the user's code, to find its `dtype`.
  if (!trace.folder.IsPure(dtype) || IsTupleOrList(trace, dtype)) Decline("this `dtype=`");
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(Fix(trace, dtype), &descr) == 0) {
    PyErr_Clear();
    Reject();
  }
  const Ref owner = Ref::Steal(AsObject(descr));
  return SupportedDType(descr);
}

DType SupportedDType(PyArray_Descr* descr) {
  const std::optional<DType> dtype = DTypeOf(descr);
  if (!dtype) {
    // Where `long long` is as wide as `long`, only its scalar type has another name.
    const bool is_long_long = descr->type_num == NPY_LONGLONG || descr->type_num == NPY_ULONGLONG;
    Decline(absl::StrCat("values of dtype ", is_long_long ? descr->typeobj->tp_name : Describe(AsObject(descr))));
  }
  return *dtype;
}

}  // namespace suture::numpy
