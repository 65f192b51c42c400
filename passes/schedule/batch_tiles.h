// Tiles the stages around a batched product along the batch, so that a large temporary between them never exists for
// the whole batch. The patches of a convolution (im2col) and the scores of attention's gradient are such temporaries.
//
//   for b: t[b] = patches(x[b])            for each tile of a few b:
//   for b: y[b] = w @ t[b]          =>       t' = patches(x[tile])
//                                            y[tile] = w @ t'
//
// Each step must keep the items of the batch apart. The temporaries that no other stage uses become rolling windows.
#pragma once

#include "ir/schedule/schedule.h"

namespace suture {

bool FormBatchTiles(Schedule& schedule, SymbolValues hints);

}  // namespace suture
