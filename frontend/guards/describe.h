// Guards in the user's terms.
#pragma once

#include <string>
#include <vector>

#include "frontend/guards/guard_program.h"

namespace suture {

std::string NameOf(const GuardProgram& program, Register reg);

std::vector<std::string> DescribeGuards(const GuardProgram& program);

// The guard that `step` stands for, with what this call has instead: "x.shape[0] == 4 (now 5)". `traced` has the values
// that the symbols had when the guard was recorded.
std::string DescribeFailure(const GuardProgram& program, const ProgramStep& step, const Registers& registers,
                            SymbolValues traced);

}  // namespace suture
