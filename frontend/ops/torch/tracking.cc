#include "frontend/ops/torch/tracking.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/views.h"
#include "ir/flow.h"

namespace suture::torch {
namespace {

[[noreturn]] void LeaveToAutograd(const std::string& what) { BreakGraph(BreakKind::kGradient, what); }

}  // namespace

void Tracking::BeginOperator() {
  tracked_.clear();
  operands_.clear();
  written_ = nullptr;
  first_storage_ = trace_.arrays().storage_count();
  first_node_ = trace_.builder().graph().size();
}

void Tracking::AdmitOutside(Storage& storage) {
  const auto name = [&] { return absl::StrCat("`", trace_.NameOf(trace_.outside_arrays()[storage.outside_id]), "`"); };
  if (storage.written) LeaveToAutograd(name() + " after the region has written to it");
  if (storage.is_tracked) return;
  if (storage.was_read_bare) LeaveToAutograd(name() + " once gradients have been turned on inside the region");
  if (IsComplex(storage.dtype)) LeaveToAutograd(name() + ", which is complex");
  if (MayOverlapItself(trace_.shapes(), storage)) LeaveToAutograd(name() + ", whose elements share memory");
  storage.is_tracked = true;
}

void Tracking::Admit(const ArrayValue& tensor) {
  if (!records_) return;
  Storage& storage = *tensor.array.storage;
  operands_.push_back(&storage);
  if (!RequiresGradient(trace_, tensor)) return;
  if (trace_.stands_alone()) LeaveToAutograd("anything under a custom backend");
  if (trace_.is_forked) LeaveToAutograd("work inside a native loop or branch");
  if (tensor.array.is_detached) LeaveToAutograd("a view that was made without gradients");
  if (IsEmpty(tensor.array.shape)) LeaveToAutograd("work on an empty tensor");
  if (storage.is_outside()) AdmitOutside(storage);
  tracked_.push_back(tensor.array);
}

void Tracking::Refuse(const std::string& what) const {
  if (is_on()) LeaveToAutograd(what);
}

// Autograd gives an operand that a result does not depend on a gradient of zeros, not none.
Value Tracking::Marked(Value value) {
  Node node{.op = Op::kDerive, .args = {value.id(), value.id()}};
  for (const Array& operand : tracked_) {
    const NodeId id = trace_.arrays().Read(operand).id();
    if (std::ranges::count(node.args, id) == 0) node.args.push_back(id);
  }
  return trace_.builder().Add(std::move(node));
}

Value Tracking::BeforeWrite(const ArrayValue& target, Value value) {
  Storage& storage = *target.array.storage;
  const bool is_unseen = target.array.is_detached || target.tie != Tie::kGradient;
  if (is_unseen && !storage.is_outside() && storage.is_tracked) LeaveToAutograd("a write that autograd does not see");
  if (!is_on() || !IsInexact(storage.dtype)) return value;
  if (IsEmpty(storage.shape)) LeaveToAutograd("work on an empty tensor");
  if (storage.is_outside()) LeaveToAutograd("a write to a tensor from outside the region");
  if (is_unseen || IsComplex(storage.dtype) || HolderOf(storage) != Holder::kTorch)
    LeaveToAutograd("a write through this view");
  if (!std::exchange(storage.is_tracked, true) && storage.memory) {
    // A library or a loop may have filled that memory, which a gradient could not be traced back through.
    storage.contents = trace_.arrays().Read(ArrayBuilder::Whole(storage));
    storage.memory.reset();
    storage.memory_is_stale = true;
  }
  written_ = &storage;
  used_.erase(&storage);
  trace_.gradient_users.erase(&storage);
  return Marked(value);
}

void Tracking::EndOperator(const std::string& name, absl::Span<const ArrayValue> results) {
  const auto is_inexact = [](const ArrayValue& result) { return IsInexact(result.array.dtype()); };
  if (!is_on() || (!results.empty() && std::ranges::none_of(results, is_inexact))) return;
  const auto refuse = [&](const char* why) { LeaveToAutograd(absl::StrCat("`", name, "`", why)); };
  const Graph& graph = trace_.builder().graph();
  for (const Node& node : absl::MakeConstSpan(graph.nodes).subspan(first_node_)) {
    if (IsControl(node.op) || (IsScan(node.op) && node.op != Op::kCumSum))
      refuse(", which has no rule for its gradient");
    ForEachSymbol(node, [&](int symbol) {
      if (!trace_.shapes().IsBacked(SymInt::Symbol(symbol))) refuse(" with a size or position that the data gives");
    });
  }
  bool computes = results.empty();
  for (const ArrayValue& result : results) {
    Storage& storage = *result.array.storage;
    if (storage.serial < first_storage_ || !is_inexact(result) || result.array.is_detached) continue;
    if (IsEmpty(storage.shape)) refuse(" with an empty result");
    if (IsComplex(storage.dtype) || storage.is_frozen) refuse(" on complex numbers");
    computes = storage.is_tracked = storage.feeds_gradient = true;
    if (storage.contents && storage.memory_is_stale) storage.contents = Marked(*storage.contents);
  }
  for (Storage* operand : computes ? operands_ : std::vector<Storage*>()) {
    if (HolderOf(*operand) == Holder::kInference) refuse(" on an inference tensor");
    operand->feeds_gradient = true;
  }
  if (!computes && written_ == nullptr) return;
  for (const Array& operand : tracked_) {
    if (operand.storage != written_) used_.insert(operand.storage);
  }
}

}  // namespace suture::torch
