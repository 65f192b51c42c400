// Defines the operand type of a GuardProgram.
#pragma once

#include <cstdint>

namespace suture {

// A register is where a GuardProgram keeps an object. A negative number `r` stands for the constant at index `~r`.
using Register = int32_t;
inline constexpr Register kNoRegister = INT32_MIN;

}  // namespace suture
