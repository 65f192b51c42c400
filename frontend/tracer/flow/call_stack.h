// Keeps the callers of a native recursion in the graph's memory.
//
// A recursive call pushes a *record* with what the caller's frames still need, and jumps to the start of the function.
// A return pops the record and goes on in those frames. The *format* of a record says how each of their objects is
// saved, and its number lies on top of the record. A side exit turns the records into real frames.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "frontend/ops/loops.h"
#include "frontend/tracer/exits/saved_calls.h"
#include "frontend/tracer/flow/path.h"

namespace suture {

class CallStack {
 public:
  // The top frame must be the first activation, which has not yet begun.
  explicit CallStack(Trace& trace);

  // Returns the number of frames up to and including the current activation's.
  size_t depth() const { return depth_; }
  // Starts an attempt to trace the recursion, with the formats that the previous one has used.
  void Reset(const Path& entry);
  // Returns whether this attempt has used a format that the side exits before it did not know.
  bool has_new_format() const { return has_new_format_; }

  // Replaces the frames of the current activation by the top one, which has not yet begun. Returns false if they hold
  // something that cannot be saved. Throws Fork before it changes anything.
  bool Push();
  // Returns the next format in use, other than those with a bit in `excluded`.
  std::optional<int> NextFormat(uint64_t excluded) const;
  Value IsOnTop(int format) const;
  // The current activation must be about to return, with a record of this format on top. Its caller gets the result.
  void Pop(int format);

  // A side exit needs these to rebuild the callers.
  std::shared_ptr<const std::vector<CallFormat>> formats() const;
  const Objects& invariants() const { return invariants_; }
  Value Words() const;

 private:
  class Writer;
  class Reader;

  int NumberOfInvariant(Object* object);

  Trace& trace_;
  size_t depth_;
  TracedFrame first_activation_;
  std::optional<Path> entry_;
  Value words_;  // This is a growable `alloc` of i64.
  Variable height_;
  Variable frame_count_;
  std::vector<CallFormat> formats_;
  std::vector<bool> is_used_;
  bool has_new_format_ = false;
  Objects invariants_;  // These objects are the same in all activations, so a record need not hold them.
};

}  // namespace suture
