// Lets NumPy's functions and methods take guises (see guise.h). Most are traced on the carriers by their usual models.
#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/guises/operators.h"
#include "frontend/ops/numpy/guises/records.h"
#include "frontend/ops/numpy/guises/times.h"
#include "frontend/python/containers.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

using Interceptor = std::function<Object*(Trace&, const Arguments&, const Model& next)>;

// A Forwarding says how a function acts on guises, if its usual model can do the work on their carriers.
struct Forwarding {
  enum Times : uint8_t {
    kAnyTimes,  // NaT is a count like any other.
    kNoNaT,
    kSummable,
    kNoTimes,
  };
  enum Traits : uint8_t {
    kKeepsDType = 1,  // A result of the carriers' dtype has that of the guises.
    kDropsClass = 2,  // The result for a memmap is a plain array or scalar.
  };
  const char* name;
  size_t most_positional;  // Any further argument would be a `dtype` or an `out`.
  Times times;
  int traits;
  size_t first_operand = 0;
  size_t operands = 1;  // These arguments, or the items of one, must be guises of one dtype.
};

constexpr int kKeeps = Forwarding::kKeepsDType;
constexpr int kDrops = Forwarding::kDropsClass;

constexpr Forwarding kForwardings[] = {
    {"shape", 1, Forwarding::kAnyTimes, kDrops},
    {"ndim", 1, Forwarding::kAnyTimes, kDrops},
    {"size", 2, Forwarding::kAnyTimes, kDrops},
    {"array", 1, Forwarding::kAnyTimes, kKeeps | kDrops},
    {"asarray", 1, Forwarding::kAnyTimes, kKeeps | kDrops},
    {"ascontiguousarray", 1, Forwarding::kAnyTimes, kKeeps | kDrops},
    {"asanyarray", 1, Forwarding::kAnyTimes, kKeeps},
    {"copy", 2, Forwarding::kAnyTimes, kKeeps},
    {"empty_like", 1, Forwarding::kAnyTimes, kKeeps},
    {"zeros_like", 1, Forwarding::kAnyTimes, kKeeps},
    {"reshape", kMostAxes, Forwarding::kAnyTimes, kKeeps},
    {"ravel", 2, Forwarding::kAnyTimes, kKeeps},
    {"flatten", 2, Forwarding::kAnyTimes, kKeeps},
    {"transpose", kMostAxes, Forwarding::kAnyTimes, kKeeps},
    {"swapaxes", 3, Forwarding::kAnyTimes, kKeeps},
    {"squeeze", 2, Forwarding::kAnyTimes, kKeeps},
    {"expand_dims", 2, Forwarding::kAnyTimes, kKeeps},
    {"flip", 2, Forwarding::kAnyTimes, kKeeps},
    {"roll", 3, Forwarding::kAnyTimes, kKeeps},
    {"repeat", 3, Forwarding::kAnyTimes, kKeeps},
    {"tile", 2, Forwarding::kAnyTimes, kKeeps},
    {"take", 3, Forwarding::kAnyTimes, kKeeps},
    {"concatenate", 2, Forwarding::kAnyTimes, kKeeps},
    {"stack", 2, Forwarding::kAnyTimes, kKeeps},
    {"where", 3, Forwarding::kAnyTimes, kKeeps, 1, 2},
    {"min", 2, Forwarding::kAnyTimes, kKeeps | kDrops},
    {"amin", 2, Forwarding::kAnyTimes, kKeeps | kDrops},
    {"argmin", 2, Forwarding::kAnyTimes, 0},
    {"max", 2, Forwarding::kNoNaT, kKeeps | kDrops},
    {"amax", 2, Forwarding::kNoNaT, kKeeps | kDrops},
    {"argmax", 2, Forwarding::kNoNaT, 0},
    {"sort", 3, Forwarding::kNoNaT, kKeeps},
    {"searchsorted", 3, Forwarding::kNoNaT, 0, 0, 2},
    {"sum", 2, Forwarding::kSummable, kKeeps | kDrops},
    {"cumsum", 2, Forwarding::kSummable, kKeeps | kDrops},
    {"prod", 2, Forwarding::kNoTimes, kKeeps | kDrops},
    {"mean", 2, Forwarding::kNoTimes, kDrops},
    {"var", 2, Forwarding::kNoTimes, kDrops},
    {"std", 2, Forwarding::kNoTimes, kDrops},
    {"any", 2, Forwarding::kNoTimes, kDrops},
    {"all", 2, Forwarding::kNoTimes, kDrops},
    {"count_nonzero", 1, Forwarding::kNoTimes, kDrops},
    {"bincount", 1, Forwarding::kNoTimes, kDrops},
    {"item", 1, Forwarding::kNoTimes, kDrops},
};

