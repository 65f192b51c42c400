#include "ir/graph/control_flow.h"

#include <algorithm>
#include <set>

namespace suture {

Loops::Loops(const std::vector<Node>& nodes) {
  for (int at = 0; at < std::ssize(nodes); ++at) {
    if (nodes[at].op == Op::kLoop) AddHeader(at, nodes[at].number);
    if (IsJump(nodes[at].op)) AddJump(at, nodes[at].number);
  }
}

void Loops::AddHeader(int at, int label) {
  by_label_[label] = loops_.size();
  loops_.push_back({at, at});
}

void Loops::AddJump(int at, int label) {
  if (const auto loop = by_label_.find(label); loop != by_label_.end()) loops_[loop->second].last = at;
}

int Loops::Lifetime(int made, int used) const {
  for (const Loop& loop : loops_) {
    if (loop.first > used) break;
    if (loop.first > made) used = std::max(used, loop.last);
  }
  return used;
}

int Loops::Start(int at) const {
  for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
    if (loop->first < at && at <= loop->last) at = loop->first;
  }
  return at;
}

std::vector<NodeId> LastUses(const Graph& graph) {
  std::vector<NodeId> last_use(graph.size(), -1);
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (NodeId arg : graph[id].args) last_use[arg] = id;
  }
  const Loops loops(graph.nodes);
  for (NodeId id = 0; id < graph.size(); ++id)
    last_use[id] = loops.Lifetime(graph[id].op == Op::kInput ? -1 : id, last_use[id]);
  for (NodeId id : graph.outputs) last_use[id] = graph.size();
  return last_use;
}

void ForEachSymbol(const Node& node, absl::FunctionRef<void(int)> visit) {
  for (const SymInt& extent : node.shape) extent.ForEachSymbol(visit);
  for (const Affine& index : node.index) {
    index.offset.ForEachSymbol(visit);
    for (const SymInt& stride : index.strides) stride.ForEachSymbol(visit);
  }
}

BoundSymbols::BoundSymbols(const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    if (node.op == Op::kBind) Add(node.number);
  }
}

void BoundSymbols::Add(int symbol) {
  if (symbol >= std::ssize(is_bound_)) is_bound_.resize(symbol + 1);
  is_bound_[symbol] = true;
}

bool BoundSymbols::OccurIn(const SymInt& size) const {
  bool occur = false;
  size.ForEachSymbol([&](int symbol) { occur |= Has(symbol); });
  return occur;
}

bool BoundSymbols::OccurIn(const Shape& shape) const {
  return std::ranges::any_of(shape, [this](const SymInt& extent) { return OccurIn(extent); });
}

std::vector<int> FreeSymbols(const Graph& graph) {
  std::set<int> symbols;
  const BoundSymbols bound(graph.nodes);
  for (const Node& node : graph.nodes) {
    ForEachSymbol(node, [&](int symbol) {
      if (!bound.Has(symbol)) symbols.insert(symbol);
    });
  }
  for (NodeId input : graph.inputs) {
    for (const SymInt& extent : graph[input].shape) symbols.erase(extent.AsSymbol().value_or(-1));
  }
  return {symbols.begin(), symbols.end()};
}

}  // namespace suture
