#include "ir/graph/verifier.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

// Each check returns what is wrong, or null.
using Problem = const char*;

bool IsNegative(const SymInt& value) { return value.is_constant() && value.constant() < 0; }

bool IsScalarOf(const Node& node, DType dtype) {
  return node.op != Op::kAlloc && node.dtype == dtype && node.rank() == 0;
}

Problem CheckOperandRoles(const Graph& graph, const Node& node) {
  const int arity = Info(node.op).arity;
  if (arity >= 0 && std::cmp_not_equal(node.args.size(), arity)) return "wrong number of operands";
  for (size_t i = 0; i < node.args.size(); ++i) {
    if (node.args[i] < 0 || node.args[i] >= graph.size()) return "an operand is not defined";
    const Op operand = graph[node.args[i]].op;
    if (i == 0 && (node.op == Op::kLoad || node.op == Op::kStore)) {
      if (!IsStorage(operand)) return "the first operand must be an input or an alloc";
    } else if (i == 0 && node.op == Op::kReserve) {
      if (operand != Op::kAlloc || !IsGrowable(graph[node.args[0]].shape)) return "the first operand must be growable";
    } else if (node.op == Op::kSwap) {
      if (operand != Op::kAlloc) return "the operands must be allocs";
    } else if (IsEffect(operand) || (operand == Op::kAlloc && !MayExit(node.op))) {
      return "an operand is not a value";
    }
  }
  return nullptr;
}

Problem CheckCall(const Graph& graph, const Node& node) {
  if (node.number < 0 || node.number >= std::ssize(graph.callees)) return "the callee is not defined";
  const Callee& callee = graph.callees[node.number];
  if (std::ssize(node.args) < callee.argument_count + callee.result_count) return "wrong number of operands";
  if (const int own = callee.subroutine_arguments.value_or(0); own < 0 || own > callee.argument_count)
    return "wrong number of operands";
  const auto results = absl::MakeConstSpan(node.args).subspan(callee.argument_count, callee.result_count);
  const bool are_allocs = std::ranges::all_of(results, [&](NodeId id) { return graph[id].op == Op::kAlloc; });
  return are_allocs ? nullptr : "a result must be an alloc";
}

Problem CheckGather(const Graph& graph, const Node& node) {
  if (node.args.size() < 2 || std::ssize(node.args) != 1 + graph[node.args[0]].rank()) return "wrong number of indices";
  const auto is_index = [&](NodeId id) { return graph[id].dtype == DType::kI64; };
  return std::all_of(node.args.begin() + 1, node.args.end(), is_index) ? nullptr : "an index must be i64";
}

Problem CheckDerive(const Graph& graph, const Node& node) {
  if (node.args.size() < 2) return "wrong number of operands";
  const Node& value = graph[node.args[0]];
  const Node& surrogate = graph[node.args[1]];
  return value.dtype == surrogate.dtype && value.shape == surrogate.shape ? nullptr : "operands differ in type";
}

Problem CheckOperandTypes(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::kCall: return CheckCall(graph, node);
    case Op::kGather: return CheckGather(graph, node);
    case Op::kDerive: return CheckDerive(graph, node);
    case Op::kFallible: return node.args.size() >= 2 ? nullptr : "wrong number of operands";
    case Op::kCheck:
    case Op::kJumpUnless:
      return !node.args.empty() && IsScalarOf(graph[node.args[0]], DType::kBool)
                 ? nullptr
                 : "the condition must be a bool of rank 0";
    case Op::kBind: return IsScalarOf(graph[node.args[0]], DType::kI64) ? nullptr : "it must be an i64 of rank 0";
    case Op::kReserve:
      return IsScalarOf(graph[node.args[1]], DType::kI64) ? nullptr : "the count must be an i64 of rank 0";
    case Op::kSwap: {
      const Shape& first = graph[node.args[0]].shape;
      const Shape& second = graph[node.args[1]].shape;
      if (first != second && !IsGrowable(first) && !IsGrowable(second)) return "operands differ in shape";
      break;
    }
    case Op::kSelect:
      if (graph[node.args[0]].dtype != DType::kBool) return "the condition must be bool";
      break;
    default: break;
  }
  if (node.args.empty() || node.op == Op::kPoll) return nullptr;
  const DType dtype = graph[node.args.back()].dtype;
  for (size_t i = node.op == Op::kSelect ? 1 : 0; i < node.args.size(); ++i) {
    if (graph[node.args[i]].dtype != dtype) return "operands differ in dtype";
  }
  if (node.op == Op::kBitcast && (!Accepts(node.op, node.dtype) || ByteSize(node.dtype) != ByteSize(dtype))) {
    return "the result must be a real number of the same size";
  }
  return Accepts(node.op, dtype) ? nullptr : "it is not defined for this dtype";
}

