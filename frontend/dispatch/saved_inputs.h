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
  // This is the copy as an array.
  ArrayRef ref() const { return {original_.dtype, data_, original_.shape, original_.strides}; }
  // Throws PythonError.
  void Restore() const;
  // Puts back only the elements in which `changed`, a copy of `ref()`, has come to differ.
  void RestoreChanged(const SavedArray& changed) const;

 private:
  ArrayRef original_;
  std::unique_ptr<Scratch> memory_;
  void* data_ = nullptr;
};

ArrayRef RefOfInput(const Graph& graph, int index, void* data, SymbolValues symbols);

struct StoredElements {
  std::vector<SavedArray> arrays;
  // Only a run can tell which elements it stores to, so `arrays` has the whole of each written input, in order.
  bool are_whole_inputs;
};
// Copies the elements that a run may store to. It gives nothing if those copies could not undo the run.
std::optional<StoredElements> SaveStoredElements(const Graph& graph, absl::Span<void* const> addresses,
                                                 SymbolValues symbols);

}  // namespace suture
