#include "frontend/ops/numpy/order.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

// Decides whether an axis moves past another. It does only if all the operands that vote agree, and there is no verdict
// if none votes.
class Vote {
 public:
  void Cast(bool passes) { verdict_ = verdict_.value_or(true) && passes; }
  std::optional<bool> verdict() const { return verdict_; }

 private:
  std::optional<bool> verdict_;
};

// This is an insertion sort in which an axis looks past those that it cannot be compared with.
Axes SortByVotes(Axes axes, absl::FunctionRef<Vote(int moving, int other)> vote) {
  for (auto moving = axes.begin(); moving != axes.end(); ++moving) {
    auto place = moving;
    for (auto other = moving; other != axes.begin();) {
      const std::optional<bool> passes = vote(*moving, *--other).verdict();
      if (passes == false) break;
      if (passes == true) place = other;
    }
    std::rotate(place, moving, moving + 1);
  }
  return axes;
}

Axes Reversed(Axes axes) {
  std::ranges::reverse(axes);
  return axes;
}

// Elsewhere the strides of an empty storage mean nothing, but they affect the order of a result that has elements.
Strides VotingStrides(Trace& trace, const Array& array) {
  const Storage& storage = *array.storage;
  if (!IsEmpty(storage.shape) || !array.map) return array.strides();
  if (!storage.is_outside()) return Strides(array.rank());
  const Native read = [](PyObject* const* a, size_t) { return PyObject_GetAttrString(a[0], "strides"); };
  Affine address;
  for (Object* stride :
       OneOrMany(trace, trace.reads.Read(read, {trace.values.outside_arrays()[storage.outside_id]}, "$0.strides"))) {
    address.strides.push_back(ToSize(trace, stride));
  }
  return Compose(address, *array.map, array.rank()).strides;
}

}  // namespace

Order ToOrder(Trace& trace, Object* order, Order otherwise) {
  if (!Given(trace, order)) return otherwise;
  const std::string name = absl::AsciiStrToUpper(ToText(trace, order, ""));
  const size_t position = std::string_view("CFAK").find(name);
  if (name.size() != 1 || position == std::string_view::npos) Reject();
  return static_cast<Order>(position);
}

Axes PlainOrder(int rank, Order order) {
  if (order != Order::kC && order != Order::kF) Reject();
  return order == Order::kC ? AllAxes(rank) : Reversed(AllAxes(rank));
}

bool IsContiguous(Trace& trace, const Array& array, Order order) {
  return IsDense(trace.shapes(), array, PlainOrder(array.rank(), order));
}

Order ResolveAny(Trace& trace, const Array& array, Order order) {
  if (order != Order::kAny) return order;
  return !IsContiguous(trace, array, Order::kC) && IsContiguous(trace, array, Order::kF) ? Order::kF : Order::kC;
}

Axes OrderLike(Trace& trace, const Array& array, Order order) {
  if (order == Order::kKeep) return AxesByStride(trace.shapes(), array.shape, array.strides());
  return PlainOrder(array.rank(), ResolveAny(trace, array, order));
}

Axes IterationOrder(Trace& trace, absl::Span<const Operand> operands, int rank) {
  ShapeEnv& shapes = trace.shapes();
  const auto stride = [&](const Operand& operand, int axis) -> SymInt {
    axis -= rank - operand.rank();
    return axis < 0 || operand.shape()[axis] == 1 ? 0 : VotingStrides(trace, operand.array)[axis];
  };
  return Reversed(SortByVotes(Reversed(AllAxes(rank)), [&](int moving, int other) {
    Vote vote;
    for (const Operand& operand : operands) {
      const SymInt a = stride(operand, moving);
      const SymInt b = stride(operand, other);
      if (!IsZeroStride(shapes, a) && !IsZeroStride(shapes, b)) vote.Cast(IsShorterStride(shapes, a, b));
    }
    return vote;
  }));
}

Axes JoiningOrder(Trace& trace, absl::Span<const Operand> operands) {
  return SortByVotes(AllAxes(operands[0].rank()), [&](int moving, int other) {
    Vote vote;
    for (const Operand& operand : operands) {
      if (operand.shape()[moving] == 1 || operand.shape()[other] == 1) continue;
      const Strides strides = VotingStrides(trace, operand.array);
      vote.Cast(IsShorterStride(trace.shapes(), strides[other], strides[moving]));
    }
    return vote;
  });
}

}  // namespace suture::numpy
