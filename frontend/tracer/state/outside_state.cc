#include "frontend/tracer/state/outside_state.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "frontend/tracer/flow/path.h"

namespace suture {
namespace {

// Returns what the trace has written to a real object. A dict's entries that have only been read are left out.
Objects WrittenTo(Object& real) {
  Objects written;
  if (const Mapping* mapping = real.As<Mapping>()) {
    written = mapping->deferred;
    for (const Mapping::Entry& entry : mapping->entries) {
      if (entry.changed) written.insert(written.end(), {entry.key, entry.value});
    }
  }
  const auto append_calls = [&](const std::vector<Objects>& calls) {
    for (const Objects& call : calls) written.insert(written.end(), call.begin(), call.end());
  };
  if (const Sequence* sequence = real.As<Sequence>()) append_calls(sequence->pending);
  if (const Set* set = real.As<Set>()) append_calls(set->pending);
  if (const Cell* cell = real.As<Cell>()) written.push_back(cell->contents);
  for (const Object::Slot& slot : real.slots) written.insert(written.end(), {slot.descriptor, slot.value});
  return written;
}

// Appends what the object certainly holds. That excludes weak references, the alternatives of a Choice, and writes that
// a later one may undo.
void AddSurelyHeld(Object& object, Objects& held) {
  if (const Mapping* mapping = object.As<Mapping>(); mapping != nullptr && mapping->deferred.empty()) {
    for (const Mapping::Entry& entry : mapping->entries) held.push_back(entry.key != nullptr ? entry.value : nullptr);
  }
  if (const Sequence* sequence = object.As<Sequence>(); sequence != nullptr && object.is_new)
    held.insert(held.end(), sequence->items.begin(), sequence->items.end());
  if (const Cell* cell = object.As<Cell>()) held.push_back(cell->contents);
  if (const Method* method = object.As<Method>()) held.push_back(method->self);
  for (const Object::Slot& slot : object.slots) held.push_back(slot.value);
  held.push_back(object.attributes);
}

}  // namespace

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

bool ChangesObjects(Trace& trace) {
  if (!trace.deferred.class_writes.empty()) return true;
  const auto is_changed = [](Object& object) { return HasState(object) && HasChanged(object); };
  if (!trace.handles.are_used()) return std::ranges::any_of(trace.objects.all(), is_changed);
  // The constants that change are modes. They belong to the thread, and operators on handles set them as they run.
  return std::ranges::any_of(trace.objects.real(),
                             [&](Object* real) { return !real->is_constant() && is_changed(*real); });
}

bool CanRestart(Trace& trace) {
  return trace.exits.can_restart() && std::ranges::none_of(trace.arrays().inputs(), &Storage::written);
}

Objects StoredOutside(Trace& trace) {
  Objects reached;
  for (Object* real : trace.objects.real()) {
    if (real->is_constant() || !HasChanged(*real)) continue;
    const Objects written = WrittenTo(*real);
    reached.insert(reached.end(), written.begin(), written.end());
  }
  for (const ClassWrite& write : trace.deferred.class_writes) reached.push_back(write.value);
  // A new object escapes once it has been stored in a real one.
  return WithNewReferents(std::move(reached));
}

Objects WithNewReferents(Objects reached) {
  absl::flat_hash_set<Object*> opened;
  for (size_t i = 0; i < reached.size(); ++i) {
    if (reached[i] == nullptr || !reached[i]->is_new || !opened.insert(reached[i]).second) continue;
    const Objects referents = ReferentsOf(*reached[i]);
    reached.insert(reached.end(), referents.begin(), referents.end());
  }
  return reached;
}

Objects HeldByNewObjects(Trace& trace) {
  Objects reached;
  for (const TracedFrame& frame : trace.frames) reached.insert(reached.end(), frame.slots.begin(), frame.slots.end());
  for (Object* real : trace.objects.real()) {
    if (!real->is_constant() && HasChanged(*real)) AddSurelyHeld(*real, reached);
  }
  const size_t first_held = reached.size();
  absl::flat_hash_set<Object*> opened;
  for (size_t i = 0; i < reached.size(); ++i) {
    if (reached[i] != nullptr && reached[i]->is_new && opened.insert(reached[i]).second)
      AddSurelyHeld(*reached[i], reached);
  }
  return {reached.begin() + static_cast<ptrdiff_t>(first_held), reached.end()};
}

size_t DigestOfWrites(Trace& trace) {
  std::vector<NodeId> array_contents;
  for (Object* outside : trace.values.outside_arrays()) {
    const ArrayValue* array = outside->As<ArrayValue>();
    if (array == nullptr || array->is_tensor() || !array->array.storage->written) continue;
    // If only memory has the contents, any later node may have been a write.
    const std::optional<Value>& contents = array->array.storage->contents;
    array_contents.push_back(contents ? contents->id() : trace.builder().graph().size());
  }
  return absl::HashOf(StoredOutside(trace), array_contents);
}

}  // namespace suture
