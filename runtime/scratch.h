// Provides temporary memory for one call.
#pragma once

#include <cstddef>

namespace suture {

// A Scratch is an uninitialised block, aligned to 64 bytes. Several may be alive on one thread. Each thread caches a
// bounded number of freed blocks, since faulting in fresh pages costs more than most kernels do.
class Scratch {
 public:
  explicit Scratch(size_t bytes) noexcept;
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Returns null if the allocation failed.
  std::byte* data() const { return data_; }

 private:
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  bool is_borrowed_ = false;
};

// While a BorrowingScratch is alive, its thread takes large blocks from `malloc` and frees them rather than caching
// them. A training step allocates gradients between its runs, and these can then reuse the same memory.
class BorrowingScratch {
 public:
  BorrowingScratch();
  ~BorrowingScratch();
  BorrowingScratch(const BorrowingScratch&) = delete;
  BorrowingScratch& operator=(const BorrowingScratch&) = delete;

 private:
  bool before_;
};

}  // namespace suture
