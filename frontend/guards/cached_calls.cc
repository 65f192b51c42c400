#include "frontend/guards/cached_calls.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "frontend/python/containers.h"
#include "frontend/python/lru_cache.h"

namespace suture {

struct Anticipation {
  PyObject* cache;
  Ref key;
  Ref result;  // This is null once the program's call has taken it.
};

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

  // Returns null if the cache has no entry for the call.
  PyObject* Peek() const {
    PyObject* result = AsLruCache(cache).Peek(key);
    if (result == nullptr && PyErr_Occurred() != nullptr) throw PythonError();
    return result;
  }
};

// This is kept for good for each cache that has had an anticipation, since a call of its parts may still be running.
struct Interception {
  Ref function;
  Ref taker;  // The cache calls this in place of `function` while there are anticipations.
  bool is_wasteful = false;
};

absl::node_hash_map<PyObject*, Interception>& Interceptions() {
  static auto* const interceptions = new absl::node_hash_map<PyObject*, Interception>;
  return *interceptions;
}

Ref* FindAnticipatedResult(PyObject* cache, PyObject* key) {
  for (size_t i = 0; anticipations != nullptr && i < anticipations->size(); ++i) {
    if ((*anticipations)[i].cache != cache || !(*anticipations)[i].result) continue;
    const int is_equal = PyObject_RichCompareBool((*anticipations)[i].key.get(), key, Py_EQ);
    if (is_equal < 0) throw PythonError();
    if (is_equal > 0) return &(*anticipations)[i].result;
  }
  return nullptr;
}

PyObject* TakeAnticipatedResult(PyObject* cache, PyObject* positional, PyObject* keywords) {
  return AtPythonBoundary([&] {
    Ref* result = FindAnticipatedResult(cache, AsLruCache(cache).KeyOf(positional, keywords).get());
    return result != nullptr ? result->release() : PyObject_Call(FunctionOfCache(cache), positional, keywords);
  });
}

void NoteAnticipation(const PackedCall& call, PyObject* result) {
  static PyMethodDef taker{"take_anticipated_result", _PyCFunction_CAST(TakeAnticipatedResult),
                           METH_VARARGS | METH_KEYWORDS, nullptr};
  PyObject*& function = AsLruCache(call.cache).function;
  if (!Interceptions().contains(call.cache)) {
    Interception made{Ref::Borrow(function), Ref::Checked(PyCFunction_New(&taker, call.cache))};
    Interceptions().try_emplace(call.cache, std::move(made));
  }
  Py_SETREF(function, Py_NewRef(Interceptions().at(call.cache).taker.get()));
  if (anticipations == nullptr) anticipations = new std::vector<Anticipation>;
  anticipations->push_back({call.cache, Ref::Borrow(call.key), Ref::Borrow(result)});
}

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

PyObject* FunctionOfCache(PyObject* cache) {
  const auto found = Interceptions().find(cache);
  return found != Interceptions().end() ? found->second.function.get() : AsLruCache(cache).function;
}

PyObject* PackCachedCall(PyObject* const* operands, size_t count) { return PackCall({operands, count}, {}); }

PyObject* PackCachedCallWithNames(PyObject* const* operands, size_t count) {
  return PackCall({operands, count - 1}, ItemsOf(operands[count - 1]));
}

PyObject* LacksEntry(PyObject* const* operands, size_t /*count*/) {
  return AtPythonBoundary([&] { return PyBool_FromLong(PackedCall::Of(operands[0]).Peek() == nullptr); });
}

PyObject* LacksEntryAndIsWasteful(PyObject* const* operands, size_t count) {
  const auto found = Interceptions().find(PackedCall::Of(operands[0]).cache);
  return found != Interceptions().end() && found->second.is_wasteful ? LacksEntry(operands, count)
                                                                     : Py_NewRef(Py_False);
}

PyObject* FindOrAnticipate(PyObject* const* operands, size_t /*count*/) {
  return AtPythonBoundary([&] {
    const PackedCall call = PackedCall::Of(operands[0]);
    if (PyObject* cached = call.Peek()) return Py_NewRef(cached);
    if (const Ref* anticipated = FindAnticipatedResult(call.cache, call.key)) return Py_NewRef(anticipated->get());
    Ref result = Ref::Checked(PyObject_Call(FunctionOfCache(call.cache), call.positional, call.keywords));
    NoteAnticipation(call, result.get());
    return result.release();
  });
}

PyObject* MakeCachedCall(PyObject* const* operands, size_t /*count*/) {
  return AtPythonBoundary([&] {
    const PackedCall call = PackedCall::Of(operands[0]);
    LruCache& cache = AsLruCache(call.cache);
    const Py_ssize_t calls = PyLong_AsSsize_t(operands[2]);
    if (operands[1] == nullptr) {
      cache.misses += calls;
    } else if (calls > 0) {
      // An earlier call of the region may have evicted the entry that the guards have found.
      if (call.Peek() == nullptr && FindAnticipatedResult(call.cache, call.key) == nullptr)
        NoteAnticipation(call, operands[1]);
      Ref::Checked(PyObject_Call(call.cache, call.positional, call.keywords));
      cache.hits += calls - 1;
    }
    Py_RETURN_NONE;
  });
}

void ForgetAnticipations() {
  ParkIfEnded();
  const std::unique_ptr<std::vector<Anticipation>> forgotten(std::exchange(anticipations, nullptr));
  for (const Anticipation& each : *forgotten) {
    Interception& interception = Interceptions().at(each.cache);
    interception.is_wasteful |= static_cast<bool>(each.result);
    Py_SETREF(AsLruCache(each.cache).function, Py_NewRef(interception.function.get()));
  }
}

}  // namespace suture
