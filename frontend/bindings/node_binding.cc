#include "frontend/bindings/node_binding.h"

#include <vector>

#include "frontend/bindings/conversions.h"
#include "frontend/ops/library_function.h"
#include "ir/graph/strict.h"

namespace suture {
namespace {

py::object SizeToPython(const Graph& graph, const SymInt& size) {
  return size.is_constant() ? py::int_(size.constant()) : Text(size.ToString(graph.symbol_names));
}

py::object ArgumentToPython(const Callee& callee, const LibraryArgument& argument) {
  using enum LibraryArgument::Kind;
  const auto operand = [](const auto& position, const char* form) {
    return py::handle(Import("suture.graph.Operand"))(position, form);
  };
  switch (argument.kind) {
    case kConstant: return ToPython(argument.constant);
    case kRegister: return operand(py::none(), "object");
    case kArray:
    case kUnlockedArray: return operand(argument.index, "array");
    case kScalar: return operand(argument.index, "scalar");
    case kNumber: return operand(argument.index, "number");
    case kResult: return operand(callee.argument_count + argument.index, "array");
    case kTuple:
    case kList: break;
  }
  py::list items;
  for (const LibraryArgument& item : argument.items) items.append(ArgumentToPython(callee, item));
  if (argument.kind == kTuple) return py::tuple(items);
  return items;
}

void AddCallAttributes(const Callee& callee, py::dict& attributes) {
  using enum LibraryFunction::Phase;
  const LibraryFunction& function = FunctionOf(callee);
  attributes["callee"] = Text(callee.name);
  attributes["argument_count"] = callee.argument_count;
  attributes["result_count"] = callee.result_count;
  if (function.on_handles != nullptr) return;  // Its tensors are not in the graph.
  attributes["phase"] = function.phase == kCall ? "call" : function.phase == kCount ? "count" : "fetch";

  py::object called = py::none();
  py::list positional;
  py::dict keywords;
  if (function.phase != kFetch) {
    const Py_ssize_t count = std::ssize(function.arguments);
    const Py_ssize_t first_keyword = count - (function.keywords ? PyTuple_GET_SIZE(function.keywords.get()) : 0);
    called = ArgumentToPython(callee, function.arguments[0]);
    for (Py_ssize_t i = 1; i < count; ++i) {
      const py::object argument = ArgumentToPython(callee, function.arguments[i]);
      if (i < first_keyword) {
        positional.append(argument);
      } else {
        keywords[py::handle(PyTuple_GET_ITEM(function.keywords.get(), i - first_keyword))] = argument;
      }
    }
  }
  attributes["function"] = called;
  attributes["arguments"] = py::tuple(positional);
  attributes["keywords"] = keywords;

  py::list results;
  py::object counted = py::none();
  if (function.phase == kCount) {
    counted = py::make_tuple(function.counted.leaf, function.counted.axis);
  } else {
    for (const LibraryFunction::Leaf& leaf : function.leaves)
      results.append(leaf.result < 0 ? py::object(py::none()) : py::int_(callee.argument_count + leaf.result));
  }
  attributes["results"] = py::tuple(results);
  attributes["counted"] = counted;
}

void AddIndexAttributes(const Graph& graph, const Node& node, py::dict& attributes) {
  if (node.op == Op::kView) {
    py::list map;
    for (const Affine& index : node.index)
      map.append(py::make_tuple(SizeToPython(graph, index.offset), SizesToPython(graph, index.strides)));
    attributes["index_map"] = py::tuple(map);
  } else if (!node.index.empty()) {
    if (!IsStorage(node.op)) attributes["offset"] = SizeToPython(graph, node.index[0].offset);
    attributes["strides"] = SizesToPython(graph, node.index[0].strides);
  }
}

}  // namespace

py::tuple SizesToPython(const Graph& graph, absl::Span<const SymInt> sizes) {
  py::list items;
  for (const SymInt& size : sizes) items.append(SizeToPython(graph, size));
  return {items};
}

// Watches and `fallible` nodes are not described, since they occur only in the graphs that look for NumPy's warnings.
py::dict NodeAttributes(const Graph& graph, const Node& node) {
  py::dict attributes;
  AddIndexAttributes(graph, node, attributes);
  if (HasAxes(node.op)) attributes["axes"] = py::tuple(py::cast(std::vector(node.axes.begin(), node.axes.end())));
  if (MayBeStrict(node.op, DType::kF64)) attributes["strict"] = node.is_strict;
  if (IsControl(node.op)) attributes["label"] = node.number;
  if (node.op == Op::kLoop) attributes["turns"] = node.constant.as_int();
  if (node.op == Op::kBind) attributes["symbol"] = SizeToPython(graph, SymInt::Symbol(node.number));
  if (node.op == Op::kCall) AddCallAttributes(graph.callees[node.number], attributes);
  if (MayExit(node.op)) attributes["exit"] = node.exit;
  if (node.op == Op::kCheck) attributes["may_wait"] = node.may_wait;
  return attributes;
}

}  // namespace suture
