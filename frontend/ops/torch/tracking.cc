#include "frontend/ops/torch/tracking.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/torch/saved_tensors.h"
#include "frontend/ops/torch/torch_library.h"
#include "ir/arrays/views.h"
#include "ir/graph/control_flow.h"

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
  const auto name = [&] {
    return absl::StrCat("`", NameOf(trace_, trace_.values.outside_arrays()[storage.outside_id]), "`");
  };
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
  const bool is_tracked = RequiresGradient(trace_, tensor);
  if (std::ranges::count(operands_, &tensor, &Operand::tensor) == 0)
    operands_.push_back({&tensor, &storage, is_tracked, tensor.array.rank()});
  if (!is_tracked) return;
  if (trace_.exits.stands_alone()) LeaveToAutograd("anything under a custom backend");
  if (trace_.is_forked) LeaveToAutograd("work inside a native loop or branch");
  if (tensor.array.is_detached) LeaveToAutograd("a view that was made without gradients");
  if (IsEmpty(tensor.array.shape)) LeaveToAutograd("work on an empty tensor");
  if (storage.is_outside()) AdmitOutside(storage);
  // Autograd has a node for each operator, so value numbering must not merge this one with an equal one before it.
  // Discarding an empty range only clears the builder's table. The nodes are merged once the markers are dropped.
  if (!is_on()) trace_.builder().Discard(first_node_, first_node_);
  tracked_.push_back(tensor.array);
}

void Tracking::BreakIfTracked(const std::string& what) const {
  if (is_on()) LeaveToAutograd(what);
}

// Autograd gives a gradient of zeros, and not None, to an operand that a result does not depend on.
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
  const bool is_unseen = target.array.is_detached || target.sharing != Sharing::kHistory;
  if (is_unseen && !storage.is_outside() && storage.is_tracked) LeaveToAutograd("a write that autograd does not see");
  StateOf(trace_).gradient_facts[&storage].savers.clear();
  if (!is_on() || !IsInexact(storage.dtype)) return value;
  if (IsEmpty(storage.shape)) LeaveToAutograd("work on an empty tensor");
  if (storage.is_outside()) LeaveToAutograd("a write to a tensor from outside the region");
  if (is_unseen || IsComplex(storage.dtype) || ArrayKindOf(storage) != ArrayKind::kTensor)
    LeaveToAutograd("a write through this view");
  if (!std::exchange(storage.is_tracked, true) && storage.memory) {
    // A library or a loop may have filled that memory, which a gradient could not be traced back through.
    storage.contents = trace_.arrays().Read(ArrayBuilder::Whole(storage));
    storage.memory.reset();
    storage.memory_is_stale = true;
  }
  written_ = &storage;
  used_.erase(&storage);
  StateOf(trace_).gradient_facts[&storage].uses.clear();
  return Marked(value);
}

void Tracking::NoteSaved(const std::string& name, absl::Span<const ArrayValue> results) {
  if (results.empty()) {
    // An operator that works in place has written the result of its functional form, which is a temporary.
    const auto is_saved_result = [&](const Operand& x) { return x.storage == saved_result_; };
    if (written_ != nullptr && std::ranges::any_of(operands_, is_saved_result))
      StateOf(trace_).gradient_facts[written_].savers = std::vector(GradientFactsOf(trace_, *saved_result_).savers);
    return;
  }
  const Storage& result = *results[0].array.storage;
  const Storage& first = *operands_[0].storage;
  if (name == "_to_copy" && result.dtype == ComputeType(first.dtype) && result.dtype != first.dtype &&
      (CurrentModes(trace_).autocast == Py_None || StateOf(trace_).autocast_cache.fetched.contains(&first)))
    widened_from_[&result] = operands_[0].storage;

  const auto save = [&](const Storage* storage) {
    for (const ArrayValue& each : results) {
      // A result that is only in memory has just been stored.
      const std::optional<Value>& contents = each.array.storage->contents;
      StateOf(trace_).gradient_facts[storage].savers.push_back(contents ? contents->id()
                                                                        : trace_.builder().graph().size() - 1);
    }
  };
  const SavedTensors saved = SavedBy(name);
  const auto is_square = [](const Node& node) { return node.op == Op::kMul && node.args[0] == node.args[1]; };
  const bool squares =
      std::ranges::any_of(absl::MakeConstSpan(trace_.builder().graph().nodes).subspan(first_node_), is_square);
  has_saved_ |= saved.factors ? squares || operands_.size() > 1 : SavesAnything(name);
  const auto tracked_count = std::ranges::count(operands_, true, &Operand::is_tracked);
  for (const auto& [tensor, storage, is_tracked, rank] : operands_) {
    const bool is_factor_of_tracked = squares || tracked_count > (is_tracked ? 1 : 0);
    if (!(saved.operands || (saved.all_but_vectors && rank > 1) || (saved.factors && is_factor_of_tracked) ||
          (saved.indices && !IsInexact(storage->dtype))))
      continue;
    save(storage);
    if (const auto source = widened_from_.find(storage); source != widened_from_.end()) save(source->second);
  }
  if (saved.result) save(&result);
  saved_result_ = saved.result ? &result : nullptr;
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
    computes = storage.is_tracked = true;
    if (storage.contents && storage.memory_is_stale) storage.contents = Marked(*storage.contents);
  }
  const auto is_inference = [](const Operand& x) { return ArrayKindOf(*x.storage) == ArrayKind::kInferenceTensor; };
  if (computes && std::ranges::any_of(operands_, is_inference)) refuse(" on an inference tensor");
  if (computes) NoteSaved(name, results);
  if (!computes && written_ == nullptr) return;
  StateOf(trace_).records_history = true;
  for (const Array& operand : tracked_) {
    if (operand.storage != written_) used_.insert(operand.storage);
  }
}

}  // namespace suture::torch
