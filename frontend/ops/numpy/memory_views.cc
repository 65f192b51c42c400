#include "frontend/ops/numpy/memory_views.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "absl/strings/ascii.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/guises/guise.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/state/containers.h"
#include "ir/arrays/reinterpret.h"

namespace suture::numpy {
namespace {

PyTypeObject* FlagsType() {
  static PyTypeObject* const type = AsType(Import("numpy._core.multiarray.flagsobj"));
  return type;
}

// Returns the widest dtype, up to `dtype` itself, in which the strides of a real array are whole elements.
DType UnitWithin(PyArrayObject* array, DType dtype) {
  int64_t bytes = ByteSize(dtype);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1) bytes = std::gcd(bytes, int64_t{PyArray_STRIDE(array, axis)});
  }
  return bytes == ByteSize(dtype) ? dtype : UnsignedOfSize(bytes);
}

bool IsOutsideNdarray(const Storage& storage) {
  return storage.is_outside() && ArrayKindOf(storage) == ArrayKind::kNdarray;
}

// With another size of element, the last axis is divided anew.
Array ViewAsDType(Trace& trace, const Array& array, DType dtype) {
  const int64_t from = ByteSize(array.dtype());
  const int64_t to = ByteSize(dtype);
  Array starts = array;
  const int last = array.rank() - 1;
  if (from != to) {
    if (array.rank() == 0) Reject();
    if (IsEmpty(array.shape)) Decline("an empty array and a dtype of another size");
    if (array.shape[last] != 1 && !trace.shapes().Decide(Equal(array.strides()[last], array.pieces()))) Reject();
    if (!trace.shapes().Expect(Equal(Mod(array.shape[last] * from, to), 0))) Reject();
    starts.shape[last] = trace.shapes().SpecializeZeroOrOne(FloorDiv(array.shape[last] * from, to));
    starts.map.reset();
  }
  // Bools in the program's memory may be any bytes, which a storage of bools would lose.
  const Storage& storage = *array.storage;
  Array view;
  if (CanReinterpret(array, dtype) && !(storage.dtype == DType::kBool && storage.is_outside())) {
    view = Reinterpret(starts, dtype);
  } else if (IsOutsideNdarray(storage) && array.part == Part::kWhole && to <= ByteSize(storage.dtype)) {
    const int64_t count = ByteSize(storage.dtype) / to;
    view = Pick(ViewWithin(trace, starts, {dtype, 0, {count}, to}), array.rank(), 0);
  } else {
    Decline("a dtype that divides the elements of an array which the region has made");
  }
  if (from != to) view.address.strides[last] = view.pieces();
  return view;
}

Object* ViewModel(Trace& trace, const Arguments& arguments) {
  const auto [self, given, type] = Bind<3>(arguments, {"self", "/", "dtype=", "type="});
  DeclineIfPresent(type, "type");
  const std::optional<Guise> guise = GuiseOf(trace, self);
  const bool drops_class = given != nullptr && !given->is_new && given->hint.get() == AsObject(&PyArray_Type);
  if (guise && (guise->is_records() || (guise->is_mapped() && !drops_class))) Decline("records or an `np.memmap`");
  const Operand x = ToArray(trace, guise ? guise->carrier : self);
  Object* dtype = guise ? guise->dtype : DTypeObject(trace, DescrOf(x.dtype));
  if (drops_class) {
    Fix(trace, given);
  } else if (given != nullptr) {
    if (IsNone(trace, given) || (TypeOf(trace, given) == &PyType_Type && !trace.folder.IsPure(given)))
      Decline("another type");
    Object* guised = ToGuisedDType(trace, given);
    dtype = guised != nullptr ? guised : DTypeObject(trace, DescrOf(*ToDType(trace, given)));
  }
  PyArray_Descr* descr = AsDescr(dtype->hint.get());
  const std::optional<DType> carried = CarrierDType(descr);
  if (!carried || (PyDataType_ISDATETIME(descr) && UnitOf(descr).base == NPY_FR_GENERIC)) Decline("this dtype");
  const Array view = *carried == x.dtype ? x.array : ViewAsDType(trace, x.array, *carried);
  const Operand result{Operand::Kind::kView, *carried, view, x.writeable};
  return Disguise(trace, MethodResult(trace, guise ? guise->carrier : self, result), dtype);
}

