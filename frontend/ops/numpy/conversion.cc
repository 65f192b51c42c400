// Models the conversions between arrays, dtypes, NumPy scalars and Python numbers.
#include "absl/strings/str_cat.h"
#include "frontend/ops/loops.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

enum class Copying : uint8_t { kAlways, kIfNeeded, kNever };

Copying ToCopying(Trace& trace, Object* copy, Copying otherwise) {
  if (copy == nullptr) return otherwise;
  if (IsNone(trace, copy)) return Copying::kIfNeeded;
  if (AsObject(TypeOf(trace, copy)) == Import("numpy._CopyMode")) {
    PyObject* mode = Fix(trace, copy);
    if (mode == Import("numpy._CopyMode.IF_NEEDED")) return Copying::kIfNeeded;
    return mode == Import("numpy._CopyMode.ALWAYS") ? Copying::kAlways : Copying::kNever;
  }
  return ToFlag(trace, copy) ? Copying::kAlways : Copying::kNever;
}

// An unpickled array has a dtype object of its own. If it is asked for the usual dtype by name, NumPy returns a view.
bool HasOtherDTypeObject(Trace& trace, Object* array, Object* requested) {
  if (array->is_new || PyArray_DescrCheck(requested->hint.get())) return false;
  const Native ask = [](PyObject* const* a, size_t) {
    const PyArray_Descr* descr = PyArray_DESCR(AsNdarray(a[0]));
    return PyBool_FromLong(descr != DescrOf(DTypeOf(PyArray_DESCR(AsNdarray(a[0]))).value_or(DType::kBool)));
  };
  return trace.folder.IsTrue(trace.reads.Read(ask, {array}, "whether $0 has a dtype object of its own"));
}

// Does the work that `np.array`, `np.asarray` and their relatives share.
Operand Converted(Trace& trace, Object* source, Object* requested, Order order, Copying copying) {
  const std::optional<DType> dtype = ToDType(trace, requested);
  if (TypeOf(trace, source) != &PyArray_Type) {
    const bool is_nested = IsTupleOrList(trace, source);
    Operand x = is_nested ? FromNested(trace, source, dtype) : ToOperand(trace, source);
    if (copying == Copying::kNever) Reject();
    if (!is_nested) return dtype ? ArrayFromValue(trace, Read(trace, x, *dtype)) : ToArray(trace, x);
    return order == Order::kF ? Copy(trace, x, x.dtype, order) : x;
  }
  Operand x = ToOperand(trace, source);
  const bool is_free = order == Order::kKeep || order == Order::kAny;
  if (copying != Copying::kAlways && dtype.value_or(x.dtype) == x.dtype &&
      (is_free || IsContiguous(trace, x.array, order)))
    return dtype && HasOtherDTypeObject(trace, source, requested) ? x.View(x.array) : x;
  if (copying == Copying::kNever) Reject();
  if (order == Order::kAny) Decline("`order='A'`");
  return Copy(trace, x, dtype.value_or(x.dtype), order);
}

Object* ArrayModel(Trace& trace, const Arguments& arguments) {
  const auto [object, dtype, copy, order, subok, ndmin, ndmax, like] =
      Bind<8>(arguments, {"object", "dtype=", "*", "copy=", "order=", "subok=", "ndmin=", "ndmax=", "like="});
  DeclineIfPresent(ndmax, "ndmax");
  DeclineIfGiven(trace, like, "like");
  ToFlag(trace, subok);
  const int64_t rank = IntegerOf(trace, ndmin);
  if (rank > NPY_MAXDIMS) Reject();
  const Order layout = ToOrder(trace, order, Order::kKeep);
  const Operand x = Converted(trace, object, dtype, layout, ToCopying(trace, copy, Copying::kAlways));
  return ToObject(trace, WithRank(x, static_cast<int>(std::max<int64_t>(rank, 0))));
}

