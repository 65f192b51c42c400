// Holds the derivative rules (vector-Jacobian products) of the arithmetic primitives. Where a derivative is undefined,
// the rules make the same choice as PyTorch.
#pragma once

#include "ir/graph/builder.h"

namespace suture {

// A RuleContext is a rule's view of one node of the forward pass. A value that the rule asks for must be saved or
// recomputed, so it should ask only for those that it uses.
class RuleContext {
 public:
  virtual ~RuleContext() = default;

  virtual const Node& node() const = 0;
  virtual const Node& operand_node(int position) const = 0;
  virtual Value Operand(int position) = 0;
  virtual Value Result() = 0;
  virtual bool Wants(int position) const = 0;
  // Returns whether an operand is column-major in memory, in which case its gradient should be too.
  virtual bool IsColumnMajor(int position) const = 0;
  // Adds to an operand's adjoint. `gradient` must have the operand's shape, unless that has rank 0: then it is summed.
  virtual void Give(int position, Value gradient) = 0;
  virtual void GiveZero(int position) = 0;
};

// The node must be elementwise, a reduction, a `cumsum` or a product. Throws std::logic_error if it has no rule.
void ApplyRule(RuleContext& context, Value gradient);

}  // namespace suture
