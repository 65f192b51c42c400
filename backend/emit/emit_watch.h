// The code for watched instructions, which sets a flag for each error that they have.
//
// Every error of a float leaves a result that is not finite, and arithmetic passes such a result on. So the usual path
// only tests the last result of each chain, and a rare path finds out which instruction had which error.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

class WatchEmitter {
 public:
  // A register holds `register_lanes` of the widest element.
  WatchEmitter(llvm::IRBuilderBase& builder, const LoopNest& nest, int register_lanes)
      : b_(builder), nest_(nest), register_lanes_(register_lanes) {}

  // Call when instruction `id` has been emitted. `row` is the address of its flags, and `mask` is null unless some
  // lanes are inactive.
  void Add(int id, absl::Span<llvm::Value* const> operands, llvm::Value* result, llvm::Value* row, llvm::Value* mask);
  // Emits the tests that Add has put off. Call before the end of straight-line code.
  void Flush();

 private:
  struct Pending {
    int id;
    std::vector<llvm::Value*> operands;
    llvm::Value* result;
    llvm::Value* row;
    llvm::Value* mask;
    bool is_passed_on = false;
  };

  llvm::Value* AnyLane(llvm::Value* lanes, llvm::Value* mask);
  llvm::Value* MayHaveError(const Pending& watched);
  llvm::Value* HasError(const Pending& watched, FloatError error);
  llvm::Value* HasErrorOfFloats(const Pending& watched, FloatError error);
  void If(llvm::Value* condition, llvm::MDNode* weights, absl::FunctionRef<void()> body);

  llvm::IRBuilderBase& b_;
  const LoopNest& nest_;
  int register_lanes_;
  std::vector<Pending> pending_;
};

}  // namespace suture
