#include "ir/symbolic/decide.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "ir/symbolic/facts.h"
#include "ir/symbolic/guard_log.h"

namespace suture {
namespace {

bool IsListed(const GuardLog::Section& section, const SymBool& condition) {
  const std::string text = condition.ToString();
  return std::ranges::any_of(section.entries, [&](const auto& entry) { return entry.condition.ToString() == text; });
}

absl::Span<const SymBool> Conjuncts(const SymBool& claim) {
  return claim.kind() == SymBool::Kind::kAnd ? claim.operands() : absl::MakeConstSpan(&claim, 1);
}

bool Follows(const ShapeEnv& shapes, const SymBool& claim) {
  const auto follows = [&](const SymBool& part) { return Follows(shapes, part); };
  if (claim.kind() == SymBool::Kind::kIntegers) return shapes.DecideStatically(claim.condition()) == true;
  if (claim.kind() == SymBool::Kind::kAnd) return std::ranges::all_of(claim.operands(), follows);
  return IsListed(shapes.log().guards, claim) || std::ranges::any_of(claim.operands(), follows);
}

// Records `claim` as a guard. It must be backed, and hold for the hints.
void Guard(ShapeEnv& shapes, const SymBool& claim) {
  for (const SymBool& part : Conjuncts(claim)) {
    if (part.kind() == SymBool::Kind::kIntegers) {
      shapes.Decide(part.condition());
    } else if (!Follows(shapes, part)) {
      shapes.log().Add(shapes.log().guards, part, shapes.sources());
    }
  }
}

bool ProvePartByPart(ShapeEnv& shapes, const SymBool& claim) {
  if (claim.kind() == SymBool::Kind::kIntegers) return shapes.Prove(claim.condition());
  if (Follows(shapes, claim)) return true;
  if (IsBacked(shapes, claim)) {
    if (!shapes.log().guards.is_recording() || claim.TryEvaluate(shapes.hints()) != true) return false;
    Guard(shapes, claim);
    return true;
  }
  const auto prove = [&](const SymBool& part) { return Prove(shapes, part); };
  return claim.kind() == SymBool::Kind::kAnd ? std::ranges::all_of(claim.operands(), prove)
                                             : std::ranges::any_of(claim.operands(), prove);
}

}  // namespace

bool IsBacked(const ShapeEnv& shapes, const SymValue& value) {
  bool is_backed = true;
  ForEachSymbol(value, [&](int symbol) { is_backed = is_backed && shapes.IsBacked(SymInt::Symbol(symbol)); });
  return is_backed;
}

SymValue Simplify(const ShapeEnv& shapes, const SymValue& value) {
  if (const auto* integer = std::get_if<SymInt>(&value)) return shapes.Simplify(*integer);
  const auto* truth = std::get_if<SymBool>(&value);
  if (truth == nullptr) return value;
  if (const std::optional<bool> answer = DecideStatically(shapes, *truth)) return SymBool(*answer);
  if (truth->kind() == SymBool::Kind::kFloats) return value;
  if (truth->kind() == SymBool::Kind::kIntegers) {
    return SymBool(Condition{shapes.Simplify(truth->condition().difference), truth->condition().relation});
  }
  std::vector<SymBool> parts;
  for (const SymBool& part : truth->operands()) parts.push_back(std::get<SymBool>(Simplify(shapes, part)));
  return SymBool::Join(truth->kind(), parts);
}

std::optional<bool> DecideStatically(const ShapeEnv& shapes, const SymBool& question) {
  if (question.kind() == SymBool::Kind::kIntegers) return shapes.DecideStatically(question.condition());
  if (Follows(shapes, question)) return true;
  if (Follows(shapes, !question)) return false;
  return std::nullopt;
}

bool Prove(ShapeEnv& shapes, const SymBool& claim) {
  if (claim.kind() != SymBool::Kind::kAnd) return ProvePartByPart(shapes, claim);
  ShapeEnv trial = shapes;  // If a later part fails, the guards of the earlier ones must not stay.
  if (!ProvePartByPart(trial, claim)) return false;
  shapes = trial;
  return true;
}

std::optional<bool> TryDecide(ShapeEnv& shapes, const SymBool& question, bool size_obliviously) {
  if (question.kind() == SymBool::Kind::kIntegers) {
    try {
      return size_obliviously ? shapes.DecideSizeObliviously(question.condition())
                              : shapes.TryDecide(question.condition());
    } catch (const DataDependent&) {
      return std::nullopt;
    }
  }
  if (const std::optional<bool> answer = DecideStatically(shapes, question)) return answer;
  if (IsBacked(shapes, question)) {
    const std::optional<bool> answer = question.TryEvaluate(shapes.hints());
    if (!answer) throw std::overflow_error("a value overflows, or is divided by zero");
    Guard(shapes, *answer ? question : !question);
    return answer;
  }
  if (question.kind() == SymBool::Kind::kFloats) return std::nullopt;
  const bool decisive = question.kind() == SymBool::Kind::kOr;
  std::optional<bool> answer = !decisive;
  for (const SymBool& part : question.operands()) {
    const std::optional<bool> value = TryDecide(shapes, part, size_obliviously);
    if (value == decisive) return decisive;
    if (!value) answer.reset();
  }
  return answer;
}

bool Expect(ShapeEnv& shapes, const SymBool& claim) {
  if (const std::optional<bool> answer = TryDecide(shapes, claim)) return *answer;
  return std::ranges::all_of(Conjuncts(claim), [&](const SymBool& part) {
    if (part.kind() == SymBool::Kind::kIntegers) return shapes.Expect(part.condition());
    if (const std::optional<bool> answer = TryDecide(shapes, part)) return *answer;
    if (!IsListed(shapes.log().assertions, part)) shapes.log().Add(shapes.log().assertions, part, shapes.sources());
    return true;
  });
}

std::optional<SymValue> TrySpecialize(ShapeEnv& shapes, const SymValue& value) {
  if (const auto* integer = std::get_if<SymInt>(&value)) {
    try {
      return SymInt(shapes.Specialize(*integer));
    } catch (const DataDependent&) {
      return std::nullopt;
    }
  }
  if (const auto* truth = std::get_if<SymBool>(&value)) {
    const std::optional<bool> answer = TryDecide(shapes, *truth);
    return answer ? std::optional<SymValue>(SymBool(*answer)) : std::nullopt;
  }
  if (!IsBacked(shapes, value)) return std::nullopt;
  std::optional<SymValue> hint = TryEvaluate(value, shapes.hints());
  if (!hint) throw std::overflow_error("a value overflows, or is divided by zero");
  Guard(shapes, std::get<SymBool>(Apply("identical", {value, *hint})));
  return hint;
}

bool Assume(ShapeEnv& shapes, const SymBool& axiom) {
  const absl::Span<const SymBool> parts = Conjuncts(axiom);
  if (std::ranges::any_of(parts, [](const SymBool& part) { return part.kind() != SymBool::Kind::kIntegers; }))
    return false;
  for (const SymBool& part : parts) shapes.Assume(part.condition());
  return true;
}

std::vector<SymBool> Axioms(const ShapeEnv& shapes) {
  std::vector<SymBool> axioms;
  for (const Condition& fact : shapes.facts().learnt()) axioms.emplace_back(fact);
  for (const GuardLog::Entry& guard : shapes.log().guards.entries) {
    if (guard.condition.kind() != SymBool::Kind::kIntegers) axioms.push_back(guard.condition);
  }
  std::ranges::sort(axioms, {}, [](const SymBool& axiom) { return axiom.ToString(); });
  return axioms;
}

std::vector<SymBool> Implications(const SymBool& claim) {
  std::vector<SymBool> implied;
  for (const SymBool& part : Conjuncts(claim)) {
    implied.push_back(part);
    if (part.kind() != SymBool::Kind::kIntegers || part.AsConstant()) continue;
    const auto& [difference, relation] = part.condition();
    if (relation == Condition::Relation::kZero) {
      implied.insert(implied.end(), {SymBool(difference >= 0), SymBool(difference <= 0)});
    } else if (relation == Condition::Relation::kNonNegative) {
      implied.insert(implied.end(), {SymBool(difference >= -1), SymBool(!Equal(difference, -1))});
    }
  }
  return implied;
}

}  // namespace suture
