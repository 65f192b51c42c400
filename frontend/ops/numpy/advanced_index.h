// Indexing by arrays of integers and by boolean masks.
#pragma once

#include <optional>

#include "frontend/ops/numpy/operand.h"
#include "frontend/ops/picks.h"

namespace suture::numpy {

// A subscript whose integers, slices and new axes have been applied.
struct AdvancedIndex {
  Operand view;              // The axes that the arrays index come first.
  Operands indices;          // A mask takes as many axes as it has, and has at least one.
  int place = 0;             // Of the axes that they broadcast to, among those of the result.
  bool is_one_mask = false;  // The whole subscript is a mask with all the axes of the array.
};

// An array, a sequence or a range, as an array of integers or bools. An empty sequence counts as integers.
Operand ToIndexArray(Trace& trace, Object* object);
// Leaves the region unless all are in range.
IndexArray CheckedIndex(Trace& trace, Value index, const SymInt& extent);

// Checks the indices.
Picks ToPicks(Trace& trace, const AdvancedIndex& index);
// The order in which NumPy visits the picks, which shows if one is repeated.
Axes VisitingOrder(Trace& trace, const AdvancedIndex& index, const Picks& picks, const std::optional<Operand>& source);
// Stretches what is assigned to the shape of the result, then moves its axes to where `picks` have them.
Value AlignWithPicks(Trace& trace, const AdvancedIndex& index, const Picks& picks, Value value);
// Scatter, for a target of NumPy's.
void WritePicks(Trace& trace, const Picks& picks, const Axes& order, Value values, Combine combine = Overwrite);

Operand ReadAdvanced(Trace& trace, const AdvancedIndex& index);
void WriteAdvanced(Trace& trace, const AdvancedIndex& index, Object* value);

// An array that is assigned may have more axes than its target, if they lead and have extent 1.
Operand WithoutExcessAxes(const Operand& source, int rank);
bool SameElements(const Array& a, const Array& b);

}  // namespace suture::numpy
