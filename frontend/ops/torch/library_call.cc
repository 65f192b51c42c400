// Traces a call that the region makes to one of PyTorch's operators. The callee is an `Invocation` of
// `_torch/library.py`, which takes and returns ndarrays.
#include <algorithm>
#include <memory>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/ops/torch/lowering.h"
#include "frontend/ops/torch/requests.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"

namespace suture::torch {
namespace {

using Kind = LibraryArgument::Kind;

constexpr int64_t kTypicalCount = 256;

PyObject* Invoke(PyObject* const* args, size_t count, PyObject* keywords) {
  return PyObject_Vectorcall(args[0], args + 1, count - 1, keywords);
}

LibraryArgument PassOperand(ProbeCall& call, PyObject* operand, LibraryFunction& function, Node& node) {
  Trace& trace = call.trace;
  const int index = static_cast<int>(node.args.size());
  if (const Tensor* tensor = call.TensorOf(operand)) {
    call.tracking.Admit(*tensor);
    // The operand is loaded from memory, since the strides of the results follow those of the operands.
    const Array& array = tensor->array;
    node.args.push_back((array.part == Part::kWhole
                             ? Load(trace.arrays().Flush(*array.storage), array.shape, array.address)
                             : trace.arrays().Read(array))
                            .id());
    return {Kind::kUnlockedArray, index};
  }
  Object* object = call.ToObject(operand);
  if (DTypeOfPythonType(TypeOf(trace, object)) || DTypeOfScalarType(object->type)) {
    node.args.push_back(trace.values.NumberValue(object).id());
    return {Kind::kNumber, index};
  }
  function.needs_registers = true;
  return {Kind::kRegister, function.outside.emplace_back(trace.reads.RegisterOf(object))};
}

// `layout` is a dictionary of `dtype`, `size` and `order`. `count` replaces a size of -1.
Tensor AllocateResult(const OperatorCall& layout, const SymInt& count) {
  Shape shape;
  for (const SymInt& size : layout.Sizes("size")) shape.push_back(size == -1 ? count : layout.Extent(size));
  Axes order;
  for (const SymInt& axis : layout.Sizes("order")) order.push_back(static_cast<int>(axis.constant()));
  return layout.Empty(layout.DTypeOr(DType::kF32), shape, order);
}

void AddCall(Trace& trace, std::string name, const LibraryFunction& function, Node node, const Tensors& results) {
  std::vector<Callee>& callees = trace.builder().graph().callees;
  node.number = static_cast<int>(callees.size());
  callees.push_back({std::move(name), static_cast<int>(node.args.size()), static_cast<int>(results.size()),
                     std::make_shared<const LibraryFunction>(function)});
  for (const Tensor& result : results) node.args.push_back(trace.arrays().Flush(*result.array.storage).id());
  trace.exits.AddWithExit(std::move(node));
  for (const Tensor& result : results) trace.arrays().NoteStore(*result.array.storage);
}

// If a size depends on the data, this makes the call, and leaves a function that only fetches its results.
SymInt CountResults(ProbeCall& call, const std::string& name, PyObject* layouts, LibraryFunction& function,
                    Node& node) {
  for (int leaf = 0; PyObject * layout : ItemsOf(layouts)) {
    const Shape sizes = OperatorCall(call, layout).Sizes("size");
    if (const auto* counted = std::ranges::find(sizes, -1); counted != sizes.end()) {
      function.phase = LibraryFunction::Phase::kCount;
      function.counted = {leaf, static_cast<int>(counted - sizes.begin())};
      const Tensor count{call.trace.arrays().Empty(DType::kI64, {}, {})};
      AddCall(call.trace, name, std::exchange(function, {.phase = LibraryFunction::Phase::kFetch}),
              std::exchange(node, {.op = Op::kCall}), {count});
      return call.trace.values.BindSize(call.trace.arrays().Read(count.array), {0, kLargestSymbol}, kTypicalCount,
                                        "count");
    }
    ++leaf;
  }
  return 0;
}

}  // namespace

Ref CallLibrary(ProbeCall& call, const std::string& name, PyObject* invocation, PyObject* operands, PyObject* layouts,
                bool draws) {
  Trace& trace = call.trace;
  LibraryFunction function{.caller = Invoke, .arguments = {{.constant = Ref::Borrow(invocation)}}};
  function.has_effect = function.needs_registers = draws;
  Node node{.op = Op::kCall};
  for (PyObject* operand : ItemsOf(operands)) function.arguments.push_back(PassOperand(call, operand, function, node));
  if (function.needs_registers && trace.exits.stands_alone())
    BreakGraph(BreakKind::kArrayOperation, "a random draw with a custom backend");
  const auto is_inexact = [&](PyObject* layout) {
    return IsInexact(DTypeOfTorch(PyDict_GetItemString(layout, "dtype")).value_or(DType::kF32));
  };
  if (std::ranges::any_of(ItemsOf(layouts), is_inexact))
    call.tracking.BreakIfTracked("`" + name + "`, which has no rule for its gradient");
  // If a draw can be undone, the region can still be repeated from its start, and later checks need no snapshot.
  const bool is_undoable = draws && function.outside.empty();
  if (is_undoable) function.prepare_undo = TorchSupport("exits.prepare_to_undo_draws");
  const SymInt count = CountResults(call, name, layouts, function, node);
  Tensors results;
  try {
    for (PyObject* layout : ItemsOf(layouts)) results.push_back(AllocateResult(OperatorCall(call, layout), count));
  } catch (const Unsupported&) {
    return Ref::Borrow(Py_NotImplemented);
  }
  while (function.leaves.size() < results.size())
    function.leaves.push_back({&PyArray_Type, static_cast<int>(function.leaves.size())});
  AddCall(trace, name + (count == 0 ? "" : ".fetch"), function, std::move(node), results);
  trace.CountArrayOperation();
  if (draws && !is_undoable) trace.exits.NoteEffect();
  call.has_drawn |= draws;
  std::vector<Ref> probes;
  for (const Tensor& result : results) probes.push_back(call.ToPython(result));
  return ListOf(probes);
}

}  // namespace suture::torch
