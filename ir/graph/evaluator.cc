#include "ir/graph/evaluator.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <new>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/graph/control_flow.h"
#include "ir/graph/scalar_ops.h"
#include "ir/graph/strict.h"
#include "ir/symbolic/address_range.h"

namespace suture {
namespace {

using Elements = std::vector<Scalar>;  // In row-major order.

// Combines elements into one. A long sum of floats is made in extended precision and rounded once.
class Accumulator {
 public:
  Accumulator(Op op, DType dtype, bool is_strict = false)
      : op_(op), dtype_(dtype), is_strict_(is_strict), value_(Identity(op, dtype)) {}

  void Add(Scalar x) {
    ++count_;
    if (is_float_sum()) sum_ += x.as_float();
    if (!is_long_sum()) value_ = ApplyToScalars(Combiner(op_), dtype_, dtype_, {value_, x});
  }
  Scalar value() const { return is_long_sum() ? Scalar::FromFloat(dtype_, static_cast<double>(sum_)) : value_; }

 private:
  bool is_float_sum() const { return op_ == Op::kSum && IsFloat(dtype_); }
  bool is_long_sum() const { return is_float_sum() && !is_strict_ && count_ >= kShortestReorderedSum; }

  Op op_;
  DType dtype_;
  bool is_strict_;
  Scalar value_;
  long double sum_ = 0;
  int64_t count_ = 0;
};

class Evaluator {
 public:
  Evaluator(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols, Host& host)
      : graph_(graph),
        host_(host),
        symbols_(symbols.begin(), symbols.end()),
        values_(graph.size()),
        memory_(graph.size()),
        outputs_(graph.outputs.size()) {
    const BoundSymbols bound(graph.nodes);
    for (size_t i = 0; i < graph.inputs.size(); ++i) memory_[graph.inputs[i]].data = static_cast<std::byte*>(arrays[i]);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const NodeId id = graph.outputs[i];
      outputs_[i] = {.data = static_cast<std::byte*>(arrays[graph.inputs.size() + i]),
                     .late_output = bound.OccurIn(graph[id].shape) ? static_cast<int>(i) : -1};
      if (graph[id].op == Op::kAlloc) memory_[id] = outputs_[i];
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (IsLabel(graph[id].op)) labels_[graph[id].number] = id;
    }
  }

  RunStatus Run() {
    for (NodeId id : graph_.inputs) values_[id] = Load(graph_[id], id);
    const std::vector<NodeId> last_use = LastUses(graph_);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (MayExit(node.op) && !Proceeds(node)) return RunStatus::kSideExit;
      if (node.op == Op::kJump || (node.op == Op::kJumpUnless && ValueOf(node.args[0])[0].as_int() == 0)) {
        id = labels_.at(node.number);
        continue;
      }
      Execute(id);
      for (NodeId arg : node.args) {
        if (last_use[arg] == id) values_[arg] = Elements();
      }
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const NodeId id = graph_.outputs[i];
      std::byte* memory = graph_[id].op == Op::kAlloc ? MemoryOf(id) : Spill(id, Provide(outputs_[i], id));
      const bool was_swapped = outputs_[i].late_output < 0 && memory != outputs_[i].data;
      if (was_swapped) std::copy_n(memory, Count(graph_[id].shape) * ByteSize(graph_[id].dtype), outputs_[i].data);
    }
    return RunStatus::kDone;
  }

 private:
  struct Memory {
    std::byte* data = nullptr;  // Unless it is `owned`.
    int late_output = -1;
    std::optional<Integers> shape;  // That a late output was last given.
    std::vector<std::byte> owned;
  };

  int64_t Count(const Shape& shape) const {
    int64_t count = 1;
    for (const SymInt& extent : shape) {
      if (__builtin_mul_overflow(count, std::max<int64_t>(extent.Evaluate(symbols_), 0), &count))
        throw std::bad_alloc();
    }
    return count;
  }

  const Elements& ValueOf(NodeId id) {
    values_[id].resize(Count(graph_[id].shape));  // In case its block has not run.
    return values_[id];
  }

  ArrayRef RefOf(NodeId id, void* data) const {
    return {graph_[id].dtype, data, EvaluateAll(graph_[id].shape, symbols_),
            EvaluateAll(graph_.OutputStrides(id), symbols_)};
  }

