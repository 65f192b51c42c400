// Declares `_core.tracer`: what the Python in `_torch/` can ask of the tracer while PyTorch runs on probes.
#pragma once

#include <string>
#include <vector>

#include "frontend/ops/torch/probe_call.h"

namespace suture::torch {

// Returns the names of the operators that have a rule in this folder.
std::vector<std::string> NativeOperators();
// Applies such a rule to a dict of arguments. Returns a list of probes, or NotImplemented if it throws `Unsupported`.
Ref Lower(ProbeCall& call, const std::string& name, PyObject* arguments);
// Adds a call of PyTorch's own kernel, whose results have these layouts. `draws` says whether it draws random numbers.
// It returns what Lower does.
Ref CallLibrary(ProbeCall& call, const std::string& name, PyObject* invocation, PyObject* operands, PyObject* layouts,
                bool draws);
// Writes the result of an operator's functional form into the target. The sources are a list of the other tensors that
// it has read, and `counts_version` says whether the write increments the target's version.
void WriteResult(ProbeCall& call, PyObject* target_probe, PyObject* result_probe, PyObject* source_probes,
                 bool counts_version);

// Returns the Python number in a probe of one element.
Ref ItemOf(ProbeCall& call, PyObject* probe);
// Does the same for a value of rank 0.
Ref NumberOf(ProbeCall& call, Value value);
// Takes a side exit unless a probe of one element is true.
void CheckTrue(ProbeCall& call, PyObject* probe);
// Specialises the sizes of a probe, and returns a new probe with plain sizes.
Ref Renew(ProbeCall& call, PyObject* probe);
// Returns whether the call has written a tensor or drawn random numbers, so that it cannot be tried again in another
// way.
bool HasHadEffects(ProbeCall& call);
// Returns whether the value is a probe that autograd would track.
bool IsTracked(ProbeCall& call, PyObject* value);
// Returns the guarded value of a `Mode` of `_prelude/tensors/modes.py`.
Ref ModeValue(ProbeCall& call, PyObject* mode);
// Returns a dict of the modes that the region has changed, with their present values.
Ref ChangedModes(ProbeCall& call);

// DecideSymbol and ComputeWithSymbols serve the methods of `Node` in `_torch/symbols.py`.
enum class Question : uint8_t {
  kHasHint,
  kTypical,     // This gives a typical size and adds no guard, so it may steer tuning but never meaning.
  kExactly,     // This gives the value, and guards it.
  kOrFalse,     // This does the same for a condition, which counts as false if it depends on data.
  kOrTrue,      // Here such a condition counts as true.
  kExpect,      // Here it is checked while the region runs.
  kStatically,  // This says whether a condition holds without any new guard.
};
Ref DecideSymbol(ProbeCall& call, Question question, PyObject* node);
Ref ComputeWithSymbols(ProbeCall& call, const std::string& name, absl::Span<PyObject* const> nodes);

}  // namespace suture::torch
