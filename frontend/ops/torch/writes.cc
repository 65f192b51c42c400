// Traces writes to existing tensors, and checks them for aliasing.
#include <algorithm>
#include <numeric>
#include <utility>

#include "frontend/ops/torch/lowering.h"
#include "frontend/ops/torch/requests.h"

namespace suture::torch {
namespace {

[[noreturn]] void BreakAtWrite(const char* what) {
  BreakGraph(BreakKind::kArrayOperation, std::string("a write to ") + what);
}

// Returns the highest index that is reached. Tensors have no negative strides.
SymInt Last(const Affine& index, const Shape& shape) {
  SymInt last = index.offset;
  for (int axis = 0; axis < index.rank(); ++axis) last = last + index.strides[axis] * (shape[axis] - 1);
  return last;
}

bool AreApart(ShapeEnv& shapes, const Array& a, const Array& b) {
  const auto are_apart = [&](const Affine& first, const Affine& second) {
    if (shapes.DecideOr(Last(first, a.shape) < second.offset, false) ||
        shapes.DecideOr(Last(second, b.shape) < first.offset, false))
      return true;
    // The GCD test finds views that interleave, such as the even and the odd columns.
    const SymInt gap = first.offset - second.offset;
    int64_t period = 0;
    for (const auto& [index, shape] : {std::pair(first, a.shape), std::pair(second, b.shape)}) {
      for (const SymInt& stride : Normalize(index, shape).strides)
        period = std::gcd(period, stride.is_constant() ? stride.constant() : 1);
    }
    return gap.is_constant() && period > 1 && gap.constant() % period != 0;
  };
  for (size_t axis = 0; a.map && b.map && axis < a.map->size(); ++axis) {
    if (are_apart((*a.map)[axis], (*b.map)[axis])) return true;
  }
  return are_apart(a.address, b.address);
}

// Returns whether the two may overlap in part. PyTorch would then raise, or its result would depend on the order of its
// loops.
bool Clashes(Trace& trace, const Array& target, const Array& source) {
  if (IsEmpty(target.shape) || IsEmpty(source.shape)) return false;
  if (target.storage != source.storage)
    return trace.builder().graph().inputs_may_alias && target.storage->is_outside() && source.storage->is_outside();
  const bool is_same = target.shape == source.shape &&
                       Normalize(target.address, target.shape) == Normalize(source.address, source.shape);
  return !is_same && !AreApart(trace.shapes(), target, source);
}

}  // namespace

void PrepareWrite(ProbeCall& call, const Tensor& target, const Tensors& sources) {
  const Array& array = target.array;
  call.tracking.Admit(target);
  if (ArrayKindOf(*array.storage) == ArrayKind::kInferenceTensor &&
      call.modes.array_kind != ArrayKind::kInferenceTensor)
    StopAtError("a write to an inference tensor");
  if ((target.is_view && MayOverlapItself(call.trace.shapes(), array)) ||
      MayOverlapItself(call.trace.shapes(), *array.storage))
    BreakAtWrite("a tensor whose elements may share memory");
  if (std::ranges::any_of(sources, [&](const Tensor& source) { return Clashes(call.trace, array, source.array); }))
    BreakAtWrite("a tensor that may overlap another operand");
  call.NoteWrite(target);
}

void Write(ProbeCall& call, const Tensor& target, Value value, const Tensors& sources) {
  const Value converted = Broadcast(Convert(value, target.array.dtype()), target.array.shape);
  PrepareWrite(call, target, sources);
  call.trace.arrays().Write(target.array, call.tracking.BeforeWrite(target, converted));
}

void WriteResult(ProbeCall& call, PyObject* target_probe, PyObject* result_probe, PyObject* source_probes,
                 bool counts_version) {
  Tensor target = *call.TensorOf(target_probe);
  call.tracking.Admit(target);
  call.tracking.Admit(*call.TensorOf(result_probe));
  if (!counts_version) target.sharing = Sharing::kNothing;
  const Array& result = call.TensorOf(result_probe)->array;
  if (!CanCast(result.dtype(), target.array.dtype())) StopAtError("a write to a tensor of a lower kind of dtype");
  if (!SameShape(call.trace.shapes(), target.array.shape, result.shape))
    BreakAtWrite("a tensor of another shape than the result's");
  Tensors sources;
  for (PyObject* source : ItemsOf(source_probes)) sources.push_back(*call.TensorOf(source));
  Write(call, target, call.trace.arrays().Read(result), sources);
  call.tracking.EndOperator("a write", {});
}

}  // namespace suture::torch
