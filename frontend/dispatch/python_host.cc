#include "frontend/dispatch/python_host.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/python/eval_breaker.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/shutdown.h"
#include "frontend/tracer/exits/exit.h"
#include "runtime/float_status.h"
#include "runtime/streams/frame_in_flight.h"

namespace suture {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kPollInterval(50);
// A pause copies the arrays that are live, and another thread that waits for the GIL is held up until the next.
constexpr std::chrono::milliseconds kPauseInterval(10);

// NumPy's own copy would let another thread in before the exit has made its writes.
Ref CopyKeepingGil(const ArrayRef& array) {
  const Ref view = ToNdarray(array);
  PyArrayObject* source = AsNdarray(view.get());
  Ref copy = Ref::Checked(PyArray_NewLikeArray(source, NPY_KEEPORDER, nullptr, 0));
  PyArrayObject* target = AsNdarray(copy.get());
  const auto strides = [](PyArrayObject* x) { return absl::MakeConstSpan(PyArray_STRIDES(x), PyArray_NDIM(x)); };
  if (PyArray_SIZE(source) == 0) return copy;
  if (strides(source) == strides(target)) {
    std::memcpy(PyArray_DATA(target), PyArray_DATA(source), PyArray_NBYTES(source));
    return copy;
  }
  absl::InlinedVector<npy_intp, 6> index(PyArray_NDIM(source));
  for (npy_intp left = PyArray_SIZE(source); left > 0; --left) {
    std::memcpy(PyArray_GetPtr(target, index.data()), PyArray_GetPtr(source, index.data()), PyArray_ITEMSIZE(source));
    for (int axis = PyArray_NDIM(source) - 1; axis >= 0; --axis) {
      if (++index[axis] < PyArray_DIM(source, axis)) break;
      index[axis] = 0;
    }
  }
  return copy;
}

}  // namespace

void PythonHost::ReleaseGil() {
  if (released_ != nullptr || keeps_gil_) return;
  subroutines_.ReturnLoans();
  released_ = PyEval_SaveThread();
}

void PythonHost::AllowInterruption(bool may_be_torn, bool hides_writes) {
  is_interruptible_ = true;
  may_be_torn_ = may_be_torn;
  hides_writes_ = hides_writes;
}

void PythonHost::Finish() {
  if (released_ != nullptr) ParkingAtShutdown([&] { PyEval_RestoreThread(std::exchange(released_, nullptr)); });
  subroutines_.ReturnLoans();
}

bool PythonHost::WithGil(absl::FunctionRef<bool()> action) {
  const bool was_released = released_ != nullptr;
  // NumPy clears the status, and Python's own arithmetic sets it.
  const FloatStatus status = ReadFloatStatus();
  Finish();
  PyObject* outcome = AtPythonBoundary([&] { return ParkingAtShutdown(action) ? Py_True : Py_False; });
  if (outcome == nullptr) error_ = TakeException();
  if (was_released) ReleaseGil();
  WriteFloatStatus(status);
  return outcome == Py_True;
}

void* PythonHost::Allocate(int output, const ArrayRef& layout) {
  if (std::cmp_greater_equal(output, outputs_.size())) outputs_.resize(graph_.outputs.size());
  const auto is_as_before = [&](PyArrayObject* array) {
    return std::ranges::equal(layout.shape, absl::MakeSpan(PyArray_DIMS(array), PyArray_NDIM(array)));
  };
  Ref& array = outputs_[output];
  if (!array || !is_as_before(AsNdarray(array.get()))) {
    if (!WithGil([&] {
          return (array = ToNdarray({layout.dtype, nullptr, layout.shape, layout.strides})).get() != nullptr;
        }))
      return nullptr;
  }
  return PyArray_DATA(AsNdarray(array.get()));
}

