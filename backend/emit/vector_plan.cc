#include "backend/emit/vector_plan.h"
#include "backend/emit/wide_accesses.h"
#include "ir/graph/control_flow.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace suture {
namespace {

constexpr int kMostLanes = 64;
constexpr int kMostSeparateLanes = 16;
constexpr int kMostEmulatedMaskLanes = 8;
constexpr int kMostCostOfAStep = 1024;
constexpr int kMostCostOfAShortStep = 8;
constexpr int kMostCostToAvoidMasks = 96;
constexpr int64_t kLongColumn = 256;
constexpr int64_t kLeastRowToPrefetch = 128;
constexpr double kMostCyclesToInline = 4000;

// The parts of complex elements are in separate vectors.
int LaneBytes(const Instruction& instruction) { return ByteSize(PartType(instruction.dtype)); }

// Without a vector instruction, LLVM emits code for each lane: more lanes then only take longer to compile.
bool TakesLanesApart(const Instruction& instruction, int vector_axis, const Target& target) {
  if (instruction.op == Op::kQuotient || instruction.op == Op::kRemainder || instruction.op == Op::kMulMod) return true;
  if (instruction.op == Op::kGather) return !target.can_gather(ByteSize(instruction.dtype));
  if (instruction.memory < 0) return false;
  const SymInt& step = instruction.index.strides[vector_axis];
  return step != 0 && step != 1 && step != -1 && !target.can_gather(LaneBytes(instruction));
}

// Without an instruction for it, a masked access is a branch for each lane.
bool EmulatesMask(const Instruction& instruction, const Target& target) {
  return instruction.memory >= 0 && !target.can_mask(LaneBytes(instruction));
}

int CostOf(const LoopNest& nest, const LoopNest::InstructionBlock& block) {
  int cost = 0;
  for (int id = block.begin; id < block.end; ++id) cost += std::max(Info(nest.instructions[id].op).cost, 1);
  return cost;
}

// Four chains hide the latency of one, even where they spill. Fewer only keep a long body quick to compile.
int Interleaving(const LoopNest& nest) {
  int cost = 0;
  for (const LoopNest::InstructionBlock& block : nest.blocks) cost = std::max(cost, CostOf(nest, block));
  return cost <= kMostCostOfAStep / 4 ? 4 : cost <= kMostCostOfAStep / 2 ? 2 : 1;
}

const LoopNest::InstructionBlock& CostliestLoop(const LoopNest& nest) {
  return *std::ranges::max_element(
      nest.blocks, {}, [&](const LoopNest::InstructionBlock& block) { return block.loops ? CostOf(nest, block) : -1; });
}

// The first access to each operand among the instructions [begin, end), if its lanes are adjacent.
std::vector<int> ContiguousAccesses(const LoopNest& nest, int begin, int end) {
  std::vector<int> accesses;
  std::vector<bool> seen(nest.operand_count);
  for (int id = begin; id < end; ++id) {
    const Instruction& access = nest.instructions[id];
    if (access.memory < 0 || access.memory >= nest.operand_count || seen[access.memory]) continue;
    seen[access.memory] = true;
    if (access.index.strides[nest.vector_axis] == 1) accesses.push_back(id);
  }
  return accesses;
}

Prefetch Ahead(const Instruction& access, const SymInt& distance) {
  return {access.memory, access.dtype, {access.index.strides, access.index.offset + distance}};
}

// While the costliest pass over a row computes, memory would lie idle. So it fetches what later passes need of this
// row, and what the others need of the next.
std::vector<Prefetch> PrefetchForOtherPasses(const LoopNest& nest, const LoopNest::InstructionBlock& block) {
  const SymInt& row = nest.extents[nest.vector_axis];
  const bool one_pass = std::ranges::count(nest.blocks, true, &LoopNest::InstructionBlock::loops) < 2;
  const bool short_row = row.is_constant() && row.constant() < kLeastRowToPrefetch;
  if (one_pass || short_row || &block != &CostliestLoop(nest)) return {};
  std::vector<Prefetch> prefetches;
  for (int id : ContiguousAccesses(nest, 0, static_cast<int>(nest.instructions.size()))) {
    const SymInt& to_next_row = nest.instructions[id].index.strides[nest.outer_rank - 1];
    if (to_next_row != 0) prefetches.push_back(Ahead(nest.instructions[id], id < block.end ? to_next_row : 0));
  }
  return prefetches;
}

// A tile that goes down a few dozen rows follows more streams than the processor can.
std::vector<Prefetch> PrefetchNextTile(const LoopNest& nest, const LoopNest::InstructionBlock& block) {
  const SymInt& row = nest.extents[nest.vector_axis];
  if (!nest.chunks || (row.is_constant() && row.constant() <= nest.tile)) return {};
  std::vector<Prefetch> prefetches;
  for (int id : ContiguousAccesses(nest, block.begin, block.end)) {
    prefetches.push_back(Ahead(nest.instructions[id], nest.tile));
  }
  return prefetches;
}

}  // namespace

