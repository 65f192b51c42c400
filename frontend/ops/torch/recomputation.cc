#include "frontend/ops/torch/recomputation.h"

#include "absl/hash/hash.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/torch/checkpoints.h"
#include "frontend/python/containers.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture::torch {
namespace {

size_t DigestOfEffects(Trace& trace) { return absl::HashOf(DigestOfWrites(trace), trace.graph_effects); }

int64_t CountSaves(const Trace& trace) { return trace.last_save ? trace.last_save->count : 0; }

// The operands are a function of the prelude and its arguments. It gives false where there is no checkpoint.
PyObject* AskCheckpoints(PyObject* const* operands, size_t count) {
  return AtPythonBoundary([&] {
    return MayBeCheckpointed() ? PyObject_Vectorcall(operands[0], operands + 1, count - 1, nullptr)
                               : Py_NewRef(Py_False);
  });
}

}  // namespace

void NoteSave(Trace& trace) {
  trace.last_save = {trace.step, DigestOfEffects(trace), CountSaves(trace) + 1};
  trace.saves_under_handler |= trace.IsUnderHandler();
}

std::optional<int64_t> FindEndForCheckpoint(Trace& trace) {
  if (!trace.last_save) return std::nullopt;
  const int64_t end = trace.last_save->step + 1;
  if (end >= trace.step || trace.last_save->digest == DigestOfEffects(trace)) return std::nullopt;
  Object* question = trace.Constant(TorchSupport("checkpoints.is_in_scope"));
  if (!trace.IsTrue(trace.Read(AskCheckpoints, {question}, "whether a checkpoint is active"))) return std::nullopt;
  return end;
}

void ReportToCheckpoint(Trace& trace) {
  if (!trace.records_history) return;
  GuardRecorder& recorder = trace.recorder();
  const Register report = recorder.Constant(TorchSupport("checkpoints.note_region"));
  const Register saves = recorder.Constant(ToInt(CountSaves(trace)).get());
  const Register unused = recorder.NewRegister();
  recorder.program().exit.push_back({ProgramStep::Kind::kCompute, 0, unused, AskCheckpoints, {report, saves}});
}

}  // namespace suture::torch