  std::byte* Provide(Memory& memory, NodeId id) {
    if (memory.late_output >= 0 && memory.shape != RefOf(id, nullptr).shape) {
      memory.shape = RefOf(id, nullptr).shape;
      memory.data = static_cast<std::byte*>(host_.Allocate(memory.late_output, RefOf(id, nullptr)));
      if (memory.data == nullptr) throw std::bad_alloc();
    }
    if (memory.data != nullptr) return memory.data;
    if (IsGrowable(graph_[id].shape)) return memory.owned.data();
    memory.owned.resize(
        (ElementCount(graph_[id].shape) == 0 ? 0 : Count(graph_[id].shape)) * ByteSize(graph_[id].dtype) + 1);
    return memory.owned.data();
  }

  std::byte* MemoryOf(NodeId storage) { return Provide(memory_[storage], storage); }

  void Reserve(const Node& node) {
    std::vector<std::byte>& memory = memory_[node.args[0]].owned;
    const int64_t count = std::clamp<int64_t>(values_[node.args[1]][0].as_int(), 0, kGrowableExtent);
    memory.resize(std::max<size_t>(memory.size(), count * ByteSize(graph_[node.args[0]].dtype)));
  }

  // Writes a value in row-major order.
  std::byte* Spill(NodeId id, std::byte* memory) {
    std::byte* at = memory;
    for (const Scalar& element : ValueOf(id))
      element.Store(graph_[id].dtype, std::exchange(at, at + ByteSize(graph_[id].dtype)));
    return memory;
  }

  // Writes a value as it lay in memory, since a library's results follow the strides of its operands.
  ArrayRef SpillWithStrides(NodeId id, std::vector<std::byte>& memory) {
    const Node& node = graph_[id];
    const Affine layout{node.index[0].strides, 0};
    const auto [low, high] = Count(node.shape) == 0 ? AddressRange<double>() : RangeOf(node.shape, layout);
    const int64_t size = ByteSize(node.dtype);
    memory.resize(static_cast<size_t>(high - low + 1) * size);
    std::byte* first = memory.data() - static_cast<int64_t>(low) * size;
    auto element = ValueOf(id).begin();
    for (int64_t at : Addresses(node.shape, layout)) (element++)->Store(node.dtype, first + at * size);
    return {node.dtype, first, EvaluateAll(node.shape, symbols_), EvaluateAll(layout.strides, symbols_)};
  }

  // False if it takes its side exit.
  bool Proceeds(const Node& node) {
    if (node.op == Op::kCheck && ValueOf(node.args[0])[0].as_int() != 0) return true;
    if (node.op == Op::kPoll && (!IsLoopPoll(node) || host_.Poll())) return true;
    std::vector<Memory> copies(node.args.size());
    std::vector<ArrayRef> operands;
    for (NodeId id : node.args) {
      if (node.op == Op::kCall && (graph_[id].op == Op::kLoad || graph_[id].op == Op::kInput)) {
        operands.push_back(SpillWithStrides(id, copies[operands.size()].owned));
        continue;
      }
      operands.push_back(
          RefOf(id, graph_[id].op == Op::kAlloc ? MemoryOf(id) : Spill(id, Provide(copies[operands.size()], id))));
    }
    size_t used = node.op == Op::kCheck ? 1 : 0;
    if (node.op == Op::kCall) {
      used = graph_.callees[node.number].argument_count + graph_.callees[node.number].result_count;
      if (host_.Call(node.number, absl::MakeConstSpan(operands).first(used))) return true;
    }
    if (node.exit != 0) host_.Exit(node.exit, absl::MakeConstSpan(operands).subspan(used));
    return false;
  }

  // Doubles cannot overflow, whatever sizes the caller has given.
  AddressRange<double> RangeOf(const Shape& shape, const Affine& index) const {
    return RangeOfAddress(index, shape, [&](const SymInt& size) {
      return static_cast<double>(size.TryEvaluate(symbols_).value_or(INT64_MIN));
    });
  }

  // Guards keep a region's accesses in bounds, but a graph can be called without them.
  void RequireInside(const Node& access, NodeId id) const {
    if (Count(access.shape) == 0) return;
    const Node& storage = graph_[id];
    const int64_t reserved = std::ssize(memory_[id].owned) / ByteSize(storage.dtype);
    const Shape shape = IsGrowable(storage.shape) ? Shape{reserved} : storage.shape;
    const auto [low, high] = RangeOf(access.shape, access.index[0]);
    const auto [first, last] = RangeOf(shape, storage.index[0]);
    if (Count(shape) == 0 || low < first || high > last) throw std::out_of_range("an access");
  }