constexpr std::string_view kForwardedKeywords[] = {"axis", "axes",  "keepdims", "kind",     "stable",
                                                   "side", "shift", "ddof",     "minlength"};

[[noreturn]] void DeclineGuise(const Guise& guise) {
  if (guise.is_mapped()) Decline("an `np.memmap`");
  Decline(guise.is_records() ? "records" : absl::StrCat("values of type `", guise.descr()->typeobj->tp_name, "`"));
}

bool HasGuise(Trace& trace, Object* argument) {
  const PyTypeObject* type = argument->is_new ? argument->type : Py_TYPE(argument->hint.get());
  const bool is_nested = type == &PyTuple_Type || (type == &PyList_Type && argument->As<Sequence>() != nullptr);
  return is_nested && argument->is_new ? std::ranges::any_of(ItemsOf(trace, argument), MayBeGuise)
                                       : MayBeGuise(argument);
}

Object* CarrierToForward(Trace& trace, const Forwarding& row, const Guise& guise) {
  const bool is_summed = row.times == Forwarding::kSummable;
  if (guise.is_records() || (guise.is_mapped() && (row.traits & kDrops) == 0) ||
      (guise.is_time() &&
       (row.times == Forwarding::kNoTimes || (is_summed && guise.descr()->type_num == NPY_DATETIME))))
    DeclineGuise(guise);
  if (guise.is_time() && row.times == Forwarding::kNoNaT) ExpectNoNaT(trace, guise);
  if (guise.is_time() && is_summed) ExpectSummable(trace, guise);
  return guise.carrier;
}

Object* Forward(Trace& trace, const Forwarding& row, Arguments arguments, const Model& next) {
  const size_t end = row.first_operand + row.operands;
  if (arguments.size() < end || !HasGuise(trace, arguments[row.first_operand])) return nullptr;
  std::vector<Guise> guises;
  for (size_t i = row.first_operand; i < end; ++i) {
    Objects carriers;
    for (Object* item : OneOrMany(trace, arguments[i])) {
      const std::optional<Guise> guise = GuiseOf(trace, item);
      if (!guise) return nullptr;
      if (!guises.empty() && guise->dtype != guises[0].dtype) Decline("operands of different dtypes");
      carriers.push_back(CarrierToForward(trace, row, guises.emplace_back(*guise)));
    }
    arguments.positional[i] = PlainItems(trace, arguments[i]) != nullptr ? trace.objects.Tuple(carriers) : carriers[0];
  }
  const auto is_forwarded = [](const Arguments::Keyword& keyword) {
    return std::ranges::count(kForwardedKeywords, ToUtf8(keyword.name->hint.get())) != 0;
  };
  if (guises.empty()) return nullptr;
  if (arguments.size() > row.most_positional || !std::ranges::all_of(arguments.keywords, is_forwarded))
    DeclineGuise(guises[0]);
  Object* result = next(trace, arguments);
  if (result == nullptr || result == Entered()) DeclineGuise(guises[0]);
  if ((row.traits & kKeeps) == 0 || !IsNumpyValue(trace, result)) return result;
  const Operand x = ToOperand(trace, result);
  if (result == guises[0].carrier && x.is_array()) {
    if (!guises[0].is_mapped()) return guises[0].object;
    result = ToObject(trace, x.View(x.array));
  }
  return x.dtype == CarrierDType(guises[0].descr()) ? Disguise(trace, result, guises[0].dtype) : result;
}

// Copies of records are not forwarded, since their carriers do not hold them.
Object* CopyOfRecords(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  const std::optional<Guise> guise = arguments.size() == 1 ? GuiseOf(trace, arguments[0]) : std::nullopt;
  if (!guise || !guise->is_records() || !arguments.keywords.empty()) return nullptr;
  if (guise->object->type == &PyArray_Type) return CopyRecords(trace, *guise);
  if (guise->object->type != &PyVoidArrType_Type) return nullptr;
  return GetFromRecords(trace, *GuiseOf(trace, CopyRecords(trace, *guise)), trace.objects.Tuple({}));
}

