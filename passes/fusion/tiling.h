// Register tiles, cache blocks, and the rule between them: each side of a block is a multiple of the tile's, or is the
// whole of the operand's.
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
  std::optional<Block> tile;   // In place of the target's, for all dtypes.
  std::optional<Block> block;  // In place of those that the compiler would pick.

  Block TileOf(DType dtype) const;
};

// What has the shape and dtype, and what to call it.
struct BlockedOperand {
  std::string name;
  DType dtype;
  Shape shape;
};

// Says why not, if `block` breaks the rule. `decide` answers questions about symbolic sizes.
std::optional<std::string> WhyIllegal(const Block& block, const BlockedOperand& operand, const Tiling& tiling,
                                      SymbolValues hints, absl::FunctionRef<bool(const Condition&)> decide);
// The same for the block of `tiling`, on the inputs, outputs and products of a graph.
std::optional<std::string> WhyIllegal(const Graph& graph, const Tiling& tiling,
                                      absl::FunctionRef<bool(const Condition&)> decide);

// The compiler's own picks come through here. Gives a block near `wanted` that is legal for any shape.
Block Legalized(const Block& wanted, DType dtype, const Tiling& tiling);

}  // namespace suture
