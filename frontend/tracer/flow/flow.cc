#include "frontend/tracer/flow/flow.h"

#include <algorithm>
#include <climits>
#include <utility>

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
constexpr int64_t kTypicalTurns = 100;
// A loop of at most this many turns that does only Python's own arithmetic is better unrolled and folded.
constexpr int64_t kMostTurnsToFold = 64;
constexpr int64_t kMostTurnsToReconsider = 256;

[[noreturn]] void GiveUp(const std::string& why) { throw Stop{Stop::Kind::kBreak, {BreakKind::kControlFlow, why}}; }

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
  if (count == 0) GiveUp("an object differs between them");
}

}  // namespace

Flow::Position Flow::PositionOf(bool jumped_back) const {
  Position position;
  for (const TracedFrame& frame : trace_.frames) position.push_back(2 * frame.pc);
  const CodeInstruction& next = trace_.frames.back().instruction();
  if (jumped_back) position.back() = 2 * next.loop_end + 1;
  if (next.opcode == Opcode::kReturn) position.back() = INT_MAX;
  return position;
}

bool Flow::IsAtMeetingPoint(const Position& position, bool jumped_back) const {
  const TracedFrame& frame = trace_.frames.back();
  if (jumped_back || frame.instruction().is_target || frame.instruction().opcode == Opcode::kReturn) return true;
  if (scopes_.back().header != nullptr && position > scopes_.back().end) return true;
  if (!joins_at_statement_ || frame.pc == 0 || frame.code->is_hidden) return false;
  const Opcode previous = frame.code->instructions[frame.pc - 1].opcode;
  return previous == Opcode::kStore || previous == Opcode::kPop;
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
  if (waiting_.empty()) GiveUp("none of them comes to an end");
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
  if (!Join(trace_, paths)) GiveUp("a list, dict or other Python object is changed on some of them");
  std::erase_if(waiting_, meets);
  MarkPathStart();
  return first->position.empty() ? std::nullopt : std::optional(first->jumped_back);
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

void Flow::ResumeLoop() {
  TracedFrame& frame = trace_.frames.back();
  if (!policy_.resumes_loop() || frame.code->kind != CodeKind::kFunction) return;
  if (IsFor(*frame.code, frame.pc)) {
    Object*& iterator = frame.slots[frame.slots.size() - frame.instruction().arg];
    Object* replacement = ReplaceIterator(trace_, iterator);
    if (replacement == nullptr) return;
    iterator = replacement;
  }
  policy_.RollHere();
  trace_.BeginStep();
  EnterLoop(false);
}

bool Flow::Advance(bool jumped_back) {
  trace_.path.answers.clear();
  if (!is_active() && trace_.frames.back().instruction().loop_end < 0) return false;
  trace_.BeginStep();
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
    if (PositionOf(jumped_back) != scopes_.back().end) GiveUp("the loop never turns");
    if (!CloseLoop()) return false;
    const std::optional<bool> resumed = ResumeEarliest();
    if (!resumed) return UpdateScopes(), false;
    jumped_back = *resumed;
  }
  UpdateScopes();
  if (trace_.frames.back().instruction().loop_end < 0) return false;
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
  scope.header->Open();
  if (scope.last_turn) ParkLastTurn(*scope.last_turn);
  scope.array_operations = trace_.budget.array_operations;
  MarkPathStart();
}

// Returns false if the trace has been rewound, either to trace the body again or to peel the first turn.
bool Flow::CloseLoop() {
  Scope& scope = scopes_.back();
  const bool does_array_work = trace_.budget.array_operations != scope.array_operations;
  const Fit fit = scope.header->Close();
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
  Rewind(scope.start);
  waiting_ = scope.waiting;
  if (!peels) return OpenLoop(), false;
  // The first turn is peeled, since a variable's type has often settled after it.
  facts.types_that_change = TypesOf(trace_.frames.back());
  peeling_.insert(scope.call_path);
  scopes_.pop_back();
  UpdateScopes();
  if (is_active()) MarkPathStart();
  return false;
}

Flow::RewindPoint Flow::RewindPointOf(Path path) const {
  std::vector<std::any> states;
  for (const auto& library : trace_.libraries) states.push_back(library->SaveState());
  return {std::move(path), trace_.builder().graph().size(), std::move(states), trace_.interrupts};
}

void Flow::Rewind(const RewindPoint& point) {
  trace_.builder().Discard(point.first_node, trace_.builder().graph().size());
  point.path.Restore(trace_);
  for (size_t i = 0; i < trace_.libraries.size(); ++i) trace_.libraries[i]->RestoreState(point.library_states[i]);
  trace_.interrupts.Rewind(point.interrupts);
}

