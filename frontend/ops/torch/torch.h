// Decomposes PyTorch's operations into the IR, with PyTorch's own rules for dtypes, strides and versions.
//
// Each function is really called, on *probes*: tensors that have sizes but no data. So PyTorch itself parses the
// arguments, obeys autocast and decomposes composite functions. Only the operators that reach its dispatcher are
// lowered here.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::torch {

// AddModels and AddDynamoModels throw PythonError if the installed PyTorch is unsupported, or lacks something that they
// need.
void AddModels(ModelTable& table);
void AddDynamoModels(ModelTable& table);
// Turns such an error into a message that names the version of PyTorch.
std::string ExplainFailureToLoad(const Ref& exception);

// Reads a data attribute of a tensor, such as `shape` or `T`. An unknown one breaks the graph.
Object* Attribute(Trace& trace, Object* tensor, std::string_view name);
// Creates an operator of `torch.ops` now. Its namespace would do so on first use, which a trace must not see.
void LoadOperator(PyObject* owner, PyObject* name);

// Returns the allocator that MakeTensor must call for this kind of tensor, under the modes that the region starts in.
PyObject* MakerFor(Trace& trace, ArrayKind kind);

}  // namespace suture::torch
