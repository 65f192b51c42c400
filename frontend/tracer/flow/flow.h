// Traces branches on data, and native loops.
//
// A fork parks one path and goes on with the other. The path that is earliest in the code is always the one to run, so
// paths that can meet do, and are joined. A jump back counts as lying at the end of its loop. If anything on the way
// cannot be traced, the trace is put back to where the loop or the first fork began, and goes on without it.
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
  // While it is, the region cannot end.
  bool is_active() const { return !scopes_.empty(); }
  int64_t first_step() const { return scopes_.front().step; }
  // An exception that no frame beyond this many handles ends its path.
  size_t depth() const { return scopes_.back().site.size(); }
  // The outermost native loops so far that could as well have been unrolled.
  const std::vector<CallPath>& short_loops() const { return short_loops_; }

  // Call before the first instruction. If that is the header of a loop that has been paused, the loop is native again.
  void ResumeLoop();
  // Call after each instruction. True if an unrolled loop has turned. Throws Stop.
  bool Advance(bool jumped_back);
  // With the trace as it was before the current instruction. Throws Stop if it may not fork here.
  void Split(const Fork& fork);
  // Deals with a Stop while it is active. May throw another.
  void Recover(const Stop& stop);

 private:
  using Position = std::vector<int>;
  struct Waiting : Parked {
    Position position;  // Empty for a path that has yet to repeat the instruction that forked.
    bool jumped_back = false;
  };
  using WaitingPaths = std::vector<std::shared_ptr<const Waiting>>;

  struct Checkpoint {
    Path path;
    NodeId first_node;
    // All paths share these, so a Path does not hold them.
    std::vector<std::any> library_states;
    InterruptPlan interrupts;
  };
  // The last turn of a loop is traced after the others, if only it needs to keep the loop's temporaries.
  struct LastTurn {
    Object* iterator;
    SymInt index;
    std::vector<size_t> temporaries;
    std::shared_ptr<const Waiting> path;
  };
  struct Scope {
    CallPath site;
    int64_t step;
    Checkpoint start;
    WaitingPaths waiting;
    // Of a loop that is still open.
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
  // What tracing a loop has shown, which spares an enclosing loop's next attempt from finding it again.
  struct Lessons {
    std::vector<const void*> types_that_change;
    LoopHeader::JoinVariables join_variables[2];  // Without and with peeling.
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
  Checkpoint CheckpointOf(Path path) const;
  void Rewind(const Checkpoint& checkpoint);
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
  std::optional<Checkpoint> path_start_;  // Where the current path last forked, joined or was resumed.
  bool joins_at_statement_ = false;
  int forks_ = 0;
  absl::flat_hash_set<CallPath> peeling_;
  absl::flat_hash_set<CallPath> rolled_;
  absl::flat_hash_map<CallPath, Lessons> lessons_;
  std::vector<CallPath> short_loops_;
};

}  // namespace suture
