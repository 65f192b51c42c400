// Evaluates the arithmetic and conditions that PyTorch's own code applies to symbolic sizes.
#include <algorithm>

#include "frontend/ops/torch/probe_call.h"
#include "frontend/ops/torch/requests.h"
#include "ir/symbolic/decide.h"

namespace suture::torch {
namespace {

constexpr int64_t kBeyondAnySize = int64_t{1} << 62;

// Decides one comparison after another, since only a single comparison can be a guard.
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

Ref ComputeWithSymbols(ProbeCall& call, const std::string& name, absl::Span<PyObject* const> nodes) {
  std::vector<SymValue> operands;
  for (PyObject* operand : nodes) operands.push_back(ValueOf(call, operand));
  // PyTorch asks whether sizes fit 64 bits, and the difference from that bound would not.
  for (SymValue& operand : operands) {
    const auto* size = std::get_if<SymInt>(&operand);
    if (size != nullptr && size->is_constant() && (name[0] == '<' || name[0] == '>' || name.ends_with('=')))
      operand = SymInt(std::clamp(size->constant(), -kBeyondAnySize, kBeyondAnySize));
  }
  if ((name == "//" || name == "%") && !call.trace.shapes().Expect(!Equal(std::get<SymInt>(operands[1]), 0)))
    StopAtError("a division by zero");
  const SymValue result = Apply(name, operands);
  if (const auto* size = std::get_if<SymInt>(&result)) return call.ToPython(ProbeCall::Symbol(*size));
  return call.ToPython(ProbeCall::Symbol(std::get<SymBool>(result)));
}

Ref DecideSymbol(ProbeCall& call, Question question, PyObject* node) {
  ShapeEnv& shapes = call.trace.shapes();
  const ProbeCall::Symbol symbol = call.SymbolOf(node).value_or(nullptr);
  if (Object* const* number = std::get_if<Object*>(&symbol))
    return question == Question::kHasHint ? Truth(!(*number)->is_new)
                                          : Ref::Checked(PyNumber_Float(Fix(call.trace, *number)));
  if (question == Question::kHasHint) return Truth(IsBacked(shapes, ValueOf(call, node)));
  if (const auto* size = std::get_if<SymInt>(&symbol))
    return ToInt(question == Question::kTypical ? size->Evaluate(shapes.hints()) : shapes.Specialize(*size));
  const auto& condition = std::get<SymBool>(symbol);
  switch (question) {
    case Question::kExpect: return Truth(ExpectEach(shapes, condition));
    case Question::kStatically: return Truth(DecideStatically(shapes, condition) == true);
    case Question::kExactly: return Truth(Decide(shapes, condition));
    default: return Truth(TryEach(shapes, condition).value_or(question == Question::kOrTrue));
  }
}

}  // namespace suture::torch
