#pragma once

#include <cstdint>

namespace suture {

// A rectangle in the last two axes of an array: a register tile, or a cache block.
struct Block {
  int64_t rows;
  int64_t columns;

  bool operator==(const Block&) const = default;
};

}  // namespace suture
