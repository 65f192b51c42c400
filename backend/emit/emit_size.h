// Emits symbolic sizes as LLVM values.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

using SymbolReader = absl::FunctionRef<llvm::Value*(llvm::IRBuilderBase&, int symbol)>;

// Computes each size once, at the builder's insertion point. The code never traps, whatever the symbols hold.
class SizeEmitter {
 public:
  SizeEmitter(llvm::IRBuilderBase& builder, SymbolReader read_symbol) : b_(builder), read_symbol_(read_symbol) {}

  llvm::Value* operator()(const SymInt& size);

 private:
  llvm::Value* Emit(const SymInt::Atom& atom);
  llvm::Value* FloorQuotient(llvm::Value* dividend, llvm::Value* divisor);

  llvm::IRBuilderBase& b_;
  SymbolReader read_symbol_;
  absl::flat_hash_map<SymInt, llvm::Value*> known_;
};

}  // namespace suture
