// Copies of the inputs that a graph overwrites, so that it can be run again or undone.
#pragma once

#include <memory>
#include <optional>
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
int64_t BytesToSave(const ArrayRef& input);

// A copy of some elements, at the same distances from each other.
class SavedArray {
 public:
  // Without `has_contents`, it only makes room.
  explicit SavedArray(ArrayRef original, bool has_contents = true);

  // The address of the first element, or null if there was no memory.
  void* data() const { return data_; }
  // Throws PythonError.
  void Restore() const;

 private:
  ArrayRef original_;
  std::unique_ptr<Scratch> memory_;
  void* data_ = nullptr;
};

ArrayRef RefOfInput(const Graph& graph, int index, void* data, SymbolValues symbols);

// Copies the elements of the inputs that a run may store to, or gives nothing if there is no memory.
std::optional<std::vector<SavedArray>> SaveStoredElements(const Graph& graph, absl::Span<void* const> addresses,
                                                          SymbolValues symbols);

}  // namespace suture
