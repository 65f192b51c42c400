// Lets a long kernel be abandoned, as it must be for Ctrl-C.
#pragma once

#include <atomic>
#include <thread>

#include "ir/graph/host.h"

namespace suture {

// While an Interruption is alive, the work that its thread starts runs in short time slices. Between them, the host is
// asked whether to stop.
class Interruption {
 public:
  explicit Interruption(Host& host) : host_(host) {}
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // Returns null if the calling thread's work cannot be interrupted.
  static Interruption* OfThisThread();

  // Any thread that shares the work may call this, but only the thread that started the work asks the host.
  bool ShouldStop();
  bool has_stopped() const { return has_stopped_.load(std::memory_order_relaxed); }

  // A Share marks its thread as taking part in the work: while it is alive, OfThisThread returns `interruption`.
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

// Generated code calls this by name from a long loop that cannot be sliced, and returns if the result is not 0.
int ShouldKernelStop();
inline constexpr const char* kShouldKernelStopName = "suture_should_kernel_stop";

}  // namespace suture
