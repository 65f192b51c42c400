// Declares the layout of the objects that `functools.lru_cache` makes. No header of CPython declares it.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

struct LruCache {
  // A bounded cache keeps each result in one of these, and links them in their order of use.
  struct Link {
    PyObject head;
    Link* previous;
    Link* next;
    Py_hash_t hash;
    PyObject* key;
    PyObject* result;
  };

  // Returns the key of a call in `entries`. `keywords` is a dict or null. Throws PythonError.
  Ref KeyOf(PyObject* positional, PyObject* keywords) const;
  // Returns the borrowed result for `key`, or null, without counting that as a use. It may set an error.
  PyObject* Peek(PyObject* key) const;

  Link root;
  void* wrapper;
  int is_typed;
  PyObject* entries;
  Py_ssize_t hits;
  PyObject* function;
  Py_ssize_t most_entries;  // This is negative if there is no bound.
  Py_ssize_t misses;
  PyObject* keyword_mark;
};

inline LruCache& AsLruCache(PyObject* object) { return *reinterpret_cast<LruCache*>(object); }

}  // namespace suture
