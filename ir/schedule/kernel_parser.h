// Reads what LoopNest::ToString writes.
#pragma once

#include "ir/graph/ir_scanner.h"
#include "ir/schedule/loop_nest.h"

namespace suture {

// Reads up to the first token that is no part of the kernel. It throws std::runtime_error.
LoopNest ParseKernel(IrScanner& scanner);

}  // namespace suture
