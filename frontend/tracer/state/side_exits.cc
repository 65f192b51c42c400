#include "frontend/tracer/state/side_exits.h"

#include <algorithm>
#include <utility>

#include "frontend/bytecode/control_flow.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/library_function.h"
#include "frontend/tracer/exits/exit_builder.h"
#include "frontend/tracer/flow/call_stack.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

// NumPy and Python draw a single number without giving up the GIL.
bool MayYieldGil(const Graph& graph, const Node& call) {
  const auto is_array = [&](NodeId id) { return graph[id].rank() > 0; };
  const LibraryFunction& function = FunctionOf(graph.callees[call.number]);
  const bool is_of_pytorch = function.warning_site < 0 && function.subroutine.function == nullptr;
  return !function.has_effect || is_of_pytorch || std::ranges::any_of(call.args, is_array);
}

// Another thread may update an ndarray during a library call, so what has been stored to it before is loaded again.
void ForgetStoredContents(const Objects& outside_arrays) {
  for (Object* object : outside_arrays) {
    const ArrayValue* value = object->As<ArrayValue>();
    Storage* storage = value != nullptr ? value->array.storage : nullptr;
    if (storage != nullptr && storage->written && !storage->memory_is_stale &&
        ArrayKindOf(*storage) == ArrayKind::kNdarray)
      storage->contents.reset();
  }
}

bool IsInlinedGenerator(const TracedFrame& frame) {
  return frame.code->kind != CodeKind::kFunction && frame.call_step >= 0;
}

}  // namespace

void SideExits::BeginStep() { slots_before_step_ = trace_.frames.back().slots; }

void SideExits::UndoStep() { trace_.frames.back().slots = slots_before_step_; }

void SideExits::NoteEffect() {
  has_effects_ = true;
  ++graph_effects;
}

bool SideExits::can_restart() const { return !has_effects_ && !trace_.arrays().has_stored_outside(); }

int64_t SideExits::effects() const { return trace_.arrays().outside_writes() + graph_effects; }

void SideExits::Check(Value condition, bool may_wait) {
  if (condition.AsConstant() != Scalar::FromInt(DType::kBool, 1))
    AddWithExit({.op = Op::kCheck, .args = {condition.id()}, .may_wait = may_wait});
}

void SideExits::Attach(Node& node) {
  const Snapshot& snapshot = *trace_.path.snapshot;
  node.exit = snapshot.exit;
  node.may_wait = false;  // A delayed check could find its kept values overwritten.
  node.args.insert(node.args.end(), snapshot.kept.begin(), snapshot.kept.end());
  std::vector<int> position;
  for (const TracedFrame& frame : trace_.frames) {
    if (frame.code->object) position.push_back(frame.pc);
  }
  std::vector<int>& last_check = side_exits_[snapshot.exit - 1].last_check;
  last_check = std::max(last_check, position);
}

bool SideExits::Leave(SideExit::Cause cause) {
  if (!RenewSnapshot(/*is_precise=*/true)) return false;
  side_exits_.back().cause = cause;
  Node check{.op = Op::kCheck, .args = {trace_.builder().Constant(DType::kBool, {}).id()}};
  Attach(check);
  trace_.builder().Add(std::move(check));
  return true;
}

void SideExits::StartCounting() {
  instructions_ = trace_.builder().Alloc(DType::kI64, {}, {});
  Store(*instructions_, {}, trace_.values.SizeValue(0));
}

void SideExits::CountInstructions(int64_t count) {
  if (instructions_) Store(*instructions_, {}, Load(*instructions_, {}, {}) + trace_.values.SizeValue(count));
}

// An exit to the start costs nothing until it is taken. But in a loop it may repeat much work, or a later store may
// rule it out.
bool SideExits::NeedsSnapshot(bool is_precise) const { return trace_.is_in_loop || is_precise || !can_restart(); }

// Returns whether the path has a valid snapshot afterwards.
bool SideExits::RenewSnapshot(bool is_precise) {
  std::shared_ptr<const Snapshot>& snapshot = trace_.path.snapshot;
  if (is_precise || snapshot == nullptr || !IsValid(*snapshot)) snapshot = TakeSnapshot();
  return snapshot != nullptr;
}

bool SideExits::PrepareExit(bool is_precise) {
  if (NeedsSnapshot(is_precise || trace_.path.snapshot != nullptr) && RenewSnapshot(is_precise)) return true;
  return !NeedsSnapshot(false);
}

void SideExits::AddWithPreparedExit(Node node) {
  if (trace_.path.snapshot != nullptr) Attach(node);
  trace_.builder().Add(std::move(node));
  may_yield_gil_ = true;
}

void SideExits::BreakForWantOfExit() {
  BreakGraph(BreakKind::kArrayOperation,
             "a step that may fail after a write to an argument or a random draw, at a point that cannot be resumed");
}

