// Rectangular parts of an array, whose sizes may be symbolic.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/graph.h"

namespace suture {

struct Box {
  Shape start;
  Shape extents;

  // From its indices to those of the array.
  IndexMap map() const;
  // The same elements, counted from `to` rather than from `from`.
  Box Moved(const Shape& from, const Shape& to) const;
};

// What is known of the boxes of one graph. A fact holds for all the sizes that its guards allow.
class Boxes {
 public:
  explicit Boxes(const Graph& graph);

  int64_t Hint(const SymInt& size) const { return size.Evaluate(hints_); }
  bool IsAtMost(const SymInt& a, const SymInt& b) const;
  bool IsWithin(const Box& box, const Shape& whole) const;
  bool MayOverlap(const Box& box, const Shape& whole) const;

  Axes MemoryOrder(const Node& alloc) const;
  // What a load or store touches of its alloc, if that is a box with elements.
  std::optional<Box> BoxOf(const Node& access, const Node& alloc) const;

 private:
  std::vector<int64_t> hints_;
  std::vector<Range> ranges_;
};

}  // namespace suture
