// The gradient of one value or version, as its users add to it.
//
// It stays a value for as long as they each give the whole of it. What comes through a slice, a reshape, a window or a
// gather goes to memory, which is cleared first only if need be.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph/builder.h"
#include "passes/autodiff/footprint.h"

namespace suture {

// What all gradients of one backward graph share.
class BackwardBuilder {
 public:
  using Test = std::function<bool(SymbolValues)>;

  // With `is_portable`, the graph gets no loops: a scatter is a `call` of "scatter_add" on a gradient and indices.
  BackwardBuilder(const Graph& forward, SymbolValues symbols, bool is_portable);

  // Its answer for these sizes. If that is yes, the graph serves only sizes for which it is too.
  bool Assume(Test test);
  void ForEachIndex(const SymInt& count, absl::FunctionRef<void(const SymInt&)> body);
  SymInt Bind(Value integer, int64_t typical);

  Builder builder;
  const bool is_portable;
  std::vector<Test> assumptions;
};

class Adjoint {
 public:
  // Addresses that are given to it follow `strides`, which may leave gaps.
  Adjoint(BackwardBuilder& backward, DType dtype, Shape shape, Strides strides);

  bool is_zero() const { return !dense_ && !memory_ && patches_.empty(); }

  void Add(Value whole);
  // The same for an input that has this layout.
  void Start(Value input);
  // Several elements of `part` may have one address.
  void AddAt(Affine address, Value part);
  // The gradient of a view of this.
  void AddThrough(const IndexMap& map, Value part);
  // The gradient of a gather from this, at `indices`.
  void Scatter(absl::Span<const Value> indices, Value part);

  Value Total();
  Value At(const Footprint& footprint);
  // Hands all but `hole` to the gradient of the version before.
  void PassTo(Adjoint& earlier, const std::optional<Footprint>& hole);
  // An alloc that has the total, with `strides`.
  Value Stored(const Strides& strides);

 private:
  Value NewMemory() const;
  Value Zeros(const Shape& shape) const;
  void Accumulate(const Affine& address, Value part);
  void ApplyPatches();
  // Then all is in memory that this may write.
  void Consolidate();

  BackwardBuilder& backward_;
  DType dtype_;
  Footprint whole_;
  SymInt span_;
  std::optional<Value> dense_;
  std::optional<Value> memory_;
  std::vector<Footprint> patches_;
  std::vector<Value> parts_;  // Of each patch.
};

}  // namespace suture
