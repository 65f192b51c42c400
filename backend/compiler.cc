#include "backend/compiler.h"

#include <pthread.h>

#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/jit.h"
#include "backend/matmul.h"

namespace suture {
namespace {

struct CachedKernel {
  KernelFunction function = nullptr;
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

absl::StatusOr<std::vector<KernelCode>> CodeFor(const std::vector<LoopNest>& kernels, const Target& target) {
  KernelCache& cache = KernelCache::Get();
  const std::lock_guard lock(cache.mutex);
  cache.Sweep();
  std::vector<KernelCode> code;
  std::vector<std::string> keys;
  std::vector<const LoopNest*> missing;
  for (const LoopNest& nest : kernels) {
    const CachedKernel& cached = cache.kernels_by_text[keys.emplace_back(target.cpu + nest.ToString())];
    if (code.emplace_back(KernelCode{cached.function, cached.owner.lock()}).owner == nullptr) missing.push_back(&nest);
  }
  if (missing.empty()) return code;
  absl::StatusOr<std::vector<KernelCode>> compiled = CompileKernels(missing, target);
  if (!compiled.ok()) return compiled.status();
  for (size_t i = 0; i < missing.size(); ++i) {
    const size_t index = missing[i] - kernels.data();
    code[index] = (*compiled)[i];
    cache.kernels_by_text[keys[index]] = {code[index].function, code[index].owner};
  }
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
    absl::StatusOr<std::vector<KernelCode>> code = CodeFor(schedule->kernels, target);
    if (!code.ok()) return code.status();
    return std::make_shared<const Executable>(*std::move(schedule), *std::move(code), MatmulFor(target),
                                              target.vector_bytes());
  });
}

absl::StatusOr<std::string> ListCode(const Graph& graph, const Target& target, Listing listing) {
  const absl::StatusOr<Schedule> schedule = ScheduleGraph(graph);
  if (!schedule.ok()) return schedule.status();
  std::vector<const LoopNest*> kernels;
  for (const LoopNest& nest : schedule->kernels) kernels.push_back(&nest);
  const std::lock_guard lock(KernelCache::Get().mutex);
  return CatchingErrors(
      [&] { return listing == Listing::kLlvmIr ? ListLlvmIr(kernels, target) : ListAssembly(kernels, target); });
}

}  // namespace suture