// Takes a side exit, or leaves the call to NumPy, unless the view lies within its storage.
void RequireWithinStorage(Trace& trace, const Array& view) {
  ShapeEnv& shapes = trace.shapes();
  const Storage& storage = *view.storage;
  const Array whole = ArrayBuilder::Whole(*view.storage);
  if (!IsDense(shapes, whole, AxesByStride(shapes, storage.shape, storage.strides))) Decline("an array with gaps");
  SymInt first = view.address.offset;
  SymInt last = view.address.offset;
  for (int axis = 0; axis < view.rank(); ++axis) {
    SymInt& end = shapes.Decide(view.strides()[axis] < 0) ? first : last;
    end = end + view.strides()[axis] * (view.shape[axis] - 1);
  }
  if (!shapes.Expect(first >= 0) || !shapes.Expect(last < ElementCount(storage.shape)))
    Decline("a view that reaches beyond the array");
}

Object* AsStrided(Trace& trace, const Arguments& arguments) {
  const auto [a, shape, strides, subok, writeable] =
      Bind<5>(arguments, {"x", "shape=", "strides=", "subok=", "writeable="});
  ToFlag(trace, subok);
  if (TypeOf(trace, a) != &PyArray_Type) DeclineObject(trace, a);
  const Operand x = ToOperand(trace, a);
  if (x.array.part != Part::kWhole || x.array.pieces() != 1) Decline("a part of other elements");
  if (!Given(trace, strides) || PlainItems(trace, strides) == nullptr) Decline("no tuple of strides");
  if (Given(trace, shape) && PlainItems(trace, shape) == nullptr) Reject();
  Strides steps;
  for (Object* stride : OneOrMany(trace, strides)) {
    const SymInt bytes = ToSize(trace, stride);
    if (!trace.shapes().Decide(Equal(Mod(bytes, ByteSize(x.dtype)), 0))) Decline("strides that are not whole elements");
    steps.push_back(FloorDiv(bytes, ByteSize(x.dtype)));
  }
  Shape extents = Given(trace, shape) ? ToShape(trace, shape) : x.shape();
  if (extents.size() != steps.size()) Reject();
  if (IsEmpty(extents) || IsEmpty(x.shape())) Decline("an empty array");
  Operand view = x.View(x.array.Restride(std::move(extents), std::move(steps)));
  RequireWithinStorage(trace, view.array);
  view.writeable &= ToFlag(trace, writeable, true);
  // The outcome of a write to elements that share memory depends on NumPy's order.
  if (view.writeable && MayOverlapItself(trace.shapes(), view.array)) view.array.storage->is_frozen = true;
  return ToObject(trace, view);
}

// The graph does not know the strides along axes of extent 0 or 1.
Object* StridesOf(Trace& trace, Object* array) {
  const auto is_long = [&](const SymInt& extent) {
    return trace.shapes().IsBacked(extent) && extent != 0 && extent != 1;
  };
  if (MayBeGuise(array) && !array->is_new) return Field(trace, array, "strides");
  const Operand x = ToOperand(trace, array);
  if (!std::ranges::all_of(x.shape(), is_long)) {
    if (array->is_new) Decline("an axis that may have fewer than two elements");
    return Field(trace, array, "strides");
  }
  Shape bytes;
  for (const SymInt& stride : x.array.strides()) bytes.push_back(stride * ByteSize(x.array.address_dtype()));
  return ShapeTuple(trace, bytes);
}

PyObject* ReadFlag(PyObject* const* a, size_t) {
  const Ref flags = Ref::Steal(PyObject_GetAttrString(a[0], "flags"));
  return flags ? PyObject_GetAttr(flags.get(), a[1]) : nullptr;
}

Object* FlagByKey(Trace& trace, const Arguments& arguments) {
  if (TypeOf(trace, arguments[1]) != &PyUnicode_Type) return nullptr;
  const std::string key = ToText(trace, arguments[1], "");
  return key == absl::AsciiStrToUpper(key) ? FlagOf(trace, arguments[0], absl::AsciiStrToLower(key)) : nullptr;
}

constexpr Binding kMemoryViewsBindings[] = {
    {"view", ViewModel, Binding::kMethod},
    {"lib.stride_tricks.as_strided", AsStrided},
};

}  // namespace

void AddMemoryViews(ModelTable& table) {
  AddBindings(table, kMemoryViewsBindings);
  table.Add(FlagsType(), "__getitem__", WithArity(2, FlagByKey));
}

