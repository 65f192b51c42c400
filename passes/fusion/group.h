// Tasks that will run as one kernel.
//
// A group runs in phases. Even phases happen once per row, that is, per index of the axes that are not reduced; odd
// phases loop over the reduced axes. So a softmax is one group of three loops over each row.
#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/task.h"

namespace suture {

class Group {
 public:
  explicit Group(Task task);
  // This group holds a step that is no kernel. It takes no tasks, but keeps its place among them.
  explicit Group(Stage step);

  // Adds `task` if it shares data with this group and can run inside the same loops.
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
  // A strict sum over several axes takes them in their own order, whatever order they have in memory.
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
void Place(Task task, std::vector<Group>& groups, const Aliasing& aliasing, SymbolValues hints);

}  // namespace suture
