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

// A product of floats keeps its operands in registers and fuses its arithmetic, so it does this many terms in a unit.
int64_t TermsPerUnit(DType dtype) { return dtype == DType::kF32 ? 8 : dtype == DType::kF64 ? 4 : 1; }

SymInt WorkOf(const Graph& graph, const Node& node) {
  if (IsProduct(node.op))
    return ElementCount(node.shape) * CeilDiv(graph[node.args[0]].shape.back(), TermsPerUnit(node.dtype));
  if (node.op == Op::kLoad) return ElementCount(node.shape) * kCostOfMemoryAccess;
  if (node.op == Op::kStore) return ElementCount(graph[node.args[1]].shape) * kCostOfMemoryAccess;
  return ElementCount(IsReduction(node.op) ? graph[node.args[0]].shape : node.shape) * Info(node.op).cost;
}

bool EndsStatement(const CodeInstruction& instruction) {
  if (instruction.opcode == Opcode::kApply)
    return instruction.operation == Operation::kSetItem || instruction.operation == Operation::kSetAttribute;
  return instruction.opcode == Opcode::kStore || instruction.opcode == Opcode::kPop;
}

// Returns whether an exit amid writes could not have the object. A new array would have to come from the graph, and a
// private set already has the region's later changes, since the guards make them all.
bool IsUnavailable(Object* object) {
  if (object == nullptr) return false;
  if (const Set* set = object->As<Set>()) return set->is_private;
  if (object->As<Handle>() != nullptr) return object->is_new;
  const ArrayValue* value = object->is_new ? object->As<ArrayValue>() : nullptr;
  return value != nullptr && !value->array.storage->is_outside();
}

}  // namespace

void InterruptPlan::NoteArrayOperation() {
  const HandledBlocks blocks = BlocksAround(*trace_);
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

void InterruptPlan::NoteStep(const CodeInstruction& done, bool is_peeling) {
  if (std::exchange(effects_, trace_->exits.effects()) != trace_->exits.effects()) NoteWrite();
  if (trace_->is_forked || trace_->frames.back().code->is_hidden) return;
  const NodeId next_node = trace_->builder().graph().size();
  // A region must not end in a peeled turn if the rest of the loop is native, since that might not be resumed.
  const bool ends_statement = EndsStatement(done) && !is_peeling;
  if (ends_statement && has_array_work_) end_of_statement_ = trace_->step;
  const auto move = [&](std::optional<Boundary>& boundary) {
    if (!boundary) {
      boundary = {trace_->step + 1, next_node, ends_statement || is_peeling ? end_of_statement_ : std::nullopt};
    } else if (ends_statement && !boundary->ends_statement) {
      boundary = {trace_->step, next_node, trace_->step, /*ends_statement=*/true};
    }
  };
  if (has_array_work_) move(after_array_work_);
  if (has_writes_) move(after_write_);
}

void InterruptPlan::NoteWrite() {
  const bool is_first = !std::exchange(has_writes_, true);
  if (trace_->is_forked) {
    if (!trace_->is_in_loop) NoteUndividedWrites(after_write_ ? after_write_->next_node : 0);
    return LoseExitAmidWrites(after_write_);
  }
  const std::optional<Boundary> before = std::exchange(after_write_, std::nullopt);
  if (!first_write_) first_write_ = {trace_->UserStep(), trace_->builder().graph().size()};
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

void InterruptPlan::NoteUndividedWrites(NodeId first) {
  // Giving up a loop costs some microseconds in each turn. So the worst case counts only where the work that is certain
  // takes much longer than that.
  constexpr int64_t kMostOverCertainWork = 2000;
  const SymInt certain = Min(WorkFrom(first, {}), kLongWork);
  const SymInt worst = WorkFrom(first, counts_);
  const SymInt& work =
      undivided_work_.emplace_back(counts_.empty() ? worst : Min(worst, certain * kMostOverCertainWork));
  if (trace_->exits.protects_writes() && IsLong(work))
    trace_->exits.StopToProtectWrites(trace_->is_in_loop ? "Ctrl-C would have to wait for a whole turn, which is long"
                                                         : "Ctrl-C would have to wait for a whole side, which is long");
}

void InterruptPlan::Rewind(const InterruptPlan& earlier) {
  *this = earlier;
  effects_ = trace_->exits.effects();
}

bool InterruptPlan::CanAlwaysBeAbandoned() { return !exit_before_writes_ && !ChangesObjects(*trace_); }

bool InterruptPlan::MustGiveUpFlow() {
  return !undivided_work_.empty() && !CanAlwaysBeAbandoned() &&
         std::ranges::any_of(undivided_work_, [&](const SymInt& work) { return IsLong(work); });
}

std::optional<int64_t> InterruptPlan::EndAt(const std::optional<Boundary>& boundary) const {
  if (!boundary || boundary->step >= trace_->step) return std::nullopt;
  const auto later = absl::MakeConstSpan(trace_->builder().graph().nodes).subspan(boundary->next_node);
  return std::ranges::count(later, Op::kLoop, &Node::op) != 0 ? boundary->step_before_loop : boundary->step;
}

std::optional<int64_t> InterruptPlan::FindEnd() {
  if (trace_->exits.stands_alone()) return std::nullopt;
  std::optional<int64_t> end = EndAt(last_in_one_try_);
  if (!end) {
    if (exit_amid_writes_ || !first_write_ || CanRestart(*trace_) || CanAlwaysBeAbandoned()) return std::nullopt;
    // If no other boundary helps, the library makes the first write.
    end = EndAt(last_with_exit_ ? last_with_exit_ : first_write_);
  }
  return end && IsLong(WorkFrom(0, counts_)) ? end : std::nullopt;
}

// Estimates the work from node `first` on, counting each node once. A size that depends on data cannot be guarded, so
// it is replaced by its bound in `counts`. Without such a bound, that work is left out.
SymInt InterruptPlan::WorkFrom(NodeId first, absl::Span<const std::pair<int, SymInt>> counts) {
  const Graph& graph = trace_->builder().graph();
  SymInt total = 0;
  try {
    for (NodeId id = first; id < graph.size(); ++id) {
      SymInt work = WorkOf(graph, graph[id]);
      for (auto count = counts.rbegin(); count != counts.rend() && !trace_->shapes().IsBacked(work); ++count)
        work = work.Substitute(count->first, count->second);
      if (trace_->shapes().IsBacked(work)) total = total + work;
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
