#include "frontend/dispatch/costs.h"

#include "frontend/ops/library_function.h"

namespace suture {
namespace {

constexpr double kCpythonInstruction = 2;
constexpr double kNumpyScalarOrView = 60;
constexpr double kNumpyUfunc = 350;
constexpr double kNumpyReduction = 1200;
constexpr double kTorchDispatch = 1500;
constexpr double kSavedByFx = 5000;  // The user has chosen the backend, whose kernels no one here can weigh.
constexpr double kOutput = 80;
constexpr double kRebuiltFrame = 100;

// A single draw saves no more than it costs to borrow the generator.
bool ComputesBySubroutine(const Callee& callee) {
  return callee.subroutine_arguments && !FunctionOf(callee).has_effect;
}

}  // namespace

double SavedByRegion(const TracedRegion& region, const Graph& graph) {
  double saved = kCpythonInstruction * region.plain_work.instructions +
                 kNumpyScalarOrView * region.plain_work.array_operations + kTorchDispatch * region.tensor_calls;
  for (const Node& node : graph.nodes) {
    const HandleCall* call = node.op == Op::kCall ? FunctionOf(graph.callees[node.number]).on_handles.get() : nullptr;
    if (call != nullptr && call->code) saved += call->group == HandleCall::kInOrder ? -kTorchDispatch : kSavedByFx;
    if (node.op == Op::kCall && ComputesBySubroutine(graph.callees[node.number])) saved += kNumpyReduction;
    if (HasAxes(node.op) || Info(node.op).kind == OpKind::kProduct) saved += kNumpyReduction;
    if (IsElementwise(node.op) && node.rank() > 0) saved += kNumpyUfunc;
  }
  return saved - LostToSteps(std::ssize(region.program.guards) + std::ssize(region.program.exit)) -
         kOutput * std::ssize(region.outputs) - kRebuiltFrame * std::ssize(region.ending.frames);
}

}  // namespace suture
