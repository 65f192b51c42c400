// Decides which loops are *rolled* into native loops rather than unrolled, and where a branch on data may fork the
// trace rather than break the graph.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

enum class Unrolling : uint8_t { kNever, kWithinBudget, kAlways };

// A CallPath identifies a point in inlined code by the current instruction of each frame, outermost first.
using CallPath = std::vector<const CodeInstruction*>;

// A LoopPlan holds the decisions that earlier traces of the same region have reached.
struct LoopPlan {
  // These loops are rolled, though nothing at their start shows that they are long.
  absl::flat_hash_set<CallPath> rolled;
  absl::flat_hash_set<CallPath> unrolled;  // These are unrolled, since later code needs their results at trace time.
  bool resumes_loop = false;               // See TraceRequest.
};

class LoopPolicy {
 public:
  LoopPolicy(Trace& trace, LoopPlan& plan, Unrolling unrolling) : trace_(trace), plan_(plan), unrolling_(unrolling) {}

  // Returns the call path of the outermost `depth` frames, with the last of them at instruction `pc`.
  CallPath CallPathAt(size_t depth, int pc) const;
  CallPath Here() const { return CallPathAt(trace_.frames.size(), trace_.frames.back().pc); }

  struct Count {
    Object* iterator = nullptr;  // The iterator is set if the loop goes straight through a range or an array.
    std::optional<SymInt> turns;
  };
  // The trace must be at a loop's header for CountTurns, ShouldRoll and NoteTurn.
  Count CountTurns() const;
  bool ShouldRoll(const Count& count);
  // Counts a turn of an unrolled loop. Throws Retrace if it should have been a native loop.
  void NoteTurn(bool is_too_long);

  // Returns whether the current instruction may fork. Throws Retrace if a loop around it must first be rolled.
  bool MayFork();
  bool resumes_loop() const { return plan_.resumes_loop; }
  void RollHere() { plan_.rolled.insert(Here()); }

  // Records why the loop or branch at `call_path` could not be traced. `step` is where the attempt began.
  void NoteFailure(const CallPath& call_path, int64_t step, std::string why) {
    failures_[call_path] = {step, std::move(why)};
  }
  // Returns null unless an attempt at the loop or branch has failed.
  const std::string* WhyFailed(const CallPath& call_path) const;
  // Forgets the failures inside a loop that is given up, since that loop's symbols may have caused them.
  void ForgetFailuresAfter(int64_t step);
  void set_replay(bool is_replay) { is_replay_ = is_replay; }

 private:
  struct Turns {
    int64_t total = 0;  // This is the trip count, or 0 if it is unknown.
    int count = 0;
    size_t guards = 0;
  };

  bool CanRoll(const CallPath& call_path, const TracedFrame& frame) const;
  std::vector<CallPath> LoopsAround() const;
  void AskToRoll(const CallPath& call_path);

  Trace& trace_;
  LoopPlan& plan_;
  Unrolling unrolling_;
  bool is_replay_ = false;
  absl::flat_hash_map<CallPath, std::pair<int64_t, std::string>> failures_;
  absl::flat_hash_map<CallPath, Turns> undecided_;  // These loops are being unrolled until they prove long.
};

// Returns whether the code belongs to `suture.cond` or another prelude routine whose purpose is to branch on data.
bool IsMeantToBranch(const Code& code);

}  // namespace suture
