// Expands operations.def into the Operation enum and a table of what is known about each operation.
#pragma once

#include <cstdint>

namespace suture {

enum class Operation : uint8_t {
#define SUTURE_ARITHMETIC(id, ...) k##id, kInPlace##id,
#define SUTURE_COMPARISON(id, ...) k##id,
#define SUTURE_OPERATION(id, ...) k##id,
#include "frontend/bytecode/operations.def"
};

struct OperationInfo {
  enum class Kind : uint8_t { kArithmetic, kInPlace, kComparison, kMayCall, kInert };
  Kind kind;
  const char* text;
  const char* method;
  const char* reflected = "";
  const char* symbol = "";

  constexpr bool is_binary_operator() const { return kind <= Kind::kComparison; }
};

inline constexpr OperationInfo kOperations[] = {
#define SUTURE_ARITHMETIC(id, symbol, method, api)                                                       \
  {OperationInfo::Kind::kArithmetic, "($0 " symbol " $1)", "__" method "__", "__r" method "__", symbol}, \
      {OperationInfo::Kind::kInPlace, "($0 " symbol " $1)", "__i" method "__", "", symbol "="},
#define SUTURE_COMPARISON(id, symbol, method, reflected, api) \
  {OperationInfo::Kind::kComparison, "($0 " symbol " $1)", "__" method "__", "__" reflected "__", symbol},
#define SUTURE_OPERATION(id, text, method, effects) {OperationInfo::Kind::effects, text, method},
#include "frontend/bytecode/operations.def"
};

constexpr const OperationInfo& Info(Operation operation) { return kOperations[static_cast<int>(operation)]; }
constexpr bool IsInPlace(Operation operation) { return Info(operation).kind == OperationInfo::Kind::kInPlace; }
// Maps `+=` to `+`, and so on. An operation that is not in place maps to itself.
constexpr Operation NotInPlace(Operation operation) {
  return static_cast<Operation>(static_cast<int>(operation) - (IsInPlace(operation) ? 1 : 0));
}

}  // namespace suture
