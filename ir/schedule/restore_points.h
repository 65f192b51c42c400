// Finds where a run can go on from if one of its stages is abandoned, as for Ctrl-C.
//
//   loop @0
//   poll(x, i) exit(1)
//   matmul(x, w, y)        This only fills a temporary, so the poll's exit still describes the whole state.
//   kernel0(y, in0)        This overwrites an input. Nothing describes the state again until the next poll.
//   jump @0
#pragma once

#include <vector>

#include "ir/schedule/schedule.h"

namespace suture {

// A restore point is the position of a poll, or one of these.
inline constexpr int kRestoreAtStart = -1;
inline constexpr int kNoRestorePoint = -2;

// Returns whether the runtime may end the run before or during this stage, if the host agrees.
bool MayBeAbandoned(const Stage& stage);

// Returns each stage's restore point. The schedule's buffers must have been planned. Whoever runs a poll must copy its
// small operands aside, since they may be overwritten. The host must track what library calls change.
std::vector<int> FindRestorePoints(const Schedule& schedule);

}  // namespace suture
