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
#include "ir/schedule/printer.h"
#include "ir/symbolic/address_range.h"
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

// An empty candidate stands for the block that the compiler has picked.
using Candidates = std::vector<std::optional<Block>>;

// Returns the product of a stage that is one, with or without an epilogue, or else null.
template <typename StageOrConst>
auto* ProductOf(StageOrConst& stage) {
  auto* both = stage.template As<stage::ProductWithEpilogue>();
  return both != nullptr ? &both->product : stage.template As<step::Product>();
}

void ApplyBlock(Schedule& schedule, Stage& stage, const std::optional<Block>& block) {
  if (step::Product* product = ProductOf(stage)) product->block = block;
  auto* call = stage.As<step::KernelCall>();
  if (call == nullptr || !block) return;
  LoopNest nest = schedule.NestOf(*call);
  const int last = nest.outer_rank - 1;
  if (nest.vector_axis == last) nest.SetSpan(last, block->columns);
  if (const int rows = nest.vector_axis == last ? last - 1 : last; rows >= 0) nest.SetSpan(rows, block->rows);
  call->kernel = schedule.AddKernel(std::move(nest));
}

// A trial runs one kernel or product by itself, with an input for each operand, and scratch memory for those.
class Trial {
 public:
  Trial(const Schedule& whole, const Stage& stage, SymbolValues hints) : hints_(hints) {
    const auto make_input = [&](Access& operand) {
      schedule_.buffers.push_back({whole.buffers[operand.buffer].dtype});
      operand = {schedule_.input_count++, {operand.address.strides, 0}};
      ranges_.emplace_back();
    };
    if (const step::Product* given = ProductOf(stage)) {
      step::Product product = *given;
      for (Access* operand : {&product.left, &product.right, &product.result}) make_input(*operand);
      Cover(0, product.left_shape(), product.left.address);
      Cover(1, product.right_shape(), product.right.address);
      Cover(2, product.result_shape(), product.result.address);
      schedule_.stages.emplace_back(std::move(product));
      return;
    }
    step::KernelCall call = *stage.As<step::KernelCall>();
    const LoopNest& nest = whole.NestOf(call);
    call.kernel = schedule_.AddKernel(nest);
    std::ranges::for_each(call.operands, make_input);
    for (const Instruction& access : nest.instructions) {
      if (access.memory >= 0 && access.memory < nest.operand_count) Cover(access.memory, nest.extents, access.index);
    }
    schedule_.stages.emplace_back(std::move(call));
  }

  std::string Identity(const Target& target) const {
    return absl::StrCat("tuning ", target.cpu, target.features, " ", NumThreads(), " ", ToString(schedule_),
                        std::string(Name(schedule_.buffers[0].dtype)), absl::StrJoin(UsedHints(), " "));
  }

  // Returns the position of the fastest, or nullopt if they could not be timed.
  std::optional<size_t> Race(const Candidates& candidates, const Target& target) {
    std::vector<std::shared_ptr<const Executable>> entrants;
    for (const std::optional<Block>& block : candidates) {
      Schedule variant = schedule_;
      ApplyBlock(variant, variant.stages[0], block);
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
    ForEachSymbol(schedule_, schedule_.stages[0], [&](int symbol) { used.push_back(hints_[symbol]); });
    return used;
  }

  void Cover(int operand, const Shape& shape, const Affine& address) {
    const auto [lowest, highest] =
        RangeOfAddress(address, shape, [&](const SymInt& size) { return size.Evaluate(hints_); });
    ranges_[operand] = {std::min(ranges_[operand].lowest, lowest), std::max(ranges_[operand].highest, highest)};
  }

  bool Allocate() {
    int64_t total = 0;
    for (int operand = 0; operand < schedule_.input_count; ++operand) {
      const auto [lowest, highest] = ranges_[operand];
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
  std::vector<AddressRange<int64_t>> ranges_;  // The step touches these elements of each operand.
  std::deque<Scratch> memory_;
  std::vector<void*> addresses_;
};

// A gather's reach is not known, and batch tiles and wavefronts have blocks of their own.
bool IsTunable(const Schedule& schedule, const Stage& stage, SymbolValues hints) {
  if (const step::Product* product = ProductOf(stage))
    return ElementCount(ExtentsOf(*product)).Evaluate(hints) >= kLeastElements;
  const auto* call = stage.As<step::KernelCall>();
  if (call == nullptr) return false;
  const LoopNest& nest = schedule.NestOf(*call);
  return nest.outer_rank > 0 && !nest.chunks && ElementCount(nest.extents).Evaluate(hints) >= kLeastElements &&
         std::ranges::count(nest.instructions, Op::kGather, &Instruction::op) == 0;
}

Candidates CandidatesFor(const Schedule& schedule, const Stage& stage, const Tiling& tiling) {
  const auto* call = stage.As<step::KernelCall>();
  const DType dtype =
      call != nullptr ? schedule.NestOf(*call).WidestType() : schedule.buffers[ProductOf(stage)->left.buffer].dtype;
  Candidates candidates = {std::nullopt};
  for (const Block& wanted : call != nullptr ? absl::MakeConstSpan(kKernelBlocks) : kProductBlocks)
    candidates.emplace_back(Legalized(wanted, dtype, tiling));
  return candidates;
}

// This remembers the position of each step's winner among its candidates.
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
  std::vector<Stage*> stages;
  for (Stage& stage : schedule.stages) {
    if (IsTunable(schedule, stage, hints)) stages.push_back(&stage);
  }
  const Results results(options.disk);
  const int total = static_cast<int>(stages.size());
  bool has_timed = false;
  for (int done = 0; done < total; ++done) {
    Stage& stage = *stages[done];
    const Candidates candidates = CandidatesFor(schedule, stage, options.TilingFor(target));
    Trial trial(schedule, stage, hints);
    const Block tile = options.tile.value_or(Block{});
    const Digest key = DigestOf(absl::StrCat(trial.Identity(target), " ", tile.rows, " ", tile.columns));
    std::optional<size_t> winner = results.Find(key);
    if (!winner) {
      if (options.on_tuned && !options.on_tuned(done, total)) return;
      has_timed = true;
      winner = trial.Race(candidates, target);
      if (winner) results.Keep(key, *winner);
    }
    if (winner < candidates.size()) ApplyBlock(schedule, stage, candidates[winner.value_or(0)]);
  }
  if (has_timed && options.on_tuned) options.on_tuned(total, total);
}

}  // namespace suture
