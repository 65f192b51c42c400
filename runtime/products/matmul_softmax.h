// Computes the softmax between the two products of attention, for any vector width. As in matmul_tiles.h, nothing here
// may call a function that other files share.
#pragma once

#include <cstdint>
#include <type_traits>

namespace suture::matmul {

template <typename Isa, typename T>
class Softmax {
 public:
  static void Row(T* scores, int64_t visible, int64_t columns, const T* bias, int64_t bias_stride) {
    const int64_t end = (visible + kLanes - 1) / kLanes * kLanes;
    AddBias(scores, visible, bias, bias_stride);
    for (int64_t i = visible; i < end; ++i) scores[i] = kLowest;

    Vector highest = kLowest - Vector{};
    for (int64_t i = 0; i < end; i += kLanes) highest = At(scores + i) > highest ? At(scores + i) : highest;
    const T peak = Fold(highest, [](Vector a, Vector b) { return a > b ? a : b; });
    const T shift = peak == kLowest ? 0 : peak;
    Vector sums{};
    for (int64_t i = 0; i < end; i += kLanes) sums += At(scores + i) = Exp(At(scores + i) - shift);
    const T total = Fold(sums, [](Vector a, Vector b) { return a + b; });
    const T scale = total == 0 ? 0 : 1 / total;
    for (int64_t i = 0; i < end; i += kLanes) At(scores + i) *= scale;
    for (int64_t i = end; i < columns; i += kLanes) At(scores + i) = Vector{};
  }

 private:
  static constexpr bool kIsDouble = sizeof(T) == 8;
  using Word = std::conditional_t<kIsDouble, uint64_t, uint32_t>;
  using Vector [[gnu::vector_size(Isa::kBytes)]] = T;
  using Words [[gnu::vector_size(Isa::kBytes)]] = Word;
  static constexpr int kLanes = Isa::kBytes / sizeof(T);
  static constexpr T kLowest = -__builtin_inf();

  static Vector& At(T* aligned) { return *reinterpret_cast<Vector*>(aligned); }

  static void AddBias(T* scores, int64_t count, const T* bias, int64_t stride) {
    if (stride == 0 && *bias == 0) return;
    int64_t i = 0;
    for (Vector next; stride == 1 && i + kLanes <= count; i += kLanes) {
      __builtin_memcpy(&next, bias + i, sizeof(next));
      At(scores + i) += next;
    }
    for (; i < count; ++i) scores[i] += bias[i * stride];
  }

  template <typename Combine>
  [[gnu::always_inline]] static T Fold(Vector x, Combine combine) {
    _Pragma("GCC unroll 4") for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      Vector other;
      _Pragma("GCC unroll 16") for (int lane = 0; lane < kLanes; ++lane) other[lane] = x[lane ^ distance];
      x = combine(x, other);
    }
    return x[0];
  }

  // Computes exp(x) for x <= 0 or NaN. Subnormal results are flushed to 0, since the largest term of a row is 1.
  [[gnu::always_inline]] static Vector Exp(Vector x) {
    constexpr T kLeast = kIsDouble ? -708 : -87;
    constexpr int kFractionBits = kIsDouble ? 52 : 23;
    constexpr T kRounder =
        kIsDouble ? 0x1.8p52 + 1023 : 0x1.8p23 + 127;  // Adding this rounds n and biases it, in the last bits.
    constexpr T kLn2High = kIsDouble ? 0x1.62e42fefa38p-1 : 0x1.62e4p-1;
    constexpr T kLn2Low = kIsDouble ? 0x1.ef35793c7673p-45 : 0x1.7f7d1cp-20;
    constexpr int kDegree = kIsDouble ? 13 : 7;
    const auto splat = [](T value) { return value - Vector{}; };
    const Vector clamped = x < kLeast ? splat(kLeast) : x;
    const Vector shifted = Isa::MultiplyAdd(clamped, splat(0x1.71547652b82fep0), splat(kRounder));
    const Vector n = shifted - kRounder;
    const Vector r = Isa::MultiplyAdd(n, splat(-kLn2Low), Isa::MultiplyAdd(n, splat(-kLn2High), clamped));
    double factorial = 1;
    _Pragma("GCC unroll 16") for (int k = 2; k <= kDegree; ++k) factorial *= k;
    Vector series = splat(1 / factorial);
    _Pragma("GCC unroll 16") for (int k = kDegree; k > 0; --k) series =
        Isa::MultiplyAdd(series, r, splat(1 / (factorial /= k)));
    return x < kLeast ? Vector{}
                      : series * __builtin_bit_cast(Vector, __builtin_bit_cast(Words, shifted) << kFractionBits);
  }
};

}  // namespace suture::matmul
