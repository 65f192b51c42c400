// The memory of an ndarray or a tensor, as guards and kernels need it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "frontend/python/ref.h"
#include "ir/graph/dtype.h"

namespace suture {

// What holds the memory: an ndarray, a tensor, or a tensor made in inference mode.
enum class Holder : uint8_t { kNumpy, kTorch, kInference };

// Whether the strides along axes of extent 1 matter, since PyTorch guesses a memory format from them.
inline bool HasMemoryFormat(Holder holder, int rank) { return holder != Holder::kNumpy && (rank == 4 || rank == 5); }

struct Strided {
  Holder holder;
  DType dtype;
  bool writeable;
  char* data;
  absl::Span<const int64_t> shape;
  const int64_t* steps;  // The strides, in the library's own unit.
  int64_t bytes_per_step;

  int rank() const { return static_cast<int>(shape.size()); }
  bool is_empty() const { return std::ranges::count(shape, 0) != 0; }
  int64_t ByteStride(int axis) const { return steps[axis] * bytes_per_step; }
  int64_t Stride(int axis) const { return ByteStride(axis) / ByteSize(dtype); }
};

// Nothing for any object that cannot be an input of a graph. The result is valid until the object changes.
std::optional<Strided> ReadStrided(PyObject* object);
// These two are for an object that can. The first gives the first element's address.
char* DataOf(PyObject* array);
Strided StridedOf(PyObject* array);

}  // namespace suture
