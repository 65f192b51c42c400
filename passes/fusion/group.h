// A group is a set of tasks that are fused into one kernel.
//
// A group runs in phases. Even phases run once per row, that is, per index of the axes that are not reduced. Odd phases
// loop over the reduced axes. So a softmax is one group with three loops over each row.
#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/task.h"

namespace suture {

class Group {
 public:
  explicit Group(Task task);
  // Makes a group for a step that is not a kernel. It takes no tasks, but keeps its order among them.
  explicit Group(Stage step);

  // Adds `task` and returns true, if it shares data with this group and can run inside the same loops.
  bool TryMerge(const Task& task, const Aliasing& aliasing, SymbolValues hints);
  bool MustPrecede(const Task& task, const Aliasing& aliasing) const;

  struct Member {
    int phase;  // All instructions run in this phase, except that a reduction is stored in the next.
    std::vector<Instruction> instructions;
    SymInt split_stride;
  };
  struct PlacedAccess {
    int phase;
    Instruction instruction;
  };

  const Shape& shape() const { return shape_; }
  const Axes& reduced() const { return reduced_; }
  const std::optional<Split>& split() const { return split_; }
  // Returns whether a strict sum over several axes forbids reordering the loops to suit the layout in memory.
  bool fixes_order() const { return fixes_order_; }
  const std::vector<Member>& members() const { return members_; }
  const std::vector<PlacedAccess>& accesses() const { return accesses_; }
  const std::optional<Stage>& step() const { return step_; }

 private:
  void Add(Member member);

  bool fixes_order_ = false;
  Shape shape_;
  Axes reduced_;
  std::optional<Split> split_;
  std::vector<Member> members_;
  std::vector<PlacedAccess> accesses_;
  size_t size_ = 0;
  std::optional<Stage> step_;
};

// Puts `task` into the latest group that it can join, or into one of its own.
void AssignToGroup(Task task, std::vector<Group>& groups, const Aliasing& aliasing, SymbolValues hints);

}  // namespace suture
