// Keeps a variant's reads and writes of Python objects atomic, as they are in the plain function.
//
// The guards read at the start and the exit writes at the end, so nothing else may change those objects in between. A
// graph that can be started again runs without the GIL, and the guards are then run once more. Any other graph keeps
// the GIL, and PyTorch, which always gives it up, does its part of the exit before that graph.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "frontend/dispatch/variant.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/saved_tensor_hooks.h"
#include "frontend/python/torch_api.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

constexpr double kCyclesWorthInterrupting = 3e7;

bool CallsPyTorch(const GuardProgram& program, const ProgramStep& step) {
  if (step.kind == ProgramStep::Kind::kView) return true;
  const Register callee = step.kind == ProgramStep::Kind::kCompute && !step.operands.empty() ? step.operands[0] : 0;
  PyObject* function = callee < 0 && callee != kNoRegister ? program.constants[~callee].get() : nullptr;
  return function != nullptr && PyFunction_Check(function) &&
         PyFunction_GET_GLOBALS(function) == PyModule_GetDict(TorchSupport("exits"));
}

// The guards make a new view of text, times or a field each time that they run, and have compared its layout.
bool IsSameInput(PyObject* now, PyObject* was) {
  const auto is_view = [](PyObject* x) { return PyArray_CheckExact(x) && PyArray_BASE(AsNdarray(x)) != nullptr; };
  return now == was || (is_view(now) && is_view(was) && DataOf(now) == DataOf(was));
}

std::string_view BytesOf(PyObject* dense) {
  return {PyArray_BYTES(AsNdarray(dense)), static_cast<size_t>(PyArray_NBYTES(AsNdarray(dense)))};
}

}  // namespace

void Variant::PrepareHost(PythonHost& host, PyObject* const* roots, Registers& registers, const Executable::Work& work,
                          bool may_be_undone) const {
  // A loop without a side exit has to go on with its original inputs.
  host.set_is_still_valid([this, roots, &registers] {
    Registers now(traced_.program, roots);
    return has_dead_end_ || IsStillValid(now, registers);
  });
  // A library call would give the GIL up in any case.
  const bool avoids_conflicts = is_contended_ && work.library_calls == 0;
  const bool updates_arrays = array_updates_.NeedGil(registers.symbols());
  if (updates_arrays || (traced_.changes_objects && (!is_optimistic_ || avoids_conflicts))) host.KeepGil();
  // Undoing a run would also undo the updates that others have made during it.
  if ((traced_.changes_objects || (updates_arrays && may_be_undone)) && !has_dead_end_) host.PauseForOthers();
  if (updates_arrays && !traced_.changes_objects) host.TakeTurns();
  if (work.cycles >= kCyclesWorthInterrupting || !bound_symbols_.empty())
    host.AllowInterruption(may_be_torn_, /*hides_writes=*/traced_.changes_objects && !is_optimistic_);
}

// Runs the guards again into `now`, and returns whether the graph would get the same inputs as it did.
bool Variant::IsStillValid(Registers& now, Registers& registers) const {
  if (FailedGuard(now) != nullptr) return false;
  for (int symbol : bound_symbols_) now.symbols()[symbol] = registers.symbols()[symbol];
  const auto is_same_size = [&](int symbol) { return now.symbols()[symbol] == registers.symbols()[symbol]; };
  if (traced_.changes_objects ? !std::ranges::all_of(fixed_symbols_, is_same_size)
                              : !std::ranges::equal(now.symbols(), registers.symbols()))
    return false;
  for (const ProgramStep& step : tensor_steps_) {
    // Only the guards have filled `now`, so it is null where the graph or the exit has made the operand.
    const auto has_changed = [&](Register reg) { return now[reg] != nullptr && now[reg] != registers[reg]; };
    if (std::ranges::any_of(step.operands, has_changed)) return false;
  }
  const auto has_same_objects = [&](const Callee& callee) {
    return std::ranges::all_of(FunctionOf(callee).outside, [&](Register reg) { return now[reg] == registers[reg]; });
  };
  if (!std::ranges::all_of(graph_->callees, has_same_objects)) return false;
  return std::ranges::all_of(traced_.inputs, [&](const TracedRegion::Input& input) {
    PyObject* was = registers[input.source];
    if (input.is_column) return BytesOf(now[input.source]) == BytesOf(was);
    return input.number ? ToScalar(now[input.source], *input.number) == ToScalar(was, *input.number)
                        : IsSameInput(now[input.source], was);
  });
}

