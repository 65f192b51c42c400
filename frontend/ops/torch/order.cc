// Computes the memory order that PyTorch gives its results.
#include <algorithm>
#include <utility>
#include <vector>

#include "frontend/ops/torch/lowering.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/python/torch_api.h"

namespace suture::torch {
namespace {

// This adds no guard, and so may miss strides that only happen to be dense.
bool IsPlainlyDense(const ShapeEnv& shapes, const Array& array, const Axes& order) {
  const Strides dense = DenseStrides(array.shape, order);
  return std::ranges::all_of(order, [&](int axis) {
    return array.shape[axis] == 1 || shapes.Simplify(array.strides()[axis] - dense[axis]) == 0;
  });
}

// Returns a positive number if axis `a` should be slower than `b`. The first operand with strides along both decides.
int CompareAxes(ShapeEnv& shapes, absl::Span<const Array> operands, int a, int b) {
  for (const Array& operand : operands) {
    if (IsZeroStride(shapes, operand.strides()[a]) || IsZeroStride(shapes, operand.strides()[b])) continue;
    if (IsShorterStride(shapes, operand.strides()[a], operand.strides()[b])) return -1;
    if (IsShorterStride(shapes, operand.strides()[b], operand.strides()[a])) return 1;
    if (shapes.DecideOr(operand.shape[a] > operand.shape[b], false)) return 1;
  }
  return 0;
}

}  // namespace

Axes IterationOrder(ShapeEnv& shapes, absl::Span<const Array> operands, int rank) {
  Axes order = AllAxes(rank);
  for (int start = rank - 2; start >= 0; --start) {
    for (int moving = start, faster = start + 1; faster < rank; ++faster) {
      const int verdict = CompareAxes(shapes, operands, order[faster], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[faster], order[std::exchange(moving, faster)]);
    }
  }
  return order;
}

Axes ElementwiseOrder(ShapeEnv& shapes, absl::Span<const Array> operands, const Shape& shape, bool has_number) {
  const int rank = Rank(shape);
  // For operands of one shape, PyTorch takes a fast path that knows only the usual formats.
  for (const Axes& usual : {AllAxes(rank), rank == 4 ? ChannelsLast(rank) : AllAxes(rank)}) {
    const auto has_it = [&](const Array& x) { return x.shape == shape && IsPlainlyDense(shapes, x, usual); };
    if (!has_number && std::ranges::all_of(operands, has_it)) return usual;
  }
  std::vector<Array> stretched;
  for (const Array& operand : operands) stretched.push_back(Stretched(operand, shape));
  return IterationOrder(shapes, stretched, rank);
}

Array Stretched(const Array& array, const Shape& shape) {
  Array stretched = Broadcast(array, shape);
  for (int axis = 0, added = Rank(shape) - array.rank(); axis < array.rank(); ++axis) {
    if (shape[added + axis] == 1) stretched.address.strides[added + axis] = array.strides()[axis];
  }
  return stretched;
}

Array WithUnitStrides(Array view, const Axes& axes, const SymInt& last) {
  Strides& strides = view.address.strides;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (view.shape[*axis] == 1)
      strides[*axis] = *axis + 1 < view.rank() ? strides[*axis + 1] * view.shape[*axis + 1] : last;
  }
  return view;
}

Axes ChannelsLast(int rank) {
  Axes order = AllAxes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Axes SuggestedOrder(ShapeEnv& shapes, const Array& array) {
  const int rank = array.rank();
  const Strides& strides = array.strides();
  if ((rank != 4 && rank != 5) || IsEmpty(array.shape) || IsZeroStride(shapes, strides[1])) return AllAxes(rank);
  Axes order = ChannelsLast(rank);
  SymInt span = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    // One pixel of one channel is ambiguous, and counts as row-major.
    if (IsShorterStride(shapes, strides[*axis], span) || (*axis == 0 && span == strides[1])) return AllAxes(rank);
    span = strides[*axis] * array.shape[*axis];
  }
  return order;
}

Axes RequestedOrder(const OperatorCall& call, int rank, const Array* like) {
  PyObject* format = call.Find("memory_format");
  if (format == Import("torch.contiguous_format") || (format == nullptr && like == nullptr)) return AllAxes(rank);
  if (like != nullptr && (format == nullptr || format == Import("torch.preserve_format")))
    return IterationOrder(call.shapes, {*like}, rank);
  Require((rank == 4 && format == Import("torch.channels_last")) ||
          (rank == 5 && format == Import("torch.channels_last_3d")));
  return ChannelsLast(rank);
}

}  // namespace suture::torch
