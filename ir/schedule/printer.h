// The text form of a schedule.
#pragma once

#include <string>

#include "ir/schedule/schedule.h"

namespace suture {

std::string ToString(const Schedule& schedule, SymbolNames names = {});

}  // namespace suture
