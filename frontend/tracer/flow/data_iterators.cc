#include "frontend/tracer/flow/data_iterators.h"

#include <string_view>

#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

bool IsTextOrGuise(PyObject* source) {
  if (PyArray_CheckExact(source)) return !DTypeOf(PyArray_DESCR(AsNdarray(source)));
  return PyUnicode_CheckExact(source) || PyBytes_CheckExact(source) || PyByteArray_CheckExact(source) ||
         IsKnownArraySubclass(Py_TYPE(source));
}

// Returns the source and the position, or None.
PyObject* PlaceInData(PyObject* const* iterator, size_t /*count*/) {
  if (PyArrayIter_Check(iterator[0])) {
    // An iterator of `np.broadcast` may have more elements than its array.
    const auto* flat = reinterpret_cast<PyArrayIterObject*>(iterator[0]);
    if (!PyArray_CheckExact(AsObject(flat->ao)) || flat->size != PyArray_SIZE(flat->ao)) Py_RETURN_NONE;
    return Py_BuildValue("On", flat->ao, flat->index);
  }
  const Ref reduced = Ref::Steal(PyObject_CallMethod(iterator[0], "__reduce__", nullptr));
  if (!reduced) return nullptr;
  PyObject* source = PyTuple_GET_ITEM(PyTuple_GET_ITEM(reduced.get(), 1), 0);
  if (PyTuple_GET_SIZE(reduced.get()) < 3 || !IsTextOrGuise(source)) Py_RETURN_NONE;
  return PyTuple_Pack(2, source, PyTuple_GET_ITEM(reduced.get(), 2));
}

}  // namespace

bool IsTextOrFlatIterator(const PyTypeObject* type) {
  // CPython does not export the type of the iterators of ASCII strings.
  return type == &PyArrayIter_Type || type == &PyUnicodeIter_Type || type == &PyBytesIter_Type ||
         type == &PyByteArrayIter_Type ||
         ((type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0 && std::string_view(type->tp_name) == "str_ascii_iterator");
}

Object* ReplaceDataIterator(Trace& trace, Object* real) {
  PyTypeObject* type = TypeOf(trace, real);
  if (!IsTextOrFlatIterator(type) && type != &PySeqIter_Type) return nullptr;
  // A loop over a plain array needs no guard from here, since its own guards fail for any other source.
  PyObject* const hint = real->hint.get();
  if (Ref::Checked(PlaceInData(&hint, 1)).get() == Py_None) return nullptr;
  Object* place = trace.reads.Read(PlaceInData, {real}, "the place of $0");
  if (IsNone(trace, place)) return nullptr;
  const Objects parts = ItemsOf(trace, place);
  for (Object* part : parts) part->is_derived = true;
  TypeOf(trace, parts[0]);
  Object* iterator = type == &PyArrayIter_Type ? GetAttribute(trace, parts[0], trace.objects.String("flat"))
                                               : NewIterator(trace, type, {parts[0]});
  iterator->As<Iterator>()->index = trace.objects.Int(*trace.values.AsSize(parts[1]));
  return iterator;
}

}  // namespace suture
