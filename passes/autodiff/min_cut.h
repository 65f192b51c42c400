// Finds a minimum cut of a directed graph, by Dinic's algorithm.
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
  // Returns, for each vertex, whether it is on the sink's side. Of all minimum cuts, this has the smallest such side.
  std::vector<bool> Solve();

 private:
  // Edge `i ^ 1` is the reverse of edge `i`, and `room` is its residual capacity.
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
