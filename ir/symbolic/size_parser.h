// Parses the text that SymInt::ToString prints.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "ir/symbolic/scanner.h"
#include "ir/symbolic/sym_int.h"

namespace suture {

// Reads the longest prefix that forms a size. `symbol` gives the value of a name. Throws std::runtime_error.
SymInt ParseSize(Scanner& scanner, absl::FunctionRef<SymInt(const std::string&)> symbol);

// Throws std::runtime_error if `size` prints too long, since a short text can grow exponentially when multiplied out.
void CheckLength(const SymInt& size);

}  // namespace suture
