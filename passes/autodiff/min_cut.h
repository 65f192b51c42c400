// A minimum cut of a directed graph, by Dinic's algorithm.
#pragma once

#include <cstdint>
#include <vector>

namespace suture {

class MinCut {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  static constexpr int64_t kInfinite = int64_t{1} << 60;

  explicit MinCut(int vertices) : edges_of_(vertices) {}

  void AddEdge(int from, int to, int64_t capacity);
  // Whether each vertex is on the sink's side, which is the smallest that any minimum cut has.
  std::vector<bool> Solve();

 private:
  // Each is next to its reverse.
  struct Edge {
    int to;
    int64_t room;
  };

  std::vector<int> DistancesToSink() const;
  void Saturate(const std::vector<int>& distances);

  std::vector<Edge> edges_;
  std::vector<std::vector<int>> edges_of_;
};

}  // namespace suture
