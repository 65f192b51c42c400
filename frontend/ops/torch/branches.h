// Models of the questions with which `_prelude/tensors/branches.py` holds the branches of `torch.cond` to its rules.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::torch {

void AddBranchModels(ModelTable& table);

}  // namespace suture::torch
