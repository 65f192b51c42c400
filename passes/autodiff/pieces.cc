#include "passes/autodiff/pieces.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace suture {
namespace {

// A segment must be large, since a node of autograd costs microseconds, and every value that crosses a cut is stored.
constexpr int64_t kLeastSegmentBytes = 1 << 20;
constexpr int64_t kMostSegments = 32;
constexpr int64_t kSegmentBytesPerCrossingByte = 8;
constexpr int64_t kSegmentBytesPerLoneCrossingByte = 1;

}  // namespace

GradientFlow::GradientFlow(const Dataflow& flow, absl::Span<const NodeId> inputs, absl::Span<const NodeId> outputs)
    : flow_(flow), graph_(flow.graph()), is_active_(graph_.size()), varies_(graph_.size()) {
  for (NodeId id : inputs) is_active_[id] = varies_[id] = true;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    for (NodeId operand : DifferentiableOperands(id)) {
      is_active_[id] = is_active_[id] || is_active_[operand];
      varies_[id] = varies_[id] || varies_[operand];
    }
    if (node.op == Op::kHold || node.op == Op::kDerive) varies_[id] = varies_[id] || varies_[node.args[0]];
  }
  Cut(outputs);
}

NodeIds GradientFlow::DifferentiableOperands(NodeId id) const {
  const Node& node = graph_[id];
  if (!IsFloat(node.dtype) || node.op == Op::kDetach || node.op == Op::kHold) return {};
  if (IsEffect(node.op) && (node.op != Op::kStore || graph_[node.args[0]].op == Op::kInput)) return {};
  return node.op == Op::kDerive ? NodeIds(node.args.begin() + 1, node.args.end()) : flow_.OperandsOf(id);
}

NodeIds GradientFlow::SourcesOf(NodeId id) const {
  NodeIds sources;
  for (NodeId operand : DifferentiableOperands(id)) {
    if (is_active_[operand] && std::ranges::count(sources, operand) == 0) sources.push_back(operand);
  }
  return sources;
}

std::vector<int> GradientFlow::FindReachedOutputs(absl::Span<const NodeId> outputs,
                                                  std::vector<std::vector<NodeId>>& sets) const {
  std::vector<int> reach(graph_.size(), -1);
  std::vector<bool> is_output(graph_.size());
  absl::flat_hash_map<std::vector<NodeId>, int> numbers;
  const auto number_of = [&](const std::vector<NodeId>& set) {
    const auto [known, added] = numbers.try_emplace(set, sets.size());
    if (added) sets.push_back(set);
    return known->second;
  };
  for (NodeId id : outputs) {
    if (graph_[id].op == Op::kInput || is_output[id]) throw std::logic_error("two tensors have one history");
    is_output[id] = true;
    if (is_active_[id]) reach[id] = number_of({id});
  }
  for (NodeId id = graph_.size() - 1; id >= 0; --id) {
    for (NodeId source : reach[id] >= 0 ? SourcesOf(id) : NodeIds()) {
      if (is_output[source] || graph_[source].op == Op::kInput || reach[source] == reach[id]) continue;
      std::vector<NodeId> both;
      std::ranges::set_union(sets[reach[id]], sets[reach[source] < 0 ? reach[id] : reach[source]],
                             std::back_inserter(both));
      reach[source] = number_of(both);
    }
  }
  return reach;
}

// A segment ends only where a gradient is stored anyway: at the result of a matrix product, or at a result that feeds a
// product or has several users.
std::vector<int> GradientFlow::FindSegments(const std::vector<NodeId>& nodes) const {
  std::vector<NodeId> last_use(graph_.size(), -1);
  std::vector<int> users(graph_.size());
  std::vector<bool> feeds_product(graph_.size());
  std::vector<int64_t> weights(graph_.size());  // A weight estimates the bytes that the backward pass holds for a node.
  int64_t total = 0;
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    const Op op = graph_[*id].op;
    if (IsProduct(op)) weights[*id] = flow_.TypicalBytes(*id);
    for (NodeId source : SourcesOf(*id)) {
      if (last_use[source] < 0 && graph_[source].op == Op::kInput) weights[*id] += flow_.TypicalBytes(source);
      last_use[source] = std::max(last_use[source], *id);
      users[source] += op != Op::kDerive ? 1 : 0;
      feeds_product[source] = feeds_product[source] || IsProduct(op) || (OnlyMoves(op) && feeds_product[*id]);
    }
    total += weights[*id];
  }
  const int64_t least = std::max(kLeastSegmentBytes, total / kMostSegments);
  std::vector<int> segments(graph_.size());
  std::vector<bool> is_of_product(graph_.size());
  int segment = 0;
  int live_count = 0;
  int64_t live_bytes = 0;
  int64_t weight = 0;
  for (NodeId id : nodes) {
    segments[id] = segment;
    weight += weights[id];
    total -= weights[id];
    for (NodeId source : SourcesOf(id)) {
      if (last_use[source] == id && graph_[source].op != Op::kInput)
        --live_count, live_bytes -= flow_.TypicalBytes(source);
    }
    if (last_use[id] >= 0) ++live_count, live_bytes += flow_.TypicalBytes(id);
    const Node& node = graph_[id];
    const bool passes_on = OnlyMoves(node.op) || node.op == Op::kDerive;
    is_of_product[id] =
        IsProduct(node.op) ||
        (passes_on && std::ranges::any_of(SourcesOf(id), [&](NodeId source) { return is_of_product[source]; }));
    const bool meets_product = feeds_product[id] || is_of_product[id];
    const bool is_boundary = node.op == Op::kDerive && (meets_product || users[id] > 1);
    const int64_t ratio =
        live_count == 1 && meets_product ? kSegmentBytesPerLoneCrossingByte : kSegmentBytesPerCrossingByte;
    if (is_boundary && std::min(weight, total) >= least && weight >= live_bytes * ratio) ++segment, weight = 0;
  }
  return segments;
}

void GradientFlow::Cut(absl::Span<const NodeId> outputs) {
  std::vector<std::vector<NodeId>> sets;
  const std::vector<int> reach = FindReachedOutputs(outputs, sets);
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (reach[id] < 0) continue;
    if (!flow_.IsSteady(id)) throw std::logic_error("a gradient would pass through control flow");
    nodes.push_back(id);
  }
  const std::vector<int> segments = FindSegments(nodes);
  // Sorting by this key gives a topological order: a node reaches all the outputs that its users reach, unless it is an
  // output itself, and then it precedes those.
  const auto key_of = [&](NodeId id) {
    return std::tuple(segments[id], sets[reach[id]][0], -std::ssize(sets[reach[id]]), reach[id]);
  };
  std::map<decltype(key_of(0)), Piece> by_key;
  absl::flat_hash_set<NodeId> results(outputs.begin(), outputs.end());
  for (NodeId id : nodes) {
    Piece& piece = by_key[key_of(id)];
    piece.nodes.push_back(id);
    for (NodeId source : SourcesOf(id)) {
      if (graph_[source].op != Op::kInput && key_of(source) == key_of(id)) continue;
      piece.sources.push_back(source);
      results.insert(source);
    }
  }
  for (auto& [key, piece] : by_key) {
    std::ranges::sort(piece.sources);
    piece.sources.erase(std::ranges::unique(piece.sources).begin(), piece.sources.end());
    std::ranges::copy_if(piece.nodes, std::back_inserter(piece.results),
                         [&](NodeId id) { return results.contains(id); });
    pieces_.push_back(std::move(piece));
  }
}

}  // namespace suture
