#include "passes/fusion/kernel_builder.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace suture {
namespace {

// These are multiples of every vector length. A tile with inner loops is narrow, since those give it enough work.
constexpr int64_t kPointwiseTile = 2048;
constexpr int64_t kNarrowTile = 64;

constexpr int64_t kLongestRowInALane = 4;
constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kLeastElementsToTranspose = 1 << 12;
constexpr int64_t kTransposedBytes = 2 * kCacheLineBytes;

bool HasIndex(const Instruction& instruction) { return instruction.memory >= 0 || instruction.op == Op::kIndex; }

class KernelBuilder {
 public:
  KernelBuilder(const Group& group, const std::vector<bool>& is_private, SymbolValues hints, const Tiling& tiling)
      : group_(group), is_private_(is_private), hints_(hints), tiling_(tiling) {}

  BuiltKernel Build() {
    JoinMembers();
    RemoveDeadInstructions();
    OrderLoops();
    LayOutPrivateBuffers();
    if (!tiling_.block) MergeAxes();
    NumberMemories();
    return {std::move(nest_), std::move(operands_)};
  }

 private:
  // Concatenates the members' instructions phase by phase, with value numbering and store-to-load forwarding.
  void JoinMembers() {
    const auto& members = group_.members();
    const int last_phase = std::ranges::max(members, {}, &Group::Member::phase).phase + 1;
    std::vector<std::vector<int>> joined(members.size());
    for (int phase = 0; phase <= last_phase; ++phase) {
      for (size_t m = 0; m < members.size(); ++m) {
        const std::vector<Instruction>& instructions = members[m].instructions;
        const bool reduces = instructions.size() > 1 && IsReduction(instructions[instructions.size() - 2].op);
        size_t end = phase > members[m].phase || !reduces ? instructions.size() : instructions.size() - 1;
        if (phase < members[m].phase) end = 0;
        while (joined[m].size() < end) {
          Instruction instruction = instructions[joined[m].size()];
          for (int& arg : instruction.args) arg = joined[m][arg];
          const bool partial = reduces && instruction.op == Op::kStore && group_.split();
          if (partial) split_strides_[instruction.memory] = members[m].split_stride;
          joined[m].push_back(Append(std::move(instruction), phase));
        }
      }
    }
  }

  bool IsVisible(int id, int phase) const {
    return phases_[id] == phase || phases_[id] % 2 == 0 || IsReduction(nest_.instructions[id].op);
  }

  // All accesses to a buffer that the group writes have the same index, so the buffer alone identifies the element.
  int Append(Instruction instruction, int phase) {
    const int id = static_cast<int>(nest_.instructions.size());
    if (instruction.op == Op::kStore) {
      last_store_[instruction.memory] = id;
    } else if (const auto store = last_store_.find(instruction.memory); store != last_store_.end()) {
      const int stored = nest_.instructions[store->second].args[0];
      if (IsVisible(stored, phase)) return stored;
    } else {
      const auto [known, added] = numbered_.try_emplace(instruction, id);
      if (!added && IsVisible(known->second, phase)) return known->second;
      known->second = id;
    }
    nest_.instructions.push_back(std::move(instruction));
    phases_.push_back(phase);
    return id;
  }

  void RemoveDeadInstructions() {
    std::vector<Instruction> all = std::exchange(nest_.instructions, {});
    std::vector<bool> live(all.size());
    absl::flat_hash_map<int, bool> is_read_later;
    for (size_t id = all.size(); id-- > 0;) {
      const Instruction& instruction = all[id];
      if (instruction.op == Op::kStore) {
        bool& wanted = is_read_later.try_emplace(instruction.memory, !is_private_[instruction.memory]).first->second;
        live[id] = std::exchange(wanted, false);
      }
      if (!live[id]) continue;
      if (instruction.op == Op::kLoad) is_read_later[instruction.memory] = true;
      for (int arg : instruction.args) live[arg] = true;
    }
    std::vector<int> new_ids(all.size());
    int phase = -1;
    for (size_t id = 0; id < all.size(); ++id) {
      if (!live[id]) continue;
      const int next = new_ids[id] = static_cast<int>(nest_.instructions.size());
      if (std::exchange(phase, phases_[id]) != phases_[id]) {
        nest_.blocks.push_back({phase % 2 == 1 && !group_.reduced().empty(), next, next});
      }
      ++nest_.blocks.back().end;
      for (int& arg : nest_.instructions.emplace_back(std::move(all[id])).args) arg = new_ids[arg];
    }
  }

