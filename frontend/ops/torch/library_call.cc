// Traces a call that the region makes to one of PyTorch's operators. The callee is an `Invocation` of
// `_prelude/tensors/library.py`, which takes and gives ndarrays.
#include <algorithm>
#include <memory>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/ops/torch/lowering.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"

namespace suture::torch {
namespace {

using Kind = LibraryArgument::Kind;

PyObject* Invoke(PyObject* const* args, size_t count, PyObject* keywords) {
  return PyObject_Vectorcall(args[0], args + 1, count - 1, keywords);
}

LibraryArgument PassOperand(ProbeCall& call, PyObject* operand, LibraryFunction& function, Node& node) {
  Trace& trace = call.trace;
  const int index = static_cast<int>(node.args.size());
  if (const Tensor* tensor = call.TensorOf(operand)) {
    call.Admit(*tensor);
    // From memory, since the strides of the results follow those of the operands.
    const Array& array = tensor->array;
    node.args.push_back((array.part == Part::kWhole
                             ? Load(trace.arrays().Flush(*array.storage), array.shape, array.address)
                             : trace.arrays().Read(array))
                            .id());
    return {Kind::kUnlockedArray, index};
  }
  Object* object = call.ToObject(operand);
  if (DTypeOfPythonType(trace.TypeOf(object)) || DTypeOfScalarType(object->type)) {
    node.args.push_back(trace.NumberValue(object).id());
    return {Kind::kNumber, index};
  }
  function.needs_registers = true;
  return {Kind::kRegister, function.outside.emplace_back(trace.RegisterOf(object))};
}

// From a dictionary of `dtype`, `size` and `order`.
Tensor AllocateResult(const Call& layout) {
  Shape shape;
  for (const SymInt& size : layout.Sizes("size")) shape.push_back(layout.Extent(size));
  Axes order;
  for (const SymInt& axis : layout.Sizes("order")) order.push_back(static_cast<int>(axis.constant()));
  return layout.Empty(layout.DTypeOr(DType::kF32), shape, order);
}

}  // namespace

// The name, the callee, its operands, the layouts of its results, and whether it draws random numbers.
Ref CallLibrary(ProbeCall& call, Request request) {
  Trace& trace = call.trace;
  Tensors results;
  try {
    for (PyObject* layout : ItemsOf(request[3])) results.push_back(AllocateResult(Call(call, layout)));
  } catch (const Pass&) {
    return Ref::Borrow(Py_NotImplemented);
  }
  LibraryFunction function{.caller = Invoke, .arguments = {{.constant = Ref::Borrow(request[1])}}};
  function.has_effect = function.needs_registers = request[4] == Py_True;
  std::vector<Callee>& callees = trace.builder().graph().callees;
  Node node{.op = Op::kCall, .number = static_cast<int>(callees.size())};
  for (PyObject* operand : ItemsOf(request[2]))
    function.arguments.push_back(PassOperand(call, operand, function, node));
  if (function.needs_registers && trace.stands_alone())
    BreakGraph(BreakKind::kArrayOperation, "a random draw with a custom backend");
  const int argument_count = static_cast<int>(node.args.size());
  for (const Tensor& result : results) {
    function.leaves.push_back({&PyArray_Type, static_cast<int>(function.leaves.size())});
    node.args.push_back(trace.arrays().Flush(*result.array.storage).id());
  }
  callees.push_back({ToUtf8(request[0]), argument_count, static_cast<int>(results.size()),
                     std::make_shared<const LibraryFunction>(function)});
  trace.AddWithExit(std::move(node));
  trace.CountArrayOperation();
  if (function.has_effect) trace.NoteEffect();
  call.has_drawn |= function.has_effect;
  std::vector<Ref> probes;
  for (const Tensor& result : results) {
    trace.arrays().NoteStore(*result.array.storage);
    probes.push_back(call.ToPython(result));
  }
  return ListOf(probes);
}

}  // namespace suture::torch
