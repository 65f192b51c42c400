#include "frontend/dispatch/variant.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frontend/dispatch/autograd.h"
#include "frontend/dispatch/costs.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/held_locks.h"
#include "frontend/dispatch/python_classes.h"
#include "frontend/dispatch/segments.h"
#include "frontend/guards/describe.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/deferred_signals.h"
#include "frontend/python/eval_breaker.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/state/scalar_warnings.h"
#include "frontend/tracer/unread_errors.h"
#include "ir/graph/control_flow.h"
#include "ir/graph/printer.h"
#include "passes/schedule/describe.h"
#include "runtime/scratch.h"
#include "runtime/streams/frame_in_flight.h"

namespace suture {
namespace {

// Taking the GIL back can cost milliseconds, so short runs keep it.
constexpr double kCyclesWorthTheGil = 30'000;
constexpr size_t kLeastGuardsToSummarize = 64;

// Each library call has to take the GIL back.
bool IsLong(const Executable::Work& work) { return work.cycles >= kCyclesWorthTheGil * (1 + work.library_calls); }

// Other loops, such as the probes of a hash table, are C code without suture too.
double SavedBy(const Executable::Work& work, const PlainWork& plain) {
  return SavedByKernels(work.cycles) + SavedByLoops(plain.has_loop ? work.steps_in_loops : 0) +
         SavedBySubroutines(work.subroutine_calls) - LostToLibraryCalls(work.library_calls);
}

RunStatus RunWithHost(const GraphCode& code, absl::Span<void* const> addresses, SymbolValues symbols, PythonHost& host,
                      FrameInFlight* in_flight, bool is_training) {
  std::optional<BorrowingScratch> borrowing;
  if (is_training) borrowing.emplace();
  if (in_flight != nullptr) {
    in_flight->Begin(code.ExecutableFor(symbols), symbols);
    host.PaceBy(*in_flight);
  }
  const RunStatus status = code.Run(addresses, symbols, host);
  if (in_flight != nullptr && status == RunStatus::kDone) in_flight->End();
  host.Finish();
  return status;
}

bool IsReportedCall(const LibraryFunction& function) {
  if (const auto& call = function.on_handles) return call->code && call->group == HandleCall::kInOrder;
  return function.phase != LibraryFunction::Phase::kFetch && function.subroutine.function == nullptr;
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
  for (const WarningSite& site : region.warning_sites) used.push_back(site.function);
  for (const TracedRegion::Route& route : region.routes) append(route.view.operands);
  for (const Callee& callee : graph.callees) {
    AppendRegisters(FunctionOf(callee).arguments, used);
    if (const auto& call = FunctionOf(callee).on_handles) append(call->operands);
  }
  return used;
}

}  // namespace

Variant::Variant(TracedRegion traced, const Settings& settings, PyObject* const* roots)
    : traced_(std::move(traced)), graph_(std::make_shared<const Graph>(std::move(traced_.graph))) {
  const GuardProgram& program = traced_.program;
  // A custom backend's library gives its own warnings.
  if (settings.backend == Settings::Backend::kCustom) traced_.warning_sites.clear();
  has_work_ = !graph_->outputs.empty() || (traced_.fallible_graph && !traced_.warning_sites.empty()) ||
              std::ranges::any_of(graph_->nodes, [](const Node& node) { return IsEffect(node.op); });
  if (program.guards.size() >= kLeastGuardsToSummarize)
    quick_guards_ = std::make_unique<QuickGuards>(program, UsedAfterGuards(traced_, *graph_));
  for (const TracedRegion::Input& input : traced_.inputs) {
    if (input.is_column) columns_.push_back(input.source);
  }
  fixed_savings_ = SavedByRegion(traced_, *graph_);
  const bool has_loop = HasNativeLoop(*graph_);
  is_optimistic_ = !has_work_ || (traced_.can_restart && !has_loop);
  if (traced_.changes_objects) PlanSharedExit();
  if (traced_.plain_work.array_operations == 0 && !has_work_) return;

  record_ = std::make_shared<RegionRecord>(RegionRecord{.graph = graph_,
                                                        .shapes = traced_.shapes,
                                                        .code = settings.code,
                                                        .guards = DescribeGuards(program),
                                                        .notes = traced_.warnings});
  Log(Topic::kGraph, [&] { return ToString(*graph_); });
  Log(Topic::kGuards, [&] { return absl::StrJoin(record_->guards, "\n  and "); });
  if (!has_work_) return;
  const BoundSymbols bound((traced_.fallible_graph ? *traced_.fallible_graph : *graph_).nodes);
  for (int symbol = 0; symbol < program.symbol_count; ++symbol) {
    if (bound.Has(symbol)) bound_symbols_.push_back(symbol);
  }
  for (const ExitArray& output : traced_.outputs) is_late_.push_back(bound.OccurIn(output.pattern.shape));
  for (const Node& node : graph_->nodes) {
    has_side_exit_ |= node.exit != 0;
    needs_host_ |= node.op == Op::kPoll || node.op == Op::kCall || node.op == Op::kBind || node.exit != 0;
    if (node.op == Op::kCall && IsReportedCall(FunctionOf(graph_->callees[node.number])))
      record_->library_calls.push_back(graph_->callees[node.number].name);
  }
  needs_host_ |= std::ranges::any_of(traced_.outputs, [](const ExitArray& output) { return output.symbol >= 0; });
  if (traced_.changes_outside) array_updates_ = ArrayUpdates(traced_, *graph_);
  has_dead_end_ = std::ranges::count(graph_->nodes, kNoExit, &Node::exit) != 0;
  // A run that ends away from a restore point skips the program's handlers, and must lose no write to an object.
  may_be_torn_ =
      is_optimistic_ || traced_.exit_amid_writes || (!traced_.changes_objects && !traced_.exit_before_writes);
  if (HasHandles(*graph_)) {
    const auto join = [&](const Graph& graph) {
      return JoinSegments(graph, traced_, settings.fx_backend.get(), record_);
    };
    graph_ = std::make_shared<const Graph>(join(*graph_));
    if (traced_.fallible_graph) traced_.fallible_graph = join(*traced_.fallible_graph);
  }
  CompileGraph(settings.backend == Settings::Backend::kLlvm ? std::optional(settings.code) : std::nullopt);
  if (settings.backend == Settings::Backend::kCustom) CompileCustom(settings.custom_backend.get(), roots);
}

void Variant::CompileGraph(const std::optional<CodeOptions>& options) {
  if (traced_.warning_sites.empty()) {
    plain_code_ = std::make_unique<const GraphCode>(graph_, options);
  } else {
    float_warnings_ = std::make_unique<FloatWarnings>(traced_, graph_, options);
  }
  const GraphCode& code = plain_code_ != nullptr ? *plain_code_ : float_warnings_->usual_code();
  executable_ = code.executable();
  if (executable_ == nullptr) return;
  record_->cached = code.is_from_disk();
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
  const Ref graph = python_classes.graph(graph_, traced_.shapes, {});
  const Ref arguments = CustomArguments(registers);
  custom_ = LettingSignalsThrough(
      [&] { return PyObject_CallFunctionObjArgs(backend, graph.get(), arguments.get(), nullptr); });
  if (!custom_) throw PythonError();
}

const ProgramStep* Variant::FailedGuard(Registers& registers, bool in_order) const {
  const ProgramStep* failed = quick_guards_ != nullptr && !in_order
                                  ? quick_guards_->Run(registers)
                                  : traced_.program.Run(traced_.program.guards, registers);
  if (failed != nullptr && PyErr_Occurred() != nullptr) GuardProgram::ClearError(*failed, registers);
  return failed;
}

std::optional<Variant::Miss> Variant::Explain(PyObject* const* roots) const {
  Registers registers(traced_.program, roots);
  const ProgramStep* failed = FailedGuard(registers, true);
  if (failed == nullptr) return std::nullopt;
  using enum ProgramStep::Kind;
  // This compares only addresses, since the expected object may be gone.
  const bool expects_bool = failed->expected == Py_True || failed->expected == Py_False;
  const bool is_of_value =
      failed->kind == kValue || failed->kind == kCondition || (failed->kind == kIdentity && expects_bool);
  const ptrdiff_t passed = failed - traced_.program.guards.data();
  return Miss{passed, is_of_value, passed > 0 && failed[-1].native == WantsAnyWarning,
              DescribeFailure(traced_.program, *failed, registers, graph_->symbol_hints)};
}

Variant::Result Variant::Run(PyObject* const* roots, bool forbids_breaks, Continuation& continuation) {
  const GuardProgram& program = traced_.program;
  Registers registers(program, roots);
  if (const ProgramStep* failed = FailedGuard(registers)) {
    continuation.nanoseconds_saved -= LostToSteps(failed - program.guards.data());
    if (!MayWarn(*failed)) return Result::kMiss;
    if (record_ != nullptr) {
      ++record_->runs;
      record_->NoteSideExit(record_->location);
    }
    return Result::kSideExit;
  }
  if (break_record_ != nullptr && forbids_breaks && !ending().is_excused) RaiseGraphBreakError(break_record_->cause);

  HeldLocks locks;
  if (!traced_.locks.empty() && !locks.TryToTake(traced_.locks, registers)) return Result::kSideExit;
  RunOutcome outcome{.is_shared = traced_.changes_objects && HasOtherThreads()};
  outcome.may_be_stale = outcome.is_shared && is_optimistic_ && traced_.tensor_calls > 0;
  for (Register column : columns_)
    continuation.nanoseconds_saved -=
        LostToBoxing(PyArray_DIM(AsNdarray(registers[column]), 0), traced_.changes_objects);
  if (record_ != nullptr) ++record_->runs;
  const RunStatus status = has_work_ ? RunGraph(roots, registers, continuation, outcome) : RunStatus::kDone;
  if (status == RunStatus::kOutOfMemory) Ref::Checked(PyErr_NoMemory());
  if (status == RunStatus::kOutOfBounds) RaiseError("CompileError", "a region has reached outside an array");
  const auto side_exit = [&] {
    // An exit to the start has done nothing, and NumPy will warn by itself.
    if (!continuation.frames.empty() && !continuation.error)
      std::ranges::for_each(outcome.warnings, &RuntimeWarning::Give);
    const std::vector<Location> stack = StackOf(absl::MakeConstSpan(continuation.frames));
    const bool is_break = continuation.side_exit != nullptr && continuation.side_exit->cause == SideExit::Cause::kBreak;
    if (record_ != nullptr && !continuation.is_paused && !is_break)
      record_->NoteSideExit(stack.empty() ? record_->location : stack.back());
    if (traced_.exit_to_start && continuation.frames.empty() && !continuation.error && !outcome.needs_numpy)
      TakeExitToStart(registers, continuation);
    return Result::kSideExit;
  };
  if (status == RunStatus::kSideExit) return side_exit();
  if (outcome.may_be_stale && !RunTensorSteps(roots, registers)) {
    if (outcome.undo) Ref::Checked(PyObject_CallNoArgs(outcome.undo.get()));
    return side_exit();
  }
  TakeExit(outcome.may_be_stale || (outcome.is_shared && !is_optimistic_), registers, continuation);
  if (continuation.error && !continuation.result) return Result::kSideExit;
  std::ranges::for_each(outcome.warnings, &RuntimeWarning::Give);
  if (break_record_ != nullptr) ++(ending().is_met_again ? break_record_->early_count : break_record_->direct_count);

  continuation.nanoseconds_saved += fixed_savings_;
  return Result::kDone;
}

Executable::Work Variant::Estimate(SymbolValues symbols) const {
  // The reference evaluator is slow at anything.
  if (executable_ == nullptr) return {.cycles = kCyclesWorthTheGil};
  if (fixed_work_ || bound_symbols_.empty()) return fixed_work_ ? *fixed_work_ : executable_->Estimate(symbols);
  absl::InlinedVector<int64_t, 32> typical(symbols.begin(), symbols.end());
  for (int symbol : bound_symbols_) typical[symbol] = graph_->symbol_hints[symbol];
  return executable_->Estimate(typical);
}

bool Variant::NeedsHost(const Executable::Work& work, const Continuation& continuation) const {
  return IsLong(work) || needs_host_ || continuation.in_flight != nullptr;
}

// Returns false if there is no memory for an output.
bool Variant::FindAddresses(Registers& registers, ElementBytes* numbers, Addresses& addresses) const {
  for (const TracedRegion::Input& input : traced_.inputs) {
    void* address = input.number ? numbers++ : static_cast<void*>(registers.data(input.pattern));
    if (input.number) ToScalar(registers[input.source], *input.number).Store(*input.number, address);
    addresses.push_back(address);
  }
  for (const ExitArray& output : traced_.outputs) {
    void*& address = addresses.emplace_back(nullptr);
    if (needs_host_ && is_late_[&output - traced_.outputs.data()]) continue;
    PyObject* array = MakeArray(output.pattern, registers.symbols());
    if (array == nullptr) {
      PyErr_Clear();  // The library will say which array is too large.
      return false;
    }
    registers.Set(output.target, array);
    address = DataOf(array);
  }
  return true;
}

RunStatus Variant::RunGraph(PyObject* const* roots, Registers& registers, Continuation& continuation,
                            RunOutcome& outcome) {
  const Executable::Work work = Estimate(registers.symbols());
  const RunTimer timer(*record_, IsLong(work) || work.library_calls > 0);
  const bool has_host = NeedsHost(work, continuation);
  const bool runs_alone = outcome.is_shared && !is_optimistic_;
  outcome.may_be_stale |= outcome.is_shared && is_optimistic_ && has_host;
  // A custom backend's code is Python's, which takes turns with other threads.
  if (custom_) return runs_alone ? RunStatus::kSideExit : RunCustom(registers);
  Addresses addresses;
  absl::FixedArray<ElementBytes, 16> numbers(traced_.inputs.size());
  if (!FindAddresses(registers, numbers.data(), addresses)) return RunStatus::kSideExit;
  if (runs_alone && !PrepareToRunAlone(roots, registers)) return RunStatus::kSideExit;

  if (RunStatus status = RunStatus::kDone; !has_host && TryPlainRun(addresses, registers.symbols(), status)) {
    continuation.nanoseconds_saved += status == RunStatus::kDone ? SavedBy(work, traced_.plain_work) : 0;
    return status;
  }
  return RunWatched(roots, registers, continuation, addresses, work, outcome);
}

bool Variant::TryPlainRun(const Addresses& addresses, SymbolValues symbols, RunStatus& status) {
  if (float_warnings_ != nullptr) return float_warnings_->TryPlainRun(addresses, symbols, status);
  status = plain_code_->Run(addresses, symbols);
  return true;
}

// This serves any run, but is slower to start than a plain one.
RunStatus Variant::RunWatched(PyObject* const* roots, Registers& registers, Continuation& continuation,
                              Addresses& addresses, const Executable::Work& work, RunOutcome& outcome) {
  std::optional<FloatWarnings::Run> watched;
  if (float_warnings_ != nullptr) watched.emplace(*float_warnings_, addresses, registers.symbols());
  outcome.needs_numpy = watched && watched->needs_numpy();
  if (outcome.needs_numpy) return RunStatus::kSideExit;
  const auto finish_watch = [&](const PythonHost* host) {
    if (!watched) return true;
    const bool goes_on = watched->Finish(registers, host);
    outcome.warnings = watched->TakeWarnings();
    outcome.needs_numpy = !goes_on;
    return goes_on;
  };
  const GraphCode& code = watched ? watched->code() : *plain_code_;
  const SymbolValues symbols = watched ? watched->symbols() : registers.symbols();
  const double saved = SavedBy(work, traced_.plain_work);
  if (!NeedsHost(work, continuation)) {
    const RunStatus status = code.Run(addresses, symbols);
    if (status != RunStatus::kDone) return status;
    continuation.nanoseconds_saved += saved;
    return finish_watch(nullptr) ? status : RunStatus::kSideExit;
  }

  PythonHost host(code.graph(), &registers);
  PrepareHost(host, roots, registers, work, watched && watched->has_saved_elements());
  if (IsLong(work)) host.ReleaseGil();
  const RunStatus status =
      RunWithHost(code, addresses, symbols, host, continuation.in_flight, static_cast<bool>(autograd_plan_));
  outcome.may_be_stale |= traced_.changes_objects && is_optimistic_ && host.has_run_handlers();
  const bool keeps_work = status == RunStatus::kDone || (status == RunStatus::kSideExit && host.exit() > 0);
  if (keeps_work && !host.has_error() && !finish_watch(&host)) return RunStatus::kSideExit;
  outcome.undo = host.undo();
  if (status == RunStatus::kSideExit) {
    // The exit's tensors would let other threads in again, so such a region starts over in any case.
    if (outcome.may_be_stale && !host.has_error() && (traced_.tensor_calls > 0 || !Refresh(roots, registers))) {
      host.Undo();
    } else {
      TakeSideExit(host, registers, continuation);
    }
  }
  if (status == RunStatus::kDone || host.is_paused()) continuation.nanoseconds_saved += saved;
  if (status != RunStatus::kDone) return status;
  for (size_t i = 0; i < is_late_.size(); ++i) {
    if (is_late_[i]) registers.Set(traced_.outputs[i].target, host.TakeOutput(i).release());
  }
  ReadSymbols(traced_.outputs, registers);
  return status;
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
      append(PyArray_Check(source) ? Py_NewRef(source) : PyObject_CallOneArg(TorchSupport("exits.as_ndarray"), source));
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
