// The memory of an ndarray or a tensor, as guards and kernels need it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "frontend/python/ref.h"
#include "ir/dtype.h"

namespace suture {

// What holds the memory: an ndarray, a tensor, or a tensor made in inference mode.
enum class Holder : uint8_t { kNumpy, kTorch, kInference };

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
  // One image with its channels last, whose batch axis does not stride over it, as `unsqueeze` leaves it. To PyTorch
  // that is not the channels-last format, so here the stride of an axis of extent 1 does matter.
  bool has_inner_batch() const {
    return holder != Holder::kNumpy && (rank() == 4 || rank() == 5) && shape[0] == 1 && shape[1] > 1 && steps[1] == 1 &&
           steps[0] < shape[2] * steps[2];
  }
};

// Nothing for any object that cannot be an input of a graph. The result is valid until the object changes.
std::optional<Strided> ReadStrided(PyObject* object);
// These two are for an object that can. The first gives the first element's address.
char* DataOf(PyObject* array);
Strided StridedOf(PyObject* array);

}  // namespace suture
