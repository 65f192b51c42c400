// A *stand-in* is a CPython frame that mirrors one of suture's, so that tracebacks, `warnings`, `logging`, `locals()`
// and `sys._getframe` see the user's code, position, globals and locals.
//
// A frame gets its stand-in at the first step that could look at it, and keeps it until it ends. The locals are moved
// into the stand-in for each such step, so they have as many references as in CPython. A stand-in is *kept* if the
// program holds its frame object, as a traceback does. Between steps, a kept stand-in has copies of the locals.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/interpreter/frame.h"
#include "frontend/python/python_frame.h"

namespace suture {

class StandIns {
 public:
  // Runs `action`, which returns a new reference or null with an error set, under the stand-ins of `frames`. They add
  // nothing to the traceback of its error.
  PyObject* RunUnder(absl::Span<RealFrame> frames, absl::FunctionRef<PyObject*()> action);
  // Adds a traceback entry for the last of `frames`. On failure the traceback stays as it was.
  void AddToTraceback(PyObject* exception, absl::Span<RealFrame> frames);
  // Tells the thread's trace function of an event in the last of `frames`, if that frame is traced. Returns false, with
  // an error set, if the function raises.
  bool Report(int event, PyObject* argument, absl::Span<RealFrame> frames);

  // Refreshes the copies in kept stand-ins, and passes on what the program has written to them.
  void Update(absl::Span<RealFrame> frames) {
    if (has_copies_) UpdateCopies(frames);
  }
  // A region counts references to see which objects it would free, so the stand-ins let go of theirs until Update.
  void PrepareForRegion(absl::Span<RealFrame> frames);
  // Call this instead of Update if the region has run.
  void NoteRegion(absl::Span<RealFrame> before, absl::Span<RealFrame> after);
  // Notes that the last of `frames` throws. If the exception passes through a cleanup, the frame ends at this position.
  void NoteThrow(absl::Span<const RealFrame> frames);
  // Notes that `frame` has been popped, and `depth` others remain. A generator that yields gets NoteYield instead.
  void NoteEnd(RealFrame& frame, size_t depth);
  void NoteYield(RealFrame& frame) { Update({&frame, 1}); }

  // Returns the number of frames from the outermost to the innermost that the program has kept.
  size_t KeptDepth() const;

  int Traverse(visitproc visit, void* arg) const;

 private:
  struct StandIn {
    std::unique_ptr<PythonFrame> frame;
    int thrown_at = -1;
    // These are the copies that the stand-in was given. They are only compared, to find what has been written since.
    std::vector<const PyObject*> copies;

    bool is_kept() const { return frame != nullptr && frame->is_kept(); }
  };
  // Finalizers could run any code, so released references wait in one of these until the frames are consistent again.
  using Dropped = std::vector<Ref>;

  static void TakeCopiesBack(StandIn& stand_in, RealFrame& frame, Dropped& dropped);
  static void Lend(StandIn& stand_in, RealFrame& frame, Dropped& dropped);
  void GiveCopies(StandIn& stand_in, const RealFrame& frame);
  void PushAll(absl::Span<RealFrame> frames);
  void PopAll(absl::Span<RealFrame> frames);
  void UpdateCopies(absl::Span<RealFrame> frames);

  absl::InlinedVector<StandIn, 2> by_depth_;  // It may be shorter than the stack. A hidden frame's entry is empty.
  bool has_copies_ = false;
};

// Drops the first entries of a traceback while they belong to the prelude.
void DropOwnEntries(PyObject* exception);

}  // namespace suture
