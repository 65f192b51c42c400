#include "backend/matmul.h"

namespace suture {
namespace {

template <typename T>
void Multiply(const MatrixProduct& p, size_t axis, const T* left, const T* right, T* result) {
  if (axis < p.batch_shape.size()) {
    for (int64_t b = 0; b < p.batch_shape[axis]; ++b) {
      Multiply(p, axis + 1, left + b * p.left.batch_strides[axis], right + b * p.right.batch_strides[axis],
               result + b * p.result.batch_strides[axis]);
    }
    return;
  }
  for (int64_t i = 0; i < p.rows; ++i) {
    T* row = result + i * p.result.row_stride;
    for (int64_t j = 0; j < p.columns; ++j) row[j] = 0;
    for (int64_t k = 0; k < p.depth; ++k) {
      const T factor = left[i * p.left.row_stride + k * p.left.column_stride];
      for (int64_t j = 0; j < p.columns; ++j) {
        row[j] += factor * right[k * p.right.row_stride + j * p.right.column_stride];
      }
    }
  }
}

template <typename T>
void MultiplyAs(const MatrixProduct& p) {
  Multiply(p, 0, static_cast<const T*>(p.left.data), static_cast<const T*>(p.right.data),
           static_cast<T*>(p.result.data));
}

void Matmul(const MatrixProduct& p) { p.dtype == DType::kF32 ? MultiplyAs<float>(p) : MultiplyAs<double>(p); }

}  // namespace

MatmulFunction MatmulFor(const Target& /*target*/) { return Matmul; }

}  // namespace suture
