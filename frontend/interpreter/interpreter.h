// Runs instructions on real objects, for the steps that no region performs. It pushes no frames of its own, and leaves
// each call to CPython.
#pragma once

#include "absl/container/inlined_vector.h"
#include "frontend/interpreter/bytecode_evaluator.h"
#include "frontend/interpreter/stand_ins.h"

namespace suture {

using RealFrames = absl::InlinedVector<RealFrame, 2>;

// Releases the slots from first to last, so that finalizers run in the same order as in CPython.
inline void ReleaseInOrder(RealFrame& frame) {
  for (Ref& slot : frame.slots) slot = {};
}

class Interpreter {
 public:
  using Value = Ref;

  Interpreter() : evaluator_(*this) {}

  RealFrames& frames() { return frames_; }
  StandIns& stand_ins() { return stand_ins_; }
  // Returns null until the outermost frame has been left.
  BytecodeEvaluator<Interpreter>::End* end() { return evaluator_.end() ? &*evaluator_.end() : nullptr; }
  // Returns the generator's frame, after a `yield`.
  RealFrame& suspended() { return suspended_; }
  // Returns how many exceptions the instructions have raised.
  int64_t errors() const { return errors_; }

  // Performs one instruction. On a jump backwards, signal handlers and other threads get their turn.
  void Step();
  // Lets CPython run the loop at whose header the top frame is, until the loop or the frame ends. Returns false if that
  // cannot be done. Throws PythonError.
  bool HandLoopBack();
  void Raise(Ref exception) { evaluator_.Raise(std::move(exception)); }

  // The following members implement the evaluator's Domain.
  static Ref Constant(PyObject* value) { return Ref::Borrow(value); }
  static Ref Item(const Ref& tuple, int index) { return Ref::Borrow(PyTuple_GET_ITEM(tuple.get(), index)); }
  static bool IsNull(const Ref& value) { return !value; }
  static bool IsTrue(const Ref& value) { return value.get() == Py_True; }
  static bool IsExhausted(const Ref& value) { return value.get() == Exhausted(); }
  static Ref UnboundLocal(const RealFrame& frame, int local);
  static Ref SwapHandled(Ref exception);
  Ref Reraise(Ref exception);
  void NoteRaised(const Ref& exception, const RealFrame& frame);
  Outcome<Ref> Apply(Operation operation, absl::Span<Ref> operands);
  Ref Leave(RealFrame frame, FrameExit how, Ref value);

 private:
  void StepWithEvents();
  void ReportWhileUnwinding(int event, PyObject* argument);
  bool is_traced() const { return thread_->c_tracefunc != nullptr; }

  const PyThreadState* thread_ = PyThreadState_Get();
  RealFrames frames_;
  RealFrame suspended_;
  BytecodeEvaluator<Interpreter> evaluator_;
  StandIns stand_ins_;
  int64_t errors_ = 0;
  unsigned turns_ = 0;
};

}  // namespace suture
