// The stand-ins that tracebacks have kept, for as long as the frames that they stand for go on running.
//
// CPython's traceback has the running frame itself, so it does not keep a variable's old value alive. A stand-in has
// copies, and must let go of them as the variables change.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "frontend/interpreter/stand_in.h"

namespace suture {

class TracebackFrames {
 public:
  // The first entry of the exception's traceback must stand for the last of `frames`.
  void Add(PyObject* exception, absl::Span<const RealFrame> frames);
  // Unbinds each variable of a stand-in that has come to have another value in `frames`.
  void Update(absl::Span<const RealFrame> frames) {
    if (!kept_.empty()) UnbindStale(frames);
  }

 private:
  struct Kept {
    std::shared_ptr<PyFrameObject*> stand_in;  // It does not own the frame, and becomes null when that is freed.
    size_t depth;
    const Code* code;
  };

  void UnbindStale(absl::Span<const RealFrame> frames);

  std::vector<Kept> kept_;
};

}  // namespace suture
