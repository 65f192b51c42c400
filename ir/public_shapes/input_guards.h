// The guards of an InputEnv: as text, and checked against the arguments of a call.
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
  std::string origin;  // Empty for what follows from how an input was declared.
};

// Without those that the others imply, and without the bound of kLargestSymbol that all symbols have. With `symbols`,
// only the guards that mention no other.
std::vector<GuardText> ProduceGuards(const InputEnv& env,
                                     const std::optional<std::vector<int>>& symbols = std::nullopt);

// By source. The stride of an axis that is never stepped along has no value, and matches anything.
using InputValues = std::map<std::string, std::variant<std::monostate, int64_t, double>>;

// The value of each symbol that is an input, as a constant. Throws std::invalid_argument if one is missing.
std::map<int, SymValue> BindSymbols(const InputEnv& env, const InputValues& values);
// The first guard that `values` fail, or nothing. Throws std::invalid_argument if an input is missing.
std::optional<std::string> FailedGuard(const InputEnv& env, const InputValues& values);
// A constant, or nothing on overflow or division by zero. Throws std::invalid_argument if a symbol has no value.
std::optional<SymValue> EvaluateFor(const InputEnv& env, const SymValue& value, const InputValues& values);

// What only one of the two has: symbols, guards and assertions. Each starts with `-` for `a` or `+` for `b`.
std::vector<std::string> Differences(const InputEnv& a, const InputEnv& b);

}  // namespace suture
