// The state of the thread that PyTorch's operations depend on: gradients, inference, autocast and the default dtype.
//
// Each is a `Mode` of `_prelude/tensors/modes.py`, traced as a cell whose first contents are guarded.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::torch {

struct Modes {
  bool records_gradients;
  Holder holder;  // Of new tensors.
  DType default_dtype;
  PyObject* autocast;  // A dtype, or None.
};

// Breaks if a mode or transform must see each operation.
void RequireUnobserved(Trace& trace);
Modes CurrentModes(Trace& trace);
// These give the value of one `Mode` of the prelude, at the region's start and now.
Object* OnEntry(Trace& trace, PyObject* mode);
Object* CurrentValue(Trace& trace, PyObject* mode);
// Guards the answer.
bool RequiresGradient(Trace& trace, const ArrayValue& tensor);

void AddModeModels(ModelTable& table);

}  // namespace suture::torch
