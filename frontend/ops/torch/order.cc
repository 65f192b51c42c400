// The memory order that PyTorch gives its results.
#include <algorithm>
#include <utility>

#include "frontend/ops/torch/lowering.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/python/torch_api.h"

namespace suture::torch {
namespace {

bool HasPixels(const Shape& shape) {
  return std::any_of(shape.begin() + 2, shape.end(), [](const SymInt& extent) { return extent != 1; });
}

// As Strided::has_inner_batch. Such a stride is always the number of channels.
bool HasInnerBatch(const Array& array) {
  return (array.rank() == 4 || array.rank() == 5) && array.shape[0] == 1 && array.shape[1] != 1 &&
         array.strides()[1] == 1 && array.strides()[0] == array.shape[1] && HasPixels(array.shape);
}

// Positive if axis `a` should be slower than `b`. The first operand that steps along both decides.
int CompareAxes(ShapeEnv& shapes, absl::Span<const Array> operands, int a, int b) {
  for (const Array& operand : operands) {
    const auto is_still = [&](int axis) {
      return operand.shape[axis] == 1 || IsZeroStride(shapes, operand.strides()[axis]);
    };
    if (is_still(a) || is_still(b)) continue;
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

Axes KeepingInnerBatch(Axes order, const Array& model) {
  if (HasInnerBatch(model) && order == ChannelsLast(model.rank()))
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  return order;
}

Axes ChannelsLast(int rank) {
  Axes order = AllAxes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Axes SuggestedOrder(ShapeEnv& shapes, const Array& array) {
  const int rank = array.rank();
  if ((rank != 4 && rank != 5) || HasInnerBatch(array)) return AllAxes(rank);
  std::optional<int> slower;
  for (int axis : ChannelsLast(rank)) {
    if (array.shape[axis] == 1) continue;
    if (IsZeroStride(shapes, array.strides()[axis]) ||
        (slower && !IsShorterStride(shapes, array.strides()[axis], array.strides()[*slower])))
      return AllAxes(rank);
    slower = axis;
  }
  return HasPixels(array.shape) && array.shape[1] != 1 ? ChannelsLast(rank) : AllAxes(rank);
}

Axes RequestedOrder(const Call& call, int rank, const Array* model) {
  PyObject* format = call.Find("memory_format");
  if (format == Import("torch.contiguous_format") || (format == nullptr && model == nullptr)) return AllAxes(rank);
  if (model != nullptr && (format == nullptr || format == Import("torch.preserve_format")))
    return KeepingInnerBatch(IterationOrder(call.shapes, {*model}, rank), *model);
  Require((rank == 4 && format == Import("torch.channels_last")) ||
          (rank == 5 && format == Import("torch.channels_last_3d")));
  return ChannelsLast(rank);
}

Strides VisibleStrides(const ShapeEnv& shapes, const Array& array) {
  Strides strides = array.strides();
  const int rank = array.rank();
  const bool is_channels_last =
      (rank == 4 || rank == 5) && array.shape[1] != 1 && strides[1] == 1 && HasPixels(array.shape);
  Axes order = is_channels_last ? ChannelsLast(rank) : AllAxes(rank);
  std::ranges::reverse(order);
  SymInt span = 1;
  for (int axis : order) {
    const bool is_known = strides[axis] != 0 && (!array.storage->is_outside() || (axis == 0 && HasInnerBatch(array)));
    if (array.shape[axis] == 1 && !is_known) strides[axis] = span;
    const SymInt own = array.shape[axis] * strides[axis];
    if (own.Evaluate(shapes.hints()) > span.Evaluate(shapes.hints())) span = own;
  }
  return strides;
}

}  // namespace suture::torch
