// Lowers the operators that make tensors, or move elements without computing.
#include <algorithm>

#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

Tensors Empty(const OperatorCall& call) {
  Shape shape;
  for (const SymInt& size : call.Sizes("size")) shape.push_back(call.Extent(size));
  return {call.Empty(call.DTypeOr(call.probes.modes.default_dtype), shape, RequestedOrder(call, Rank(shape), nullptr))};
}

Tensors EmptyLike(const OperatorCall& call) {
  const Array& model = call.Layout("self").array;
  return {call.Empty(call.DTypeOr(model.dtype()), model.shape, RequestedOrder(call, model.rank(), &model))};
}

Tensors Copy(const OperatorCall& call) {
  const Tensor& x = call["self"];
  return {call.TensorFromValue(Convert(call.Read(x), call.DTypeOr(x.array.dtype())),
                               RequestedOrder(call, x.array.rank(), &x.array))};
}

Tensors InSuggestedFormat(const OperatorCall& call) {
  return {call.TensorFromValue(call.Read(call["self"]), SuggestedOrder(call.shapes, call.Layout("model").array))};
}

Tensors InOrderOf(const OperatorCall& call) {
  const Array& model = call.Layout("model").array;
  return {call.TensorFromValue(call.Read(call["self"]), IterationOrder(call.shapes, {model}, model.rank()))};
}

Tensors CopyInto(const OperatorCall& call) {
  Tensor target = call["self"];
  if (call.Flag("is_uncounted")) target.sharing = Sharing::kNothing;
  const Operand source = call.OperandAt("src");
  Require(source.tensor == nullptr || BroadcastsTo(call.shapes, source.tensor->array.shape, target.array.shape));
  Write(call.probes, target, call.Read(source, target.array.dtype()),
        source.tensor != nullptr ? Tensors{*source.tensor} : Tensors());
  return {};
}

Tensors Fill(const OperatorCall& call) {
  const Tensor& target = call["self"];
  const Operand value = call.OperandAt("value");
  Require(value.tensor == nullptr || value.tensor->array.rank() == 0);
  Write(call.probes, target, call.Read(value, target.array.dtype(), true), {});
  return {};
}

Tensors Count(const OperatorCall& call) {
  return {call.TensorFromValue(
      call.trace.builder().Index({call.Extent(call.Size("count"))}, {{call.Size("step")}, call.Size("start")}))};
}

Tensors Flip(const OperatorCall& call) {
  const Array& x = call["self"].array;
  Array flipped = x;
  for (int axis : call.DistinctAxes("dims", x.rank())) {
    if (axis < x.rank()) flipped = Slice(flipped, axis, {x.shape[axis] - 1, x.shape[axis], -1});
  }
  return {call.TensorFromValue(call.trace.arrays().Read(flipped), IterationOrder(call.shapes, {x}, x.rank()))};
}

Tensors Concatenate(const OperatorCall& call) {
  std::vector<Operand> all;
  std::vector<Array> pieces;
  for (PyObject* item : call.Items("tensors")) {
    const Tensor& tensor = call.TensorIn(item);
    Require(tensor.array.rank() > 0);
    all.push_back({tensor.array.dtype(), &tensor});
    if (tensor.array.shape != Shape{0}) pieces.push_back(tensor.array);  // PyTorch skips this shape.
  }
  Require(!all.empty());
  const bool is_uniform = std::ranges::count(all, all[0].dtype, &Operand::dtype) == std::ssize(all);
  const DType dtype = is_uniform ? all[0].dtype : ResultType(call, all);
  if (pieces.empty()) return {call.Empty(dtype, {0}, {0})};
  Shape shape = pieces[0].shape;
  const int axis = call.Axis("dim", Rank(shape));
  Axes order = pieces.size() == all.size() ? SuggestedOrder(call.shapes, pieces[0]) : AllAxes(Rank(shape));
  SymInt total = 0;
  for (const Array& piece : pieces) {
    Require(piece.rank() == Rank(shape) &&
            SameShape(call.shapes, WithoutAxes(piece.shape, {axis}), WithoutAxes(shape, {axis})));
    if (SuggestedOrder(call.shapes, piece) != order) order = AllAxes(Rank(shape));
    total = total + piece.shape[axis];
  }
  shape[axis] = call.Extent(total);
  const Tensor result = call.Empty(dtype, shape, order);
  SymInt start = 0;
  for (const Array& piece : pieces) {
    const Array place = Slice(result.array, axis, {start, piece.shape[axis]});
    call.trace.arrays().Write(place, Broadcast(Convert(call.trace.arrays().Read(piece), dtype), place.shape));
    start = start + piece.shape[axis];
  }
  return {result};
}

}  // namespace

void AddCopies(Rules& rules) {
  rules.insert({{"empty", Empty},
                {"empty_like", EmptyLike},
                {"clone", Copy},
                {"_to_copy", Copy},
                {"copy_", CopyInto},
                {"fill_", Fill},
                {"flip", Flip},
                {"cat", Concatenate},
                {"count", Count},
                {"in_order_of", InOrderOf},
                {"in_suggested_format", InSuggestedFormat}});
}

}  // namespace suture::torch
