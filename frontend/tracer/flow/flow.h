// Traces branches on data, and *native loops*, which stay loops in the graph rather than being unrolled.
//
// A fork parks one path and goes on with the other. The path that is earliest in the code always runs next, so paths
// that can meet do, and are joined. A back edge counts as lying at the end of its loop. If anything on the way cannot
// be traced, the trace is rewound to where the loop or the first fork began, and goes on without it.
#pragma once

#include <any>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/tracer/flow/joins.h"
#include "frontend/tracer/flow/loop_policy.h"

namespace suture {

class Flow {
 public:
  Flow(Trace& trace, LoopPlan& plan, Unrolling unrolling) : trace_(trace), policy_(trace, plan, unrolling) {}

  LoopPolicy& policy() { return policy_; }
  // Returns whether a fork or a native loop is open. The region cannot end until none is.
  bool is_active() const { return !scopes_.empty(); }
  // Returns whether the trace may be in the peeled turn of a loop whose other turns will be native.
  bool is_peeling() const { return !peeling_.empty(); }
  // Returns whether a loop or branch has been given up after a path in it met a cache with no entry.
  bool has_yielded_to_cold_cache() const { return has_yielded_to_cold_cache_; }
  int64_t first_step() const { return scopes_.front().step; }
  // Returns the number of frames at the innermost scope. An exception that no deeper frame handles ends its path.
  size_t depth() const { return scopes_.back().call_path.size(); }
  // Returns the outermost native loops so far that are short enough to be unrolled instead.
  const std::vector<CallPath>& short_loops() const { return short_loops_; }

  // This is called before the first instruction. If that is the header of a paused loop, it reopens the native loop.
  void ResumeLoop();
  // This is called after each instruction. Returns true if an unrolled loop has taken its back edge. Throws Stop.
  bool Advance(bool jumped_back);
  // Forks the trace, which must be as it was before the current instruction. Throws Stop if it may not fork here.
  void Split(const Fork& fork);
  // Handles a Stop while is_active(), by making the path a side exit or giving up the scope. It may throw another Stop.
  void Recover(const Stop& stop);

 private:
  using Position = std::vector<int>;
  struct Waiting : Parked {
    Position position;  // The position is empty if the path has yet to repeat the instruction that forked.
    bool jumped_back = false;
  };
  using WaitingPaths = std::vector<std::shared_ptr<const Waiting>>;

  struct RewindPoint {
    Path path;
    NodeId first_node;
    // All paths share these, so a Path does not hold them.
    std::vector<std::any> library_states;
    InterruptPlan interrupts;
  };
  // The last turn of a loop is peeled, and traced apart, so that only it has to keep the loop's temporaries.
  struct LastTurn {
    Object* iterator;
    SymInt index;
    std::vector<size_t> temporaries;
    std::shared_ptr<const Waiting> path;
  };
  struct Scope {
    CallPath call_path;
    int64_t step;
    RewindPoint start;
    WaitingPaths waiting;
    // The header is set only while the scope is an open loop.
    std::unique_ptr<LoopHeader> header;
    Position end;
    std::optional<SymInt> turns;
    std::optional<LastTurn> last_turn;
    bool was_peeled = false;
    bool has_inner_loop = false;
    int attempts = 0;
    int64_t array_operations = 0;
    int64_t restarts = 0;
  };
  // LoopFacts are what tracing a loop has found. They are kept so that the next attempt at an enclosing loop need not
  // find it again.
  struct LoopFacts {
    std::vector<const void*> types_that_change;
    LoopHeader::JoinVariables join_variables[2];  // The second set is for the loop with its first turn peeled.
  };

  Position PositionOf(bool jumped_back) const;
  bool IsAtMeetingPoint(const Position& position, bool jumped_back) const;
  void Park(Position position, bool jumped_back);
  std::optional<bool> ResumeEarliest();
  bool Arrive(bool jumped_back);
  void EnterLoop(bool was_peeled);
  std::optional<LastTurn> PlanLastTurn(const LoopPolicy::Count& count);
  void OpenLoop();
  void ParkLastTurn(LastTurn& last);
  bool CloseLoop();
  RewindPoint RewindPointOf(Path path) const;
  void Rewind(const RewindPoint& point);
  bool EndsInError(const Stop& stop) const;
  void LeavePath();
  void GiveUpScope(const Stop& stop);
  void Abandon(const std::string& why);
  void UpdateScopes();
  void ListTemporaries();
  void MarkPathStart();
  [[noreturn]] void BreakAt(const Fork& fork);

  Trace& trace_;
  LoopPolicy policy_;
  std::vector<Scope> scopes_;  // All but the first are open loops.
  WaitingPaths waiting_;
  std::optional<RewindPoint> path_start_;  // The current path last forked, joined or was resumed here.
  bool joins_at_statement_ = false;
  bool has_yielded_to_cold_cache_ = false;
  int forks_ = 0;
  absl::flat_hash_set<CallPath> peeling_;
  absl::flat_hash_set<CallPath> rolled_;
  absl::flat_hash_map<CallPath, LoopFacts> loop_facts_;
  std::vector<CallPath> short_loops_;
};

}  // namespace suture
