// Takes numbers from one of NumPy's bit generators. An MT19937, which `np.random` has, is stepped here and not through
// its function pointers, which halves the time of a draw.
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

// This is the `next_double` of a bit generator whose state is a TwisterState. It is null until RecogniseTwister has
// confirmed that layout.
inline decltype(bitgen_t::next_double) next_double_of_twister = nullptr;
// Throws PythonError.
void RecogniseTwister();

inline MersenneTwister TwisterOf(const bitgen_t* bits) {
  auto& state = *static_cast<TwisterState*>(bits->state);
  return {state.words, state.position};
}

inline double NextUnit(bitgen_t* bits) {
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
