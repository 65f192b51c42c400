// Builds the growable memory in which a packed container keeps its items.
//
// All of a container's state is in memory, so that paths which change it differently can still be joined.
#pragma once

#include <vector>

#include "frontend/ops/loops.h"
#include "frontend/tracer/packed/item_layout.h"

namespace suture {

inline Value IntegerLike(Value any, int64_t number) { return any.builder().Index({}, {{}, number}); }
inline Value NewGrowable(Builder& builder, DType dtype) { return builder.Alloc(dtype, {kGrowableExtent}, {1}); }
// Binds a position or a count that is known not to be negative, so that it can be part of an address or a shape.
SymInt BindNatural(Trace& trace, Value number, int64_t typical = 256);

// Columns hold items of one layout, each in a row. Nothing here checks a position.
class Columns {
 public:
  Columns() = default;
  Columns(Trace& trace, ItemLayout layout);

  const ItemLayout& layout() const { return layout_; }
  const std::vector<Value>& memory() const { return memory_; }

  void Reserve(Value count) const;
  Row Read(Value position) const;
  // Returns a vector for each column.
  Row Read(Value first, const SymInt& count) const;
  // The values of the row may be such vectors.
  void Write(Value first, const Row& row) const;

 private:
  Trace* trace_ = nullptr;
  ItemLayout layout_;
  std::vector<Value> memory_;
};

}  // namespace suture
