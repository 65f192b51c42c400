#include "frontend/tracer/flow/flow.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "frontend/bytecode/control_flow.h"
#include "frontend/tracer/flow/break_on_data.h"
#include "frontend/tracer/flow/dead_locals.h"
#include "frontend/tracer/flow/resumption.h"

namespace suture {
namespace {

using Fit = JoinVariable::Fit;

constexpr size_t kMostWaitingPaths = 64;
constexpr int kMostForks = 4096;
constexpr int kMostAttempts = 16;
// A loop of at most this many turns that does only Python's own arithmetic is better unrolled and folded.
constexpr int64_t kMostTurnsToFold = 64;
constexpr int64_t kMostTurnsToReconsider = 256;
constexpr int64_t kMostOptionalSteps = 200'000;
constexpr int64_t kMostOptionalArrayOperations = 8192;
constexpr int64_t kMostOptionalTensorCalls = 256;

[[noreturn]] void GiveUp(const std::string& why) { throw Stop{Stop::Kind::kBreak, {BreakKind::kControlFlow, why}}; }

// These breaks would recur if a loop were unrolled.
bool IsIncurable(const Stop& stop) {
  const BreakKind kind = stop.cause.kind;
  return stop.kind == Stop::Kind::kBreak &&
         (kind == BreakKind::kDeclared || kind == BreakKind::kDisabled || kind == BreakKind::kOpaqueCall);
}

std::string ReasonOf(const Stop& stop) {
  std::string why = stop.kind == Stop::Kind::kError    ? "it raises"
                    : stop.kind == Stop::Kind::kSilent ? "the interpreter must step in"
                                                       : stop.cause.reason;
  // It becomes part of another sentence. A name such as NumPy keeps its capitals.
  if (why.ends_with('.')) why.pop_back();
  for (std::string_view word : {"A ", "An ", "The ", "This "}) {
    if (why.starts_with(word)) why[0] = absl::ascii_tolower(why[0]);
  }
  return why;
}

std::vector<const void*> TypesOf(const TracedFrame& frame) {
  std::vector<const void*> types;
  for (const Object* slot : frame.slots) {
    types.push_back(slot == nullptr ? nullptr : slot->hint ? Py_TYPE(slot->hint.get()) : slot->type);
  }
  return types;
}

void Pick(Trace& trace, Path& path, Object* choice, bool is_first) {
  const Choice& all = *choice->As<Choice>();
  Objects rest(all.alternatives.begin() + 1, all.alternatives.end());
  Object* picked = is_first           ? all.alternatives[0]
                   : rest.size() == 1 ? rest[0]
                                      : trace.objects.New(nullptr, Choice{all.tag, all.first_tag + 1, rest});
  int count = 0;
  for (Object** place : path.places()) {
    if (*place == choice) *place = picked, ++count;
  }
  if (count == 0) GiveUp("an object differs between its paths");
}

}  // namespace

Flow::Position Flow::PositionOf(bool jumped_back) const {
  Position position;
  for (const TracedFrame& frame : trace_.frames) position.push_back(2 * frame.pc);
  const CodeInstruction& next = trace_.frames.back().instruction();
  if (jumped_back) position.back() = 2 * next.loop_end + 1;
  using enum TracedFrame::Phase;
  const TracedFrame::Phase phase = trace_.frames.back().phase;
  if (next.opcode == Opcode::kReturn || phase >= kCalling)
    position.back() = phase == kDispatching ? INT_MAX - 1 : INT_MAX;
  if (phase >= kCalling) position.push_back(static_cast<int>(phase));
  return position;
}

bool Flow::IsAtMeetingPoint(const Position& position, bool jumped_back) const {
  const TracedFrame& frame = trace_.frames.back();
  if (frame.phase == TracedFrame::Phase::kEntered) return false;
  if (frame.phase != TracedFrame::Phase::kRunning) return true;
  if (jumped_back || frame.instruction().is_target || frame.instruction().opcode == Opcode::kReturn) return true;
  if (scopes_.back().header != nullptr && position > scopes_.back().end) return true;
  if (!joins_at_statement_ || frame.pc == 0 || frame.code->is_hidden) return false;
  const Opcode previous = frame.code->instructions[frame.pc - 1].opcode;
  // Paths that each made a generator expression of their own could no longer be joined.
  const bool makes_function = frame.instruction().opcode == Opcode::kFunction &&
                              frame.code->instructions[frame.pc + 1].operation == Operation::kMakeFunction;
  return previous == Opcode::kStore || previous == Opcode::kPop || makes_function;
}

void Flow::Park(Position position, bool jumped_back) {
  Path path(trace_);
  const int label = trace_.builder().NewLabel();
  trace_.builder().Control(Op::kJump, label);
  waiting_.push_back(
      std::make_shared<const Waiting>(Waiting{{std::move(path), label}, std::move(position), jumped_back}));
}

// Joins and resumes the earliest waiting paths. Returns whether they have just taken a back edge, or nullopt if the
// path is about to repeat the instruction that forked.
std::optional<bool> Flow::ResumeEarliest() {
  if (waiting_.empty()) GiveUp("none of its paths comes to an end");
  const auto position_of = [](const auto& waiting) -> const Position& { return waiting->position; };
  const std::shared_ptr<const Waiting> first =
      *std::ranges::min_element(waiting_.rbegin(), waiting_.rend(), {}, position_of);
  const auto meets = [&](const auto& other) {
    return other == first ||
           (!first->position.empty() && other->position == first->position &&
            std::ranges::equal(other->path.frames(), first->path.frames(), {}, &TracedFrame::code, &TracedFrame::code));
  };
  std::vector<const Parked*> paths;
  for (const auto& waiting : waiting_) {
    if (meets(waiting)) paths.push_back(waiting.get());
  }
  if (!Join(trace_, paths)) GiveUp("a list, dict or other Python object is changed on only some paths");
  std::erase_if(waiting_, meets);
  MarkPathStart();
  return first->position.empty() ? std::nullopt : std::optional(first->jumped_back);
}

Flow::Hindsight Flow::LookBack() const {
  const bool is_in_lost_loop = !trace_.frames.empty() && policy_.IsInLostLoop();
  return {short_loops_, is_in_lost_loop ? policy_.LostLoops() : std::vector<CallPath>(),
          has_optional_branch_ && (has_stopped_at_choice_ || is_in_lost_loop), trace_.packer.has_caused_break(),
          is_in_lost_loop ? refused_break_ : std::nullopt};
}

bool Flow::HasLoop() const {
  return std::ranges::any_of(headers_, [&](NodeId id) { return trace_.builder().graph()[id].op == Op::kLoop; });
}

void Flow::MarkPathStart() { path_start_.emplace(RewindPointOf(Path(trace_))); }

void Flow::UpdateScopes() {
  if (waiting_.empty() && scopes_.size() == 1 && scopes_[0].header == nullptr) scopes_.clear();
  if (waiting_.empty()) joins_at_statement_ = false;
  if (scopes_.empty()) {
    forks_ = 0;
    trace_.has_met_cold_cache = false;
  }
  trace_.is_forked = is_active();
  trace_.is_in_loop = is_active() && scopes_.back().header != nullptr;
  trace_.call_stacks.clear();
  int64_t turns = 1;
  for (const Scope& scope : scopes_) {
    if (scope.call_stack != nullptr) trace_.call_stacks.push_back(scope.call_stack.get());
    const bool is_constant = scope.turns && scope.turns->is_constant();
    if (scope.header != nullptr)
      turns *= std::min(is_constant ? scope.turns->constant() : INT64_MAX, kMostTurnsToFold + 1);
    turns = std::min(turns, kMostTurnsToFold + 1);
  }
  trace_.packer.prefers_unrolling =
      trace_.is_in_loop && turns <= kMostTurnsToFold && trace_.budget.branches_on_data == 0;
  ListTemporaries();
}

void Flow::ListTemporaries() {
  trace_.left_to_last_turn.clear();
  for (const Scope& scope : scopes_) {
    if (!scope.last_turn) continue;
    for (size_t local : scope.last_turn->temporaries)
      trace_.left_to_last_turn.emplace_back(scope.call_path.size() - 1, local);
  }
}

// Returns false unless the trace has come round a loop that the region has started in, and goes on with it.
bool Flow::ResumeLoop() {
  if (!policy_.ShouldResume()) return false;
  TracedFrame& frame = trace_.frames.back();
  if (IsFor(*frame.code, frame.pc)) {
    Object*& iterator = frame.slots[frame.slots.size() - frame.instruction().arg];
    iterator = iterator->is_new ? iterator : ReplaceIterator(trace_, iterator);
    if (iterator == nullptr || DrawsOnPythonObjects(iterator)) policy_.ReplanResumption(policy_.Here());
  }
  frame.first_pc = frame.pc - 1;
  has_resumed_ = true;
  resuming_.insert(policy_.Here());
  trace_.BeginStep();
  EnterLoop(false);
  return true;
}

void Flow::LimitOptionalScope() const {
  const Scope& scope = scopes_.front();
  if (!scope.budget_at_start || trace_.has_fullgraph_limits) return;
  if (trace_.step - scope.step > kMostOptionalSteps ||
      trace_.budget.array_operations - scope.budget_at_start->array_operations > kMostOptionalArrayOperations ||
      trace_.budget.tensor_calls - scope.budget_at_start->tensor_calls > kMostOptionalTensorCalls)
    GiveUp("one of its sides is too large");
}

bool Flow::Advance(bool jumped_back) {
  trace_.path.answers.clear();
  if (!is_active() && trace_.frames.back().instruction().loop_end < 0) return false;
  trace_.BeginStep();
  if (is_active()) LimitOptionalScope();
  if (IsReturningFromRecursion())
    std::fill_n(trace_.frames.back().slots.begin(), trace_.frames.back().code->local_count(), nullptr);
  if (is_active() && !waiting_.empty()) {
    Position position = PositionOf(jumped_back);
    const auto is_no_later = [&](const auto& waiting) { return waiting->position <= position; };
    if (IsAtMeetingPoint(position, jumped_back) && std::ranges::any_of(waiting_, is_no_later)) {
      Park(std::move(position), jumped_back);
      const std::optional<bool> resumed = ResumeEarliest();
      if (!resumed) return UpdateScopes(), false;
      jumped_back = *resumed;
    }
  }
  return Arrive(jumped_back);
}

// Closes and opens loops at the current position. No waiting path may be earlier. The result is as for Advance.
bool Flow::Arrive(bool jumped_back) {
  while (is_active() && scopes_.back().header != nullptr && PositionOf(jumped_back) >= scopes_.back().end) {
    if (PositionOf(jumped_back) != scopes_.back().end) {
      // A variable that is unbound in an outer loop's first turn can make all paths through this one fail.
      // So can a recursive call in each turn.
      const Scope& scope = scopes_.back();
      if (scope.call_stack != nullptr || scope.dispatches) GiveUpRecursion("no call of it returns");
      if (scope.why_left.empty() && (!scope.was_peeled || !trace_.call_stacks.empty())) return Peel(), false;
      GiveUp(scopes_.back().why_left.empty() ? "the loop never turns" : scopes_.back().why_left);
    }
    if (!CloseLoop()) return false;
    const std::optional<bool> resumed = ResumeEarliest();
    if (!resumed) return UpdateScopes(), false;
    jumped_back = *resumed;
  }
  UpdateScopes();
  if (IsReturningFromRecursion()) return EnterLoopOfRecursion(TracedFrame::Phase::kRunning, nullptr), false;
  if (trace_.frames.back().instruction().loop_end < 0 || trace_.frames.back().phase != TracedFrame::Phase::kRunning)
    return false;
  if (jumped_back && ResumeLoop()) return false;
  if (jumped_back && rolled_.empty() && peeling_.empty()) return true;
  const CallPath call_path = policy_.Here();
  const bool was_peeled = peeling_.erase(call_path) != 0 && jumped_back;
  if (jumped_back && !was_peeled) {
    if (rolled_.contains(call_path)) GiveUp("a handler jumps into the loop");
    return true;
  }
  rolled_.erase(call_path);
  EnterLoop(was_peeled);
  return false;
}

void Flow::EnterLoop(bool was_peeled) {
  const LoopPolicy::Count count = policy_.CountTurns();
  if (was_peeled ? count.turns == SymInt(0) : !policy_.ShouldRoll(count)) return;
  const CallPath call_path = policy_.Here();
  trace_.packer.OpenOlder();
  Path entry(trace_);
  const LoopFacts& facts = loop_facts_[call_path];
  if (!was_peeled && facts.types_that_change == TypesOf(trace_.frames.back())) {
    peeling_.insert(call_path);
    return;
  }
  Scope& scope = scopes_.emplace_back(Scope{call_path, trace_.step, RewindPointOf(entry), waiting_});
  scope.end = PositionOf(true);
  scope.turns = count.turns;
  scope.last_turn = PlanLastTurn(count);
  // The rewind point still has the temporaries, in case the loop is given up.
  if (scope.last_turn) {
    ListTemporaries();
    entry = Path(trace_);
  }
  scope.was_peeled = was_peeled;
  if (resuming_.contains(call_path)) scope.budget_at_start = trace_.budget;
  const int64_t typical =
      count.turns ? std::max<int64_t>(count.turns->Evaluate(trace_.shapes().hints()), 2) : kTypicalTurns;
  scope.header = std::make_unique<LoopHeader>(trace_, std::move(entry), count.iterator, typical,
                                              facts.join_variables[was_peeled ? 1 : 0]);
  rolled_.insert(call_path);
  OpenLoop();
}

std::optional<Flow::LastTurn> Flow::PlanLastTurn(const LoopPolicy::Count& count) {
  std::vector<size_t> temporaries = count.turns ? TemporariesOfLoop(trace_) : std::vector<size_t>();
  if (temporaries.empty() || !trace_.shapes().DecideOr(*count.turns >= 2, false)) return std::nullopt;
  const SymInt first = *trace_.values.AsSize(count.iterator->As<Iterator>()->index);
  return LastTurn{count.iterator, first + *count.turns - 1, std::move(temporaries)};
}

void Flow::ParkLastTurn(LastTurn& last) {
  const Condition is_earlier = *trace_.values.AsSize(last.iterator->As<Iterator>()->index) < last.index;
  Path path(trace_);
  *path.IndexOf(last.iterator) = trace_.objects.Int(last.index);
  const int label = trace_.builder().NewLabel();
  JumpUnless(trace_.values.ConditionValue(is_earlier), label);
  trace_.shapes().Assume(is_earlier);
  last.path = std::make_shared<const Waiting>(Waiting{{std::move(path), label}});
}

void Flow::OpenLoop() {
  Scope& scope = scopes_.back();
  UpdateScopes();
  scope.restarts = trace_.exits.restarts_in_loops();
  if (scope.call_stack != nullptr) scope.call_stack->Reset(scope.start.path);
  headers_.push_back(scope.header->Open());
  if (scope.dispatches) trace_.frames.back().phase = TracedFrame::Phase::kDispatching;
  if (scope.last_turn) ParkLastTurn(*scope.last_turn);
  scope.array_operations = trace_.budget.array_operations;
  scope.first_step_of_body = trace_.step;
  MarkPathStart();
}

// Returns false if the trace has been rewound, either to trace the body again or to peel the first turn.
bool Flow::CloseLoop() {
  Scope& scope = scopes_.back();
  const bool does_array_work = trace_.budget.array_operations != scope.array_operations;
  trace_.exits.CountInstructions(trace_.step - scope.first_step_of_body);
  const Fit fit = scope.header->Close(scope.call_stack != nullptr && scope.call_stack->has_new_format());
  LoopFacts& facts = loop_facts_[scope.call_path];
  if (fit == Fit::kFits) {
    if (trace_.exits.restarts_in_loops() != scope.restarts && !trace_.exits.can_restart())
      GiveUp("a step may fail, and an argument is written");
    const bool is_outermost =
        std::ranges::count_if(scopes_, [](const Scope& each) { return each.header != nullptr; }) == 1;
    const int64_t turns = scope.turns ? scope.turns->Evaluate(trace_.shapes().hints()) : 0;
    if (is_outermost && !does_array_work && scope.turns && scope.turns->is_constant() && turns <= kMostTurnsToFold &&
        !scope.has_inner_loop)
      GiveUp("it is short");
    if (is_outermost && turns <= kMostTurnsToReconsider) short_loops_.push_back(scope.call_path);
    facts.join_variables[scope.was_peeled ? 1 : 0] = scope.header->join_variables();
    scope.header.reset();
    scope.budget_at_start.reset();
    scope.call_stack.reset();
    resuming_.erase(scope.call_path);
    if (scope.last_turn) {
      waiting_.push_back(std::exchange(scope.last_turn, std::nullopt)->path);
      peeling_.insert(scope.call_path);
    }
    if (scopes_.size() > 1) {
      scopes_.pop_back();
      scopes_.back().has_inner_loop = true;
    }
    return true;
  }
  const bool peels = fit >= Fit::kNewKind && !scope.was_peeled;
  if (!peels && fit == Fit::kNever)
    GiveUp("a Python object, an array's shape, or which variables share an array changes from turn to turn");
  if (++scope.attempts == kMostAttempts) GiveUp("the types of its variables keep changing");
  if (peels) {
    // The first turn is peeled, since a variable's type has often settled after it.
    Peel();
    facts.types_that_change = TypesOf(trace_.frames.back());
  } else {
    Rewind(scope.start);
    waiting_ = scope.waiting;
    OpenLoop();
  }
  return false;
}

// Goes back to the header of the innermost loop, to trace its first turn as straight code.
void Flow::Peel() {
  const Scope& scope = scopes_.back();
  Rewind(scope.start);
  waiting_ = scope.waiting;
  peeling_.insert(scope.call_path);
  scopes_.pop_back();
  UpdateScopes();
  if (is_active()) MarkPathStart();
}

Flow::RewindPoint Flow::RewindPointOf(Path path) const {
  std::vector<std::any> states;
  for (const auto& library : trace_.libraries) states.push_back(library->SaveState());
  return {std::move(path), trace_.builder().graph().size(), std::move(states), trace_.interrupts, trace_.plain_work};
}

void Flow::Rewind(const RewindPoint& point) {
  trace_.builder().Discard(point.first_node, trace_.builder().graph().size());
  point.path.Restore(trace_);
  for (size_t i = 0; i < trace_.libraries.size(); ++i) trace_.libraries[i]->RestoreState(point.library_states[i]);
  trace_.interrupts.Rewind(point.interrupts);
  trace_.plain_work = point.plain_work;
}

bool Flow::IsPeelingLoopAround() const {
  return std::ranges::any_of(peeling_, [&](const CallPath& loop) {
    return loop.size() <= trace_.frames.size() && trace_.frames[loop.size() - 1].instruction().loop >= 0;
  });
}

// Returns the answer that a branch may be taken to have, under a check. Unlike a fork, a check lets the work around it
// fuse, and needs no join.
std::optional<bool> Flow::ExpectedAnswer() const {
  const TracedFrame& frame = trace_.frames.back();
  const CodeInstruction& jump = frame.instruction();
  // A loop that is resumed seldom ends just there.
  const auto is_resuming = [&](const CallPath& loop) { return resuming_.contains(loop); };
  if (jump.operation == Operation::kNext && !is_active() && std::ranges::any_of(peeling_, is_resuming)) return true;
  if (jump.opcode != Opcode::kJumpIfTrue && jump.opcode != Opcode::kJumpIfFalse) return std::nullopt;
  // A side that only raises is not expected either.
  const bool must_jump = LeadsToRaise(*frame.code, frame.pc + 1);
  const auto may_catch = [](const TracedFrame& each) { return IsInsideTry(*each.code, each.pc); };
  if ((!must_jump && !LeadsToRaise(*frame.code, jump.arg)) || std::ranges::any_of(trace_.frames, may_catch))
    return std::nullopt;
  return must_jump == (jump.opcode == Opcode::kJumpIfTrue);
}

bool Flow::CheckInsteadOfForking(const Fork& fork) {
  const std::optional<bool> holds = fork.choice == nullptr ? ExpectedAnswer() : std::nullopt;
  if (!holds) return false;
  trace_.exits.Check(*holds ? fork.condition : ~fork.condition, /*may_wait=*/!fork.fact);
  if (fork.fact) {
    trace_.shapes().Assume(*holds ? *fork.fact : !*fork.fact);
  } else {
    trace_.path.answers.push_back(*holds);
  }
  return true;
}

void Flow::Split(const Fork& fork) {
  const CallPath call_path = policy_.Here();
  if (!is_active() && policy_.WhyFailed(call_path) != nullptr) BreakAt(fork);
  // A step that needs the very value of a size learns nothing from being told what it is not.
  if (fork.fact && refuted_.contains(trace_.shapes().assumptions()) &&
      refuted_.at(trace_.shapes().assumptions()) == *fork.fact)
    BreakAt(fork);
  const bool is_needed = fork.choice != nullptr || (!is_active() && IsPeelingLoopAround()) || policy_.MustFork();
  if (CheckInsteadOfForking(fork)) return;
  if (!is_active() && !is_needed && !policy_.MayFork()) BreakAt(fork);
  const CodeInstruction& instruction = trace_.frames.back().instruction();
  const std::string* trouble =
      instruction.loop < 0 ? nullptr : policy_.WhyFailed(policy_.CallPathAt(trace_.frames.size(), instruction.loop));
  const bool tests_loop =
      instruction.operation == Operation::kNext ||
      (trouble != nullptr && instruction.is_jump() && !IsFor(*trace_.frames.back().code, instruction.loop));
  // A loop whose turns depend on data must be a native one.
  if (trouble != nullptr && tests_loop && is_active()) GiveUp(*trouble);
  Path taken(trace_);
  if (!is_active()) {
    Scope& scope = scopes_.emplace_back(Scope{call_path, trace_.step, RewindPointOf(taken)});
    if (!is_needed) scope.budget_at_start = trace_.budget;
    has_optional_branch_ |= !is_needed && !policy_.IsInResumedTurn();
  }
  trace_.is_forked = true;
  if (!trace_.frames.back().code->is_hidden && fork.choice == nullptr && instruction.operation != Operation::kNext) {
    ++trace_.budget.branches_on_data;
    trace_.packer.prefers_unrolling = false;
  }
  if (++forks_ > kMostForks || waiting_.size() > kMostWaitingPaths) GiveUp("it has too many branches on data");

  const auto answer = [&](Path path, bool holds) {
    trace_.shapes().set_assumptions(path.assumptions());
    if (fork.fact) trace_.shapes().Assume(holds ? *fork.fact : !*fork.fact);
    path.assumptions() = trace_.shapes().assumptions();
    if (fork.fact && !holds) refuted_.emplace(path.assumptions(), *fork.fact);
    if (fork.choice != nullptr) Pick(trace_, path, fork.choice, holds);
    if (fork.choice == nullptr && !fork.fact) path.facts().answers.push_back(holds);
    return path;
  };
  const int label = trace_.builder().NewLabel();
  JumpUnless(fork.condition, label);
  waiting_.push_back(std::make_shared<const Waiting>(Waiting{{answer(taken, false), label}}));
  joins_at_statement_ |=
      fork.choice != nullptr || !(instruction.is_jump() || instruction.operation == Operation::kNext);
  answer(std::move(taken), true).Restore(trace_);
  MarkPathStart();
}

void Flow::BreakAt(const Fork& fork) {
  const TracedFrame& frame = trace_.frames.back();
  has_stopped_at_choice_ = fork.choice != nullptr;
  const int loop = frame.instruction().loop;
  const std::string* of_loop = loop >= 0 ? policy_.WhyFailed(policy_.CallPathAt(trace_.frames.size(), loop)) : nullptr;
  const std::string* why = of_loop != nullptr ? of_loop : policy_.WhyFailed(policy_.Here());
  const std::string name = frame.code->object ? ToUtf8(frame.code->code()->co_name) : "";
  if (why != nullptr && IsMeantToBranch(*frame.code) && (name == "cond" || name == "while_loop")) {
    BreakGraph(BreakKind::kControlFlow, absl::StrCat("suture.", name), *why);
  }
  Break cause = BreakOnData(trace_, fork);
  if (why != nullptr) {
    absl::StrAppend(&cause.reason, of_loop != nullptr ? " Its loop is no native one" : " Its sides are not compiled",
                    ", because ", *why, ".");
  }
  throw Stop{Stop::Kind::kBreak, std::move(cause)};
}

void Flow::Recover(const Stop& stop) {
  if (const bool raises = EndsInError(stop); !waiting_.empty() && (raises || MayLeaveAt(stop))) {
    try {
      return LeavePath(raises ? nullptr : &stop);
    } catch (const Stop& next) {
      if (!is_active()) throw;
      return GiveUpScope(next);
    }
  }
  GiveUpScope(stop);
}

bool Flow::EndsInError(const Stop& stop) const {
  // A break on the way to a `raise`, such as one to format the message, counts as an error too.
  const auto is_doomed = [](const TracedFrame& frame) { return LeadsToRaise(*frame.code, frame.pc); };
  const auto own = trace_.frames.begin() + static_cast<ptrdiff_t>(std::min(depth(), trace_.frames.size())) - 1;
  return stop.kind == Stop::Kind::kError || std::any_of(own, trace_.frames.end(), is_doomed);
}

// Returns whether a break may cost only its own path. That is worth a side exit only where the others go round a loop.
bool Flow::MayLeaveAt(const Stop& stop) {
  constexpr BreakKind kOfWholeLoops[] = {BreakKind::kControlFlow, BreakKind::kLongLoop, BreakKind::kTooLarge};
  if (stop.kind != Stop::Kind::kBreak || stop.step >= 0 || trace_.exits.stands_alone() || !trace_.call_stacks.empty())
    return false;
  // A side exit does not fill the cache of casts that autocast would have by then.
  if (trace_.budget.tensor_calls > 0) return false;
  const auto is_planned = [&](const CallPath& loop) { return IsIncurable(stop) || policy_.LeavesAtBreaks(loop); };
  if (std::ranges::count(kOfWholeLoops, stop.cause.kind) != 0 ||
      !(trace_.is_in_loop
            ? is_planned(scopes_.back().call_path)
            : policy_.IsInResumedTurn() || (IsPeelingLoopAround() && std::ranges::any_of(peeling_, is_planned))))
    return false;
  if (forbids_breaks_ && !refused_break_)
    refused_break_.emplace(stop.cause).stack = StackOf<TracedFrame>(trace_.frames);
  if (!forbids_breaks_ && !policy_.is_replay() && KeepLocalsForCallees(trace_, /*is_side_exit=*/true)) throw Retrace{};
  return !forbids_breaks_;
}

// Replaces the current path by a side exit.
void Flow::LeavePath(const Stop* at_break) {
  Rewind(*path_start_);
  if (at_break == nullptr) {
    trace_.exits.Check(trace_.builder().Constant(DType::kBool, {}));
  } else {
    if (!trace_.exits.Leave(IsIncurable(*at_break) ? SideExit::Cause::kBreak : SideExit::Cause::kUntraced))
      throw Stop{at_break->kind, at_break->cause, at_break->step, at_break->is_excused};
    scopes_.back().why_left = ReasonOf(*at_break);
  }
  if (const std::optional<bool> resumed = ResumeEarliest()) Arrive(*resumed);
  UpdateScopes();
}

void Flow::GiveUpScope(const Stop& stop) {
  has_yielded_to_cold_cache_ |= trace_.has_met_cold_cache;
  // If unrolling cannot help, all scopes are given up at once.
  const bool is_hopeless = IsIncurable(stop) && (forbids_breaks_ || trace_.exits.stands_alone());
  if (!is_hopeless && !scopes_.back().end.empty()) policy_.ForgetFailuresAfter(scopes_.back().step);
  do Abandon(ReasonOf(stop));
  while (is_hopeless && is_active());
}

void Flow::Abandon(const std::string& why) {
  if (scopes_.back().call_stack != nullptr || (scopes_.back().dispatches && scopes_.back().header != nullptr))
    GiveUpRecursion(why);
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  Rewind(scope.start);
  waiting_ = scope.waiting;
  policy_.NoteFailure(scope.call_path, scope.step, why);
  if (resuming_.contains(scope.call_path)) policy_.ReplanResumption(scope.call_path);
  rolled_.erase(scope.call_path);
  UpdateScopes();
  if (is_active()) MarkPathStart();
}

}  // namespace suture
