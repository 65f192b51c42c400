#include "frontend/ops/numpy/call.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/tracer/containers.h"

namespace suture::numpy {
namespace {

constexpr size_t kMostAxes = 32;

struct Declined {
  std::string what;
};
struct Rejected {};

bool IsFixed(Trace& trace, Object* object) {
  if (!trace.IsPure(object)) return false;
  const Objects* items = PlainItems(trace, object);
  return items == nullptr ? object->is_fixed
                          : std::ranges::all_of(*items, [&](Object* x) { return IsFixed(trace, x); });
}

// Within its scope, NumPy raises FloatingPointError where it would warn.
class RaisingFloatErrors {
 public:
  RaisingFloatErrors() {
    static PyObject* const errstate = Import("numpy.errstate");
    const Ref modes = Ref::Checked(Py_BuildValue("{ss}", "all", "raise"));
    state_ = Ref::Checked(PyObject_VectorcallDict(errstate, nullptr, 0, modes.get()));
    Ref::Checked(PyObject_CallMethod(state_.get(), "__enter__", nullptr));
  }
  ~RaisingFloatErrors() {
    if (!Ref::Steal(PyObject_CallMethod(state_.get(), "__exit__", "OOO", Py_None, Py_None, Py_None))) PyErr_Clear();
  }