  // The value of `index` at each element of `shape`.
  std::vector<int64_t> Addresses(const Shape& shape, const Affine& index) const {
    if (Count(shape) == 0) return {};
    std::vector<int64_t> addresses = {index.offset.Evaluate(symbols_)};
    for (int axis = 0; axis < index.rank(); ++axis) {
      const int64_t extent = shape[axis].Evaluate(symbols_);
      const int64_t stride = index.strides[axis].Evaluate(symbols_);
      std::vector<int64_t> finer;
      finer.reserve(addresses.size() * extent);
      for (int64_t address : addresses) {
        for (int64_t i = 0; i < extent; ++i) finer.push_back(address + i * stride);
      }
      addresses = std::move(finer);
    }
    return addresses;
  }

  template <typename Function>
  Elements Generate(const Shape& shape, const Affine& index, Function element) const {
    Elements result;
    for (int64_t address : Addresses(shape, index)) result.push_back(element(address));
    return result;
  }

  Elements Load(const Node& node, NodeId storage) {
    RequireInside(node, storage);
    const std::byte* memory = MemoryOf(storage);
    return Generate(node.shape, node.index[0],
                    [&](int64_t at) { return Scalar::Load(node.dtype, memory + at * ByteSize(node.dtype)); });
  }

  void Store(const Node& node) {
    RequireInside(node, node.args[0]);
    std::byte* memory = MemoryOf(node.args[0]);
    auto element = ValueOf(node.args[1]).begin();
    for (int64_t at : Addresses(node.shape, node.index[0]))
      (element++)->Store(node.dtype, memory + at * ByteSize(node.dtype));
  }

  Elements Gather(const Node& node) const {
    const Integers extents = EvaluateAll(graph_[node.args[0]].shape, symbols_);
    Elements result(Count(node.shape));
    for (size_t i = 0; i < result.size(); ++i) {
      uint64_t at = 0;
      for (size_t axis = 0; axis < extents.size(); ++axis) {
        const NodeId index = node.args[axis + 1];
        at = at * extents[axis] +
             std::min<uint64_t>(values_[index][graph_[index].rank() == 0 ? 0 : i].as_unsigned(), extents[axis] - 1);
      }
      result[i] = values_[node.args[0]].at(at);
    }
    return result;
  }

  Elements Elementwise(const Node& node) const {
    Elements result(Count(node.shape));
    absl::InlinedVector<Scalar, 3> operands(node.args.size());
    for (size_t i = 0; i < result.size(); ++i) {
      for (size_t k = 0; k < operands.size(); ++k) {
        operands[k] = values_[node.args[k]][graph_[node.args[k]].rank() == 0 ? 0 : i];
      }
      result[i] = ApplyToScalars(node.op, graph_[node.args.back()].dtype, node.dtype, operands);
    }
    return result;
  }

  Elements Reduction(const Node& node) const {
    Affine target{RowMajorStrides(node.shape), 0};
    for (int axis : node.axes) target.strides.insert(target.strides.begin() + axis, 0);
    std::vector<Accumulator> totals(Count(node.shape), Accumulator(node.op, node.dtype, node.is_strict));
    auto element = values_[node.args[0]].begin();
    for (int64_t at : Addresses(graph_[node.args[0]].shape, target)) totals[at].Add(*element++);
    Elements result;
    for (const Accumulator& total : totals) result.push_back(total.value());
    return result;
  }

  Elements Scan(const Node& node) const {
    const int64_t step = RowMajorStrides(node.shape)[node.axes[0]].Evaluate(symbols_);
    const int64_t length = node.shape[node.axes[0]].Evaluate(symbols_);
    Elements result = values_[node.args[0]];
    for (int64_t at = 0; at < std::ssize(result); ++at) {
      if (at / step % length != 0)
        result[at] = ApplyToScalars(Combiner(node.op), node.dtype, node.dtype, {result[at - step], result[at]});
    }
    return result;
  }

