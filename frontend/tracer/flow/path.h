// The state of the trace on one path, put aside so that another can be traced.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "frontend/tracer/state/trace.h"

namespace suture {

// A place holds an object: it is a slot of a frame, an item of a list, an attribute, and so on.
using Places = std::vector<Object**>;

class Path {
 public:
  // Drops the locals that will not be read again, and leaves the contents of all arrays in memory.
  explicit Path(Trace& trace);

  void Restore(Trace& trace) const;
  const std::vector<TracedFrame>& frames() const { return frames_; }
  PathFacts& facts() { return facts_; }
  Assumptions& assumptions() { return assumptions_; }

  // Always in the same order.
  Places places();
  Object** IndexOf(Object* iterator) { return &std::get<Iterator>(heap_[in_heap_.at(iterator)].payload).index; }
  // What `other` has in each of those places, or nothing where it cannot reach one. No result if the two paths differ
  // in more than that, as when a list has grown on one.
  std::optional<std::vector<std::optional<Object*>>> Align(const Path& other) const;
  // Takes over the objects that only `other` can reach, and keeps only the facts that hold on both.
  void Absorb(const Path& other);

  bool Reaches(const Object* object) const { return references_.contains(object); }
  // Whether no more than `holders` places lead to the object, and nothing else to the memory of an array.
  bool IsUnshared(Object* object, int holders) const;

 private:
  // What may change in an object.
  struct State {
    Object* object;
    Object::Payload payload;
    std::vector<Object::Slot> slots;
    Object* attributes;
  };

  void Save(Object* object);

  std::vector<TracedFrame> frames_;
  std::vector<State> heap_;  // The new objects that can be reached, and the real ones that have been changed.
  absl::flat_hash_map<const Object*, size_t> in_heap_;
  absl::flat_hash_map<const void*, int> references_;  // To each new object and storage.
  Object* handled_;
  std::vector<ClassWrite> class_writes_;
  Objects cached_call_counts_;
  PathFacts facts_;
  Assumptions assumptions_;
};

// The objects that an object refers to.
Objects ReferentsOf(Object& object);

}  // namespace suture