Array ViewWithin(Trace& trace, const Array& array, const Inset& inset) {
  Array view = array;
  view.map.reset();
  if (array.storage->is_outside()) {
    Object* source = trace.values.outside_arrays()[array.storage->outside_id];
    const DType unit = UnitWithin(AsNdarray(source->hint.get()), inset.dtype);
    const int64_t pieces = ByteSize(inset.dtype) / ByteSize(unit);
    Object* input = ViewOutside(trace, source, inset.offset, unit, ElementCount(inset.shape).constant() * pieces,
                                inset.step / pieces);
    view.storage = trace.values.AsArray(input)->array.storage;
    const auto rescale = [&](SymInt& count) {
      count = FloorDiv(count * ByteSize(array.storage->dtype), ByteSize(unit));
    };
    rescale(view.address.offset);
    std::ranges::for_each(view.address.strides, rescale);
  } else {
    if (!CanReinterpret(array, inset.dtype)) Decline("a field of this dtype");
    view.address.offset = view.address.offset + inset.offset / ByteSize(array.storage->dtype);
  }
  view.shape.insert(view.shape.end(), inset.shape.begin(), inset.shape.end());
  for (const SymInt& stride : RowMajorStrides(inset.shape))
    view.address.strides.push_back(stride * (inset.step / ByteSize(view.storage->dtype)));
  return Reinterpret(view, inset.dtype);
}

Object* LayoutAttribute(Trace& trace, Object* array, std::string_view name) {
  if (TypeOf(trace, array) != &PyArray_Type) return nullptr;
  if (name == "strides") return StridesOf(trace, array);
  if (name != "flags") return nullptr;
  return trace.objects.New(
      FlagsType(), Recipe{trace.objects.Constant(Import("builtins.getattr")), {array, trace.objects.String("flags")}});
}

Object* FlagOf(Trace& trace, Object* flags, std::string_view name) {
  if (!flags->is_new || flags->type != FlagsType()) return nullptr;
  Object* array = flags->As<Recipe>()->args[0];
  const bool is_c = name == "c_contiguous" || name == "contiguous";
  const bool is_f = name == "f_contiguous" || name == "fortran";
  if (!is_c && !is_f && name != "writeable" && name != "owndata" && name != "aligned") return nullptr;
  Resolve(array);
  if (!array->is_new) return trace.reads.Read(ReadFlag, {array, trace.objects.String(name)}, "$0.flags.$'1");
  return RunModel("`.flags`", [&]() -> Object* {
    const Operand x = ToOperand(trace, array);
    if (name == "writeable") return trace.objects.Bool(x.writeable);
    if (name == "owndata") return trace.objects.Bool(x.kind == Operand::Kind::kOwner);
    if (name == "aligned")
      return x.array.storage->is_outside() || x.array.viewed_as ? nullptr : trace.objects.Bool(true);
    const bool is_contiguous = IsContiguous(trace, x.array, is_c ? Order::kC : Order::kF);
    // Any array is contiguous if it turns out to have at most one element.
    if (!is_contiguous && !trace.shapes().IsBacked(ElementCount(x.shape()))) Decline("a shape that depends on data");
    return trace.objects.Bool(is_contiguous);
  });
}

void SetShape(Trace& trace, Object* array, Object* shape) {
  RunModel("assignment to `.shape`", [&] {
    const Operand x = ToOperand(trace, array);
    Storage& storage = *x.array.storage;
    if (!array->is_new) Decline("an array from outside the region");
    if (!IsBeforeNumpy2(5)) Decline("a release of NumPy that warns of it");
    // Paths share the object. One that they have parked has been given memory.
    if (trace.is_forked && (storage.memory || storage.is_outside())) Decline("an array from before the loop or branch");
    const auto depends_on_shape = [&](Object& other) {
      if (const Recipe* recipe = other.As<Recipe>()) return std::ranges::count(recipe->args, array) != 0;
      const ArrayValue* view = x.kind == Operand::Kind::kOwner && &other != array ? other.As<ArrayValue>() : nullptr;
      return view != nullptr && view->array.storage == &storage;
    };
    if (std::ranges::any_of(trace.objects.all(), depends_on_shape)) Decline("an array that has views");
    const Operand reshaped =
        ToOperand(trace, (*Models().Find(Import("numpy.ndarray.reshape")))(trace, {{array, shape}}));
    if (reshaped.array.storage != &storage) Reject();
    if (x.kind == Operand::Kind::kOwner && !IsContiguous(trace, x.array, Order::kC))
      Decline("an array in another order");
    // An owner must be the whole of its storage, so it gets a new one.
    array->As<ArrayValue>()->array =
        x.kind == Operand::Kind::kOwner ? CopyReshaped(trace, x, reshaped.shape()).array : reshaped.array;
    return array;
  });
}

}  // namespace suture::numpy
