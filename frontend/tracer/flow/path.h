// Saves the state of the trace on one path, so that another can be traced.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "frontend/tracer/state/trace.h"

namespace suture {

// A *place* is a location that holds an object: a slot of a frame, an item of a list, an attribute, and so on.
using Places = std::vector<Object**>;

class Path {
 public:
  // Saves the current path. It first unbinds dead locals and stores the contents of all arrays to memory.
  explicit Path(Trace& trace);

  void Restore(Trace& trace) const;
  const std::vector<TracedFrame>& frames() const { return frames_; }
  PathFacts& facts() { return facts_; }
  Assumptions& assumptions() { return assumptions_; }

  // Returns all places of the path, always in the same order.
  Places places();
  Object** IndexOf(Object* iterator) { return &std::get<Iterator>(heap_[in_heap_.at(iterator)].payload).index; }
  // Returns what `other` holds in each of those places, with nullopt for a place that it cannot reach. The whole result
  // is nullopt if the paths differ in structure, as when a list has grown on one of them.
  std::optional<std::vector<std::optional<Object*>>> Align(const Path& other) const;
  // Returns the objects whose structure differs on the other path, and that hold no less on this one.
  Objects Outgrowing(const Path& other) const;
  // Takes over the objects that only `other` can reach, and keeps only the facts that hold on both.
  void Absorb(const Path& other);

  // Counts the references to a new object, or the arrays that have a storage.
  int CountOf(const void* target) const;
  bool Reaches(const void* target) const { return references_.contains(target); }
  // Returns the array that is the whole storage, or null if the path has only views of it.
  Object* OwnerOf(Trace& trace, const Storage& storage) const;
  // Returns whether exactly `place_count` places refer to the object, and no other array aliases its new storage.
  bool IsUnshared(Object* object, int place_count) const;

 private:
  // A State is the mutable part of an object.
  struct State {
    Object* object;
    Object::Payload payload;
    std::vector<Object::Slot> slots;
    Object* attributes;
  };

  void Save(Object* object);

  std::vector<TracedFrame> frames_;
  std::vector<State> heap_;  // This has the reachable new objects, and the real ones that have been changed.
  absl::flat_hash_map<const Object*, size_t> in_heap_;
  absl::flat_hash_map<const void*, int> references_;  // This counts the references to each new object and storage.
  absl::flat_hash_map<const Storage*, Object*> owners_;
  Object* handled_;
  std::vector<ClassWrite> class_writes_;
  Objects cached_call_counts_;
  PathFacts facts_;
  Assumptions assumptions_;
};

// Returns the objects that an object refers to directly.
Objects ReferentsOf(Object& object);

}  // namespace suture
