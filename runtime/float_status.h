// Reads and writes the processor's floating-point status flags, which record the errors of the calling thread until
// they are cleared.
#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace suture {

// A status is a bit set of <cfenv>'s exceptions.
using FloatStatus = int;
inline constexpr FloatStatus kStatusOfErrors = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID;

// On x86 these use MXCSR directly, since every call of a region with arithmetic comes here twice, and <cfenv> would
// also visit the slow x87 unit.
#if defined(__x86_64__)
inline FloatStatus ReadFloatStatus() { return static_cast<FloatStatus>(_mm_getcsr()) & kStatusOfErrors; }
inline void WriteFloatStatus(FloatStatus status) {
  const int now = static_cast<int>(_mm_getcsr());
  if ((now & kStatusOfErrors) != status) _mm_setcsr((now & ~kStatusOfErrors) | status);
}
#else
inline FloatStatus ReadFloatStatus() { return std::fetestexcept(kStatusOfErrors); }
inline void WriteFloatStatus(FloatStatus status) {
  if (ReadFloatStatus() == status) return;
  std::feclearexcept(kStatusOfErrors);
  std::feraiseexcept(status);
}
#endif

}  // namespace suture
