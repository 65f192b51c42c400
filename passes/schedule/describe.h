// Describes a schedule in the user's terms, for reports.
#pragma once

#include <string>
#include <vector>

#include "ir/schedule/schedule.h"

namespace suture {

// The steps on single numbers in a schedule with control flow count as one, since they are one function.
int CountKernels(const Schedule& schedule);

// Returns a sentence for each kernel, and for each value that is stored between two.
std::vector<std::string> DescribeFusion(const Schedule& schedule, SymbolNames names);

}  // namespace suture
