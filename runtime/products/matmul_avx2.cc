// Instantiates the micro-kernels for AVX2. This file is built with -mavx2 -mfma.
#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/products/matmul_kernels.h"
#include "runtime/products/matmul_tiles.h"

namespace suture::matmul {
namespace {

struct Avx2 {
  static constexpr int kBytes = 32;
  static constexpr int kRegisters = 16;

  static __m256 MultiplyAdd(__m256 a, __m256 b, __m256 c) { return _mm256_fmadd_ps(a, b, c); }
  static __m256d MultiplyAdd(__m256d a, __m256d b, __m256d c) { return _mm256_fmadd_pd(a, b, c); }

  static __m256i Mask(int words) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(words), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  static __m256 LoadFirst(const float* from, int count) { return _mm256_maskload_ps(from, Mask(count)); }
  static __m256d LoadFirst(const double* from, int count) { return _mm256_maskload_pd(from, Mask(2 * count)); }

  // These store in pieces, since masked stores of this width are slow on AMD processors.
  static void StoreFirst(float* to, __m256 vector, int count) {
    __m128 rest = _mm256_castps256_ps128(vector);
    if ((count & 4) != 0) {
      _mm_storeu_ps(to, rest);
      rest = _mm256_extractf128_ps(vector, 1);
    }
    if ((count & 2) != 0) {
      _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
    }
    if ((count & 1) != 0) to[count - 1] = rest[0];
  }
  static void StoreFirst(double* to, __m256d vector, int count) {
    __m128d rest = _mm256_castpd256_pd128(vector);
    if ((count & 2) != 0) {
      _mm_storeu_pd(to, rest);
      rest = _mm256_extractf128_pd(vector, 1);
    }
    if ((count & 1) != 0) to[count - 1] = rest[0];
  }
};

}  // namespace

constinit const MicroKernelSet kAvx2Kernels = {Tiles<Avx2, float>::Table(), Tiles<Avx2, double>::Table(), 192 << 10};

}  // namespace suture::matmul

#endif
