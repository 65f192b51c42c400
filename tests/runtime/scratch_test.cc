#include "runtime/scratch.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <limits>
#include <thread>
#include <vector>

namespace suture {
namespace {

constexpr size_t kMegabyte = size_t{1} << 20;

// For blocks of several megabytes, which have mappings of their own.
bool IsMapped(std::byte* block) {
  unsigned char resident = 0;
  return mincore(block, 1, &resident) == 0;
}

std::byte* UseAndFree(size_t bytes) { return Scratch(bytes).data(); }

TEST(ScratchTest, IsAlignedAndWritable) {
  for (size_t bytes : {size_t{0}, size_t{1}, size_t{4097}, 2 * kMegabyte - 1, 2 * kMegabyte, 2 * kMegabyte + 1}) {
    const Scratch scratch(bytes);
    ASSERT_NE(scratch.data(), nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch.data()) % 64, 0U);
    std::memset(scratch.data(), 1, bytes);
  }
}

TEST(ScratchTest, LiveBlocksAreDisjoint) {
  std::deque<Scratch> blocks;
  for (int i = 0; i < 30; ++i) std::memset(blocks.emplace_back(5000).data(), i, 5000);
  for (int i = 0; i < 30; ++i) {
    EXPECT_EQ(std::count(blocks[i].data(), blocks[i].data() + 5000, static_cast<std::byte>(i)), 5000);
  }
}

TEST(ScratchTest, ReusesAFreedBlockButNotForAFarSmallerRequest) {
  std::byte* large = UseAndFree(20 * kMegabyte);
  EXPECT_TRUE(IsMapped(large));
  EXPECT_NE(UseAndFree(100), large);
  EXPECT_EQ(UseAndFree(18 * kMegabyte), large);
}

TEST(ScratchTest, FreesABlockThatIsOutgrown) {
  std::thread([] {
    std::byte* outgrown = UseAndFree(8 * kMegabyte);
    const Scratch larger(12 * kMegabyte);
    EXPECT_TRUE(!IsMapped(outgrown) || (outgrown >= larger.data() && outgrown < larger.data() + 12 * kMegabyte));
  }).join();
}

TEST(ScratchTest, KeepsAtMost64Megabytes) {
  EXPECT_FALSE(IsMapped(UseAndFree(65 * kMegabyte)));

  std::deque<Scratch> blocks;
  std::vector<std::byte*> addresses(5);
  for (std::byte*& address : addresses) address = blocks.emplace_back(30 * kMegabyte).data();
  blocks.clear();
  EXPECT_EQ(std::count_if(addresses.begin(), addresses.end(), IsMapped), 2);
}

TEST(ScratchTest, FreesBlocksAtThreadExitEvenIfUsedDuringIt) {
  struct LateUser {
    std::byte** block;
    ~LateUser() { *block = UseAndFree(16 * kMegabyte); }
  };
  std::byte* early = nullptr;
  std::byte* late = nullptr;
  std::thread([&] {
    thread_local const LateUser user{&late};
    early = UseAndFree(4 * kMegabyte);
  }).join();
  ASSERT_NE(late, nullptr);
  EXPECT_FALSE(IsMapped(early));
  EXPECT_FALSE(IsMapped(late));
}

TEST(ScratchTest, IsNullForAbsurdSizes) {
  constexpr size_t kMax = std::numeric_limits<size_t>::max();
  for (size_t bytes : {kMax, kMax - 63, kMax / 2 + 1, size_t{1} << 47}) EXPECT_EQ(UseAndFree(bytes), nullptr);
  EXPECT_NE(UseAndFree(1), nullptr);
}

}  // namespace
}  // namespace suture
