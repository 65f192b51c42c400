#include "frontend/guards/trial_deletion.h"

#include <algorithm>

#include "frontend/python/numpy_api.h"

namespace suture {
namespace {

// Work on an array of this size takes so long that ending a region for its sake costs next to nothing.
constexpr int64_t kLeastBytesOfLargeArray = int64_t{4} << 20;
constexpr int64_t kMostDeadBytes = int64_t{32} << 20;
constexpr int kMostReferentsAtAGlance = 8;

bool HasWeakCallback(PyObject* object) {
  const Py_ssize_t offset = Py_TYPE(object)->tp_weaklistoffset;
  const auto* weak =
      offset != 0 ? *reinterpret_cast<PyWeakReference**>(reinterpret_cast<char*>(object) + offset) : nullptr;
  while (weak != nullptr && weak->wr_callback == nullptr) weak = weak->wr_next;
  return weak != nullptr;
}

// The items of an array of objects cannot be traversed, so any of them is taken to have a finalizer.
bool RunsCodeAtDeath(PyObject* object) {
  return Py_TYPE(object)->tp_finalize != nullptr || HasWeakCallback(object) ||
         (PyArray_Check(object) && PyArray_TYPE(AsNdarray(object)) == NPY_OBJECT);
}

int64_t BytesIfLarge(PyObject* object) {
  if (!PyArray_Check(object) || !PyArray_CHKFLAGS(AsNdarray(object), NPY_ARRAY_OWNDATA)) return 0;
  int64_t bytes = PyArray_ITEMSIZE(AsNdarray(object));
  for (int axis = 0; axis < PyArray_NDIM(AsNdarray(object)); ++axis) bytes *= PyArray_DIM(AsNdarray(object), axis);
  return bytes >= kLeastBytesOfLargeArray ? bytes : 0;
}

// Calls `visit` on each object that `object` refers to, until it returns false.
template <typename Visit>
bool AllReferents(PyObject* object, Visit visit) {
  PyObject* base = PyArray_Check(object) ? PyArray_BASE(AsNdarray(object)) : nullptr;
  if (base != nullptr && !visit(base)) return false;
  const visitproc call = [](PyObject* referent, void* visitor) {
    return (*static_cast<Visit*>(visitor))(referent) ? 0 : 1;
  };
  return !PyType_IS_GC(Py_TYPE(object)) || Py_TYPE(object)->tp_traverse(object, call, &visit) == 0;
}

// Whether it is plain from a few objects that this one's death would go unnoticed. That spares counting references for
// numbers, small arrays, tensors and short tuples of them.
bool DiesUnnoticed(PyObject* object, int& allowed) {
  // A class is part of a cycle, so only the collector frees it.
  if (PyType_Check(object) || PyLong_CheckExact(object) || PyFloat_CheckExact(object)) return true;
  if (RunsCodeAtDeath(object) || BytesIfLarge(object) != 0) return false;
  return AllReferents(object, [&](PyObject* referent) {
    --allowed;
    return allowed >= 0 && DiesUnnoticed(referent, allowed);
  });
}

}  // namespace

void TrialDeletion::Release(PyObject* object) {
  if (int allowed = kMostReferentsAtAGlance; DiesUnnoticed(object, allowed)) return;
  const auto [left, is_first] = references_left_.try_emplace(object);
  // An object that the guards have made has no references but theirs, and dies when it is dropped.
  if (is_first) left->second = std::max<Py_ssize_t>(Py_REFCNT(object) - own_references_(object), 1);
  if (--left->second == 0) dying_.push_back(object);
}

int64_t TrialDeletion::Drop(PyObject* object) {
  if (object != nullptr) Release(object);
  int64_t bytes = 0;
  while (!dying_.empty()) {
    PyObject* dead = dying_.back();
    dying_.pop_back();
    runs_code_ |= RunsCodeAtDeath(dead);
    bytes += BytesIfLarge(dead);
    AllReferents(dead, [this](PyObject* referent) { return Release(referent), true; });
  }
  return bytes;
}

bool DropsCanWait(absl::Span<PyObject* const> dropped, int weighed, OwnReferences own_references) {
  TrialDeletion trial(own_references);
  int64_t bytes = 0;
  for (PyObject* object : dropped.first(weighed)) bytes += trial.Drop(object);
  for (PyObject* object : dropped.subspan(weighed)) trial.Drop(object);
  return !trial.runs_code() && bytes <= kMostDeadBytes;
}

bool DropsCanWait(const Program& program, const ProgramStep& guard, const Registers& registers) {
  absl::InlinedVector<PyObject*, 16> dropped;
  for (Register reg : guard.operands) dropped.push_back(registers[reg]);
  // The registers own their references, except that they borrow the roots.
  return DropsCanWait(dropped, guard.detail, [&](PyObject* object) {
    Py_ssize_t count = 0;
    for (Register reg = program.root_count; reg < program.register_count; ++reg)
      count += registers[reg] == object ? 1 : 0;
    return count;
  });
}

}  // namespace suture
