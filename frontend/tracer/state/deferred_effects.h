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

struct TakenLock {
  Object* object;
  bool is_held = false;
};

struct DeferredEffects {
  std::vector<ClassWrite> class_writes;
  // The trace has called these `lru_cache` functions of libraries (see library_caches.h). Each count is a traced int,
  // since it depends on the path. Extra counts at the end are for functions that only an earlier trace has met so far.
  Objects cached_functions;
  Objects cached_call_counts;
  std::vector<TakenLock> locks;  // A lock stays in the list when it is released.
};

}  // namespace suture
