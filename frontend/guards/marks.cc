#include "frontend/guards/marks.h"

namespace suture {

Ref MarksOf(PyObject* array) {
  if (FirstWeakReference(array) == nullptr) return {};
  static PyObject* marks_type = nullptr;
  if (marks_type == nullptr) marks_type = Import("suture._marks.Marked");
  for (auto* reference = FirstWeakReference(array); reference != nullptr; reference = reference->wr_next) {
    if (Py_TYPE(AsObject(reference)) != AsType(marks_type)) continue;
    static PyObject* const name = Intern("marks");
    return Ref::Checked(PyObject_GetAttr(AsObject(reference), name));
  }
  return {};
}

std::optional<Dimension> FindMark(const Ref& marks, int axis, int rank) {
  for (Py_ssize_t i = marks ? PyTuple_Size(marks.get()) : 0; i-- > 0;) {
    long long marked_axis = 0;
    int policy = 0;
    long long low = 0;
    long long high = 0;
    if (PyArg_ParseTuple(PyTuple_GET_ITEM(marks.get(), i), "LiLL", &marked_axis, &policy, &low, &high) == 0)
      throw PythonError();
    if (marked_axis == axis || marked_axis == axis - rank)
      return Dimension{static_cast<Dimension::Policy>(policy), {low, high}};
  }
  return std::nullopt;
}

}  // namespace suture
