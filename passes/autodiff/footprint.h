// Tests for overlap between *footprints*: the sets of elements that strided accesses touch in a storage.
//
// The tests take concrete values of the symbols. They are conservative: when in doubt, they report an overlap.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "ir/graph/host.h"

namespace suture {

struct Footprint {
  Shape shape;
  Affine address;
};

// If two indices may share an address, returns the shortest axis that is involved. Returns -1 otherwise.
int OverlappingAxis(const Footprint& footprint, SymbolValues symbols);
bool AreApart(const Footprint& a, const Footprint& b, SymbolValues symbols);
// Returns whether the footprints together touch each of `count` elements exactly once.
bool CoverOnce(absl::Span<const Footprint> footprints, const SymInt& count, SymbolValues symbols);

}  // namespace suture
