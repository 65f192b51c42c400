#include "ir/graph/counted_loop.h"

namespace suture {
namespace {

Value IndexValue(Builder& builder, const SymInt& size) { return builder.Index({}, {{}, size}); }

}  // namespace

// Neither side has a subtraction, since only from that form can LLVM count a loop's turns.
Value ConditionValue(Builder& builder, const Condition& condition) {
  SymInt negative = 0;
  for (const SymInt::Term& term : condition.difference.terms()) {
    SymInt product = -term.coefficient;
    for (const auto& atom : term.factors) product = product * SymInt::Of(atom);
    if (term.coefficient < 0) negative = negative + product;
  }
  const bool is_order = condition.relation == Condition::Relation::kNonNegative;
  const Value larger = IndexValue(builder, condition.difference + negative + (is_order ? 1 : 0));
  const Value smaller = IndexValue(builder, negative);
  if (is_order) return smaller < larger;
  return condition.relation == Condition::Relation::kZero ? larger == smaller : larger != smaller;
}

void ForEachIndex(Builder& builder, const SymInt& count, int64_t turns, absl::FunctionRef<SymInt(Value, int64_t)> bind,
                  absl::FunctionRef<void(const SymInt&)> body) {
  if (count == 0) return;
  if (count == 1) return body(0);
  const Value zero = IndexValue(builder, 0);
  const Value counter = builder.Alloc(DType::kI64, {}, {});
  Store(counter, {}, zero);
  const int header = builder.NewLabel();
  const int after = builder.NewLabel();
  builder.Add({.op = Op::kLoop, .constant = Scalar::FromInt(DType::kI64, turns), .number = header});
  const SymInt index = bind(Load(counter, {}, {}), turns / 2);
  JumpUnless(ConditionValue(builder, index < count), after);
  body(index);
  Store(counter, {}, IndexValue(builder, index + 1));
  builder.Control(Op::kJump, header);
  builder.Control(Op::kLabel, after);
}

void Repeat(Builder& builder, absl::FunctionRef<void(const LoopExit&)> body) {
  constexpr int64_t kTypicalTurns = 2;
  const int header = builder.NewLabel();
  const LoopExit exit{builder.NewLabel()};
  builder.Add({.op = Op::kLoop, .constant = Scalar::FromInt(DType::kI64, kTypicalTurns), .number = header});
  body(exit);
  builder.Control(Op::kJump, header);
  builder.Control(Op::kLabel, exit.label);
}

}  // namespace suture
