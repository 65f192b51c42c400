#include "frontend/interpreter/traceback_frames.h"

#include <algorithm>
#include <utility>

#include "frontend/python/frame_variables.h"

namespace suture {
namespace {

// Every step looks at all of them, so an older one has all its variables unbound instead.
constexpr size_t kMostKept = 8;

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

// The values go to `dropped`, since their finalizers could free the stand-in. Without a `frame` all are stale.
void UnbindVariables(PyFrameObject* stand_in, const Code& code, const RealFrame* frame, std::vector<Ref>& dropped) {
  if (stand_in == nullptr) return;
  FrameVariables variables(stand_in);
  for (int variable = 0; variable < code.code()->co_nlocals; ++variable) {
    PyObject* value = variables.Get(variable);
    if (value == nullptr || (frame != nullptr && value == frame->slots[variable].get())) continue;
    dropped.push_back(Ref::Borrow(value));
    variables.Set(variable, nullptr);
  }
}

}  // namespace

void TracebackFrames::Add(PyObject* exception, absl::Span<const RealFrame> frames) {
  const RealFrame& frame = frames.back();
  const Ref traceback = Ref::Steal(PyException_GetTraceback(exception));
  if (!traceback || !PyTraceBack_Check(traceback.get())) return;
  PyFrameObject* stand_in = reinterpret_cast<PyTracebackObject*>(traceback.get())->tb_frame;
  // The entry is missing if there was no memory or depth for it.
  const Ref stub = Ref::Steal(AsObject(PyFrame_GetCode(stand_in)));
  if (frame.code->stubs.empty() || stub.get() != frame.code->stubs[frame.pc].get()) return;
  std::vector<Ref> dropped;
  if (kept_.size() == kMostKept) {
    UnbindVariables(*kept_.front().stand_in, *kept_.front().code, nullptr, dropped);
    kept_.erase(kept_.begin());
  }
  kept_.push_back({WatchLifetime(stand_in), frames.size() - 1, frame.code});
}

void TracebackFrames::UnbindStale(absl::Span<const RealFrame> frames) {
  std::erase_if(kept_, [&](const Kept& kept) {
    return *kept.stand_in == nullptr || kept.depth >= frames.size() || frames[kept.depth].code != kept.code;
  });
  std::vector<Ref> dropped;
  for (const Kept& kept : kept_) UnbindVariables(*kept.stand_in, *kept.code, &frames[kept.depth], dropped);
}

}  // namespace suture
