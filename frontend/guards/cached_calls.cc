#include "frontend/guards/cached_calls.h"

#include "frontend/python/containers.h"
#include "frontend/python/lru_cache.h"

namespace suture {
namespace {

struct PackedCall {
  PyObject* cache;
  PyObject* positional;
  PyObject* keywords;
  PyObject* key;

  static PackedCall Of(PyObject* tuple) {
    const absl::Span<PyObject* const> items = ItemsOf(tuple);
    return {items[0], items[1], items[2], items[3]};
  }
};

PyObject* PackCall(absl::Span<PyObject* const> operands, absl::Span<PyObject* const> names) {
  return AtPythonBoundary([&] {
    const Ref positional = TupleOf(operands.subspan(1, operands.size() - 1 - names.size()), Ref::Borrow);
    const Ref keywords = Ref::Checked(PyDict_New());
    for (size_t i = 0; i < names.size(); ++i) {
      if (PyDict_SetItem(keywords.get(), names[i], operands.last(names.size())[i]) < 0) throw PythonError();
    }
    const Ref key = AsLruCache(operands[0]).KeyOf(positional.get(), keywords.get());
    return PyTuple_Pack(4, operands[0], positional.get(), keywords.get(), key.get());
  });
}

}  // namespace

PyObject* PackCachedCall(PyObject* const* operands, size_t count) { return PackCall({operands, count}, {}); }

PyObject* PackCachedCallWithNames(PyObject* const* operands, size_t count) {
  return PackCall({operands, count - 1}, ItemsOf(operands[count - 1]));
}

PyObject* FindCachedResult(PyObject* const* operands, size_t /*count*/) {
  const PackedCall call = PackedCall::Of(operands[0]);
  return Py_XNewRef(AsLruCache(call.cache).Peek(call.key));
}

PyObject* MakeCachedCall(PyObject* const* operands, size_t /*count*/) {
  const PackedCall call = PackedCall::Of(operands[0]);
  if (const Py_ssize_t calls = PyLong_AsSsize_t(operands[1]); calls > 0) {
    if (!Ref::Steal(PyObject_Call(call.cache, call.positional, call.keywords))) return nullptr;
    AsLruCache(call.cache).hits += calls - 1;
  }
  Py_RETURN_NONE;
}

}  // namespace suture
