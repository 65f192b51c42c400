#include "passes/float_errors/watch_errors.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/graph/control_flow.h"
#include "passes/float_errors/computed_elements.h"
#include "passes/float_errors/error_conditions.h"
#include "passes/float_errors/run_time_values.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

using Nodes = absl::InlinedVector<NodeId, 2>;

// These are the extra cycles for one element, measured roughly on data that has no errors.
constexpr double kCyclesPerWatchedScalar = 1;
constexpr double kCyclesPerWatchedElement = 0.03;
constexpr double kCyclesPerTestedElement = 0.4;

bool IsConstant(const Graph& graph, NodeId id) {
  return graph[graph[id].op == Op::kView ? graph[id].args[0] : id].op == Op::kConstant;
}

// Generated code computes these ops with selects and bit operations, which set no status flag. The exception is `exp`,
// which ends in a multiplication that overflows like any other.
bool HidesErrors(const Node& node) {
  return (Info(node.op).kind == OpKind::kMath && node.op != Op::kExp) || (node.op == Op::kPow && IsFloat(node.dtype)) ||
         (node.op == Op::kCast && IsNarrowFloat(node.dtype));
}

// Returns the primitives whose watches would report exactly the errors of `fallible`, or none if there is no such set.
Nodes PrimitivesOf(const Graph& graph, const Node& fallible, const SiteErrors& site) {
  const auto is_given = [&](NodeId id) {
    return IsConstant(graph, id) || std::count(fallible.args.begin() + 1, fallible.args.end(), id) != 0;
  };
  Nodes primitives = {fallible.args[0]};
  if (const Node& result = graph[fallible.args[0]]; result.op == Op::kCast && !is_given(result.args[0]))
    primitives.push_back(result.args[0]);
  const Node& core = graph[primitives.back()];
  constexpr Op kArithmetic[] = {Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kSqrt,
                                Op::kExp, Op::kNeg, Op::kAbs, Op::kCast};
  const bool has_watch = HidesErrors(core) || std::ranges::count(kArithmetic, core.op) != 0;
  // A division by a constant may become a multiplication, which would lose the watch.
  const bool may_be_replaced = core.op == Op::kDiv && site.possible == BitOf(FloatError::kOverflow);
  const bool is_whole = !is_given(primitives.back()) && std::ranges::all_of(core.args, is_given);
  return has_watch && is_whole && !may_be_replaced && site.rule != ErrorRule::kIntegerDivision ? primitives : Nodes();
}

// Simplification will drop an operand that a constant makes irrelevant. This replaces it by another operand, so that it
// does not count as live.
void DropIdleOperand(const Graph& graph, Node& node) {
  if (!IsElementwise(node.op)) return;
  for (size_t i = 0; i < node.args.size(); ++i) {
    const Node& operand = graph[node.args[i]];
    const Node& source = operand.op == Op::kView ? graph[operand.args[0]] : operand;
    if (source.op != Op::kConstant) continue;
    const bool is_zero = source.constant == Scalar();
    if (node.op == Op::kSelect && i == 0) node.args[is_zero ? 1 : 2] = node.args[0];
    const bool absorbs = is_zero ? node.op == Op::kAnd || (node.op == Op::kMul && !IsFloat(node.dtype))
                                 : node.op == Op::kOr && node.dtype == DType::kBool;
    if (absorbs) node.args[1 - i] = node.args[i];
  }
}

// The demand says how much of each operation the graph would compute for its results alone.
class Demand {
 public:
  // With `completes_arrays`, the rests of strict operations count as computed.
  Demand(const Graph& graph, bool completes_arrays) : graph_(graph) {
    std::vector<bool> is_wanted(graph.size());
    for (const Node& node : graph.nodes) {
      if (completes_arrays && node.op == Op::kFallible && node.is_strict)
        is_wanted[node.args[0]] = graph[node.args[0]].rank() > 0 && IsFloat(graph[node.args[0]].dtype);
    }
    ForgetErrors(graph_);
    for (Node& node : graph_.nodes) DropIdleOperand(graph_, node);
    is_live_ = FindLiveNodes(graph_);
    computed_ = FindComputedElements(graph_, is_live_, is_wanted);
    is_opaque_ = FindRunTimeValues(graph_);
    for (const Node& node : graph.nodes) {
      if (node.op == Op::kFallible && ComputesAny(node.args[0])) computed_sites_.insert(node.number);
    }
  }

