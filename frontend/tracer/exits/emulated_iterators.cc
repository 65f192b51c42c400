#include "frontend/tracer/exits/emulated_iterators.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "frontend/bytecode/control_flow.h"
#include "frontend/tracer/flow/path.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture {
namespace {

// A comprehension has its iterator in a variable called `.0`.
void AddVariables(const Frame<Object*>& frame, Objects& reached) {
  if (frame.code == nullptr || frame.code->is_hidden) return;
  for (int local = 0; local < frame.code->local_count() && local < std::ssize(frame.slots); ++local) {
    if (PyUnicode_READ_CHAR(frame.code->local_names[local].get(), 0) != '.') reached.push_back(frame.slots[local]);
  }
}

// An iterator on the stack belongs to a `for` if it has started or is about to. Any other is an operand.
void AddOperands(const TracedFrame& frame, Objects& reached) {
  if (frame.code->is_hidden) return;
  const size_t end = frame.slots.size() - (IsFor(*frame.code, frame.pc) ? frame.instruction().arg : 0);
  for (size_t at = frame.code->local_count(); at < end; ++at) {
    Object* slot = frame.slots[at];
    if (slot == nullptr || IsDictIterator(slot) || slot->As<Iterator>() != nullptr) continue;
    if (!IsEmulatedByGenerator(slot) ||
        slot->As<Emulation>()->implementation->As<Generator>()->state == Generator::State::kCreated)
      reached.push_back(slot);
  }
}

}  // namespace

bool IsEmulatedByGenerator(Object* object) {
  const Emulation* emulation = object->As<Emulation>();
  return emulation != nullptr && emulation->implementation->As<Generator>() != nullptr;
}

std::optional<Objects> ArgumentsOfBuiltin(Object* object) {
  if (!IsEmulatedByGenerator(object) || (object->type != &PyEnum_Type && object->type != &PyZip_Type))
    return std::nullopt;
  const Generator& generator = *object->As<Emulation>()->implementation->As<Generator>();
  if (generator.state > Generator::State::kSuspended) return std::nullopt;
  Object* first = generator.frame.slots[0];
  Object* second = generator.frame.slots[1];
  // The builtin calls `iter` on its sources, which must not run the program's code.
  const auto is_builtin = [](Object* source) {
    const Iterator* position = source->As<Iterator>();
    return position != nullptr ? !position->exhausted && !source->only_cpython_can_build
                               : ArgumentsOfBuiltin(source).has_value();
  };
  if (object->type == &PyEnum_Type) return is_builtin(second) ? std::optional(Objects{second, first}) : std::nullopt;
  const Sequence* sources = first->As<Sequence>();
  const bool is_plain = sources != nullptr && second->hint.get() == Py_False && second->is_fixed;
  return is_plain && std::ranges::all_of(sources->items, is_builtin) ? std::optional(sources->items) : std::nullopt;
}

bool IsDictIterator(Object* object) {
  const Iterator* position = object->As<Iterator>();
  return position != nullptr && position->yields != Iterator::Yields::kItems;
}

std::optional<int64_t> ItemsGiven(const Iterator& position) {
  const Mapping& mapping = *position.source->As<Mapping>();
  if (!position.index->is_fixed || !mapping.complete || !mapping.deferred.empty() ||
      mapping.version != position.version)
    return std::nullopt;
  const int64_t index = position.exhausted ? INT64_MAX : PyLong_AsLongLong(position.index->hint.get());
  const auto end = mapping.entries.begin() + std::min<int64_t>(index, std::ssize(mapping.entries));
  return std::count_if(mapping.entries.begin(), end,
                       [](const Mapping::Entry& entry) { return entry.key != nullptr && entry.value != nullptr; });
}

Object* FindExposedIterator(Trace& trace) {
  Objects reached;
  for (const TracedFrame& frame : trace.frames) {
    AddVariables(frame, reached);
    AddOperands(frame, reached);
  }
  for (const ClassWrite& write : trace.deferred.class_writes) reached.push_back(write.value);
  for (Object* real : trace.objects.real()) {
    if (HasChanged(*real)) reached.push_back(real);
  }
  absl::flat_hash_set<Object*> seen = {nullptr};
  for (size_t i = 0; i < reached.size(); ++i) {
    Object* object = reached[i];
    if (!seen.insert(object).second) continue;
    if (ArgumentsOfBuiltin(object)) continue;
    if (IsEmulatedByGenerator(object) || IsDictIterator(object)) return object;
    if (const Generator* generator = object->As<Generator>()) {
      AddVariables(generator->frame, reached);
    } else if (object->is_new || HasChanged(*object)) {
      const Objects referents = ReferentsOf(*object);
      reached.insert(reached.end(), referents.begin(), referents.end());
    }
  }
  return nullptr;
}

bool MakesEmulation(const Code& code) {
  return code.is_hidden && code.object && PySequence_Contains(code.code()->co_names, Intern("emulating")) == 1;
}

}  // namespace suture
