#include "runtime/interruption.h"

#include <utility>

namespace suture {
namespace {

constinit thread_local Interruption* current = nullptr;

}  // namespace

Interruption::Share::Share(Interruption& interruption) : outer_(std::exchange(current, &interruption)) {}

Interruption::Share::~Share() { current = outer_; }

Interruption* Interruption::OfThisThread() { return current; }

bool Interruption::ShouldStop() {
  if (has_stopped() || std::this_thread::get_id() != owner_) return has_stopped();
  // A signal handler may start work of its own, which must not be tied to this Interruption.
  current = nullptr;
  has_stopped_.store(host_.IsInterrupted(), std::memory_order_relaxed);
  current = this;
  return has_stopped();
}

int ShouldKernelStop() { return current != nullptr && current->ShouldStop() ? 1 : 0; }

}  // namespace suture
