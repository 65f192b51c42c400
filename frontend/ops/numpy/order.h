// Computes the memory order that NumPy gives its results. An order lists the axes from the slowest to the fastest.
#pragma once

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

// These are the values of `order=`.
enum class Order : uint8_t { kC, kF, kAny, kKeep };
Order ToOrder(Trace& trace, Object* order, Order otherwise);

// Accepts kC and kF. It rejects the others, which need an array to follow.
Axes PlainOrder(int rank, Order order);
bool IsContiguous(Trace& trace, const Array& array, Order order);
// Replaces kAny with kC or kF.
Order ResolveAny(Trace& trace, const Array& array, Order order);

// Returns the order of a copy, or of an array made by `empty_like`.
Axes OrderLike(Trace& trace, const Array& array, Order order);
// Returns the order of a ufunc's result, for operands broadcast to `rank` axes. Where they disagree, row-major wins.
Axes IterationOrder(Trace& trace, absl::Span<const Operand> operands, int rank);
// Returns the order of the result of `concatenate`.
Axes JoiningOrder(Trace& trace, absl::Span<const Operand> operands);

}  // namespace suture::numpy