  // Looks for an access that touches a new cache line at each step of `fastest`, and returns an axis along which it
  // moves by less than a line.
  std::optional<int> FindTransposedAxis(int fastest) const {
    const Shape& shape = group_.shape();
    if (ElementCount(shape).Evaluate(hints_) < kLeastElementsToTranspose) return std::nullopt;
    for (const Instruction& access : nest_.instructions) {
      const auto bytes = [&](int axis) {
        return std::abs(access.index.strides[axis].Evaluate(hints_)) * ByteSize(access.dtype);
      };
      if (access.memory < 0 || bytes(fastest) < kCacheLineBytes) continue;
      for (int axis : AllAxes(access.index.rank())) {
        if (bytes(axis) > 0 && bytes(axis) < kCacheLineBytes) return axis;
      }
    }
    return std::nullopt;
  }

  // The axis that is fastest in memory is vectorised, whether or not it is reduced. But rows as short as a point's
  // coordinates would leave most lanes idle, so each gets one lane, unless that would scatter stores.
  int ChooseVectorAxis(const Axes& preferred) const {
    if (preferred.empty()) return -1;
    const int fastest = preferred.back();
    const Shape& shape = group_.shape();
    const auto is_stored_along = [&](const Instruction& i) {
      return i.op == Op::kStore && i.index.strides[fastest] != 0;
    };
    if (preferred.size() == 1 || group_.reduced() != Axes{fastest} ||
        std::ranges::any_of(nest_.instructions, is_stored_along)) {
      return fastest;
    }
    const int next = preferred[preferred.size() - 2];
    const int64_t row = shape[fastest].Evaluate(hints_);
    return row <= kLongestRowInALane && shape[next].Evaluate(hints_) > row ? next : fastest;
  }

  void OrderLoops() {
    const int rank = static_cast<int>(group_.shape().size());
    std::vector<Instruction> shared = nest_.instructions;
    std::erase_if(shared, [&](const Instruction& i) { return i.memory >= 0 && is_private_[i.memory]; });
    const Axes preferred = group_.fixes_order() ? AllAxes(rank) : PreferredOrder(shared, rank, hints_);
    const int fastest = ChooseVectorAxis(preferred);

    Axes inner = group_.reduced();
    std::optional<Split> split = group_.split();
    int64_t tile = inner.empty() ? kPointwiseTile : kNarrowTile;
    if (const std::optional<int> axis = inner.empty() && !tiling_.block ? FindTransposedAxis(fastest) : std::nullopt) {
      // Tiling that axis lets each vector use up the cache lines that it has touched.
      inner = {*axis};
      const Block block =
          Legalized({kTransposedBytes / nest_.WidestElement(), kNarrowTile}, nest_.WidestType(), tiling_);
      split = {*axis, block.rows};
      tile = block.columns;
      for (LoopNest::InstructionBlock& block : nest_.blocks) block.loops = true;
    }
    const auto is_inner = [&](int axis) { return std::ranges::count(inner, axis) != 0; };
    Axes order;
    std::ranges::remove_copy_if(preferred, std::back_inserter(order), is_inner);
    std::ranges::copy_if(preferred, std::back_inserter(order), is_inner);

    if (split) nest_.extents.push_back(CeilDiv(group_.shape()[split->axis], split->length));
    Axes places(rank);
    for (int axis : order) {
      places[axis] = nest_.rank();
      nest_.extents.push_back(group_.shape()[axis]);
    }
    MoveAxes(nest_.instructions, places, nest_.rank());
    nest_.outer_rank = nest_.rank() - static_cast<int>(inner.size());
    nest_.vector_axis = rank > 0 ? places[fastest] : -1;
    nest_.tile = tile;
    if (split) CutIntoChunks(places[split->axis], split->length);
    if (tiling_.block) ApplyBlock(*tiling_.block, places);
  }

  // Tiles the last two axes by `block`. An axis that is reduced is not tiled.
  void ApplyBlock(const Block& block, const Axes& places) {
    for (const auto& [from_end, span] : {std::pair(2, block.rows), std::pair(1, block.columns)}) {
      if (std::ssize(places) >= from_end && places.end()[-from_end] < nest_.outer_rank)
        nest_.SetSpan(places.end()[-from_end], span);
    }
  }

