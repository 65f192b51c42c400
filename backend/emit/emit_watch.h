// Emits the checks of *watched* instructions: those that set a flag in memory for each kind of arithmetic error that
// they meet, so that NumPy's warnings can be reproduced.
//
// Every floating-point error leaves a result that is not finite, and arithmetic propagates such a result. So the usual
// path only tests the last result of each chain, and a rare path finds out which instruction had which error.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

class WatchEmitter {
 public:
  // `register_lanes` is how many elements of the widest type fit in a register.
  WatchEmitter(llvm::IRBuilderBase& builder, const LoopNest& nest, int register_lanes)
      : b_(builder), nest_(nest), register_lanes_(register_lanes) {}

  // Call this after emitting instruction `id`. `row` is the address of its flags, and `mask` is null unless some lanes
  // are inactive.
  void Add(int id, absl::Span<llvm::Value* const> operands, llvm::Value* result, llvm::Value* row, llvm::Value* mask);
  // Emits the tests that Add has deferred. Call this before the end of straight-line code.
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
