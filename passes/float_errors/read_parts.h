// Tracks the boxes of each array that its users are certain to read. The caller visits the nodes from last to first.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/graph/graph.h"
#include "passes/graph/boxes.h"

namespace suture {

class ReadParts {
 public:
  explicit ReadParts(const Graph& graph) : graph_(graph), boxes_(graph) {}

  // Records what `user` reads of `arg`. Call it after all the users of `user` have been recorded.
  void PassOn(NodeId user, bool is_user_whole, NodeId arg);

  // Returns whether the recorded boxes cover the array, as `y[1:]` and `y[:-1]` do, or the elements of
  // `x, y, z = state`.
  bool CoverAllOf(NodeId id) const;
  // Returns boxes that cover all the elements that may be unread. If a slice is read and the border around it has a
  // constant width, they are that border. Otherwise the result is one box, which is the whole array.
  std::vector<Box> RestOf(NodeId id) const;

 private:
  void Add(NodeId id, Box box);
  std::optional<Box> UnionOf(const Box& a, const Box& b) const;
  std::optional<std::vector<Box>> BorderAround(const Box& part, const Shape& whole) const;

  const Graph& graph_;
  BoxAnalysis boxes_;
  absl::flat_hash_map<NodeId, std::vector<Box>> parts_;
};

}  // namespace suture