  // The builder forwards the parts of a complex number to its users, so the `complex` node itself may be dead.
  bool ComputesAny(NodeId id) const {
    const auto is_live = [&](NodeId part) { return is_live_[part]; };
    return is_live(id) || (graph_[id].op == Op::kComplex && std::ranges::any_of(graph_[id].args, is_live));
  }
  bool ComputesAll(NodeId id) const {
    const auto is_whole = [&](NodeId part) { return computed_.is_whole[part] || IsConstant(graph_, part); };
    return is_whole(id) || (graph_[id].op == Op::kComplex && std::ranges::all_of(graph_[id].args, is_whole));
  }
  const std::map<NodeId, std::vector<Box>>& rests() const { return computed_.rests; }
  bool IsOpaque(NodeId id) const { return is_opaque_[id]; }
  bool HasWorkAt(int site) const { return computed_sites_.contains(site); }

 private:
  Graph graph_;
  std::vector<bool> is_live_;
  ComputedElements computed_;
  std::vector<bool> is_opaque_;
  std::set<int> computed_sites_;
};

double TypicalElements(const Graph& graph, const Node& node) {
  return static_cast<double>(ElementCount(node.shape).TryEvaluate(graph.symbol_hints).value_or(INT64_MAX));
}

double TypicalTurns(const Graph& graph, const Loops& loops, NodeId id) {
  double turns = 1;
  for (const auto [first, last] : loops.all()) {
    if (first < id && id < last) turns *= static_cast<double>(graph[first].constant.as_int());
  }
  return turns;
}

class Watcher {
 public:
  Watcher(Graph graph, absl::Span<const SiteErrors> sites, Coverage coverage, bool uses_watches)
      : sites_(sites),
        coverage_(coverage),
        uses_watches_(uses_watches),
        demand_(graph, true),
        watched_{std::move(graph)} {}

  WatchedGraph Run() {
    const Loops loops(graph().nodes);
    NodeId block_start = 0;
    for (NodeId id = 0; id < graph().size(); ++id) {
      if (IsControl(graph()[id].op)) block_start = id;
      if (graph()[id].op != Op::kFallible) continue;
      // An explicit condition reads the whole result, so it needs no rest.
      if (NeedsCondition(graph()[id], block_start, loops.Start(id) != id)) continue;
      if (const auto rest = demand_.rests().find(graph()[id].args[0]); rest != demand_.rests().end()) {
        rests_[id] = rest->second;
      } else {
        graph().nodes[id] = {.op = Op::kConstant};
      }
    }
    watched_.uncovered_sites.assign(uncovered_.begin(), uncovered_.end());
    AttachWatches();
    WriteOutConditions();
    RemoveDeadNodes(graph());
    return std::move(watched_);
  }

 private:
  Graph& graph() { return watched_.graph; }

  // Returns whether the operation needs an explicit condition. If not, watches or the status flags cover it.
  bool NeedsCondition(const Node& fallible, NodeId block_start, bool is_in_loop) {
    const SiteErrors& site = sites_[fallible.number];
    const NodeId result = fallible.args[0];
    const bool may_be_skipped = fallible.is_strict && !demand_.ComputesAll(result);
    const bool may_use_status = coverage_ == Coverage::kWhatStatusMisses && site.rule <= ErrorRule::kOnlyPoles &&
                                !MayBeFolded(result) && !may_be_skipped;
    // LLVM would sink a scalar into the path that uses it, but a watch pins it. In a loop, that is the cheaper way.
    const bool is_held_by_watch = is_in_loop && graph()[result].rank() == 0 && demand_.ComputesAny(result);
    if (IsConstant(graph(), result) || (may_be_skipped && !is_held_by_watch)) return true;
    // An unread result is computed only for its errors, unless other work at its site would show them. That is the case
    // for the last iteration of a loop, and where the whole array stands in for the elements that a mask selects.
    if (!demand_.ComputesAny(result)) return !demand_.HasWorkAt(fallible.number);
    // A result from an earlier block may have had its error on a path that does not lead here.
    const bool can_watch = uses_watches_ && result >= block_start;
    const Nodes primitives = can_watch ? PrimitivesOf(graph(), fallible, site) : Nodes();
    for (NodeId id : primitives) {
      if (!may_use_status || HidesErrors(graph()[id])) {
        watches_[id].push_back(fallible.number);
      } else {
        uncovered_.insert(fallible.number);
      }
    }
    if (!primitives.empty() || !may_use_status) return primitives.empty();
    if (uses_watches_) WatchHiddenSteps(fallible);
    uncovered_.insert(fallible.number);
    return false;
  }

