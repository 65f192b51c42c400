// Describes guards in the user's terms, for reports and logs.
#pragma once

#include <string>
#include <vector>

#include "frontend/guards/guard_program.h"

namespace suture {

std::string NameOf(const GuardProgram& program, Register reg);

std::vector<std::string> DescribeGuards(const GuardProgram& program);

// Describes the failed guard `step` and what this call has instead, as in "x.shape[0] == 4 (now 5)". `traced` has the
// values that the symbols had when the guard was recorded.
std::string DescribeFailure(const GuardProgram& program, const ProgramStep& step, const Registers& registers,
                            SymbolValues traced);

}  // namespace suture