  void CutIntoChunks(int axis, int64_t length) {
    nest_.chunks = {axis, std::exchange(nest_.extents[axis], length)};
    for (Instruction& instruction : nest_.instructions) {
      if (!HasIndex(instruction)) continue;
      const auto partial = split_strides_.find(instruction.memory);
      Strides& strides = instruction.index.strides;
      strides[0] = partial != split_strides_.end() ? partial->second : strides[axis] * length;
    }
  }

  // A private buffer that survives forwarding only carries values between two loops over a row, so it becomes a row.
  void LayOutPrivateBuffers() {
    if (nest_.vector_axis < nest_.outer_rank) return;
    const Shape inner(nest_.extents.begin() + nest_.outer_rank, nest_.extents.end());
    Affine in_row{RowMajorStrides(inner), 0};
    in_row.strides.insert(in_row.strides.begin(), nest_.outer_rank, 0);
    for (const Instruction& instruction : nest_.instructions) {
      if (instruction.op == Op::kStore && is_private_[instruction.memory])
        rows_.try_emplace(instruction.memory, rows_.size());
    }
    for (Instruction& instruction : nest_.instructions) {
      if (rows_.contains(instruction.memory)) instruction.index = in_row;
    }
  }

  // Collapses two adjacent loops into one if every access has the strides of a single loop over them.
  void MergeAxes() {
    std::optional<LoopNest::Chunks>& chunks = nest_.chunks;
    for (int fast = nest_.rank() - 1; fast > 0; --fast) {
      const int slow = fast - 1;
      if (fast == nest_.outer_rank || (chunks && (slow == 0 || fast == chunks->axis))) continue;
      const SymInt extent = nest_.extents[fast];
      const auto continues = [&](const Instruction& i) {
        return !HasIndex(i) || i.index.strides[slow] == i.index.strides[fast] * extent;
      };
      if (!std::ranges::all_of(nest_.instructions, continues)) continue;
      for (Instruction& instruction : nest_.instructions) {
        if (HasIndex(instruction)) instruction.index.strides.erase(instruction.index.strides.begin() + slow);
      }
      nest_.extents[slow] = nest_.extents[slow] * extent;
      nest_.extents.erase(nest_.extents.begin() + fast);
      if (chunks && chunks->axis == slow) chunks->total = chunks->total * extent;
      if (chunks && chunks->axis > fast) --chunks->axis;
      if (nest_.outer_rank > fast) --nest_.outer_rank;
      if (nest_.vector_axis >= fast) --nest_.vector_axis;
    }
  }

  // An operand points at its first access, so that kernels that differ only in their offsets share their code.
  void NumberMemories() {
    absl::flat_hash_map<int, int> numbers;
    for (const Instruction& instruction : nest_.instructions) {
      if (instruction.memory < 0 || rows_.contains(instruction.memory)) continue;
      if (!numbers.try_emplace(instruction.memory, operands_.size()).second) continue;
      operands_.push_back({instruction.memory, {{}, instruction.index.offset}});
    }
    nest_.operand_count = static_cast<int>(operands_.size());
    nest_.row_count = static_cast<int>(rows_.size());
    for (Instruction& instruction : nest_.instructions) {
      if (const auto row = rows_.find(instruction.memory); row != rows_.end()) {
        instruction.memory = nest_.operand_count + row->second;
      } else if (instruction.memory >= 0) {
        instruction.memory = numbers[instruction.memory];
        instruction.index.offset = instruction.index.offset - operands_[instruction.memory].address.offset;
      }
    }
  }

  const Group& group_;
  const std::vector<bool>& is_private_;
  SymbolValues hints_;
  const Tiling& tiling_;

  LoopNest nest_;
  std::vector<Access> operands_;
  std::vector<int> phases_;  // This has the phase of each instruction.
  absl::flat_hash_map<Instruction, int> numbered_;
  // These maps are keyed by buffer.
  absl::flat_hash_map<int, int> last_store_;
  absl::flat_hash_map<int, SymInt> split_strides_;
  absl::flat_hash_map<int, int> rows_;
};

}  // namespace

BuiltKernel BuildKernel(const Group& group, const std::vector<bool>& is_private, SymbolValues hints,
                        const Tiling& tiling) {
  return KernelBuilder(group, is_private, hints, tiling).Build();
}

}  // namespace suture
