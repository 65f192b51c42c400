#include "frontend/ops/library_function.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "frontend/ops/warning_watch.h"
#include "frontend/python/numpy_api.h"

namespace suture {
namespace {

using Leaves = absl::InlinedVector<PyObject*, 4>;

Leaves LeavesOf(PyObject* nested) {
  Leaves leaves;
  ForEachLeaf(nested, [&](PyObject* leaf) { leaves.push_back(leaf); });
  return leaves;
}

// Returns false if the leaf has another dtype or shape than the graph was traced for.
bool StoreLeaf(PyObject* leaf, const ArrayRef& result) {
  if (!PyArray_CheckExact(leaf)) {
    ToScalar(leaf, result.dtype).Store(result.dtype, result.data);
    return true;
  }
  PyArrayObject* array = AsNdarray(leaf);
  if (DTypeOf(PyArray_DESCR(array)) != DTypeOf(DescrOf(result.dtype)) ||
      !std::ranges::equal(result.shape, absl::MakeSpan(PyArray_DIMS(array), PyArray_NDIM(array)))) {
    return false;
  }
  if (PyArray_DATA(array) != result.data && PyArray_CopyInto(AsNdarray(ToNdarray(result).get()), array) < 0)
    throw PythonError();
  return true;
}

// Clears the library's frames in a traceback, since they hold views of memory that is freed when the run ends.
void ClearFrames(PyObject* exception) {
  for (Ref error = Ref::Borrow(exception); error; error = Ref::Steal(PyException_GetContext(error.get()))) {
    const Ref traceback = Ref::Steal(PyException_GetTraceback(error.get()));
    for (auto* entry = reinterpret_cast<PyTracebackObject*>(traceback.get()); entry != nullptr;
         entry = entry->tb_next) {
      // A frame that is still running cannot be cleared.
      if (!Ref::Steal(PyObject_CallMethod(AsObject(entry->tb_frame), "clear", nullptr))) PyErr_Clear();
    }
  }
}

class Invocation {
 public:
  Invocation(const Callee& callee, absl::Span<const ArrayRef> operands, const Registers* registers)
      : function_(FunctionOf(callee)),
        operands_(operands),
        results_(operands.subspan(callee.argument_count)),
        registers_(registers) {}

  // Returns null if the library raises or warns.
  Ref Attempt(bool is_dry_run) const {
    std::optional<WarningWatch> watch;
    if (is_dry_run || !function_.has_effect) watch.emplace();
    Ref returned = Call(is_dry_run);
    if (!returned) DropOwnError();
    return watch && watch->has_seen_warning() ? Ref() : returned;
  }

  bool Store(PyObject* returned) const {
    const Leaves leaves = LeavesOf(returned);
    return std::ranges::equal(leaves, function_.leaves, [&](PyObject* leaf, const LibraryFunction::Leaf& expected) {
      if (!Py_IS_TYPE(leaf, expected.type)) return false;
      if (expected.order != 0 && !PyArray_CHKFLAGS(AsNdarray(leaf), expected.order)) return false;
      return expected.result < 0 || StoreLeaf(leaf, results_[expected.result]);
    });
  }

  bool StoreCount(PyObject* returned) const {
    const Leaves leaves = LeavesOf(returned);
    const auto [leaf, axis] = function_.counted;
    if (leaf >= std::ssize(leaves) || !PyArray_CheckExact(leaves[leaf]) ||
        axis >= PyArray_NDIM(AsNdarray(leaves[leaf])))
      return false;
    Scalar::FromInt(DType::kI64, PyArray_DIM(AsNdarray(leaves[leaf]), axis)).Store(DType::kI64, results_[0].data);
    return true;
  }

