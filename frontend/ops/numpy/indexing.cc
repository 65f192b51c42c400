// Basic indexing, and assignment.
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/loops.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/tracer/containers.h"

namespace suture::numpy {
namespace {

struct Selection {
  Array array;
  bool is_element;  // Picked by integers alone, one for each axis.
};

bool IsEllipsis(Trace& trace, Object* object) { return trace.TypeOf(object) == Py_TYPE(Py_Ellipsis); }

void RequireBasic(Trace& trace, Object* item) {
  PyTypeObject* type = trace.TypeOf(item);
  const ArrayValue* array = trace.AsArray(item);
  const bool is_mask =
      type == &PyBool_Type || type == &PyBoolArrType_Type || (array != nullptr && array->array.dtype() == DType::kBool);
  if (is_mask) Decline("a boolean mask");
  if ((array != nullptr && array->array.rank() > 0) || PlainItems(trace, item) != nullptr)
    Decline("an array of indices");
}

Progression ToProgression(Trace& trace, const Objects& parts, const SymInt& extent) {
  const auto bound = [&](Object* part) {
    return Given(trace, part) ? std::optional(ToClampedSize(trace, part)) : std::nullopt;
  };
  const SymInt step = bound(parts[2]).value_or(1);
  if (!trace.shapes().Expect(!Equal(step, 0))) Reject();
  const std::optional<SymInt> start = bound(parts[0]);
  return ResolveSlice(trace.shapes(), extent, start, bound(parts[1]), step);
}

Selection Subscript(Trace& trace, Array array, Object* index) {
  const Objects items = trace.TypeOf(index) == &PyTuple_Type ? OneOrMany(trace, index) : Objects{index};
  int unnamed = array.rank();
  int ellipses = 0;
  for (Object* item : items) {
    RequireBasic(trace, item);
    ellipses += IsEllipsis(trace, item) ? 1 : 0;
    unnamed -= IsEllipsis(trace, item) || trace.IsNone(item) ? 0 : 1;
  }
  if (unnamed < 0 || ellipses > 1) Reject();

  int axis = 0;
  for (Object* item : items) {
    if (IsEllipsis(trace, item)) {
      axis += unnamed;
    } else if (trace.IsNone(item)) {
      array = InsertAxes(array, {axis++});
    } else if (const std::optional<Objects> parts = SliceParts(trace, item)) {
      array = Slice(array, axis, ToProgression(trace, *parts, array.shape[axis]));
      ++axis;
    } else {
      const std::optional<SymInt> position =
          ResolvePosition(trace, array.shape[axis], item->is_data() ? ToSize(trace, item) : ToClampedSize(trace, item));
      if (!position) Reject();
      array = Pick(array, axis, *position);
    }
  }
  return {array, array.rank() == 0 && ellipses == 0};
}

// For a Python container, indexed by something of NumPy's.
[[noreturn]] void DeclineContainer(Trace& trace, Object* container, Object* index) {
  if (trace.AsArray(index) != nullptr) BreakGraph(BreakKind::kDataDependentValue, "An index");
  Decline(absl::StrCat("a `", trace.TypeOf(container)->tp_name, "` and a NumPy value"));
}

// An array that is assigned may have more axes than its target, if they lead and have extent 1.
Operand WithoutExcessAxes(const Operand& source, int rank) {
  Axes excess;
  for (int axis = 0; axis < source.rank() - rank && source.shape()[axis] == 1; ++axis) excess.push_back(axis);
  return excess.empty() ? source : source.View(DropAxes(source.array, excess));
}

bool SameElements(const Array& a, const Array& b) {
  return a.storage == b.storage && a.part == b.part && a.shape == b.shape &&
         Normalize(a.address, a.shape) == Normalize(b.address, b.shape);
}

// Whether a copy of `count` elements, one by one, reads an address that it has written.
bool ReadsWhatItWrote(int64_t count, int64_t to, int64_t to_stride, int64_t from, int64_t from_stride) {
  for (int64_t step = 1; step < count; ++step) {
    const int64_t distance = from + step * from_stride - to;
    if (distance % to_stride == 0 && distance / to_stride >= 0 && distance / to_stride < step) return true;
  }
  return false;
}

// NumPy copies a source that overlaps its target first, except between vectors whose strides have one sign. There it
// only picks a direction, which is not enough if the strides differ, and the result is its own to give.
void RequireOrderlessCopy(Trace& trace, const Operand& target, const Operand& source) {
  constexpr const char* kWhat = "vectors that overlap and have different strides";
  if (target.rank() != 1 || source.rank() != 1 || !MayShareMemory(trace, target, source)) return;
  const SymInt& count = target.shape()[0];
  if (count == 0 || count == 1 || source.shape()[0] == 1) return;
  ShapeEnv& shapes = trace.shapes();
  Affine to = target.array.Whole().address;
  Affine from = source.array.Whole().address;
  const bool descends = shapes.Decide(to.strides[0] < 0);
  if (descends != shapes.Decide(from.strides[0] < 0)) return;
  if (target.dtype == source.dtype && shapes.Decide(Equal(to.strides[0], from.strides[0]))) return;
  if (target.array.storage != source.array.storage) Decline(kWhat);

  const auto last = [&](const Affine& line) { return line.offset + (count - 1) * line.strides[0]; };
  const auto reversed = [&](const Affine& line) { return Affine{{-line.strides[0]}, last(line)}; };
  if (descends) std::tie(to, from) = std::pair(reversed(to), reversed(from));
  if (shapes.Decide(last(to) < from.offset) || shapes.Decide(last(from) < to.offset)) return;
  if (shapes.Decide(from.offset >= to.offset) && shapes.Decide(last(from) >= last(to))) return;
  if (shapes.Decide(from.offset < to.offset)) std::tie(to, from) = std::pair(reversed(to), reversed(from));
  const auto fixed = [&](const SymInt& value) { return shapes.Specialize(value); };
  if (ReadsWhatItWrote(fixed(count), fixed(to.offset), fixed(to.strides[0]), fixed(from.offset),
                       fixed(from.strides[0]))) {
    Decline(kWhat);
  }
}

// The source of an assignment or a copy, with no more axes than it needs.
Operand ToSource(Trace& trace, const Operand& target, const Operand& given) {
  const Operand source = WithoutExcessAxes(given, target.rank());
  RequireOrderlessCopy(trace, target, source);
  return source;
}

void Assign(Trace& trace, const Operand& target, Object* value, bool is_element) {
  const bool is_nested = PlainItems(trace, value) != nullptr;
  const Operand source = is_nested ? FromNested(trace, value, target.dtype) : ToOperand(trace, value);
  if (is_element && source.rank() > 0) {
    if (ElementCount(source.shape()) == 1) Decline("a sequence in place of one element");
    Reject();
  }
  if (is_nested && source.rank() > target.rank()) Reject();
  // `x[i:j] += y` ends by assigning the slice to itself.
  if (SameElements(source.array, target.array)) return;
  Write(trace, target, ReadForAssignment(trace, ToSource(trace, target, source), target.dtype));
}

// `array[mask] = number`, whose work does not depend on how many elements are chosen.
void AssignWhere(Trace& trace, const Operand& target, const Operand& mask, const Operand& value) {
  if (mask.rank() > target.rank()) Reject();
  for (int axis : AllAxes(mask.rank())) {
    const SymInt& extent = mask.shape()[axis];  // NumPy lets an extent of 0 go with any.
    if (extent != 0 && !trace.shapes().Expect(Equal(extent, target.shape()[axis]))) Reject();
  }
  if (value.rank() != 0) Decline("a boolean mask and more than one value");
  if (MayShareMemory(trace, target, mask)) Decline("a boolean mask that may share memory with its array");
  const Value number = Read(trace, value, target.dtype);
  if (IsEmpty(mask.shape())) return;
  const Operand spread = mask.View(mask.array.View(target.shape(), MapAxes(AllAxes(mask.rank()), target.rank())));
  WriteWhere(trace, target, number, spread);
}

Value ReadForCopy(Trace& trace, const Operand& target, const Operand& source, NPY_CASTING casting) {
  if (source.is_weak() && casting == NPY_NO_CASTING) Decline("a Python number and this `casting=`");
  const DType dtype = source.is_weak() ? ResultType({target, source}) : source.dtype;
  if (!CanCast(dtype, target.dtype, casting)) Reject();
  return Convert(trace, Read(trace, ToSource(trace, target, source), dtype), target.dtype);
}

Object* CopyToModel(Trace& trace, const Arguments& arguments) {
  const auto [dst, src, casting, where] = Bind<4>(arguments, {"dst", "src", "casting=", "where="});
  const Operand target = ToTarget(trace, dst);
  const Value value = ReadForCopy(trace, target, ToOperand(trace, src), ToCasting(trace, casting, "same_kind"));
  const std::optional<Operand> mask = ToWhere(trace, where);
  if (mask && MayShareMemory(trace, target, *mask)) Decline("a `where=` that may share memory with the target");
  mask ? WriteWhere(trace, target, value, *mask) : Write(trace, target, value);
  return trace.None();
}

Object* Fill(Trace& trace, const Arguments& arguments) {
  const auto [self, value] = Bind<2>(arguments, {"self", "value", "/"});
  const Operand target = ToArray(trace, self);
  if (!target.writeable) Reject();
  Assign(trace, target, value, /*is_element=*/true);
  return trace.None();
}

// `np.s_[...]` and `np.index_exp[...]`.
Object* IndexExpression(Trace& trace, const Arguments& arguments) {
  PyObject* self = arguments[0]->hint.get();
  if (self != Import("numpy.s_") && self != Import("numpy.index_exp")) return nullptr;
  const bool wraps =
      trace.Fix(arguments[0]) == Import("numpy.index_exp") && trace.TypeOf(arguments[1]) != &PyTuple_Type;
  return wraps ? trace.Tuple({arguments[1]}) : arguments[1];
}

constexpr Binding kBindings[] = {
    {"copyto", CopyToModel},
    {"fill", Fill, Binding::kMethod},
};

}  // namespace

void AddIndexing(ModelTable& table) {
  AddBindings(table, kBindings);
  table.Add("numpy.s_.__class__.__getitem__", WithArity(2, IndexExpression));
}

Object* GetItem(Trace& trace, Object* array, Object* index) {
  if (!IsNumpyValue(trace, array)) DeclineContainer(trace, array, index);
  const Operand x = ToArray(trace, array);
  const Selection selection = Subscript(trace, x.array, index);
  const Operand view = x.View(selection.array);
  return ToObject(trace, selection.is_element ? Unwrap(trace, view) : view);
}

void SetItem(Trace& trace, Object* array, Object* index, Object* value) {
  if (!IsNumpyValue(trace, array)) DeclineContainer(trace, array, index);
  const Operand target = ToTarget(trace, array);
  if (const ArrayValue* mask = trace.AsArray(index); mask != nullptr && mask->array.dtype() == DType::kBool) {
    return AssignWhere(trace, target, ToOperand(trace, index), ToOperand(trace, value));
  }
  const Selection selection = Subscript(trace, target.array, index);
  Assign(trace, target.View(selection.array), value, selection.is_element);
}

void CopyTo(Trace& trace, const Operand& target, const Operand& source, NPY_CASTING casting) {
  Write(trace, target, ReadForCopy(trace, target, source, casting));
}

}  // namespace suture::numpy
