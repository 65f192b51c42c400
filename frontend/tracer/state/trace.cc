#include "frontend/tracer/state/trace.h"

#include "frontend/guards/guard_recorder.h"

namespace suture {

Trace::Trace(GuardRecorder& recorder, bool inputs_may_alias, std::optional<GeneratorMaker> generator_maker,
             HandlePlan& handle_plan, PackingPlan& packing_plan)
    : recorder_(recorder),
      arrays_(inputs_may_alias),
      exits(*this, generator_maker),
      handles(*this, handle_plan),
      packer(*this, packing_plan),
      libraries(MakeArrayLibraries(*this)) {
  shapes().set_assumptions({});
  shapes().OnDeferred([this](const Condition& condition) { exits.Check(values.ConditionValue(condition)); });
}

ShapeEnv& Trace::shapes() { return recorder_.shapes(); }

void Trace::BeginStep() {
  exits.BeginStep();
  answers_used_ = 0;
  arrays_.MarkTime();
}

int64_t Trace::UserStep() const {
  int64_t first = step;
  for (auto frame = frames.rbegin(); frame != frames.rend() && frame->code->is_hidden && frame->call_step >= 0;
       ++frame) {
    first = frame->call_step;
  }
  return first;
}

bool Trace::Branch(Value condition) {
  if (const std::optional<Scalar> constant = condition.AsConstant()) return constant->as_int() != 0;
  if (answers_used_ < path.answers.size()) return path.answers[answers_used_++];
  throw Fork{condition};
}

void Trace::CountArrayOperation() {
  interrupts.NoteArrayOperation();
  ++budget.array_operations;
}

}  // namespace suture