void SideExits::AddWithExit(Node node, bool is_precise) {
  constexpr const char* kRisk = "its writes could be lost to another thread or to Ctrl-C";
  const bool may_yield = node.op == Op::kCall && MayYieldGil(trace_.builder().graph(), node);
  if (may_yield) {
    if (protects_writes_ && HasOtherThreads(trace_)) StopToProtectWrites(kRisk);
    may_yield_gil_ = true;
  }
  if (NeedsSnapshot(is_precise)) {
    if (protects_writes_ && trace_.budget.tensor_calls > 0 && HasOtherThreads(trace_)) StopToProtectWrites(kRisk);
    if (RenewSnapshot(is_precise)) {
      Attach(node);
    } else if (node.op == Op::kPoll) {
      // Such a loop cannot pause, so it would starve other threads, and Ctrl-C would lose its writes.
      if (protects_writes_ && !stands_alone()) StopToProtectWrites(kRisk);
      node.exit = kNoExit;
      may_skip_handlers_ |= std::ranges::any_of(trace_.frames, [](const TracedFrame& frame) {
        return !frame.code->is_hidden && IsInsideTry(*frame.code, frame.pc);
      });
    } else if (can_restart()) {
      ++restarts_in_loops_;
    } else {
      BreakForWantOfExit();
    }
  }
  trace_.builder().Add(std::move(node));
  if (may_yield) ForgetStoredContents(trace_.values.outside_arrays());
}

std::optional<int> SideExits::AddExitToThisStep() {
  const auto snapshot = !trace_.is_forked && can_restart() ? TakeSnapshot() : nullptr;
  return snapshot != nullptr && snapshot->kept.empty() ? std::optional(snapshot->exit) : std::nullopt;
}

std::optional<int> SideExits::AddExitWithFrames(std::vector<TracedFrame> others) {
  if (!generator_maker_ || std::ranges::any_of(others, IsInlinedGenerator)) return std::nullopt;
  ExitBuilder builder(trace_, *generator_maker_, true, &side_exit_registers_);
  SideExit exit;
  if (!others.empty()) {
    trace_.frames.swap(others);
    exit.frames = builder.BuildFrames();
    trace_.frames.swap(others);
  }
  builder.Finish();
  if (builder.obstacle() != nullptr || !builder.kept().empty()) return std::nullopt;
  exit.steps = std::move(builder.steps());
  side_exits_.push_back(std::move(exit));
  return static_cast<int>(side_exits_.size());
}

void SideExits::StopToProtectWrites(const char* why) {
  if (why_loop_was_given_up_ != nullptr && !trace_.is_forked) BreakGraph(BreakKind::kLongLoop, why);
  if (trace_.is_forked && !trace_.is_in_loop) throw Stop{Stop::Kind::kBreak, {BreakKind::kControlFlow, why}};
  if (trace_.is_in_loop) why_loop_was_given_up_ = why;
  StopSilently();
}

// A snapshot stays valid while the nodes after it write only to newer memory, since those can safely be repeated.
bool SideExits::IsValid(const Snapshot& snapshot) {
  const Graph& graph = trace_.builder().graph();
  const auto is_older = [&](NodeId storage) { return graph[storage].op == Op::kInput || storage < snapshot.taken_at; };
  for (NodeId& id = snapshot.valid_until; id < graph.size(); ++id) {
    const Node& node = graph[id];
    // An operator on handles discards the snapshot itself, if it must.
    if (node.op == Op::kCall && FunctionOf(graph.callees[node.number]).on_handles != nullptr) continue;
    if (node.op == Op::kCall || node.op == Op::kSwap || (node.op == Op::kStore && is_older(node.args[0]))) return false;
  }
  return true;
}

// Returns null if the interpreter could not go on from the start of the current instruction.
std::shared_ptr<const Snapshot> SideExits::TakeSnapshot() {
  if (!generator_maker_ || trace_.arrays().has_written_older() ||
      std::ranges::any_of(trace_.frames, IsInlinedGenerator))
    return nullptr;
  ExitBuilder builder(trace_, *generator_maker_, true, &side_exit_registers_);
  std::swap(trace_.frames.back().slots, slots_before_step_);
  std::vector<Frame<Register>> built = builder.BuildFrames();
  std::swap(trace_.frames.back().slots, slots_before_step_);
  std::vector<SavedCalls> recursions;
  for (const CallStack* stack : trace_.call_stacks) {
    recursions.push_back({built.size() - 1 - (trace_.frames.size() - stack->depth()), stack->formats(),
                          builder.Receive(stack->Words()), builder.Build(trace_.objects.Tuple(stack->invariants()))});
  }
  const Register instructions = instructions_ ? builder.Receive(Load(*instructions_, {}, {})) : kNoRegister;
  if (builder.obstacle() == nullptr) builder.Finish();
  if (builder.obstacle() != nullptr) return nullptr;
  trace_.arrays().FlushOutside();
  side_exits_.push_back(
      {std::move(builder.arrays()), std::move(builder.steps()), std::move(built), std::move(recursions)});
  side_exits_.back().instructions = instructions;
  return std::make_shared<const Snapshot>(Snapshot{static_cast<int>(side_exits_.size()), std::move(builder.kept()),
                                                   trace_.builder().graph().size(), trace_.builder().graph().size()});
}

}  // namespace suture