// Reads the Python objects again, so that the exit writes to them as if the whole region had run just now. Returns
// false if the graph would then have had other inputs.
bool Variant::Refresh(PyObject* const* roots, Registers& registers) {
  Registers now(traced_.program, roots);
  if (!IsStillValid(now, registers)) {
    is_contended_ = true;
    return false;
  }
  for (const ProgramStep& step : traced_.program.guards) {
    if (step.target < traced_.program.root_count) continue;
    PyObject* stale = registers[step.target];
    registers.Set(step.target, now[step.target]);
    now.Set(step.target, stale);
  }
  std::ranges::copy(now.symbols(), registers.symbols().begin());
  return true;
}

void Variant::PlanSharedExit() {
  const GuardProgram& program = traced_.program;
  absl::flat_hash_set<Register> made_later;
  absl::flat_hash_set<int> symbols;
  for (int symbol : FreeSymbols(traced_.fallible_graph ? *traced_.fallible_graph : *graph_)) symbols.insert(symbol);
  for (const Callee& callee : graph_->callees) {
    if (const auto& call = FunctionOf(callee).on_handles) symbols.insert(call->symbols.begin(), call->symbols.end());
  }
  const auto fix_sizes = [&](const ArrayPattern& pattern) {
    const auto fix = [&](const SymInt& size) { size.ForEachSymbol([&](int symbol) { symbols.insert(symbol); }); };
    std::ranges::for_each(pattern.shape, fix);
    std::ranges::for_each(pattern.address.strides, fix);
    fix(pattern.address.offset);
  };
  for (const ExitArray& output : traced_.outputs) fix_sizes(output.pattern);
  for (const ProgramStep& step : program.exit) {
    const bool is_ready = std::ranges::none_of(step.operands, [&](Register reg) { return made_later.contains(reg); });
    if (traced_.tensor_calls > 0 && is_ready && CallsPyTorch(program, step)) {
      tensor_steps_.push_back(step);
      if (step.kind == ProgramStep::Kind::kView) fix_sizes(program.arrays[step.detail]);
    } else {
      object_steps_.push_back(step);
      if (step.target != kNoRegister) made_later.insert(step.target);
    }
  }
  fixed_symbols_.assign(symbols.begin(), symbols.end());
}

// Returns false if the region must be started again.
bool Variant::RunTensorSteps(PyObject* const* roots, Registers& registers) {
  AttachHistory(registers);
  RunSteps(tensor_steps_, registers);
  return Refresh(roots, registers);
}

// Does PyTorch's part of the exit ahead of a graph that cannot be started again. Returns false if the call must be left
// to the interpreter.
bool Variant::PrepareToRunAlone(PyObject* const* roots, Registers& registers) {
  if (traced_.tensor_calls == 0) return true;
  // That is impossible if the graph computes sizes, if hooks would see tensors before they are filled, or if a side
  // exit makes further tensors.
  const auto is_size = [](const ExitArray& output) { return output.symbol >= 0; };
  if (has_side_exit_ || std::ranges::count(is_late_, true) != 0 || std::ranges::any_of(traced_.outputs, is_size) ||
      (autograd_plan_ && HasSavedTensorHooks()))
    return false;
  return RunTensorSteps(roots, registers);
}

}  // namespace suture
