// Instantiates the micro-kernels for AVX-512. This file is built with -mavx512f.
#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/products/matmul_kernels.h"
#include "runtime/products/matmul_tiles.h"

namespace suture::matmul {
namespace {

struct Avx512 {
  static constexpr int kBytes = 64;
  static constexpr int kRegisters = 32;

  static __m512 MultiplyAdd(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }
  static __m512d MultiplyAdd(__m512d a, __m512d b, __m512d c) { return _mm512_fmadd_pd(a, b, c); }

  static unsigned Mask(int count) { return (1U << count) - 1; }
  static __m512 LoadFirst(const float* from, int count) { return _mm512_maskz_loadu_ps(Mask(count), from); }
  static __m512d LoadFirst(const double* from, int count) { return _mm512_maskz_loadu_pd(Mask(count), from); }
  static void StoreFirst(float* to, __m512 vector, int count) { _mm512_mask_storeu_ps(to, Mask(count), vector); }
  static void StoreFirst(double* to, __m512d vector, int count) { _mm512_mask_storeu_pd(to, Mask(count), vector); }
};

}  // namespace

constinit const MicroKernelSet kAvx512Kernels = {Tiles<Avx512, float>::Table(), Tiles<Avx512, double>::Table(),
                                                 512 << 10};

}  // namespace suture::matmul

#endif
