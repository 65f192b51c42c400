#include "frontend/tracer/state/handles.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/library_function.h"
#include "frontend/tracer/state/outside_state.h"
#include "frontend/tracer/state/trace.h"
#include "ir/graph/control_flow.h"

namespace suture {

void Handles::Use() {
  if (!std::exchange(plan_.is_on, true)) throw Retrace{};
}

Object* Handles::New(PyTypeObject* type, Handle handle) {
  Object* object = trace_.objects.New(type, std::move(handle));
  object->cls = trace_.objects.Constant(AsObject(type));
  return object;
}

Node Handles::CallOf(std::string name, HandleCall call, const std::vector<Value>& numbers, int result_count) {
  std::vector<Callee>& callees = trace_.builder().graph().callees;
  Node node{.op = Op::kCall, .number = static_cast<int>(callees.size())};
  for (const Value& number : numbers) node.args.push_back(number.id());
  callees.push_back({std::move(name), static_cast<int>(numbers.size()), result_count, FunctionFor(std::move(call))});
  return node;
}

std::vector<Value> Handles::AddOperator(std::string name, HandleCall call, const std::vector<Value>& numbers,
                                        const std::vector<DType>& result_dtypes, const Conduct& conduct) {
  trace_.CountArrayOperation();
  HandledBlocks tries = OwnTriesIn(BlocksAround(trace_));
  call.starts_segment = tries != tries_ || conduct.is_precise || conduct.waits;
  tries_ = std::move(tries);
  const bool has_exit = call.has_exit = trace_.exits.PrepareExit(call.starts_segment);
  if (!has_exit && (conduct.needs_exit || !tries_.empty())) SideExits::BreakForWantOfExit();
  const auto& snapshot = trace_.path.snapshot;
  call.repeats_on_error = has_exit && !(conduct.waits && snapshot != nullptr);
  const bool spoils_snapshot =
      snapshot != nullptr && conduct.writes_memory_of.value_or(INT32_MAX) <= snapshot->taken_at;
  const bool has_effect = call.has_effect = conduct.has_effect || spoils_snapshot;
  // No one knows how far an FX graph has got when it raises. That matters if the program goes on, or has made writes.
  has_changed_objects_ = has_changed_objects_ || ChangesObjects(trace_);
  call.must_repeat = conduct.may_reject_data && (has_changed_objects_ || has_changed_host_);
  if (tries_.empty() ? call.must_repeat && has_effect : conduct.may_reject_data || has_effect)
    call.group = HandleCall::kInOrder;
  has_changed_host_ |= conduct.changes_host;
  call.switches_stream = conduct.switches_stream;

  Node node = CallOf(std::move(name), std::move(call), numbers, static_cast<int>(result_dtypes.size()));
  std::vector<Array> results;
  for (DType dtype : result_dtypes)
    node.args.push_back(
        trace_.arrays().Flush(*results.emplace_back(trace_.arrays().Empty(dtype, {}, {})).storage).id());
  if (has_exit) {
    trace_.exits.AddWithPreparedExit(std::move(node));
  } else {
    trace_.builder().Add(std::move(node));
  }
  if (has_effect) trace_.path.snapshot = nullptr;
  if (conduct.has_effect) trace_.exits.NoteEffect();
  NoteForSeparations(conduct);

  std::vector<Value> values;
  for (const Array& result : results) {
    trace_.arrays().NoteStore(*result.storage);
    values.push_back(trace_.arrays().Read(result));
  }
  return values;
}

void Handles::AddCopies(const std::vector<Copy>& copies) {
  if (copies.empty()) return;
  HandleCall call;
  std::vector<Value> conditions;
  for (const auto& [target, source, when] : copies) {
    call.results.push_back(target);
    call.operands.push_back(source);
    conditions.push_back(when);
  }
  trace_.builder().Add(CallOf("copy_handles", std::move(call), conditions, 0));
  trace_.path.snapshot = nullptr;
}

bool Handles::UsesOutsideArrays(bool only_written) {
  return std::ranges::any_of(trace_.arrays().inputs(),
                             [&](const Storage* input) { return only_written ? input->written : !input->is_constant; });
}

void Handles::NoteForSeparations(const Conduct& conduct) {
  const int64_t step = trace_.UserStep();
  effects_from_objects_.NoteOperator(step, conduct.has_effect || trace_.is_in_loop, has_changed_objects_);
  host_changes_from_arrays_.NoteOperator(step, conduct.changes_host, UsesOutsideArrays(false));
  host_reads_from_writes_.NoteOperator(step, conduct.reads_host, UsesOutsideArrays(true));
}

std::optional<int64_t> Handles::FindEnd() {
  const auto is_before_end = [&](const Separation& separation) {
    return separation.Boundary().value_or(trace_.step) < trace_.step;
  };
  if (is_before_end(host_changes_from_arrays_) && UsesOutsideArrays(false)) return host_changes_from_arrays_.Boundary();
  if (is_before_end(host_reads_from_writes_) && UsesOutsideArrays(true)) return host_reads_from_writes_.Boundary();
  if (is_before_end(effects_from_objects_) && ChangesObjects(trace_) && HasOtherThreads(trace_))
    return effects_from_objects_.Boundary();
  return std::nullopt;
}

void Handles::Separation::NoteOperator(int64_t step, bool is_of_kind, bool follows_other_work) {
  if (!follows_other_work) last_before_other_work_ = step;
  if (is_of_kind && !first_of_kind_) first_of_kind_ = step;
}

std::optional<int64_t> Handles::Separation::Boundary() const {
  return first_of_kind_ ? std::optional(std::max(*first_of_kind_, last_before_other_work_ + 1)) : std::nullopt;
}

void RequireKnownIdentity(Object* object) {
  if (const Handle* handle = object->As<Handle>(); handle != nullptr && !handle->has_known_identity)
    BreakGraph(BreakKind::kDataDependentValue, "The identity of this tensor");
}

}  // namespace suture