Problem InferElementwiseShape(const Graph& graph, Node& node) {
  node.shape.clear();
  for (NodeId arg : absl::MakeConstSpan(node.args).subspan(node.op == Op::kGather ? 1 : 0)) {
    const Shape& shape = graph[arg].shape;
    if (shape.empty()) continue;
    if (!node.shape.empty() && node.shape != shape) return "operands differ in shape";
    node.shape = shape;
  }
  return nullptr;
}

Problem InferReductionShape(const Node& source, Node& node) {
  if (std::ranges::adjacent_find(node.axes, std::greater_equal<>()) != node.axes.end()) return "axes must ascend";
  if (!node.axes.empty() && (node.axes[0] < 0 || node.axes.back() >= source.rank())) return "an axis is out of range";
  node.shape = WithoutAxes(source.shape, node.axes);
  return nullptr;
}

Problem InferScanShape(const Node& source, Node& node) {
  if (node.axes.size() != 1 || node.axes[0] < 0 || node.axes[0] >= source.rank()) return "it needs one axis, in range";
  node.shape = source.shape;
  return IsNarrowFloat(source.dtype) ? "it takes no narrow floats" : nullptr;
}

Problem InferProductShape(const Node& left, const Node& right, Node& node) {
  const int rank = left.rank();
  if (rank < 2 || right.rank() != rank) return "operands must have one rank, of at least 2";
  if (!std::equal(left.shape.begin(), left.shape.end() - 2, right.shape.begin())) return "batch extents differ";
  if (left.shape[rank - 1] != right.shape[rank - 2]) return "inner extents differ";
  node.shape = left.shape;
  node.shape.back() = right.shape.back();
  return nullptr;
}

Problem InferAttentionShape(const Graph& graph, Node& node) {
  const Node& queries = graph[node.args[0]];
  Node keys = graph[node.args[1]];
  if (keys.rank() >= 2) std::swap(keys.shape.back(), keys.shape[keys.rank() - 2]);
  if (const Problem problem = InferProductShape(queries, keys, node)) return problem;
  const Node& bias = graph[node.args[3]];
  return bias.shape == node.shape ? InferProductShape(bias, graph[node.args[2]], node)
                                  : "the bias must have the shape of the scores";
}

Problem InferShape(const Graph& graph, Node& node) {
  if (IsAttention(node.op)) return InferAttentionShape(graph, node);
  if (IsElementwise(node.op) || node.op == Op::kGather) return InferElementwiseShape(graph, node);
  if (IsReduction(node.op)) return InferReductionShape(graph[node.args[0]], node);
  if (IsScan(node.op)) return InferScanShape(graph[node.args[0]], node);
  if (node.op == Op::kMatmul) return InferProductShape(graph[node.args[0]], graph[node.args[1]], node);
  if (IsMarker(node.op)) node.shape = graph[node.args[0]].shape;
  if (node.op == Op::kStore) node.shape = graph[node.args[1]].shape;
  if (node.op == Op::kConstant && node.rank() != 0) return "it must have rank 0";
  if (node.op == Op::kIndex && node.dtype != DType::kI64) return "it must be i64";
  return std::ranges::any_of(node.shape, IsNegative) ? "an extent is negative" : nullptr;
}

Problem CheckIndex(const Graph& graph, const Node& node) {
  int entries = DeclaresShape(node.op) || node.op == Op::kStore ? 1 : 0;
  if (node.op == Op::kView) entries = graph[node.args[0]].rank();
  if (std::cmp_not_equal(node.index.size(), entries)) return "wrong number of indices";
  for (const Affine& index : node.index) {
    if (index.rank() != node.rank()) return "an index names an axis that the result lacks";
  }
  return IsStorage(node.op) && node.index[0].offset != 0 ? "a storage starts at offset 0" : nullptr;
}

// Returns whether `index` certainly goes out of bounds. Whoever guards the symbols must check symbolic indices.
bool ProvablyLeaves(const Affine& index, const Shape& shape, const SymInt& extent) {
  if (std::ranges::count(shape, 0) != 0) return false;
  SymInt lowest = index.offset;
  SymInt highest = index.offset;
  for (int axis = 0; axis < index.rank(); ++axis) {
    const SymInt& stride = index.strides[axis];
    if (!stride.is_constant()) return false;
    if (stride == 0) continue;
    SymInt& end = stride.constant() < 0 ? lowest : highest;
    end = end + stride * (shape[axis] - 1);
  }
  return IsNegative(lowest) || IsNegative(extent - 1 - highest);
}

Problem CheckBounds(const Graph& graph, const Node& node) {
  if (node.args.empty() || node.index.empty()) return nullptr;
  const Node& source = graph[node.args[0]];
  if (source.op == Op::kAlloc && ProvablyLeaves(node.index[0], node.shape, ElementCount(source.shape))) {
    return "it reaches outside its storage";
  }
  for (int axis = 0; node.op == Op::kView && axis < source.rank(); ++axis) {
    if (ProvablyLeaves(node.index[axis], node.shape, source.shape[axis])) return "it reaches outside its source";
  }
  return nullptr;
}

