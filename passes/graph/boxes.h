// Analyses *boxes*: rectangular parts of an array, whose bounds may be symbolic.
//
//   %a: f32[8, n] = alloc
//   store %a, %x at(n*i0 + i1 + 2*n)    =>    the box starts at [2, 0], and has the extents of %x
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/graph.h"

namespace suture {

struct Box {
  Shape start;
  Shape extents;

  // Returns the map from the box's indices to the array's.
  IndexMap map() const;
  // Returns the same elements, with `start` relative to the origin `to` instead of the origin `from`.
  Box Moved(const Shape& from, const Shape& to) const;
};

// A BoxAnalysis answers questions about the boxes of one graph. IsAtMost and IsWithin return true, and MayOverlap
// false, only if that holds for all the sizes that the guards allow.
class BoxAnalysis {
 public:
  explicit BoxAnalysis(const Graph& graph);

  int64_t Hint(const SymInt& size) const { return size.Evaluate(hints_); }
  bool IsAtMost(const SymInt& a, const SymInt& b) const;
  bool IsWithin(const Box& box, const Shape& whole) const;
  bool MayOverlap(const Box& box, const Shape& whole) const;

  Axes MemoryOrder(const Node& alloc) const;
  // Returns the part of `alloc` that a load or store accesses, or nullopt unless it is provably a non-empty box.
  std::optional<Box> BoxOf(const Node& access, const Node& alloc) const;

 private:
  std::vector<int64_t> hints_;
  std::vector<Range> ranges_;
};

}  // namespace suture
