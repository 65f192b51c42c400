// Steps an MT19937 in place. CPython's `random` and NumPy's legacy functions both have one, each in its own layout.
#pragma once

#include <array>
#include <cstdint>

namespace suture {

class MersenneTwister {
 public:
  static constexpr uint32_t kWords = 624;
  using Words = std::array<uint32_t, kWords>;

  MersenneTwister(Words& words, uint32_t& position) : words_(words), position_(position) {}

  uint32_t Next() {
    if (position_ >= kWords) Refill(words_), position_ = 0;
    return Temper(words_[position_++]);
  }

  // Returns a multiple of 2^-53 that is less than 1.
  double NextUnit() {
    const int64_t high = Next() >> 5;
    return static_cast<double>(high << 26 | Next() >> 6) * 0x1p-53;
  }

  // Returns the first `reduce(Next())` that is at most `most`.
  template <typename Reduce>
  uint32_t NextAtMost(uint32_t most, Reduce reduce) {
    while (true) {
      if (const uint32_t candidate = reduce(Next()); candidate <= most) return candidate;
    }
  }

 private:
  static void Refill(Words& words);
  static uint32_t Temper(uint32_t word) {
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return word ^ (word >> 18);
  }

  Words& words_;
  uint32_t& position_;
};

}  // namespace suture
