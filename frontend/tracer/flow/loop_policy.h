// Which loops become native ones, and where a branch on data is no break.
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

// The instruction of each frame.
using CallPath = std::vector<const CodeInstruction*>;

// What earlier traces of the same region have found.
struct LoopPlan {
  absl::flat_hash_set<CallPath> rolled;    // Though nothing shows that they are long when they start.
  absl::flat_hash_set<CallPath> unrolled;  // Since what follows needs to know their results.
  bool resumes_loop = false;               // See TraceRequest.
};

// Thrown when the plan has changed, and the region must be traced from its start.
struct Retrace {};

class LoopPolicy {
 public:
  LoopPolicy(Trace& trace, LoopPlan& plan, Unrolling unrolling) : trace_(trace), plan_(plan), unrolling_(unrolling) {}

  // Of instruction `pc` in place of the current one of frame `depth - 1`.
  CallPath CallPathAt(size_t depth, int pc) const;
  CallPath Here() const { return CallPathAt(trace_.frames.size(), trace_.frames.back().pc); }

  struct Count {
    Object* iterator = nullptr;  // If the loop goes straight through a range or an array.
    std::optional<SymInt> turns;
  };
  // These three are asked at a header.
  Count CountTurns() const;
  bool ShouldRoll(const Count& count);
  // After a turn of an unrolled loop. Throws Retrace if it should have been a native one.
  void NoteTurn(bool is_too_long);

  // Throws Retrace if a loop around the current instruction must be a native one for it.
  bool MayFork();
  bool resumes_loop() const { return plan_.resumes_loop; }
  void RollHere() { plan_.rolled.insert(Here()); }

  // `step` is where the attempt began.
  void Refuse(const CallPath& site, int64_t step, std::string why) { refusals_[site] = {step, std::move(why)}; }
  // Null unless the loop or branch has been tried in vain.
  const std::string* WhyRefused(const CallPath& site) const;
  // For when the loop around them is given up, whose symbols may have been their trouble.
  void ForgetRefusalsAfter(int64_t step);
  void set_replay(bool is_replay) { is_replay_ = is_replay; }

 private:
  struct Turns {
    int64_t total = 0;  // If it is known.
    int count = 0;
    size_t guards = 0;
  };

  bool CanRoll(const CallPath& site, const TracedFrame& frame) const;
  std::vector<CallPath> LoopsAround() const;
  void AskToRoll(const CallPath& site);

  Trace& trace_;
  LoopPlan& plan_;
  Unrolling unrolling_;
  bool is_replay_ = false;
  absl::flat_hash_map<CallPath, std::pair<int64_t, std::string>> refusals_;
  absl::flat_hash_map<CallPath, Turns> undecided_;  // Loops that are being unrolled until they prove long.
};

// Whether it is of `suture.cond` or its like.
bool IsMeantToBranch(const Code& code);

}  // namespace suture
