// Copies of the inputs that a graph overwrites, so that it can be run again or undone.
#pragma once

#include <memory>
#include <vector>

#include "frontend/dispatch/graph_code.h"
#include "runtime/scratch.h"

namespace suture {

struct WrittenInput {
  int index;
  bool is_read;  // Otherwise its old contents matter only if they are to be put back.
};
std::vector<WrittenInput> FindWrittenInputs(const Graph& graph);

// The memory that a copy of an input takes, with the gaps between its elements.
int64_t BytesToSave(const Node& input, SymbolValues symbols);

class SavedInputs {
 public:
  // False if there is no memory. Without `has_contents`, it only makes room.
  bool Save(const Graph& graph, int index, void* data, SymbolValues symbols, bool has_contents = true);
  bool Has(int index) const;
  // Makes `addresses` point to the copies.
  void Substitute(Addresses& addresses) const;
  // Throws PythonError.
  void Restore() const;

 private:
  struct Copy {
    int index;
    ArrayRef original;
    std::unique_ptr<Scratch> memory;
    void* data;
  };
  std::vector<Copy> copies_;
};

}  // namespace suture
