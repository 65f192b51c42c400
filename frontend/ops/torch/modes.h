// Tracks the thread-local modes of PyTorch: gradients, inference, autocast and the default dtype.
//
// Each is a `Mode` of `_prelude/tensors/modes.py`, and is traced as a cell whose initial contents are guarded.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::torch {

struct Modes {
  bool records_gradients;
  ArrayKind array_kind;  // New tensors are of this kind.
  DType default_dtype;
  PyObject* autocast;  // It is a dtype, or None.
};

// Breaks the graph if a mode or transform must see each operation. One that only chooses devices calls for handles.
void RequireUnobserved(Trace& trace);
Modes CurrentModes(Trace& trace);
// OnEntry returns the value that one `Mode` of the prelude has at the region's start, and CurrentValue its value now.
Object* OnEntry(Trace& trace, PyObject* mode);
Object* CurrentValue(Trace& trace, PyObject* mode);
// The answer is guarded.
bool RequiresGradient(Trace& trace, const ArrayValue& tensor);

void AddModeModels(ModelTable& table);

}  // namespace suture::torch
