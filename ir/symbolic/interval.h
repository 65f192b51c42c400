// Does interval arithmetic on symbolic integers. Bounds are rounded outwards, so an interval contains the exact value
// even if that overflows 64 bits.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "ir/symbolic/condition.h"

namespace suture {

// Bounds each term independently. `symbols` gives the range of each symbol.
Range IntervalOf(const SymInt& value, absl::Span<const Range> symbols);
Range IntervalOf(const SymInt::Atom& atom, absl::Span<const Range> symbols);
// TightIntervalOf is slower but tighter than IntervalOf, because it recognises `a - b*(a // b)` as a remainder.
Range TightIntervalOf(const SymInt& value, absl::Span<const Range> symbols);

// Returns `a` if the ranges are disjoint, as happens on an unreachable path.
Range Intersect(Range a, Range b);

// Returns the polynomial `q` with `q * b == a`, if it finds one.
std::optional<SymInt> ExactQuotient(const SymInt& a, const SymInt& b);

}  // namespace suture
