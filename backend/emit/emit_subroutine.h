// Emits a driver's call of a subroutine, in the layouts of `ir/graph/subroutine.h`.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "ir/symbolic/layout.h"

namespace suture {

class SubroutineCall {
 public:
  // `table` is what Host::Subroutines has returned. Stack memory is allocated at `entry`, and the rest is emitted at
  // `b`.
  SubroutineCall(llvm::IRBuilderBase& entry, llvm::IRBuilderBase& b, llvm::Value* table, int callee,
                 int64_t operand_count);

  // Appends an operand.
  void Pass(llvm::Value* data, const Shape& shape, const Strides& strides,
            absl::FunctionRef<llvm::Value*(const SymInt&)> emit_size);
  // Returns whether the host lets the subroutine be used at this point.
  llvm::Value* IsReady();
  // Returns whether the subroutine has been called and has done the work.
  llvm::Value* CallIf(llvm::Value* is_ready);

 private:
  llvm::Value* LoadFunction();

  llvm::IRBuilderBase& entry_;
  llvm::IRBuilderBase& b_;
  llvm::Value* subroutine_;
  llvm::Value* operands_;
  size_t bytes_passed_ = 0;
};

}  // namespace suture
