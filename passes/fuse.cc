#include "passes/fuse.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "passes/group.h"
#include "passes/kernel_builder.h"
#include "passes/split_reduction.h"

namespace suture {
namespace {

constexpr int kMostCostToRepeat = 8;
constexpr int kMostNodesToInline = 96;

struct NodeFacts {
  int users = 0;
  NodeId last_user = -1;
  bool is_broadcast = false;
  int cost = 0;  // Of computing it in a user.
  int size = 1;
  absl::InlinedVector<int, 4> regions;  // Of memory, which computing it may read.
  int buffer = -1;                      // Of a storage.
  std::optional<Access> destination;    // Memory that it is bound for anyway, and where nothing overwrites it.
  std::optional<Access> location;       // Where it has been stored.
};

bool IsValueOperand(const Node& node, size_t i) {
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
  explicit Fuser(const Graph& graph) : graph_(graph), hints_(graph.symbol_hints), facts_(graph.size()) {}

  Schedule Run() {
    CreateBuffers();
    CountUses();
    FindDestinations();
    for (NodeId id : graph_.inputs) Inline(id);
    for (NodeId id = 0; id < graph_.size(); ++id) Visit(id);
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const NodeId id = graph_.outputs[i];
      if (graph_[id].op != Op::kAlloc) StoreTo(OutputAccess(i), id);
    }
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
    aliasing_ = {schedule_.input_count, graph_.inputs_may_alias};
    for (NodeId id : graph_.inputs) facts_[id].buffer = NewBuffer(graph_[id].dtype, graph_[id].shape);
    for (NodeId id : graph_.outputs) {
      const int buffer = NewBuffer(graph_[id].dtype, graph_[id].shape);
      if (graph_[id].op == Op::kAlloc) facts_[id].buffer = buffer;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (node.op == Op::kAlloc && facts_[id].buffer < 0) facts_[id].buffer = NewBuffer(node.dtype, node.shape);
    }
  }

  void CountUses() {
    const auto use = [&](NodeId id, NodeId user) {
      ++facts_[id].users;
      facts_[id].last_user = user;
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      for (size_t i = 0; i < node.args.size(); ++i) {
        if (IsValueOperand(node, i)) use(node.args[i], id);
      }
      if (node.op == Op::kView && Repeats(node)) facts_[node.args[0]].is_broadcast = true;
    }
    for (NodeId id : graph_.outputs) use(id, graph_.size());
  }

  void FindDestinations() {
    std::vector<int> stores(graph_.size());
    for (const Node& node : graph_.nodes) {
      if (node.op == Op::kStore) ++stores[node.args[0]];
    }
    for (const Node& node : graph_.nodes) {
      if (node.op != Op::kStore || graph_[node.args[0]].op != Op::kAlloc || stores[node.args[0]] != 1) continue;
      facts_[node.args[1]].destination = Access{facts_[node.args[0]].buffer, node.index[0]};
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) facts_[graph_.outputs[i]].destination = OutputAccess(i);
  }

  void Visit(NodeId id) {
    const Node& node = graph_[id];
    NodeFacts& facts = facts_[id];
    if (IsStorage(node.op) || node.op == Op::kConstant) return;
    if (node.op == Op::kStore) return VisitStore(id);
    if (node.op == Op::kMatmul) return VisitProduct(id);
    if (node.op == Op::kCheck) {
      groups_.emplace_back(Step{Step::Kind::kCheck, {InMemory(node.args[0])}}, -1);
      return;
    }
    facts.cost = Info(node.op).cost;
    for (size_t i = 0; i < node.args.size(); ++i) {
      const NodeFacts& operand = facts_[node.args[i]];
      if (!IsValueOperand(node, i)) continue;
      facts.size += operand.location ? 1 : operand.size;
      // Kernels compute a value of rank 0 before their loops.
      if (!operand.location && (graph_[node.args[i]].rank() > 0 || node.rank() == 0)) facts.cost += operand.cost;
    }
    const bool repeated = facts.users > 1 && facts.cost > (facts.destination ? 0 : kMostCostToRepeat);
    const bool broadcast = facts.is_broadcast && node.rank() > 0 && facts.cost > 0;
    if (IsReduction(node.op) || repeated || broadcast || facts.size > kMostNodesToInline) {
      Materialize(id);
    } else {
      Inline(id);
    }
  }

