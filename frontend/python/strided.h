// Describes the memory of an ndarray or a tensor in one form, for guards and kernels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "frontend/python/ref.h"
#include "ir/graph/dtype.h"

namespace suture {

// This is the kind of object that owns an array's memory. An inference tensor has been made in inference mode.
// Of a handle, which may be any tensor, only the sizes and strides are read.
enum class ArrayKind : uint8_t { kNdarray, kTensor, kInferenceTensor, kHandle };

// Returns whether the strides along axes of extent 1 matter, since PyTorch guesses a memory format from them.
inline bool HasMemoryFormat(ArrayKind array_kind, int rank) {
  return array_kind != ArrayKind::kNdarray && (rank == 4 || rank == 5);
}

struct Strided {
  ArrayKind array_kind;
  DType dtype;
  bool writeable;
  char* data;
  absl::Span<const int64_t> shape;
  const int64_t* raw_strides;  // NumPy counts them in bytes, and PyTorch in elements.
  int64_t stride_unit;         // This is the size of that unit in bytes.

  int rank() const { return static_cast<int>(shape.size()); }
  bool is_empty() const { return std::ranges::count(shape, 0) != 0; }
  int64_t ByteStride(int axis) const { return raw_strides[axis] * stride_unit; }
  int64_t Stride(int axis) const { return ByteStride(axis) / ByteSize(dtype); }
};

// A ByteRange holds the bytes [begin, end).
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// Returns the bytes that an array spans, given where its first element lies. The range is empty if the array is.
template <typename ByteStrideOf>
ByteRange BytesSpanned(int64_t first, int64_t element_bytes, absl::Span<const int64_t> shape, ByteStrideOf stride_of) {
  ByteRange range{first, first + element_bytes};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) return {};
    const int64_t reach = (shape[axis] - 1) * stride_of(axis);
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

// Returns nullopt for any object that cannot be an input of a graph. The result is valid until the object changes.
std::optional<Strided> ReadStrided(PyObject* object);
// DataOf and StridedOf require an object that ReadStrided accepts. DataOf returns the address of its first element.
char* DataOf(PyObject* array);
Strided StridedOf(PyObject* array);

}  // namespace suture
