// Defines register tiles and cache blocks, and the rule that relates them: each side of a block must be a multiple of
// the tile's side, or equal the operand's whole extent.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "ir/graph/graph.h"
#include "ir/schedule/block.h"
#include "ir/symbolic/condition.h"

namespace suture {

struct Tiling {
  int vector_bytes = 64;
  std::optional<Block> tile;   // If set, this replaces the target's tile, for all dtypes.
  std::optional<Block> block;  // If set, this replaces the blocks that the compiler would pick.

  Block TileOf(DType dtype) const;
};

// A block is checked against each such array. `name` is for the error message.
struct BlockedOperand {
  std::string name;
  DType dtype;
  Shape shape;
};

// Returns an error message if `block` breaks the rule. `decide` answers questions about symbolic sizes.
std::optional<std::string> WhyIllegal(const Block& block, const BlockedOperand& operand, const Tiling& tiling,
                                      SymbolValues hints, absl::FunctionRef<bool(const Condition&)> decide);
// Checks the block of `tiling` against the inputs, outputs and matrix products of a graph.
std::optional<std::string> WhyIllegal(const Graph& graph, const Tiling& tiling,
                                      absl::FunctionRef<bool(const Condition&)> decide);

// Returns a block near `wanted` that is legal for any shape. Every block that the compiler picks goes through this.
Block Legalized(const Block& wanted, DType dtype, const Tiling& tiling);

}  // namespace suture
