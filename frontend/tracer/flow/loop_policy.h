// Decides which loops are *rolled* into native loops rather than unrolled, and where a branch on data may fork the
// trace rather than break the graph.
#pragma once

#include <algorithm>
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
  // A break on one path through these loops is a side exit, even of a kind that unrolling might have avoided.
  absl::flat_hash_set<CallPath> left_at_breaks;
  // The region starts inside these loops. Each goes on natively from its next turn, or has been found not to.
  absl::flat_hash_map<CallPath, bool> resumed;
  // The key is the start of a recursive function's first activation. The value says why it cannot be native, and is
  // empty if it can.
  absl::flat_hash_map<CallPath, std::string> recursions;
  bool may_resume = true;
  bool has_loop_variables_as_data = true;  // See GeneralizeLoopVariables.
  bool breaks_at_branches = false;         // Only loops and `suture.cond` may branch on data.
  PackingPlan packing;

  bool resumes_any() const {
    return std::ranges::any_of(resumed, [](const auto& loop) { return loop.second; });
  }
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

  // Returns whether a loop or a routine of the prelude needs the current instruction to fork. Throws Retrace if a loop
  // around it must first be rolled.
  bool MustFork();
  // Returns whether it is worth trying to fork outside those.
  bool MayFork() const;

  // Returns whether the trace is in the turn in which the region has started, of a loop that may yet be resumed.
  bool IsInResumedTurn() const;
  // Returns whether to resume the loop at whose header the trace is. Throws Retrace the first time that it would.
  bool ShouldResume();
  // Throws Retrace, with a plan that either gives a loop that failed to resume another chance, or lets it be.
  [[noreturn]] void ReplanResumption(const CallPath& loop);

  // Returns whether the function that has just been entered is to be a native recursion.
  bool IsRecursive() const;
  // These throw Retrace. AskForRecursion returns if it has been refused.
  void AskForRecursion(const CallPath& start);
  [[noreturn]] void RefuseRecursion(const CallPath& start, const std::string& why);
  // Returns null unless the current instruction lies in a recursion that has been refused.
  const std::string* WhyRecursionFailed() const;

  // Returns the loops around the current instruction, innermost first. A header does not count as inside its own loop.
  std::vector<CallPath> LoopsAround() const;
  bool LeavesAtBreaks(const CallPath& loop) const { return plan_.left_at_breaks.contains(loop); }
  // Returns whether the current instruction lies in a loop that has been given up.
  bool IsInLostLoop() const;
  // Returns the loops that have been given up, and that the plan does not yet leave at breaks.
  std::vector<CallPath> LostLoops() const;

  // Records why the loop or branch at `call_path` could not be traced. `step` is where the attempt began.
  void NoteFailure(const CallPath& call_path, int64_t step, std::string why) {
    failures_[call_path] = {step, std::move(why)};
    given_up_.insert(call_path);
  }
  // Returns null unless an attempt at the loop or branch has failed.
  const std::string* WhyFailed(const CallPath& call_path) const;
  // Forgets the failures inside a loop that is given up, since that loop's symbols may have caused them.
  void ForgetFailuresAfter(int64_t step);
  bool is_replay() const { return is_replay_; }
  void set_replay(bool is_replay) { is_replay_ = is_replay; }

 private:
  struct Turns {
    int64_t total = 0;  // This is the trip count, or 0 if it is unknown.
    int count = 0;
    size_t guards = 0;
  };

  bool CanRoll(const CallPath& call_path, const TracedFrame& frame) const;
  bool CanResume(const CallPath& call_path, const TracedFrame& frame) const;
  void AskToRoll(const CallPath& call_path);

  Trace& trace_;
  LoopPlan& plan_;
  Unrolling unrolling_;
  bool is_replay_ = false;
  absl::flat_hash_map<CallPath, std::pair<int64_t, std::string>> failures_;
  absl::flat_hash_set<CallPath> given_up_;          // This also has the failures that have been forgotten.
  absl::flat_hash_map<CallPath, Turns> undecided_;  // These loops are being unrolled until they prove long.
};

// Returns whether each turn gets different Python objects from the iterator, so that one traced body cannot serve all.
bool DrawsOnPythonObjects(Object* iterator);

// Returns whether the code belongs to `suture.cond` or another prelude routine whose purpose is to branch on data.
bool IsMeantToBranch(const Code& code);

}  // namespace suture
