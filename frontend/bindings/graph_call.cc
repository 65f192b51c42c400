#include "frontend/bindings/graph_call.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/python_host.h"
#include "frontend/guards/guard_program.h"
#include "frontend/python/numpy_api.h"
#include "ir/graph/control_flow.h"
#include "ir/graph/evaluator.h"

namespace suture {
namespace {

[[noreturn]] void Raise(PyObject* type, const std::string& message) {
  PyErr_SetObject(type, ToText(message).get());
  throw PythonError();
}

// Returns uninitialized memory with the strides that the graph expects of an input.
Ref AllocateLike(const Node& input, SymbolValues symbols) {
  ArrayPattern pattern{input.dtype, input.shape, {input.index[0].strides, 0}};
  int64_t span = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t reach =
        std::max<int64_t>(input.shape[axis].Evaluate(symbols) - 1, 0) * pattern.address.strides[axis].Evaluate(symbols);
    span += std::abs(reach);
    pattern.address.offset = pattern.address.offset - std::min<int64_t>(reach, 0);
  }
  const Ref memory = Ref::Checked(MakeArray({input.dtype, {span}, {{1}, 0}}, symbols));
  return Ref::Checked(MakeArray(pattern, symbols, memory.get()));
}

bool HasLayout(PyArrayObject* array, const Node& input, SymbolValues symbols) {
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t stride = input.index[0].strides[axis].Evaluate(symbols) * ByteSize(input.dtype);
    if (PyArray_DIM(array, axis) > 1 && PyArray_STRIDE(array, axis) != stride) return false;
  }
  return PyArray_ISALIGNED(array);
}

Ref ToInput(const Graph& graph, size_t index, PyObject* argument) {
  const Node& input = graph[graph.inputs[index]];
  Ref array = Ref::Checked(PyArray_FromAny(argument, nullptr, 0, 0, NPY_ARRAY_ENSUREARRAY, nullptr));
  const bool fits = DTypeOf(PyArray_DESCR(AsNdarray(array.get()))) == DTypeOf(DescrOf(input.dtype)) &&
                    PyArray_NDIM(AsNdarray(array.get())) == input.rank();
  if (!fits)
    Raise(PyExc_TypeError, absl::StrCat("`", graph.input_names[index], "` must be an array of ",
                                        std::string(LongName(input.dtype)), " with ", input.rank(), " axes"));
  if (graph.IsStoredTo(graph.inputs[index]) && !PyArray_ISWRITEABLE(AsNdarray(array.get()))) {
    Raise(PyExc_ValueError, absl::StrCat("the graph writes to `", graph.input_names[index], "`, which is read-only"));
  }
  return array;
}

std::vector<int64_t> BindSymbols(const Graph& graph, const std::vector<Ref>& inputs,
                                 absl::Span<PyObject* const> free_values) {
  std::vector<int64_t> symbols = graph.symbol_hints;
  const std::vector<int> free = FreeSymbols(graph);
  for (size_t i = 0; i < free.size(); ++i) {
    symbols[free[i]] = PyNumber_AsSsize_t(free_values[i], PyExc_OverflowError);
    if (PyErr_Occurred() != nullptr) throw PythonError();
  }
  for (const bool binds : {true, false}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Node& input = graph[graph.inputs[i]];
      for (int axis = 0; axis < input.rank(); ++axis) {
        const int64_t extent = PyArray_DIM(AsNdarray(inputs[i].get()), axis);
        if (const std::optional<int> symbol = input.shape[axis].AsSymbol(); symbol && binds) symbols[*symbol] = extent;
        if (binds || input.shape[axis].TryEvaluate(symbols) == extent) continue;
        Raise(PyExc_ValueError,
              absl::StrCat("`", graph.input_names[i], "` must have the shape ", ToString(input.shape)));
      }
    }
  }
  return symbols;
}

void Copy(const Ref& source, const Ref& destination) {
  if (source.get() != destination.get() && PyArray_CopyInto(AsNdarray(destination.get()), AsNdarray(source.get())) < 0)
    throw PythonError();
}

}  // namespace

Ref CallGraph(const Graph& graph, absl::Span<PyObject* const> arguments) {
  const size_t expected = graph.inputs.size() + FreeSymbols(graph).size();
  if (arguments.size() != expected)
    Raise(PyExc_TypeError, absl::StrCat("the graph takes ", expected, " arguments, not ", arguments.size()));
  std::vector<Ref> given;
  for (size_t i = 0; i < graph.inputs.size(); ++i) given.push_back(ToInput(graph, i, arguments[i]));
  const std::vector<int64_t> symbols = BindSymbols(graph, given, arguments.subspan(given.size()));

  std::vector<Ref> inputs;
  std::vector<void*> addresses;
  for (size_t i = 0; i < given.size(); ++i) {
    const Node& input = graph[graph.inputs[i]];
    inputs.push_back(HasLayout(AsNdarray(given[i].get()), input, symbols) ? given[i] : AllocateLike(input, symbols));
    Copy(given[i], inputs[i]);
    addresses.push_back(PyArray_DATA(AsNdarray(inputs[i].get())));
  }
  const BoundSymbols bound(graph.nodes);
  std::vector<Ref> results;
  for (NodeId id : graph.outputs) {
    const ArrayPattern pattern{graph[id].dtype, graph[id].shape, {graph.OutputStrides(id), 0}};
    const Ref& result =
        results.emplace_back(bound.OccurIn(pattern.shape) ? Ref() : Ref::Checked(MakeArray(pattern, symbols)));
    addresses.push_back(result ? PyArray_DATA(AsNdarray(result.get())) : nullptr);
  }
  PythonHost host(graph, nullptr);
  const RunStatus status = Evaluate(graph, addresses, symbols, host);
  host.Finish();
  if (Ref error = host.TakeError()) {
    RestoreException(std::move(error));
    throw PythonError();
  }
  if (status == RunStatus::kSideExit) RaiseError("CheckError", "a check in the graph does not hold for these inputs");
  if (status == RunStatus::kOutOfMemory) Raise(PyExc_MemoryError, "no memory for the graph's temporary arrays");
  if (status == RunStatus::kOutOfBounds) Raise(PyExc_ValueError, "the graph was not traced for these sizes");
  Ref outputs = Ref::Checked(PyTuple_New(std::ssize(results)));
  for (Py_ssize_t i = 0; i < std::ssize(results); ++i) {
    PyTuple_SET_ITEM(outputs.get(), i, (results[i] ? std::move(results[i]) : host.TakeOutput(i)).release());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (graph.IsStoredTo(graph.inputs[i])) Copy(inputs[i], given[i]);
  }
  return outputs;
}

}  // namespace suture
