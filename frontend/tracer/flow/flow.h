// Traces branches on data, and *native loops*, which stay loops in the graph rather than being unrolled.
//
// A fork parks one path and goes on with the other. The path that is earliest in the code always runs next, so paths
// that can meet do, and are joined. A back edge counts as lying at the end of its loop. If anything on the way cannot
// be traced, the trace is rewound to where the loop or the first fork began, and goes on without it. But a path that
// raises becomes a side exit, and so does one that breaks while others go on round a loop. The region that starts after
// such a break *resumes* the loop: see resumption.h.
#pragma once

#include <any>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/tracer/flow/call_stack.h"
#include "frontend/tracer/flow/joins.h"
#include "frontend/tracer/flow/loop_policy.h"

namespace suture {

class Flow {
 public:
  Flow(Trace& trace, LoopPlan& plan, Unrolling unrolling, bool forbids_breaks)
      : trace_(trace), policy_(trace, plan, unrolling), forbids_breaks_(forbids_breaks) {}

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
  // Returns whether the graph has a loop of the program's, with or without a poll.
  bool HasLoop() const;
  bool has_resumed() const { return has_resumed_; }

  // Hindsight says what a trace that has stopped could have done otherwise.
  struct Hindsight {
    std::vector<CallPath> short_loops;  // These outermost native loops are short enough to be unrolled instead.
    std::vector<CallPath> lost_loops;   // See LoopPolicy::LostLoops.
    bool blames_branch = false;         // The stop may follow from a branch at which the trace could have broken.
    bool blames_packing = false;        // A step has needed the items of a packed container as objects.
    // The trace has stopped in a loop that it has given up for this break, which was forbidden to be a side exit.
    std::optional<Break> refused_break;
  };
  Hindsight LookBack() const;

  // This is called before an instruction whose frame is not in the phase kRunning. Returns true if it has taken the
  // instruction's place.
  bool StepRecursion();
  // This is called after each instruction. Returns true if an unrolled loop has taken its back edge. Throws Stop.
  bool Advance(bool jumped_back);
  // Forks the trace, which must be as it was before the current instruction. Throws Stop if it may not fork here.
  void Split(const Fork& fork);
  // Handles a Stop while is_active(), by making the path a side exit or giving up the scope. It may throw another Stop.
  void Recover(const Stop& stop);

 private:
  static constexpr int64_t kTypicalTurns = 100;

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
    PlainWork plain_work;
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
    int64_t first_step_of_body = 0;
    std::string why_left;  // This is the reason of the latest break that has become a side exit.
    // A scope that the trace can do without is given up once it has grown too far beyond this.
    std::optional<Budget> budget_at_start;
    std::shared_ptr<CallStack> call_stack;  // The loop of a recursion's calls has this.
    bool dispatches = false;                // It is the loop of its returns.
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
  bool ResumeLoop();
  void EnterLoop(bool was_peeled);
  std::optional<LastTurn> PlanLastTurn(const LoopPolicy::Count& count);
  void OpenLoop();
  void ParkLastTurn(LastTurn& last);
  bool CloseLoop();
  void Peel();
  std::optional<bool> ExpectedAnswer() const;
  bool CheckInsteadOfForking(const Fork& fork);
  bool IsPeelingLoopAround() const;
  void LimitOptionalScope() const;
  RewindPoint RewindPointOf(Path path) const;
  void Rewind(const RewindPoint& point);
  bool EndsInError(const Stop& stop) const;
  bool MayLeaveAt(const Stop& stop);
  void LeavePath(const Stop* at_break);
  void GiveUpScope(const Stop& stop);
  void Abandon(const std::string& why);
  void UpdateScopes();
  void ListTemporaries();
  void MarkPathStart();
  [[noreturn]] void BreakAt(const Fork& fork);

  // These are defined in recursion.cc.
  void ConsiderRecursion();
  [[noreturn]] void GiveUpRecursion(const std::string& why);
  void EnterLoopOfRecursion(TracedFrame::Phase end, std::shared_ptr<CallStack> stack);
  bool IsReturningFromRecursion() const;
  void Dispatch();

  Trace& trace_;
  LoopPolicy policy_;
  bool forbids_breaks_;
  std::vector<Scope> scopes_;  // All but the first are open loops.
  WaitingPaths waiting_;
  std::optional<RewindPoint> path_start_;  // The current path last forked, joined or was resumed here.
  bool joins_at_statement_ = false;
  bool has_yielded_to_cold_cache_ = false;
  bool has_resumed_ = false;
  bool has_optional_branch_ = false;
  bool has_stopped_at_choice_ = false;
  std::optional<Break> refused_break_;
  // Maps the assumptions of a path that has just forked to the fact that it takes to be false.
  absl::flat_hash_map<ShapeEnv::Assumptions, Condition> refuted_;
  int forks_ = 0;
  int inlined_recursive_calls_ = 0;
  absl::flat_hash_set<CallPath> resuming_;  // These loops have been resumed, and are yet to be closed.
  absl::flat_hash_set<CallPath> peeling_;
  absl::flat_hash_set<CallPath> rolled_;
  absl::flat_hash_map<CallPath, LoopFacts> loop_facts_;
  std::vector<CallPath> short_loops_;
  std::vector<NodeId> headers_;  // Those of loops that have been rewound are no longer `loop` nodes.
};

}  // namespace suture
