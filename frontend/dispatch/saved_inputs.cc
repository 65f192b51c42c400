#include "frontend/dispatch/saved_inputs.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/python/numpy_api.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

constexpr int64_t kLeastBytesPerThread = 256 << 10;

// The bytes that an input lies in, counted from its first element.
std::pair<int64_t, int64_t> ExtentOf(const Node& input, SymbolValues symbols) {
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t extent = input.shape[axis].Evaluate(symbols);
    if (extent == 0) return {0, 0};
    const int64_t reach = (extent - 1) * input.index[0].strides[axis].Evaluate(symbols);
    (reach < 0 ? lowest : highest) += reach;
  }
  return {lowest * ByteSize(input.dtype), (highest + 1) * ByteSize(input.dtype)};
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

int64_t BytesToSave(const Node& input, SymbolValues symbols) {
  const auto [begin, end] = ExtentOf(input, symbols);
  return end - begin;
}

bool SavedInputs::Save(const Graph& graph, int index, void* data, SymbolValues symbols, bool has_contents) {
  const Node& input = graph[graph.inputs[index]];
  const auto [begin, end] = ExtentOf(input, symbols);
  auto memory = std::make_unique<Scratch>(end - begin + 1);
  if (memory->data() == nullptr) return false;
  // Threads copy the parts that they are likely to work on, which keeps those in their caches.
  const std::byte* source = static_cast<std::byte*>(data) + begin;
  ParallelFor(has_contents ? end - begin : 0, kLeastBytesPerThread,
              [&](int64_t from, int64_t to) { std::memcpy(memory->data() + from, source + from, to - from); });
  void* first = memory->data() - begin;
  copies_.push_back(
      {index,
       {input.dtype, data, EvaluateAll(input.shape, symbols), EvaluateAll(input.index[0].strides, symbols)},
       std::move(memory),
       first});
  return true;
}

bool SavedInputs::Has(int index) const { return std::ranges::count(copies_, index, &Copy::index) != 0; }

void SavedInputs::Substitute(Addresses& addresses) const {
  for (const Copy& copy : copies_) addresses[copy.index] = copy.data;
}

// Only the elements are put back, since the gaps between them may be another thread's.
void SavedInputs::Restore() const {
  for (const Copy& copy : copies_) {
    ArrayRef saved = copy.original;
    saved.data = copy.data;
    if (PyArray_CopyInto(AsNdarray(ToNdarray(copy.original).get()), AsNdarray(ToNdarray(saved).get())) < 0)
      throw PythonError();
  }
}

}  // namespace suture
