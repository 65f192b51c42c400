#include "frontend/dispatch/variant.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/compiler.h"
#include "frontend/dispatch/costs.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/graph_call.h"
#include "frontend/guards/describe.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/shutdown.h"
#include "ir/printer.h"
#include "ir/verifier.h"

namespace suture {
namespace {

// Taking the GIL back can cost milliseconds, so short runs keep it.
constexpr double kCyclesWorthTheGil = 30'000;

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

}  // namespace

Variant::Variant(TracedRegion traced, const Settings& settings, PyObject* const* roots)
    : traced_(std::move(traced)), graph_(std::make_shared<const Graph>(std::move(traced_.graph))) {
  const Program& program = traced_.program;
  has_work_ = !graph_->outputs.empty() ||
              std::ranges::any_of(graph_->nodes, [](const Node& node) { return IsEffect(node.op); });
  fixed_savings_ = SavedByRegion(traced_, *graph_);
  if (traced_.array_operations == 0 && !has_work_) return;

  record_ = std::make_shared<RegionRecord>(RegionRecord{.graph = graph_, .guards = DescribeGuards(program)});
  Log(Topic::kGraph, [&] { return ToString(*graph_); });
  Log(Topic::kGuards, [&] { return absl::StrJoin(record_->guards, "\n  and "); });
  if (!has_work_) return;
  if (settings.backend == Settings::Backend::kLlvm) {
    CompileNative();
  } else if (const absl::Status status = Verify(*graph_); !status.ok()) {
    throw std::runtime_error(std::string(status.message()));
  }
  if (settings.backend == Settings::Backend::kCustom) CompileCustom(settings.custom_backend.get(), roots);
}

void Variant::CompileNative() {
  const Target target = ValueOrThrow(DefaultTarget());
  const PassLog log = [](const std::string& text) { Log(Topic::kPasses, [&] { return text; }); };
  executable_ = ValueOrThrow(Compile(*graph_, target, IsLogged(Topic::kPasses) ? log : PassLog()));
  record_->kernels = static_cast<int>(std::ranges::count_if(
      executable_->schedule().steps, [](const Step& step) { return step.kind != Step::Kind::kCheck; }));
  if (traced_.program.symbol_count == 0) fixed_cycles_ = executable_->Cycles({});
  Log(Topic::kLlvm, [&] { return ValueOrThrow(ListCode(*graph_, target, Listing::kLlvmIr)); });
  Log(Topic::kAssembly, [&] { return ValueOrThrow(ListCode(*graph_, target, Listing::kAssembly)); });
}

void Variant::CompileCustom(PyObject* backend, PyObject* const* roots) {
  Registers registers(traced_.program, roots);
  if (FailedGuard(registers) != nullptr) throw std::runtime_error("the guards of a new region do not hold");
  custom_ = Ref::Checked(
      PyObject_CallFunctionObjArgs(backend, graph_to_python(graph_).get(), CustomArguments(registers).get(), nullptr));
}

const ProgramStep* Variant::FailedGuard(Registers& registers) const {
  const ProgramStep* failed = traced_.program.Run(traced_.program.guards, registers);
  if (failed != nullptr && PyErr_Occurred() != nullptr) Program::ClearError(*failed, registers);
  return failed;
}

std::optional<Variant::Miss> Variant::Explain(PyObject* const* roots) const {
  Registers registers(traced_.program, roots);
  const ProgramStep* failed = FailedGuard(registers);
  if (failed == nullptr) return std::nullopt;
  using enum ProgramStep::Kind;
  const bool is_of_value = failed->kind == kValue || failed->kind == kCondition ||
                           (failed->kind == kIdentity && PyBool_Check(failed->expected));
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
  double cycles = 0;
  const RunStatus status = has_work_ ? RunGraph(registers, cycles) : RunStatus::kDone;
  if (status == RunStatus::kOutOfMemory) Ref::Checked(PyErr_NoMemory());
  if (record_ != nullptr) ++record_->runs;
  if (status == RunStatus::kSideExit) {
    ++record_->side_exits;
    return Result::kSideExit;
  }
  if (!program.exit.empty() && program.Run(program.exit, registers) != nullptr) throw PythonError();
  if (break_record_ != nullptr) ++(ending().is_met_again ? break_record_->early_count : break_record_->direct_count);

  continuation.nanoseconds_saved += fixed_savings_ + SavedByKernels(cycles);
  continuation.result = Ref::Borrow(registers[ending().result]);
  for (const Frame<Register>& frame : ending().frames) {
    RealFrame& real =
        continuation.frames.emplace_back(RealFrame{frame.code, frame.pc, Ref::Borrow(registers[frame.function])});
    for (Register slot : frame.slots) real.slots.push_back(Ref::Borrow(registers[slot]));
  }
  return Result::kDone;
}

RunStatus Variant::RunGraph(Registers& registers, double& cycles) const {
  const SymbolValues symbols = registers.symbols();
  absl::InlinedVector<void*, 16> addresses;
  absl::InlinedVector<ElementBytes, 16> numbers(traced_.inputs.size());
  for (const TracedRegion::Input& input : traced_.inputs) {
    PyObject* source = registers[input.source];
    void* address = input.number ? &numbers[addresses.size()] : PyArray_DATA(AsNdarray(source));
    if (input.number) ToScalar(source, *input.number).Store(*input.number, address);
    addresses.push_back(address);
  }
  for (const ExitBuilder::Output& output : traced_.outputs) {
    PyObject* array = MakeArray(output.pattern, symbols);
    if (array == nullptr) {
      PyErr_Clear();  // NumPy will say which array is too large.
      return RunStatus::kSideExit;
    }
    registers.Set(output.target, array);
    addresses.push_back(PyArray_DATA(AsNdarray(array)));
  }
  if (executable_ != nullptr) cycles = fixed_cycles_ ? *fixed_cycles_ : executable_->Cycles(symbols);
  const RunTimer timer(*record_, executable_ == nullptr || cycles >= kCyclesWorthTheGil);
  if (custom_) return RunCustom(registers);
  if (executable_ != nullptr && (cycles < kCyclesWorthTheGil || traced_.keeps_gil))
    return executable_->Run(addresses, symbols);
  PyThreadState* thread = PyEval_SaveThread();
  const RunStatus status =
      executable_ != nullptr ? executable_->Run(addresses, symbols) : Evaluate(*graph_, addresses, symbols);
  ParkingAtShutdown([&] { PyEval_RestoreThread(thread); });
  return status;
}

Ref Variant::CustomArguments(const Registers& registers) const {
  const Ref arguments = Ref::Checked(PyList_New(0));
  const auto append = [&](PyObject* argument) {
    if (PyList_Append(arguments.get(), Ref::Checked(argument).get()) < 0) throw PythonError();
  };
  for (const TracedRegion::Input& input : traced_.inputs) {
    PyObject* source = registers[input.source];
    append(input.number ? PyObject_CallOneArg(AsObject(DescrOf(*input.number)->typeobj), source) : Py_NewRef(source));
  }
  for (int symbol : FreeSymbols(*graph_)) append(PyLong_FromLongLong(registers.symbols()[symbol]));
  return arguments;
}

RunStatus Variant::RunCustom(const Registers& registers) const {
  const Ref outputs = Ref::Checked(PyList_New(std::ssize(traced_.outputs)));
  for (Py_ssize_t i = 0; i < std::ssize(traced_.outputs); ++i)
    PyList_SET_ITEM(outputs.get(), i, Py_NewRef(registers[traced_.outputs[i].target]));
  const Ref passed = Ref::Checked(
      PyObject_CallFunctionObjArgs(custom_.get(), CustomArguments(registers).get(), outputs.get(), nullptr));
  return passed.get() == Py_True ? RunStatus::kDone : RunStatus::kSideExit;
}

}  // namespace suture
