#include "frontend/tracer/objects/library_caches.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/interpreter/natives.h"
#include "frontend/tracer/flow/loop_policy.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"

namespace suture {
namespace {

// This is how CPython's `lru_cache_object` starts. No header declares it.
struct LruCache {
  PyObject head;
  void* root_link[5];
  void* wrapper;
  int is_typed;
  PyObject* entries;
  Py_ssize_t hits;
  PyObject* function;
  Py_ssize_t most_entries;
  Py_ssize_t misses;
};

LruCache& AsCache(PyObject* object) { return *reinterpret_cast<LruCache*>(object); }

// Finding `__wrapped__` in its place also confirms the layout.
bool IsCachedByLibrary(const Object* callee) {
  if (callee->is_new || AsObject(callee->type) != Import("functools._lru_cache_wrapper")) return false;
  const LruCache& cache = AsCache(callee->hint.get());
  const Ref attributes = Ref::Checked(PyObject_GenericGetDict(callee->hint.get(), nullptr));
  PyObject* wrapped = PyDict_GetItem(attributes.get(), Intern("__wrapped__"));
  return wrapped != nullptr && wrapped == cache.function && cache.most_entries != 0 && PyFunction_Check(wrapped) &&
         IsOfLibrary(PyFunction_GET_CODE(wrapped));
}

// Counts the misses that the guards have caused in a cache. They are added to it once the program has made the calls.
Py_ssize_t& UncountedMisses(const LruCache& cache) {
  static auto* const counts = new absl::flat_hash_map<const LruCache*, Py_ssize_t>;
  return (*counts)[&cache];
}

template <Operation kCall>
PyObject* CallWithoutCounting(PyObject* const* operands, size_t count) {
  LruCache& cache = AsCache(operands[0]);
  const Py_ssize_t misses = cache.misses;
  const Py_ssize_t hits = cache.hits;
  const bool was_empty = PyDict_GET_SIZE(cache.entries) == 0;  // `cache_clear` forgets the uncounted misses too.
  PyObject* result = NativeOf(kCall)(operands, count);
  if (cache.misses > misses) {
    --cache.misses;
    UncountedMisses(cache) = (was_empty ? 0 : UncountedMisses(cache)) + (result != nullptr ? 1 : 0);
  } else if (cache.hits > hits) {
    --cache.hits;
  }
  return result;
}

// The paths of a native loop or branch must all have the same places, so a count cannot be added on one of them.
Object*& CountOf(Trace& trace, Object* function) {
  Objects& functions = trace.deferred.cached_functions;
  const size_t index = std::ranges::find(functions, function) - functions.begin();
  if (index == functions.size()) functions.push_back(function);
  if (index == trace.deferred.cached_call_counts.size()) {
    trace.recorder().profile().cached_function_count() = index + 1;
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
  Fix(trace, callee);
  const Native call = arguments.keywords.empty() ? CallWithoutCounting<Operation::kCall>
                                                 : CallWithoutCounting<Operation::kCallWithNames>;
  Object* result = CallReadOnly(trace, callee, arguments, call);
  if (result == nullptr) return nullptr;
  Object*& count = CountOf(trace, callee);
  count = trace.objects.Int(*trace.values.AsSize(count) + 1);
  return result;
}

PyObject* CountCachedCalls(PyObject* const* operands, size_t /*count*/) {
  LruCache& cache = AsCache(operands[0]);
  const Py_ssize_t calls = PyLong_AsSsize_t(operands[1]);
  Py_ssize_t& uncounted = UncountedMisses(cache);
  const Py_ssize_t misses = std::min(calls, uncounted);
  uncounted -= misses;
  cache.misses += misses;
  cache.hits += calls - misses;
  Py_RETURN_NONE;
}

}  // namespace suture