 private:
  Ref state_;
};

// Null if it raises.
Ref TryCall(Trace& trace, PyObject* callee, const Arguments& arguments) {
  const auto fix = [&](Object* argument) {
    Object* real = trace.Realize(argument);
    if (real == nullptr) DeclineObject(trace, argument);
    return trace.Fix(real);
  };
  std::vector<PyObject*> positional;
  for (Object* argument : arguments.positional) positional.push_back(fix(argument));
  const Ref keywords = Ref::Checked(PyDict_New());
  for (const auto& [name, value] : arguments.keywords) {
    if (PyDict_SetItem(keywords.get(), trace.Fix(name), fix(value)) < 0) throw PythonError();
  }
  Ref result = Ref::Steal(PyObject_VectorcallDict(callee, positional.data(), positional.size(), keywords.get()));
  PyErr_Clear();
  return result;
}

void AddBinding(ModelTable& table, const Binding& binding, const char* prefix, PyTypeObject* owner) {
  PyObject* callee = Find(absl::StrCat(prefix, binding.name));
  if (callee == nullptr) return;
  const std::string name = absl::StrCat(owner == nullptr ? "`np." : "`.", binding.name, owner == nullptr ? "`" : "()`");
  table.Add(callee, [=](Trace& trace, const Arguments& arguments) {
    return Named(name, [&] {
      if (owner != nullptr && (arguments.size() == 0 || PyType_IsSubtype(trace.TypeOf(arguments[0]), owner) == 0))
        Reject();
      Object* folded = (binding.forms & Binding::kFolds) != 0 ? FoldFixed(trace, callee, arguments) : nullptr;
      return folded != nullptr ? folded : binding.model(trace, arguments);
    });
  });
}

}  // namespace

void Decline(std::string what) { throw Declined{std::move(what)}; }
void Reject() { throw Rejected{}; }

Object* Named(const std::string& name, absl::FunctionRef<Object*()> model) {
  try {
    return model();
  } catch (const Declined& declined) {
    BreakGraph(BreakKind::kArrayOperation, absl::StrCat(name, " with ", declined.what));
  } catch (const Rejected&) {
    Fail(name);
  } catch (const Raised&) {  // By a step of the model, whose exception need not be the operation's.
    Fail(name);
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

PyObject* Find(const std::string& path) {
  try {
    return Import(path);
  } catch (const PythonError&) {
    PyErr_Clear();
    return nullptr;
  }
}

Object* FoldFixed(Trace& trace, PyObject* callee, const Arguments& arguments) {
  const auto fixed = [&](Object* argument) { return IsFixed(trace, argument); };
  if (!std::ranges::all_of(arguments.positional, fixed)) return nullptr;
  if (!std::ranges::all_of(arguments.keywords, fixed, &Arguments::Keyword::value)) return nullptr;
  const RaisingFloatErrors raising;
  const Ref result = TryCall(trace, callee, arguments);
  return result && DTypeOfScalarType(Py_TYPE(result.get())) ? trace.Constant(result) : nullptr;
}

Ref CallFixed(Trace& trace, PyObject* callee, const Arguments& arguments) {
  Ref result = TryCall(trace, callee, arguments);
  if (!result) Reject();
  return result;
}

Object* FoldWith(Trace& trace, PyObject* callee, Object* argument) {
  Object* result = trace.FoldCall(trace.Constant(callee), {{argument}});
  if (result == nullptr) DeclineObject(trace, argument);
  return result;
}

void Without(Trace& trace, Object* parameter, const char* name) {
  if (Given(trace, parameter)) Absent(parameter, name);
}

void Absent(Object* parameter, const char* name) {
  if (parameter != nullptr) Decline(absl::StrCat("`", name, "=`"));
}

void OnCpu(Trace& trace, Object* device, Object* like) {
  Without(trace, like, "like");
  if (Given(trace, device) && ToText(trace, device, "") != "cpu") Reject();
}

void DeclineObject(Trace& trace, Object* object) {
  Decline(absl::StrCat("an argument of type `", trace.TypeOf(object)->tp_name, "`"));
}

SymInt ToSize(Trace& trace, Object* integer) {
  if (const std::optional<SymInt> size = trace.AsSize(integer)) return *size;
  const ArrayValue* computed = trace.AsArray(integer);
  if (computed != nullptr && computed->array.rank() == 0 && IsInteger(computed->array.dtype())) {
    BreakGraph(BreakKind::kDataDependentValue, "An index or size");
  }
  PyTypeObject* type = trace.TypeOf(integer);
  const std::optional<DType> dtype = DTypeOfScalarType(type);
  if (type == &PyFloat_Type || type == &PyUnicode_Type || trace.IsNone(integer) || (dtype && IsFloat(*dtype))) Reject();
  DeclineObject(trace, integer);
}

int64_t ToInt(Trace& trace, Object* integer, int64_t otherwise) {
  return integer == nullptr ? otherwise : trace.shapes().Specialize(ToSize(trace, integer));
}

bool ToFlag(Trace& trace, Object* flag, bool otherwise) {
  if (flag == nullptr) return otherwise;
  if (trace.TypeOf(flag) != &PyBool_Type && trace.TypeOf(flag) != &PyLong_Type) DeclineObject(trace, flag);
  return trace.IsTrue(flag);
}

std::string ToText(Trace& trace, Object* text, const char* otherwise) {
  if (text == nullptr) return otherwise;
  if (trace.TypeOf(text) != &PyUnicode_Type) DeclineObject(trace, text);
  return ToUtf8(trace.Fix(text));
}

Objects OneOrMany(Trace& trace, Object* object) {
  const Objects* items = PlainItems(trace, object);
  return items != nullptr ? *items : Objects{object};
}

SymInt ToExtent(Trace& trace, Object* integer) {
  const SymInt extent = ToSize(trace, integer);
  if (trace.shapes().Decide(extent < 0)) Reject();
  return trace.shapes().SpecializeZeroOrOne(extent);
}

Shape ToShape(Trace& trace, Object* shape) {
  Shape extents;
  for (Object* extent : OneOrMany(trace, shape)) extents.push_back(ToExtent(trace, extent));
  if (extents.size() > kMostAxes) Decline("more than 32 axes");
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
  if (!trace.IsPure(dtype) || PlainItems(trace, dtype) != nullptr) Decline("this `dtype=`");
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(trace.Fix(dtype), &descr) == 0) {
    PyErr_Clear();
    Reject();
  }
  const Ref owner = Ref::Steal(AsObject(descr));
  return SupportedDType(descr);
}

DType SupportedDType(PyArray_Descr* descr) {
  const std::optional<DType> dtype = DTypeOf(descr);
  if (!dtype) Decline(absl::StrCat("values of dtype ", Describe(AsObject(descr))));
  return *dtype;
}

}  // namespace suture::numpy
