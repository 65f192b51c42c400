#include "frontend/tracer/exits/interrupts.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "frontend/tracer/state/outside_state.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

// This much work takes about a tenth of a second. The unit is one addition, of which a vector instruction does several
// in a cycle.
constexpr int64_t kLongWork = 1'200'000'000;
constexpr int64_t kCostOfMemoryAccess = 4;

SymInt WorkOf(const Graph& graph, const Node& node) {
  if (IsProduct(node.op)) return ElementCount(node.shape) * graph[node.args[0]].shape.back();
  if (node.op == Op::kLoad) return ElementCount(node.shape) * kCostOfMemoryAccess;
  if (node.op == Op::kStore) return ElementCount(graph[node.args[1]].shape) * kCostOfMemoryAccess;
  return ElementCount(IsReduction(node.op) ? graph[node.args[0]].shape : node.shape) * Info(node.op).cost;
}

Blocks OwnTriesIn(Blocks blocks) {
  std::erase_if(blocks, [](const HandledBlock& block) { return !block.is_own_try; });
  return blocks;
}

// Returns whether an exit amid writes could not have the object. A new array would have to come from the graph, and a
// private set already has the region's later changes, since the guards make them all.
bool IsUnavailable(Object* object) {
  if (object == nullptr) return false;
  if (const Set* set = object->As<Set>()) return set->is_private;
  const ArrayValue* value = object->is_new ? object->As<ArrayValue>() : nullptr;
  return value != nullptr && !value->array.storage->is_outside();
}

}  // namespace

void InterruptPlan::NoteArrayOperation() {
  const Blocks blocks = BlocksAround(*trace_);
  const std::optional<Boundary> before =
      std::exchange(after_array_work_, trace_->is_forked ? after_array_work_ : std::nullopt);
  if (!std::exchange(has_array_work_, true)) {
    first_blocks_ = blocks;
    if (!blocks.empty()) exit_before_writes_ = trace_->exits.AddExitToThisStep().value_or(0);
    return;
  }
  if (blocks == first_blocks_) return;
  // A handler must not catch what interrupts work outside its block.
  const bool is_within_first = std::ranges::mismatch(first_blocks_, blocks).in1 == first_blocks_.end();
  if (!is_within_first || !exit_before_writes_) exit_before_writes_ = 0;
  LoseExitAmidWrites(before);
  if (!last_in_one_try_ && OwnTriesIn(blocks) != OwnTriesIn(first_blocks_)) last_in_one_try_ = before;
}

void InterruptPlan::NoteStep(const CodeInstruction& done) {
  if (std::exchange(effects_, trace_->exits.effects()) != trace_->exits.effects()) NoteWrite();
  if (trace_->is_forked || trace_->frames.back().code->is_hidden) return;
  const bool ends_statement = done.opcode == Opcode::kStore || done.opcode == Opcode::kPop;
  const auto move = [&](std::optional<Boundary>& boundary) {
    if (!boundary) {
      boundary = BoundaryAt(trace_->step + 1, trace_->frames.back().instruction());
    } else if (ends_statement && !boundary->ends_statement) {
      boundary = BoundaryAt(trace_->step, done);
      boundary->ends_statement = true;
    }
  };
  if (has_array_work_) move(after_array_work_);
  if (has_writes_) move(after_write_);
}

InterruptPlan::Boundary InterruptPlan::BoundaryAt(int64_t step, const CodeInstruction& instruction) const {
  const auto loops = [](const TracedFrame& frame) { return frame.instruction().loop >= 0; };
  const bool is_in_loop = instruction.loop >= 0 || std::any_of(trace_->frames.begin(), trace_->frames.end() - 1, loops);
  return {step, trace_->builder().graph().size(), is_in_loop};
}

void InterruptPlan::NoteWrite() {
  const bool is_first = !std::exchange(has_writes_, true);
  if (trace_->is_forked) return LoseExitAmidWrites(after_write_);
  const Boundary here = BoundaryAt(trace_->UserStep(), trace_->frames.back().instruction());
  const std::optional<Boundary> before = std::exchange(after_write_, std::nullopt);
  writes_in_unrolled_loop_ |= here.is_in_unrolled_loop;
  if (!first_write_) first_write_ = here;
  if (!exit_amid_writes_) return;
  if (is_first) {
    stored_before_writes_ = StoredOutside(*trace_);
    exit_amid_writes_ = AddExitAmidWrites();
  } else if (!first_blocks_.empty() || StoredOutside(*trace_) != stored_before_writes_) {
    // A handler lets the program go on from the first write, so a later one might be made twice.
    LoseExitAmidWrites(before);
  }
}