Object* DiffOfGuise(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  constexpr int64_t kHighestOrder = 8;
  const std::optional<Objects> matched = Match(arguments, {"a", "n=", "axis="});
  const std::optional<Guise> guise = matched ? GuiseOf(trace, (*matched)[0]) : std::nullopt;
  if (!guise || guise->is_records() || guise->descr()->type_num == NPY_BOOL) return nullptr;
  const int64_t order = IntegerOf(trace, (*matched)[1], 1);
  if (order < 0 || order > kHighestOrder) return nullptr;
  const int axis = ToAxis(trace, (*matched)[2], ToOperand(trace, guise->carrier).rank(), -1);
  Object* none = trace.objects.None();
  Object* x = guise->object;
  const auto sliced = [&](Object* start, Object* stop) {
    Objects index(axis, NewSlice(trace, none, none, none));
    index.push_back(NewSlice(trace, start, stop, none));
    return numpy::Apply(trace, Operation::kGetItem, {x, trace.objects.Tuple(std::move(index))});
  };
  for (int64_t i = 0; i < order; ++i)
    x = numpy::Apply(trace, Operation::kSubtract,
                     {sliced(trace.objects.Int(1), none), sliced(none, trace.objects.Int(-1))});
  return x;
}

// Returns the carrier of `source` as a cast to `target` would read it. A dtype that is not a time leaves it as it is.
Object* CarrierToCast(Trace& trace, Object* source, PyArray_Descr* target) {
  const std::optional<Guise> guise = GuiseOf(trace, source);
  if (guise && (guise->is_records() || guise->is_mapped())) DeclineGuise(*guise);
  Object* carrier = guise ? guise->carrier : source;
  if (guise && guise->is_time()) {
    if (PyDataType_ISDATETIME(target)) return InUnitOf(trace, *guise, target);
    if (CarrierDType(target) != DType::kI64 && CarrierDType(target) != DType::kF64) DeclineGuise(*guise);
  } else if (PyDataType_ISDATETIME(target)) {
    if (!IsSigned(ToOperand(trace, carrier).dtype) || UnitOf(target).base == NPY_FR_GENERIC)
      Decline("a cast to a time from anything but signed integers, or without a unit");
  }
  return carrier;
}

Object* AsTypeOfGuise(Trace& trace, const Arguments& arguments, const Model& next) {
  const std::optional<Objects> matched = Match(arguments, {"self", "/", "dtype"});
  if (!matched) return nullptr;
  Object* source = (*matched)[0];
  Object* dtype = ToGuisedDType(trace, (*matched)[1]);
  if (dtype == nullptr && !GuiseOf(trace, source)) return nullptr;
  if (dtype == nullptr) dtype = DTypeObject(trace, DescrOf(ToDType(trace, (*matched)[1]).value_or(DType::kF64)));
  PyArray_Descr* descr = AsDescr(dtype->hint.get());
  if (!CarrierDType(descr)) Decline("a cast to records");
  Object* plain = DTypeObject(trace, DescrOf(*CarrierDType(descr)));
  return Disguise(trace, next(trace, {{CarrierToCast(trace, source, descr), plain}}), dtype);
}

template <bool kIsZeroed>
Object* NewGuisedArray(Trace& trace, const Arguments& arguments, const Model& next) {
  const std::optional<Objects> matched = Match(arguments, {"shape", "dtype"});
  Object* dtype = matched ? ToGuisedDType(trace, (*matched)[1]) : nullptr;
  if (dtype == nullptr) return nullptr;
  const std::optional<DType> carried = CarrierDType(AsDescr(dtype->hint.get()));
  if (!carried) return NewRecords(trace, dtype, ToShape(trace, (*matched)[0]), kIsZeroed);
  return Disguise(trace, next(trace, {{(*matched)[0], DTypeObject(trace, DescrOf(*carried))}}), dtype);
}

template <bool kIsZeroed>
Object* NewRecordsLike(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  const std::optional<Guise> guise = arguments.size() == 1 ? GuiseOf(trace, arguments[0]) : std::nullopt;
  if (!guise || !guise->is_records() || guise->object->type != &PyArray_Type || !arguments.keywords.empty())
    return nullptr;
  const Shape shape = StartsOfRecords(trace, *guise).shape();
  return shape.size() <= 1 ? NewRecords(trace, guise->dtype, shape, kIsZeroed) : nullptr;
}

