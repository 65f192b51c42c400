// Temporary memory for one call.
#pragma once

#include <cstddef>

namespace suture {

// An uninitialised block, aligned to 64 bytes. Each thread keeps a few freed blocks, up to a bound, since faulting
// fresh pages in costs more than most kernels. Several may be alive on one thread.
class Scratch {
 public:
  explicit Scratch(size_t bytes) noexcept;
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Null if there was no memory.
  std::byte* data() const { return data_; }

 private:
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  bool is_borrowed_ = false;
};

// While one is alive, its thread takes large blocks from `malloc` and gives them back. A training step allocates
// gradients between its runs, and these can then have the same memory.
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