LaneCounts ChooseLanes(const LoopNest& nest, const Target& target) {
  if (nest.vector_axis < 0) return {1, 1};
  for (int id = 0; id < std::ssize(nest.instructions); ++id) {
    if (nest.instructions[id].op != Op::kStore || !FindWideStore(nest, id)) continue;
    const int pieces = static_cast<int>(nest.extents[nest.vector_axis].constant());
    return {pieces, pieces};
  }
  const bool separate = std::ranges::any_of(
      nest.instructions, [&](const Instruction& i) { return TakesLanesApart(i, nest.vector_axis, target); });
  const int most = separate ? kMostSeparateLanes : kMostLanes;
  int widest = 1;
  for (const Instruction& instruction : nest.instructions) widest = std::max(widest, LaneBytes(instruction));
  int narrow = std::min(target.vector_bytes() / widest, most);
  int wide = std::min(narrow * Interleaving(nest), most);
  if (std::ranges::any_of(nest.instructions, [&](const Instruction& i) { return EmulatesMask(i, target); })) {
    narrow = std::min(narrow, kMostEmulatedMaskLanes);
  }
  if (const SymInt& extent = nest.extents[nest.vector_axis]; extent.is_constant()) {
    narrow = static_cast<int>(std::min<uint64_t>(narrow, std::bit_ceil<uint64_t>(extent.constant())));
    // A step with loops inside is worth its width even if there is only one.
    const int steps = nest.vector_axis < nest.outer_rank && nest.outer_rank < nest.rank() ? 1 : 2;
    while (wide > narrow && extent.constant() < steps * wide) wide /= 2;
  }
  // Before AVX-512, a masked store or an emulated mask takes longer than all the rest of a cheap step.
  const auto has_slow_mask = [&](const Instruction& i) {
    return EmulatesMask(i, target) || (i.op == Op::kStore && i.index.strides[nest.vector_axis] != 0);
  };
  return {narrow, wide,
          narrow < wide && target.isa != VectorIsa::kAvx512 && nest.Cost() <= kMostCostToAvoidMasks &&
              std::ranges::any_of(nest.instructions, has_slow_mask)};
}

int StepsToCombine(const LoopNest& nest, const LoopNest::InstructionBlock& block) {
  const SymInt& length = nest.extents.back();
  const bool is_long = !length.is_constant() || length.constant() >= kLongColumn;
  const bool reduces = std::any_of(&nest.instructions[block.begin], nest.instructions.data() + block.end,
                                   [](const Instruction& i) { return IsReduction(i.op); });
  // Factors that are combined first could overflow where the running product does not.
  const auto needs_order = [](const Instruction& i) {
    return (i.op == Op::kProd && IsInexact(i.dtype)) || (i.op == Op::kSum && i.is_strict);
  };
  const bool is_ordered =
      std::any_of(&nest.instructions[block.begin], nest.instructions.data() + block.end, needs_order);
  return is_long && reduces && !is_ordered && CostOf(nest, block) <= kMostCostOfAShortStep ? 4 : 1;
}

std::vector<bool> ChooseInlinedStages(const Schedule& schedule, SymbolValues hints, const Target& target) {
  std::vector<bool> inlined(schedule.stages.size());
  if (!schedule.HasControlFlow()) return inlined;
  const Loops loops = LoopsOf(schedule);
  for (int at = 0; at < std::ssize(inlined); ++at) {
    const auto* call = schedule.stages[at].As<step::KernelCall>();
    if (call == nullptr) continue;
    const LoopNest& nest = schedule.NestOf(*call);
    const double cycles = static_cast<double>(ElementCount(nest.extents).Evaluate(hints)) * nest.Cost() *
                          nest.WidestElement() / target.vector_bytes();
    inlined[at] = nest.rank() == 0 || (loops.Start(at) != at && nest.row_count == 0 && cycles <= kMostCyclesToInline);
  }
  return inlined;
}

bool MayOutgrowInlining(const LoopNest& nest) {
  const SymInt elements = ElementCount(nest.extents);
  return std::ranges::any_of(elements.terms(), [](const SymInt::Term& term) { return term.factors.size() > 1; });
}

std::vector<Prefetch> PrefetchesFor(const LoopNest& nest, const LoopNest::InstructionBlock& block) {
  if (!block.loops || nest.outer_rank == 0) return {};
  return nest.vector_axis < nest.outer_rank ? PrefetchNextTile(nest, block) : PrefetchForOtherPasses(nest, block);
}

}  // namespace suture
