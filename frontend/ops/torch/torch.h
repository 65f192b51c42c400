// PyTorch's operations, as decompositions into the IR with PyTorch's own rules for dtypes, strides and versions.
//
// A call is made for real on probes: tensors that have sizes but no data. So it is PyTorch that reads the arguments,
// obeys autocast and takes composite functions apart, and only the operators that reach its dispatcher are lowered
// here.
#pragma once

#include "frontend/tracer/state/models.h"

namespace suture::torch {

// These two functions throw PythonError if the installed PyTorch is unsupported, or lacks something that they need.
void AddModels(ModelTable& table);
void AddDynamoModels(ModelTable& table);
// This turns such an error into a message that names the version of PyTorch.
std::string ExplainFailureToLoad(const Ref& exception);

// A data attribute of a tensor, such as `shape` or `T`. What it cannot answer breaks.
Object* Attribute(Trace& trace, Object* tensor, std::string_view name);
// The namespaces of `torch.ops` make each operator on first use, which a trace must not see.
void LoadOperator(PyObject* owner, PyObject* name);

// For MakeTensor, under the modes that the region starts in.
PyObject* MakerFor(Trace& trace, Holder holder);

}  // namespace suture::torch
