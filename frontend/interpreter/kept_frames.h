// The stand-ins that the program has kept, in a traceback or by `sys._getframe`, for as long as the frames that they
// stand for go on running.
//
// In CPython the program would hold the running frame itself. A stand-in has copies of the variables, so those must
// follow the frame's, and what is written to them must reach the frame.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "frontend/interpreter/stand_in.h"

namespace suture {

class KeptFrames {
 public:
  // The stand-in must have finished. Nothing happens unless something else refers to it too.
  void Add(StandIn stand_in, absl::Span<RealFrame> frames, bool is_of_error);
  // The first entry of the exception's traceback must stand for the last of `frames`.
  void AddFromTraceback(PyObject* exception, absl::Span<RealFrame> frames);
  // This passes on the changes in both directions. A local whose value is `left_out` is not shown.
  void Update(absl::Span<RealFrame> frames, PyObject* left_out = nullptr) {
    if (!kept_.empty()) Exchange(frames, left_out);
  }
  // This takes the place of Update after a region, which has left these frames.
  void NoteRegion(absl::Span<RealFrame> frames);

  int Traverse(visitproc visit, void* arg) const;

 private:
  struct Kept {
    Ref stand_in;
    size_t depth;
    const Code* code;
    int pc;
    bool is_of_error;
    std::vector<const PyObject*> shown;  // The stand-in had these values after the last update. They are only compared.

    PyFrameObject* object() const { return reinterpret_cast<PyFrameObject*>(stand_in.get()); }
  };

  void Exchange(absl::Span<RealFrame> frames, PyObject* left_out);
  // This stops following a stand-in, and unbinds those of its variables that could otherwise go stale.
  static void Abandon(Kept& kept, const std::vector<bool>& may_change, std::vector<Ref>& dropped);

  std::vector<Kept> kept_;
};

}  // namespace suture
