#include "ir/graph/parser.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/strict.h"
#include "ir/graph/verifier.h"
#include "ir/symbolic/scanner.h"
#include "ir/symbolic/size_parser.h"

namespace suture {
namespace {

constexpr int kMaxRank = 64;
constexpr int kFirstAxisSymbol = 1 << 20;  // While an index is read, `iN` is a symbol like any other.
constexpr int64_t kDefaultHint = 64;

[[noreturn]] void Fail(const std::string& why) { throw std::runtime_error(why); }

template <typename T>
std::optional<T> NumberFrom(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<Scalar> ScalarFrom(std::string_view text, DType dtype) {
  std::optional<Scalar> scalar;
  if (dtype == DType::kBool) {
    if (text == "true" || text == "false") scalar = Scalar::FromInt(dtype, text == "true" ? 1 : 0);
  } else if (IsComplex(dtype)) {
    for (size_t sign = 1; sign < text.size() && text.ends_with('j') && !scalar; ++sign) {
      if (text[sign] != '+' && text[sign] != '-') continue;
      const size_t start = text[sign] == '+' ? sign + 1 : sign;
      const std::optional<Scalar> real = ScalarFrom(text.substr(0, sign), PartType(dtype));
      const std::optional<Scalar> imag = ScalarFrom(text.substr(start, text.size() - 1 - start), PartType(dtype));
      if (real && imag) scalar = Scalar::FromComplex(dtype, real->as_float(), imag->as_float());
    }
  } else if (IsFloat(dtype)) {
    const std::optional<float> single = dtype == DType::kF32 ? NumberFrom<float>(text) : std::nullopt;
    if (const auto value = NumberFrom<double>(text)) scalar = Scalar::FromFloat(dtype, single ? *single : *value);
  } else {
    const int64_t value = IsSigned(dtype) ? NumberFrom<int64_t>(text).value_or(0)
                                          : static_cast<int64_t>(NumberFrom<uint64_t>(text).value_or(0));
    if (Scalar::FromInt(dtype, value).ToString(dtype) == text) scalar = Scalar::FromInt(dtype, value);
  }
  return scalar;
}

bool MentionsAxis(const SymInt& value) {
  bool found = false;
  value.ForEachSymbol([&](int symbol) { found |= symbol >= kFirstAxisSymbol; });
  return found;
}

class Parser : public Scanner {
 public:
  using Scanner::Scanner;

  Graph Parse() {
    Accept("\xEF\xBB\xBF");
    Expect("graph");
    Expect("(");
    List(")", [&] { Parameter(); });
    graph_.inputs_may_alias = Accept("may_alias");
    Expect("{");
    while (!Accept("return")) Statement();
    List("}", [&] { graph_.outputs.push_back(Reference()); });
    SkipSpace();
    if (at_ != text_.size()) Fail("text follows the end of the graph");
    if (const absl::Status status = Verify(graph_); !status.ok()) Fail(std::string(status.message()));
    return std::move(graph_);
  }

 private:
  SymInt Symbol(const std::string& word) {
    const auto axis = word[0] == 'i' ? NumberFrom<uint16_t>(std::string_view(word).substr(1)) : std::nullopt;
    if (axis) return SymInt::Symbol(kFirstAxisSymbol + *axis);
    auto& names = graph_.symbol_names;
    const auto id = std::ranges::find(names, word) - names.begin();
    if (std::cmp_equal(id, names.size())) {
      names.push_back(word);
      graph_.symbol_hints.push_back(kDefaultHint);
    }
    return SymInt::Symbol(static_cast<int>(id));
  }

  SymInt Sum() {
    return ParseSize(*this, [&](const std::string& name) { return Symbol(name); });
  }

  Affine Index(int rank) {
    Affine index{{}, Sum()};
    for (int axis = 0; axis < rank; ++axis) {
      auto [stride, rest] = index.offset.DivideTerms(SymInt::Symbol(kFirstAxisSymbol + axis));
      if (MentionsAxis(stride)) Fail("an index must be linear in i0, i1, ...");
      index.strides.push_back(std::move(stride));
      index.offset = std::move(rest);
    }
    if (MentionsAxis(index.offset)) Fail("an index must be linear in the axes of its node");
    return index;
  }

  void Type(Node& node) {
    const std::string name = Word("a dtype");
    const std::optional<DType> dtype = DTypeNamed(name);
    if (!dtype) Fail(absl::StrCat("`", name, "` is not a dtype"));
    node.dtype = *dtype;
    Expect("[");
    List("]", [&] { node.shape.push_back(Sum()); });
    if (node.rank() > kMaxRank) Fail("too many axes");
    if (std::ranges::any_of(node.shape, MentionsAxis)) Fail("an extent cannot depend on i0, i1, ...");
    SymInt count = 1;
    for (const SymInt& extent : node.shape) {
      if (extent != 0) CheckLength(count = count * extent);
    }
  }

  Scalar Literal(const std::string& text, DType dtype) {
    const std::optional<Scalar> value = ScalarFrom(text, dtype);
    if (!value) Fail(absl::StrCat("`", text, "` is not a value of ", std::string(Name(dtype))));
    return *value;
  }

  NodeId Reference() {
    Expect("%");
    const std::string name = Word("a name");
    const auto found = nodes_by_name_.find(name);
    if (found == nodes_by_name_.end()) Fail(absl::StrCat("%", name, " is not defined"));
    return found->second;
  }

  bool IsAtReference() {
    SkipSpace();
    return text_.substr(at_).starts_with('%');
  }

  int Number(const char* what) {
    const std::optional<int> number = NumberFrom<int>(Word(what, "-"));
    if (!number) Fail(absl::StrCat("expected ", what));
    return *number;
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
      node.number = Sum().AsSymbol().value_or(kFirstAxisSymbol);
      if (node.number >= kFirstAxisSymbol) Fail("only a symbol can be bound");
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
    }
    if (node.op == Op::kFallible) node.number = enclosed("site(", "a site");
    if (IsElementwise(node.op) && Accept("watch(")) {
      node.watch.table = Sum().AsSymbol().value_or(kFirstAxisSymbol);
      if (node.watch.table >= kFirstAxisSymbol) Fail("a symbol must hold the address of the table");
      Expect(",");
      node.watch.row = Number("a row");
      Expect(")");
    }
    if (MayExit(node.op)) node.exit = enclosed("exit(", "an exit");
    node.may_wait = node.op == Op::kCheck && node.exit == 0 && Accept("may_wait");
  }

  void Operands(Node& node) {
    if (Info(node.op).arity < 0 && IsAtReference()) {
      do node.args.push_back(Reference());
      while (Accept(","));
    }
    std::vector<std::pair<int, std::string>> literals;
    std::optional<DType> dtype;
    for (int i = 0; i < Info(node.op).arity; ++i) {
      if (i > 0) Expect(",");
      if (IsAtReference()) {
        node.args.push_back(Reference());
        if (i > 0 || node.op != Op::kSelect) dtype = graph_[node.args.back()].dtype;
      } else {
        literals.emplace_back(i, Word("an operand", ".+-"));
        node.args.push_back(0);
      }
    }
    for (const auto& [i, text] : literals) {
      if (!dtype) Fail(absl::StrCat("no other operand tells the dtype of `", text, "`"));
      node.args[i] = Add({.op = Op::kConstant, .dtype = *dtype, .constant = Literal(text, *dtype)}, "");
    }
  }

  void Attributes(Node& node) {
    if (node.op == Op::kConstant) node.constant = Literal(Word("a value", ".+-"), node.dtype);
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
    const std::string word = Word("an operation or `return`");
    const std::optional<Op> op = OpNamed(word);
    if (!op || op == Op::kInput) Fail(absl::StrCat("`", word, "` is not an operation"));
    if (IsEffect(*op) != name.empty())
      Fail(absl::StrCat("`", word, name.empty() ? "` needs a name" : "` has no result"));
    if (!typed && !IsEffect(*op) && (DeclaresShape(*op) || Info(*op).result == ResultType::kDeclared)) {
      Fail(absl::StrCat("`", word, "` needs a type"));
    }
    node.op = *op;
    Operands(node);
    Attributes(node);
    ControlAttributes(node);
    const Node& added = graph_[Add(node, name)];
    if (typed && (added.dtype != node.dtype || added.shape != node.shape)) {
      Fail(absl::StrCat("%", name, " is ", std::string(Name(added.dtype)), ToString(added.shape, graph_.symbol_names)));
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
    return absl::InvalidArgumentError(absl::StrCat("line ", parser.line(), ": ", error.what()));
  }
}

}  // namespace suture
