#include "backend/jit/code_store.h"

#include <pthread.h>

#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

// Holds weak references to the code of live executables. They may outlive static destructors, so it is leaked.
class LoadedCode {
 public:
  static LoadedCode& Get() {
    static LoadedCode* const loaded = [] {
      const auto unlock = [] { Get().mutex.unlock(); };
      pthread_atfork([] { Get().mutex.lock(); }, unlock, unlock);
      return new LoadedCode;
    }();
    return *loaded;
  }

  // The result has a null owner if the code is not loaded.
  MachineCode Find(const Digest& key) const {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return {};
    return {found->second.function, found->second.owner.lock(), found->second.is_from_disk};
  }

  void Add(const Digest& key, const MachineCode& code) {
    if (entries_.size() >= size_to_sweep_at_) {
      absl::erase_if(entries_, [](const auto& entry) { return entry.second.owner.expired(); });
      size_to_sweep_at_ = 2 * entries_.size() + kLeastSizeToSweep;
    }
    entries_[key] = {code.function, code.owner, code.is_from_disk};
  }

  // This is held for a whole compilation, so that a forked child never finds LLVM in the middle of one.
  std::mutex mutex;

 private:
  static constexpr size_t kLeastSizeToSweep = 1024;

  struct Entry {
    void* function;
    std::weak_ptr<const void> owner;
    bool is_from_disk;
  };
  absl::flat_hash_map<Digest, Entry> entries_;
  size_t size_to_sweep_at_ = kLeastSizeToSweep;
};

MachineCode LoadFromDisk(const Digest& key, const DiskCache* disk) {
  const std::optional<std::string> object = disk != nullptr ? disk->Load(key) : std::nullopt;
  MachineCode code = object ? LinkObject(*object).value_or(MachineCode()) : MachineCode();
  code.is_from_disk = true;
  return code;
}

}  // namespace

absl::StatusOr<std::vector<MachineCode>> CodeFor(absl::Span<const Routine> routines, const Target& target,
                                                 const DiskCache* disk) {
  LoadedCode& loaded = LoadedCode::Get();
  const std::lock_guard lock(loaded.mutex);
  std::vector<MachineCode> code;
  struct Missing {
    size_t index;
    Digest key;
    absl::StatusOr<std::string> object;
  };
  std::vector<Missing> missing;
  for (const Routine& routine : routines) {
    const absl::StatusOr<std::string> identity = CacheKeyOf(routine, target);
    if (!identity.ok()) return identity.status();
    const Digest key = DigestOf(*identity);
    MachineCode& found = code.emplace_back(loaded.Find(key));
    if (found.owner == nullptr) found = LoadFromDisk(key, disk);
    if (found.owner != nullptr) {
      loaded.Add(key, found);
    } else {
      missing.push_back({code.size() - 1, key, ""});
    }
  }
  ParallelFor(std::ssize(missing), 1, [&](int64_t begin, int64_t end) {
    for (Missing& each : absl::MakeSpan(missing).subspan(begin, end - begin)) {
      each.object = CompileToObject(routines[each.index], target);
      if (each.object.ok() && disk != nullptr) disk->Store(each.key, *each.object);
    }
  });
  for (const Missing& each : missing) {
    absl::StatusOr<MachineCode> linked = each.object.ok() ? LinkObject(*each.object) : each.object.status();
    if (!linked.ok()) return linked.status();
    loaded.Add(each.key, code[each.index] = *std::move(linked));
  }
  return code;
}

}  // namespace suture
