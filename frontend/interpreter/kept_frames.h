// The stand-ins that the program has kept, in a traceback or by `sys._getframe`, for as long as the frames that they
// stand for go on running.
//
// In CPython the program would hold the running frame itself. A stand-in has copies of the variables, so those must
// follow the frame's, and what is written to them must reach the frame.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "frontend/interpreter/stand_in.h"

namespace suture {

class KeptFrames {
 public:
  // The stand-in must have finished. Nothing happens unless something else refers to it too.
  void Add(const StandIn& stand_in, absl::Span<RealFrame> frames);
  // The first entry of the exception's traceback must stand for the last of `frames`.
  void AddFromTraceback(PyObject* exception, absl::Span<RealFrame> frames);
  // This passes on the changes in both directions. A local whose value is `left_out` is not shown.
  void Update(absl::Span<RealFrame> frames, PyObject* left_out = nullptr) {
    if (!kept_.empty()) Exchange(frames, left_out);
  }

 private:
  struct Kept {
    std::shared_ptr<PyFrameObject*> stand_in;  // It does not own the frame, and becomes null when that is freed.
    size_t depth;
    std::vector<const PyObject*> shown;  // The stand-in had these values after the last update. They are only compared.
  };

  void Exchange(absl::Span<RealFrame> frames, PyObject* left_out);

  std::vector<Kept> kept_;
};

}  // namespace suture
