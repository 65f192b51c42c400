#include "ir/graph/parser.h"

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/ir_scanner.h"
#include "ir/graph/strict.h"
#include "ir/graph/verifier.h"

namespace suture {
namespace {

class Parser : public IrScanner {
 public:
  using IrScanner::IrScanner;

  Graph Parse() {
    Expect("graph");
    Expect("(");
    List(")", [&] { Parameter(); });
    graph_.inputs_may_alias = Accept("may_alias");
    Expect("{");
    while (!Accept("return")) Statement();
    List("}", [&] { graph_.outputs.push_back(Reference()); });
    if (!IsAtEnd()) Fail("text follows the end of the graph");
    graph_.symbol_names = symbol_names();
    graph_.symbol_hints = SymbolHints();
    if (const absl::Status status = Verify(graph_); !status.ok()) Fail(std::string(status.message()));
    return std::move(graph_);
  }

 private:
  void Type(Node& node) {
    node.dtype = DTypeName();
    node.shape = Extents();
  }

  NodeId Reference() {
    Expect("%");
    const std::string name = Word("a name");
    const auto found = nodes_by_name_.find(name);
    if (found == nodes_by_name_.end()) Fail(absl::StrCat("%", name, " is not defined"));
    return found->second;
  }

  void ControlAttributes(Node& node) {
    const auto enclosed = [&](const char* opening, const char* what) {
      if (!Accept(opening)) return 0;
      const int number = Number(what);
      Expect(")");
      return number;
    };
    if (node.op == Op::kJumpUnless) Expect("jump");
    if (IsControl(node.op)) {
      Expect("@");
      node.number = Number("a label");
    }
    if (node.op == Op::kLoop) node.constant = Scalar::FromInt(DType::kI64, enclosed("turns(", "a number of turns"));
    if (node.op == Op::kBind) {
      Expect("as");
      node.number = SymbolName("only a symbol can be bound");
    }
    if (node.op == Op::kCall) {
      Expect("to(");
      node.number = static_cast<int>(graph_.callees.size());
      Callee& callee = graph_.callees.emplace_back(Callee{Word("a callee", "_.")});
      for (int* count : {&callee.argument_count, &callee.result_count}) {
        Expect(",");
        if ((*count = Number("a count")) < 0 || *count > std::ssize(node.args)) Fail("wrong number of operands");
      }
      Expect(")");
      if (Peek("subroutine(")) callee.subroutine_arguments = enclosed("subroutine(", "a count");
    }
    if (node.op == Op::kFallible) node.number = enclosed("site(", "a site");
    if (IsElementwise(node.op)) node.watch = OptionalWatch();
    if (MayExit(node.op)) node.exit = enclosed("exit(", "an exit");
    node.may_wait = node.op == Op::kCheck && node.exit == 0 && Accept("may_wait");
  }

  void Operands(Node& node) {
    if (Info(node.op).arity < 0 && Peek("%")) {
      do node.args.push_back(Reference());
      while (Accept(","));
    }
    std::vector<std::pair<int, std::string>> literals;
    std::optional<DType> dtype;
    for (int i = 0; i < Info(node.op).arity; ++i) {
      if (i > 0) Expect(",");
      if (Peek("%")) {
        node.args.push_back(Reference());
        if (i > 0 || node.op != Op::kSelect) dtype = graph_[node.args.back()].dtype;
      } else {
        literals.emplace_back(i, Word("an operand", ".+-"));
        node.args.push_back(0);
      }
    }
    for (const auto& [i, text] : literals) {
      if (!dtype) Fail(absl::StrCat("no other operand tells the dtype of `", text, "`"));
      node.args[i] = Add({.op = Op::kConstant, .dtype = *dtype, .constant = ToScalar(text, *dtype)}, "");
    }
  }

  void Attributes(Node& node) {
    if (node.op == Op::kConstant) node.constant = Literal(node.dtype);
    if (HasAxes(node.op)) {
      Expect("axes(");
      List(")", [&] { node.axes.push_back(NumberFrom<int>(Word("an axis")).value_or(-1)); });
    }
    node.is_strict = MayBeStrict(node.op, node.dtype) && Accept("strict");
    const int rank = node.op == Op::kStore ? graph_[node.args[1]].rank() : node.rank();
    if (Accept("at(")) List(")", [&] { node.index.push_back(Index(rank)); });
    if (IsStorage(node.op) && node.index.empty()) node.index = {{RowMajorStrides(node.shape), 0}};
  }

  NodeId Add(Node node, const std::string& name) {
    if (const absl::Status status = InferType(graph_, node); !status.ok()) Fail(std::string(status.message()));
    if (!name.empty() && !nodes_by_name_.emplace(name, graph_.size()).second) {
      Fail(absl::StrCat("%", name, " is defined twice"));
    }
    graph_.nodes.push_back(std::move(node));
    return graph_.size() - 1;
  }

  void Parameter() {
    Expect("%");
    graph_.input_names.push_back(Word("a name"));
    Expect(":");
    Node node{.op = Op::kInput};
    Type(node);
    Attributes(node);
    graph_.inputs.push_back(Add(std::move(node), graph_.input_names.back()));
  }

  void Statement() {
    Node node{.op = Op::kInput};
    const std::string name = Accept("%") ? Word("a name") : "";
    const bool typed = !name.empty() && Accept(":");
    if (typed) Type(node);
    if (!name.empty()) Expect("=");
    const Op op = OpName("an operation or `return`");
    const std::string word(Info(op).name);
    if (IsEffect(op) != name.empty())
      Fail(absl::StrCat("`", word, name.empty() ? "` needs a name" : "` has no result"));
    if (!typed && !IsEffect(op) && (DeclaresShape(op) || Info(op).result == ResultType::kDeclared)) {
      Fail(absl::StrCat("`", word, "` needs a type"));
    }
    node.op = op;
    Operands(node);
    Attributes(node);
    ControlAttributes(node);
    const Node& added = graph_[Add(node, name)];
    if (typed && (added.dtype != node.dtype || added.shape != node.shape)) {
      Fail(absl::StrCat("%", name, " is ", std::string(Name(added.dtype)), ToString(added.shape, symbol_names())));
    }
  }

  Graph graph_;
  absl::flat_hash_map<std::string, NodeId> nodes_by_name_;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text) {
  Parser parser(text);
  try {
    return parser.Parse();
  } catch (const std::runtime_error& error) {  // This also catches a size that overflows.
    return parser.ErrorHere(error);
  }
}

}  // namespace suture
