#include "frontend/python/lru_cache.h"

#include <vector>

#include "frontend/python/containers.h"

namespace suture {

Ref LruCache::KeyOf(PyObject* positional, PyObject* keywords) const {
  std::vector<PyObject*> values(ItemsOf(positional).begin(), ItemsOf(positional).end());
  std::vector<PyObject*> parts = values;
  if (keywords != nullptr && PyDict_GET_SIZE(keywords) > 0) {
    parts.push_back(keyword_mark);
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(keywords, &at, &name, &value) != 0; values.push_back(value))
      parts.insert(parts.end(), {name, value});
  }
  for (size_t i = 0; is_typed != 0 && i < values.size(); ++i) parts.push_back(AsObject(Py_TYPE(values[i])));
  const bool is_own_key = parts.size() == 1 && (PyUnicode_CheckExact(parts[0]) || PyLong_CheckExact(parts[0]));
  return is_own_key ? Ref::Borrow(parts[0]) : TupleOf(parts, Ref::Borrow);
}

PyObject* LruCache::Peek(PyObject* key) const {
  PyObject* entry = PyDict_GetItemWithError(entries, key);
  return entry != nullptr && most_entries > 0 ? reinterpret_cast<Link*>(entry)->result : entry;
}

}  // namespace suture
