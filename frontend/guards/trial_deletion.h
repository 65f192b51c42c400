// Finds what would happen if some references were dropped, by counting references as the cycle collector does.
//
// A region drops references only at its exit, whereas CPython drops each one at once. The delay goes unnoticed unless
// an object then dies that has a finalizer, has a weak reference with a callback, or holds much memory.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/guards/guard_program.h"

namespace suture {

// Says how many of the references to an object are suture's own, which the plain function would not have.
using OwnReferences = absl::FunctionRef<Py_ssize_t(PyObject*)>;

// Returns the size of a tensor, or of an ndarray that owns its memory. Returns 0 for any other object.
int64_t BytesHeldBy(PyObject* object);

// Returns whether the object may be a copy that the guards have made of a container, as they do of a set that is
// iterated. If nothing else refers to the copy, its references to its items are suture's own too.
bool MayBeCopy(PyObject* object);
void CountItems(PyObject* copy, absl::flat_hash_map<PyObject*, Py_ssize_t>& counts);

// A trial changes no object and runs no Python code.
class TrialDeletion {
 public:
  explicit TrialDeletion(OwnReferences own_references) : own_references_(own_references) {}

  // Takes away one reference to `object`, which may be null. Returns the size in bytes of the large arrays that die.
  int64_t Drop(PyObject* object);
  // Returns whether any of the objects that have died so far would run code.
  bool runs_code() const { return runs_code_; }

 private:
  void Release(PyObject* object);

  OwnReferences own_references_;
  absl::flat_hash_map<PyObject*, Py_ssize_t> references_left_;
  absl::InlinedVector<PyObject*, 8> dying_;
  bool runs_code_ = false;
};

// Returns whether a region may keep `dropped`, the values of the guard's operands, until its exit. None may run code by
// dying, and the first `guard.detail` of them may together free at most `guard.expected` bytes.
bool DropsCanWait(const ProgramStep& guard, absl::Span<PyObject* const> dropped, OwnReferences own_references);
bool DropsCanWait(const GuardProgram& program, const ProgramStep& guard, const Registers& registers);

}  // namespace suture