bool PythonHost::Call(int callee, absl::Span<const ArrayRef> operands) {
  const Callee& called = graph_.callees[callee];
  has_drawn_ |= FunctionOf(called).has_effect || FunctionOf(called).prepare_undo != nullptr;
  if (called.subroutine_arguments && TrySubroutine(callee, operands)) return true;
  // A loop of short calls would wait for the GIL at each.
  if (std::exchange(released_by_poll_, false)) Finish();
  return WithGil([&] {
    if (PyObject* prepare_undo = FunctionOf(called).prepare_undo; prepare_undo != nullptr && !undo_)
      undo_ = Ref::Checked(PyObject_CallNoArgs(prepare_undo));
    const bool has_returned = RunLibraryCall(called, operands, registers_, counted_);
    if (const int site = FunctionOf(called).warning_site; site >= 0 && has_returned) {
      for (RuntimeWarning& warning : numpy::TakeLoggedFloatErrors())
        library_warnings_.emplace(site, std::move(warning));
    }
    return has_returned;
  });
}

bool PythonHost::TrySubroutine(int callee, absl::Span<const ArrayRef> operands) {
  if (FunctionOf(graph_.callees[callee]).has_effect && released_ != nullptr) {
    has_gil_for_draws_ = !std::exchange(released_by_poll_, false);
    Finish();
  }
  return subroutines_.Try(callee, operands, registers_);
}

void PythonHost::Undo() const {
  if (undo_) Ref::Checked(PyObject_CallNoArgs(undo_.get()));
}

void PythonHost::BeginStage(int stage) {
  ReleaseGil();
  in_flight_->BeginScheduleStage(stage);
}

void PythonHost::Follow(const PythonHost& first) {
  is_repetition_ = true;
  keeps_gil_ = first.keeps_gil_;
  last_poll_ = first.last_poll_;
  AllowInterruption(/*may_be_torn=*/true, /*hides_writes=*/false);
}

bool PythonHost::Poll() {
  if (was_interrupted_) return false;
  // The next draw then comes to the host again, which so learns of it.
  subroutines_.ReturnLoans();
  has_drawn_ = false;
  if (++polls_ != last_poll_ && ShouldGoOn()) return true;
  last_poll_ = polls_;
  return false;
}

bool PythonHost::ShouldGoOn() {
  if (is_repetition_) {
    ReleaseGil();
    return !IsInterrupted();
  }
  const auto now = std::chrono::steady_clock::now();
  const bool gives_turn = takes_turns_ && !pauses_ && IsGilWanted(thread_);
  if (now < next_poll_ && !gives_turn) return true;
  const auto next = now + (pauses_ ? kPauseInterval : kPollInterval);
  const bool is_first = std::exchange(next_poll_, next) == std::chrono::steady_clock::time_point();
  if (pauses_) {
    is_paused_ = !is_first && (IsSignalPending(thread_) || IsGilWanted(thread_));
    return !is_paused_;
  }
  if (gives_turn) WithoutGil([] {});
  released_by_poll_ |= released_ == nullptr;
  ReleaseGil();
  return (is_first && !gives_turn) ||
         WithGil([&] { return RunSignalHandlers() && (!is_still_valid_ || is_still_valid_()); });
}

bool PythonHost::MayAbandon(bool has_restore_point) {
  // A kernel or a product is about to begin, during which other threads should run.
  if (std::exchange(has_gil_for_draws_, false)) ReleaseGil();
  is_torn_ = !has_restore_point || has_drawn_;
  return may_be_torn_ || !is_torn_;
}

bool PythonHost::IsInterrupted() {
  const auto goes_on = [&] {
    if (hides_writes_) RaiseIfKeyboardInterrupt();
    return hides_writes_ || RunSignalHandlers();
  };
  // A repetition only gives up. The handler runs once the first run has been completed.
  was_interrupted_ = IsSignalPending(thread_) && (is_repetition_ || !WithGil(goes_on));
  return was_interrupted_;
}

bool PythonHost::RunSignalHandlers() {
  has_run_handlers_ = true;
  if (PyErr_CheckSignals() < 0) throw PythonError();
  return true;
}

void PythonHost::Exit(int exit, absl::Span<const ArrayRef> kept) {
  // A run that may be torn needs no frames, and copying their arrays would only delay Ctrl-C.
  is_torn_ |= was_interrupted_ && may_be_torn_;
  if (is_repetition_ || (was_interrupted_ && is_torn_)) return;
  exit_ = exit;
  Finish();
  const bool has_all = WithGil([&] {
    for (const ArrayRef& array : kept) kept_.push_back(CopyKeepingGil(array));
    return true;
  });
  if (!has_all) exit_ = kNoExit;
}

}  // namespace suture
