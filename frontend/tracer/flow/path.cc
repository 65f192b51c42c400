#include "frontend/tracer/flow/path.h"

#include <algorithm>
#include <utility>

#include "frontend/tracer/flow/dead_locals.h"
#include "frontend/tracer/state/outside_state.h"
#include "ir/support/overloaded.h"

namespace suture {
namespace {

// The structure of an object, apart from what its places hold. Two states of it can be joined only if these match.
struct Anatomy {
  Places places;
  Objects fixed;  // These references cannot have a join variable, so they must be equal.
  std::vector<int64_t> facts;

  void AddPlaces(auto& objects) {
    for (Object*& object : objects) places.push_back(&object);
  }
  // Adds a place in which null means absence. Whether it is present is then part of the structure.
  void AddIfPresent(Object*& place) {
    facts.push_back(place != nullptr ? 1 : 0);
    if (place != nullptr) places.push_back(&place);
  }
  void AddFixed(const Objects& objects) { fixed.insert(fixed.end(), objects.begin(), objects.end()); }
  bool IsLike(const Anatomy& other) const {
    return places.size() == other.places.size() && fixed == other.fixed && facts == other.facts;
  }
};

Anatomy AnatomyOf(Object::Payload& payload, std::vector<Object::Slot>& slots, Object* attributes) {
  Anatomy anatomy{.fixed = {attributes}, .facts = {static_cast<int64_t>(payload.index())}};
  std::visit(Overloaded{
                 [&](Sequence& sequence) {
                   anatomy.AddPlaces(sequence.items);
                   for (const Objects& call : sequence.pending) anatomy.AddFixed(call);
                 },
                 [&](Mapping& mapping) {
                   for (Mapping::Entry& entry : mapping.entries) {
                     anatomy.fixed.push_back(entry.key);
                     anatomy.facts.insert(anatomy.facts.end(), {entry.changed, entry.was_removed});
                     anatomy.AddIfPresent(entry.value);
                   }
                   anatomy.AddFixed(mapping.deferred);
                   anatomy.fixed.push_back(mapping.owner);
                   anatomy.facts.insert(anatomy.facts.end(), {mapping.complete, mapping.changed, mapping.version});
                 },
                 [&](Set& set) {
                   for (const Objects& call : set.pending) anatomy.AddFixed(call);
                 },
                 [&](Cell& cell) { anatomy.AddIfPresent(cell.contents); },
                 [&](Function& function) {
                   for (auto& [name, part] : function.parts) anatomy.places.push_back(&part);
                 },
                 [&](Method& method) { anatomy.places = {&method.function, &method.self}; },
                 [&](Recipe& recipe) { anatomy.AddPlaces(recipe.args); },
                 [&](Iterator& iterator) {
                   anatomy.places = {&iterator.index};
                   anatomy.AddFixed({iterator.source, iterator.container});
                   anatomy.facts.push_back(iterator.exhausted ? 1 : 0);
                 },
                 [&](Generator& generator) {
                   anatomy.facts.push_back(static_cast<int64_t>(generator.state));
                   anatomy.fixed.push_back(generator.frame.function);
                   if (generator.state > Generator::State::kSuspended) return;
                   anatomy.facts.push_back(generator.frame.pc);
                   anatomy.AddPlaces(generator.frame.slots);
                 },
                 [&](Emulation& emulation) { anatomy.fixed.push_back(emulation.implementation); },
                 [&](Choice& choice) { anatomy.AddFixed(choice.alternatives); },
                 [](auto&) {},
             },
             payload);
  for (Object::Slot& slot : slots) {
    anatomy.fixed.push_back(slot.descriptor);
    anatomy.AddIfPresent(slot.value);
  }
  return anatomy;
}

void ForgetChanges(Object& real) {
  real.slots.clear();
  std::visit(Overloaded{[](Set& set) { set.pending.clear(); },
                        []<typename Payload>(Payload& payload) {
                          if constexpr (requires { payload.complete; }) payload = Payload{.complete = false};
                        }},
             real.payload);
}

}  // namespace

Objects ReferentsOf(Object& object) {
  const Anatomy anatomy = AnatomyOf(object.payload, object.slots, object.attributes);
  Objects referents = object.allocator ? object.allocator->args : Objects();
  for (Object** place : anatomy.places) referents.push_back(*place);
  referents.insert(referents.end(), anatomy.fixed.begin(), anatomy.fixed.end());
  std::erase(referents, nullptr);
  return referents;
}

Path::Path(Trace& trace)
    : handled_(trace.handled),
      class_writes_(trace.deferred.class_writes),
      cached_call_counts_(trace.deferred.cached_call_counts),
      facts_(trace.path),
      assumptions_(trace.shapes().assumptions()) {
  Objects reached = {trace.handled};
  for (TracedFrame& frame : trace.frames) {
    UnbindDeadLocals(trace, frame);
    reached.insert(reached.end(), frame.slots.begin(), frame.slots.end());
    reached.insert(reached.end(), {frame.function, frame.generator});
    reached.insert(reached.end(), frame.pinned.begin(), frame.pinned.end());
  }
  frames_ = trace.frames;
  for (const ClassWrite& write : class_writes_) reached.push_back(write.value);
  const auto save = [&](Object* object) {
    if (Generator* generator = object->As<Generator>()) UnbindDeadLocals(trace, generator->frame);
    Save(object);
    const Objects referents = ReferentsOf(*object);
    reached.insert(reached.end(), referents.begin(), referents.end());
    // A Choice can hand on only one array's buffer, so if it has several they are counted twice, as aliased.
    const auto may_hold_array = [](Object* x) {
      return x->is_new &&
             ((x->As<ArrayValue>() != nullptr && !x->As<ArrayValue>()->is_scalar) || x->As<Sequence>() != nullptr ||
              x->As<Mapping>() != nullptr || x->As<Packed>() != nullptr || CarriesArray(x));
    };
    if (object->As<Choice>() != nullptr && std::ranges::count_if(referents, may_hold_array) > 1) {
      reached.insert(reached.end(), referents.begin(), referents.end());
    }
  };
  for (Object* real : trace.objects.real()) {
    if (HasChanged(*real) && real->As<Packed>() == nullptr) save(real);
  }
  std::vector<Storage*> storages;
  for (size_t i = 0; i < reached.size(); ++i) {
    Object* object = reached[i];
    if (object == nullptr || !object->is_new || ++references_[object] > 1) continue;
    if (const ArrayValue* array = object->As<ArrayValue>()) {
      if (!array->is_view && !array->is_scalar) owners_[array->array.storage] = object;
      if (++references_[array->array.storage] == 1) storages.push_back(array->array.storage);
    } else if (!object->is_data()) {
      trace.packer.Open(object);
      save(object);
    }
  }
  trace.arrays().Settle(storages);
}

void Path::Save(Object* object) {
  in_heap_[object] = heap_.size();
  heap_.push_back({object, object->payload, object->slots, object->attributes});
}

void Path::Restore(Trace& trace) const {
  trace.arrays().DropUnsettled();
  for (Object* real : trace.objects.real()) {
    if (HasChanged(*real) && !in_heap_.contains(real)) ForgetChanges(*real);
  }
  for (const State& state : heap_) {
    state.object->payload = state.payload;
    state.object->slots = state.slots;
    if (state.object->is_new) state.object->attributes = state.attributes;
  }
  trace.frames = frames_;
  // If the path had not read the handled exception yet, it is still the outside one.
  trace.handled = handled_ != nullptr ? handled_ : trace.handled_outside;
  trace.deferred.class_writes = class_writes_;
  trace.deferred.cached_call_counts = cached_call_counts_;
  trace.path = facts_;
  trace.shapes().set_assumptions(assumptions_);
  trace.BeginStep();
}

Places Path::places() {
  Places places;
  for (Object*& count : cached_call_counts_) places.push_back(&count);
  for (TracedFrame& frame : frames_) {
    for (Object*& slot : frame.slots) places.push_back(&slot);
  }
  for (State& state : heap_) {
    const Places own = AnatomyOf(state.payload, state.slots, state.attributes).places;
    places.insert(places.end(), own.begin(), own.end());
  }
  return places;
}

std::optional<std::vector<std::optional<Object*>>> Path::Align(const Path& other) const {
  const auto is_real = [](const State& state) { return !state.object->is_new; };
  const bool handles_another = handled_ != other.handled_ && ((handled_ != nullptr && handled_->is_new) ||
                                                              (other.handled_ != nullptr && other.handled_->is_new));
  if (frames_.size() != other.frames_.size() || class_writes_ != other.class_writes_ || handles_another ||
      std::ranges::count_if(heap_, is_real) != std::ranges::count_if(other.heap_, is_real)) {
    return std::nullopt;
  }
  std::vector<std::optional<Object*>> aligned(other.cached_call_counts_.begin(), other.cached_call_counts_.end());
  for (size_t i = 0; i < frames_.size(); ++i) {
    const TracedFrame& theirs = other.frames_[i];
    if (frames_[i].code != theirs.code || frames_[i].function != theirs.function ||
        frames_[i].generator != theirs.generator || frames_[i].slots.size() != theirs.slots.size()) {
      return std::nullopt;
    }
    aligned.insert(aligned.end(), theirs.slots.begin(), theirs.slots.end());
  }
  for (State mine : heap_) {
    const Anatomy anatomy = AnatomyOf(mine.payload, mine.slots, mine.object->is_new ? mine.attributes : nullptr);
    const auto found = other.in_heap_.find(mine.object);
    if (found == other.in_heap_.end()) {
      if (is_real(mine)) return std::nullopt;
      aligned.resize(aligned.size() + anatomy.places.size());
      continue;
    }
    State theirs = other.heap_[found->second];
    const Anatomy their_anatomy =
        AnatomyOf(theirs.payload, theirs.slots, mine.object->is_new ? theirs.attributes : nullptr);
    if (!anatomy.IsLike(their_anatomy)) return std::nullopt;
    for (Object** place : their_anatomy.places) aligned.emplace_back(*place);
  }
  return aligned;
}

Objects Path::Outgrowing(const Path& other) const {
  const auto outgrows = [](State mine, State theirs) {
    const Anatomy a = AnatomyOf(mine.payload, mine.slots, nullptr);
    const Anatomy b = AnatomyOf(theirs.payload, theirs.slots, nullptr);
    return !a.IsLike(b) && a.places.size() + a.fixed.size() >= b.places.size() + b.fixed.size();
  };
  Objects grown;
  for (const State& mine : heap_) {
    const auto theirs = other.in_heap_.find(mine.object);
    if (theirs != other.in_heap_.end() ? outgrows(mine, other.heap_[theirs->second]) : !mine.object->is_new)
      grown.push_back(mine.object);
  }
  return grown;
}

void Path::Absorb(const Path& other) {
  for (const State& state : other.heap_) {
    if (in_heap_.try_emplace(state.object, heap_.size()).second) heap_.push_back(state);
  }
  assumptions_ = ShapeEnv::Common(assumptions_, other.assumptions_);
  if (facts_.snapshot != other.facts_.snapshot) facts_.snapshot.reset();
  std::erase_if(facts_.selections,
                [&](const auto& selection) { return std::ranges::count(other.facts_.selections, selection) == 0; });
  std::erase_if(facts_.loaded, [&](Object* older) { return std::ranges::count(other.facts_.loaded, older) == 0; });
  absl::erase_if(facts_.sizes, [&](const auto& known) {
    const auto theirs = other.facts_.sizes.find(known.first);
    return theirs == other.facts_.sizes.end() || theirs->second != known.second;
  });
}

int Path::CountOf(const void* target) const {
  const auto found = references_.find(target);
  return found != references_.end() ? found->second : 0;
}

Object* Path::OwnerOf(Trace& trace, const Storage& storage) const {
  if (storage.is_outside()) return trace.values.outside_arrays()[storage.outside_id];
  const auto found = owners_.find(&storage);
  return found != owners_.end() ? found->second : nullptr;
}

bool Path::IsUnshared(Object* object, int place_count) const {
  const ArrayValue* array = object->As<ArrayValue>();
  return CountOf(object) == place_count &&
         (array == nullptr || array->array.storage->is_outside() || CountOf(array->array.storage) == 1);
}

}  // namespace suture
