// What `mark_dynamic`, `mark_static` and `mark_unbacked` have said of an array.
//
// Marks are a tuple of `(axis, policy, low, high)`, in which later entries override earlier ones. An array's own are
// kept on a weak reference to it, so an array that has no such reference costs its guard one comparison.
#pragma once

#include <optional>

#include "frontend/python/ref.h"
#include "ir/symbolic/dimensions.h"

namespace suture {

inline PyWeakReference* FirstWeakReference(PyObject* array) {
  return *reinterpret_cast<PyWeakReference**>(reinterpret_cast<char*>(array) + Py_TYPE(array)->tp_weaklistoffset);
}

// Null if the ndarray has none.
Ref MarksOf(PyObject* array);
// Whether code that was compiled for an array with `marks` may serve this one: it has the same marks, or none.
inline bool AgreesWithMarks(PyObject* array, const Ref& marks) {
  if (FirstWeakReference(array) == nullptr) return true;
  const Ref own = MarksOf(array);
  return !own || (marks && PyObject_RichCompareBool(own.get(), marks.get(), Py_EQ) == 1);
}
// `marks` may be null.
std::optional<Dimension> FindMark(const Ref& marks, int axis, int rank);

}  // namespace suture
