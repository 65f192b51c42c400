#include "frontend/ops/numpy/library/mersenne_twister.h"

namespace suture {

[[gnu::noinline]] void MersenneTwister::Refill(Words& words) {
  constexpr uint32_t kLag = 397;
  constexpr uint32_t kTwist = 0x9908b0df;
  const auto renew = [&](uint32_t at, uint32_t next, uint32_t lagged) {
    const uint32_t joined = (words[at] & 0x80000000) | (words[next] & 0x7fffffff);
    words[at] = words[lagged] ^ (joined >> 1) ^ (-(joined & 1) & kTwist);
  };
  // The ring is cut where its indices wrap, so that the loops can be vectorised.
  for (uint32_t at = 0; at < kWords - kLag; ++at) renew(at, at + 1, at + kLag);
  for (uint32_t at = kWords - kLag; at < kWords - 1; ++at) renew(at, at + 1, at + kLag - kWords);
  renew(kWords - 1, 0, kLag - 1);
}

}  // namespace suture
