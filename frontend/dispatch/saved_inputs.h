// Saves the inputs that a graph overwrites, so that a run can be repeated or undone.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "frontend/dispatch/graph_code.h"
#include "runtime/scratch.h"

namespace suture {

struct WrittenInput {
  int index;
  bool is_read;  // If the input is not read, its old contents matter only for undoing the run.
};
std::vector<WrittenInput> FindWrittenInputs(const Graph& graph);

// Returns the size of a copy of an input, including the gaps between its elements.
int64_t BytesToSave(const ArrayRef& input);

// A SavedArray is a copy of an array, with the same strides.
class SavedArray {
 public:
  // Without `has_contents`, this only allocates the memory.
  explicit SavedArray(ArrayRef original, bool has_contents = true);

  // Returns the address of the first element, or null if there was no memory.
  void* data() const { return data_; }
  ArrayRef ref() const { return {original_.dtype, data_, original_.shape, original_.strides}; }
  // Copies the saved elements back. Throws PythonError.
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
  // `arrays` has the whole of each written input, in order, since only a run can tell which elements it stores to.
  bool are_whole_inputs;
};
// Copies the elements that a run may store to. Returns nullopt if such copies could not undo the run.
std::optional<StoredElements> SaveStoredElements(const Graph& graph, absl::Span<void* const> addresses,
                                                 SymbolValues symbols);

}  // namespace suture
