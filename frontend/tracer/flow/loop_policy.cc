#include "frontend/tracer/flow/loop_policy.h"

#include <algorithm>
#include <utility>

#include "frontend/bytecode/control_flow.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/flow/path.h"
#include "frontend/tracer/flow/resumption.h"
#include "frontend/tracer/objects/iteration.h"

namespace suture {
namespace {

// This few unrolled turns can fuse with each other, and compile no slower than a loop.
constexpr int kMostTurnsToUnroll = 8;
constexpr int64_t kMostCopiesOfABody = 27;
constexpr size_t kMostObjectsInAnIterator = 64;

// Returns the iterator of the `for` whose header the frame is at, or null.
Object* IteratorAtHeader(const TracedFrame& frame) {
  return IsFor(*frame.code, frame.pc) ? frame.slots[frame.slots.size() - frame.instruction().arg] : nullptr;
}

}  // namespace

bool DrawsOnPythonObjects(Object* iterator) {
  Objects parts = {iterator};
  for (size_t i = 0; i < std::min(parts.size(), kMostObjectsInAnIterator); ++i) {
    const Iterator* position = parts[i]->As<Iterator>();
    if (position != nullptr && !IsCounting(*position)) return true;
    const Objects referents = parts[i]->is_new ? ReferentsOf(*parts[i]) : Objects();
    parts.insert(parts.end(), referents.begin(), referents.end());
  }
  return !iterator->is_new;
}

bool IsMeantToBranch(const Code& code) {
  PyObject* codes = Prelude("registry.BRANCHING");
  return code.is_hidden &&
         std::ranges::count(absl::MakeSpan(PySequence_Fast_ITEMS(codes), Py_SIZE(codes)), code.object.get()) != 0;
}

CallPath LoopPolicy::CallPathAt(size_t depth, int pc) const {
  CallPath call_path;
  for (size_t i = 0; i + 1 < depth; ++i) call_path.push_back(&trace_.frames[i].instruction());
  call_path.push_back(&trace_.frames[depth - 1].code->instructions[pc]);
  return call_path;
}

const std::string* LoopPolicy::WhyFailed(const CallPath& call_path) const {
  const auto found = failures_.find(call_path);
  return found != failures_.end() ? &found->second.second : nullptr;
}

void LoopPolicy::ForgetFailuresAfter(int64_t step) {
  absl::erase_if(failures_, [&](const auto& failure) { return failure.second.first > step; });
}

LoopPolicy::Count LoopPolicy::CountTurns() const {
  Object* iterator = IteratorAtHeader(trace_.frames.back());
  const Iterator* position = iterator != nullptr ? iterator->As<Iterator>() : nullptr;
  const std::optional<SymInt> turns =
      position != nullptr && !position->exhausted ? TurnsLeft(trace_, *position) : std::nullopt;
  return {turns ? iterator : nullptr, turns};
}

bool LoopPolicy::CanRoll(const CallPath& call_path, const TracedFrame& frame) const {
  return frame.generator == nullptr && !failures_.contains(call_path) && !plan_.unrolled.contains(call_path);
}

bool LoopPolicy::ShouldRoll(const Count& count) {
  const TracedFrame& frame = trace_.frames.back();
  Object* iterator = IteratorAtHeader(frame);
  const CallPath call_path = Here();
  undecided_.erase(call_path);
  if (iterator != nullptr ? DrawsOnPythonObjects(iterator) : frame.code->is_hidden && !IsMeantToBranch(*frame.code))
    return false;
  if (!CanRoll(call_path, frame)) return false;
  if (count.turns && count.turns->is_constant() && count.turns->constant() <= 1) return false;
  const int64_t turns = count.turns && count.turns->is_constant() ? count.turns->constant() : 1;
  const bool is_long =
      count.turns ? !count.turns->is_constant() || turns > kMostTurnsToUnroll : unrolling_ == Unrolling::kNever;
  const bool rolls = is_long || plan_.rolled.contains(call_path);
  // Unrolled loops may nest, but not without limit, and not around a native loop.
  int64_t copies = turns;
  for (const CallPath& outer : undecided_.empty() ? std::vector<CallPath>() : LoopsAround()) {
    const auto found = undecided_.find(outer);
    if (found == undecided_.end() || found->second.total == 0) continue;
    copies *= found->second.total;
    if (rolls || copies > kMostCopiesOfABody) AskToRoll(outer);
  }
  if (!rolls) undecided_[call_path] = {.total = count.turns ? turns : 0};
  return rolls;
}

std::vector<CallPath> LoopPolicy::LoopsAround() const {
  std::vector<CallPath> loops;
  for (size_t depth = trace_.frames.size(); depth > 0; --depth) {
    const TracedFrame& frame = trace_.frames[depth - 1];
    for (int pc = frame.pc - 1; pc >= 0; --pc) {
      if (frame.code->instructions[pc].loop_end >= frame.pc) loops.push_back(CallPathAt(depth, pc));
    }
  }
  return loops;
}

void LoopPolicy::NoteTurn(bool is_too_long) {
  if (undecided_.empty()) return;
  const auto found = undecided_.find(Here());
  if (found == undecided_.end()) return;
  Turns& turns = found->second;
  // If each turn adds guards, every new trip count would need a variant of its own.
  const size_t guards = trace_.recorder().program().guards.size() + trace_.shapes().guards().size();
  const bool adds_guards = std::exchange(turns.guards, guards) != guards && turns.count > 0 &&
                           IteratorAtHeader(trace_.frames.back()) == nullptr;
  if (++turns.count > kMostTurnsToUnroll || adds_guards || is_too_long) AskToRoll(found->first);
}

void LoopPolicy::AskToRoll(const CallPath& call_path) {
  if (!is_replay_ && plan_.rolled.insert(call_path).second) throw Retrace{};
}

bool LoopPolicy::IsRecursive() const {
  const auto planned = plan_.recursions.empty() ? plan_.recursions.end() : plan_.recursions.find(Here());
  return planned != plan_.recursions.end() && planned->second.empty();
}

void LoopPolicy::AskForRecursion(const CallPath& start) {
  if (!is_replay_ && !trace_.exits.stands_alone() && plan_.recursions.try_emplace(start).second) throw Retrace{};
}

void LoopPolicy::RefuseRecursion(const CallPath& start, const std::string& why) {
  plan_.recursions[start] = why;
  throw Retrace{};
}

const std::string* LoopPolicy::WhyRecursionFailed() const {
  for (size_t depth = 1; depth <= trace_.frames.size() && !plan_.recursions.empty(); ++depth) {
    const auto known = plan_.recursions.find(CallPathAt(depth, 0));
    if (known != plan_.recursions.end() && !known->second.empty()) return &known->second;
  }
  return nullptr;
}

bool LoopPolicy::CanResume(const CallPath& call_path, const TracedFrame& frame) const {
  const auto known = plan_.resumed.find(call_path);
  if (known != plan_.resumed.end()) return known->second;
  Object* iterator = call_path.back() == &frame.instruction() ? IteratorAtHeader(frame) : nullptr;
  return plan_.may_resume && frame.code->kind == CodeKind::kFunction &&
         (iterator == nullptr || MayBeReplaced(iterator));
}

bool LoopPolicy::IsInResumedTurn() const {
  return trace_.is_resumed && std::ranges::any_of(LoopsAround(), [&](const CallPath& loop) {
           const TracedFrame& frame = trace_.frames[loop.size() - 1];
           return loop.back() - frame.code->instructions.data() <= frame.first_pc && CanResume(loop, frame);
         });
}

bool LoopPolicy::ShouldResume() {
  const TracedFrame& frame = trace_.frames.back();
  if (frame.pc > frame.first_pc || !CanResume(Here(), frame)) return false;
  const bool was_planned = plan_.resumes_any();
  plan_.rolled.insert(Here());
  plan_.resumed[Here()] = true;
  if (!was_planned) throw Retrace{};
  return true;
}

void LoopPolicy::ReplanResumption(const CallPath& loop) {
  const size_t known = plan_.left_at_breaks.size();
  plan_.left_at_breaks.insert(given_up_.begin(), given_up_.end());
  if (plan_.left_at_breaks.size() == known || trace_.budget.tensor_calls > 0) plan_.resumed[loop] = false;
  throw Retrace{};
}

bool LoopPolicy::IsInLostLoop() const {
  std::vector<CallPath> loops = LoopsAround();
  // A header and the first test of a `while` belong to their loop too.
  if (const int header = trace_.frames.back().instruction().loop; header >= 0)
    loops.push_back(CallPathAt(trace_.frames.size(), header));
  return std::ranges::any_of(loops, [&](const CallPath& loop) { return failures_.contains(loop); });
}

std::vector<CallPath> LoopPolicy::LostLoops() const {
  std::vector<CallPath> lost(given_up_.begin(), given_up_.end());
  std::erase_if(lost, [&](const CallPath& loop) { return LeavesAtBreaks(loop); });
  return lost;
}

bool LoopPolicy::MayFork() const {
  const TracedFrame& frame = trace_.frames.back();
  const CodeInstruction& instruction = frame.instruction();
  if (IsInResumedTurn() && trace_.budget.tensor_calls == 0) return true;
  // What has kept a loop from being native would multiply the paths in each of its unrolled turns.
  if (IsInLostLoop()) return false;
  // If a loop that is not native depended on data, no number of turns would be enough.
  const bool may_test_loop =
      instruction.operation == Operation::kNext || (instruction.loop >= 0 && !IsFor(*frame.code, instruction.loop));
  return !plan_.breaks_at_branches && !may_test_loop && (instruction.is_jump() || trace_.budget.tensor_calls == 0);
}

bool LoopPolicy::MustFork() {
  for (size_t depth = trace_.frames.size(); depth > 0; --depth) {
    const TracedFrame& frame = trace_.frames[depth - 1];
    const int header = frame.instruction().loop;
    const bool is_while = header >= 0 && !IsFor(*frame.code, header);
    const bool is_meant = IsMeantToBranch(*frame.code);
    if (is_meant && !is_while && depth == trace_.frames.size()) return true;
    if (header < 0) continue;
    const CallPath call_path = CallPathAt(depth, header);
    const bool is_first_test = frame.pc < header && (is_meant || !frame.code->is_hidden);
    if (!CanRoll(call_path, frame)) continue;
    if (is_first_test || undecided_.contains(call_path)) AskToRoll(call_path);
    // A loop of one turn is not rolled, but its body may fork as that of a longer one would.
    const auto is_counting = [](Object* slot) {
      return slot != nullptr && slot->As<Iterator>() != nullptr && IsCounting(*slot->As<Iterator>());
    };
    if (plan_.rolled.contains(call_path) ||
        (!is_while && std::any_of(frame.slots.begin() + frame.code->local_count(), frame.slots.end(), is_counting)))
      return true;
  }
  return false;
}

}  // namespace suture
