#include "frontend/tracer/objects/library_caches.h"

#include <algorithm>
#include <vector>

#include "frontend/bytecode/control_flow.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/interpreter/natives.h"
#include "frontend/python/containers.h"
#include "frontend/python/lru_cache.h"
#include "frontend/tracer/flow/loop_policy.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"

namespace suture {
namespace {

// A cache calls this in place of its function once a call has been anticipated. `self` holds the cache and the
// function.
PyObject* TakeAnticipatedResult(PyObject* self, PyObject* positional, PyObject* keywords) {
  return AtPythonBoundary([&] {
    PyObject* cache = ItemsOf(self)[0];
    const Ref name = Ref::Checked(PyTuple_Pack(2, cache, AsLruCache(cache).KeyOf(positional, keywords).get()));
    Ref result =
        Ref::Borrow(anticipated_results != nullptr ? PyDict_GetItem(anticipated_results, name.get()) : nullptr);
    if (!result) return PyObject_Call(ItemsOf(self)[1], positional, keywords);
    return PyDict_DelItem(anticipated_results, name.get()) < 0 ? nullptr : result.release();
  });
}

PyMethodDef taker_of_results{"take_anticipated_result", _PyCFunction_CAST(TakeAnticipatedResult),
                             METH_VARARGS | METH_KEYWORDS, nullptr};

PyObject* FunctionOfCache(PyObject* cache) {
  PyObject* function = AsLruCache(cache).function;
  const bool is_taker = PyCFunction_Check(function) && PyCFunction_GET_FUNCTION(function) == taker_of_results.ml_meth;
  return is_taker ? ItemsOf(PyCFunction_GET_SELF(function))[1] : function;
}

// The guards hold a call as a tuple with these items.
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

// The operands are those of Operation::kCall, or of Operation::kCallWithNames.
template <bool kHasNames>
PyObject* PackCall(PyObject* const* operands, size_t count) {
  return AtPythonBoundary([&] {
    const absl::Span<PyObject* const> names = kHasNames ? ItemsOf(operands[--count]) : absl::Span<PyObject* const>();
    const absl::Span<PyObject* const> values(operands + 1, count - 1);
    const Ref positional = TupleOf(values.first(values.size() - names.size()), Ref::Borrow);
    const Ref keywords = Ref::Checked(PyDict_New());
    for (size_t i = 0; i < names.size(); ++i) {
      if (PyDict_SetItem(keywords.get(), names[i], values.last(names.size())[i]) < 0) throw PythonError();
    }
    const Ref key = AsLruCache(operands[0]).KeyOf(positional.get(), keywords.get());
    return PyTuple_Pack(4, operands[0], positional.get(), keywords.get(), key.get());
  });
}

// Returns null, with no error, if the cache has no entry for the call.
PyObject* FindCachedResult(PyObject* const* operands, size_t /*count*/) {
  const PackedCall call = PackedCall::Of(operands[0]);
  return Py_XNewRef(AsLruCache(call.cache).Peek(call.key));
}

PyObject* Anticipate(const PackedCall& call) {
  const Ref name = Ref::Checked(PyTuple_Pack(2, call.cache, call.key));
  if (PyObject* known = anticipated_results != nullptr ? PyDict_GetItem(anticipated_results, name.get()) : nullptr)
    return Py_NewRef(known);
  Ref result = Ref::Checked(PyObject_Call(FunctionOfCache(call.cache), call.positional, call.keywords));
  if (PyObject*& function = AsLruCache(call.cache).function; function == FunctionOfCache(call.cache)) {
    const Ref self = Ref::Checked(PyTuple_Pack(2, call.cache, function));
    Py_SETREF(function, Ref::Checked(PyCFunction_New(&taker_of_results, self.get())).release());
  }
  if (anticipated_results == nullptr) anticipated_results = Ref::Checked(PyDict_New()).release();
  return PyDict_SetItem(anticipated_results, name.get(), result.get()) < 0 ? nullptr : result.release();
}

PyObject* FindOrAnticipate(PyObject* const* operands, size_t count) {
  PyObject* result = FindCachedResult(operands, count);
  if (result != nullptr || PyErr_Occurred() != nullptr) return result;
  return AtPythonBoundary([&] { return Anticipate(PackedCall::Of(operands[0])); });
}

// Finding `__wrapped__` in its place also confirms the layout.
bool IsCachedByLibrary(const Object* callee) {
  if (callee->is_new || AsObject(callee->type) != Import("functools._lru_cache_wrapper")) return false;
  PyObject* cache = callee->hint.get();
  const Ref attributes = Ref::Checked(PyObject_GenericGetDict(cache, nullptr));
  PyObject* wrapped = PyDict_GetItem(attributes.get(), Intern("__wrapped__"));
  return wrapped == FunctionOfCache(cache) && AsLruCache(cache).most_entries != 0 && PyFunction_Check(wrapped) &&
         IsOfLibrary(PyFunction_GET_CODE(wrapped));
}

// Returns the place of the call's count. The exit makes calls in order, so only a repetition of its function's latest
// call shares a place, unless the trace may have met the call in another turn or on another path.
Object*& CountOf(Trace& trace, const CachedCall& made) {
  std::vector<CachedCall>& calls = trace.deferred.cached_calls;
  const auto latest = std::find_if(calls.rbegin(), calls.rend(), [&](const CachedCall& earlier) {
    return trace.is_forked ? earlier.call == made.call : earlier.function == made.function;
  });
  const size_t index = latest != calls.rend() && latest->call == made.call ? calls.rend() - latest - 1 : calls.size();
  if (index == calls.size()) calls.push_back(made);
  // The paths of a native loop or branch must all have the same places, so one cannot be added on a path.
  if (index == trace.deferred.cached_call_counts.size()) {
    trace.recorder().profile().cached_call_count() = index + 1;
    if (trace.is_forked) throw Retrace{};
    trace.deferred.cached_call_counts.push_back(trace.objects.Int(0));
  }
  return trace.deferred.cached_call_counts[index];
}

}  // namespace

Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments) {
  const auto is_plain = [&](Object* x) {
    return trace.folder.IsPure(x) || (!x->is_new && IsInstance(trace, x, &PyType_Type));
  };
  if (!IsCachedByLibrary(callee) || !std::ranges::all_of(arguments.positional, is_plain) ||
      !std::ranges::all_of(arguments.keywords, is_plain, &Arguments::Keyword::value))
    return nullptr;
  PyObject* function = FunctionOfCache(Fix(trace, callee));
  Object* call = CallReadOnly(trace, callee, arguments, arguments.keywords.empty() ? PackCall<false> : PackCall<true>);
  if (call == nullptr) return nullptr;
  // A function that returns nothing is there for its effect, such as a warning that is given once. So it must not be
  // anticipated on a path that may not be taken.
  if (trace.is_forked && ReturnsOnlyNone(*Decode(PyFunction_GET_CODE(function))) &&
      trace.reads.ReadOptional(FindCachedResult, {call}, "$0") == nullptr)
    Fail("the first call of a cached function");
  Object*& count = CountOf(trace, {callee, call});
  count = trace.objects.Int(*trace.values.AsSize(count) + 1);
  return trace.reads.Read(FindOrAnticipate, {call}, "$0");
}

PyObject* MakeCachedCall(PyObject* const* operands, size_t /*count*/) {
  const PackedCall call = PackedCall::Of(operands[0]);
  const Py_ssize_t calls = PyLong_AsSsize_t(operands[1]);
  if (calls == 0) Py_RETURN_NONE;
  LruCache& cache = AsLruCache(call.cache);
  if (Ref::Steal(PyObject_Call(call.cache, call.positional, call.keywords))) {
    cache.hits += calls - 1;
    Py_RETURN_NONE;
  }
  // The guards have met this error too, and the region has handled it.
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) return nullptr;
  PyErr_Clear();
  cache.misses += calls - 1;
  Py_RETURN_NONE;
}

}  // namespace suture
