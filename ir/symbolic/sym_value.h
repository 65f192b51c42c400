// Defines a symbolic int, float or bool, and Python's operators on them by name.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/symbolic/sym_bool.h"
#include "ir/symbolic/sym_float.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

using SymValue = std::variant<SymInt, SymFloat, SymBool>;

class OperandError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// `name` is an operator such as "//", "<=", "and" or "not", or one of the functions min, max, abs, float and identical.
// An int that meets a float is converted. Throws OperandError, or std::overflow_error if the result overflows or its
// expression is too long.
SymValue Apply(std::string_view name, absl::Span<const SymValue> operands);

// Returns a constant, or nullopt on overflow or division by zero.
std::optional<SymValue> TryEvaluate(const SymValue& value, SymbolValues symbols);
void ForEachSymbol(const SymValue& value, absl::FunctionRef<void(int)> visit);
std::string ToString(const SymValue& value, SymbolNames names = {});

}  // namespace suture