// Returns nullopt if the exit would need a value from the graph, since computing that apart would hinder fusion.
std::optional<int> InterruptPlan::AddExitAmidWrites() {
  if (first_blocks_.empty() && !ChangesObjects(*trace_)) return 0;
  std::vector<TracedFrame> frames = first_blocks_.empty() ? std::vector<TracedFrame>() : FramesToUnwind(*trace_);
  Objects seen = stored_before_writes_;
  for (const TracedFrame& frame : frames) seen.insert(seen.end(), frame.slots.begin(), frame.slots.end());
  if (std::ranges::any_of(WithNewReferents(std::move(seen)), IsUnavailable)) return std::nullopt;
  return trace_->exits.AddExitWithFrames(std::move(frames));
}

void InterruptPlan::LoseExitAmidWrites(const std::optional<Boundary>& division) {
  if (std::exchange(exit_amid_writes_, std::nullopt)) last_with_exit_ = division;
}

void InterruptPlan::NoteWritingLoop(NodeId first) {
  const SymInt& work = writing_turns_.emplace_back(WorkFrom(first));
  if (trace_->exits.protects_writes() && IsLong(work))
    trace_->exits.StopToProtectWrites("Ctrl-C would have to wait for a whole turn, which is long");
}

void InterruptPlan::Rewind(const InterruptPlan& earlier) {
  *this = earlier;
  effects_ = trace_->exits.effects();
}

bool InterruptPlan::CanAlwaysBeAbandoned() { return !exit_before_writes_ && !ChangesObjects(*trace_); }

bool InterruptPlan::MustGiveUpLoop() {
  return !writing_turns_.empty() && !CanAlwaysBeAbandoned() &&
         std::ranges::any_of(writing_turns_, [&](const SymInt& work) { return IsLong(work); });
}

bool InterruptPlan::CanEndAt(const Boundary& boundary, bool has_writes) const {
  if (boundary.step >= trace_->step) return false;
  // A later loop can be native only in a region that starts before the loop's iterator is made.
  const auto later = absl::MakeConstSpan(trace_->builder().graph().nodes).subspan(boundary.next_node);
  if (std::ranges::count(later, Op::kLoop, &Node::op) != 0 &&
      (boundary.is_in_unrolled_loop || !boundary.ends_statement))
    return false;
  // A loop over layers, parameters or names would need a variant for each turn, and so reach the recompile limit.
  const bool divides_loop = (boundary.is_in_unrolled_loop || (has_writes && writes_in_unrolled_loop_)) &&
                            trace_->exits.why_loop_was_given_up() == nullptr;
  return !divides_loop || (trace_->budget.tensor_calls == 0 && !trace_->is_strict);
}

std::optional<int64_t> InterruptPlan::FindEnd() {
  if (trace_->exits.stands_alone()) return std::nullopt;
  std::optional<Boundary> end = last_in_one_try_;
  if (!end || !CanEndAt(*end, false)) {
    if (exit_amid_writes_ || !first_write_ || CanRestart(*trace_) || CanAlwaysBeAbandoned()) return std::nullopt;
    // If no other boundary helps, the library makes the first write.
    end = last_with_exit_.value_or(*first_write_);
    if (!CanEndAt(*end, true)) return std::nullopt;
  }
  return IsLong(WorkFrom(0)) ? std::optional(end->step) : std::nullopt;
}

// Estimates the work from node `first` on, counting each node once. A size that depends on data cannot be guarded, so
// work of such a size is left out.
SymInt InterruptPlan::WorkFrom(NodeId first) {
  const Graph& graph = trace_->builder().graph();
  SymInt total = 0;
  try {
    for (NodeId id = first; id < graph.size(); ++id) {
      if (const SymInt work = WorkOf(graph, graph[id]); trace_->shapes().IsBacked(work)) total = total + work;
    }
  } catch (const std::overflow_error&) {
    return kLongWork;
  }
  return total;
}

bool InterruptPlan::IsLong(const SymInt& work) {
  return !work.TryEvaluate(trace_->shapes().hints()) || trace_->shapes().DecideOr(work >= kLongWork, false);
}

}  // namespace suture
