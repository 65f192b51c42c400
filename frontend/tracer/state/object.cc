#include "frontend/tracer/state/object.h"

#include "frontend/python/numpy_api.h"

namespace suture {

Arguments Arguments::WithFirst(Object* first) const {
  Arguments longer = *this;
  longer.positional.insert(longer.positional.begin(), first);
  return longer;
}

Arguments Arguments::WithoutFirst() const { return {{positional.begin() + 1, positional.end()}, keywords}; }

}  // namespace suture
