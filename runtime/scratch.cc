#include "runtime/scratch.h"

#include "runtime/machine.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace suture {
namespace {

constexpr size_t kSmallestBlock = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
// Large blocks are multiples of this. It is less than a huge page, which would be resident as a whole.
constexpr size_t kStep = 256 << 10;
// This is the size of the address space. Rounding up to it cannot overflow.
constexpr size_t kLargestBlock = size_t{1} << 47;
constexpr size_t kMaxKeptBytes = size_t{64} << 20;
constexpr size_t kLeastBorrowed = size_t{1} << 20;
constexpr int kMaxKeptBlocks = 8;

// A small request must not take the block that a large one, nested in it, is about to need.
constexpr size_t kMaxOversize = 4;

struct MemoryBlock {
  std::byte* data = nullptr;
  size_t capacity = 0;
};

size_t CapacityFor(size_t bytes) {
  if (bytes > kStep) return (bytes + kStep - 1) / kStep * kStep;
  return std::bit_ceil(std::max(bytes, kSmallestBlock));
}

bool Serves(size_t capacity, size_t request) { return capacity >= request && capacity <= request * kMaxOversize; }

std::byte* Allocate(size_t capacity) {
  if (capacity < kHugePage) return static_cast<std::byte*>(std::aligned_alloc(kCacheLineBytes, capacity));

  // Only aligned ranges get huge pages, so map more and trim both ends.
  void* mapping = mmap(nullptr, capacity + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  std::byte* data = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(data + capacity, kHugePage - lead);
  madvise(data, capacity, MADV_HUGEPAGE);
  return data;
}

void Free(MemoryBlock block) {
  if (block.capacity < kHugePage) {
    std::free(block.data);
  } else {
    munmap(block.data, block.capacity);
  }
}

// Holds one thread's freed blocks, oldest first. It has no destructor, so that the destructors of other thread-local
// objects can still use it.
class BlockCache {
 public:
  MemoryBlock Take(size_t capacity) {
    for (int i = count_ - 1; i >= 0; --i) {
      if (Serves(blocks_[i].capacity, capacity)) return Remove(i);
    }
    // The caller will now allocate a larger block, which makes these redundant.
    for (int i = count_ - 1; i >= 0; --i) {
      if (Serves(capacity, blocks_[i].capacity)) Free(Remove(i));
    }
    return {};
  }

  void Keep(MemoryBlock block) {
    if (state_ == State::kUnused) Open();
    if (state_ == State::kClosed || block.capacity > kMaxKeptBytes) {
      Free(block);
      return;
    }
    while (count_ == kMaxKeptBlocks || bytes_ + block.capacity > kMaxKeptBytes) Free(Remove(0));
    blocks_[count_++] = block;
    bytes_ += block.capacity;
  }

  void Clear() {
    while (count_ > 0) Free(Remove(count_ - 1));
  }

 private:
  enum class State : uint8_t { kUnused, kOpen, kClosed };

  void Open() {
    struct Closer {
      BlockCache* cache;
      ~Closer() {
        cache->Clear();
        cache->state_ = State::kClosed;
      }
    };
    thread_local const Closer closer{this};
    state_ = State::kOpen;
  }

  MemoryBlock Remove(int index) {
    const MemoryBlock block = blocks_[index];
    --count_;
    for (int i = index; i < count_; ++i) blocks_[i] = blocks_[i + 1];
    bytes_ -= block.capacity;
    return block;
  }

  std::array<MemoryBlock, kMaxKeptBlocks> blocks_{};
  int count_ = 0;
  size_t bytes_ = 0;
  State state_ = State::kUnused;
};

constinit thread_local BlockCache cache;
constinit thread_local bool is_borrowing = false;

}  // namespace

Scratch::Scratch(size_t bytes) noexcept {
  if (bytes > kLargestBlock) return;
  const size_t capacity = CapacityFor(bytes);
  if (is_borrowing && capacity >= kLeastBorrowed) {
    data_ = static_cast<std::byte*>(std::aligned_alloc(kCacheLineBytes, capacity));
    is_borrowed_ = data_ != nullptr;
    if (is_borrowed_) return;
  }
  MemoryBlock block = cache.Take(capacity);
  if (block.data == nullptr) block = {Allocate(capacity), capacity};
  if (block.data == nullptr) {
    cache.Clear();
    block.data = Allocate(capacity);
  }
  data_ = block.data;
  capacity_ = block.capacity;
}

Scratch::~Scratch() {
  if (data_ != nullptr) {
    if (is_borrowed_) {
      std::free(data_);
    } else {
      cache.Keep({data_, capacity_});
    }
  }
}

BorrowingScratch::BorrowingScratch() : before_(std::exchange(is_borrowing, true)) {}
BorrowingScratch::~BorrowingScratch() { is_borrowing = before_; }

}  // namespace suture
