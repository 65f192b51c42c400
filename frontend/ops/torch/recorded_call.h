// Records one call of PyTorch on handles, so that the region can make the very same call.
//
// `_torch/recording/` makes the call on fake tensors, to learn what its results look like and what else it does.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/ops/torch/probe_call.h"

namespace suture::torch {

// Returns null unless the object is a tensor, in a trace that uses handles. One that cannot be a handle breaks.
Handle* AsHandle(Trace& trace, Object* object);
// Starts the trace again with handles, unless it has them already. `what` names the cause.
void UseHandles(Trace& trace, const std::string& what);

// Returns whether the callee is one of the functions of streams, events and devices, which are always recorded.
bool IsDeviceCall(PyObject* callee);

class RecordedCall final : public ProbeCall {
 public:
  explicit RecordedCall(Trace& trace);

  Object* Record(PyObject* callee, const Arguments& arguments);

  // The methods below serve `_core.tracer`, and `_core.pyi` describes them.
  static RecordedCall& From(ProbeCall& call) { return dynamic_cast<RecordedCall&>(call); }
  Ref Caller();
  std::string TextOf(PyObject* symbol);
  Ref AddOperator(const std::string& name, HandleCall call, PyObject* number_kinds, Handles::Conduct conduct);
  Ref NewHandle(PyTypeObject* type, Handle handle);

 private:
  Ref ObjectToPython(Object* object) override;
  Object* FindObject(PyObject* value) override;
  Ref OperandFor(Object* object, const Handle& handle);
  bool MustBePrecise(bool is_effect_in_order);

  bool takes_any_object_ = false;
  absl::flat_hash_map<const Object*, Ref> operands_;
  absl::flat_hash_map<PyObject*, Object*> objects_;
  std::vector<int> backed_symbols_;
  std::vector<std::string> number_names_;
  std::vector<Value> numbers_;
};

}  // namespace suture::torch
