#include "frontend/interpreter/stand_ins.h"

#include <frameobject.h>

#include <algorithm>
#include <utility>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/prelude.h"
#include "frontend/python/shutdown.h"

namespace suture {
namespace {

// Counts the locals that are not free variables, which come first.
int OwnLocals(const RealFrame& frame) { return frame.code->local_count() - frame.code->code()->co_nfreevars; }

}  // namespace

void StandIns::TakeCopiesBack(StandIn& stand_in, RealFrame& frame, Dropped& dropped) {
  for (int local = 0; local < std::ssize(stand_in.copies); ++local) {
    Ref copy = stand_in.frame->Exchange(local, {});
    if (copy.get() != stand_in.copies[local]) std::swap(copy, frame.slots[local]);
    if (copy && copy.get() != frame.slots[local].get()) dropped.push_back(std::move(copy));
  }
  stand_in.copies.clear();
}

void StandIns::GiveCopies(StandIn& stand_in, const RealFrame& frame) {
  stand_in.frame->MoveTo(frame.instruction().unit);
  for (int local = 0; local < OwnLocals(frame); ++local) {
    stand_in.frame->Exchange(local, frame.slots[local]);
    stand_in.copies.push_back(stand_in.frame->Get(local));
  }
  has_copies_ = true;
}

void StandIns::Lend(StandIn& stand_in, RealFrame& frame, Dropped& dropped) {
  TakeCopiesBack(stand_in, frame, dropped);
  stand_in.frame->MoveTo(frame.instruction().unit);
  for (int local = 0; local < OwnLocals(frame); ++local) stand_in.frame->Exchange(local, std::move(frame.slots[local]));
}

void StandIns::PushAll(absl::Span<RealFrame> frames) {
  by_depth_.resize(frames.size());
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const RealFrame& frame = frames[depth];
    if (!frame.code->is_hidden && by_depth_[depth].frame == nullptr)
      by_depth_[depth] = {std::make_unique<PythonFrame>(frame.function.get(), frame.code->code())};
  }
  Dropped dropped;
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    if (by_depth_[depth].frame == nullptr) continue;
    Lend(by_depth_[depth], frames[depth], dropped);
    by_depth_[depth].frame->Push();
  }
}

void StandIns::PopAll(absl::Span<RealFrame> frames) {
  has_copies_ = false;
  for (size_t depth = frames.size(); depth-- > 0;) {
    StandIn& stand_in = by_depth_[depth];
    if (stand_in.frame == nullptr) continue;
    stand_in.frame->Pop();
    for (int local = 0; local < OwnLocals(frames[depth]); ++local)
      frames[depth].slots[local] = stand_in.frame->Exchange(local, {});
    if (stand_in.is_kept()) GiveCopies(stand_in, frames[depth]);
  }
}

PyObject* StandIns::RunUnder(absl::Span<RealFrame> frames, absl::FunctionRef<PyObject*()> action) {
  return AtPythonBoundary([&] {
    PushAll(frames);
    const auto wanted = std::ranges::count(frames, false, [](const RealFrame& frame) { return frame.code->is_hidden; });
    int taken = 0;
    while (taken < wanted && TakeDepth()) ++taken;
    PyObject* result = taken == wanted ? ParkingAtShutdown([&] { return AtPythonBoundary(action); }) : nullptr;
    RemainingDepth() += taken;
    Ref exception = result == nullptr ? TakeException() : Ref();
    PopAll(frames);
    if (exception) {
      DropOwnEntries(exception.get());
      RestoreException(std::move(exception));
    }
    return result;
  });
}

void StandIns::AddToTraceback(PyObject* exception, absl::Span<RealFrame> frames) {
  if (frames.back().code->is_hidden) return;
  PushAll(frames);
  NoteThrow(frames);
  if (PyFrameObject* object = PyEval_GetFrame()) {
    RestoreException(Ref::Borrow(exception));
    PyTraceBack_Here(object);
    TakeException();
  }
  PopAll(frames);
}

