// Reads and writes the bits of a storage as another dtype, for views such as `x.view(np.int64)` and for the fields of a
// packed record.
//
// An element of such a view consists of one or more adjacent elements of the storage, its *pieces*, of which the first
// is the least significant. The view shares the storage, so a write through it is seen through every other view.
#pragma once

#include "absl/functional/function_ref.h"
#include "ir/arrays/array.h"

namespace suture {

// Returns the unsigned integer type of 1, 2, 4 or 8 bytes.
DType UnsignedOfSize(int64_t bytes);

// Returns whether each element of `dtype`, or each part of a complex one, is a whole number of the array's pieces.
bool CanReinterpret(const Array& array, DType dtype);
// Returns a view whose elements start where those of `array` do.
Array Reinterpret(const Array& array, DType dtype);

// JoinPieces and SplitIntoPieces access a reinterpreted array through plain views of its pieces.
Value JoinPieces(const Array& array, absl::FunctionRef<Value(const Array&)> read);
void SplitIntoPieces(const Array& array, Value value, absl::FunctionRef<void(const Array&, Value)> write);

}  // namespace suture