  bool MayBeFolded(NodeId id) {
    // A sum or product of more terms is a loop, which LLVM does not unroll to its end.
    constexpr double kMostUnrolledTerms = 256;
    const Node& node = graph()[id];
    const bool is_loop = (HasAxes(node.op) || IsProduct(node.op)) &&
                         TypicalElements(graph(), graph()[node.args[0]]) > kMostUnrolledTerms;
    return !demand_.IsOpaque(id) && !is_loop;
  }

  // One step of a longer formula may have an error that the whole formula does not, so its watch names no site.
  void WatchHiddenSteps(const Node& fallible) {
    std::vector<NodeId> steps = {fallible.args[0]};
    for (size_t i = 0; i < steps.size(); ++i) {
      const Node& step = graph()[steps[i]];
      if (!IsElementwise(step.op) || std::count(fallible.args.begin() + 1, fallible.args.end(), steps[i]) != 0)
        continue;
      if (HidesErrors(step)) watches_.try_emplace(steps[i]);
      for (NodeId arg : step.args) {
        if (std::ranges::count(steps, arg) == 0) steps.push_back(arg);
      }
    }
  }

  void AttachWatches() {
    const int table = static_cast<int>(graph().symbol_hints.size());
    std::map<std::vector<int>, int> rows;
    for (auto& [id, sites] : watches_) {
      std::ranges::sort(sites);
      sites.erase(std::unique(sites.begin(), sites.end()), sites.end());
      const auto [row, is_new] = rows.try_emplace(sites, rows.size());
      graph().nodes[id].watch = {table, row->second};
      if (!is_new) continue;
      for (FloatError error : kFloatErrors) watched_.flags.push_back({sites, error});
    }
    watched_.first_output_flag = watched_.flags.size();
    watched_.has_watches = !watches_.empty();
    if (!watched_.has_watches) return;
    graph().symbol_names.push_back(absl::StrCat("s", table));
    graph().symbol_hints.push_back(0);
  }

  void WriteOutConditions() {
    if (std::ranges::count(graph().nodes, Op::kFallible, &Node::op) == 0) return;
    // A reduction's condition waits for the next effect, so that it does not come between two passes over one row.
    std::vector<Node> waiting;
    // The rests wait too, so that they do not come between an array and its readers.
    std::vector<Value> waiting_rests;
    graph().nodes.push_back({.op = Op::kJump});  // This sentinel flushes what is still waiting at the end.
    const NodeId count = graph().size();
    NodeId next_id = 0;
    Rewrite(graph(), [&](Builder& builder, const Node& node) -> std::optional<Value> {
      if (IsEffect(node.op) && node.op != Op::kStore && node.op != Op::kFallible) {
        for (const Node& fallible : std::exchange(waiting, {})) WriteOutCondition(builder, fallible);
      }
      if (IsEffect(node.op) && node.op != Op::kFallible) {
        for (const Value& part : std::exchange(waiting_rests, {})) Compute(part);
      }
      const auto rest = rests_.find(next_id++);
      const bool is_last = next_id == count;
      if (rest != rests_.end()) {
        for (const Box& box : rest->second)
          waiting_rests.push_back(View(Value(builder, node.args[0]), box.extents, box.map()));
      } else if (node.op == Op::kFallible && builder.graph()[node.args[1]].op == Op::kMax) {
        waiting.push_back(node);
      } else if (node.op == Op::kFallible) {
        WriteOutCondition(builder, node);
      }
      return node.op == Op::kFallible || is_last ? std::optional(builder.Constant(DType::kBool, {})) : std::nullopt;
    });
    graph().outputs.insert(graph().outputs.end(), flag_outputs_.begin(), flag_outputs_.end());
  }

  void WriteOutCondition(Builder& builder, const Node& fallible) {
    const SiteErrors& site = sites_[fallible.number];
    const Value result(builder, fallible.args[0]);
    std::vector<Value> operands;
    for (NodeId arg : absl::MakeConstSpan(fallible.args).subspan(1)) operands.emplace_back(builder, arg);
    for (FloatError error : kFloatErrors) {
      const std::optional<Value> condition =
          (site.possible & BitOf(error)) != 0 ? ErrorCondition(site.rule, error, result, operands) : std::nullopt;
      if (!condition || condition->AsConstant() == Scalar()) continue;
      SetFlagIf(*condition, {fallible.number}, error);
    }
  }

