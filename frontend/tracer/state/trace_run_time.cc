// The part of Trace that deals with what is known only while the graph runs.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/bytecode/control_flow.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/requests.h"
#include "frontend/tracer/exits/exit_builder.h"
#include "frontend/tracer/exits/unwinding.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

constexpr int64_t kTypicalInteger = 1024;

// NumPy draws a single number without giving up the GIL.
bool MayYieldGil(const Graph& graph, const Node& call) {
  const auto is_array = [&](NodeId id) { return graph[id].rank() > 0; };
  const LibraryFunction& function = FunctionOf(graph.callees[call.number]);
  return !function.has_effect || function.warning_site < 0 || std::ranges::any_of(call.args, is_array);
}

// Another thread may update an ndarray during a library call, so what has been stored to it before is loaded again.
void ForgetStoredContents(const Objects& outside_arrays) {
  for (Object* object : outside_arrays) {
    const ArrayValue* value = object->As<ArrayValue>();
    Storage* storage = value != nullptr ? value->array.storage : nullptr;
    if (storage != nullptr && storage->written && !storage->memory_is_stale && HolderOf(*storage) == Holder::kNumpy)
      storage->contents.reset();
  }
}

bool IsInlinedGenerator(const TracedFrame& frame) {
  return frame.code->kind != CodeKind::kFunction && frame.call_step >= 0;
}

}  // namespace

Object* Trace::NewNumber(PyTypeObject* type, Number number) {
  Object* object = New(type, std::move(number));
  object->hint = Ref::Checked(PyObject_CallFunction(AsObject(type), "i", 1));
  return object;
}

Object* Trace::Item(Value value) {
  const DType dtype = value.dtype();
  if (IsComplex(dtype)) return NewNumber(&PyComplex_Type, {Cast(value, DType::kC128)});
  if (IsFloat(dtype)) return NewNumber(&PyFloat_Type, {Cast(value, DType::kF64)});
  const std::optional<Scalar> constant = value.AsConstant();
  if (dtype == DType::kBool) return constant ? Bool(constant->as_int() != 0) : NewNumber(&PyBool_Type, {value});
  const Value wide = Cast(value, DType::kI64);
  if (dtype == DType::kU64) Check(wide >= 0);
  const int64_t highest = dtype == DType::kU64 ? INT64_MAX : Scalar::Highest(dtype).as_int();
  return Int(BindSize(wide, {Scalar::Lowest(dtype).as_int(), highest}, std::min(kTypicalInteger, highest)));
}

Object* Trace::Bool(const Condition& condition) {
  if (const std::optional<bool> known = shapes().TryDecide(condition)) return Bool(*known);
  return NewNumber(&PyBool_Type, {ConditionValue(condition), condition});
}

SymInt Trace::BindSize(Value value, Range range, int64_t typical, std::string_view noun) {
  value = Cast(value, DType::kI64);
  if (const std::optional<Scalar> constant = value.AsConstant()) return constant->as_int();
  const int symbol = static_cast<int>(shapes().hints().size());
  const int line = value.node().position.line;
  BindSymbol(value, symbol);
  return shapes().CreateUnbacked(range, std::clamp(typical, range.low, range.high),
                                 absl::StrCat("<", std::string(noun), " on line ", line, ">"));
}

// With no subtraction on either side, which is the form that LLVM can count a loop's turns from.
Value Trace::ConditionValue(const Condition& condition) {
  SymInt negative = 0;
  for (const SymInt::Term& term : condition.difference.terms()) {
    SymInt product = -term.coefficient;
    for (const auto& atom : term.factors) product = product * SymInt::Of(atom);
    if (term.coefficient < 0) negative = negative + product;
  }
  const bool is_order = condition.relation == Condition::Relation::kNonNegative;
  const Value larger = SizeValue(condition.difference + negative + (is_order ? 1 : 0));
  const Value smaller = SizeValue(negative);
  if (is_order) return smaller < larger;
  return condition.relation == Condition::Relation::kZero ? larger == smaller : larger != smaller;
}

bool Trace::Branch(Value condition) {
  if (const std::optional<Scalar> constant = condition.AsConstant()) return constant->as_int() != 0;
  if (answers_used_ < path.answers.size()) return path.answers[answers_used_++];
  throw Fork{condition};
}

void Trace::Resolve(Object* object) {
  if (const Choice* choice = object->As<Choice>()) throw Fork{choice->tag == choice->first_tag, std::nullopt, object};
}

void Trace::BeginStep() {
  slots_before_step_ = frames.back().slots;
  answers_used_ = 0;
  arrays_.MarkTime();
}

std::optional<int> Trace::AddExitToThisStep() {
  const auto snapshot = !is_forked && can_restart() ? TakeSnapshot() : nullptr;
  return snapshot != nullptr && snapshot->kept.empty() ? std::optional(snapshot->exit) : std::nullopt;
}

