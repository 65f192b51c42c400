// Copies an operand that a task reads many times into the layout that its fastest loop wants.
#pragma once

#include <vector>

#include "passes/fusion/task.h"

namespace suture {

class Packer {
 public:
  Packer(std::vector<Buffer>& buffers, SymbolValues hints) : buffers_(buffers), hints_(hints) {}

  // Redirects the loads of `task`, and gives the tasks that must run before it.
  std::vector<Task> Pack(Task& task);
  // Call when memory may have changed, or a new block begins.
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