  // Forces `x` to be computed, so that the status flags and watches cover it. Any test that LLVM cannot fold will do.
  void Compute(Value x) {
    constexpr double kUnlikelyNumber = 0.123456789;
    SetFlagIf(x == kUnlikelyNumber, {}, FloatError::kInvalid);
  }

  void SetFlagIf(Value condition, std::vector<int> sites, FloatError error) {
    Builder& builder = condition.builder();
    const auto [known, is_new] = flag_allocs_.try_emplace({sites, error});
    if (is_new) {
      flag_outputs_.push_back(known->second = builder.Alloc(DType::kBool, {}, {}).id());
      watched_.flags.push_back({std::move(sites), error});
    }
    const Value flag(builder, known->second);
    const Value any = condition.rank() == 0 ? condition : Reduce(Op::kMax, condition, AllAxes(condition.rank()));
    Store(flag, {}, Load(flag, {}, {}) | any);
  }

  absl::Span<const SiteErrors> sites_;
  Coverage coverage_;
  bool uses_watches_;
  Demand demand_;
  WatchedGraph watched_;
  std::set<int> uncovered_;
  std::map<NodeId, std::vector<int>> watches_;  // This maps each watched node to the sites that it reports for.
  // This maps a `fallible` node to the boxes of its elements that nothing reads. Only those boxes need be computed for
  // their warnings, since the graph computes the other elements anyway.
  std::map<NodeId, std::vector<Box>> rests_;
  std::map<std::pair<std::vector<int>, FloatError>, NodeId> flag_allocs_;
  std::vector<NodeId> flag_outputs_;
};

}  // namespace

WatchedGraph WatchErrors(Graph graph, absl::Span<const SiteErrors> sites, Coverage coverage, bool uses_watches) {
  return Watcher(std::move(graph), sites, coverage, uses_watches).Run();
}

double CyclesToWatch(const Graph& graph) {
  const auto elements = [&](const Node& node) { return TypicalElements(graph, node); };
  const Loops loops(graph.nodes);
  double total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kFallible) continue;
    const Node& result = graph[graph[id].args[0]];
    const bool is_primitive = !PrimitivesOf(graph, graph[id], {ErrorRule::kNoPole, kAllFloatErrors}).empty();
    double cycles = result.rank() == 0
                        ? kCyclesPerWatchedScalar
                        : elements(result) * (is_primitive ? kCyclesPerWatchedElement : kCyclesPerTestedElement);
    // For a reduction or product, the operand is the maximum magnitude of its terms, which takes an extra pass.
    for (NodeId arg : is_primitive ? Nodes() : Nodes(graph[id].args.begin() + 1, graph[id].args.end())) {
      const Node& summary = graph[graph[arg].op == Op::kView ? graph[arg].args[0] : arg];
      if (summary.op == Op::kMax || summary.op == Op::kCumMax)
        cycles += elements(graph[summary.args[0]]) * kCyclesPerTestedElement;
    }
    total += cycles * TypicalTurns(graph, loops, id);
  }
  return total;
}

UnreadWork FindUnreadWork(const Graph& graph) {
  const Demand demand(graph, false);
  const Loops loops(graph.nodes);
  UnreadWork work;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op != Op::kFallible || !node.is_strict || demand.ComputesAll(node.args[0])) continue;
    if (graph[node.args[0]].rank() > 0 ? demand.ComputesAny(node.args[0])
                                       : demand.HasWorkAt(node.number) && loops.Start(id) == id) {
      work.partly_read.push_back(id);
      work.partly_read_elements += TypicalElements(graph, graph[node.args[0]]) * TypicalTurns(graph, loops, id);
    } else if (demand.HasWorkAt(node.number)) {
      work.redundant.push_back(id);
    }
  }
  return work;
}

bool ForgetErrors(Graph& graph) {
  bool changed = false;
  for (Node& node : graph.nodes) {
    if (node.op != Op::kFallible) continue;
    node = {.op = Op::kConstant};
    changed = true;
  }
  return changed;
}

}  // namespace suture
