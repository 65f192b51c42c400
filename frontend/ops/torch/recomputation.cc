#include "frontend/ops/torch/recomputation.h"

#include "absl/hash/hash.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/torch/checkpoints.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/python/containers.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/exits/unwinding.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture::torch {
namespace {

size_t DigestOfEffects(Trace& trace) { return absl::HashOf(DigestOfWrites(trace), trace.exits.graph_effects); }

int64_t CountSaves(const Trace& trace) { return StateOf(trace).last_save ? StateOf(trace).last_save->count : 0; }

// The operands are a function of `_torch/checkpoints.py` and its arguments. The result is False without a checkpoint.
PyObject* AskCheckpoints(PyObject* const* operands, size_t count) {
  return AtPythonBoundary([&] {
    return MayBeCheckpointed() ? PyObject_Vectorcall(operands[0], operands + 1, count - 1, nullptr)
                               : Py_NewRef(Py_False);
  });
}

}  // namespace

void NoteSave(Trace& trace) {
  StateOf(trace).last_save = {trace.step, DigestOfEffects(trace), CountSaves(trace) + 1};
  StateOf(trace).saves_under_handler |= IsUnderHandler(trace);
}

std::optional<int64_t> FindEndForCheckpoint(Trace& trace) {
  if (!StateOf(trace).last_save) return std::nullopt;
  const int64_t end = StateOf(trace).last_save->step + 1;
  if (end >= trace.step || StateOf(trace).last_save->digest == DigestOfEffects(trace)) return std::nullopt;
  Object* question = trace.objects.Constant(TorchSupport("checkpoints.is_in_scope"));
  if (!trace.folder.IsTrue(trace.reads.Read(AskCheckpoints, {question}, "whether a checkpoint is active")))
    return std::nullopt;
  return end;
}

void ReportToCheckpoint(Trace& trace) {
  if (!StateOf(trace).records_history) return;
  GuardRecorder& recorder = trace.recorder();
  const Register report = recorder.Constant(TorchSupport("checkpoints.note_region"));
  const Register saves = recorder.Constant(ToInt(CountSaves(trace)).get());
  const Register unused = recorder.NewRegister();
  recorder.program().exit.push_back({ProgramStep::Kind::kCompute, 0, unused, AskCheckpoints, {report, saves}});
}

}  // namespace suture::torch
