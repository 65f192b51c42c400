// Finds the bounds of an affine address over a box of indices.
#pragma once

#include <algorithm>
#include <type_traits>

#include "ir/symbolic/layout.h"

namespace suture {

template <typename Number>
struct AddressRange {
  Number lowest;
  Number highest;
};

// Returns the least and greatest value of `address` over `shape`, which must not be empty. `value_of` turns a size into
// the caller's kind of number: another SymInt, an integer, or a double where the result could overflow.
template <typename ValueOf, typename Number = std::decay_t<std::invoke_result_t<ValueOf, const SymInt&>>>
AddressRange<Number> RangeOfAddress(const Affine& address, const Shape& shape, ValueOf value_of) {
  AddressRange<Number> range{value_of(address.offset), value_of(address.offset)};
  for (int axis = 0; axis < address.rank(); ++axis) {
    const Number span = value_of(address.strides[axis]) * (value_of(shape[axis]) - 1);
    if constexpr (std::is_same_v<Number, SymInt>) {
      range = {range.lowest + Min(span, 0), range.highest + Max(span, 0)};
    } else {
      range = {range.lowest + std::min<Number>(span, 0), range.highest + std::max<Number>(span, 0)};
    }
  }
  return range;
}

}  // namespace suture
