// Which elements of a storage an access touches, for given values of the symbols.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "ir/graph/host.h"

namespace suture {

struct Footprint {
  Shape shape;
  Affine address;
};

// These err on the safe side.
// If two of its indices may have one address, the shortest axis that takes part in that. Else -1.
int OverlappingAxis(const Footprint& footprint, SymbolValues symbols);
bool AreApart(const Footprint& a, const Footprint& b, SymbolValues symbols);
// Whether together they touch each of `count` elements exactly once.
bool CoverOnce(absl::Span<const Footprint> footprints, const SymInt& count, SymbolValues symbols);

}  // namespace suture
