#include "backend/compiler.h"

#include <exception>
#include <utility>
#include <vector>

#include "backend/autotune.h"
#include "backend/emit/vector_plan.h"
#include "backend/jit/code_store.h"
#include "runtime/products/matmul.h"

namespace suture {
namespace {

// Returns the kernels that are called, and then any driver.
std::vector<Routine> RoutinesFor(const Schedule& schedule, SymbolValues hints, const Target& target) {
  std::vector<bool> inlined = ChooseInlinedStages(schedule, hints, target);
  std::vector<bool> is_called(schedule.kernels.size());
  for (size_t at = 0; at < schedule.stages.size(); ++at) {
    const auto note = [&](const step::KernelCall& call) {
      if (!inlined[at] || MayOutgrowInlining(schedule.NestOf(call))) is_called[call.kernel] = true;
    };
    ForEachStep(schedule.stages[at], Overloaded{note, [](const auto&) {}});
  }
  std::vector<Routine> routines;
  for (size_t i = 0; i < is_called.size(); ++i) {
    if (is_called[i]) routines.push_back({&schedule.kernels[i]});
  }
  if (schedule.HasControlFlow()) routines.push_back({nullptr, &schedule, std::move(inlined)});
  return routines;
}

// A size may overflow at any point of a compilation.
template <typename Function>
auto CatchingErrors(Function function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

absl::StatusOr<Schedule> ScheduleFor(const Graph& graph, const Target& target, const CompileOptions& options) {
  absl::StatusOr<Schedule> schedule = ScheduleGraph(graph, options.log, options.TilingFor(target));
  if (schedule.ok() && options.autotunes && !options.block) Autotune(*schedule, graph.symbol_hints, target, options);
  return schedule;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Executable>> Assemble(Schedule schedule, SymbolValues hints, const Target& target,
                                                           const DiskCache* disk) {
  const std::vector<Routine> routines = RoutinesFor(schedule, hints, target);
  absl::StatusOr<std::vector<MachineCode>> code = CodeFor(routines, target, disk);
  if (!code.ok()) return code.status();
  std::vector<MachineCode> kernels(schedule.kernels.size());
  MachineCode driver;
  for (size_t i = 0; i < routines.size(); ++i) {
    const LoopNest* kernel = routines[i].kernel;
    (kernel != nullptr ? kernels[kernel - schedule.kernels.data()] : driver) = std::move((*code)[i]);
  }
  return std::make_shared<const Executable>(std::move(schedule), std::move(kernels), std::move(driver),
                                            MatrixRoutinesFor(target.isa), target.vector_bytes());
}

absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Graph& graph, const Target& target,
                                                          const CompileOptions& options) {
  return CatchingErrors([&]() -> absl::StatusOr<std::shared_ptr<const Executable>> {
    absl::StatusOr<Schedule> schedule = ScheduleFor(graph, target, options);
    if (!schedule.ok()) return schedule.status();
    return Assemble(*std::move(schedule), graph.symbol_hints, target, options.disk);
  });
}

absl::StatusOr<std::string> ListCode(const Graph& graph, const Target& target, Listing listing,
                                     const CompileOptions& options) {
  return CatchingErrors([&]() -> absl::StatusOr<std::string> {
    const absl::StatusOr<Schedule> schedule = ScheduleFor(graph, target, options);
    if (!schedule.ok()) return schedule.status();
    const std::vector<Routine> routines = RoutinesFor(*schedule, graph.symbol_hints, target);
    return listing == Listing::kLlvmIr ? ListLlvmIr(routines, target) : ListAssembly(routines, target);
  });
}

}  // namespace suture
