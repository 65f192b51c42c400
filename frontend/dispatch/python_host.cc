#include "frontend/dispatch/python_host.h"

#include <algorithm>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/requests.h"
#include "frontend/python/shutdown.h"
#include "frontend/tracer/exit.h"
#include "runtime/float_status.h"
#include "runtime/lane.h"

namespace suture {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kPollInterval(50);
// A pause copies the arrays that are live, and another thread that waits for the GIL is held up until the next.
constexpr std::chrono::milliseconds kPauseInterval(10);

}  // namespace

void PythonHost::ReleaseGil() {
  if (released_ == nullptr && !keeps_gil_) released_ = PyEval_SaveThread();
}

void PythonHost::Finish() {
  if (released_ != nullptr) ParkingAtShutdown([&] { PyEval_RestoreThread(std::exchange(released_, nullptr)); });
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
  // A loop of short calls would wait for the GIL at each.
  if (std::exchange(released_by_poll_, false)) Finish();
  const Callee& called = graph_.callees[callee];
  return WithGil([&] {
    if (PyObject* checkpoint = FunctionOf(called).checkpoint; checkpoint != nullptr && !undo_)
      undo_ = Ref::Checked(PyObject_CallNoArgs(checkpoint));
    const bool has_returned = RunLibraryCall(called, operands, registers_, counted_);
    if (const int site = FunctionOf(called).warning_site; site >= 0 && has_returned) {
      for (std::string& message : numpy::TakeLoggedFloatErrors()) library_warnings_.emplace(site, std::move(message));
    }
    return has_returned;
  });
}

void PythonHost::Undo() const {
  if (undo_) Ref::Checked(PyObject_CallNoArgs(undo_.get()));
}

void PythonHost::Reach(int step) {
  ReleaseGil();
  lane_->Reach(step);
}

void PythonHost::Follow(const PythonHost& first) {
  is_repetition_ = true;
  keeps_gil_ = first.keeps_gil_;
  last_poll_ = first.last_poll_;
  is_interruptible_ = first.is_interruptible_ && !keeps_gil_;
}

bool PythonHost::Poll() {
  if (++polls_ != last_poll_ && ShouldGoOn()) return true;
  last_poll_ = polls_;
  return false;
}

bool PythonHost::ShouldGoOn() {
  // The first run has yet to make its writes, so no handler may see the objects or raise.
  if (is_repetition_ && keeps_gil_) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_poll_) return true;
  const auto next = now + (pauses_ ? kPauseInterval : kPollInterval);
  const bool is_first = std::exchange(next_poll_, next) == std::chrono::steady_clock::time_point();
  if (pauses_) {
    is_paused_ = !is_first && (IsSignalPending(thread_) || IsGilWanted(thread_));
    return !is_paused_;
  }
  released_by_poll_ |= released_ == nullptr;
  ReleaseGil();
  return is_first || WithGil([&] { return RunSignalHandlers() && (!is_still_valid_ || is_still_valid_()); });
}

bool PythonHost::IsInterrupted() {
  was_interrupted_ = IsSignalPending(thread_) && !WithGil([&] { return RunSignalHandlers(); });
  return was_interrupted_;
}

bool PythonHost::RunSignalHandlers() {
  has_run_handlers_ = true;
  if (PyErr_CheckSignals() < 0) throw PythonError();
  return true;
}

void PythonHost::Exit(int exit, absl::Span<const ArrayRef> kept) {
  if (is_repetition_) return;
  exit_ = exit;
  Finish();
  const bool has_all = WithGil([&] {
    for (const ArrayRef& array : kept)
      kept_.push_back(Ref::Checked(PyArray_NewCopy(AsNdarray(ToNdarray(array).get()), NPY_KEEPORDER)));
    return true;
  });
  if (!has_all) exit_ = kNoExit;
}

}  // namespace suture
