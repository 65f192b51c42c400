// Packs an operand that a task reads many times with a poor stride, so that the innermost loop reads it contiguously.
//
//   for i, j: d[i, j] = x[i] - y[3*j]    =>    for j:    t[j] = y[3*j]
//                                              for i, j: d[i, j] = x[i] - t[j]
//
// A short operand that is broadcast along the next axis is packed in repeated form, so that the two loops can collapse
// into one. Later tasks reuse a packed copy.
#pragma once

#include <vector>

#include "passes/fusion/task.h"

namespace suture {

class Packer {
 public:
  Packer(std::vector<Buffer>& buffers, SymbolValues hints) : buffers_(buffers), hints_(hints) {}

  // Redirects the loads of `task` to packed copies. Returns the tasks that make them, which must run first.
  std::vector<Task> Pack(Task& task);
  // Stops reusing the earlier copies. Call it when memory may have changed, or when a new basic block begins.
  void Forget() { copies_.clear(); }

 private:
  struct Copy {
    Shape shape;
    Instruction source;
    int buffer;
  };

  std::vector<Buffer>& buffers_;
  SymbolValues hints_;
  std::vector<Copy> copies_;
};

}  // namespace suture
