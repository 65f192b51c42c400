#include "passes/fusion/fuse.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/control_flow.h"
#include "passes/fusion/group.h"
#include "passes/fusion/kernel_builder.h"
#include "passes/fusion/pack.h"
#include "passes/fusion/split_reduction.h"

namespace suture {
namespace {

constexpr int kMostCostToRepeat = 8;
constexpr int kMostNodesToInline = 96;
constexpr int kDeepestEpilogue = 16;
constexpr int64_t kLeastSummedSide = 32;  // MatrixProduct sums only results with sides this long.

struct NodeFacts {
  int users = 0;
  NodeId last_user = -1;  // If that user is in a loop, this is the end of the loop.
  int block = 0;
  int stretch = 0;  // Nodes have the same stretch if no step that a task must wait for lies between them.
  bool is_broadcast = false;
  bool is_factor = false;  // A product reads it, so it will be in memory.
  int cost = 0;            // A user that computes it pays this many instructions,
  int size = 1;            // and grows by this many nodes.
  bool is_summed = false;  // It is a product whose one user is a sum over its first axis, or it is that sum.
  absl::InlinedVector<int, 4> alias_classes;  // Computing it may read these alias classes.
  int buffer = -1;                            // Only a storage has one.
  std::optional<Access> destination;          // It will be stored here anyway, and nothing overwrites it here.
  std::optional<Access> location;             // It has been stored here.
};

bool IsValueOperand(const Graph& graph, const Node& node, size_t i) {
  if (graph[node.args[i]].op == Op::kAlloc) return false;
  if (i == 0) return node.op != Op::kLoad && node.op != Op::kStore;
  return node.op == Op::kStore || std::count(node.args.begin(), node.args.begin() + i, node.args[i]) == 0;
}

bool Repeats(const Node& view) {
  return std::ranges::any_of(AllAxes(view.rank()), [&](int axis) {
    return view.shape[axis] != 1 &&
           std::ranges::all_of(view.index, [&](const Affine& i) { return i.strides[axis] == 0; });
  });
}

class Fuser {
 public:
  Fuser(const Graph& graph, const Tiling& tiling)
      : graph_(graph), tiling_(tiling), hints_(graph.symbol_hints), bound_(graph.nodes), facts_(graph.size()) {}

  Schedule Run() {
    CreateBuffers();
    CountUses();
    FindSummedProducts();
    FindDestinations();
    for (NodeId id : graph_.inputs) Inline(id);
    for (NodeId id = 0; id < graph_.size(); ++id) Visit(id);
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const NodeId id = graph_.outputs[i];
      if (graph_[id].op != Op::kAlloc) StoreTo(OutputAccess(i), id);
    }
    MakeWaitingChecks();
    BuildSteps();
    return std::move(schedule_);
  }

 private:
  int NewBuffer(DType dtype, const Shape& shape) {
    schedule_.buffers.push_back({dtype, ElementCount(shape)});
    return static_cast<int>(schedule_.buffers.size()) - 1;
  }

  Access OutputAccess(size_t i) const {
    return {schedule_.input_count + static_cast<int>(i), {graph_.OutputStrides(graph_.outputs[i]), 0}};
  }

  void CreateBuffers() {
    schedule_.input_count = static_cast<int>(graph_.inputs.size());
    schedule_.output_count = static_cast<int>(graph_.outputs.size());
    schedule_.inputs_may_alias = graph_.inputs_may_alias;
    aliasing_ = {schedule_.input_count, graph_.inputs_may_alias};
    for (NodeId id : graph_.inputs) facts_[id].buffer = NewBuffer(graph_[id].dtype, graph_[id].shape);
    for (NodeId id : graph_.outputs) {
      const int buffer = NewBuffer(graph_[id].dtype, graph_[id].shape);
      schedule_.buffers[buffer].shape = graph_[id].shape;
      schedule_.buffers[buffer].strides = graph_.OutputStrides(id);
      if (graph_[id].op == Op::kAlloc) facts_[id].buffer = buffer;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (node.op == Op::kAlloc && facts_[id].buffer < 0) facts_[id].buffer = NewBuffer(node.dtype, node.shape);
    }
  }