 private:
  // Returns null with an error set if the call raises.
  Ref Call(bool is_dry_run) const {
    absl::InlinedVector<Ref, 8> owners;
    absl::InlinedVector<PyObject*, 8> arguments;
    for (const LibraryArgument& argument : function_.arguments) {
      const bool is_replaced = is_dry_run && argument.dry_run_argument;
      arguments.push_back(owners.emplace_back(is_replaced ? argument.dry_run_argument : Build(argument)).get());
    }
    PyObject* keywords = function_.keywords.get();
    const size_t count = arguments.size() - (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
    return Ref::Steal(function_.caller(arguments.data(), count, keywords));
  }

  // Drops the library's own error, which the interpreter will meet again. A signal handler's error would be lost, so it
  // is thrown. It is recognised because it has a traceback and a dry run does not raise it.
  void DropOwnError() const {
    Ref error = TakeException();
    bool is_own = PyErr_GivenExceptionMatches(error.get(), PyExc_Exception) != 0;
    if (is_own && Ref::Steal(PyException_GetTraceback(error.get()))) {
      const WarningWatch silence;
      if (!Call(true)) {
        Ref second = TakeException();
        is_own = Py_TYPE(second.get()) == Py_TYPE(error.get());
        if (PyErr_GivenExceptionMatches(second.get(), PyExc_Exception) == 0) error = std::move(second);
      } else {
        is_own = false;
      }
    }
    if (is_own) return;
    ClearFrames(error.get());
    RestoreException(std::move(error));
    throw PythonError();
  }

  Ref Build(const LibraryArgument& argument) const {
    using enum LibraryArgument::Kind;
    switch (argument.kind) {
      case kConstant: return argument.constant;
      case kRegister: return Ref::Borrow((*registers_)[argument.index]);
      case kUnlockedArray: return ToNdarray(operands_[argument.index]);
      case kResult: return ToNdarray(results_[argument.index]);
      case kNumber: return ToPythonNumber(operands_[argument.index]);
      case kScalar: {
        const ArrayRef& scalar = operands_[argument.index];
        return Ref::Checked(PyArray_Scalar(scalar.data, DescrOf(scalar.dtype), nullptr));
      }
      case kArray: {
        Ref array = ToNdarray(operands_[argument.index]);
        PyArray_CLEARFLAGS(AsNdarray(array.get()), NPY_ARRAY_WRITEABLE);
        return array;
      }
      case kTuple:
      case kList: break;
    }
    Ref sequence = Ref::Checked((argument.kind == kTuple ? PyTuple_New : PyList_New)(std::ssize(argument.items)));
    PyObject** slot = PySequence_Fast_ITEMS(sequence.get());
    for (const LibraryArgument& item : argument.items) *slot++ = Build(item).release();
    return sequence;
  }

  const LibraryFunction& function_;
  absl::Span<const ArrayRef> operands_;
  absl::Span<const ArrayRef> results_;
  const Registers* registers_;
};

[[noreturn]] void RaiseAbout(const char* format, const Callee& callee) {
  PyErr_Format(PyExc_RuntimeError, format, callee.name.c_str());
  throw PythonError();
}

}  // namespace

Ref ToPythonNumber(const ArrayRef& number) {
  const Scalar value = Scalar::Load(number.dtype, number.data);
  if (IsComplex(number.dtype))
    return Ref::Checked(PyComplex_FromDoubles(value.real().as_float(), value.imag().as_float()));
  if (IsFloat(number.dtype)) return Ref::Checked(PyFloat_FromDouble(value.as_float()));
  if (number.dtype == DType::kBool) return Ref::Borrow(value.as_int() != 0 ? Py_True : Py_False);
  return Ref::Checked(PyLong_FromLongLong(value.as_int()));
}

std::shared_ptr<const LibraryFunction> FunctionFor(HandleCall call, std::vector<Register> outside) {
  return std::make_shared<const LibraryFunction>(
      LibraryFunction{.outside = std::move(outside),
                      .needs_registers = true,
                      .has_effect = true,
                      .on_handles = std::make_shared<const HandleCall>(std::move(call))});
}

bool RunLibraryCall(const Callee& callee, absl::Span<const ArrayRef> operands, Registers* registers, Ref& counted) {
  const LibraryFunction& function = FunctionOf(callee);
  if (function.needs_registers && registers == nullptr)
    RaiseAbout("the graph cannot be called by itself: `%s` needs an object that only the compiled function has",
               callee);
  if (function.on_handles != nullptr) return RunHandleCall(*function.on_handles, operands, *registers);
  const Invocation invocation(callee, operands, registers);
  if (function.phase == LibraryFunction::Phase::kFetch) return invocation.Store(std::exchange(counted, {}).get());
  if (function.fails_late && !invocation.Attempt(true)) return false;
  Ref returned = invocation.Attempt(false);
  if (!returned) return false;
  if (function.phase == LibraryFunction::Phase::kCount) return invocation.StoreCount((counted = returned).get());
  if (invocation.Store(returned.get())) return true;
  if (function.has_effect) RaiseAbout("`%s` has returned another type or shape than suture expects of it", callee);
  return false;
}

void ForEachLeaf(PyObject* nested, absl::FunctionRef<void(PyObject*)> visit) {
  if (!PyTuple_Check(nested) && !PyList_Check(nested)) return visit(nested);
  for (PyObject* item : absl::MakeSpan(PySequence_Fast_ITEMS(nested), PySequence_Fast_GET_SIZE(nested)))
    ForEachLeaf(item, visit);
}

Ref ToNdarray(const ArrayRef& array) {
  absl::InlinedVector<npy_intp, 6> extents;
  absl::InlinedVector<npy_intp, 6> strides;
  for (int64_t extent : array.shape) extents.push_back(std::max<int64_t>(extent, 0));
  for (int64_t stride : array.strides) strides.push_back(stride * ByteSize(array.dtype));
  const bool is_empty = std::ranges::count(extents, 0) != 0;
  PyArray_Descr* descr = DescrOf(array.dtype);
  Py_INCREF(descr);
  return Ref::Checked(PyArray_NewFromDescr(&PyArray_Type, descr, static_cast<int>(extents.size()), extents.data(),
                                           is_empty ? nullptr : strides.data(), is_empty ? nullptr : array.data,
                                           array.data != nullptr && !is_empty ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

}  // namespace suture
