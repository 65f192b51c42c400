#include "runtime/launch.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "runtime/interruption.h"
#include "runtime/machine.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

constexpr double kCyclesPerRange = 8'000;

constexpr int64_t kElementsPerBlock = 1024;  // A few such blocks fit the first level of cache.
constexpr int64_t kLeastBlocksPerPart = 4;

constexpr int64_t kBytesPerTile = kSecondLevelBytes;
constexpr int64_t kLeastTilesPerThread = 4;

// Each thread takes one part, a run of blocks of slabs, and follows each block once it has led the next. The first and
// last blocks of a part border on other parts, so they are followed after all have been led.
class WavefrontRun {
 public:
  WavefrontRun(const SlabLaunch& leader, const SlabLaunch& follower, int64_t lag, int64_t window_bytes_per_slab)
      : leader_(leader),
        follower_(follower),
        slab_bytes_(window_bytes_per_slab),
        slabs_per_block_(std::max({lag, kElementsPerBlock * leader.slabs / leader.launch.elements, int64_t{1}})),
        blocks_(CeilDiv(std::max(leader.slabs, follower.slabs), slabs_per_block_)),
        parts_(IsWorthSharing(leader.launch.cycles + follower.launch.cycles) ? NumThreads() : 1),
        block_bytes_(CeilDiv(slabs_per_block_ * slab_bytes_, kCacheLineBytes) * kCacheLineBytes),
        row_bytes_(CeilDiv(std::max(leader.launch.row_bytes, follower.launch.row_bytes), kCacheLineBytes) *
                   kCacheLineBytes) {}

  bool is_worth_it() const { return blocks_ >= parts_ * kLeastBlocksPerPart; }

  bool Run() const {
    const int64_t part_bytes = kPlaces * block_bytes_ + row_bytes_;
    const Scratch scratch(parts_ * part_bytes + 1);
    if (scratch.data() == nullptr) return false;
    const auto for_each_part = [&](auto body) {
      ParallelFor(parts_, 1, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          body(Part{blocks_ * i / parts_, blocks_ * (i + 1) / parts_ - 1, scratch.data() + i * part_bytes});
      });
    };
    Interruption* interruption = Interruption::OfThisThread();
    for_each_part([&](const Part& part) {
      SlabLaunch leader = leader_;
      SlabLaunch follower = follower_;
      for (int64_t block = part.first; block <= part.last; ++block) {
        if (interruption != nullptr && interruption->ShouldStop()) return;
        RunBlock(leader, part, block);
        if (block - 1 > part.first) RunBlock(follower, part, block - 1);
      }
    });
    for_each_part([&](const Part& part) {
      SlabLaunch follower = follower_;
      RunBlock(follower, part, part.first);
      RunBlock(follower, part, part.last);
    });
    return true;
  }

 private:
  static constexpr int64_t kPlaces = 3;  // The window holds the first block, and two more that take turns.

  struct Part {
    int64_t first;
    int64_t last;
    std::byte* memory;
  };

  void RunBlock(SlabLaunch& kernel, const Part& part, int64_t block) const {
    const int64_t begin = block * slabs_per_block_;
    const int64_t end = std::min(begin + slabs_per_block_, kernel.slabs);
    if (begin >= end) return;
    Launch& launch = kernel.launch;
    if (kernel.window_operand >= 0) {
      const int64_t place = block == part.first ? 0 : 1 + block % 2;
      launch.operands[kernel.window_operand] = part.memory + (place * block_bytes_ - begin * slab_bytes_);
    }
    const int64_t units_per_slab = launch.units / kernel.slabs;
    launch.function(launch.operands.data(), launch.symbols, begin * units_per_slab, end * units_per_slab,
                    part.memory + kPlaces * block_bytes_);
  }

  const SlabLaunch& leader_;
  const SlabLaunch& follower_;
  int64_t slab_bytes_;
  int64_t slabs_per_block_;
  int64_t blocks_;
  int64_t parts_;
  int64_t block_bytes_;
  int64_t row_bytes_;
};

}  // namespace

Launch Launch::Only(const BatchRange& items) && {
  first_unit = units / items.count * items.begin;
  units = units / items.count * (items.end - items.begin);
  cycles *= static_cast<double>(items.end - items.begin) / static_cast<double>(items.count);
  return std::move(*this);
}

void KernelEpilogue::Run(int64_t first, int64_t rows, int64_t columns) const {
  auto operands = launch_.operands;
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = static_cast<std::byte*>(operands[i]) + first % columns_ * column_bytes_[i];
  launch_.function(operands.data(), launch_.symbols, first / columns_, first / columns_ + rows, &columns);
}

bool RunKernel(const Launch& launch) {
  std::atomic<bool> had_memory = true;
  const auto run = [&](int64_t begin, int64_t end) {
    begin += launch.first_unit;
    end += launch.first_unit;
    if (launch.row_bytes == 0) return launch.function(launch.operands.data(), launch.symbols, begin, end, nullptr);
    const Scratch rows(launch.row_bytes);
    if (rows.data() == nullptr) return had_memory.store(false, std::memory_order_relaxed);
    launch.function(launch.operands.data(), launch.symbols, begin, end, rows.data());
  };
  if (launch.units == 1 || !IsWorthSharing(launch.cycles)) {
    run(0, launch.units);
  } else {
    const double grain = static_cast<double>(launch.units) * kCyclesPerRange / launch.cycles;
    ParallelFor(launch.units, std::max<int64_t>(static_cast<int64_t>(grain), 1), run);
  }
  return had_memory.load(std::memory_order_relaxed);
}

bool RunWavefront(SlabLaunch leader, SlabLaunch follower, int64_t lag, int64_t window_bytes_per_slab) {
  if (leader.launch.elements > 0 && follower.launch.elements > 0) {
    const WavefrontRun wavefront(leader, follower, lag, window_bytes_per_slab);
    if (wavefront.is_worth_it()) return wavefront.Run();
  }
  std::optional<Scratch> window;
  if (leader.window_operand >= 0) {
    std::byte* memory = window.emplace(std::max(leader.slabs, follower.slabs) * window_bytes_per_slab + 1).data();
    if (memory == nullptr) return false;
    leader.launch.operands[leader.window_operand] = follower.launch.operands[follower.window_operand] = memory;
  }
  return RunKernel(leader.launch) && RunKernel(follower.launch);
}

bool RunInTiles(int64_t count, int64_t bytes_per_item,
                absl::FunctionRef<bool(const BatchRange&, std::byte*)> run_tile) {
  const int64_t threads = NumThreads();
  // With too few items to share out, the threads share each step instead.
  const bool is_even = count % threads == 0 || count >= kLeastTilesPerThread * threads;
  const int64_t fitting = std::min(kBytesPerTile / bytes_per_item, count / (kLeastTilesPerThread * threads));
  const int64_t size = is_even ? std::max<int64_t>(fitting, 1) : count;
  std::atomic<bool> had_memory = true;
  const auto run = [&](int64_t begin, int64_t end) {
    const Scratch memory(size * bytes_per_item);
    for (int64_t first = begin * size; first < end * size; first += size) {
      if (memory.data() == nullptr || !run_tile({first, std::min(first + size, count), count}, memory.data()))
        return had_memory.store(false, std::memory_order_relaxed);
    }
  };
  if (count == 0) return true;
  if (size == count) {
    run(0, 1);
  } else {
    ParallelFor(CeilDiv(count, size), 1, run);
  }
  return had_memory.load(std::memory_order_relaxed);
}

}  // namespace suture
