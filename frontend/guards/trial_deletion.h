// Finds what would happen if some references were dropped, by counting references as the cycle collector does.
//
// A region drops references only at its exit, where CPython drops each in its turn. That goes unnoticed unless an
// object then dies that has a finalizer or a weak reference with a callback, or that holds much memory.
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

// The size of an ndarray that owns its memory, or of a tensor. It is 0 for any other object.
int64_t BytesHeldBy(PyObject* object);

// Whether the object may be a copy that the guards have made of a container, as of a set that is iterated. If nothing
// else refers to it, its references to its items are suture's own too.
bool MayBeCopy(PyObject* object);
void CountItems(PyObject* copy, absl::flat_hash_map<PyObject*, Py_ssize_t>& counts);

// It changes no object and runs no Python code.
class TrialDeletion {
 public:
  explicit TrialDeletion(OwnReferences own_references) : own_references_(own_references) {}

  // Takes away one reference to `object`, which may be null. Returns the size in bytes of the large arrays that die.
  int64_t Drop(PyObject* object);
  // Whether any of the objects that have died so far would run code.
  bool runs_code() const { return runs_code_; }

 private:
  void Release(PyObject* object);

  OwnReferences own_references_;
  absl::flat_hash_map<PyObject*, Py_ssize_t> references_left_;
  absl::InlinedVector<PyObject*, 8> dying_;
  bool runs_code_ = false;
};

// Whether a region may keep `dropped`, the values of the guard's operands, until its exit. The first `guard.detail` of
// them count for their memory, of which `guard.expected` bytes may be dead.
bool DropsCanWait(const ProgramStep& guard, absl::Span<PyObject* const> dropped, OwnReferences own_references);
bool DropsCanWait(const GuardProgram& program, const ProgramStep& guard, const Registers& registers);

}  // namespace suture