  Elements Product(const Node& node) const {
    const int64_t rows = node.shape[node.rank() - 2].Evaluate(symbols_);
    const int64_t columns = node.shape.back().Evaluate(symbols_);
    const int64_t depth = graph_[node.args[0]].shape.back().Evaluate(symbols_);
    const bool logical = node.dtype == DType::kBool;
    Elements result(Count(node.shape));
    for (int64_t at = 0; at < std::ssize(result); ++at) {
      const int64_t row = at / columns;  // Counted through the whole batch.
      Accumulator total(logical ? Op::kMax : Op::kSum, node.dtype);
      for (int64_t k = 0; k < depth; ++k) {
        const Scalar left = values_[node.args[0]][row * depth + k];
        const Scalar right = values_[node.args[1]][(row / rows * depth + k) * columns + at % columns];
        total.Add(ApplyToScalars(logical ? Op::kAnd : Op::kMul, node.dtype, node.dtype, {left, right}));
      }
      result[at] = total.value();
    }
    return result;
  }

  Elements Attention(const Node& node) const {
    const Integers extents = EvaluateAll(graph_[node.args[3]].shape, symbols_);
    const int64_t rows = extents[extents.size() - 2];
    const int64_t keys = extents.back();
    const int64_t depth = graph_[node.args[0]].shape.back().Evaluate(symbols_);
    const int64_t width = node.shape.back().Evaluate(symbols_);
    const auto at = [&](int operand, int64_t index) { return values_[node.args[operand]][index].as_float(); };
    Elements result;
    for (int64_t row = 0; std::cmp_less(result.size(), Count(node.shape)); ++row) {  // Counted through the whole batch.
      const int64_t first_key = row / rows * keys;
      std::vector<double> scores(node.op == Op::kCausalAttention ? std::min(keys, row % rows + 1) : keys);
      double highest = Scalar::Lowest(DType::kF64).as_float();
      for (int64_t key = 0; key < std::ssize(scores); ++key) {
        for (int64_t k = 0; k < depth; ++k)
          scores[key] += at(0, row * depth + k) * at(1, (first_key + key) * depth + k);
        highest = std::max(highest, scores[key] += at(3, row * keys + key));
      }
      double total = 0;
      for (double& score : scores)
        total += score = std::exp(std::isinf(highest) && highest < 0 ? score : score - highest);
      for (int64_t column = 0; column < width; ++column) {
        double sum = 0;
        for (int64_t key = 0; key < std::ssize(scores); ++key)
          sum += scores[key] * at(2, (first_key + key) * width + column);
        result.push_back(Scalar::FromFloat(node.dtype, total == 0 ? sum : sum / total));
      }
    }
    return result;
  }

  void Execute(NodeId id) {
    const Node& node = graph_[id];
    Elements& result = values_[id];
    for (NodeId arg : node.args) {
      if (!IsStorage(graph_[arg].op)) ValueOf(arg);
    }
    switch (node.op) {
      case Op::kStore: return Store(node);
      case Op::kSwap: return std::swap(memory_[node.args[0]], memory_[node.args[1]]);
      case Op::kReserve: return Reserve(node);
      case Op::kBind: symbols_.at(node.number) = values_[node.args[0]][0].as_int(); return;
      case Op::kLoad: result = Load(node, node.args[0]); return;
      case Op::kGather: result = Gather(node); return;
      case Op::kConstant: result = {node.constant}; return;
      case Op::kIndex:
        result = Generate(node.shape, node.index[0], [](int64_t at) { return Scalar::FromInt(DType::kI64, at); });
        return;
      case Op::kView:
        result =
            Generate(node.shape, Compose({RowMajorStrides(graph_[node.args[0]].shape), 0}, node.index, node.rank()),
                     [&](int64_t at) { return values_[node.args[0]].at(at); });
        return;
      case Op::kMatmul: result = Product(node); return;
      default:
        if (IsMarker(node.op)) result = values_[node.args[0]];
        if (IsAttention(node.op)) result = Attention(node);
        if (IsReduction(node.op)) result = Reduction(node);
        if (IsScan(node.op)) result = Scan(node);
        if (IsElementwise(node.op)) result = Elementwise(node);
    }
  }

  const Graph& graph_;
  Host& host_;
  std::vector<int64_t> symbols_;
  std::vector<Elements> values_;
  std::vector<Memory> memory_;
  std::vector<Memory> outputs_;
  absl::flat_hash_map<int, NodeId> labels_;
};

}  // namespace

RunStatus Evaluate(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols, Host& host) {
  try {
    return Evaluator(graph, arrays, symbols, host).Run();
  } catch (const std::out_of_range&) {
    return RunStatus::kOutOfBounds;
  } catch (const std::bad_alloc&) {
    return RunStatus::kOutOfMemory;
  } catch (const std::length_error&) {
    return RunStatus::kOutOfMemory;
  }
}

}  // namespace suture
