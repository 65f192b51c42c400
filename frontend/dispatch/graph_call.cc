#include "frontend/dispatch/graph_call.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "frontend/dispatch/errors.h"
#include "frontend/guards/program.h"
#include "frontend/python/numpy_api.h"
#include "ir/evaluator.h"

namespace suture {
namespace {

void CollectSymbols(const SymInt& size, std::set<int>& symbols) {
  size.ForEachSymbol([&](int symbol) { symbols.insert(symbol); });
}

[[noreturn]] void Refuse(PyObject* type, const std::string& message) {
  PyErr_SetObject(type, ToText(message).get());
  throw PythonError();
}

// Uninitialized memory with the strides that the graph expects of an input.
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
  const bool fits = DTypeOf(PyArray_DESCR(AsNdarray(array.get()))) == input.dtype &&
                    PyArray_NDIM(AsNdarray(array.get())) == input.rank();
  if (!fits)
    Refuse(PyExc_TypeError, absl::StrCat("`", graph.input_names[index], "` must be an array of ",
                                         std::string(LongName(input.dtype)), " with ", input.rank(), " axes"));
  if (graph.IsStoredTo(graph.inputs[index]) && !PyArray_ISWRITEABLE(AsNdarray(array.get()))) {
    Refuse(PyExc_ValueError, absl::StrCat("the graph writes to `", graph.input_names[index], "`, which is read-only"));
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
        Refuse(PyExc_ValueError,
               absl::StrCat("`", graph.input_names[i], "` must have the shape ", ToString(input.shape)));
      }
    }
  }
  return symbols;
}

// The guards of a region keep its accesses in bounds, but a direct call passes no guards.
void CheckBounds(const Graph& graph, SymbolValues symbols) {
  const auto value = [&](const SymInt& size) {
    return static_cast<double>(size.TryEvaluate(symbols).value_or(INT64_MIN));
  };
  const auto extent = [&](const Affine& index, const Shape& shape) {
    std::pair<double, double> range(value(index.offset), value(index.offset));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const double reach = (value(shape[axis]) - 1) * value(index.strides[axis]);
      (reach < 0 ? range.first : range.second) += reach;
    }
    return range;
  };
  for (const Node& node : graph.nodes) {
    bool fits =
        std::ranges::all_of(node.shape, [&](const SymInt& size) { return size.is_constant() || value(size) >= 2; });
    const Shape& shape = node.op == Op::kStore ? graph[node.args[1]].shape : node.shape;
    const bool accesses =
        (node.op == Op::kView || node.op == Op::kLoad || node.op == Op::kStore) && ElementCount(shape) != 0;
    for (size_t i = 0; accesses && i < node.index.size(); ++i) {
      const Node& source = graph[node.args[0]];
      const auto [low, high] = extent(node.index[i], node.op == Op::kStore && node.rank() > 0 ? node.shape : shape);
      const auto [first, last] =
          node.op == Op::kView ? std::pair(0.0, value(source.shape[i]) - 1) : extent(source.index[0], source.shape);
      fits = fits && low >= first && high <= last;
    }
    if (!fits) Refuse(PyExc_ValueError, "the graph was not traced for these sizes");
  }
}

void Copy(const Ref& source, const Ref& destination) {
  if (source.get() != destination.get() && PyArray_CopyInto(AsNdarray(destination.get()), AsNdarray(source.get())) < 0)
    throw PythonError();
}

}  // namespace

std::vector<int> FreeSymbols(const Graph& graph) {
  std::set<int> symbols;
  for (const Node& node : graph.nodes) {
    for (const SymInt& extent : node.shape) CollectSymbols(extent, symbols);
    for (const Affine& index : node.index) {
      CollectSymbols(index.offset, symbols);
      for (const SymInt& stride : index.strides) CollectSymbols(stride, symbols);
    }
  }
  for (NodeId input : graph.inputs) {
    for (const SymInt& extent : graph[input].shape) symbols.erase(extent.AsSymbol().value_or(-1));
  }
  return {symbols.begin(), symbols.end()};
}

Ref CallGraph(const Graph& graph, absl::Span<PyObject* const> arguments) {
  const size_t expected = graph.inputs.size() + FreeSymbols(graph).size();
  if (arguments.size() != expected)
    Refuse(PyExc_TypeError, absl::StrCat("the graph takes ", expected, " arguments, not ", arguments.size()));
  std::vector<Ref> given;
  for (size_t i = 0; i < graph.inputs.size(); ++i) given.push_back(ToInput(graph, i, arguments[i]));
  const std::vector<int64_t> symbols = BindSymbols(graph, given, arguments.subspan(given.size()));
  CheckBounds(graph, symbols);

  std::vector<Ref> inputs;
  std::vector<void*> addresses;
  for (size_t i = 0; i < given.size(); ++i) {
    const Node& input = graph[graph.inputs[i]];
    inputs.push_back(HasLayout(AsNdarray(given[i].get()), input, symbols) ? given[i] : AllocateLike(input, symbols));
    Copy(given[i], inputs[i]);
    addresses.push_back(PyArray_DATA(AsNdarray(inputs[i].get())));
  }
  Ref outputs = Ref::Checked(PyTuple_New(std::ssize(graph.outputs)));
  for (Py_ssize_t i = 0; i < std::ssize(graph.outputs); ++i) {
    const NodeId id = graph.outputs[i];
    PyTuple_SET_ITEM(
        outputs.get(), i,
        Ref::Checked(MakeArray({graph[id].dtype, graph[id].shape, {graph.OutputStrides(id), 0}}, symbols)).release());
    addresses.push_back(PyArray_DATA(AsNdarray(PyTuple_GET_ITEM(outputs.get(), i))));
  }
  const RunStatus status = Evaluate(graph, addresses, symbols);
  if (status == RunStatus::kSideExit) RaiseError("CheckError", "a check in the graph does not hold for these inputs");
  if (status == RunStatus::kOutOfMemory) Refuse(PyExc_MemoryError, "no memory for the graph's temporary arrays");
  for (size_t i = 0; i < given.size(); ++i) {
    if (graph.IsStoredTo(graph.inputs[i])) Copy(inputs[i], given[i]);
  }
  return outputs;
}

}  // namespace suture
