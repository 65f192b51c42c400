// CPython frames that stand in for suture's, so that tracebacks, `warnings`, `logging`, `locals()` and `sys._getframe`
// see the user's code, position, globals and locals.
//
// A frame gets its stand-in at the first step that could look at it, and has that one until it ends. The locals are
// moved into the stand-in for each such step, so they have as many references as in CPython. Between steps, a stand-in
// that the program has kept, as a traceback does, has copies of them.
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
  // Adds an entry for the last of `frames`. On failure the traceback stays as it was.
  void AddToTraceback(PyObject* exception, absl::Span<RealFrame> frames);
  // This tells the thread's trace function of an event in the last of `frames`, if that is traced. It gives false, with
  // an error set, if the function raises.
  bool Report(int event, PyObject* argument, absl::Span<RealFrame> frames);

  // This brings the copies up to date, and passes on what the program has written to them.
  void Update(absl::Span<RealFrame> frames) {
    if (has_copies_) UpdateCopies(frames);
  }
  // A region counts references to see which objects it would free, so the stand-ins let go of theirs until Update.
  void PrepareForRegion(absl::Span<RealFrame> frames);
  // This takes the place of Update if the region has run.
  void NoteRegion(absl::Span<RealFrame> before, absl::Span<RealFrame> after);
  // The last of the frames throws an exception. If that passes through a cleanup, the frame ends at this position.
  void NoteThrow(absl::Span<const RealFrame> frames);
  // The frame has been popped, and `depth` others remain. A generator that yields is only suspended.
  void NoteEnd(RealFrame& frame, size_t depth);
  void NoteYield(RealFrame& frame) { Update({&frame, 1}); }

  // This counts the frames from the outermost to the last that the program has kept.
  size_t KeptDepth() const;

  int Traverse(visitproc visit, void* arg) const;

 private:
  struct StandIn {
    std::unique_ptr<PythonFrame> frame;
    int thrown_at = -1;
    // The stand-in was given these copies, if any. They are only compared, to find what has been written since.
    std::vector<const PyObject*> copies;

    bool is_kept() const { return frame != nullptr && frame->is_kept(); }
  };
  // Finalizers could run any code, so what is let go of waits in one of these until all is in order again.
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
