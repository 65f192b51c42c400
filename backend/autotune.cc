#include "backend/autotune.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/graph/flow.h"
#include "runtime/scratch.h"
#include "runtime/streams/timeline.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

constexpr Block kKernelBlocks[] = {{4, 256}, {4, 8192}, {16, 64}, {16, 1024}, {64, 256}};
constexpr Block kProductBlocks[] = {{48, 128}, {96, 256}, {96, 1024}, {384, 64}, {384, 256}, {1536, 128}};
constexpr int64_t kLeastElements = 1 << 14;
constexpr int64_t kMostScratchBytes = int64_t{1} << 30;
constexpr int kLeastRounds = 3;
constexpr int kMostRounds = 50;
constexpr double kSecondsForAStep = 0.05;
constexpr double kGainOverNoise = 0.97;
constexpr size_t kMostRemembered = 10'000;

// Nothing stands for the block that the compiler has picked.
using Candidates = std::vector<std::optional<Block>>;

void ApplyBlock(Schedule& schedule, Step& step, const std::optional<Block>& block) {
  if (!step.is_kernel()) step.block = block;
  if (!step.is_kernel() || !block) return;
  LoopNest nest = schedule.kernels[step.number];
  const int last = nest.outer_rank - 1;
  if (nest.vector_axis == last) nest.SetSpan(last, block->columns);
  if (const int rows = nest.vector_axis == last ? last - 1 : last; rows >= 0) nest.SetSpan(rows, block->rows);
  step.number = schedule.AddKernel(std::move(nest));
}

// One step by itself, with an input for each operand, and scratch memory for those.
class Trial {
 public:
  Trial(const Schedule& whole, const Step& step, SymbolValues hints) : hints_(hints) {
    Step& own = schedule_.steps.emplace_back(step);
    if (step.is_kernel()) own.number = schedule_.AddKernel(whole.kernels[step.number]);
    for (Access& operand : own.operands) {
      schedule_.buffers.push_back({whole.buffers[operand.buffer].dtype});
      operand = {schedule_.input_count++, {operand.address.strides, 0}};
    }
  }

  std::string Identity(const Target& target) const {
    return absl::StrCat("tuning ", target.cpu, target.features, " ", NumThreads(), " ", schedule_.ToString(),
                        std::string(Name(schedule_.buffers[0].dtype)), absl::StrJoin(UsedHints(), " "));
  }

  // The position of the fastest, or nothing if they could not be timed.
  std::optional<size_t> Race(const Candidates& candidates, const Target& target) {
    std::vector<std::shared_ptr<const Executable>> entrants;
    for (const std::optional<Block>& block : candidates) {
      Schedule variant = schedule_;
      ApplyBlock(variant, variant.steps[0], block);
      entrants.push_back(Assemble(std::move(variant), hints_, target, nullptr).value_or(nullptr));
    }
    if (std::ranges::count(entrants, nullptr) != 0 || !Allocate()) return std::nullopt;
    std::vector<double> least(entrants.size(), 1e9);
    const double deadline = Seconds() + kSecondsForAStep;
    for (int round = 0; round < kLeastRounds || (round < kMostRounds && Seconds() < deadline); ++round) {
      for (size_t i = 0; i < entrants.size(); ++i) {
        const double start = Seconds();
        if (entrants[i]->Run(addresses_, hints_) != RunStatus::kDone) return std::nullopt;
        least[i] = std::min(least[i], Seconds() - start);
      }
    }
    least[0] *= kGainOverNoise;
    return std::ranges::min_element(least) - least.begin();
  }

 private:
  Integers UsedHints() const {
    Integers used;
    schedule_.ForEachSymbol(schedule_.steps[0], [&](int symbol) { used.push_back(hints_[symbol]); });
    return used;
  }

  // The lowest and highest element that the step touches of an operand.
  std::pair<int64_t, int64_t> Reach(int operand) const {
    std::pair<int64_t, int64_t> reach;
    const auto cover = [&](const Shape& shape, const Affine& index) {
      std::pair own(index.offset.Evaluate(hints_), index.offset.Evaluate(hints_));
      for (int axis = 0; axis < index.rank(); ++axis) {
        const int64_t span = ((shape[axis] - 1) * index.strides[axis]).Evaluate(hints_);
        (span < 0 ? own.first : own.second) += span;
      }
      reach = {std::min(reach.first, own.first), std::max(reach.second, own.second)};
    };
    const Step& step = schedule_.steps[0];
    if (step.is_kernel()) {
      for (const Instruction& access : schedule_.kernels[0].instructions) {
        if (access.memory == operand) cover(schedule_.kernels[0].extents, access.index);
      }
      return reach;
    }
    // From the batch, rows, columns and depth.
    Shape shape = step.shapes[0];
    if (operand < 2) shape.end()[-2 - operand] = shape.back();
    shape.pop_back();
    cover(shape, step.operands[operand].address);
    return reach;
  }

