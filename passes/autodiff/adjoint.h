// Accumulates the *adjoint*, or gradient, of one value or one version of a storage, as its users add to it.
//
// The adjoint stays an SSA value for as long as each user contributes to the whole of it. A contribution through a
// slice, a reshape, a window or a gather goes to memory, which is zeroed first only if need be.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph/builder.h"
#include "passes/autodiff/footprint.h"

namespace suture {

// Builds one backward graph, and holds the state that all its adjoints share.
class BackwardBuilder {
 public:
  using Test = std::function<bool(SymbolValues)>;

  // With `is_portable`, the graph gets no loops: a scatter is a `call` of "scatter_add" on a gradient and indices.
  BackwardBuilder(const Graph& forward, SymbolValues symbols, bool is_portable);

  // Evaluates `test` on the current sizes. If it holds, the graph is valid only for sizes for which it holds too.
  bool Assume(Test test);
  void ForEachIndex(const SymInt& count, absl::FunctionRef<void(const SymInt&)> body);
  SymInt Bind(Value integer, int64_t typical);

  Builder builder;
  const bool is_portable;
  std::vector<Test> assumptions;
};

class Adjoint {
 public:
  // The addresses that the methods take are relative to `strides`, which may leave gaps.
  Adjoint(BackwardBuilder& backward, DType dtype, Shape shape, Strides strides);

  bool is_zero() const { return !dense_ && !memory_ && patches_.empty(); }

  void Add(Value whole);
  // Starts the adjoint from a graph input that already has this layout, so that no copy is needed.
  void Start(Value input);
  // Adds `part` at `address`, as a *patch*. Several of its elements may have the same address.
  void AddAt(Affine address, Value part);
  // Adds the gradient of a view of this value.
  void AddThrough(const IndexMap& map, Value part);
  // Adds the gradient of a gather from this value at `indices`.
  void Scatter(absl::Span<const Value> indices, Value part);

  Value Total();
  Value At(const Footprint& footprint);
  // Adds all but `hole`, which a store has overwritten, to the adjoint of the previous version.
  void PassTo(Adjoint& earlier, const std::optional<Footprint>& hole);
  // Returns an `alloc` with these strides that holds the total.
  Value Stored(const Strides& strides);

 private:
  Value NewMemory() const;
  Value Zeros(const Shape& shape) const;
  void Accumulate(const Affine& address, Value part);
  void ApplyPatches();
  // Moves the whole adjoint into memory that it may write to.
  void Consolidate();

  BackwardBuilder& backward_;
  DType dtype_;
  Footprint whole_;
  SymInt span_;
  std::optional<Value> dense_;
  std::optional<Value> memory_;
  std::vector<Footprint> patches_;
  std::vector<Value> parts_;  // Each patch adds the value with the same index.
};

}  // namespace suture
