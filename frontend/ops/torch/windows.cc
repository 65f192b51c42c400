// Lowers convolutions and pooling, whose windows slide over the last axes. A *tap* is one element of a window.
#include <algorithm>
#include <utility>

#include "frontend/ops/torch/lowering.h"

namespace suture::torch {
namespace {

using Numbers = absl::InlinedVector<int64_t, 3>;

constexpr int64_t kLargestParameter = 1 << 30;
constexpr int64_t kMostTapsToUnroll = 25;

// Returns one number for each of `count` axes.
Numbers PerAxis(const OperatorCall& call, const char* name, int count, int64_t least, Numbers otherwise = {}) {
  Numbers numbers;
  for (const SymInt& size : call.Sizes(name)) numbers.push_back(call.shapes.Specialize(size));
  if (numbers.empty()) numbers = std::move(otherwise);
  if (numbers.size() == 1) numbers.resize(count, int64_t{numbers[0]});
  Require(std::ssize(numbers) == count &&
          std::ranges::all_of(numbers, [&](int64_t n) { return n >= least && n < kLargestParameter; }));
  return numbers;
}

struct Window {
  Numbers size, stride, padding, dilation;

  int rank() const { return static_cast<int>(size.size()); }
};

// Returns the windows as a view of shape [leading axes..., positions..., taps...]. `order` is the memory order of the
// padded copy, if one is needed.
Array Slide(const OperatorCall& call, const Tensor& x, const Window& window, Scalar filler, const Axes& order) {
  ArrayBuilder& arrays = call.trace.arrays();
  const int rank = x.array.rank();
  const int first = rank - window.rank();
  Shape padded = x.array.shape;
  Shape shape = padded;
  IndexMap map = MapAxes(AllAxes(rank), rank + window.rank());
  for (int i = 0; i < window.rank(); ++i) {
    padded[first + i] = padded[first + i] + 2 * window.padding[i];
    const SymInt room = padded[first + i] - window.dilation[i] * (window.size[i] - 1) - 1;
    Require(call.shapes.Expect(room >= 0));
    shape[first + i] = call.Extent(FloorDiv(room, window.stride[i]) + 1);
    shape.push_back(window.size[i]);
    map[first + i].strides[first + i] = window.stride[i];
    map[first + i].strides[rank + i] = window.dilation[i];
  }
  if (padded == x.array.shape) return x.array.View(shape, map);
  const Array whole = call.Empty(x.array.dtype(), padded, order).array;
  const Value fill = arrays.builder().Constant(whole.dtype(), filler);
  Array inside = whole;
  for (int i = 0; i < window.rank(); ++i) {
    const int axis = first + i;
    if (window.padding[i] == 0) continue;
    // One write fills both borders.
    Shape borders = inside.shape;
    borders[axis] = window.padding[i];
    borders.insert(borders.begin(), 2);
    Axes places = AllAxes(rank + 1);
    places.erase(places.begin());
    IndexMap ends = MapAxes(places, rank + 1);
    ends[axis].strides[0] = x.array.shape[axis] + window.padding[i];
    arrays.Write(inside.View(borders, ends), Broadcast(fill, borders));
    inside = Slice(inside, axis, {window.padding[i], x.array.shape[axis]});
  }
  arrays.Write(inside, call.Read(x));
  return whole.View(shape, map);
}

// Reduces the product of `factors` over the taps. A small window is unrolled, which keeps the work elementwise.
Value CombineTaps(const OperatorCall& call, Op reduction, const Window& window, const std::vector<Array>& factors) {
  const auto term = [&](absl::FunctionRef<Array(Array)> part) {
    Value product = Widen(call.trace.arrays().Read(part(factors[0])));
    return factors.size() == 1 ? product : product * Widen(call.trace.arrays().Read(part(factors[1])));
  };
  const int64_t taps = ElementCount({window.size.begin(), window.size.end()}).constant();
  const Axes all = AllAxes(factors[0].rank());
  if (taps > kMostTapsToUnroll && reduction == Op::kMax)
    call.probes.tracking.BreakIfTracked("pooling over so large a window");
  if (taps > kMostTapsToUnroll)
    return Reduce(reduction, term([](Array x) { return x; }), Axes(all.end() - window.rank(), all.end()));
  const auto at = [&](int64_t tap) {
    return term([&](Array x) {
      for (int64_t i = window.rank() - 1, rest = tap; i >= 0; rest /= window.size[i--])
        x = Pick(x, x.rank() - 1, rest % window.size[i]);
      return x;
    });
  };
  Value total = at(0);
  for (int64_t tap = 1; tap < taps; ++tap) total = Apply(Combiner(reduction), {total, at(tap)});
  if (reduction != Op::kMax || !call.is_tracked()) return total;
  // All the gradient goes to the first of a tie, or to the last NaN.
  Value winner = at(0);
  for (int64_t tap = 1; tap < taps; ++tap) winner = Select((at(tap) > winner) | IsNan(at(tap)), at(tap), winner);
  return Derive(total, winner);
}

template <Op kReduction, int kRank>
Tensors Pool(const OperatorCall& call) {
  const Tensor& x = call["self"];
  const DType dtype = x.array.dtype();
  Require(IsFloat(dtype) && x.array.rank() > kRank && x.array.rank() <= kRank + 2 && !IsEmpty(x.array.shape));
  const Numbers size = PerAxis(call, "kernel_size", kRank, 1);
  const Window window{size, PerAxis(call, "stride", kRank, 1, size), PerAxis(call, "padding", kRank, 0),
                      PerAxis(call, "dilation", kRank, 1, {1})};
  for (int i = 0; i < kRank; ++i) Require(window.padding[i] <= size[i] / 2);
  const bool is_padded = std::ranges::count(window.padding, 0) != kRank;
  Require(!call.Flag("ceil_mode") && !call.Has("divisor_override") &&
          (kReduction == Op::kMax || !is_padded || call.Flag("count_include_pad")));
  // PyTorch mistakes a single volume for a batch of images, and refuses it if their channels seem to be last.
  Require(kRank != 3 || x.array.rank() == 5 || SuggestedOrder(call.shapes, x.array) == AllAxes(4));
  const Axes order = x.array.rank() == kRank + 2 ? SuggestedOrder(call.shapes, x.array) : AllAxes(x.array.rank());
  Value result = CombineTaps(call, kReduction, window, {Slide(call, x, window, Identity(kReduction, dtype), order)});
  if (kReduction == Op::kSum)
    result = result / static_cast<double>(ElementCount({size.begin(), size.end()}).constant());
  return {call.TensorFromValue(Convert(result, dtype), order)};
}

Shape Joined(Shape first, absl::Span<const SymInt> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Convolves by im2col, with one matrix product of filters and patches for each image and group. The result is [images,
// filters, positions...].
Value MultiplyPatches(const OperatorCall& call, const Array& windows, const Array& filters, int64_t groups,
                      bool is_channels_last) {
  ArrayBuilder& arrays = call.trace.arrays();
  const int spatial = filters.rank() - 2;
  const SymInt& images = windows.shape[0];
  const Shape positions(windows.shape.begin() + 2, windows.shape.begin() + 2 + spatial);
  const SymInt count = ElementCount(positions);
  const SymInt per_group = call.shapes.Specialize(filters.shape[0]) / groups;
  const SymInt depth = ElementCount({filters.shape.begin() + 1, filters.shape.end()});
  // This views the windows as [images, groups, channels, positions..., taps...].
  const Array split =
      Reshaped(call, windows, Joined({images, groups, filters.shape[1]}, absl::MakeSpan(windows.shape).subspan(2)));
  Axes along;
  Axes across = {2};
  for (int i = 0; i < spatial; ++i) {
    along.push_back(3 + i);
    across.insert(is_channels_last ? across.end() - 1 : across.end(), 3 + spatial + i);
  }
  Axes order = {0, 1};
  for (const Axes* part : {is_channels_last ? &along : &across, is_channels_last ? &across : &along})
    order.insert(order.end(), part->begin(), part->end());
  const Shape matrices = is_channels_last ? Shape{images, groups, count, depth} : Shape{images, groups, depth, count};
  const Value patches = Widen(arrays.Read(Reshaped(call, Permute(split, order), matrices)));
  const Array weights = Reshaped(call, is_channels_last ? Permute(filters, ChannelsLast(filters.rank())) : filters,
                                 {groups, per_group, depth});
  const Value product =
      is_channels_last
          ? Apply(Op::kMatmul, {patches, Broadcast(Widen(arrays.Read(Permute(weights, {0, 2, 1}))),
                                                   {images, groups, depth, per_group})})
          : Apply(Op::kMatmul, {Broadcast(Widen(arrays.Read(weights)), {images, groups, per_group, depth}), patches});
  const Array result = is_channels_last ? Permute(call.TensorFromValue(product, {0, 2, 1, 3}).array, {0, 1, 3, 2})
                                        : call.TensorFromValue(product).array;
  return arrays.Read(Reshaped(call, result, Joined({images, filters.shape[0]}, positions)));
}

Tensors Convolve(const OperatorCall& call) {
  const Tensor& x = call["input"];
  const Array& filters = call["weight"].array;
  const DType dtype = x.array.dtype();
  const int rank = x.array.rank();
  const int spatial = rank - 2;
  const int64_t groups = call.Int("groups");
  Require(IsFloat(dtype) && filters.dtype() == dtype && !call.Flag("transposed") && spatial >= 1 && spatial <= 3 &&
          filters.rank() == rank);
  Require(groups > 0 && !IsEmpty(x.array.shape) && !IsEmpty(filters.shape) &&
          call.shapes.Specialize(filters.shape[0]) % groups == 0 &&
          call.shapes.Expect(Equal(x.array.shape[1], filters.shape[1] * groups)));
  Window window{{},
                PerAxis(call, "stride", spatial, 1),
                PerAxis(call, "padding", spatial, 0),
                PerAxis(call, "dilation", spatial, 1)};
  for (int axis = 2; axis < rank; ++axis) window.size.push_back(call.shapes.Specialize(filters.shape[axis]));
  Axes order = SuggestedOrder(call.shapes, x.array);
  if (order == AllAxes(rank)) order = SuggestedOrder(call.shapes, filters);
  if (call.Has("bias"))
    Require(call["bias"].array.dtype() == dtype &&
            SameShape(call.shapes, call["bias"].array.shape, {filters.shape[0]}));

  const Array windows = Slide(call, x, window, Scalar(), order);
  const bool is_depthwise =
      call.shapes.Decide(Equal(filters.shape[1], 1)) && call.shapes.Decide(Equal(filters.shape[0], groups));
  Axes places = {1, -1};
  for (int i = 0; i < spatial; ++i) places.push_back(rank + i);
  Value result = is_depthwise ? CombineTaps(call, Op::kSum, window,
                                            {windows, filters.View(windows.shape, MapAxes(places, windows.rank()))})
                              : MultiplyPatches(call, windows, filters, groups, order != AllAxes(rank));
  if (call.Has("bias")) result = result + View(Widen(call.Read(call["bias"])), result.shape(), MapAxes({1}, rank));
  return {call.TensorFromValue(Convert(result, dtype), order)};
}

}  // namespace

void AddWindows(Rules& rules) {
  rules.insert({{"convolution", Convolve},
                {"max_pool1d", Pool<Op::kMax, 1>},
                {"max_pool2d", Pool<Op::kMax, 2>},
                {"max_pool3d", Pool<Op::kMax, 3>},
                {"avg_pool2d", Pool<Op::kSum, 2>}});
}

}  // namespace suture::torch
