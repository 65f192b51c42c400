// Models indexing and assignment.
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/subscript.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

// Breaks the graph for a Python container that is indexed by a NumPy value.
[[noreturn]] void DeclineContainer(Trace& trace, Object* container, Object* index) {
  if (trace.values.AsArray(index) != nullptr) BreakGraph(BreakKind::kDataDependentValue, "An index");
  Decline(absl::StrCat("a `", TypeOf(trace, container)->tp_name, "` and a NumPy value"));
}

// Returns whether a copy of `count` elements, one by one, reads an address that it has written.
bool ReadsWhatItWrote(int64_t count, int64_t to, int64_t to_stride, int64_t from, int64_t from_stride) {
  for (int64_t step = 1; step < count; ++step) {
    const int64_t distance = from + step * from_stride - to;
    if (distance % to_stride == 0 && distance / to_stride >= 0 && distance / to_stride < step) return true;
  }
  return false;
}

// NumPy first copies a source that overlaps its target, except between vectors whose strides have the same sign. There
// it only picks a direction, which is not enough if the strides differ, so such a copy is left to NumPy.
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

// Prepares the source of an assignment or a copy, and drops its excess leading axes.
Operand ToSource(Trace& trace, const Operand& target, const Operand& given) {
  const Operand source = WithoutExcessAxes(given, target.rank());
  RequireOrderlessCopy(trace, target, source);
  return source;
}

void Assign(Trace& trace, const Operand& target, Object* value, bool is_element) {
  const bool is_nested = IsTupleOrList(trace, value);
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
  if (mask) {
    WriteWhere(trace, target, value, *mask);
  } else {
    Write(trace, target, value);
  }
  return trace.objects.None();
}

Object* Fill(Trace& trace, const Arguments& arguments) {
  const auto [self, value] = Bind<2>(arguments, {"self", "value", "/"});
  const Operand target = ToArray(trace, self);
  if (!target.writeable) Reject();
  Assign(trace, target, value, /*is_element=*/true);
  return trace.objects.None();
}

// Models `np.s_[...]` and `np.index_exp[...]`.
Object* IndexExpression(Trace& trace, const Arguments& arguments) {
  PyObject* self = arguments[0]->hint.get();
  if (self != Import("numpy.s_") && self != Import("numpy.index_exp")) return nullptr;
  const bool wraps =
      Fix(trace, arguments[0]) == Import("numpy.index_exp") && TypeOf(trace, arguments[1]) != &PyTuple_Type;
  return wraps ? trace.objects.Tuple({arguments[1]}) : arguments[1];
}

constexpr Binding kIndexingBindings[] = {
    {"copyto", CopyToModel},
    {"fill", Fill, Binding::kMethod},
};

}  // namespace

void AddIndexing(ModelTable& table) {
  AddBindings(table, kIndexingBindings);
  table.Add("numpy.s_.__class__.__getitem__", WithArity(2, IndexExpression));
}

Object* GetItem(Trace& trace, Object* array, Object* index) {
  if (!IsNumpyValue(trace, array)) DeclineContainer(trace, array, index);
  const Operand x = ToArray(trace, array);
  const Subscript subscript = ToSubscript(trace, x, index);
  if (!subscript.is_basic()) return ToObject(trace, ReadAdvanced(trace, subscript));
  if (subscript.is_element) return ToObject(trace, Unwrap(trace, subscript.view));
  return ToObject(trace, subscript.copies ? Copy(trace, subscript.view, x.dtype, Order::kKeep) : subscript.view);
}

void SetItem(Trace& trace, Object* array, Object* index, Object* value) {
  if (!IsNumpyValue(trace, array)) DeclineContainer(trace, array, index);
  const Subscript subscript = ToSubscript(trace, ToTarget(trace, array), index);
  if (!subscript.is_basic()) return WriteAdvanced(trace, subscript, value);
  Assign(trace, subscript.view, value, subscript.is_element);
}

void CopyTo(Trace& trace, const Operand& target, const Operand& source, NPY_CASTING casting) {
  Write(trace, target, ReadForCopy(trace, target, source, casting));
}

}  // namespace suture::numpy
