#include "frontend/tracer/outside_state.h"

namespace suture {

bool HasState(Object& object) {
  if (object.is_new) return false;
  if (object.As<Sequence>() != nullptr) return !PyTuple_Check(object.hint.get());
  const Set* set = object.As<Set>();
  return (set != nullptr && !set->is_private && !PyFrozenSet_Check(object.hint.get())) ||
         object.As<Mapping>() != nullptr || object.As<Cell>() != nullptr || object.slots_were_read ||
         !object.slots.empty();
}

bool HasChanged(Object& object) {
  const auto changed = [](const auto& payload) {
    if constexpr (requires { payload.changed; }) return payload.changed;
    if constexpr (requires { payload.pending; }) return !payload.pending.empty();
    return false;
  };
  return !object.slots.empty() || std::visit(changed, object.payload);
}

}  // namespace suture
