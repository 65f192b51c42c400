#include "frontend/tracer/outside_state.h"

#include <algorithm>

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

bool IsUpdatedInPlace(Object& object) {
  const auto is_counted = [](const Object* value) {
    return value == nullptr ||
           (value->hint && (PyLong_CheckExact(value->hint.get()) || PyFloat_CheckExact(value->hint.get())));
  };
  const auto removes_or_counts = [&](const Objects& call) {
    const std::string name = ToUtf8(PyDescr_NAME(call[0]->hint.get()));
    return name == "__setitem__" ? is_counted(call.back()) : !name.starts_with("append");
  };
  if (const Sequence* sequence = object.As<Sequence>();
      sequence != nullptr && std::ranges::any_of(sequence->pending, removes_or_counts))
    return true;
  if (const Cell* cell = object.As<Cell>()) return cell->changed && is_counted(cell->contents);
  if (const Set* set = object.As<Set>()) return !set->pending.empty();
  if (const Mapping* mapping = object.As<Mapping>()) {
    for (size_t i = 1; i < mapping->deferred.size(); i += 2) {
      if (is_counted(mapping->deferred[i])) return true;
    }
    return std::ranges::any_of(mapping->entries,
                               [&](const Mapping::Entry& entry) { return entry.changed && is_counted(entry.value); });
  }
  return std::ranges::any_of(object.slots, is_counted, &Object::Slot::value);
}

}  // namespace suture
