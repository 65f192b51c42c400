#include "frontend/tracer/library_caches.h"

#include <algorithm>

#include "frontend/interpreter/natives.h"
#include "frontend/tracer/protocols.h"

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

// A miss takes one off the hits too, since the program's own call will then be a hit in place of that miss.
template <Operation kCall>
PyObject* CallWithoutCounting(PyObject* const* operands, size_t count) {
  PyObject* result = NativeOf(kCall)(operands, count);
  AsCache(operands[0]).hits -= result != nullptr ? 1 : 0;
  return result;
}

}  // namespace

Object* CallLibraryCache(Trace& trace, Object* callee, const Arguments& arguments) {
  const auto is_plain = [&](Object* x) {
    return trace.IsPure(x) || (!x->is_new && IsInstance(trace, x, &PyType_Type));
  };
  if (!IsCachedByLibrary(callee) || !std::ranges::all_of(arguments.positional, is_plain) ||
      !std::ranges::all_of(arguments.keywords, is_plain, &Arguments::Keyword::value))
    return nullptr;
  trace.Fix(callee);
  // Only the graph knows how often a native loop or branch comes here, so there the guard's own call is what counts.
  if (trace.is_forked) return CallReadOnly(trace, callee, arguments);
  Object* result = CallReadOnly(trace, callee, arguments,
                                arguments.keywords.empty() ? CallWithoutCounting<Operation::kCall>
                                                           : CallWithoutCounting<Operation::kCallWithNames>);
  if (result == nullptr) return nullptr;
  const auto known = std::ranges::find(trace.cache_hits, callee, &Trace::CacheHits::function);
  ++(known != trace.cache_hits.end() ? *known : trace.cache_hits.emplace_back(Trace::CacheHits{callee})).count;
  return result;
}

PyObject* AddCacheHits(PyObject* const* operands, size_t /*count*/) {
  AsCache(operands[0]).hits += PyLong_AsSsize_t(operands[1]);
  Py_RETURN_NONE;
}

}  // namespace suture