  void CountUses() {
    const Loops loops(graph_.nodes);
    // The terms of a strict sum are rarely computed, so nothing is stored for their sake.
    std::vector<bool> is_rare(graph_.size() + 1);
    for (const Node& node : graph_.nodes) {
      if (node.op == Op::kSum && node.is_strict) is_rare[node.args[0]] = graph_[node.args[0]].op == Op::kSelect;
    }
    const auto use = [&](NodeId id, NodeId user) {
      facts_[id].users += is_rare[user] && facts_[id].users > 0 ? 0 : 1;
      facts_[id].last_user = loops.Lifetime(graph_[id].op == Op::kInput ? -1 : id, user);
    };
    int block = 0;
    int stretch = 0;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      facts_[id].block = block;
      facts_[id].stretch = stretch;
      for (size_t i = 0; i < node.args.size(); ++i) {
        const NodeFacts& operand = facts_[node.args[i]];
        if (IsValueOperand(graph_, node, i)) use(node.args[i], id);
        if (IsProduct(node.op))
          facts_[Reordering(node.args[i]) ? graph_[node.args[i]].args[0] : node.args[i]].is_factor = true;
        if (operand.buffer >= 0 && operand.block != block) schedule_.buffers[operand.buffer].outlives_block = true;
      }
      for (NodeId storage : WrittenBy(node)) writes_[aliasing_.AliasClassOf(facts_[storage].buffer)].push_back(id);
      if (node.op == Op::kView && Repeats(node)) facts_[node.args[0]].is_broadcast = true;
      block += IsControl(node.op) ? 1 : 0;
      stretch += IsEffect(node.op) && node.op != Op::kStore ? 1 : 0;
    }
    for (NodeId id : graph_.outputs) use(id, graph_.size());
  }

  // Returns the inverse map if `id` is a view that has each element of its source once.
  std::optional<IndexMap> Reordering(NodeId id) const {
    const Node& node = graph_[id];
    return node.op == Op::kView ? InverseOf(node.index, graph_[node.args[0]].shape, node.shape) : std::nullopt;
  }

  absl::Span<const NodeId> WrittenBy(const Node& node) const {
    const absl::Span<const NodeId> args = node.args;
    if (node.op != Op::kCall) return args.first(node.op == Op::kStore ? 1 : node.op == Op::kSwap ? 2 : 0);
    return args.subspan(graph_.callees[node.number].argument_count, graph_.callees[node.number].result_count);
  }