std::optional<int> Trace::AddExitWithFrames(std::vector<TracedFrame> others) {
  if (!generator_maker_ || std::ranges::any_of(others, IsInlinedGenerator)) return std::nullopt;
  ExitBuilder builder(*this, *generator_maker_, true, &side_exit_registers_);
  SideExit exit;
  if (!others.empty()) {
    frames.swap(others);
    exit.frames = builder.BuildFrames();
    frames.swap(others);
  }
  builder.Finish();
  if (builder.obstacle() != nullptr || !builder.kept().empty()) return std::nullopt;
  exit.steps = std::move(builder.steps());
  side_exits_.push_back(std::move(exit));
  return static_cast<int>(side_exits_.size());
}

void Trace::Check(Value condition, bool may_wait) {
  if (condition.AsConstant() != Scalar::FromInt(DType::kBool, 1))
    AddWithExit({.op = Op::kCheck, .args = {condition.id()}, .may_wait = may_wait});
}

// What has happened since may be repeated if it has only filled newer memory.
bool Trace::IsValid(const PathFacts::Snapshot& snapshot) {
  const Graph& graph = builder().graph();
  const auto is_older = [&](NodeId storage) { return graph[storage].op == Op::kInput || storage < snapshot.taken_at; };
  for (NodeId& id = snapshot.valid_until; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kCall || node.op == Op::kSwap || (node.op == Op::kStore && is_older(node.args[0]))) return false;
  }
  return true;
}

bool Trace::HasOtherThreads() {
  const Native exist = [](PyObject* const*, size_t) { return PyBool_FromLong(suture::HasOtherThreads()); };
  return Fix(Read(exist, {}, "whether there are other threads")) == Py_True;
}

bool Trace::IsUnderHandler() const { return !BlocksAround(*this).empty(); }

void Trace::CountArrayOperation() {
  interrupts.NoteArrayOperation();
  ++array_operations_;
}

void Trace::StopToProtectWrites(const char* why) {
  if (why_loop_was_given_up_ != nullptr && !is_forked) BreakGraph(BreakKind::kLongLoop, why);
  if (is_in_loop) why_loop_was_given_up_ = why;
  StopSilently();
}

void Trace::AddWithExit(Node node, bool is_precise) {
  constexpr const char* kRisk = "its writes could be lost to another thread or to Ctrl-C";
  const bool may_yield = node.op == Op::kCall && MayYieldGil(builder().graph(), node);
  if (may_yield) {
    if (protects_writes_ && HasOtherThreads()) StopToProtectWrites(kRisk);
    may_yield_gil_ = true;
  }
  // Going back to the start costs nothing until it happens. In a loop it may repeat much, or a later store may bar it.
  if (is_in_loop || is_precise || !can_restart()) {
    if (protects_writes_ && tensor_calls > 0 && HasOtherThreads()) StopToProtectWrites(kRisk);
    if (is_precise || path.snapshot == nullptr || !IsValid(*path.snapshot)) path.snapshot = TakeSnapshot();
    if (path.snapshot != nullptr) {
      node.exit = path.snapshot->exit;
      node.may_wait = false;  // What the exit keeps could be overwritten meanwhile.
      node.args.insert(node.args.end(), path.snapshot->kept.begin(), path.snapshot->kept.end());
    } else if (node.op == Op::kPoll) {
      // Such a loop cannot pause, so it would starve other threads, and Ctrl-C would lose its writes.
      if (protects_writes_ && !stands_alone()) StopToProtectWrites(kRisk);
      node.exit = kNoExit;
      may_skip_handlers_ |= std::ranges::any_of(frames, [](const TracedFrame& frame) {
        return !frame.code->is_hidden && IsInsideTry(*frame.code, frame.pc);
      });
    } else if (can_restart()) {
      ++restarts_in_loops_;
    } else {
      BreakGraph(
          BreakKind::kArrayOperation,
          "a step that may fail after a write to an argument or a random draw, at a point that cannot be resumed");
    }
  }
  builder().Add(std::move(node));
  if (may_yield) ForgetStoredContents(outside_arrays_);
}

// Null if the interpreter could not go on from the start of the current instruction.
std::shared_ptr<const PathFacts::Snapshot> Trace::TakeSnapshot() {
  if (!generator_maker_ || arrays_.has_written_older() || std::ranges::any_of(frames, IsInlinedGenerator))
    return nullptr;
  ExitBuilder builder(*this, *generator_maker_, true, &side_exit_registers_);
  std::swap(frames.back().slots, slots_before_step_);
  std::vector<Frame<Register>> built = builder.BuildFrames();
  std::swap(frames.back().slots, slots_before_step_);
  builder.Finish();
  if (builder.obstacle() != nullptr) return nullptr;
  arrays_.FlushOutside();
  side_exits_.push_back({std::move(builder.arrays()), std::move(builder.steps()), std::move(built)});
  return std::make_shared<const PathFacts::Snapshot>(
      PathFacts::Snapshot{static_cast<int>(side_exits_.size()), std::move(builder.kept()),
                          this->builder().graph().size(), this->builder().graph().size()});
}

}  // namespace suture
