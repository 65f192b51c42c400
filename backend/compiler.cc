#include "backend/compiler.h"

#include <pthread.h>

#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/jit.h"
#include "backend/matmul.h"
#include "backend/tuning.h"

namespace suture {
namespace {

struct CachedKernel {
  void* function = nullptr;
  std::weak_ptr<const void> owner;
};

// Never destroyed: executables may outlive static destructors.
struct KernelCache {
  std::mutex mutex;
  absl::flat_hash_map<std::string, CachedKernel> kernels_by_text;
  size_t size_to_sweep_at = 1024;

  static KernelCache& Get() {
    static KernelCache* const cache = [] {
      const auto unlock = [] { Get().mutex.unlock(); };
      pthread_atfork([] { Get().mutex.lock(); }, unlock, unlock);
      return new KernelCache;
    }();
    return *cache;
  }

  void Sweep() {
    if (kernels_by_text.size() < size_to_sweep_at) return;
    absl::erase_if(kernels_by_text, [](const auto& entry) { return entry.second.owner.expired(); });
    size_to_sweep_at = 2 * kernels_by_text.size() + 1024;
  }
};

// All the functions that `schedule` needs.
Functions FunctionsFor(const Schedule& schedule, SymbolValues hints, const Target& target) {
  Functions functions{{}, schedule.HasControlFlow() ? &schedule : nullptr, ChooseInlinedSteps(schedule, hints, target)};
  std::vector<bool> is_called(schedule.kernels.size());
  for (size_t at = 0; at < schedule.steps.size(); ++at) {
    if (schedule.steps[at].is_kernel() && !functions.inlined_steps[at]) is_called[schedule.steps[at].number] = true;
  }
  for (size_t i = 0; i < is_called.size(); ++i) {
    if (is_called[i]) functions.kernels.push_back(&schedule.kernels[i]);
  }
  return functions;
}

// One entry for each kernel of the schedule, and a last one for its driver.
absl::StatusOr<std::vector<MachineCode>> CodeFor(const Schedule& schedule, SymbolValues hints, const Target& target) {
  KernelCache& cache = KernelCache::Get();
  const std::lock_guard lock(cache.mutex);
  cache.Sweep();
  std::vector<MachineCode> code(schedule.kernels.size() + 1);
  const auto code_of = [&](const LoopNest* nest) -> MachineCode& { return code[nest - schedule.kernels.data()]; };
  const auto cached = [&](const LoopNest* nest) -> CachedKernel& {
    return cache.kernels_by_text[target.cpu + nest->ToString()];
  };
  Functions missing = FunctionsFor(schedule, hints, target);
  std::erase_if(missing.kernels, [&](const LoopNest* nest) {
    const CachedKernel& known = cached(nest);
    code_of(nest) = {known.function, known.owner.lock()};
    return code_of(nest).owner != nullptr;
  });
  if (missing.size() == 0) return code;
  absl::StatusOr<std::vector<MachineCode>> compiled = CompileFunctions(missing, target);
  if (!compiled.ok()) return compiled.status();
  for (size_t i = 0; i < missing.kernels.size(); ++i) {
    const MachineCode& made = code_of(missing.kernels[i]) = (*compiled)[i];
    cached(missing.kernels[i]) = {made.function, made.owner};
  }
  if (missing.driven != nullptr) code.back() = compiled->back();
  return code;
}

// A size may overflow at any stage.
template <typename Function>
auto CatchingErrors(Function function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Graph& graph, const Target& target,
                                                          const PassLog& log) {
  return CatchingErrors([&]() -> absl::StatusOr<std::shared_ptr<const Executable>> {
    absl::StatusOr<Schedule> schedule = ScheduleGraph(graph, log);
    if (!schedule.ok()) return schedule.status();
    absl::StatusOr<std::vector<MachineCode>> code = CodeFor(*schedule, graph.symbol_hints, target);
    if (!code.ok()) return code.status();
    MachineCode driver = std::move(code->back());
    code->pop_back();
    return std::make_shared<const Executable>(*std::move(schedule), *std::move(code), std::move(driver),
                                              MatrixRoutinesFor(target), target.vector_bytes());
  });
}

absl::StatusOr<std::string> ListCode(const Graph& graph, const Target& target, Listing listing) {
  const absl::StatusOr<Schedule> schedule = ScheduleGraph(graph);
  if (!schedule.ok()) return schedule.status();
  const std::lock_guard lock(KernelCache::Get().mutex);
  return CatchingErrors([&] {
    const Functions functions = FunctionsFor(*schedule, graph.symbol_hints, target);
    return listing == Listing::kLlvmIr ? ListLlvmIr(functions, target) : ListAssembly(functions, target);
  });
}

}  // namespace suture