Object* FullOfTime(Trace& trace, const Arguments& arguments, const Model& next) {
  const std::optional<Objects> matched = Match(arguments, {"shape", "fill_value", "dtype="});
  const std::optional<Guise> fill = matched ? GuiseOf(trace, (*matched)[1]) : std::nullopt;
  if (!fill || !fill->is_time()) return nullptr;
  Object* dtype = Given(trace, (*matched)[2]) ? ToGuisedDType(trace, (*matched)[2]) : fill->dtype;
  if (dtype == nullptr) return nullptr;
  return Disguise(trace, next(trace, {{(*matched)[0], InUnitOf(trace, *fill, AsDescr(dtype->hint.get()))}}), dtype);
}

// Models `np.datetime64` and `np.timedelta64`.
Object* CallTimeType(Trace& trace, PyTypeObject* type, const Arguments& arguments) {
  if (arguments.size() == 0 || !arguments.keywords.empty()) return nullptr;
  Object* callee = trace.objects.Constant(AsObject(type));
  Object* value = arguments[0];
  if (!value->is_new) {
    // "now" and "today" read the clock.
    const bool is_text = TypeOf(trace, value) == &PyUnicode_Type;
    if (is_text && ToUtf8(Fix(trace, value)).find_first_of("oO") != std::string::npos) return nullptr;
    return TypeOf(trace, value) == &PyBytes_Type ? nullptr : trace.folder.FoldCall(callee, arguments);
  }
  if (arguments.size() != 2 || !(TypeOf(trace, value) == &PyLong_Type || DTypeOfScalarType(value->type)))
    return nullptr;
  const Ref example = CallFixed(trace, AsObject(type), {{trace.objects.Int(0), arguments[1]}});
  Object* dtype = DTypeObject(trace, AsDescr(GetAttribute(example.get(), "dtype").get()));
  const Operand count = ToOperand(trace, CarrierToCast(trace, value, AsDescr(dtype->hint.get())));
  return Disguise(trace, ToObject(trace, Unwrap(trace, ArrayFromValue(trace, Read(trace, count, DType::kI64)))), dtype);
}

Object* UfuncOfGuises(Trace& trace, PyObject* ufunc, const Arguments& arguments, const Model& next) {
  if (std::ranges::none_of(arguments.positional, [&](Object* x) { return GuiseOf(trace, x).has_value(); }))
    return nullptr;
  const auto number = [&](const char* name) { return PyLong_AsSize_t(GetAttribute(ufunc, name).get()); };
  if (!arguments.keywords.empty() || arguments.size() != number("nin") || number("nout") != 1)
    Decline("options and an array of this dtype or class");
  return ComputeWithGuises(
      trace, ToUtf8(GetAttribute(ufunc, "__name__").get()), arguments.positional,
      [&](PyObject* const* inputs, size_t count) { return PyObject_Vectorcall(ufunc, inputs, count, nullptr); },
      [&](const Objects& plain) { return next(trace, {plain}); });
}

// Lets a function of Python numbers take a `long long` scalar.
Object* CallWithBareScalars(Trace& trace, Arguments arguments, const Model& next) {
  if (arguments.size() != 1 || !arguments[0]->is_new || CarriesArray(arguments[0])) return nullptr;
  Object* bare = Bare(trace, arguments[0]);
  return std::exchange(arguments.positional[0], bare) != bare ? next(trace, arguments) : nullptr;
}

// The special methods of `np.memmap`, `np.recarray` and `np.record` are written in Python, and only choose classes.
Object* SubscriptOfSubclass(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  const bool is_guise = arguments.size() == 2 && GuiseOf(trace, arguments[0]);
  return is_guise ? numpy::Apply(trace, Operation::kGetItem, arguments.positional) : nullptr;
}

// Reads a field as an attribute, or assigns it if there is a third argument.
Object* FieldAsAttribute(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  const std::optional<Guise> guise = arguments.size() >= 2 ? GuiseOf(trace, arguments[0]) : std::nullopt;
  if (!guise || TypeOf(trace, arguments[1]) != &PyUnicode_Type) return nullptr;
  Object* name = trace.objects.Constant(Intern(ToUtf8(Fix(trace, arguments[1]))));
  Object* dict = InstanceDict(trace, guise->object);
  if (Lookup(trace, ClassOf(trace, guise->object), name) != nullptr ||
      (dict != nullptr && DictGet(trace, dict, name) != nullptr)) {
    if (arguments.size() != 2) return nullptr;
    return Call(trace, trace.objects.Constant(Import("builtins.object.__getattribute__")), arguments);
  }
  if (!HasField(*guise, name->hint.get())) return nullptr;
  if (arguments.size() == 2) return GetFromRecords(trace, *guise, name);
  SetInRecords(trace, *guise, name, arguments[2]);
  return trace.objects.None();
}

