#include "frontend/tracer/objects/library_caches.h"

#include <algorithm>
#include <vector>

#include "frontend/bytecode/control_flow.h"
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
  return wrapped == FunctionOfCache(cache) && AsLruCache(cache).most_entries != 0 && PyFunction_Check(wrapped) &&
         IsOfLibrary(PyFunction_GET_CODE(wrapped));
}

// Counts the call, and returns its entry. The exit makes calls in order, so only a repetition of its function's latest
// call shares an entry, unless the trace may have met the call in another turn or on another path.
CachedCall& CountCall(Trace& trace, const CachedCall& made) {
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
  return calls[index];
}

// Returns whether the call has no entry and must not be anticipated, so that the interpreter has to make it.
bool NeedsInterpreter(Trace& trace, PyObject* function, Object* call) {
  // A function that returns nothing is there for its effect, such as a warning that is given once.
  if (ReturnsOnlyNone(*Decode(PyFunction_GET_CODE(function))))
    return trace.folder.IsTrue(trace.reads.Read(LacksEntry, {call}, "($0 is not cached)"));
  // On a path that is seldom taken, the function would be run in vain in every call.
  return trace.is_forked && trace.folder.IsTrue(trace.reads.Read(LacksEntryAndIsWasteful, {call},
                                                                 "($0 is not cached, and seldom reached)"));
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
  Object* call =
      CallReadOnly(trace, callee, arguments, arguments.keywords.empty() ? PackCachedCall : PackCachedCallWithNames);
  if (call == nullptr) return nullptr;
  if (NeedsInterpreter(trace, function, call)) {
    if (trace.is_forked) Fail("the first call of a cached function");
    StopSilently();
  }
  // The call counts even if it raises.
  CachedCall& counted = CountCall(trace, {callee, call});
  return counted.result = trace.reads.Read(FindOrAnticipate, {call}, "$0");
}

}  // namespace suture
