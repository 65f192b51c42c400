// Lets a long kernel be abandoned, as it must be for Ctrl-C.
#pragma once

#include <atomic>
#include <thread>

#include "ir/graph/host.h"

namespace suture {

// While one is alive, the work that its thread starts is done in short slices, between which the host is asked.
class Interruption {
 public:
  explicit Interruption(Host& host) : host_(host) {}
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // It is null if the work of the calling thread cannot be interrupted.
  static Interruption* OfThisThread();

  // Any thread that shares the work may ask, but only the one that has started it asks the host.
  bool ShouldStop();
  bool has_stopped() const { return has_stopped_.load(std::memory_order_relaxed); }

  // While one is alive, its thread has a share in the work, and OfThisThread gives the work's Interruption.
  class Share {
   public:
    explicit Share(Interruption& interruption);
    ~Share();
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

   private:
    Interruption* outer_;
  };

 private:
  Host& host_;
  Share own_share_{*this};
  std::thread::id owner_ = std::this_thread::get_id();
  std::atomic<bool> has_stopped_ = false;
};

// A kernel calls this by name from a long loop that cannot be cut into slices, and returns if the answer is not 0.
int ShouldKernelStop();
inline constexpr const char* kShouldKernelStopName = "suture_should_kernel_stop";

}  // namespace suture