bool StandIns::Report(int event, PyObject* argument, absl::Span<RealFrame> frames) {
  PyThreadState* thread = PyThreadState_Get();
  const PythonFrame* frame = by_depth_.size() == frames.size() ? by_depth_.back().frame.get() : nullptr;
  if (thread->c_tracefunc == nullptr || thread->tracing != 0 || frame == nullptr || !frame->is_traced(event))
    return true;
  return static_cast<bool>(Ref::Steal(RunUnder(frames, [&] {
    PyThreadState_EnterTracing(thread);
    const int status = thread->c_tracefunc(thread->c_traceobj, PyEval_GetFrame(), event, argument);
    PyThreadState_LeaveTracing(thread);
    return status == 0 ? Py_NewRef(Py_None) : nullptr;
  })));
}

// The inner frames go first, since a frame object that is kept also keeps its caller's.
void StandIns::UpdateCopies(absl::Span<RealFrame> frames) {
  Dropped dropped;
  has_copies_ = false;
  for (size_t depth = by_depth_.size(); depth-- > 0;) {
    StandIn& stand_in = by_depth_[depth];
    if (stand_in.frame == nullptr) continue;
    TakeCopiesBack(stand_in, frames[depth], dropped);
    if (stand_in.is_kept()) {
      GiveCopies(stand_in, frames[depth]);
    } else {
      stand_in.frame->ForgetCaller();
    }
  }
}

void StandIns::PrepareForRegion(absl::Span<RealFrame> frames) {
  Dropped dropped;
  for (size_t depth = 0; depth < by_depth_.size(); ++depth) {
    TakeCopiesBack(by_depth_[depth], frames[depth], dropped);
    if (by_depth_[depth].frame != nullptr && !by_depth_[depth].frame->has_been_seen()) by_depth_[depth] = {};
  }
}

// A region does not report the final locals of a frame that ends inside it, so those that it may have assigned are
// cleared. An old value might be one that the function has deleted, such as an exception whose traceback holds the
// stand-in, and then neither would be freed.
void StandIns::NoteRegion(absl::Span<RealFrame> before, absl::Span<RealFrame> after) {
  const size_t lasting = std::ranges::find(after, true, &RealFrame::is_new) - after.begin();
  while (by_depth_.size() > lasting) {
    RealFrame& frame = before[by_depth_.size() - 1];
    if (by_depth_.back().is_kept()) {
      for (const CodeInstruction* instruction : InstructionsFrom(*frame.code, frame.pc)) {
        if (instruction->opcode == Opcode::kStore) frame.slots[instruction->arg] = {};
      }
    }
    NoteEnd(frame, by_depth_.size() - 1);
  }
  Update(after);
}

void StandIns::NoteThrow(absl::Span<const RealFrame> frames) {
  if (by_depth_.size() == frames.size()) by_depth_.back().thrown_at = frames.back().instruction().unit;
}

void StandIns::NoteEnd(RealFrame& frame, size_t depth) {
  if (depth >= by_depth_.size()) return;
  StandIn ended = std::move(by_depth_.back());
  by_depth_.pop_back();
  if (!ended.is_kept()) return;
  Dropped dropped;
  Lend(ended, frame, dropped);
  if (frame.instruction().is_cleanup() && ended.thrown_at >= 0) ended.frame->MoveTo(ended.thrown_at);
}

size_t StandIns::KeptDepth() const {
  size_t depth = has_copies_ ? by_depth_.size() : 0;
  while (depth > 0 && !by_depth_[depth - 1].is_kept()) --depth;
  return depth;
}

int StandIns::Traverse(visitproc visit, void* arg) const {
  for (const StandIn& stand_in : by_depth_) {
    if (const int status = stand_in.frame != nullptr ? stand_in.frame->Traverse(visit, arg) : 0) return status;
  }
  return 0;
}

void DropOwnEntries(PyObject* exception) {
  const Ref traceback = Ref::Steal(PyException_GetTraceback(exception));
  auto* entry = traceback.get() != Py_None ? reinterpret_cast<PyTracebackObject*>(traceback.get()) : nullptr;
  for (; entry != nullptr; entry = entry->tb_next) {
    const Ref object = Ref::Steal(AsObject(PyFrame_GetCode(entry->tb_frame)));
    if (!IsHidden(object.get())) break;
  }
  PyException_SetTraceback(exception, entry != nullptr ? AsObject(entry) : Py_None);
}

}  // namespace suture
