// Takes numbers from one of NumPy's bit generators. An MT19937, which `np.random` has, and the PCG64 of
// `default_rng` are stepped here and not through their function pointers, which halves the time of a draw.
#pragma once

#include <numpy/random/bitgen.h>

#include <bit>
#include <cstdint>

#include "frontend/ops/numpy/library/mersenne_twister.h"

namespace suture::numpy {

struct TwisterState {
  MersenneTwister::Words words;
  uint32_t position;
};

// This is O'Neill's permuted congruential generator with the output function XSL-RR.
struct Pcg64 {
  double NextUnit() {
    constexpr __uint128_t kMultiplier = __uint128_t{0x2360'ED05'1FC6'5DA4} << 64 | 0x4385'DF64'9FCC'F645;
    state = state * kMultiplier + increment;
    const uint64_t folded = static_cast<uint64_t>(state >> 64) ^ static_cast<uint64_t>(state);
    return static_cast<double>(std::rotr(folded, static_cast<int>(state >> 122)) >> 11) * 0x1p-53;
  }

  __uint128_t state;
  __uint128_t increment;
};

// These are the `next_double` of bit generators whose state is a TwisterState, or begins with a pointer to a Pcg64.
// Each is null until RecogniseBitGenerators has confirmed that layout.
inline decltype(bitgen_t::next_double) next_double_of_twister = nullptr;
inline decltype(bitgen_t::next_double) next_double_of_pcg64 = nullptr;
// Throws PythonError.
void RecogniseBitGenerators();

inline MersenneTwister TwisterOf(const bitgen_t* bits) {
  auto& state = *static_cast<TwisterState*>(bits->state);
  return {state.words, state.position};
}

inline Pcg64& Pcg64Of(const bitgen_t* bits) { return **static_cast<Pcg64**>(bits->state); }

inline double NextUnit(bitgen_t* bits) {
  if (bits->next_double == next_double_of_pcg64) return Pcg64Of(bits).NextUnit();
  return bits->next_double == next_double_of_twister ? TwisterOf(bits).NextUnit() : bits->next_double(bits->state);
}

// Masks and rejects, as a RandomState does. It takes no more bits than it needs, and so none if `most` is 0.
inline uint64_t NextMasked(bitgen_t* bits, uint64_t most) {
  if (most == 0) return 0;
  const uint64_t mask = UINT64_MAX >> std::countl_zero(most);
  const bool is_narrow = most <= UINT32_MAX;
  if (is_narrow && bits->next_double == next_double_of_twister)
    return TwisterOf(bits).NextAtMost(most, [&](uint32_t word) { return static_cast<uint32_t>(word & mask); });
  while (true) {
    const uint64_t candidate = (is_narrow ? bits->next_uint32(bits->state) : bits->next_uint64(bits->state)) & mask;
    if (candidate <= most) return candidate;
  }
}

}  // namespace suture::numpy
