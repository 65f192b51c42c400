// Interval arithmetic. Results are rounded outwards, so they hold the exact value even where that leaves 64 bits.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "ir/symbolic/condition.h"

namespace suture {

// Each term is bounded on its own. `symbols` has the range of each symbol.
Range IntervalOf(const SymInt& value, absl::Span<const Range> symbols);
Range IntervalOf(const SymInt::Atom& atom, absl::Span<const Range> symbols);
// Slower and tighter: also sees that `a - b*(a // b)` is a remainder.
Range TightIntervalOf(const SymInt& value, absl::Span<const Range> symbols);

// `a` itself if nothing is in both, as happens on a path that cannot be taken.
Range Intersect(Range a, Range b);

// The polynomial that gives `a` when multiplied by `b`, if there is one.
std::optional<SymInt> ExactQuotient(const SymInt& a, const SymInt& b);

}  // namespace suture
