// Lowers matrix products and attention.
#include <cmath>

#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

Tensors Multiply(const OperatorCall& call, int rank) {
  const Array& left = call["self"].array;
  const Array& right = call["mat2"].array;
  const DType dtype = left.dtype();
  Require(left.rank() == rank && right.rank() == rank && right.dtype() == dtype && dtype != DType::kBool &&
          IsOrdinary(dtype));
  Shape shape = left.shape;
  shape[rank - 2] = shape.back();
  shape.back() = right.shape.back();
  Require(SameShape(call.shapes, shape, right.shape));
  return {
      call.TensorFromValue(Apply(Op::kMatmul, {call.Read(call["self"]), Broadcast(call.Read(call["mat2"]), shape)}))};
}

// The tensors are [batch, heads, rows, features]. One key head may serve several query heads.
Tensors Attend(const OperatorCall& call) {
  const Array& query = call["query"].array;
  const Array& key = call["key"].array;
  const Array& value = call["value"].array;
  const DType dtype = query.dtype();
  Require(IsFloat(dtype) && key.dtype() == dtype && value.dtype() == dtype && call.Is("dropout_p", 0));
  Require(query.rank() == 4 && key.rank() == 4 && !IsEmpty(query.shape) && !IsEmpty(key.shape) &&
          SameShape(call.shapes, key.shape, value.shape));
  Require(SameShape(call.shapes, {query.shape[0], query.shape[3]}, {key.shape[0], key.shape[3]}));
  const int64_t heads = call.shapes.Specialize(query.shape[1]);
  const int64_t groups = call.shapes.Specialize(key.shape[1]);
  Require(heads % groups == 0);
  // This views a tensor as [batch, groups, heads in a group, rows, columns].
  const auto grouped = [&](Value x, const SymInt& rows, const SymInt& columns, bool is_shared) {
    IndexMap map = MapAxes({0, 1, 3, 4}, 5);
    if (!is_shared) map[1].strides = {0, heads / groups, 1, 0, 0};
    return View(Broadcast(Widen(x), {query.shape[0], is_shared ? groups : heads, rows, columns}),
                {query.shape[0], groups, heads / groups, rows, columns}, map);
  };
  const SymInt& rows = query.shape[2];
  const SymInt& keys = key.shape[2];
  const SymInt& depth = query.shape[3];
  const Value queries = Widen(call.Read(call["query"]));
  const Value scale = call.Has("scale")
                          ? call.Number("scale", queries.dtype())
                          : Cast(1 / Sqrt(SizeValue(queries.builder(), depth, DType::kF64)), queries.dtype());
  Value bias = Like(queries, 0);
  if (call.Has("attn_mask")) {
    bias = Widen(call.Read(call["attn_mask"]));
    Require(bias.dtype() == queries.dtype() &&
            BroadcastsTo(call.shapes, bias.shape(), {query.shape[0], heads, rows, keys}));
  }
  const Value result =
      Apply(call.Flag("is_causal") ? Op::kCausalAttention : Op::kAttention,
            {grouped(queries * scale, rows, depth, false), grouped(call.Read(call["key"]), keys, depth, true),
             grouped(call.Read(call["value"]), keys, depth, true), grouped(bias, rows, keys, false)});
  const Tensor output = call.Empty(dtype, query.shape, IterationOrder(call.shapes, {query}, 4));
  IndexMap map = MapAxes({0, 1, 3, 4}, 5);
  map[1].strides = {0, heads / groups, 1, 0, 0};
  call.trace.arrays().Write(output.array.View(result.shape(), map), Convert(result, dtype));
  return {output};
}

}  // namespace

void AddProducts(Rules& rules) {
  rules["mm.default"] = [](const OperatorCall& call) { return Multiply(call, 2); };
  rules["bmm.default"] = [](const OperatorCall& call) { return Multiply(call, 3); };
  rules["attend"] = Attend;
}

}  // namespace suture::torch
