// Loads and stores of the lanes of a vector, with any step between them. None reaches past an active lane's element.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"
#include "ir/graph/dtype.h"

namespace suture {

// The lanes of one step of a loop.
struct ActiveLanes {
  int width = 0;                // Of the vectors; 0 outside the vector loop.
  int count = 0;                // Only the first so many can be active.
  llvm::Value* mask = nullptr;  // Null if all `width` are. A constant if `count` is less.

  // Whether it takes the mask to tell which lanes are active.
  bool is_dynamic() const { return mask != nullptr && count == width; }
};

struct Place {
  DType dtype;
  llvm::Value* address;  // Of the first lane.
  llvm::Value* step;     // In elements. With the constant 0, the access is of a scalar.
};

// In memory a bool is a byte.
llvm::Type* MemoryType(llvm::IRBuilderBase& builder, DType dtype);

// 0 for a scalar.
int LanesOf(const llvm::Value* value);
// `step` times the number of each lane.
llvm::Value* LaneOffsets(llvm::IRBuilderBase& builder, llvm::Value* step, int lanes);

// Inactive lanes are zero.
llvm::Value* EmitLoad(llvm::IRBuilderBase& builder, const Target& target, const Place& place, const ActiveLanes& lanes);
void EmitStore(llvm::IRBuilderBase& builder, const Target& target, const Place& place, const ActiveLanes& lanes,
               llvm::Value* value);

}  // namespace suture
