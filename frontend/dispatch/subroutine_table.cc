#include "frontend/dispatch/subroutine_table.h"

#include <algorithm>

#include "frontend/ops/library_function.h"

namespace suture {

Subroutine* SubroutineTable::entries() {
  entries_.resize(graph_.callees.size());
  return entries_.data();
}

bool SubroutineTable::Try(int callee, absl::Span<const ArrayRef> operands, const Registers* registers) {
  if (entries()[callee].function == nullptr && !Prepare(callee, registers)) return false;
  const Callee& called = graph_.callees[callee];
  absl::InlinedVector<SubroutineOperand, 6> passed;
  for (const ArrayRef& array : operands.last(*called.subroutine_arguments + called.result_count)) {
    SubroutineOperand& operand = passed.emplace_back(SubroutineOperand{array.data});
    std::ranges::copy(array.shape, operand.shape);
    std::ranges::copy(array.strides, operand.strides);
  }
  return entries_[callee](passed.data());
}

bool SubroutineTable::Prepare(int callee, const Registers* registers) {
  const LibraryFunction& function = FunctionOf(graph_.callees[callee]);
  Subroutine subroutine = function.subroutine;
  if (function.has_effect) {
    if (registers == nullptr) return false;
    const LibraryArgument& self = function.arguments[1];
    auto* generator = reinterpret_cast<std::byte*>(self.constant ? self.constant.get() : (*registers)[self.index]);
    const auto [state, lock] = function.loan;
    if (lock != 0 && !TakeLock(*reinterpret_cast<PyObject**>(generator + lock))) return false;
    subroutine.state = generator + state;
    borrowers_.push_back(callee);
  }
  entries_[callee] = subroutine;
  return true;
}

// If the lock is busy, the library waits for it in its own way. A generator that was never initialised has None.
bool SubroutineTable::TakeLock(PyObject* lock) {
  if (std::ranges::count(locks_, lock, &Ref::get) != 0) return true;
  static PyObject* const acquire = Intern("acquire");
  const Ref taken = lock != nullptr ? Ref::Steal(PyObject_CallMethodOneArg(lock, acquire, Py_False)) : Ref();
  if (!taken) PyErr_Clear();
  if (taken.get() != Py_True) return false;
  locks_.push_back(Ref::Borrow(lock));
  return true;
}

void SubroutineTable::EndLoans() {
  for (int callee : borrowers_) entries_[callee] = {};
  borrowers_.clear();
  static PyObject* const release = Intern("release");
  for (const Ref& lock : locks_) {
    if (!Ref::Steal(PyObject_CallMethodNoArgs(lock.get(), release))) PyErr_Clear();
  }
  locks_.clear();
}

}  // namespace suture
