#include "frontend/bindings/graph_binding.h"

#include "frontend/bindings/conversions.h"
#include "frontend/bindings/graph_call.h"
#include "frontend/bindings/node_binding.h"
#include "frontend/bindings/shapes_binding.h"
#include "frontend/dispatch/machine_code.h"
#include "frontend/dispatch/python_classes.h"
#include "frontend/python/numpy_api.h"
#include "ir/graph/control_flow.h"
#include "ir/graph/printer.h"
#include "ir/symbolic/shape_record.h"

namespace suture {
namespace {

struct SharedGraph {
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<const ShapeRecord> shapes;  // This is never null.
  CodeOptions options;
};

// Returns (name, op, operands, shape, dtype, value, filename, line, attributes) for each node. An operand is the index
// of a node.
py::list Nodes(const Graph& graph) {
  const std::vector<std::string> names = NodeNames(graph);
  py::list nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const py::dict attributes = NodeAttributes(graph, node);
    py::object value = py::none();
    if (node.op == Op::kConstant) {
      ElementBytes bytes{};
      const DType dtype = node.dtype == DType::kBF16 ? DType::kF32 : node.dtype;
      node.constant.Store(dtype, &bytes);
      value = ToPython(Ref::Checked(PyArray_Scalar(&bytes, DescrOf(dtype), nullptr)));
      attributes["value"] = value.attr("item")();
    }
    nodes.append(py::make_tuple(Text(names[id]), Info(node.op).name, std::vector(node.args.begin(), node.args.end()),
                                SizesToPython(graph, node.shape), LongName(node.dtype), value,
                                Text(node.position.file < 0 ? "" : graph.files[node.position.file]), node.position.line,
                                attributes));
  }
  return nodes;
}

}  // namespace

void BindGraph(py::module_& module) {
  py::class_<SharedGraph>(module, "Graph")
      .def("nodes", [](const SharedGraph& self) { return Nodes(*self.graph); })
      .def("inputs", [](const SharedGraph& self) { return self.graph->inputs; })
      .def("inputs_may_alias", [](const SharedGraph& self) { return self.graph->inputs_may_alias; })
      .def("symbols",
           [](const SharedGraph& self) {
             std::vector<SymInt> symbols;
             for (const int symbol : FreeSymbols(*self.graph)) symbols.push_back(SymInt::Symbol(symbol));
             return SizesToPython(*self.graph, symbols);
           })
      .def("sources",
           [](const SharedGraph& self) {
             py::dict sources;
             for (int id = 0; const ShapeRecord::Symbol& symbol : self.shapes->symbols)
               sources[Text(SymInt::Symbol(id++).ToString())] = Text(symbol.source);
             return sources;
           })
      .def("shape_env", [](const SharedGraph& self) { return RestoredShapeEnv(*self.shapes); })
      .def("outputs", [](const SharedGraph& self) { return self.graph->outputs; })
      .def("text", [](const SharedGraph& self) { return Text(ToString(*self.graph)); })
      .def("listing",
           [](const SharedGraph& self, bool assembly) {
             try {
               return ListMachineCode(*self.graph, self.options, assembly ? Listing::kAssembly : Listing::kLlvmIr);
             } catch (const std::runtime_error& error) {
               RaiseError("CompileError", error.what());
             }
           })
      .def("evaluate", [](const SharedGraph& self, const py::tuple& arguments) {
        return ToPython(CallGraph(*self.graph, {PySequence_Fast_ITEMS(arguments.ptr()), arguments.size()}));
      });
  python_classes.graph = [](std::shared_ptr<const Graph> graph, std::shared_ptr<const ShapeRecord> shapes,
                            const CodeOptions& options) {
    if (!shapes) shapes = std::make_shared<const ShapeRecord>();
    return Instance(SharedGraph{std::move(graph), std::move(shapes), options});
  };
}

}  // namespace suture
