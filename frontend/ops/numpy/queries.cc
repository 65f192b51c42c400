// Models the queries of dtypes and shapes, which are answered at trace time.
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

Shape ShapeOf(Trace& trace, Object* a) {
  const bool is_number = TypeOf(trace, a) == &PyBool_Type || DTypeOfScalarType(TypeOf(trace, a));
  return is_number ? Shape() : ToOperand(trace, a).shape();
}

Object* ShapeModel(Trace& trace, const Arguments& arguments) {
  return ShapeTuple(trace, ShapeOf(trace, Bind<1>(arguments, {"a"})[0]));
}

Object* Ndim(Trace& trace, const Arguments& arguments) {
  return trace.objects.Int(Rank(ShapeOf(trace, Bind<1>(arguments, {"a"})[0])));
}

Object* Size(Trace& trace, const Arguments& arguments) {
  const auto [a, axis] = Bind<2>(arguments, {"a", "axis="});
  const Shape shape = ShapeOf(trace, a);
  return trace.objects.Int(Given(trace, axis) ? shape[ToAxis(trace, axis, Rank(shape))] : ElementCount(shape));
}

Object* CommonShapeModel(Trace& trace, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Reject();
  std::optional<Shape> common = Shape();
  for (Object* shape : arguments.positional) {
    if (!(common = BroadcastShapes(trace.shapes(), *common, ToShape(trace, shape)))) Reject();
  }
  return ShapeTuple(trace, *common);
}

Object* IsScalar(Trace& trace, const Arguments& arguments) {
  Object* element = Bind<1>(arguments, {"element"})[0];
  PyTypeObject* type = TypeOf(trace, element);
  for (PyTypeObject* scalar :
       {&PyBool_Type, &PyLong_Type, &PyFloat_Type, &PyComplex_Type, &PyUnicode_Type, &PyBytes_Type}) {
    if (type == scalar) return trace.objects.Bool(true);
  }
  if (PyType_IsSubtype(type, &PyGenericArrType_Type) != 0) return trace.objects.Bool(true);
  if (type == &PyArray_Type || type == &PyList_Type || type == &PyTuple_Type || IsNone(trace, element))
    return trace.objects.Bool(false);
  DeclineObject(trace, element);
}

// For any other object, NumPy's own function is inlined.
Object* IsIterable(Trace& trace, const Arguments& arguments) {
  Object* y = Bind<1>(arguments, {"y"})[0];
  const bool is_plain = TypeOf(trace, y) == &PyArray_Type || DTypeOfScalarType(y->type);
  return is_plain ? trace.objects.Bool(!ShapeOf(trace, y).empty()) : nullptr;
}

Object* ArrayNamespace(Trace& trace, const Arguments& arguments) {
  DeclineIfGiven(trace, Bind<2>(arguments, {"self", "/", "*", "api_version="})[1], "api_version");
  return trace.objects.Constant(Import("numpy"));
}

template <bool kAsksIfReal>
Object* IsRealOrComplex(Trace& trace, const Arguments& arguments) {
  Object* x = Bind<1>(arguments, {"x"})[0];
  const std::optional<DType> of_scalar = DTypeOfScalarType(TypeOf(trace, x));
  return trace.objects.Bool(IsComplex(of_scalar ? *of_scalar : ToOperand(trace, x).dtype) != kAsksIfReal);
}

// Only the types of arrays and numbers matter, so their values are not guarded.
Object* ResultTypeModel(Trace& trace, const Arguments& arguments) {
  static PyObject* const result_type = Import("numpy.result_type");
  Arguments types = arguments;
  for (Object*& argument : types.positional) {
    const ArrayValue* array = trace.values.AsArray(argument);
    const std::optional<DType> dtype =
        array != nullptr ? array->array.dtype() : DTypeOfScalarType(TypeOf(trace, argument));
    if (dtype) {
      argument = trace.objects.Constant(AsObject(DescrOf(*dtype)));
    } else if (TypeOf(trace, argument) == &PyFloat_Type) {
      argument = trace.objects.Constant(Ref::Checked(PyFloat_FromDouble(0)));
    } else if (TypeOf(trace, argument) == &PyComplex_Type) {
      argument = trace.objects.Constant(Ref::Checked(PyComplex_FromDoubles(0, 0)));
    }
  }
  return trace.objects.Constant(CallFixed(trace, result_type, types));
}

