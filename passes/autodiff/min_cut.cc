#include "passes/autodiff/min_cut.h"

#include <algorithm>
#include <stdexcept>

namespace suture {

void MinCut::AddEdge(int from, int to, int64_t capacity) {
  edges_of_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, capacity});
  edges_of_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

// Measures distances in the residual graph. A vertex that cannot reach the sink gets -1.
std::vector<int> MinCut::DistancesToSink() const {
  std::vector<int> distances(edges_of_.size(), -1);
  distances[kSink] = 0;
  std::vector<int> queue = {kSink};
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const int edge : edges_of_[queue[i]]) {
      const int from = edges_[edge].to;
      if (edges_[edge ^ 1].room == 0 || distances[from] >= 0) continue;
      distances[from] = distances[queue[i]] + 1;
      queue.push_back(from);
    }
  }
  return distances;
}

// Finds a blocking flow along the shortest paths. A path may be as long as the graph, so this does not recurse.
void MinCut::Saturate(const std::vector<int>& distances) {
  std::vector<size_t> tried(edges_of_.size());
  std::vector<int> path;
  for (;;) {
    const int at = path.empty() ? kSource : edges_[path.back()].to;
    if (at == kSink) {
      const auto tightest = std::ranges::min_element(path, {}, [&](int edge) { return edges_[edge].room; });
      const int64_t flow = edges_[*tightest].room;
      if (flow > kInfinite / 2) throw std::logic_error("a value can be neither saved nor computed again");
      for (const int edge : path) {
        edges_[edge].room -= flow;
        edges_[edge ^ 1].room += flow;
      }
      path.erase(tightest, path.end());
    } else if (tried[at] < edges_of_[at].size()) {
      const int edge = edges_of_[at][tried[at]];
      const int to = edges_[edge].to;
      const bool leads_on =
          edges_[edge].room > 0 && distances[to] == distances[at] - 1 && tried[to] < edges_of_[to].size();
      if (leads_on) {
        path.push_back(edge);
      } else {
        ++tried[at];
      }
    } else if (!path.empty()) {
      path.pop_back();
    } else {
      return;
    }
  }
}

std::vector<bool> MinCut::Solve() {
  std::vector<int> distances = DistancesToSink();
  for (; distances[kSource] >= 0; distances = DistancesToSink()) Saturate(distances);
  std::vector<bool> reaches_sink;
  for (const int distance : distances) reaches_sink.push_back(distance >= 0);
  return reaches_sink;
}

}  // namespace suture
