// Parses symbolic values, both as they print and as Python would write them.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "ir/symbolic/sym_value.h"

namespace suture {

// `symbol` gives the value of a source. Throws as Apply does, or std::runtime_error for bad syntax.
SymValue ParseValue(std::string_view text, absl::FunctionRef<SymValue(const std::string&)> symbol);

// Returns whether `text` can name a symbol: an identifier that is not a keyword, followed by any attributes and
// subscripts, as in `x.shape[0]`.
bool IsSource(std::string_view text);

}  // namespace suture
