// Random graphs with their data.
//
// Rounding must not hide a fault or fake one. So floats are added up only as small integers, which any order sums
// exactly, and an approximate value, such as an `exp`, only ever becomes an output.
#pragma once

#include <cstdint>

#include "tests/backend/test_case.h"

namespace suture {

TestCase RandomTestCase(uint64_t seed);

}  // namespace suture
