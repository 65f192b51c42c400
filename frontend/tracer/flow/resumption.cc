#include "frontend/tracer/flow/resumption.h"

#include "frontend/python/numpy_api.h"
#include "frontend/tracer/flow/data_iterators.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

// Returns an iterator's source and position, or None. `__reduce__` gives `iter`, a tuple of the source, and the
// position, which may be missing or None for 0.
PyObject* RestOf(PyObject* const* iterator, size_t /*count*/) {
  const Ref reduced = Ref::Steal(PyObject_CallMethod(iterator[0], "__reduce__", nullptr));
  if (!reduced) return nullptr;
  PyObject* source = PyTuple_GET_ITEM(PyTuple_GET_ITEM(reduced.get(), 1), 0);
  if (!PyRange_Check(source) && !PyArray_CheckExact(source)) Py_RETURN_NONE;
  PyObject* position = PyTuple_GET_SIZE(reduced.get()) > 2 ? PyTuple_GET_ITEM(reduced.get(), 2) : Py_None;
  return position == Py_None ? Py_BuildValue("Oi", source, 0) : PyTuple_Pack(2, source, position);
}

}  // namespace

Object* ReplaceIterator(Trace& trace, Object* real) {
  if (Object* iterator = ReplaceDataIterator(trace, real)) return iterator;
  PyTypeObject* type = TypeOf(trace, real);
  if (type != &PyRangeIter_Type && type != &PySeqIter_Type) return nullptr;
  Object* rest = trace.reads.Read(RestOf, {real}, "what is left of $0");
  if (IsNone(trace, rest)) return nullptr;
  const Objects parts = ItemsOf(trace, rest);
  // The position differs at each pause, and so does the start of a range from CPython 3.12 on.
  for (Object* part : parts) part->is_derived = true;
  if (TypeOf(trace, parts[0]) == &PyArray_Type) trace.values.AsArray(parts[0]);
  Object* iterator = NewIterator(trace, type, {parts[0]});
  iterator->As<Iterator>()->index = trace.objects.Int(*trace.values.AsSize(parts[1]));
  return iterator;
}

}  // namespace suture
