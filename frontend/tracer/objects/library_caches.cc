#include "frontend/tracer/objects/library_caches.h"

#include <algorithm>
#include <vector>

#include "frontend/guards/cached_calls.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/python/lru_cache.h"
#include "frontend/tracer/flow/loop_policy.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"

namespace suture {
namespace {

// Finding `__wrapped__` in its place also confirms the layout.
bool IsCachedByLibrary(const Object* callee) {
  if (callee->is_new || AsObject(callee->type) != Import("functools._lru_cache_wrapper")) return false;
  PyObject* cache = callee->hint.get();
  const Ref attributes = Ref::Checked(PyObject_GenericGetDict(cache, nullptr));
  PyObject* wrapped = PyDict_GetItem(attributes.get(), Intern("__wrapped__"));
  return wrapped == AsLruCache(cache).function && AsLruCache(cache).most_entries != 0 && PyFunction_Check(wrapped) &&
         IsOfLibrary(PyFunction_GET_CODE(wrapped));
}

// Counts the call. The exit makes calls in order, so only a repetition of its function's latest
// call shares an entry, unless the trace may have met the call in another turn or on another path.
void CountCall(Trace& trace, const CachedCall& made) {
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
  Object*& count = trace.deferred.cached_call_counts[index];
  count = trace.objects.Int(*trace.values.AsSize(count) + 1);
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
  Object* call =
      CallReadOnly(trace, callee, arguments, arguments.keywords.empty() ? PackCachedCall : PackCachedCallWithNames);
  if (call == nullptr) return nullptr;
  Object* result = trace.reads.ReadOptional(FindCachedResult, {call}, "$0");
  if (result == nullptr) {
    // The function may do anything, so the interpreter must call it. A region cannot end on one of several paths.
    trace.has_met_cold_cache = true;
    if (trace.is_forked) StopAtError("the first call of a cached function");
    StopSilently();
  }
  CountCall(trace, {callee, call});
  return result;
}

}  // namespace suture