  bool Allocate() {
    int64_t total = 0;
    for (int operand = 0; operand < schedule_.input_count; ++operand) {
      const auto [lowest, highest] = Reach(operand);
      const int64_t size = ByteSize(schedule_.buffers[operand].dtype);
      const int64_t bytes = (highest - lowest + 1) * size;
      if ((total += bytes) > kMostScratchBytes || memory_.emplace_back(bytes).data() == nullptr) return false;
      std::memset(memory_.back().data(), 0, bytes);
      addresses_.push_back(memory_.back().data() - lowest * size);
    }
    return true;
  }

  SymbolValues hints_;
  Schedule schedule_;
  std::deque<Scratch> memory_;
  std::vector<void*> addresses_;
};

// A gather's reach is not known, and a strip or a pair of kernels has blocks of its own.
bool IsTunable(const Schedule& schedule, size_t at, SymbolValues hints) {
  const Step& step = schedule.steps[at];
  if (step.strip >= 0) return false;
  if (step.op == Op::kMatmul) return ElementCount(step.shapes[0]).Evaluate(hints) >= kLeastElements;
  if (!step.is_kernel() || step.lag || schedule.IsTrailed(at)) return false;
  const LoopNest& nest = schedule.kernels[step.number];
  return nest.outer_rank > 0 && !nest.chunks && ElementCount(nest.extents).Evaluate(hints) >= kLeastElements &&
         std::ranges::count(nest.instructions, Op::kGather, &Instruction::op) == 0;
}

Candidates CandidatesFor(const Schedule& schedule, const Step& step, const Tiling& tiling) {
  const DType dtype =
      step.is_kernel() ? schedule.kernels[step.number].WidestType() : schedule.buffers[step.operands[0].buffer].dtype;
  Candidates candidates = {std::nullopt};
  for (const Block& wanted : step.is_kernel() ? absl::MakeConstSpan(kKernelBlocks) : kProductBlocks)
    candidates.emplace_back(Legalized(wanted, dtype, tiling));
  return candidates;
}

// The position of each step's winner among its candidates.
class Results {
 public:
  explicit Results(const DiskCache* disk) : disk_(disk) {}

  std::optional<size_t> Find(const Digest& key) const {
    const std::lock_guard lock(mutex_);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    const std::optional<std::string> stored = disk_ != nullptr ? disk_->Load(key) : std::nullopt;
    size_t winner = 0;
    return stored && absl::SimpleAtoi(*stored, &winner) ? std::optional(winner) : std::nullopt;
  }

  void Keep(const Digest& key, size_t winner) const {
    const std::lock_guard lock(mutex_);
    if (known_.size() == kMostRemembered) known_.clear();
    known_[key] = winner;
    if (disk_ != nullptr) disk_->Store(key, absl::StrCat(winner));
  }

 private:
  static inline std::mutex mutex_;
  static inline auto& known_ = *new absl::flat_hash_map<Digest, size_t>;
  const DiskCache* disk_;
};

}  // namespace

void Autotune(Schedule& schedule, SymbolValues hints, const Target& target, const CompileOptions& options) {
  std::vector<Step*> steps;
  for (size_t at = 0; at < schedule.steps.size(); ++at) {
    if (IsTunable(schedule, at, hints)) steps.push_back(&schedule.steps[at]);
  }
  const Results results(options.disk);
  const int total = static_cast<int>(steps.size());
  bool has_timed = false;
  for (int done = 0; done < total; ++done) {
    Step& step = *steps[done];
    const Candidates candidates = CandidatesFor(schedule, step, options.TilingFor(target));
    Trial trial(schedule, step, hints);
    const Block tile = options.tile.value_or(Block{});
    const Digest key = DigestOf(absl::StrCat(trial.Identity(target), " ", tile.rows, " ", tile.columns));
    std::optional<size_t> winner = results.Find(key);
    if (!winner) {
      if (options.on_tuned && !options.on_tuned(done, total)) return;
      has_timed = true;
      winner = trial.Race(candidates, target);
      if (winner) results.Keep(key, *winner);
    }
    if (winner < candidates.size()) ApplyBlock(schedule, step, candidates[winner.value_or(0)]);
  }
  if (has_timed && options.on_tuned) options.on_tuned(total, total);
}

}  // namespace suture