Object* AsArray(Trace& trace, const Arguments& arguments) {
  const auto [a, dtype, order, device, copy, like] =
      Bind<6>(arguments, {"a", "dtype=", "order=", "*", "device=", "copy=", "like="});
  RequireCpu(trace, device, like);
  const Order layout = ToOrder(trace, order, Order::kKeep);
  return ToObject(trace, Converted(trace, a, dtype, layout, ToCopying(trace, copy, Copying::kIfNeeded)));
}

template <Order kOrder>
Object* AsContiguous(Trace& trace, const Arguments& arguments) {
  const auto [a, dtype, like] = Bind<3>(arguments, {"a", "dtype=", "*", "like="});
  DeclineIfGiven(trace, like, "like");
  return ToObject(trace, WithRank(Converted(trace, a, dtype, kOrder, Copying::kIfNeeded), 1));
}

Object* CopyFunction(Trace& trace, const Arguments& arguments) {
  const auto [a, order, subok] = Bind<3>(arguments, {"a", "order=", "subok="});
  ToFlag(trace, subok);
  return ToObject(trace, Converted(trace, a, nullptr, ToOrder(trace, order, Order::kKeep), Copying::kAlways));
}

Object* CopyMethod(Trace& trace, const Arguments& arguments) {
  const auto [self, order] = Bind<2>(arguments, {"self", "/", "order="});
  const Operand x = ToArray(trace, self);
  return MethodResult(trace, self, Copy(trace, x, x.dtype, ToOrder(trace, order, Order::kC)));
}

Object* AsTypeMethod(Trace& trace, const Arguments& arguments) {
  const auto [self, requested, order, casting, subok, copy] =
      Bind<6>(arguments, {"self", "/", "dtype", "order=", "casting=", "subok=", "copy="});
  ToFlag(trace, subok);
  const DType dtype = ToDType(trace, requested).value_or(DType::kF64);
  const Operand x = ToArray(trace, self);
  if (!CanCast(x.dtype, dtype, ToCasting(trace, casting, "unsafe"))) Reject();
  const Order layout = ResolveAny(trace, x.array, ToOrder(trace, order, Order::kKeep));
  const bool is_kept = !ToFlag(trace, copy, true) && dtype == x.dtype &&
                       (layout == Order::kKeep || IsContiguous(trace, x.array, layout));
  return MethodResult(trace, self, is_kept ? x : Copy(trace, x, dtype, layout));
}

Object* AsTypeFunction(Trace& trace, const Arguments& arguments) {
  const auto [x, dtype, copy, device] = Bind<4>(arguments, {"x", "dtype", "/", "*", "copy=", "device="});
  if (!IsNumpyValue(trace, x)) DeclineObject(trace, x);
  RequireCpu(trace, device);
  Arguments forwarded{{x, dtype}};
  if (copy != nullptr) forwarded.keywords.push_back({trace.objects.String("copy"), copy});
  return AsTypeMethod(trace, forwarded);
}

// Only narrowing an inexact number, or making a float16, can warn, which the guards must not do.
bool ConvertsSilently(PyTypeObject* from, DType to) {
  if (from == &PyLong_Type || from == &PyFloat_Type) return !IsInexact(to) || PartType(to) == DType::kF64;
  const std::optional<DType> dtype = DTypeOfPythonType(from) ? DTypeOfPythonType(from) : DTypeOfScalarType(from);
  return dtype &&
         (to == DType::kBool || CanCast(*dtype, to, NPY_SAFE_CASTING) || (!IsInexact(*dtype) && to != DType::kF16));
}

Object* CallScalarType(Trace& trace, DType dtype, const Arguments& arguments) {
  PyObject* type = AsObject(DescrOf(dtype)->typeobj);
  if (arguments.size() > 1 || !arguments.keywords.empty()) Reject();
  if (arguments.size() == 1 && !arguments[0]->is_data() && ConvertsSilently(TypeOf(trace, arguments[0]), dtype))
    return FoldWith(trace, type, arguments[0]);
  if (Object* folded = FoldNumbers(trace, type, arguments)) return folded;
  Object* requested = trace.objects.Constant(AsObject(DescrOf(dtype)));
  return ToObject(trace, Unwrap(trace, Converted(trace, arguments[0], requested, Order::kKeep, Copying::kIfNeeded)));
}