// `labels` maps each label seen so far to the op that defines it, or to a jump if it is not defined yet.
Problem CheckLabel(const Node& node, absl::flat_hash_map<int, Op>& labels) {
  if (!IsControl(node.op)) return nullptr;
  const auto [known, added] = labels.try_emplace(node.number, node.op);
  if (added) return nullptr;
  if (IsJump(node.op)) return known->second == Op::kLabel ? "only a `loop` can be jumped back to" : nullptr;
  return IsLabel(std::exchange(known->second, node.op)) ? "a label is defined twice" : nullptr;
}

// Returns the first store to an input, or the header of the loop around it. Any later node may run after such a store.
NodeId FirstWriteToInput(const Graph& graph) {
  const auto store = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return node.op == Op::kStore && !node.args.empty() && std::ranges::count(graph.inputs, node.args[0]) != 0;
  });
  return Loops(graph.nodes).Start(static_cast<NodeId>(store - graph.nodes.begin()));
}

}  // namespace

bool DeclaresShape(Op op) { return IsStorage(op) || Info(op).kind == OpKind::kAccess || op == Op::kIndex; }

absl::Status InferType(const Graph& graph, Node& node) {
  Problem problem = CheckOperandRoles(graph, node);
  if (problem == nullptr) problem = CheckOperandTypes(graph, node);
  if (problem == nullptr) problem = InferShape(graph, node);
  if (problem == nullptr) problem = CheckIndex(graph, node);
  if (problem == nullptr) problem = CheckBounds(graph, node);
  if (problem != nullptr)
    return absl::InvalidArgumentError(absl::StrCat(std::string(Info(node.op).name), ": ", problem));
  if (Info(node.op).result == ResultType::kSame)
    node.dtype = graph[node.op == Op::kGather || IsMarker(node.op) ? node.args.front() : node.args.back()].dtype;
  if (Info(node.op).result == ResultType::kBool) node.dtype = DType::kBool;
  if (Info(node.op).result == ResultType::kPart) node.dtype = PartType(graph[node.args.back()].dtype);
  if (Info(node.op).result == ResultType::kComplex) node.dtype = ComplexType(graph[node.args.back()].dtype);
  return absl::OkStatus();
}

absl::Status Verify(const Graph& graph) {
  const NodeId first_write = FirstWriteToInput(graph);
  absl::flat_hash_map<int, Op> labels;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto fail = [&](absl::string_view why) { return absl::InternalError(absl::StrCat("node ", id, ": ", why)); };
    if (std::ranges::any_of(node.args, [&](NodeId arg) { return arg >= id; })) return fail("used before it is defined");
    Node inferred = node;
    if (const absl::Status status = InferType(graph, inferred); !status.ok()) return fail(status.message());
    if (inferred.dtype != node.dtype || inferred.shape != node.shape) return fail("its type does not fit its operands");
    if (!node.args.empty() && !IsPrimitive(node.op, graph[node.args.back()].dtype, node.dtype)) {
      return fail("on this dtype it is no primitive");
    }
    // Exit 0 repeats the region from its entry, so no write may be visible by then.
    if (MayExit(node.op) && node.op != Op::kPoll && node.exit == 0 && id > first_write)
      return fail("a check follows a store to an input");
    if (const Problem problem = CheckLabel(node, labels)) return fail(problem);
  }
  for (const auto& [label, op] : labels) {
    if (!IsLabel(op)) return absl::InternalError(absl::StrCat("label ", label, " is not defined"));
  }
  std::vector<bool> returned(graph.size());
  const bool has_swaps = std::ranges::count(graph.nodes, Op::kSwap, &Node::op) != 0;
  bool has_swapped_output = false;
  for (NodeId id : graph.outputs) {
    if (id < 0 || id >= graph.size() || IsEffect(graph[id].op)) return absl::InternalError("an output is not an array");
    if (graph[id].op == Op::kAlloc && returned[id]) return absl::InternalError("an alloc is returned twice");
    returned[id] = true;
    const auto trades = [&](const Node& node) {
      return node.op == Op::kSwap && std::ranges::count(node.args, id) != 0;
    };
    if (IsGrowable(graph[id].shape)) return absl::InternalError("an output is growable");
    if (graph[id].op != Op::kAlloc || !has_swaps || std::ranges::none_of(graph.nodes, trades)) continue;
    if (std::exchange(has_swapped_output, true) || BoundSymbols(graph.nodes).OccurIn(graph[id].shape) ||
        HasGrowable(graph)) {
      return absl::InternalError("only one output, in a graph whose sizes are known at the start, may be swapped");
    }
  }
  return absl::OkStatus();
}

}  // namespace suture
