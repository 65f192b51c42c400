// Lists what PyTorch's autograd saves for the backward pass of each operator.
//
// A program may overwrite any other tensor before it calls `backward`, so a region may save only these and its own
// memory. An operator that is left out here merely costs a copy.
#pragma once

#include <string_view>

namespace suture::torch {

struct SavedTensors {
  bool operands = false;
  bool all_but_vectors = false;  // The operands are saved, except for the bias.
  bool factors = false;          // An operand is saved if another one needs a gradient.
  bool indices = false;          // An operand is saved if it holds integers or bools.
  bool result = false;
};

// `rule` is a key of `Rules`.
SavedTensors SavedBy(std::string_view rule);
// This is also true for the operators that SavedBy leaves out.
bool SavesAnything(std::string_view rule);

}  // namespace suture::torch
