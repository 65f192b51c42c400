// Reads an array's *marks*: what `mark_dynamic`, `mark_static` and `mark_unbacked` have said about its axes.
//
// Marks are a tuple of `(axis, policy, low, high)`, in which later entries override earlier ones. They are stored on a
// weak reference to the array, so an array that has no weak references costs its guard only one comparison.
#pragma once

#include <optional>

#include "frontend/python/ref.h"
#include "ir/symbolic/dimensions.h"

namespace suture {

inline PyWeakReference* FirstWeakReference(PyObject* array) {
  return *reinterpret_cast<PyWeakReference**>(reinterpret_cast<char*>(array) + Py_TYPE(array)->tp_weaklistoffset);
}

// Returns null if the array has no marks.
Ref MarksOf(PyObject* array);
// Returns whether code that was compiled for an array with `marks` may serve this array, which must have the same marks
// or none.
inline bool AgreesWithMarks(PyObject* array, const Ref& marks) {
  if (FirstWeakReference(array) == nullptr) return true;
  const Ref own = MarksOf(array);
  return !own || (marks && PyObject_RichCompareBool(own.get(), marks.get(), Py_EQ) == 1);
}
// Returns the last mark that applies to `axis`, if any. `marks` may be null.
std::optional<Dimension> FindMark(const Ref& marks, int axis, int rank);

}  // namespace suture
