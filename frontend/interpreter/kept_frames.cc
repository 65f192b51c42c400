// Finalizers could run any code, so each function here gathers what it lets go of in `dropped`, until it has finished.
#include "frontend/interpreter/kept_frames.h"

#include <algorithm>
#include <utility>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/frame_variables.h"

namespace suture {
namespace {

// Every step looks at all the stand-ins that are followed, so their number is limited.
constexpr size_t kMostKept = 32;

void Show(FrameVariables& stand_in, int variable, PyObject* value, std::vector<Ref>& dropped) {
  if (stand_in.Get(variable) == value) return;
  dropped.push_back(Ref::Borrow(stand_in.Get(variable)));
  stand_in.Set(variable, value);
}

std::vector<bool> LocalsAssignedFrom(const Code& code, int pc) {
  std::vector<bool> is_assigned(code.local_count());
  for (const CodeInstruction* instruction : InstructionsFrom(code, pc)) {
    if (instruction->opcode == Opcode::kStore) is_assigned[instruction->arg] = true;
  }
  return is_assigned;
}

}  // namespace

void KeptFrames::Abandon(Kept& kept, const std::vector<bool>& may_change, std::vector<Ref>& dropped) {
  FrameVariables stand_in(kept.object());
  for (int variable = 0; variable < std::ssize(kept.shown); ++variable) {
    if (may_change[variable]) Show(stand_in, variable, nullptr, dropped);
  }
  dropped.push_back(std::move(kept.stand_in));
}

void KeptFrames::Add(StandIn stand_in, absl::Span<RealFrame> frames, bool is_of_error) {
  if (Py_REFCNT(stand_in.object.get()) == 1) return;
  std::vector<Ref> dropped;
  if (kept_.size() == kMostKept) {
    // A program may collect any number of exceptions, but it asks for a frame only to use it.
    auto oldest = std::ranges::find_if(kept_, &Kept::is_of_error);
    if (oldest == kept_.end()) oldest = kept_.begin();
    Abandon(*oldest, std::vector(oldest->shown.size(), true), dropped);
    kept_.erase(oldest);
  }
  const RealFrame& frame = *stand_in.frame;
  Kept& kept = kept_.emplace_back(
      Kept{std::move(stand_in.object), static_cast<size_t>(&frame - frames.data()), frame.code, frame.pc, is_of_error});
  for (int variable = 0; variable < frame.code->code()->co_nlocals; ++variable)
    kept.shown.push_back(FrameVariables(kept.object()).Get(variable));
}

void KeptFrames::AddFromTraceback(PyObject* exception, absl::Span<RealFrame> frames) {
  RealFrame& frame = frames.back();
  const Ref traceback = Ref::Steal(PyException_GetTraceback(exception));
  if (!traceback || !PyTraceBack_Check(traceback.get())) return;
  PyFrameObject* stand_in = reinterpret_cast<PyTracebackObject*>(traceback.get())->tb_frame;
  // The entry is missing if there was no memory or depth for it.
  const Ref stub = Ref::Steal(AsObject(PyFrame_GetCode(stand_in)));
  if (frame.code->stubs.empty() || stub.get() != frame.code->stubs[frame.pc].get()) return;
  Add({Ref::Borrow(AsObject(stand_in)), &frame}, frames, true);
}

// A region does not tell what the variables of a frame were when that returned. An old value might be one that the
// function has deleted, such as an exception whose traceback has the stand-in, and then neither would be freed.
void KeptFrames::NoteRegion(absl::Span<RealFrame> frames) {
  if (kept_.empty()) return;
  std::vector<Ref> dropped;
  for (Kept& kept : kept_) {
    if (kept.depth >= frames.size() || frames[kept.depth].is_new)
      Abandon(kept, LocalsAssignedFrom(*kept.code, kept.pc), dropped);
  }
  Exchange(frames, nullptr);
}

void KeptFrames::Exchange(absl::Span<RealFrame> frames, PyObject* left_out) {
  std::vector<Ref> dropped;
  for (Kept& kept : kept_) {
    if (!kept.stand_in) continue;
    FrameVariables stand_in(kept.object());
    if (kept.depth >= frames.size() || frames[kept.depth].code != kept.code || stand_in.is_cleared()) {
      dropped.push_back(std::move(kept.stand_in));
      continue;
    }
    RealFrame& frame = frames[kept.depth];
    kept.pc = frame.pc;
    SetLineOfFrame(kept.object(), frame.instruction().span.line);
    for (int variable = 0; variable < std::ssize(kept.shown); ++variable) {
      if (PyObject* value = stand_in.Get(variable); value != nullptr && value != kept.shown[variable])
        dropped.push_back(Assign(frame, variable, value));
      Show(stand_in, variable, Shown(frame, variable, left_out), dropped);
      kept.shown[variable] = stand_in.Get(variable);
    }
    if (Py_REFCNT(kept.stand_in.get()) == 1) dropped.push_back(std::move(kept.stand_in));
  }
  std::erase_if(kept_, [](const Kept& kept) { return !kept.stand_in; });
}

int KeptFrames::Traverse(visitproc visit, void* arg) const {
  for (const Kept& kept : kept_) Py_VISIT(kept.stand_in.get());
  return 0;
}

}  // namespace suture
