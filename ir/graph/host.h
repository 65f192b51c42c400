// Declares what a running graph asks of whoever runs it.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/graph/dtype.h"
#include "ir/graph/subroutine.h"
#include "ir/symbolic/layout.h"

namespace suture {

enum class RunStatus : uint8_t {
  kDone,
  kSideExit,     // The caller goes on another way: from the start, unless Host::Exit has been called.
  kOutOfMemory,  // Inputs may have been partly written.
  kOutOfBounds,  // Only the evaluator gives this, for sizes that the graph's guards would refuse.
};

using Integers = absl::InlinedVector<int64_t, 6>;

inline Integers EvaluateAll(absl::Span<const SymInt> values, SymbolValues symbols) {
  Integers result;
  for (const SymInt& value : values) result.push_back(value.Evaluate(symbols));
  return result;
}

struct ArrayRef {
  DType dtype;
  void* data;
  Integers shape;
  Integers strides;  // They count elements.
};

// A host's methods are called on the thread that runs the graph, and must not throw. The base class serves a graph that
// needs none of them.
class Host {
 public:
  virtual ~Host() = default;

  // Returns memory for an output whose shape has a symbol that the graph binds, or null. If the shape is the same as in
  // the previous call, it must return the same memory.
  virtual void* Allocate(int /*output*/, const ArrayRef& /*layout*/) { return nullptr; }
  // Call and Poll return false to take the side exit.
  virtual bool Call(int /*callee*/, absl::Span<const ArrayRef> /*operands*/) { return false; }
  virtual bool Poll() { return true; }
  // Returns null, or an entry for each callee, which a driver tries before it asks for a Call. The host may change the
  // entries in any of its methods.
  virtual const Subroutine* Subroutines() { return nullptr; }
  // This is called for any exit but 0. The memory of `kept` is freed when the run ends.
  virtual void Exit(int /*exit*/, absl::Span<const ArrayRef> /*kept*/) {}

  // The runtime asks an interruptible host this before each stage of native work. See `restore_points.h`.
  virtual bool MayAbandon(bool /*has_restore_point*/) { return false; }
  // If MayAbandon has agreed, this is asked before the stage and every few milliseconds during it. True ends the run
  // with a side exit. If the stage's restore point is a poll, that poll is run for its exit, and must give false.
  virtual bool IsInterrupted() { return false; }
  bool is_interruptible() const { return is_interruptible_; }

  // The runtime calls this on a paced host before each stage, and the host may wait.
  virtual void BeginStage(int /*stage*/) {}
  bool is_paced() const { return is_paced_; }

  static Host& None() {
    static Host* const host = new Host;
    return *host;
  }

 protected:
  bool is_paced_ = false;
  bool is_interruptible_ = false;
};

}  // namespace suture
