#include "ir/graph/printer.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

// A constant is printed inline if each of its users has another operand that shows the dtype.
std::vector<bool> FindInlineConstants(const Graph& graph) {
  std::vector<bool> inlined(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) inlined[id] = graph[id].op == Op::kConstant;
  for (const Node& node : graph.nodes) {
    const auto is_typed = [&](NodeId arg) { return graph[arg].op != Op::kConstant; };
    const auto values = node.args.begin() + (node.op == Op::kSelect ? 1 : 0);
    const bool typed = Info(node.op).arity >= 0 && std::any_of(values, node.args.end(), is_typed);
    for (auto arg = node.args.begin(); arg != node.args.end(); ++arg) {
      if (!typed || arg < values) inlined[*arg] = false;
    }
  }
  for (NodeId id : graph.outputs) inlined[id] = false;
  return inlined;
}

std::string TypeOf(const Graph& graph, const Node& node) {
  return std::string(Name(node.dtype)) + ToString(node.shape, graph.symbol_names);
}

std::string AttributesOf(const Graph& graph, const Node& node) {
  if (node.op == Op::kConstant) return " " + node.constant.ToString(node.dtype);
  if (node.op == Op::kLoop) return absl::StrCat(" @", node.number, " turns(", node.constant.as_int(), ")");
  if (IsControl(node.op)) return absl::StrCat(node.op == Op::kJumpUnless ? " jump @" : " @", node.number);
  if (node.op == Op::kBind) return " as " + SymInt::Symbol(node.number).ToString(graph.symbol_names);
  if (node.op == Op::kFallible) return absl::StrCat(" site(", node.number, ")");
  if (const auto [table, row] = node.watch; node.watch)
    return absl::StrCat(" watch(", SymInt::Symbol(table).ToString(graph.symbol_names), ", ", row, ")");
  if (node.op == Op::kCall) {
    const Callee& callee = graph.callees[node.number];
    return absl::StrCat(
        " to(", callee.name, ", ", callee.argument_count, ", ", callee.result_count, ")",
        callee.subroutine_arguments ? absl::StrCat(" subroutine(", *callee.subroutine_arguments, ")") : "", " exit(",
        node.exit, ")");
  }
  if (node.op == Op::kPoll || node.exit != 0) return absl::StrCat(" exit(", node.exit, ")");
  if (node.may_wait) return " may_wait";
  if (HasAxes(node.op)) return absl::StrCat(" axes(", absl::StrJoin(node.axes, ", "), ")");
  if (node.index.empty() || (IsStorage(node.op) && node.index[0].strides == RowMajorStrides(node.shape))) return "";
  const auto format = [&](std::string* out, const Affine& index) { *out += index.ToString(graph.symbol_names); };
  return absl::StrCat(" at(", absl::StrJoin(node.index, ", ", format), ")");
}

}  // namespace

std::string Identifier(const std::string& source) {
  std::string name;
  for (char c : source) {
    if (absl::ascii_isalnum(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || absl::ascii_isdigit(name[0]) ? "in" + name : name;
}

std::vector<std::string> NodeNames(const Graph& graph) {
  std::vector<std::string> names(graph.size());
  absl::flat_hash_set<std::string> taken;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    std::string name = Identifier(graph.input_names[i]);
    while (!taken.insert(name).second) absl::StrAppend(&name, "_", i);
    names[graph.inputs[i]] = name;
  }
  const std::vector<bool> inlined = FindInlineConstants(graph);
  int next = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kInput && !IsEffect(graph[id].op) && !inlined[id]) names[id] = absl::StrCat(next++);
  }
  return names;
}

std::string ToString(const Graph& graph) {
  const std::vector<std::string> names = NodeNames(graph);
  const auto operand = [&](std::string* out, NodeId id) {
    *out += names[id].empty() ? graph[id].constant.ToString(graph[id].dtype) : "%" + names[id];
  };
  const auto parameter = [&](std::string* out, NodeId id) {
    absl::StrAppend(out, "%", names[id], ": ", TypeOf(graph, graph[id]), AttributesOf(graph, graph[id]));
  };
  std::string text = absl::StrCat("graph(", absl::StrJoin(graph.inputs, ", ", parameter), ")",
                                  graph.inputs_may_alias ? " may_alias {\n" : " {\n");
  const Loops loops(graph.nodes);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kInput || (node.op == Op::kConstant && names[id].empty())) continue;
    const auto is_inside = [&](const Loops::Loop& loop) { return loop.first < id && id <= loop.last; };
    text.append(2 + 2 * std::ranges::count_if(loops.all(), is_inside), ' ');
    if (!IsEffect(node.op)) absl::StrAppend(&text, "%", names[id], ": ", TypeOf(graph, node), " = ");
    absl::StrAppend(&text, std::string(Info(node.op).name), node.args.empty() ? "" : " ",
                    absl::StrJoin(node.args, ", ", operand), AttributesOf(graph, node),
                    node.is_strict ? " strict\n" : "\n");
  }
  absl::StrAppend(&text, "  return", graph.outputs.empty() ? "" : " ", absl::StrJoin(graph.outputs, ", ", operand));
  return text + "\n}\n";
}

}  // namespace suture
