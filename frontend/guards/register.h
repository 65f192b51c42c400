#pragma once

#include <cstdint>

namespace suture {

// Where a GuardProgram keeps an object. Negative numbers are constants.
using Register = int32_t;
inline constexpr Register kNoRegister = INT32_MIN;

}  // namespace suture
