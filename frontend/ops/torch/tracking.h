// Tracks which tensors need gradients, as autograd would, while one operator is traced.
//
// The graph is differentiated as a whole once the region ends. So tracing only has to mark the results, and to leave to
// PyTorch whatever the reverse-mode pass could not differentiate.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/ops/torch/modes.h"

namespace suture::torch {

class Tracking {
 public:
  Tracking(Trace& trace, bool records) : trace_(trace), records_(records) {}

  void BeginOperator();
  // Registers an operand. Call this before the elements of a tensor are used.
  void Admit(const ArrayValue& tensor);
  // Returns whether the operator has an operand that needs a gradient.
  bool is_on() const { return !tracked_.empty(); }
  // Says that `what` cannot be differentiated, and breaks the graph if an operand needs a gradient.
  void BreakIfTracked(const std::string& what) const;
  // Returns what to write in place of `value`.
  Value BeforeWrite(const ArrayValue& target, Value value);
  void EndOperator(const std::string& name, absl::Span<const ArrayValue> results);
  // Returns the storages whose present contents some operator of this call has computed from.
  const absl::flat_hash_set<const Storage*>& used() const { return used_; }
  // Returns whether autograd would have saved a tensor for some operator of this call.
  bool has_saved() const { return has_saved_; }

 private:
  void AdmitOutside(Storage& storage);
  Value Marked(Value value);
  void NoteSaved(const std::string& name, absl::Span<const ArrayValue> results);

  Trace& trace_;
  bool records_;
  std::vector<Array> tracked_;
  struct Operand {
    const ArrayValue* tensor;  // This only tells operands apart, since it may dangle after Admit.
    const Storage* storage;
    bool is_tracked;
    int rank;
  };
  std::vector<Operand> operands_;
  absl::flat_hash_map<const Storage*, const Storage*>
      widened_from_;  // Decompositions compute on wider copies of 16-bit floats.
  absl::flat_hash_set<const Storage*> used_;
  const Storage* written_ = nullptr;
  const Storage* saved_result_ = nullptr;  // This is the latest operator's result, if autograd saves that.
  bool has_saved_ = false;
  size_t first_storage_ = 0;
  NodeId first_node_ = 0;
};

}  // namespace suture::torch