// Traces `x, y = record`.
Object* UnpackRecord(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  const std::optional<Guise> guise = GuiseOf(trace, arguments[0]);
  if (!guise || !guise->is_records() || !guise->is_scalar() || IntegerOf(trace, arguments[2]) >= 0) return nullptr;
  Objects items;
  for (PyObject* name : ItemsOf(PyDataType_NAMES(guise->descr())))
    items.push_back(GetFromRecords(trace, *guise, trace.objects.Constant(name)));
  if (std::ssize(items) != IntegerOf(trace, arguments[1])) Reject();
  return trace.objects.Tuple(std::move(items));
}

void Intercept(ModelTable& table, PyObject* callee, const std::string& name, Interceptor model) {
  table.Intercept(callee, [name = absl::StrCat("`", name, "`"), model = std::move(model)](
                              Trace& trace, const Arguments& arguments, const Model& next) {
    return RunModel(name, [&] { return model(trace, arguments, next); });
  });
}

// Intercepts the function and the methods of this name, if they have models.
void InterceptModels(ModelTable& table, const char* name, const Interceptor& model,
                     std::initializer_list<const char*> owners = {"", "ndarray.", "generic."}) {
  for (const char* owner : owners) {
    PyObject* callee = Find(absl::StrCat("numpy.", owner, name));
    if (callee != nullptr && table.Find(callee) != nullptr)
      Intercept(table, callee, *owner == '\0' ? absl::StrCat("np.", name) : absl::StrCat(".", name, "()"), model);
  }
}

void InterceptUfuncs(ModelTable& table) {
  PyObject* name = nullptr;
  PyObject* ufunc = nullptr;
  const PyTypeObject* type = AsType(Import("numpy.ufunc"));
  std::vector<PyObject*> seen;
  for (Py_ssize_t at = 0; PyDict_Next(PyModule_GetDict(Import("numpy")), &at, &name, &ufunc) != 0;) {
    if (Py_TYPE(ufunc) != type || std::ranges::count(seen, ufunc) != 0) continue;
    if (table.Find(ufunc) == nullptr && PyUnicode_CompareWithASCIIString(name, "isnat") != 0) continue;
    Intercept(table, seen.emplace_back(ufunc), "np." + ToUtf8(GetAttribute(ufunc, "__name__").get()),
              [ufunc](Trace& trace, const Arguments& arguments, const Model& next) {
                return UfuncOfGuises(trace, ufunc, arguments, next);
              });
  }
}

}  // namespace

void AddGuises(ModelTable& table) {
  InterceptUfuncs(table);
  for (const Forwarding& row : kForwardings) {
    InterceptModels(table, row.name, [&row](Trace& trace, const Arguments& arguments, const Model& next) {
      return Forward(trace, row, arguments, next);
    });
  }
  InterceptModels(table, "copy", CopyOfRecords, {"ndarray.", "generic."});
  InterceptModels(table, "diff", DiffOfGuise);
  InterceptModels(table, "astype", AsTypeOfGuise, {"ndarray.", "generic."});
  InterceptModels(table, "empty", NewGuisedArray<false>);
  InterceptModels(table, "zeros", NewGuisedArray<true>);
  InterceptModels(table, "empty_like", NewRecordsLike<false>);
  InterceptModels(table, "zeros_like", NewRecordsLike<true>);
  InterceptModels(table, "full", FullOfTime);
  for (PyTypeObject* type : {&PyDatetimeArrType_Type, &PyTimedeltaArrType_Type}) {
    Intercept(table, AsObject(type), type->tp_name,
              [type](Trace& trace, const Arguments& a, const Model&) { return CallTimeType(trace, type, a); });
  }
  for (const char* path : {"builtins.int", "builtins.float", "operator.index"})
    table.Intercept(Import(path), CallWithBareScalars);
  for (const std::string cls : {"numpy.memmap", "numpy.recarray", "numpy.record"})
    Intercept(table, Import(cls + ".__getitem__"), "[]", SubscriptOfSubclass);
  for (const std::string cls : {"numpy.recarray", "numpy.record"}) {
    for (const char* method : {".__getattribute__", ".__setattr__"})
      Intercept(table, Import(cls + method), cls, FieldAsAttribute);
  }
  Intercept(table, Prelude("opcodes.unpack"), "=", UnpackRecord);
}

}  // namespace suture::numpy