  // Leaves `id` for its users to compute, and notes which stores would spoil that.
  void Inline(NodeId id) {
    const Node& node = graph_[id];
    auto& regions = facts_[id].regions;
    if (node.op == Op::kInput || node.op == Op::kLoad) {
      regions = {aliasing_.RegionOf(facts_[node.op == Op::kInput ? id : node.args[0]].buffer)};
    } else {
      for (NodeId arg : node.args) {
        if (!facts_[arg].location)
          regions.insert(regions.end(), facts_[arg].regions.begin(), facts_[arg].regions.end());
      }
      std::ranges::sort(regions);
      regions.erase(std::unique(regions.begin(), regions.end()), regions.end());
    }
    for (int region : regions) readers_[region].push_back(id);
  }

  void VisitStore(NodeId id) {
    const Node& node = graph_[id];
    const Access target{facts_[node.args[0]].buffer, node.index[0]};
    for (NodeId value : std::exchange(readers_[aliasing_.RegionOf(target.buffer)], {})) {
      if (facts_[value].last_user > id && Reads(value, target.buffer)) Materialize(value);
    }
    StoreTo(target, node.args[1]);
  }

  void VisitProduct(NodeId id) {
    const Node& node = graph_[id];
    Step step{Step::Kind::kProduct, {InMemory(node.args[0]), InMemory(node.args[1])}, -1, node.shape};
    if (!IsFloat(node.dtype) || ElementCount(node.shape) * graph_[node.args[0]].shape.back() == 0) {
      throw std::invalid_argument("this `matmul` needs the `decompose` pass first");
    }
    step.shape.push_back(graph_[node.args[0]].shape.back());
    std::optional<Access> result = facts_[id].destination;
    if (!result || result->address.strides.back() != 1) {
      result = Access{NewBuffer(node.dtype, node.shape), {RowMajorStrides(node.shape), 0}};
    }
    step.operands.push_back(*result);
    facts_[id].location = result;
    groups_.emplace_back(std::move(step), 2);
  }

  // Where a value can be read without computing anything.
  std::optional<Access> Locate(NodeId id) const {
    const Node& node = graph_[id];
    if (facts_[id].location) return facts_[id].location;
    if (node.op == Op::kInput) return Access{facts_[id].buffer, node.index[0]};
    if (node.op == Op::kLoad) return Access{facts_[node.args[0]].buffer, node.index[0]};
    std::optional<Access> source = node.op == Op::kView ? Locate(node.args[0]) : std::nullopt;
    if (source) source->address = Compose(source->address, node.index, node.rank());
    return source;
  }

  Access InMemory(NodeId id) {
    if (std::optional<Access> access = Locate(id)) return *std::move(access);
    if (graph_[id].op != Op::kView || !Repeats(graph_[id])) return Materialize(id);
    Materialize(graph_[id].args[0]);
    return InMemory(id);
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
    Instruction instruction{.op = node.op, .dtype = node.dtype, .constant = node.constant};
    if (const std::optional<Access> access = Locate(id)) {
      instruction = {Op::kLoad, node.dtype, {}, access->buffer, Compose(access->address, map, rank)};
    } else if (node.op == Op::kView) {
      return Lower(node.args[0], Compose(node.index, map, rank), task);
    } else if (node.op == Op::kIndex) {
      instruction.index = Compose(node.index[0], map, rank);
    } else {
      for (size_t i = 0; i < node.args.size(); ++i) {
        const size_t first = std::ranges::find(node.args, node.args[i]) - node.args.begin();
        instruction.args.push_back(first < i ? instruction.args[first] : Lower(node.args[i], map, task));
      }
    }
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
    if (ElementCount(task.shape) != 0) Place(std::move(task), groups_, aliasing_, hints_);
  }

