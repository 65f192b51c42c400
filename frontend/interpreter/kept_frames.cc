#include "frontend/interpreter/kept_frames.h"

#include <algorithm>
#include <utility>

#include "frontend/python/frame_variables.h"

namespace suture {
namespace {

// Every step looks at all of them, so an older one has all its variables unbound instead.
constexpr size_t kMostKept = 32;

using WeakFrame = std::shared_ptr<PyFrameObject*>;

// A frame takes no weak references. But a finished one never calls its `f_trace`, which dies with it.
WeakFrame WatchLifetime(PyFrameObject* frame) {
  WeakFrame weak = std::make_shared<PyFrameObject*>(frame);
  const Ref sentinel = Ref::Steal(PyCapsule_New(new WeakFrame(weak), nullptr, [](PyObject* capsule) {
    const std::unique_ptr<WeakFrame> held(static_cast<WeakFrame*>(PyCapsule_GetPointer(capsule, nullptr)));
    **held = nullptr;
  }));
  if (sentinel && PyObject_SetAttr(AsObject(frame), Intern("f_trace"), sentinel.get()) == 0) return weak;
  PyErr_Clear();
  return std::make_shared<PyFrameObject*>(nullptr);
}

// An old value goes to `dropped`, since its finalizer could free the stand-in.
void Show(FrameVariables& stand_in, int variable, PyObject* value, std::vector<Ref>& dropped) {
  if (stand_in.Get(variable) == value) return;
  dropped.push_back(Ref::Borrow(stand_in.Get(variable)));
  stand_in.Set(variable, value);
}

}  // namespace

void KeptFrames::Add(const StandIn& stand_in, absl::Span<RealFrame> frames) {
  if (Py_REFCNT(stand_in.object.get()) == 1) return;
  std::vector<Ref> dropped;
  if (kept_.size() == kMostKept) {
    const Kept& oldest = kept_.front();
    for (int variable = 0; *oldest.stand_in != nullptr && variable < std::ssize(oldest.shown); ++variable) {
      FrameVariables variables(*oldest.stand_in);
      Show(variables, variable, nullptr, dropped);
    }
    kept_.erase(kept_.begin());
  }
  auto* object = reinterpret_cast<PyFrameObject*>(stand_in.object.get());
  Kept& kept = kept_.emplace_back(Kept{WatchLifetime(object), static_cast<size_t>(stand_in.frame - frames.data())});
  for (int variable = 0; variable < stand_in.frame->code->code()->co_nlocals; ++variable)
    kept.shown.push_back(FrameVariables(object).Get(variable));
  stand_in.frame->is_new = false;
}

void KeptFrames::AddFromTraceback(PyObject* exception, absl::Span<RealFrame> frames) {
  RealFrame& frame = frames.back();
  const Ref traceback = Ref::Steal(PyException_GetTraceback(exception));
  if (!traceback || !PyTraceBack_Check(traceback.get())) return;
  PyFrameObject* stand_in = reinterpret_cast<PyTracebackObject*>(traceback.get())->tb_frame;
  // The entry is missing if there was no memory or depth for it.
  const Ref stub = Ref::Steal(AsObject(PyFrame_GetCode(stand_in)));
  if (frame.code->stubs.empty() || stub.get() != frame.code->stubs[frame.pc].get()) return;
  Add({Ref::Borrow(AsObject(stand_in)), &frame}, frames);
}

void KeptFrames::Exchange(absl::Span<RealFrame> frames, PyObject* left_out) {
  std::erase_if(kept_, [&](const Kept& kept) {
    return *kept.stand_in == nullptr || kept.depth >= frames.size() || frames[kept.depth].is_new;
  });
  std::vector<Ref> dropped;
  for (Kept& kept : kept_) {
    RealFrame& frame = frames[kept.depth];
    FrameVariables stand_in(*kept.stand_in);
    SetLineOfFrame(*kept.stand_in, frame.instruction().span.line);
    for (int variable = 0; variable < std::ssize(kept.shown); ++variable) {
      if (PyObject* value = stand_in.Get(variable); value != nullptr && value != kept.shown[variable])
        dropped.push_back(Assign(frame, variable, value));
      Show(stand_in, variable, Shown(frame, variable, left_out), dropped);
      kept.shown[variable] = stand_in.Get(variable);
    }
  }
}

}  // namespace suture
