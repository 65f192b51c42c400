// Prints a schedule in the text form that `parser.h` reads back. The kernels come first, then the buffers, then the
// stages.
//
//   kernel0:
//     for i0 < n in tiles of 2048
//       %0: f32 = load p0[i0]
//       %1: f32 = exp %0
//       store p1[i0], %1
//   schedule:
//     in0: f32[n]                  An input or a temporary has a number of elements,
//     out0: f32[n]                 and an output has a shape.
//     tmp0: f32[n] in slot0
//     slot0: 4*n bytes
//     wavefront lag(1) {
//       kernel0(in0, tmp0)         The kernel's operands p0 and p1 start at these addresses.
//       kernel0(tmp0[1], out0)
//     }
#pragma once

#include <string>

#include "ir/schedule/schedule.h"

namespace suture {

// Temporaries that no stage uses are left out.
std::string ToString(const Schedule& schedule, SymbolNames names = {});

}  // namespace suture
