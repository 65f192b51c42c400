// Traces NumPy's advanced indexing, which is indexing by arrays of integers and by boolean masks.
#pragma once

#include <optional>

#include "frontend/ops/numpy/operand.h"
#include "frontend/ops/picks.h"

namespace suture::numpy {

// An AdvancedIndex is a subscript whose integers, slices and new axes have already been applied to `view`.
struct AdvancedIndex {
  Operand view;              // The axes that the arrays index come first.
  Operands indices;          // A mask has at least one axis, and indexes as many axes as it has.
  int place = 0;             // The broadcast axes of the indices start at this axis of the result.
  bool is_one_mask = false;  // The whole subscript is a mask with all the axes of the array.
};

// Converts an array, a sequence or a range to an array of integers or bools. An empty sequence counts as integers.
Operand ToIndexArray(Trace& trace, Object* object);
// Adds a bounds check, which takes a side exit unless all the indices are in range.
IndexArray CheckedIndex(Trace& trace, Value index, const SymInt& extent);

// Broadcasts the indices together, and checks their bounds.
Picks ToPicks(Trace& trace, const AdvancedIndex& index);
// Returns the loop order in which NumPy visits the indices, which matters if an index is repeated.
Axes VisitingOrder(Trace& trace, const AdvancedIndex& index, const Picks& picks, const std::optional<Operand>& source);
// Broadcasts an assigned value to the shape of the result, then permutes its axes to match `picks`.
Value AlignWithPicks(Trace& trace, const AdvancedIndex& index, const Picks& picks, Value value);
// Calls Scatter, but declines a target whose elements may alias each other.
void WritePicks(Trace& trace, const Picks& picks, const Axes& order, Value values, Combine combine = Overwrite);

Operand ReadAdvanced(Trace& trace, const AdvancedIndex& index);
void WriteAdvanced(Trace& trace, const AdvancedIndex& index, Object* value);

// Drops leading axes of extent 1 down to `rank`, since NumPy lets an assigned array have more of them than its target.
Operand WithoutExcessAxes(const Operand& source, int rank);
bool SameElements(const Array& a, const Array& b);

}  // namespace suture::numpy
