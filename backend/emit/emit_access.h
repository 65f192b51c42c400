// Emits vector loads and stores with any stride between the lanes. No access reaches beyond the first or last active
// lane's element, so the tail of a loop is safe at the end of an array.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/target.h"
#include "ir/graph/dtype.h"

namespace suture {

// Describes which lanes do real work in one iteration of a vector loop.
struct ActiveLanes {
  int width = 0;                // This is the vector width, or 0 outside the vector loop.
  int count = 0;                // Only the first `count` lanes can be active.
  llvm::Value* mask = nullptr;  // It is null if all `width` lanes are active, and a constant if `count` is less.

  // Returns whether the active lanes are known only at run time, from the mask.
  bool is_dynamic() const { return mask != nullptr && count == width; }
};

struct VectorAddress {
  DType dtype;
  llvm::Value* address;  // This is the address of the first lane's element.
  llvm::Value* step;     // This is the stride in elements. The constant 0 makes the access scalar.
};

// Returns the type of an element in memory, where a bool is a byte.
llvm::Type* MemoryType(llvm::IRBuilderBase& builder, DType dtype);

// Returns the number of lanes, or 0 for a scalar.
int LanesOf(const llvm::Value* value);
// Emits the vector <0, step, 2 * step, ...>.
llvm::Value* LaneOffsets(llvm::IRBuilderBase& builder, llvm::Value* step, int lanes);

// The inactive lanes of the result are zero.
llvm::Value* EmitLoad(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place,
                      const ActiveLanes& lanes);
// Loads integers of the wider type `dtype`, each of which starts at an element of `place`.
llvm::Value* EmitWideLoad(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place,
                          const ActiveLanes& lanes, DType dtype);
void EmitStore(llvm::IRBuilderBase& builder, const Target& target, const VectorAddress& place, const ActiveLanes& lanes,
               llvm::Value* value);

}  // namespace suture