  void StoreTo(const Access& target, NodeId id) {
    const std::optional<Access>& location = facts_[id].location;
    if (location && location->buffer == target.buffer && location->address == target.address) return;
    Axes places;
    Task task = Compute(id, places);
    task.StoreLast(target, places);
    const auto overlaps = [&](const Instruction& read) { return aliasing_.Conflict(read, task.instructions.back()); };
    if (std::ranges::none_of(task.instructions, overlaps)) return Submit(std::move(task));
    // The whole right side is computed before any of the left is written.
    facts_[id].destination.reset();
    Materialize(id);
    StoreTo(target, id);
  }

  // New memory for a value, laid out in the order in which `task` produces it.
  Access NewTemporary(const Node& node, const Task& task, const Axes& places) {
    const Axes loops = PreferredOrder(task.instructions, task.rank(), hints_);
    Axes order = AllAxes(node.rank());
    std::ranges::sort(order, {}, [&](int axis) { return std::pair(std::ranges::find(loops, places[axis]), axis); });
    return {NewBuffer(node.dtype, node.shape), {DenseStrides(node.shape, order), 0}};
  }

  Access Materialize(NodeId id) {
    const Node& node = graph_[id];
    Axes places;
    Task task = Compute(IsReduction(node.op) ? node.args[0] : id, places);
    for (auto axis = node.axes.rbegin(); axis != node.axes.rend(); ++axis) {
      if (places[*axis] >= 0) task.reduced.insert(task.reduced.begin(), places[*axis]);
      places.erase(places.begin() + *axis);
    }
    std::optional<Access> target = facts_[id].destination;
    if (!target || Reads(id, target->buffer)) target = NewTemporary(node, task, places);
    if (IsReduction(node.op)) {
      if (task.reduced.empty() || (ElementCount(task.shape) == 0 && ElementCount(node.shape) != 0)) {
        throw std::invalid_argument("a reduction of fewer than two elements needs the `simplify` pass first");
      }
      SubmitReduction(node.op, std::move(task), *target, places);
    } else {
      task.StoreLast(*target, places);
      Submit(std::move(task));
    }
    facts_[id].location = target;
    return *target;
  }

  void SubmitReduction(Op op, Task task, const Access& target, const Axes& places) {
    const DType dtype = task.instructions.back().dtype;
    task.instructions.push_back({op, dtype, {static_cast<int>(task.instructions.size()) - 1}});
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
        if (only_user[buffer] == nullptr) is_private[buffer] = schedule_.IsTemporary(buffer);
        if (only_user[buffer] != nullptr && only_user[buffer] != &group) is_private[buffer] = false;
        only_user[buffer] = &group;
      }
    }
    absl::flat_hash_map<std::string, int> kernels_by_text;
    for (const Group& group : groups_) {
      if (const std::optional<Step>& step = group.step()) {
        schedule_.steps.push_back(*step);
        continue;
      }
      KernelCall call = BuildKernel(group, is_private, hints_);
      if (call.nest.instructions.empty()) continue;
      const auto [known, added] = kernels_by_text.try_emplace(call.nest.ToString(), schedule_.kernels.size());
      if (added) schedule_.kernels.push_back(std::move(call.nest));
      schedule_.steps.push_back({Step::Kind::kKernel, std::move(call.operands), known->second});
    }
  }

  const Graph& graph_;
  SymbolValues hints_;
  std::vector<NodeFacts> facts_;
  absl::flat_hash_map<int, std::vector<NodeId>> readers_;  // By region, the values inlined since the last store to it.
  Aliasing aliasing_;
  std::vector<Group> groups_;
  Schedule schedule_;
};

}  // namespace

Schedule FuseLoops(const Graph& graph) { return Fuser(graph).Run(); }

}  // namespace suture
