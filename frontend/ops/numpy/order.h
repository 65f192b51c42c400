// The memory order that NumPy gives its results. An order lists the axes from the slowest to the fastest.
#pragma once

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

// The values of `order=`.
enum class Order : uint8_t { kC, kF, kAny, kKeep };
Order ToOrder(Trace& trace, Object* order, Order otherwise);

// For kC or kF. The others need an array to follow, and are rejected.
Axes PlainOrder(int rank, Order order);
bool IsContiguous(Trace& trace, const Array& array, Order order);
// kC or kF in place of kAny.
Order ResolveAny(Trace& trace, const Array& array, Order order);

// Of a copy, or an array made by `empty_like`.
Axes OrderLike(Trace& trace, const Array& array, Order order);
// Of the result of a ufunc, whose operands are broadcast to `rank` axes. Where they disagree, row-major order wins.
Axes IterationOrder(Trace& trace, absl::Span<const Operand> operands, int rank);
// Of the result of `concatenate`.
Axes JoiningOrder(Trace& trace, absl::Span<const Operand> operands);

}  // namespace suture::numpy
