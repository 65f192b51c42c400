// Holds the facts about the processor that both the runtime and the code generator need.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace suture {

enum class VectorIsa : uint8_t { kSse, kAvx2, kAvx512, kNeon };

// Work is blocked to these sizes, which fit the L1 and L2 caches of all supported processors.
inline constexpr int64_t kFirstLevelBytes = 32 << 10;
inline constexpr int64_t kSecondLevelBytes = 256 << 10;

inline constexpr int64_t kCacheLineBytes = 64;

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Rounds up, to at least one line, so that threads which are given such blocks share none.
inline size_t WholeCacheLines(int64_t bytes) {
  return (static_cast<size_t>(std::max<int64_t>(bytes, 1)) + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
}

}  // namespace suture
