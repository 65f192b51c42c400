// Prints the guards of an InputEnv, and checks them against the arguments of a call.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/public_shapes/input_env.h"

namespace suture {

struct GuardText {
  std::string text;
  std::string origin;  // This is empty for a guard that follows from the declaration of an input.
};

// Omits the guards that others imply, and the bound of kLargestSymbol that all symbols have. If `symbols` is given, it
// keeps only the guards that mention no other symbol.
std::vector<GuardText> ProduceGuards(const InputEnv& env,
                                     const std::optional<std::vector<int>>& symbols = std::nullopt);

// This maps each source to its value. The stride of an axis that is never stepped along has no value, and matches
// anything.
using InputValues = std::map<std::string, std::variant<std::monostate, int64_t, double>>;

// Returns a constant for each symbol that is an input. Throws std::invalid_argument if a value is missing.
std::map<int, SymValue> BindSymbols(const InputEnv& env, const InputValues& values);
// Returns the first guard that `values` fail, or nullopt. Throws std::invalid_argument if an input is missing.
std::optional<std::string> FailedGuard(const InputEnv& env, const InputValues& values);
// Returns a constant, or nullopt on overflow or division by zero. A missing value throws std::invalid_argument.
std::optional<SymValue> EvaluateFor(const InputEnv& env, const SymValue& value, const InputValues& values);

// Lists the symbols, guards and assertions that only one side has. A line starts with `-` for `a`, or `+` for `b`.
std::vector<std::string> Differences(const InputEnv& a, const InputEnv& b);

}  // namespace suture
