// Holds the locks that the traced code takes, for the whole run of a region.
#pragma once

#include <vector>

#include "frontend/guards/guard_program.h"

namespace suture {

class HeldLocks {
 public:
  HeldLocks() = default;
  HeldLocks(const HeldLocks&) = delete;
  HeldLocks& operator=(const HeldLocks&) = delete;
  ~HeldLocks() {
    if (held_.empty()) return;
    ParkIfEnded();
    Ref error = PyErr_Occurred() != nullptr ? TakeException() : Ref();
    for (const Ref& lock : held_) {
      if (!Ref::Steal(PyObject_CallMethod(lock.get(), "release", nullptr))) PyErr_Clear();
    }
    if (error) RestoreException(std::move(error));
  }

  // Returns false if a lock is busy. Waiting could deadlock, since the program would have done other things first.
  bool TryToTake(absl::Span<const Register> locks, const Registers& registers) {
    for (Register lock : locks) {
      if (Ref::Checked(PyObject_CallMethod(registers[lock], "acquire", "O", Py_False)).get() != Py_True) return false;
      held_.push_back(Ref::Borrow(registers[lock]));
    }
    return true;
  }

 private:
  std::vector<Ref> held_;
};

}  // namespace suture