// An extraction is a method that returns Python numbers.
struct Extraction {
  const char* method;
  const char* description;
};

constexpr Extraction kExtractions[] = {
    {"__float__", "`float()`"},     {"__int__", "`int()`"},     {"__index__", "An index or size"},
    {"__complex__", "`complex()`"}, {"__round__", "`round()`"}, {"item", "`.item()`"},
    {"tolist", "`.tolist()`"},
};

void AddExtractions(ModelTable& table, PyTypeObject* type) {
  for (const Extraction& extraction : kExtractions) {
    PyObject* method = PyDict_GetItemString(type->tp_dict, extraction.method);
    if (method == nullptr) continue;
    table.Add(method, [method, &extraction](Trace& trace, const Arguments& arguments) -> Object* {
      if (arguments.size() == 0) return nullptr;
      if (const ArrayValue* value = trace.values.AsArray(arguments[0])) {
        const std::string_view name = extraction.method;
        const bool is_alone = arguments.size() == 1 && arguments.keywords.empty();
        if (name != "tolist" && is_alone && !trace.shapes().Expect(Equal(ElementCount(value->array.shape), 1)))
          StopAtError(extraction.description);
        if (is_alone && (name == "item" || (name == "tolist" && value->array.rank() == 0))) {
          trace.CountArrayOperation();
          return trace.values.Item(ElementOf(trace.arrays().Read(value->array), Shape(value->array.rank())));
        }
        BreakGraph(BreakKind::kDataDependentValue, extraction.description);
      }
      // `round` to some digits can overflow, and warn. So does `float` or `int` of a complex number.
      const std::optional<DType> dtype = DTypeOfScalarType(TypeOf(trace, arguments[0]));
      const std::string_view name = extraction.method;
      const bool folds = arguments.size() == 1 && arguments.keywords.empty() && dtype &&
                         !(IsComplex(*dtype) && (name == "__float__" || name == "__int__"));
      return folds ? trace.folder.FoldCall(trace.objects.Constant(method), arguments) : nullptr;
    });
  }
}

constexpr Binding kConversionBindings[] = {
    {"array", ArrayModel},
    {"asarray", AsArray},
    {"asanyarray", AsArray},
    {"ascontiguousarray", AsContiguous<Order::kC>},
    {"asfortranarray", AsContiguous<Order::kF>},
    {"copy", CopyFunction},
    {"copy", CopyMethod, Binding::kMethod},
    {"astype", AsTypeFunction},
    {"astype", AsTypeMethod, Binding::kMethod | Binding::kFolds},
};

}  // namespace

void AddConversions(ModelTable& table) {
  AddBindings(table, kConversionBindings);
  AddExtractions(table, &PyArray_Type);
  AddExtractions(table, &PyGenericArrType_Type);
  for (DType dtype : kNumpyDTypes) {
    AddExtractions(table, DescrOf(dtype)->typeobj);
    table.Add(AsObject(DescrOf(dtype)->typeobj), [dtype](Trace& trace, const Arguments& arguments) {
      return RunModel(absl::StrCat("`np.", std::string(LongName(dtype)), "`"),
                      [&] { return CallScalarType(trace, dtype, arguments); });
    });
  }
}

Operand Copy(Trace& trace, const Operand& x, DType dtype, Order order) {
  const Value value = Read(trace, x, dtype);
  return ArrayFromValue(trace, value, x.shape(), OrderLike(trace, x.array, order));
}

Operand WithRank(const Operand& x, int rank) {
  return x.rank() >= rank ? x : x.View(InsertAxes(x.array, AllAxes(rank - x.rank())));
}

}  // namespace suture::numpy
