// Where paths meet: after a branch, and at the header of a native loop.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/tracer/flow/join_variable.h"

namespace suture {

// A path that the graph has left by a jump to `label`, which is yet to be placed.
struct Parked {
  Path path;
  int label;
};

// Places that hold the same object as another on every path, and so share its join variable.
class SharedSlots {
 public:
  // Leaves one join variable for each group.
  void Find(std::map<size_t, JoinVariable>& join_variables, absl::FunctionRef<bool(size_t, size_t)> hold_same);
  int Holders(size_t place) const;
  void Copy(const Places& places) const;
  const std::map<size_t, size_t>& leaders() const { return leaders_; }

 private:
  std::map<size_t, size_t> leaders_;
};

// Places the labels, and makes the trace go on from all the paths at once. False if they differ too much.
bool Join(Trace& trace, absl::Span<const Parked* const> paths);

// A loop's body is traced once, for any turn. Which places change from turn to turn is found by trying: a place starts
// as what it holds on entry, and when the end of the body shows that to be wrong the body is traced again.
class LoopHeader {
 public:
  using JoinVariables = std::map<size_t, JoinVariable>;  // By the number of the place.

  // `counter`, if not null, is an iterator that the loop advances. `earlier` is what a trace of the same loop has
  // found.
  LoopHeader(Trace& trace, Path entry, Object* counter, int64_t typical_turns, const JoinVariables& earlier);

  // Adds the edge from the entry and the header, and leaves the trace at the start of the body.
  void Open();
  // At the end of the body. Only if all fits does it add the jump back.
  JoinVariable::Fit Close();

  const JoinVariables& join_variables() const { return join_variables_; }

 private:
  Source From(const Path& path) const { return {trace_, path, &entry_, symbols_at_entry_}; }
  JoinVariable& VariableOf(size_t place);
  void DropPollIfBrief();

  Trace& trace_;
  Path entry_;
  Objects at_entry_;  // In each place.
  int symbols_at_entry_;
  int64_t typical_turns_;
  std::optional<size_t> counter_place_;
  JoinVariables join_variables_;
  SharedSlots shared_;
  int label_ = 0;
  int64_t effects_at_header_ = 0;
  NodeId poll_ = 0;
  std::optional<int> counter_symbol_;
};

}  // namespace suture
