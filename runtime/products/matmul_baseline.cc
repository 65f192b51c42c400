// Instantiates the micro-kernels for the baseline instruction set: SSE2 on x86-64, and NEON on AArch64.
#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "runtime/products/matmul_kernels.h"
#include "runtime/products/matmul_tiles.h"

namespace suture::matmul {
namespace {

struct Baseline {
  static constexpr int kBytes = 16;
  using Floats [[gnu::vector_size(kBytes)]] = float;
  using Doubles [[gnu::vector_size(kBytes)]] = double;

#if defined(__aarch64__)
  static constexpr int kRegisters = 32;
  static Floats MultiplyAdd(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static Doubles MultiplyAdd(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
#else
  static constexpr int kRegisters = 16;
  static Floats MultiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }
  static Doubles MultiplyAdd(Doubles a, Doubles b, Doubles c) { return a * b + c; }
#endif

  static Floats LoadFirst(const float* from, int count) {
    return Floats{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
  }
  static Doubles LoadFirst(const double* from, int /*count*/) { return Doubles{from[0], 0}; }

  static void StoreFirst(float* to, Floats vector, int count) {
    to[0] = vector[0];
    if (count > 1) to[1] = vector[1];
    if (count > 2) to[2] = vector[2];
  }
  static void StoreFirst(double* to, Doubles vector, int /*count*/) { to[0] = vector[0]; }
};

}  // namespace

constinit const MicroKernelSet kBaselineKernels = {Tiles<Baseline, float>::Table(), Tiles<Baseline, double>::Table(),
                                                   192 << 10};

}  // namespace suture::matmul
