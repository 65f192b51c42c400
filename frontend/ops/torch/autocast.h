// Shares autocast's cache of casts with eager PyTorch.
//
// Autocast casts a weight once, and uses that cast until the outermost block ends, even if the weight changes. Inside a
// block that was open when the region started, the guards fetch each cast from PyTorch's cache, and the graph takes it
// as an input. Inside a block that the region has opened, the graph makes its own casts. If the region ends before that
// block does, the exit puts them in the cache.
//
// So the cache is filled either before or after the graph runs. A write that would fall on the wrong side of that is a
// break, and so is a native loop or branch that would decide whether a cast goes into the cache.
#pragma once

#include "frontend/ops/torch/probe_call.h"
#include "frontend/tracer/state/models.h"

namespace suture::torch {

// Takes a probe that autocast has cast, and a `Casting` of `_torch/autocast.py`. Returns a probe to use in place of the
// graph's own cast, or None.
Ref FindCachedCast(ProbeCall& call, PyObject* probe, PyObject* casting);

// Returns the callee and arguments with which an exit leaves the cache as eager would, or nothing if it is so already.
Objects CallToUpdateCache(Trace& trace);

void AddAutocastModels(ModelTable& table);

}  // namespace suture::torch
