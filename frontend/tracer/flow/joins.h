// Joins paths where they meet: after a branch, and at the header of a native loop.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/tracer/flow/join_variable.h"

namespace suture {

// A parked path is suspended. The graph ends it with a jump to `label`, which is yet to be placed.
struct Parked {
  Path path;
  int label;
};

// Groups the places that alias each other on every path. Each group shares the join variable of its *leader*.
class SharedSlots {
 public:
  // Forms the groups, and erases the join variables of all places but the leaders.
  void Find(std::map<size_t, JoinVariable>& join_variables, absl::FunctionRef<bool(size_t, size_t)> hold_same);
  int PlaceCount(size_t place) const;
  void Copy(const Places& places) const;
  const std::map<size_t, size_t>& leaders() const { return leaders_; }

 private:
  std::map<size_t, size_t> leaders_;
};

// Places the paths' labels, and continues the trace from their merged state. Returns false if they cannot be merged.
bool Join(Trace& trace, absl::Span<const Parked* const> paths);

// Finds the loop-carried variables of a native loop, whose body is traced once for all turns.
//
// It iterates to a fixed point. Each place is first assumed to keep what it holds on entry, and the body is traced
// again whenever its end shows an assumption to be wrong.
class LoopHeader {
 public:
  using JoinVariables = std::map<size_t, JoinVariable>;  // The key is the number of the place.

  // `counter`, if not null, is an iterator that the loop advances. `earlier` is what a trace of the same loop has
  // found.
  LoopHeader(Trace& trace, Path entry, Object* counter, int64_t typical_turns, const JoinVariables& earlier);

  // Emits the entry edge and the header, and leaves the trace at the start of the body. Returns the `loop` node.
  NodeId Open();
  // Admits the state at the end of the body. It emits the back edge only if the result is kFits, which it is not if
  // the caller knows that the body `must_repeat`.
  JoinVariable::Fit Close(bool must_repeat);

  const JoinVariables& join_variables() const { return join_variables_; }

 private:
  Incoming From(const Path& path) const { return {trace_, path, &entry_, symbols_at_entry_}; }
  JoinVariable& VariableOf(size_t place);
  void DropPollIfBrief();

  Trace& trace_;
  Path entry_;
  Objects at_entry_;  // Each place holds this object on entry.
  int symbols_at_entry_;
  int64_t typical_turns_;
  std::optional<size_t> counter_place_;
  JoinVariables join_variables_;
  SharedSlots shared_;
  int label_ = 0;
  int changed_containers_ = 0;
  int64_t effects_at_header_ = 0;
  NodeId poll_ = 0;
  std::optional<int> counter_symbol_;
};

}  // namespace suture
