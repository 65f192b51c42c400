// Converts between Python's tuples and lists, and ranges in C++.
#pragma once

#include <cstdint>
#include <iterator>

#include "absl/types/span.h"
#include "frontend/python/ref.h"

namespace suture {

// `sequence` must be a tuple or a list.
inline absl::Span<PyObject* const> ItemsOf(PyObject* sequence) {
  return absl::MakeSpan(PySequence_Fast_ITEMS(sequence), PySequence_Fast_GET_SIZE(sequence));
}

// ToInt and TupleOf throw PythonError.
inline Ref ToInt(int64_t value) { return Ref::Checked(PyLong_FromLongLong(value)); }

template <typename Items, typename Convert>
Ref TupleOf(const Items& items, Convert convert) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(items)));
  PyObject** slot = PySequence_Fast_ITEMS(tuple.get());
  for (const auto& item : items) *slot++ = Ref(convert(item)).release();
  return tuple;
}

}  // namespace suture
