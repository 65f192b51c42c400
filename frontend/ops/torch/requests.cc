#include "frontend/ops/torch/requests.h"

#include "frontend/ops/torch/torch_library.h"
#include "frontend/tracer/objects/numbers.h"
#include "ir/graph/control_flow.h"

namespace suture::torch {
namespace {

Value ScalarOf(ProbeCall& call, PyObject* probe) {
  Array array = call.TensorOf(probe)->array;
  array.is_detached = true;
  return View(call.trace.arrays().Read(array), {}, MapAxes(Axes(array.rank(), -1), 0));
}

}  // namespace

Ref ItemOf(ProbeCall& call, PyObject* probe) {
  call.trace.CountArrayOperation();
  return NumberOf(call, ScalarOf(call, probe));
}

Ref NumberOf(ProbeCall& call, Value value) {
  if (value.dtype() == DType::kBool && !value.AsConstant()) {
    return call.ToPython(SymBool(call.trace.values.BindSize(value, {0, 1}, 1) > 0));
  }
  Object* number = call.trace.values.Item(value);
  // PyTorch treats an int like a size, so it must be small enough that sums cannot overflow.
  if (number->type == &PyLong_Type && !value.AsConstant())
    RequireModerate(call.trace, *call.trace.values.AsSize(number));
  return call.ToPython(number);
}

void CheckTrue(ProbeCall& call, PyObject* probe) { call.trace.exits.Check(ScalarOf(call, probe)); }

// A guard on `n // 2` does not determine `n`, so the symbols themselves are specialised too.
Ref Renew(ProbeCall& call, PyObject* probe) {
  const Tensor& tensor = *call.TensorOf(probe);
  ForEachSymbol({.shape = tensor.array.shape, .index = {tensor.array.address}}, [&](int symbol) {
    if (ShapeEnv& shapes = call.trace.shapes(); shapes.IsBacked(SymInt::Symbol(symbol)))
      shapes.Specialize(SymInt::Symbol(symbol));
  });
  return call.ToPython(tensor);
}

bool HasHadEffects(ProbeCall& call) { return call.has_drawn || call.trace.arrays().has_written_older(); }

bool IsTracked(ProbeCall& call, PyObject* value) {
  const Tensor* tensor = call.TensorOf(value);
  return tensor != nullptr && call.modes.records_gradients && RequiresGradient(call.trace, *tensor);
}

Ref ModeValue(ProbeCall& call, PyObject* mode) { return CurrentValue(call.trace, mode)->hint; }

Ref ChangedModes(ProbeCall& call) {
  Ref changed = Ref::Checked(PyDict_New());
  for (Object* mode : StateOf(call.trace).modes_set) {
    const Cell& state = *mode->As<Cell>();
    if (state.changed && PyDict_SetItem(changed.get(), mode->hint.get(), state.contents->hint.get()) < 0)
      throw PythonError();
  }
  return changed;
}

}  // namespace suture::torch
