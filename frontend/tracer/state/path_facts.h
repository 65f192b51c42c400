// Holds the facts of the path being traced, other than its objects and the assumptions of the ShapeEnv.
#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/tracer/state/object.h"

namespace suture {

struct Selection;

// A snapshot is a side exit that later checks can share, until something that it describes is overwritten. `kept` lists
// the values of the graph that the exit needs.
struct Snapshot {
  int exit;
  std::vector<NodeId> kept;
  NodeId taken_at;
  mutable NodeId valid_until;  // No node before this one changes what it describes.
};

struct PathFacts {
  std::shared_ptr<const Snapshot> snapshot;    // This is the latest one.
  absl::flat_hash_map<Object*, SymInt> sizes;  // The values of these NumPy integers have been bound to symbols.
  std::vector<bool> answers;                   // The forks of the current instruction have had these answers.
  std::vector<std::shared_ptr<const Selection>> selections;  // The elements of these masks have been counted.
  Objects loaded;  // These older containers have been copied into the graph's memory.
};

}  // namespace suture
