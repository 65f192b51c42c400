#include "frontend/dispatch/saved_inputs.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/strided.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

constexpr int64_t kLeastBytesPerThread = 256 << 10;
constexpr size_t kMostStoresToSaveApart = 16;

// Returns the range of bytes that an array lies in, counted from its first element.
ByteRange BytesOf(const ArrayRef& array) {
  const int64_t element = ByteSize(array.dtype);
  return BytesSpanned(0, element, array.shape, [&](int axis) { return array.strides[axis] * element; });
}

}  // namespace

std::vector<WrittenInput> FindWrittenInputs(const Graph& graph) {
  std::vector<bool> is_written(graph.size());
  std::vector<bool> is_read(graph.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.args.size(); ++i)
      (node.op == Op::kStore && i == 0 ? is_written : is_read)[node.args[i]] = true;
  }
  std::vector<WrittenInput> written;
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    if (is_written[graph.inputs[i]]) written.push_back({i, is_read[graph.inputs[i]]});
  }
  return written;
}

int64_t BytesToSave(const ArrayRef& input) {
  const auto [begin, end] = BytesOf(input);
  return end - begin;
}

SavedArray::SavedArray(ArrayRef original, bool has_contents) : original_(std::move(original)) {
  const auto [begin, end] = BytesOf(original_);
  memory_ = std::make_unique<Scratch>(end - begin + 1);
  if (memory_->data() == nullptr) return;
  data_ = memory_->data() - begin;
  // Threads copy the parts that they are likely to work on, which keeps those in their caches.
  const std::byte* source = static_cast<std::byte*>(original_.data) + begin;
  ParallelFor(has_contents ? end - begin : 0, kLeastBytesPerThread,
              [&](int64_t from, int64_t to) { std::memcpy(memory_->data() + from, source + from, to - from); });
}

// Only the elements are put back, since the gaps between them may be another thread's.
void SavedArray::Restore() const {
  if (PyArray_CopyInto(AsNdarray(ToNdarray(original_).get()), AsNdarray(ToNdarray(ref()).get())) < 0)
    throw PythonError();
}

void SavedArray::RestoreChanged(const SavedArray& changed) const {
  const auto [begin, end] = BytesOf(original_);
  const int64_t size = ByteSize(original_.dtype);
  for (int64_t at = begin; at < end; at += size) {
    const std::byte* saved = static_cast<std::byte*>(data_) + at;
    if (std::memcmp(saved, static_cast<std::byte*>(changed.data_) + at, size) != 0)
      std::memcpy(static_cast<std::byte*>(original_.data) + at, saved, size);
  }
}

ArrayRef RefOfInput(const Graph& graph, int index, void* data, SymbolValues symbols) {
  const Node& input = graph[graph.inputs[index]];
  return {input.dtype, data, EvaluateAll(input.shape, symbols), EvaluateAll(input.index[0].strides, symbols)};
}

std::optional<StoredElements> SaveStoredElements(const Graph& graph, absl::Span<void* const> addresses,
                                                 SymbolValues symbols) {
  // After one of these, the address of a store may not be known yet, or may mean nothing on the path that is taken.
  const auto may_divert = [](const Node& node) {
    return IsControl(node.op) || node.op == Op::kBind || node.op == Op::kCheck;
  };
  std::vector<const Node*> stores;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kStore && graph[node.args[0]].op == Op::kInput) stores.push_back(&node);
  }
  StoredElements saved{.are_whole_inputs = !stores.empty() && (stores.size() > kMostStoresToSaveApart ||
                                                               std::ranges::any_of(graph.nodes, may_divert))};
  if (saved.are_whole_inputs) {
    // The run must be repeated on copies, and those of inputs that share memory would not share it.
    if (graph.inputs_may_alias) return std::nullopt;
    for (const WrittenInput& input : FindWrittenInputs(graph))
      saved.arrays.emplace_back(RefOfInput(graph, input.index, addresses[input.index], symbols));
  } else {
    for (const Node* store : stores) {
      const Affine& address = store->index[0];
      const DType dtype = graph[store->args[0]].dtype;
      void* input = addresses[std::ranges::find(graph.inputs, store->args[0]) - graph.inputs.begin()];
      void* first = static_cast<std::byte*>(input) + address.offset.Evaluate(symbols) * ByteSize(dtype);
      saved.arrays.emplace_back(
          ArrayRef{dtype, first, EvaluateAll(store->shape, symbols), EvaluateAll(address.strides, symbols)});
    }
  }
  if (std::ranges::count(saved.arrays, nullptr, &SavedArray::data) != 0) return std::nullopt;
  return saved;
}

}  // namespace suture
