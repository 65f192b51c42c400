#include "frontend/dispatch/python_host.h"

#include <algorithm>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/shutdown.h"
#include "frontend/tracer/exit.h"
#include "runtime/lane.h"

namespace suture {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kPollInterval(50);

}  // namespace

void PythonHost::ReleaseGil() {
  if (released_ == nullptr && !keeps_gil_) released_ = PyEval_SaveThread();
}

void PythonHost::Finish() {
  if (released_ != nullptr) ParkingAtShutdown([&] { PyEval_RestoreThread(std::exchange(released_, nullptr)); });
}

bool PythonHost::WithGil(absl::FunctionRef<bool()> action) {
  const bool was_released = released_ != nullptr;
  Finish();
  PyObject* outcome = AtPythonBoundary([&] { return ParkingAtShutdown(action) ? Py_True : Py_False; });
  if (outcome == nullptr) error_ = TakeException();
  if (was_released) ReleaseGil();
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
    return RunLibraryCall(called, operands, registers_, counted_);
  });
}

void PythonHost::Undo() const {
  if (undo_) Ref::Checked(PyObject_CallNoArgs(undo_.get()));
}

void PythonHost::Reach(int step) {
  ReleaseGil();
  lane_->Reach(step);
}

bool PythonHost::Poll() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_poll_) return true;
  const bool is_first = std::exchange(next_poll_, now + kPollInterval) == std::chrono::steady_clock::time_point();
  released_by_poll_ |= released_ == nullptr;
  ReleaseGil();
  return is_first || WithGil([&] {
           if (PyErr_CheckSignals() < 0) throw PythonError();
           return !is_still_valid_ || is_still_valid_();
         });
}

void PythonHost::Exit(int exit, absl::Span<const ArrayRef> kept) {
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