  // A sum of products, such as the gradient of a convolution's filters, need not store each one. Results that are
  // larger than their factors are added as they come.
  void FindSummedProducts() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op != Op::kSum || graph_[id].axes != Axes{0}) continue;
      const NodeId terms = graph_[id].args[0];
      const bool is_view = Reordering(terms) && graph_[terms].index[0] == AlongAxis(0, graph_[terms].rank());
      const NodeId source = is_view ? graph_[terms].args[0] : terms;
      const Node& product = graph_[source];
      if (product.op != Op::kMatmul || product.rank() < 3 || facts_[terms].users != 1 || facts_[source].users != 1 ||
          facts_[source].stretch != facts_[id].stretch)
        continue;
      const SymInt side = Min(product.shape.back(), product.shape.end()[-2]);
      const int64_t least = std::max(graph_[product.args[0]].shape.back().Evaluate(hints_), kLeastSummedSide);
      if (side.is_constant() && side.constant() >= least) facts_[source].is_summed = facts_[id].is_summed = true;
    }
  }

  void FindDestinations() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (node.op != Op::kStore || graph_[node.args[0]].op != Op::kAlloc) continue;
      const NodeFacts& alloc = facts_[node.args[0]];
      NodeFacts& value = facts_[node.args[1]];
      if (writes_[alloc.buffer].size() == 1 && alloc.block == value.block && value.stretch == facts_[id].stretch) {
        value.destination = Access{alloc.buffer, node.index[0]};
      }
    }
    const int last_block = static_cast<int>(std::ranges::count_if(graph_.nodes, IsControl, &Node::op));
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      if (NodeFacts& value = facts_[graph_.outputs[i]]; value.block == last_block) value.destination = OutputAccess(i);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!facts_[id].destination) continue;
      if (graph_[id].op == Op::kView) PassDestination(id);
      if (facts_[id].users != 1) continue;
      if (const std::optional<NodeId> product = ProductToOverwrite(id, kDeepestEpilogue))
        facts_[*product].destination = facts_[id].destination;
    }
  }

  // A product can write straight to where a view that only rearranges it is bound.
  void PassDestination(NodeId id) {
    const Node& view = graph_[id];
    const Node& product = graph_[view.args[0]];
    NodeFacts& facts = facts_[view.args[0]];
    if (!IsProduct(product.op) || facts.destination || facts.stretch != facts_[id].stretch) return;
    const auto& [buffer, address] = *facts_[id].destination;
    const Affine dense{RowMajorStrides(product.shape), address.offset};
    if (const std::optional<IndexMap> back = Reordering(id)) {
      facts.destination = Access{buffer, Compose(address, *back, product.rank())};
    } else if (ElementCount(view.shape) == ElementCount(product.shape) &&
               Normalize(Compose(dense, view.index, view.rank()), view.shape) == Normalize(address, view.shape)) {
      facts.destination = Access{buffer, dense};
    }
  }

  // A product that only `id` uses, element by element, so that `id` can be computed in its place.
  std::optional<NodeId> ProductToOverwrite(NodeId id, int depth) const {
    const Node& node = graph_[id];
    if (node.op == Op::kMatmul) return id;
    if (!IsElementwise(node.op) || depth == 0) return std::nullopt;
    for (NodeId arg : node.args) {
      const NodeFacts& operand = facts_[arg];
      if (operand.users != 1 || operand.stretch != facts_[id].stretch || graph_[arg].dtype != node.dtype) continue;
      if (const std::optional<NodeId> product = ProductToOverwrite(arg, depth - 1)) return product;
    }
    return std::nullopt;
  }

  void Visit(NodeId id) {
    const Node& node = graph_[id];
    NodeFacts& facts = facts_[id];
    if (IsStorage(node.op) || node.op == Op::kConstant) return;
    if (node.op == Op::kStore) return VisitStore(id);
    if (IsProduct(node.op)) return VisitProduct(id);
    if (IsEffect(node.op)) return VisitStep(id);
    if (facts.is_summed) {
      Access total = *Locate(node.args[0]);
      total.address.strides.erase(total.address.strides.begin());
      facts.location = std::move(total);
      return;
    }
    if (node.op == Op::kGather) InMemory(node.args[0], "elements are picked from it by index");
    facts.cost = Info(node.op).cost;
    for (size_t i = 0; i < node.args.size(); ++i) {
      const NodeFacts& operand = facts_[node.args[i]];
      if (!IsValueOperand(graph_, node, i)) continue;
      facts.size += operand.location ? 1 : operand.size;
      // Kernels compute a value of rank 0 before their loops.
      if (!operand.location && (graph_[node.args[i]].rank() > 0 || node.rank() == 0)) facts.cost += operand.cost;
    }
    if (const char* why = WhyStore(node, facts)) {
      Materialize(id, why);
    } else {
      Inline(id);
    }
  }

  // Returns null if its users should compute it.
  static const char* WhyStore(const Node& node, const NodeFacts& facts) {
    if (IsReduction(node.op)) return "it is a reduction, whose users run over other elements";
    if (IsScan(node.op)) return "it is a scan, which must run in order along its axis";
    if (facts.users > 1 && facts.cost > (facts.destination || facts.is_factor ? 0 : kMostCostToRepeat))
      return "several kernels use it";
    if (facts.is_broadcast && node.rank() > 0 && facts.cost > 0)
      return "it is broadcast, and each use would compute it anew";
    return facts.size > kMostNodesToInline ? "its kernel has grown too long" : nullptr;
  }

  // Puts the operands of an effect in memory, and returns the step that has the effect.
  Stage StepFor(const Node& node) {
    const char* why = node.op == Op::kCall ? "a library call or its side exit needs it" : "a side exit needs it";
    std::vector<HostArray> x;
    for (NodeId arg : node.args) {
      const Node& operand = graph_[arg];
      x.push_back({operand.op == Op::kAlloc ? Access{facts_[arg].buffer, operand.index[0]} : InMemory(arg, why),
                   operand.shape});
    }
    const auto keeping_from = [&](int first) { return HostExit{node.exit, {x.begin() + first, x.end()}}; };
    switch (node.op) {
      case Op::kCall: {
        const Callee& callee = graph_.callees[node.number];
        const int count = callee.argument_count + callee.result_count;
        step::LibraryCall call{node.number, {x.begin(), x.begin() + count}, keeping_from(count)};
        if (callee.subroutine_arguments) call.subroutine = {*callee.subroutine_arguments, callee.result_count};
        return call;
      }
      case Op::kCheck: return step::Check{x[0].access, keeping_from(1)};
      case Op::kPoll: return step::Poll{keeping_from(0)};
      case Op::kBind: return step::Bind{node.number, x[0].access};
      case Op::kSwap: return step::Swap{x[0].access.buffer, x[1].access.buffer};
      case Op::kReserve: return step::Reserve{x[0].access.buffer, x[1].access};
      case Op::kLabel: return step::Label{node.number};
      case Op::kLoop: return step::Label{node.number, node.constant.as_int()};
      case Op::kJump: return step::Jump{node.number};
      case Op::kJumpUnless: return step::Jump{node.number, x[0].access};
      default: throw std::invalid_argument(absl::StrCat("`", std::string(Info(node.op).name), "` cannot be scheduled"));
    }
  }

  void VisitStep(NodeId id) {
    const Node& node = graph_[id];
    Stage step = StepFor(node);
    if (node.may_wait) return waiting_checks_.push_back(std::move(step));
    for (NodeId storage : WrittenBy(node)) SaveReaders(facts_[storage].buffer, id);
    if (IsControl(node.op)) EndBlock(id);
    packer_.Forget();
    MakeWaitingChecks();
    groups_.emplace_back(std::move(step));
  }

  // They wait for the next visible effect, so that their conditions can share a kernel with the work that they guard.
  void MakeWaitingChecks() {
    for (Stage& check : std::exchange(waiting_checks_, {})) groups_.emplace_back(std::move(check));
  }

  // Stores what later blocks need, since they may not all be on one path.
  void EndBlock(NodeId end) {
    for (NodeId id = block_start_; id < end; ++id) {
      const bool is_needed = facts_[id].last_user > end && graph_[id].op != Op::kInput;
      if (is_needed && !IsFreeToRepeat(id, end, facts_[id].last_user)) Materialize(id, "a branch or loop follows");
    }
    // An input stands for its contents on entry, which a later block may overwrite.
    for (NodeId id : block_start_ == 0 ? absl::MakeConstSpan(graph_.inputs) : absl::Span<const NodeId>()) {
      if (!IsFreeToRepeat(id, end, facts_[id].last_user)) Materialize(id, "a branch or loop may overwrite it");
    }
    for (NodeId id : std::exchange(borrowed_, {})) facts_[id].location.reset();
    block_start_ = end + 1;
  }

  // Returns whether any block from `from` to `until` can read or compute it at no cost.
  bool IsFreeToRepeat(NodeId id, NodeId from, NodeId until) {
    const Node& node = graph_[id];
    if (node.op == Op::kConstant || node.op == Op::kIndex) return true;
    if (facts_[id].location) return std::ranges::count(borrowed_, id) == 0;
    // The address of a single element may mean nothing on another path.
    bool moves = false;
    ForEachSymbol(node, [&](int symbol) { moves |= bound_.Has(symbol); });
    if (moves && node.rank() == 0) return false;
    if (node.op == Op::kView) return IsFreeToRepeat(node.args[0], from, until);
    if (node.op != Op::kInput && node.op != Op::kLoad) return false;
    const std::vector<NodeId>& writes =
        writes_[aliasing_.AliasClassOf(facts_[node.op == Op::kInput ? id : node.args[0]].buffer)];
    const auto next = std::ranges::upper_bound(writes, from);
    return next == writes.end() || *next > until;
  }

  // Leaves `id` for its users to compute, and notes which stores would spoil that.
  void Inline(NodeId id) {
    const Node& node = graph_[id];
    auto& alias_classes = facts_[id].alias_classes;
    if (node.op == Op::kInput || node.op == Op::kLoad) {
      alias_classes = {aliasing_.AliasClassOf(facts_[node.op == Op::kInput ? id : node.args[0]].buffer)};
    } else {
      for (NodeId arg : node.args) {
        if (!facts_[arg].location)
          alias_classes.insert(alias_classes.end(), facts_[arg].alias_classes.begin(), facts_[arg].alias_classes.end());
      }
      std::ranges::sort(alias_classes);
      alias_classes.erase(std::unique(alias_classes.begin(), alias_classes.end()), alias_classes.end());
    }
    for (int alias_class : alias_classes) readers_[alias_class].push_back(id);
  }

  void SaveReaders(int buffer, NodeId writer) {
    for (NodeId value : std::exchange(readers_[aliasing_.AliasClassOf(buffer)], {})) {
      if (facts_[value].last_user > writer && Reads(value, buffer)) Materialize(value, "what it reads is overwritten");
    }
  }

  void VisitStore(NodeId id) {
    const Node& node = graph_[id];
    const Access target{facts_[node.args[0]].buffer, node.index[0]};
    if (aliasing_.IsInput(target.buffer)) MakeWaitingChecks();
    SaveReaders(target.buffer, id);
    StoreTo(target, node.args[1]);
    packer_.Forget();
  }

  void VisitProduct(NodeId id) {
    const Node& node = graph_[id];
    std::vector<Access> x;
    for (NodeId arg : node.args) x.push_back(InMemory(arg, "a matrix product reads it"));
    if (node.op == Op::kMatmul &&
        (!IsFloat(node.dtype) || ElementCount(node.shape) * graph_[node.args[0]].shape.back() == 0)) {
      throw std::invalid_argument("this `matmul` needs the `expand-small-products` pass first");
    }
    std::optional<Access> result = facts_[id].destination;
    if (!result || result->address.strides.back() != 1) {
      Shape shape = node.shape;
      if (facts_[id].is_summed) shape[0] = 1;
      result = Access{NewBuffer(node.dtype, shape), {RowMajorStrides(shape), 0}};
      if (facts_[id].is_summed) result->address.strides[0] = 0;
    }
    facts_[id].location = result;
    const Shape batch(node.shape.begin(), node.shape.end() - 2);
    const SymInt& rows = node.shape.end()[-2];
    const SymInt& columns = node.shape.back();
    const SymInt& depth = graph_[node.args[0]].shape.back();
    if (node.op == Op::kMatmul) {
      groups_.emplace_back(step::Product{batch, rows, columns, depth, x[0], x[1], *result, tiling_.block});
    } else {
      const SymInt& key_count = graph_[node.args[3]].shape.back();
      groups_.emplace_back(step::Attention{batch, rows, key_count, depth, columns, x[0], x[1], x[2], x[3], *result,
                                           node.op == Op::kCausalAttention});
    }
  }

  // Returns where a value can be read without computing anything.
  std::optional<Access> Locate(NodeId id) const {
    const Node& node = graph_[id];
    if (facts_[id].location) return facts_[id].location;
    if (node.op == Op::kInput) return Access{facts_[id].buffer, node.index[0]};
    if (node.op == Op::kLoad) return Access{facts_[node.args[0]].buffer, node.index[0]};
    std::optional<Access> source = node.op == Op::kView ? Locate(node.args[0]) : std::nullopt;
    if (source) source->address = Compose(source->address, node.index, node.rank());
    return source;
  }

  Access InMemory(NodeId id, const char* why) {
    if (std::optional<Access> access = Locate(id)) return *std::move(access);
    if (graph_[id].op != Op::kView || !Repeats(graph_[id])) return Materialize(id, why);
    Materialize(graph_[id].args[0], why);
    return InMemory(id, why);
  }

  bool Reads(NodeId id, int buffer) const {
    const Node& node = graph_[id];
    if (facts_[id].location) return false;
    if (IsStorage(node.op)) return aliasing_.MayOverlap(facts_[id].buffer, buffer);
    if (node.op == Op::kLoad) return aliasing_.MayOverlap(facts_[node.args[0]].buffer, buffer);
    return std::ranges::any_of(node.args, [&](NodeId arg) { return Reads(arg, buffer); });
  }

  // Appends the instructions for one element of `id`, whose indices `map` gives in terms of the task's.
  int Lower(NodeId id, const IndexMap& map, Task& task) {
    const Node& node = graph_[id];
    const int rank = task.rank();
    Instruction instruction{.op = node.op,
                            .dtype = node.dtype,
                            .constant = node.constant,
                            .watch = node.watch,
                            .is_strict = node.is_strict};
    if (const std::optional<Access> access = Locate(id)) {
      instruction = {Op::kLoad, node.dtype, {}, access->buffer, Compose(access->address, map, rank)};
    } else if (node.op == Op::kView) {
      return Lower(node.args[0], Compose(node.index, map, rank), task);
    } else if (node.op == Op::kGather) {
      instruction = LowerGather(node, map, task);
    } else if (node.op == Op::kIndex) {
      instruction.index = Compose(node.index[0], map, rank);
    } else {
      for (size_t i = 0; i < node.args.size(); ++i) {
        const size_t first = std::ranges::find(node.args, node.args[i]) - node.args.begin();
        instruction.args.push_back(first < i ? instruction.args[first] : Lower(node.args[i], map, task));
      }
    }
    return Append(std::move(instruction), task);
  }

  Instruction LowerGather(const Node& node, const IndexMap& map, Task& task) {
    const Access source = *Locate(node.args[0]);
    const auto size = [&](const SymInt& value) {
      return Append({.op = Op::kIndex, .dtype = DType::kI64, .index = {Strides(task.rank()), value}}, task);
    };
    const auto as_unsigned = [&](int value) { return Append({Op::kCast, DType::kU64, {value}}, task); };
    int address = -1;
    for (int axis = 0; axis < source.address.rank(); ++axis) {
      // Checks have passed, but another thread may have changed the indices since.
      const int last = as_unsigned(size(graph_[node.args[0]].shape[axis] - 1));
      int term = Append({Op::kMinimum, DType::kU64, {as_unsigned(Lower(node.args[axis + 1], map, task)), last}}, task);
      if (source.address.strides[axis] != 1)
        term = Append({Op::kMul, DType::kU64, {term, as_unsigned(size(source.address.strides[axis]))}}, task);
      address = address < 0 ? term : Append({Op::kAdd, DType::kU64, {address, term}}, task);
    }
    return {Op::kGather, node.dtype, {address}, source.buffer, {Strides(task.rank()), source.address.offset}};
  }

  static int Append(Instruction instruction, Task& task) {
    const auto equal = std::ranges::find(task.instructions, instruction);
    if (equal != task.instructions.end()) return static_cast<int>(equal - task.instructions.begin());
    task.instructions.push_back(std::move(instruction));
    return static_cast<int>(task.instructions.size()) - 1;
  }

  // A task that computes `id` in its last instruction, over the axes of `id` whose extent is not 1.
  Task Compute(NodeId id, Axes& places) {
    Task task;
    for (const SymInt& extent : graph_[id].shape) {
      places.push_back(extent == 1 ? -1 : task.rank());
      if (extent != 1) task.shape.push_back(extent);
    }
    Lower(id, MapAxes(places, task.rank()), task);
    return task;
  }

  void Submit(Task task) {
    if (ElementCount(task.shape) == 0) return;
    for (Task& copy : packer_.Pack(task)) AssignToGroup(std::move(copy), groups_, aliasing_, hints_);
    AssignToGroup(std::move(task), groups_, aliasing_, hints_);
  }

  void StoreTo(const Access& target, NodeId id) {
    const std::optional<Access> location = graph_[id].op == Op::kView ? Locate(id) : facts_[id].location;
    if (location && location->buffer == target.buffer &&
        Normalize(location->address, graph_[id].shape) == Normalize(target.address, graph_[id].shape))
      return;
    Axes places;
    Task task = Compute(id, places);
    task.StoreLast(target, places);
    const auto overlaps = [&](const Instruction& read) { return aliasing_.Conflict(read, task.instructions.back()); };
    if (std::ranges::none_of(task.instructions, overlaps)) return Submit(std::move(task));
    // The whole right side is computed before any of the left is written.
    facts_[id].destination.reset();
    Materialize(id, "it overlaps the array that it is assigned to");
    StoreTo(target, id);
  }

  // New memory for a value, laid out in the order in which `task` produces it.
  Access NewTemporary(const Node& node, const Task& task, const Axes& places) {
    const Axes loops = PreferredOrder(task.instructions, task.rank(), hints_);
    Axes order = AllAxes(node.rank());
    std::ranges::sort(order, {}, [&](int axis) { return std::pair(std::ranges::find(loops, places[axis]), axis); });
    return {NewBuffer(node.dtype, node.shape), {DenseStrides(node.shape, order), 0}};
  }

  Access Materialize(NodeId id, const char* why) {
    const Node& node = graph_[id];
    Axes places;
    Task task = Compute(HasAxes(node.op) ? node.args[0] : id, places);
    for (auto axis = node.axes.rbegin(); axis != node.axes.rend(); ++axis) {
      if (places[*axis] >= 0) task.reduced.insert(task.reduced.begin(), places[*axis]);
      if (IsReduction(node.op)) places.erase(places.begin() + *axis);
    }
    std::optional<Access> target = facts_[id].destination;
    if (const std::optional<NodeId> product = target ? std::nullopt : ProductToOverwrite(id, kDeepestEpilogue))
      target = facts_[*product].location;
    if (!target || Reads(id, target->buffer)) target = NewTemporary(node, task, places);
    if (IsReduction(node.op)) {
      if (task.reduced.empty() || (ElementCount(task.shape) == 0 && ElementCount(node.shape) != 0)) {
        throw std::invalid_argument("a reduction of fewer than two elements needs the `simplify` pass first");
      }
      SubmitReduction(node, std::move(task), *target, places);
    } else {
      if (!task.reduced.empty()) task.ApplyToLast(node.op);
      task.StoreLast(*target, places);
      Submit(std::move(task));
    }
    if (id < block_start_) borrowed_.push_back(id);
    if (node.rank() > 0 && node.position.line > 0) {
      notes_.emplace_back(target->buffer, absl::StrCat("The result of `", std::string(Info(node.op).name), "` on line ",
                                                       node.position.line, " is stored: ", why, "."));
    }
    facts_[id].location = target;
    return *target;
  }

  void SubmitReduction(const Node& node, Task task, const Access& target, const Axes& places) {
    task.ApplyToLast(node.op);
    task.instructions.back().is_strict = node.is_strict;
    task.StoreLast(target, places);
    while (std::optional<Task> rest = SplitReduction(task, schedule_.buffers, hints_)) {
      Submit(std::exchange(task, *std::move(rest)));
    }
    Submit(std::move(task));
  }

  void BuildSteps() {
    std::vector<const Group*> only_user(schedule_.buffers.size());
    std::vector<bool> is_private(schedule_.buffers.size());
    for (const Group& group : groups_) {
      for (const Group::PlacedAccess& access : group.accesses()) {
        const int buffer = access.instruction.memory;
        if (only_user[buffer] == nullptr)
          is_private[buffer] = schedule_.IsTemporary(buffer) && !schedule_.buffers[buffer].outlives_block;
        if (only_user[buffer] != nullptr && only_user[buffer] != &group) is_private[buffer] = false;
        only_user[buffer] = &group;
      }
    }
    for (auto& [buffer, note] : notes_) {
      if (schedule_.IsTemporary(buffer) && !is_private[buffer]) schedule_.notes.push_back(std::move(note));
    }
    for (const Group& group : groups_) {
      if (group.step()) {
        schedule_.stages.push_back(*group.step());
        continue;
      }
      auto [nest, operands] = BuildKernel(group, is_private, hints_, tiling_);
      if (nest.instructions.empty()) continue;
      schedule_.stages.emplace_back(step::KernelCall{schedule_.AddKernel(std::move(nest)), std::move(operands)});
    }
  }

  const Graph& graph_;
  const Tiling& tiling_;
  SymbolValues hints_;
  BoundSymbols bound_;
  std::vector<NodeFacts> facts_;
  NodeId block_start_ = 0;
  std::vector<NodeId> borrowed_;  // This block has stored these values of earlier blocks for itself.
  absl::flat_hash_map<int, std::vector<NodeId>> writes_;  // These are the writes to each alias class.
  std::vector<std::pair<int, std::string>> notes_;        // Each comes with the buffer that it explains.
  absl::flat_hash_map<int, std::vector<NodeId>>
      readers_;  // These values were inlined since the last store to each alias class.
  Aliasing aliasing_;
  std::vector<Group> groups_;
  std::vector<Stage> waiting_checks_;
  Schedule schedule_;
  Packer packer_{schedule_.buffers, hints_};
};

}  // namespace

Schedule FuseLoops(const Graph& graph, const Tiling& tiling) { return Fuser(graph, tiling).Run(); }

}  // namespace suture
