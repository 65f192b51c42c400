#pragma once

#include "absl/functional/function_ref.h"
#include "tests/backend/test_case.h"

namespace suture {

// Returns a case that still `fails`, from which no output or effect can be dropped, and no node be replaced by an
// operand.
TestCase Shrink(TestCase test, absl::FunctionRef<bool(const TestCase&)> fails);

}  // namespace suture
