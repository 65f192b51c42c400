#include "frontend/guards/trial_deletion.h"

#include <algorithm>
#include <optional>

#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"

namespace suture {
namespace {

// Work on an array of this size takes so long that ending a region for its sake costs next to nothing.
constexpr int64_t kLeastBytesOfLargeArray = int64_t{4} << 20;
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
  const int64_t bytes = BytesHeldBy(object);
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

// Returns whether a look at no more than `allowed` referents shows that the object's death would go unnoticed. That
// avoids counting references for numbers, small arrays, tensors and short tuples of them.
bool DiesUnnoticed(PyObject* object, int& allowed) {
  // A class is part of a cycle, so only the collector frees it.
  if (PyType_Check(object) || PyLong_CheckExact(object) || PyFloat_CheckExact(object)) return true;
  if (RunsCodeAtDeath(object) || BytesIfLarge(object) != 0) return false;
  return AllReferents(object, [&](PyObject* referent) {
    --allowed;
    return allowed >= 0 && DiesUnnoticed(referent, allowed);
  });
}

absl::flat_hash_map<PyObject*, Py_ssize_t> ItemsOfCopies(const GuardProgram& program, const Registers& registers) {
  absl::flat_hash_map<PyObject*, Py_ssize_t> counts;
  for (Register reg = program.root_count; reg < program.register_count; ++reg) {
    if (MayBeCopy(registers[reg]) && Py_REFCNT(registers[reg]) == 1) CountItems(registers[reg], counts);
  }
  return counts;
}

}  // namespace

int64_t BytesHeldBy(PyObject* object) {
  if (PyArray_Check(object)) {
    PyArrayObject* array = AsNdarray(object);
    int64_t bytes = PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA) ? PyArray_ITEMSIZE(array) : 0;
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) bytes *= PyArray_DIM(array, axis);
    return bytes;
  }
  // Only PyTorch knows who else shares a tensor's storage, so a view too is taken for the last user of its elements.
  const std::optional<Strided> tensor = ReadTensor(object);
  int64_t bytes = tensor ? ByteSize(tensor->dtype) : 0;
  for (int axis = 0; tensor && axis < tensor->rank(); ++axis)
    bytes *= tensor->raw_strides[axis] != 0 ? tensor->shape[axis] : 1;
  return bytes;
}

bool MayBeCopy(PyObject* object) {
  return object != nullptr && (PyTuple_CheckExact(object) || PyList_CheckExact(object) || PyAnySet_CheckExact(object));
}

void CountItems(PyObject* copy, absl::flat_hash_map<PyObject*, Py_ssize_t>& counts) {
  AllReferents(copy, [&](PyObject* item) {
    if (int allowed = 0; !DiesUnnoticed(item, allowed)) ++counts[item];
    return true;
  });
}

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

bool DropsCanWait(const ProgramStep& guard, absl::Span<PyObject* const> dropped, OwnReferences own_references) {
  TrialDeletion trial(own_references);
  int64_t bytes = 0;
  for (PyObject* object : dropped.first(guard.detail)) bytes += trial.Drop(object);
  for (PyObject* object : dropped.subspan(guard.detail)) trial.Drop(object);
  return !trial.runs_code() && (bytes == 0 || bytes <= PyLong_AsLongLong(guard.expected));
}

bool DropsCanWait(const GuardProgram& program, const ProgramStep& guard, const Registers& registers) {
  absl::InlinedVector<PyObject*, 16> dropped;
  for (Register reg : guard.operands) dropped.push_back(registers[reg]);
  // The registers own their references, except that they borrow the roots.
  std::optional<absl::flat_hash_map<PyObject*, Py_ssize_t>> in_copies;
  return DropsCanWait(guard, dropped, [&](PyObject* object) {
    if (!in_copies) in_copies = ItemsOfCopies(program, registers);
    Py_ssize_t count = in_copies->contains(object) ? in_copies->at(object) : 0;
    for (Register reg = program.root_count; reg < program.register_count; ++reg)
      count += registers[reg] == object ? 1 : 0;
    return count;
  });
}

}  // namespace suture
