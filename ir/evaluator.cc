#include "ir/evaluator.h"

#include <cmath>
#include <cstddef>
#include <new>
#include <stdexcept>
#include <vector>

#include "ir/scalar_ops.h"

namespace suture {
namespace {

using Elements = std::vector<Scalar>;  // In row-major order.

// Combines elements into one. Floats are summed in extended precision and rounded once.
class Accumulator {
 public:
  Accumulator(Op op, DType dtype) : op_(op), dtype_(dtype), value_(Identity(op, dtype)) {}

  void Add(Scalar x) {
    if (is_float_sum()) {
      sum_ += x.as_float();
    } else {
      value_ = ApplyToScalars(Combiner(op_), dtype_, dtype_, {value_, x});
    }
  }
  Scalar value() const { return is_float_sum() ? Scalar::FromFloat(dtype_, static_cast<double>(sum_)) : value_; }

 private:
  bool is_float_sum() const { return op_ == Op::kSum && IsFloat(dtype_); }

  Op op_;
  DType dtype_;
  Scalar value_;
  long double sum_ = 0;
};

class Evaluator {
 public:
  Evaluator(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols)
      : graph_(graph), arrays_(arrays), symbols_(symbols), values_(graph.size()), memory_(graph.size()) {}

  RunStatus Run() {
    const absl::Span<void* const> outputs = arrays_.subspan(graph_.inputs.size());
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const NodeId id = graph_.inputs[i];
      memory_[id] = static_cast<std::byte*>(arrays_[i]);
      values_[id] = Load(graph_[id], memory_[id]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (graph_[graph_.outputs[i]].op == Op::kAlloc) memory_[graph_.outputs[i]] = static_cast<std::byte*>(outputs[i]);
    }
    const std::vector<NodeId> last_use = LastUses();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == Op::kCheck && values_[graph_[id].args[0]][0].as_int() == 0) return RunStatus::kSideExit;
      Execute(id);
      for (NodeId arg : graph_[id].args) {
        if (last_use[arg] == id) values_[arg] = Elements();
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const NodeId id = graph_.outputs[i];
      if (graph_[id].op == Op::kAlloc) continue;
      Store(graph_[id], {graph_.OutputStrides(id), 0}, static_cast<std::byte*>(outputs[i]), values_[id]);
    }
    return RunStatus::kDone;
  }

 private:
  std::vector<NodeId> LastUses() const {
    std::vector<NodeId> last_use(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (NodeId arg : graph_[id].args) last_use[arg] = id;
    }
    for (NodeId id : graph_.outputs) last_use[id] = graph_.size();
    return last_use;
  }

  int64_t Count(const Shape& shape) const { return ElementCount(shape).Evaluate(symbols_); }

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

  Elements Load(const Node& node, const std::byte* memory) const {
    return Generate(node.shape, node.index[0],
                    [&](int64_t at) { return Scalar::Load(node.dtype, memory + at * ByteSize(node.dtype)); });
  }

  void Store(const Node& node, const Affine& index, std::byte* memory, const Elements& elements) const {
    auto element = elements.begin();
    for (int64_t at : Addresses(node.shape, index)) (element++)->Store(node.dtype, memory + at * ByteSize(node.dtype));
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
    std::vector<Accumulator> totals(Count(node.shape), Accumulator(node.op, node.dtype));
    auto element = values_[node.args[0]].begin();
    for (int64_t at : Addresses(graph_[node.args[0]].shape, target)) totals[at].Add(*element++);
    Elements result;
    for (const Accumulator& total : totals) result.push_back(total.value());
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

  void Execute(NodeId id) {
    const Node& node = graph_[id];
    Elements& result = values_[id];
    switch (node.op) {
      case Op::kInput:
      case Op::kCheck: return;
      case Op::kAlloc:
        if (memory_[id] == nullptr) memory_[id] = owned_.emplace_back(Count(node.shape) * ByteSize(node.dtype)).data();
        return;
      case Op::kStore: Store(node, node.index[0], memory_[node.args[0]], values_[node.args[1]]); return;
      case Op::kLoad: result = Load(node, memory_[node.args[0]]); return;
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
      default: result = IsReduction(node.op) ? Reduction(node) : Elementwise(node);
    }
  }

  const Graph& graph_;
  absl::Span<void* const> arrays_;
  SymbolValues symbols_;
  std::vector<Elements> values_;
  std::vector<std::byte*> memory_;
  std::vector<std::vector<std::byte>> owned_;
};

}  // namespace

RunStatus Evaluate(const Graph& graph, absl::Span<void* const> arrays, SymbolValues symbols) {
  try {
    return Evaluator(graph, arrays, symbols).Run();
  } catch (const std::bad_alloc&) {
    return RunStatus::kOutOfMemory;
  } catch (const std::length_error&) {
    return RunStatus::kOutOfMemory;
  }
}

}  // namespace suture