// Models `np.finfo` and `np.iinfo`, with one object for each dtype.
template <bool kOfFloats>
Object* Limits(Trace& trace, const Arguments& arguments) {
  static auto* const known = new absl::flat_hash_map<DType, Ref>;
  Object* requested = Bind<1>(arguments, {kOfFloats ? "dtype" : "int_type"})[0];
  const bool is_number = IsNumber(trace, requested) ||
                         (trace.values.AsArray(requested) != nullptr && trace.values.AsArray(requested)->is_scalar);
  const std::optional<DType> dtype = ToDType(trace, is_number ? ClassOf(trace, requested) : requested);
  if (!dtype) DeclineObject(trace, requested);
  if (kOfFloats ? !IsInexact(*dtype) : !IsInteger(*dtype)) Reject();
  Ref& limits = (*known)[*dtype];
  if (!limits) {
    limits =
        Ref::Checked(PyObject_CallOneArg(Import(kOfFloats ? "numpy.finfo" : "numpy.iinfo"), AsObject(DescrOf(*dtype))));
    // These are computed on first use, by code that cannot be traced.
    for (const char* name : {"min", "max", "eps", "epsneg", "tiny", "smallest_normal", "resolution"}) {
      if (!Ref::Steal(PyObject_GetAttrString(limits.get(), name))) PyErr_Clear();
    }
  }
  return trace.objects.Constant(limits);
}

// Some limits are properties, which have no side effects.
Object* LimitProperty(Trace& trace, Object* limits, const char* name) {
  PyObject* type = AsObject(TypeOf(trace, limits));
  if (limits->is_new || (type != Import("numpy.iinfo") && type != Import("numpy.finfo"))) return nullptr;
  if (limits->is_constant()) return trace.objects.Constant(GetAttribute(limits->hint.get(), name));
  const Native read = [](PyObject* const* a, size_t) { return PyObject_GetAttr(a[0], a[1]); };
  return trace.reads.Read(read, {limits, trace.objects.String(name)}, "$0.$'1");
}

// The module's `__getattr__` imports submodules on first use, and raises for any other name.
Object* MissingAttribute(Trace& trace, const Arguments& arguments) {
  PyObject* submodules = Find("numpy.__numpy_submodules__");
  if (submodules == nullptr || TypeOf(trace, arguments[0]) != &PyUnicode_Type) return nullptr;
  if (PySequence_Contains(submodules, Fix(trace, arguments[0])) != 0) return nullptr;
  StopAtError(absl::StrCat("`np.", ToText(trace, arguments[0], ""), "`"));
}

constexpr Binding kQueriesBindings[] = {
    {"shape", ShapeModel},
    {"ndim", Ndim},
    {"size", Size},
    {"broadcast_shapes", CommonShapeModel},
    {"isscalar", IsScalar},
    {"iterable", IsIterable},
    {"__array_namespace__", ArrayNamespace, Binding::kMethod},
    {"isrealobj", IsRealOrComplex<true>},
    {"iscomplexobj", IsRealOrComplex<false>},
    {"result_type", ResultTypeModel},
    {"finfo", Limits<true>},
    {"iinfo", Limits<false>},
};

}  // namespace

void AddQueries(ModelTable& table) {
  AddBindings(table, kQueriesBindings);
  table.Add("numpy.__getattr__", WithArity(1, MissingAttribute));
  for (const char* path : {"iinfo.min", "iinfo.max", "finfo.tiny", "finfo.smallest_normal"}) {
    const char* name = std::strchr(path, '.') + 1;
    table.Add(absl::StrCat("numpy.", path, ".fget"),
              WithArity(1, [name](Trace& trace, const Arguments& a) { return LimitProperty(trace, a[0], name); }));
  }
  for (const char* name : {"dtype", "promote_types", "issubdtype", "can_cast", "isdtype"}) {
    PyObject* callee = Find(absl::StrCat("numpy.", name));
    if (callee == nullptr) continue;
    table.Add(callee, [=](Trace& trace, const Arguments& arguments) {
      return RunModel(absl::StrCat("`np.", name, "`"),
                      [&] { return trace.objects.Constant(CallFixed(trace, callee, arguments)); });
    });
  }
}

Object* ShapeTuple(Trace& trace, const Shape& shape) {
  Objects extents;
  for (const SymInt& extent : shape) extents.push_back(trace.objects.Int(extent));
  return trace.objects.Tuple(std::move(extents));
}

}  // namespace suture::numpy
