// Shows that a condition follows from facts, by eliminating its atoms one at a time.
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

// Conditions on backed symbols, all true of `hints`, with which `condition` follows.
std::optional<std::vector<Condition>> SufficientGuards(const Facts& facts, SymbolValues hints,
                                                       const Condition& condition);

// `value` with the replacements made, and without the minima, maxima and quotients that the facts settle.
SymInt Simplified(const Facts& facts, const SymInt& value);

}  // namespace suture