void Flow::Split(const Fork& fork) {
  const CallPath call_path = policy_.Here();
  const bool is_peeling = !peeling_.empty() && std::ranges::any_of(peeling_, [&](const CallPath& loop) {
    return loop.size() <= trace_.frames.size() && trace_.frames[loop.size() - 1].instruction().loop >= 0;
  });
  if (!is_active() &&
      (policy_.WhyFailed(call_path) != nullptr || !(fork.choice != nullptr || is_peeling || policy_.MayFork())))
    BreakAt(fork);
  const CodeInstruction& instruction = trace_.frames.back().instruction();
  const std::string* trouble =
      instruction.loop < 0 ? nullptr : policy_.WhyFailed(policy_.CallPathAt(trace_.frames.size(), instruction.loop));
  const bool tests_loop =
      instruction.operation == Operation::kNext ||
      (trouble != nullptr && instruction.is_jump() && !IsFor(*trace_.frames.back().code, instruction.loop));
  // A loop whose turns depend on data must be a native one.
  if (trouble != nullptr && tests_loop && is_active()) GiveUp(*trouble);
  if (is_active() && fork.choice == nullptr) policy_.MayFork();
  Path taken(trace_);
  if (!is_active()) scopes_.push_back({call_path, trace_.step, RewindPointOf(taken)});
  trace_.is_forked = true;
  if (!trace_.frames.back().code->is_hidden && fork.choice == nullptr && instruction.operation != Operation::kNext)
    ++trace_.budget.branches_on_data;
  if (++forks_ > kMostForks || waiting_.size() > kMostWaitingPaths) GiveUp("it has too many branches on data");

  const auto answer = [&](Path path, bool holds) {
    trace_.shapes().set_assumptions(path.assumptions());
    if (fork.fact) trace_.shapes().Assume(holds ? *fork.fact : !*fork.fact);
    path.assumptions() = trace_.shapes().assumptions();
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
  const std::string* why = policy_.WhyFailed(policy_.Here());
  if (why == nullptr && frame.instruction().loop >= 0)
    why = policy_.WhyFailed(policy_.CallPathAt(trace_.frames.size(), frame.instruction().loop));
  const std::string name = frame.code->object ? ToUtf8(frame.code->code()->co_name) : "";
  if (why != nullptr && IsMeantToBranch(*frame.code) && (name == "cond" || name == "while_loop")) {
    BreakGraph(BreakKind::kControlFlow, absl::StrCat("suture.", name), *why);
  }
  Break cause = BreakOnData(trace_, fork);
  if (why != nullptr && frame.instruction().loop >= 0)
    absl::StrAppend(&cause.reason, " Its loop is no native one, because ", *why, ".");
  throw Stop{Stop::Kind::kBreak, std::move(cause)};
}

void Flow::Recover(const Stop& stop) {
  if (!waiting_.empty() && EndsInError(stop)) {
    try {
      return LeavePath();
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

// Replaces the current path by a side exit.
void Flow::LeavePath() {
  Rewind(*path_start_);
  trace_.exits.Check(trace_.builder().Constant(DType::kBool, {}));
  if (const std::optional<bool> resumed = ResumeEarliest()) Arrive(*resumed);
  UpdateScopes();
}

void Flow::GiveUpScope(const Stop& stop) {
  std::string why = stop.kind == Stop::Kind::kError    ? "it raises"
                    : stop.kind == Stop::Kind::kSilent ? "the interpreter must step in"
                                                       : stop.cause.reason;
  if (why.ends_with('.')) why.pop_back();
  has_yielded_to_cold_cache_ |= trace_.has_met_cold_cache;
  // These breaks would recur if a loop were unrolled, so all scopes are given up at once.
  const BreakKind kind = stop.cause.kind;
  const bool is_incurable =
      stop.kind == Stop::Kind::kBreak &&
      (kind == BreakKind::kDeclared || kind == BreakKind::kDisabled || kind == BreakKind::kOpaqueCall);
  if (!is_incurable && !scopes_.back().end.empty()) policy_.ForgetFailuresAfter(scopes_.back().step);
  do Abandon(why);
  while (is_incurable && is_active());
}

void Flow::Abandon(const std::string& why) {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  Rewind(scope.start);
  waiting_ = scope.waiting;
  policy_.NoteFailure(scope.call_path, scope.step, why);
  rolled_.erase(scope.call_path);
  UpdateScopes();
  if (is_active()) MarkPathStart();
}

}  // namespace suture
