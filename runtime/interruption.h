// Lets a long kernel be abandoned, as it must be for Ctrl-C.
#pragma once

#include <atomic>
#include <thread>

#include "ir/host.h"

namespace suture {

// While one is alive, the work that its thread starts is done in short slices, between which the host is asked.
class Interruption {
 public:
  explicit Interruption(Host& host);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // It is null if the work of the calling thread cannot be interrupted.
  static Interruption* OfThisThread();

  // Any thread that shares the work may ask, but only the one that has started it asks the host.
  bool ShouldStop();
  bool has_stopped() const { return has_stopped_.load(std::memory_order_relaxed); }

 private:
  Host& host_;
  Interruption* outer_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace suture
