// Reads what SymInt::ToString writes.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "ir/symbolic/scanner.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

// Reads as much as forms a size; `symbol` gives the value of a name. Throws std::runtime_error.
SymInt ParseSize(Scanner& scanner, absl::FunctionRef<SymInt(const std::string&)> symbol);

// Throws std::runtime_error for a size that is too long. Multiplied out, a short text can grow exponentially.
void CheckLength(const SymInt& size);

}  // namespace suture
