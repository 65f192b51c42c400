#include "frontend/interpreter/stand_ins.h"

#include <frameobject.h>

#include <algorithm>
#include <utility>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/prelude.h"
#include "frontend/python/shutdown.h"

namespace suture {
namespace {

// A region unbinds a free variable that will not be read again, but CPython counts on finding its cell.
Ref OrFreeCell(Ref value, const RealFrame& frame, int local) {
  const int index = local - (frame.code->local_count() - frame.code->code()->co_nfreevars);
  if (value || index < 0) return value;
  return Ref::Borrow(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(frame.function.get()), index));
}

}  // namespace

void StandIns::Follow(StandIn& stand_in, const RealFrame& frame) {
  stand_in.pc = frame.pc;
  stand_in.frame->MoveTo(frame.instruction().unit);
}

void StandIns::TakeCopiesBack(StandIn& stand_in, RealFrame& frame, Dropped& dropped) {
  for (int local = 0; local < std::ssize(stand_in.copies); ++local) {
    Ref copy = stand_in.frame->Exchange(local, {});
    if (copy.get() != stand_in.copies[local]) std::swap(copy, frame.slots[local]);
    if (copy && copy.get() != frame.slots[local].get()) dropped.push_back(std::move(copy));
  }
  stand_in.copies.clear();
}

void StandIns::GiveCopies(StandIn& stand_in, const RealFrame& frame) {
  Follow(stand_in, frame);
  for (int local = 0; local < frame.code->local_count(); ++local) {
    stand_in.frame->Exchange(local, OrFreeCell(frame.slots[local], frame, local));
    stand_in.copies.push_back(stand_in.frame->Get(local));
  }
  has_copies_ = true;
}

void StandIns::Lend(StandIn& stand_in, RealFrame& frame, Dropped& dropped) {
  TakeCopiesBack(stand_in, frame, dropped);
  Follow(stand_in, frame);
  for (int local = 0; local < frame.code->local_count(); ++local)
    stand_in.frame->Exchange(local, OrFreeCell(std::move(frame.slots[local]), frame, local));
}

void StandIns::PushAll(absl::Span<RealFrame> frames) {
  by_depth_.resize(frames.size());
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const RealFrame& frame = frames[depth];
    if (!frame.code->is_hidden && by_depth_[depth].frame == nullptr)
      by_depth_[depth] = {std::make_unique<PythonFrame>(frame.function.get(), frame.code->code()), frame.code};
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
    for (int local = 0; local < stand_in.code->local_count(); ++local)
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
  if (PyFrameObject* object = PyEval_GetFrame()) {
    RestoreException(Ref::Borrow(exception));
    PyTraceBack_Here(object);
    TakeException();
  }
  PopAll(frames);
}

// The inner frames go first, since one that is kept keeps its caller.
void StandIns::UpdateCopies(absl::Span<RealFrame> frames) {
  Dropped dropped;
  has_copies_ = false;
  for (size_t depth = by_depth_.size(); depth-- > 0;) {
    StandIn& stand_in = by_depth_[depth];
    if (stand_in.frame == nullptr) continue;
    TakeCopiesBack(stand_in, frames[depth], dropped);
    stand_in.is_kept() ? GiveCopies(stand_in, frames[depth]) : stand_in.frame->ForgetCaller();
  }
}

// A region does not tell what the locals of a frame were when that ended. An old value might be one that the function
// has deleted, such as an exception whose traceback has the stand-in, and then neither would be freed.
void StandIns::NoteRegion(absl::Span<RealFrame> frames) {
  const size_t lasting = std::ranges::find(frames, true, &RealFrame::is_new) - frames.begin();
  for (Dropped dropped; by_depth_.size() > lasting; dropped.clear()) {
    const StandIn ended = std::move(by_depth_.back());
    by_depth_.pop_back();
    if (ended.copies.empty()) continue;
    for (const CodeInstruction* instruction : InstructionsFrom(*ended.code, ended.pc)) {
      if (instruction->opcode == Opcode::kStore) dropped.push_back(ended.frame->Exchange(instruction->arg, {}));
    }
  }
  Update(frames);
}

void StandIns::NoteEnd(RealFrame& frame, size_t depth) {
  if (depth >= by_depth_.size()) return;
  StandIn ended = std::move(by_depth_.back());
  by_depth_.pop_back();
  Dropped dropped;
  if (ended.frame != nullptr) Lend(ended, frame, dropped);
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
    PyObject* file = reinterpret_cast<PyCodeObject*>(object.get())->co_filename;
    if (PyUnicode_Tailmatch(file, Prelude("OWN_FOLDER"), 0, PY_SSIZE_T_MAX, -1) != 1) break;
  }
  PyException_SetTraceback(exception, entry != nullptr ? AsObject(entry) : Py_None);
}

}  // namespace suture
