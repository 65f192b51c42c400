#include "frontend/dispatch/variant.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frontend/dispatch/autograd.h"
#include "frontend/dispatch/costs.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/graph_call.h"
#include "frontend/dispatch/held_locks.h"
#include "frontend/dispatch/native.h"
#include "frontend/guards/describe.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/shutdown.h"
#include "frontend/python/torch_api.h"
#include "ir/flow.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "passes/describe.h"
#include "passes/specialize.h"
#include "runtime/lane.h"
#include "runtime/scratch.h"

namespace suture {
namespace {

// Taking the GIL back can cost milliseconds, so short runs keep it.
constexpr double kCyclesWorthTheGil = 30'000;
constexpr size_t kLeastGuardsToSummarize = 64;

void ReadSymbols(absl::Span<const ExitArray> arrays, Registers& registers) {
  for (const ExitArray& array : arrays) {
    if (array.symbol >= 0)
      registers.symbols()[array.symbol] =
          *static_cast<const int64_t*>(PyArray_DATA(AsNdarray(registers[array.target])));
  }
}

void AppendFrames(const std::vector<Frame<Register>>& frames, const Registers& registers, RealFrames& reals) {
  for (const Frame<Register>& frame : frames) {
    RealFrame& real = reals.emplace_back(RealFrame{frame.code, frame.pc, Ref::Borrow(registers[frame.function])});
    for (Register slot : frame.slots) real.slots.push_back(Ref::Borrow(registers[slot]));
  }
}

void AppendRegisters(absl::Span<const LibraryArgument> arguments, std::vector<Register>& used) {
  for (const LibraryArgument& argument : arguments) {
    if (argument.kind == LibraryArgument::Kind::kRegister) used.push_back(argument.index);
    AppendRegisters(argument.items, used);
  }
}

std::vector<Register> UsedAfterGuards(const TracedRegion& region, const Graph& graph) {
  std::vector<Register> used = region.locks;
  const auto append = [&](const auto& more) { used.insert(used.end(), more.begin(), more.end()); };
  const auto append_exit = [&](const std::vector<ProgramStep>& steps, const std::vector<Frame<Register>>& frames) {
    for (const ProgramStep& step : steps) append(step.operands);
    for (const Frame<Register>& frame : frames) {
      used.push_back(frame.function);
      append(frame.slots);
    }
  };
  used.push_back(region.ending.result);
  append_exit(region.program.before_autograd, {});
  append_exit(region.program.exit, region.ending.frames);
  for (const SideExit& exit : region.side_exits) append_exit(exit.steps, exit.frames);
  for (const TracedRegion::Input& input : region.inputs) used.push_back(input.source);
  for (const TracedRegion::Route& route : region.routes) append(route.view.operands);
  for (const Callee& callee : graph.callees) AppendRegisters(FunctionOf(callee).arguments, used);
  return used;
}

}  // namespace

Variant::Variant(TracedRegion traced, const Settings& settings, PyObject* const* roots)
    : traced_(std::move(traced)), graph_(std::make_shared<const Graph>(std::move(traced_.graph))) {
  const Program& program = traced_.program;
  has_work_ = !graph_->outputs.empty() ||
              std::ranges::any_of(graph_->nodes, [](const Node& node) { return IsEffect(node.op); });
  if (program.guards.size() >= kLeastGuardsToSummarize)
    quick_guards_ = std::make_unique<QuickGuards>(program, UsedAfterGuards(traced_, *graph_));
  fixed_savings_ = SavedByRegion(traced_, *graph_);
  if (traced_.array_operations == 0 && !has_work_) return;

  record_ = std::make_shared<RegionRecord>(
      RegionRecord{.graph = graph_, .code = settings.code, .guards = DescribeGuards(program)});
  Log(Topic::kGraph, [&] { return ToString(*graph_); });
  Log(Topic::kGuards, [&] { return absl::StrJoin(record_->guards, "\n  and "); });
  if (!has_work_) return;
  const BoundSymbols bound(graph_->nodes);
  for (int symbol = 0; symbol < program.symbol_count; ++symbol) {
    if (bound.Has(symbol)) bound_symbols_.push_back(symbol);
  }
  for (const ExitArray& output : traced_.outputs) is_late_.push_back(bound.OccurIn(output.pattern.shape));
  for (const Node& node : graph_->nodes) {
    needs_host_ |= node.op == Op::kPoll || node.op == Op::kCall || node.op == Op::kBind || node.exit != 0;
    if (node.op == Op::kCall && FunctionOf(graph_->callees[node.number]).task != LibraryFunction::Task::kFetch)
      record_->library_calls.push_back(graph_->callees[node.number].name);
  }
  needs_host_ |= std::ranges::any_of(traced_.outputs, [](const ExitArray& output) { return output.symbol >= 0; });
  if (settings.backend == Settings::Backend::kLlvm) {
    CompileToMachineCode(settings.code);
  } else if (const absl::Status status = Verify(*graph_); !status.ok()) {
    throw std::runtime_error(std::string(status.message()));
  }
  if (settings.backend == Settings::Backend::kCustom) CompileCustom(settings.custom_backend.get(), roots);
}

void Variant::CompileToMachineCode(const CodeOptions& options) {
  executable_ = CompileNative(*graph_, options);
  short_axes_ = ShortAxisSymbols(*graph_);
  if (!short_axes_.empty()) specialized_ = CompileNative(Specialize(*graph_, short_axes_), options);
  record_->cached = executable_->is_from_disk() && (specialized_ == nullptr || specialized_->is_from_disk());
  record_->kernels = CountKernels(executable_->schedule());
  record_->fusion = DescribeFusion(executable_->schedule(), graph_->symbol_names);
  if (std::cmp_equal(traced_.program.symbol_count, bound_symbols_.size()))
    fixed_work_ = executable_->Estimate(graph_->symbol_hints);
  const auto has_effect = [](const Callee& callee) { return FunctionOf(callee).has_effect; };
  is_pure_ = ending().kind == Ending::Kind::kReturn && !traced_.changes_outside &&
             std::ranges::none_of(graph_->callees, has_effect);
}

void Variant::JoinAutograd(const Settings& settings, std::function<void(const std::string&)> on_replay) {
  autograd_plan_ = Autograd::Plan(traced_, settings, record_, std::move(on_replay));
}

void Variant::CompileCustom(PyObject* backend, PyObject* const* roots) {
  Registers registers(traced_.program, roots);
  if (FailedGuard(registers) != nullptr) throw std::runtime_error("the guards of a new region do not hold");
  custom_ = Ref::Checked(PyObject_CallFunctionObjArgs(backend, graph_to_python(graph_, {}).get(),
                                                      CustomArguments(registers).get(), nullptr));
}

const ProgramStep* Variant::FailedGuard(Registers& registers, bool in_order) const {
  const ProgramStep* failed = quick_guards_ != nullptr && !in_order
                                  ? quick_guards_->Run(registers)
                                  : traced_.program.Run(traced_.program.guards, registers);
  if (failed != nullptr && PyErr_Occurred() != nullptr) Program::ClearError(*failed, registers);
  return failed;
}

std::optional<Variant::Miss> Variant::Explain(PyObject* const* roots) const {
  Registers registers(traced_.program, roots);
  const ProgramStep* failed = FailedGuard(registers, true);
  if (failed == nullptr) return std::nullopt;
  using enum ProgramStep::Kind;
  // Only by address: the object that was expected may be gone.
  const bool expects_bool = failed->expected == Py_True || failed->expected == Py_False;
  const bool is_of_value =
      failed->kind == kValue || failed->kind == kCondition || (failed->kind == kIdentity && expects_bool);
  return Miss{failed - traced_.program.guards.data(), is_of_value,
              DescribeFailure(traced_.program, *failed, registers, graph_->symbol_hints)};
}

Variant::Result Variant::Run(PyObject* const* roots, bool is_strict, Continuation& continuation) {
  const Program& program = traced_.program;
  Registers registers(program, roots);
  if (const ProgramStep* failed = FailedGuard(registers)) {
    continuation.nanoseconds_saved -= LostToSteps(failed - program.guards.data());
    return Result::kMiss;
  }
  if (break_record_ != nullptr && is_strict) RaiseGraphBreakError(break_record_->cause);

  HeldLocks locks;
  if (!traced_.locks.empty() && !locks.TryToTake(traced_.locks, registers)) return Result::kSideExit;
  const RunStatus status = has_work_ ? RunGraph(roots, registers, continuation) : RunStatus::kDone;
  if (status == RunStatus::kOutOfMemory) Ref::Checked(PyErr_NoMemory());
  if (status == RunStatus::kOutOfBounds) RaiseError("CompileError", "a region has reached outside an array");
  if (record_ != nullptr) ++record_->runs;
  if (status == RunStatus::kSideExit) {
    const std::vector<Location> stack = StackOf(absl::MakeConstSpan(continuation.frames));
    record_->NoteSideExit(stack.empty() ? record_->location : stack.back());
    return Result::kSideExit;
  }
  if (!program.before_autograd.empty() && program.Run(program.before_autograd, registers) != nullptr)
    throw PythonError();
  if (autograd_plan_) Autograd::Attach(autograd_plan_.get(), traced_, registers);
  if (!program.exit.empty() && program.Run(program.exit, registers) != nullptr) throw PythonError();
  if (break_record_ != nullptr) ++(ending().is_met_again ? break_record_->early_count : break_record_->direct_count);

  continuation.nanoseconds_saved += fixed_savings_;
  continuation.result = Ref::Borrow(registers[ending().result]);
  AppendFrames(ending().frames, registers, continuation.frames);
  return Result::kDone;
}

const Executable& Variant::ExecutableFor(SymbolValues symbols) const {
  const auto is_as_traced = [&](int symbol) { return symbols[symbol] == graph_->symbol_hints[symbol]; };
  return specialized_ != nullptr && std::ranges::all_of(short_axes_, is_as_traced) ? *specialized_ : *executable_;
}

Executable::Work Variant::Estimate(SymbolValues symbols) const {
  if (fixed_work_ || bound_symbols_.empty()) return fixed_work_ ? *fixed_work_ : executable_->Estimate(symbols);
  absl::InlinedVector<int64_t, 32> typical(symbols.begin(), symbols.end());
  for (int symbol : bound_symbols_) typical[symbol] = graph_->symbol_hints[symbol];
  return executable_->Estimate(typical);
}

RunStatus Variant::RunGraph(PyObject* const* roots, Registers& registers, Continuation& continuation) const {
  const Executable::Work work = executable_ != nullptr ? Estimate(registers.symbols()) : Executable::Work();
  // Each library call has to take the GIL back.
  const bool is_long = executable_ == nullptr || work.cycles >= kCyclesWorthTheGil * (1 + work.library_calls);
  const RunTimer timer(*record_, is_long || work.library_calls > 0);
  if (custom_) return RunCustom(registers);
  const SymbolValues symbols = registers.symbols();
  absl::InlinedVector<void*, 16> addresses;
  absl::InlinedVector<ElementBytes, 16> numbers(traced_.inputs.size());
  for (const TracedRegion::Input& input : traced_.inputs) {
    void* address = input.number ? &numbers[addresses.size()] : static_cast<void*>(registers.data(input.pattern));
    if (input.number) ToScalar(registers[input.source], *input.number).Store(*input.number, address);
    addresses.push_back(address);
  }
  for (const ExitArray& output : traced_.outputs) {
    if (needs_host_ && is_late_[&output - traced_.outputs.data()]) {
      addresses.push_back(nullptr);
      continue;
    }
    PyObject* array = MakeArray(output.pattern, symbols);
    if (array == nullptr) {
      PyErr_Clear();  // The library will say which array is too large.
      return RunStatus::kSideExit;
    }
    registers.Set(output.target, array);
    addresses.push_back(DataOf(array));
  }
  const RunStatus status = is_long || needs_host_ || continuation.lane != nullptr
                               ? RunWithHost(roots, registers, addresses, is_long, continuation)
                               : ExecutableFor(symbols).Run(addresses, symbols);
  if (status == RunStatus::kDone) {
    continuation.nanoseconds_saved +=
        SavedByKernels(work.cycles) + SavedByLoops(work.steps_in_loops) - LostToLibraryCalls(work.library_calls);
  }
  return status;
}

RunStatus Variant::RunWithHost(PyObject* const* roots, Registers& registers, absl::Span<void* const> addresses,
                               bool is_long, Continuation& continuation) const {
  PythonHost host(*graph_, &registers);
  const auto is_still_valid = [&] { return IsStillValid(roots, registers); };
  // A loop that cannot be left goes on with what it was started with.
  const auto is_dead_end = [](const Node& node) { return node.exit == kNoExit; };
  host.set_is_still_valid([&] { return is_still_valid() || std::ranges::any_of(graph_->nodes, is_dead_end); });
  if (traced_.keeps_gil) host.KeepGil();
  if (is_long) host.ReleaseGil();
  std::optional<BorrowingScratch> borrowing;
  if (autograd_plan_) borrowing.emplace();
  const SymbolValues symbols = registers.symbols();
  if (continuation.lane != nullptr) {
    continuation.lane->Begin(ExecutableFor(symbols), symbols);
    host.PaceBy(*continuation.lane);
  }
  const RunStatus status = executable_ != nullptr ? ExecutableFor(symbols).Run(addresses, symbols, host)
                                                  : Evaluate(*graph_, addresses, symbols, host);
  if (continuation.lane != nullptr && status == RunStatus::kDone) continuation.lane->End();
  host.Finish();
  if (status == RunStatus::kSideExit) TakeSideExit(host, registers, continuation);
  if (status != RunStatus::kDone) return status;
  for (size_t i = 0; i < is_late_.size(); ++i) {
    if (is_late_[i]) registers.Set(traced_.outputs[i].target, host.TakeOutput(i).release());
  }
  ReadSymbols(traced_.outputs, registers);
  return status;
}

bool Variant::IsStillValid(PyObject* const* roots, const Registers& registers) const {
  Registers now(traced_.program, roots);
  if (FailedGuard(now) != nullptr || !std::ranges::equal(now.symbols(), registers.symbols())) return false;
  const auto has_same_objects = [&](const Callee& callee) {
    return std::ranges::all_of(FunctionOf(callee).outside, [&](Register reg) { return now[reg] == registers[reg]; });
  };
  if (!std::ranges::all_of(graph_->callees, has_same_objects)) return false;
  return std::ranges::all_of(traced_.inputs, [&](const TracedRegion::Input& input) {
    PyObject* was = registers[input.source];
    return input.number ? ToScalar(now[input.source], *input.number) == ToScalar(was, *input.number)
                        : now[input.source] == was;
  });
}

void Variant::TakeSideExit(PythonHost& host, Registers& registers, Continuation& continuation) const {
  continuation.error = host.TakeError();
  if (host.exit() <= 0) {
    host.Undo();
    if (!continuation.error) return;
    RestoreException(std::move(continuation.error));
    throw PythonError();
  }
  const SideExit& exit = traced_.side_exits[host.exit() - 1];
  for (size_t i = 0; i < exit.kept.size(); ++i) registers.Set(exit.kept[i].target, host.kept()[i].release());
  ReadSymbols(exit.kept, registers);
  if (traced_.program.Run(exit.steps, registers) != nullptr) throw PythonError();
  AppendFrames(exit.frames, registers, continuation.frames);
}

Ref Variant::CustomArguments(const Registers& registers) const {
  const Ref arguments = Ref::Checked(PyList_New(0));
  const auto append = [&](PyObject* argument) {
    if (PyList_Append(arguments.get(), Ref::Checked(argument).get()) < 0) throw PythonError();
  };
  for (const TracedRegion::Input& input : traced_.inputs) {
    PyObject* source = registers[input.source];
    if (input.number) {
      append(PyObject_CallOneArg(AsObject(DescrOf(*input.number)->typeobj), source));
    } else {
      append(PyArray_Check(source) ? Py_NewRef(source) : PyObject_CallOneArg(TorchPrelude("exits.as_ndarray"), source));
    }
  }
  for (int symbol : FreeSymbols(*graph_)) append(PyLong_FromLongLong(registers.symbols()[symbol]));
  return arguments;
}

RunStatus Variant::RunCustom(Registers& registers) const {
  const Ref count = Ref::Checked(PyLong_FromSize_t(traced_.outputs.size()));
  const Ref fillers =
      Ref::Checked(PyObject_CallFunctionObjArgs(custom_.get(), CustomArguments(registers).get(), count.get(), nullptr));
  if (fillers.get() == Py_None) return RunStatus::kSideExit;
  // The sizes that the graph computes come before the arrays that they shape.
  for (Py_ssize_t i = 0; i < std::ssize(traced_.outputs); ++i) {
    const ExitArray& output = traced_.outputs[i];
    registers.Set(output.target, Ref::Checked(MakeArray(output.pattern, registers.symbols())).release());
    Ref::Checked(PyObject_CallOneArg(PyList_GET_ITEM(fillers.get(), i), registers[output.target]));
    ReadSymbols({&output, 1}, registers);
  }
  return RunStatus::kDone;
}

}  // namespace suture
