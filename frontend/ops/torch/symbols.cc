// Arithmetic and questions on symbolic sizes, as PyTorch's own code makes them.
#include <algorithm>

#include "frontend/ops/torch/probe_call.h"
#include "ir/symbolic/decide.h"

namespace suture::torch {
namespace {

constexpr int64_t kBeyondAnySize = int64_t{1} << 62;

// By one comparison after another, since only those can be guards.
std::optional<bool> TryEach(ShapeEnv& shapes, const SymBool& question) {
  if (const std::optional<bool> known = DecideStatically(shapes, question)) return known;
  if (question.kind() == SymBool::Kind::kIntegers) return shapes.TryDecide(question.condition());
  const bool decisive = question.kind() == SymBool::Kind::kOr;
  std::optional<bool> answer = !decisive;
  for (const SymBool& part : question.operands()) {
    const std::optional<bool> own = TryEach(shapes, part);
    if (own == decisive) return decisive;
    if (!own) answer.reset();
  }
  return answer;
}

bool ExpectEach(ShapeEnv& shapes, const SymBool& claim) {
  if (claim.kind() == SymBool::Kind::kIntegers) return shapes.Expect(claim.condition());
  if (claim.kind() == SymBool::Kind::kOr) return Decide(shapes, claim);
  return std::ranges::all_of(claim.operands(), [&](const SymBool& part) { return ExpectEach(shapes, part); });
}

SymValue ValueOf(ProbeCall& call, PyObject* node) {
  const ProbeCall::Symbol symbol = call.SymbolOf(node).value_or(nullptr);
  if (const auto* size = std::get_if<SymInt>(&symbol)) return *size;
  return std::get<SymBool>(symbol);
}

Ref Truth(bool value) { return Ref::Borrow(value ? Py_True : Py_False); }

}  // namespace

bool Decide(ShapeEnv& shapes, const SymBool& question) {
  if (const std::optional<bool> answer = TryEach(shapes, question)) return *answer;
  if (question.kind() == SymBool::Kind::kIntegers) return shapes.Decide(question.condition());
  const auto holds = [&](const SymBool& part) { return Decide(shapes, part); };
  return question.kind() == SymBool::Kind::kOr ? std::ranges::any_of(question.operands(), holds)
                                               : std::ranges::all_of(question.operands(), holds);
}

Ref ComputeWithSymbols(ProbeCall& call, Request request) {
  const std::string name = ToUtf8(request[0]);
  std::vector<SymValue> operands;
  for (PyObject* operand : request.subspan(1)) operands.push_back(ValueOf(call, operand));
  // PyTorch asks whether sizes fit 64 bits, and the difference from that bound would not.
  for (SymValue& operand : operands) {
    const auto* size = std::get_if<SymInt>(&operand);
    if (size != nullptr && size->is_constant() && (name[0] == '<' || name[0] == '>' || name.ends_with('=')))
      operand = SymInt(std::clamp(size->constant(), -kBeyondAnySize, kBeyondAnySize));
  }
  if ((name == "//" || name == "%") && !call.trace.shapes().Expect(!Equal(std::get<SymInt>(operands[1]), 0)))
    Fail("a division by zero");
  const SymValue result = Apply(name, operands);
  if (const auto* size = std::get_if<SymInt>(&result)) return call.ToPython(ProbeCall::Symbol(*size));
  return call.ToPython(ProbeCall::Symbol(std::get<SymBool>(result)));
}

Ref DecideSymbol(ProbeCall& call, Request request) {
  ShapeEnv& shapes = call.trace.shapes();
  const std::string how = ToUtf8(request[0]);
  const ProbeCall::Symbol symbol = call.SymbolOf(request[1]).value_or(nullptr);
  if (Object* const* number = std::get_if<Object*>(&symbol))
    return how == "has_hint" ? Truth(!(*number)->is_new) : Ref::Checked(PyNumber_Float(call.trace.Fix(*number)));
  if (how == "has_hint") return Truth(IsBacked(shapes, ValueOf(call, request[1])));
  if (const auto* size = std::get_if<SymInt>(&symbol))
    return Ref::Checked(
        PyLong_FromLongLong(how == "typical" ? size->Evaluate(shapes.hints()) : shapes.Specialize(*size)));
  const auto& question = std::get<SymBool>(symbol);
  if (how == "expect") return Truth(ExpectEach(shapes, question));
  if (how == "statically") return Truth(DecideStatically(shapes, question) == true);
  return Truth(how == "exactly" ? Decide(shapes, question) : TryEach(shapes, question).value_or(how == "or_true"));
}

}  // namespace suture::torch
