// Holds the side effects that belong to no single traced object until the region's exit applies them.
#pragma once

#include <vector>

#include "frontend/tracer/state/object.h"

namespace suture {

struct ClassWrite {
  Object* cls;
  Object* name;
  Object* value;

  bool operator==(const ClassWrite&) const = default;
};

// A CachedCall is a call of a library's `lru_cache` function (see library_caches.h).
struct CachedCall {
  Object* function;
  Object* call;  // This real object holds the function and its arguments.
};

struct TakenLock {
  Object* object;
  bool is_held = false;
};

struct DeferredEffects {
  std::vector<ClassWrite> class_writes;
  std::vector<CachedCall> cached_calls;
  // This says how often each of them has been made. Each count is a traced int, since it depends on the path. Extra
  // counts at the end are for calls that only an earlier trace has met so far.
  Objects cached_call_counts;
  std::vector<TakenLock> locks;  // A lock stays in the list when it is released.
};

}  // namespace suture
