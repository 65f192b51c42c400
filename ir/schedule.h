// A graph after fusion: kernels and other steps, in order, on buffers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/loop_nest.h"

namespace suture {

// The inputs of the graph, then its outputs, then temporaries.
struct Buffer {
  DType dtype;
  SymInt element_count;
  int slot = -1;  // Where a temporary lives, once buffers are planned. Unused ones have none.
};

struct Access {
  int buffer;
  Affine address;
};

struct Step {
  enum class Kind : uint8_t {
    kKernel,   // Passes the address of each operand's first element.
    kProduct,  // The operands are the left and right matrices and the result.
    kCheck,    // Takes a side exit if its operand is false.
  };
  Kind kind;
  std::vector<Access> operands;
  int kernel = -1;
  Shape shape;  // Of a product: the batch, then rows, columns and depth.
};

struct Schedule {
  int input_count = 0;
  int output_count = 0;
  std::vector<Buffer> buffers;
  std::vector<SymInt> slot_bytes;
  std::vector<LoopNest> kernels;  // All different.
  std::vector<Step> steps;

  bool IsTemporary(int buffer) const { return buffer >= input_count + output_count; }
  std::string ToString(SymbolNames names = {}) const;
};

}  // namespace suture
