// The effects of a region that belong to no single object, and which therefore wait here for its exit.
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
  // The trace has called these cached functions of libraries. The count of each one's calls is an int that depends on
  // the path. Counts at the end may belong to functions that an earlier trace has met, and this one has not yet.
  Objects cached_functions;
  Objects cached_call_counts;
  std::vector<TakenLock> locks;  // A lock stays in the list when it is released.
};

}  // namespace suture
