// How each primitive that computes passes a gradient on to its operands. Where a derivative is not defined, PyTorch's
// choice is followed.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// One node of the forward pass, as the backward pass sees it. Asking for a value makes it needed.
class Local {
 public:
  virtual ~Local() = default;

  virtual const Node& node() const = 0;
  virtual const Node& operand_node(int position) const = 0;
  virtual Value Operand(int position) = 0;
  virtual Value Result() = 0;
  virtual bool Wants(int position) const = 0;
  // Whether the columns of an operand lie together in memory, as they then should in its gradient.
  virtual bool IsColumnMajor(int position) const = 0;
  // `gradient` has the operand's shape, or else the operand has rank 0 and it is summed.
  virtual void Give(int position, Value gradient) = 0;
  virtual void GiveZero(int position) = 0;
};

// For an elementwise node, a reduction or a product. Throws std::logic_error if it has no rule.
void ApplyRule(Local& local, Value gradient);

}  // namespace suture
