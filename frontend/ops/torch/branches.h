// Models the intrinsics with which `_prelude/tensors/branches.py` checks the branches of `torch.cond`.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::torch {

void AddBranchModels(ModelTable& table);

}  // namespace suture::torch
