// Defines the size of a register tile or a cache block.
#pragma once

#include <cstdint>

namespace suture {

// A block is a rectangle in the last two axes of an array.
struct Block {
  int64_t rows;
  int64_t columns;

  bool operator==(const Block&) const = default;
};

}  // namespace suture
