// Proves that a condition follows from known facts, by eliminating its atoms one at a time.
//
// An atom whose coefficient has a known sign is replaced by its worst case, which is one of its bounds. The search is
// cut off after a fixed number of steps, so failure proves nothing. Nothing here throws.
#pragma once

#include <optional>
#include <vector>

#include "ir/symbolic/condition.h"
#include "ir/symbolic/facts.h"

namespace suture {

bool Follows(const Facts& facts, const Condition& condition);

// Returns guards that would make `condition` follow, or nullopt if it finds none. They mention only backed symbols, and
// all hold for `hints`.
std::optional<std::vector<Condition>> SufficientGuards(const Facts& facts, SymbolValues hints,
                                                       const Condition& condition);

// Applies the replacements to `value`, and resolves the minima, maxima and quotients that the facts determine.
SymInt Simplified(const Facts& facts, const SymInt& value);

}  // namespace suture
