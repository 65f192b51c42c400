#include "backend/emit/emit_kernel.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "backend/emit/emit_access.h"
#include "backend/emit/emit_elementwise.h"
#include "backend/emit/emit_gather.h"
#include "backend/emit/emit_parts.h"
#include "backend/emit/emit_reduction.h"
#include "backend/emit/emit_scaled_sum.h"
#include "backend/emit/emit_scan.h"
#include "backend/emit/emit_watch.h"
#include "backend/emit/slices.h"
#include "backend/emit/vector_plan.h"
#include "backend/emit/wide_accesses.h"
#include "backend/llvm_passes/overflow_checks.h"
#include "backend/math/vector_math.h"
#include "ir/graph/strict.h"
#include "ir/schedule/sum_overflow.h"
#include "runtime/interruption.h"
#include "runtime/machine.h"

namespace suture {
namespace {

using llvm::Value;

constexpr int64_t kStepsBetweenPolls = 1 << 16;

std::optional<int64_t> ConstantOf(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  return constant != nullptr ? std::optional(constant->getSExtValue()) : std::nullopt;
}

// Returns loop metadata that keeps LLVM from vectorising or runtime-unrolling a loop that is inlined into a driver.
llvm::MDNode* AsVectorized(llvm::LLVMContext& context) {
  const auto hint = [&](const char* name, llvm::ArrayRef<llvm::Metadata*> values = {}) {
    llvm::SmallVector<llvm::Metadata*, 2> parts = {llvm::MDString::get(context, name)};
    parts.append(values.begin(), values.end());
    return llvm::MDNode::get(context, parts);
  };
  llvm::Metadata* yes = llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), 1));
  llvm::MDNode* loop = llvm::MDNode::getDistinct(
      context, {nullptr, hint("llvm.loop.isvectorized", yes), hint("llvm.loop.unroll.runtime.disable")});
  loop->replaceOperandWith(0, loop);
  return loop;
}

class KernelEmitter {
 public:
  // `may_return` says that the kernel has the function to itself, and so can return early when the run is interrupted.
  KernelEmitter(llvm::IRBuilder<>& builder, const LoopNest& nest, const Target& target,
                absl::Span<Value* const> memories, SymbolReader read_symbol, bool may_return)
      : function_(*builder.GetInsertBlock()->getParent()),
        nest_(nest),
        target_(target),
        entry_(builder.GetInsertBlock()),
        b_(builder),
        sizes_(entry_, read_symbol),
        lanes_(ChooseLanes(nest, target)),
        watches_(builder, nest, lanes_.narrow),
        memories_(memories),
        may_return_(may_return),
        is_written_(memories.size()),
        indices_(nest.rank()),
        values_(nest.instructions.size()) {
    b_.SetInsertPoint(llvm::BasicBlock::Create(function_.getContext(), "", &function_));
    entry_.SetInsertPoint(entry_.CreateBr(b_.GetInsertBlock()));
    for (const Instruction& instruction : nest_.instructions) {
      if (instruction.op == Op::kStore) is_written_[instruction.memory] = true;
    }
  }

  void Emit(Value* begin, Value* end) {
    Hoist(0, static_cast<int>(values_.size()));
    if (nest_.outer_rank == 0) return EmitBlocks();
    Loop(begin, end, 1, [&](Value* unit) { EmitUnit(unit); });
  }

 private:
  // A rare loop takes only narrow, masked steps, so that it is quick to compile.
  enum class Frequency : uint8_t { kUsual, kRare };

  llvm::BasicBlock* NewBlock(const char* name = "") {
    return llvm::BasicBlock::Create(b_.getContext(), name, &function_);
  }

  // Continues in a new block if `condition` holds, which is rare, and otherwise branches to `onward`.
  void ContinueIf(Value* condition, llvm::BasicBlock* onward) {
    llvm::BasicBlock* rare = NewBlock("rare");
    b_.CreateCondBr(condition, rare, onward, llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
    b_.SetInsertPoint(rare);
  }

  // Emits the code of `rare`, and joins the old and new values of `results` with phis. Its other values are forgotten
  // afterwards. It may leave early, keeping the old values, by jumping to the block that it is given.
  void MayReplace(const std::vector<int>& results, absl::FunctionRef<void(llvm::BasicBlock*)> rare) {
    const std::vector<Value*> before = values_;
    llvm::BasicBlock* onward = NewBlock();
    rare(onward);
    llvm::BasicBlock* last = b_.CreateBr(onward)->getParent();
    onward->moveAfter(last);
    b_.SetInsertPoint(onward);
    const std::vector<Value*> after = std::exchange(values_, before);
    for (int id : results) {
      llvm::PHINode* result = b_.CreatePHI(before[id]->getType(), 2);
      for (llvm::BasicBlock* from : llvm::predecessors(onward))
        result->addIncoming(from == last ? after[id] : before[id], from);
      values_[id] = result;
    }
  }

  // Sizes are computed once, on entry.
  Value* Size(const SymInt& size) { return sizes_(size); }

  // Emits a counted loop. Values emitted in `body` do not dominate the code after it, so they are forgotten.
  void Loop(Value* begin, Value* end, int64_t step, absl::FunctionRef<void(Value*)> body) {
    const std::optional<int64_t> first = ConstantOf(begin);
    const std::optional<int64_t> last = ConstantOf(end);
    if (begin == end || (first && last && *first >= *last)) return;
    const std::vector<Value*> outside = values_;
    if (first && last && *first + step >= *last) {
      body(begin);
    } else {
      llvm::BasicBlock* before = b_.GetInsertBlock();
      llvm::BasicBlock* loop = llvm::BasicBlock::Create(b_.getContext(), "loop", &function_);
      llvm::BasicBlock* after = llvm::BasicBlock::Create(b_.getContext());
      if (first && last) {
        b_.CreateBr(loop);
      } else {
        b_.CreateCondBr(b_.CreateICmpSLT(begin, end), loop, after);
      }
      b_.SetInsertPoint(loop);
      llvm::PHINode* index = b_.CreatePHI(b_.getInt64Ty(), 2);
      index->addIncoming(begin, before);
      body(index);
      Value* next = b_.CreateNSWAdd(index, b_.getInt64(step));
      index->addIncoming(next, b_.GetInsertBlock());
      b_.CreateCondBr(b_.CreateICmpSLT(next, end), loop, after)
          ->setMetadata(llvm::LLVMContext::MD_loop, AsVectorized(b_.getContext()));
      after->insertInto(&function_);
      b_.SetInsertPoint(after);
    }
    values_ = outside;
  }

  // Emits the wide, narrow and masked loops along the vector axis. `common_length`, if known, divides `end - begin`
  // every time that the loop runs.
  void VectorLoop(Value* begin, Value* end, std::optional<int64_t> common_length, Frequency frequency,
                  absl::FunctionRef<void()> body) {
    const auto run = [&](Value* from, Value* to, int width, bool masked) {
      Loop(from, to, width, [&](Value* index) {
        indices_[nest_.vector_axis] = index;
        active_ = masked ? FirstLanes(width, b_.CreateSub(to, index)) : ActiveLanes{width, width};
        body();
      });
    };
    const auto divides = [&](int width) { return common_length && *common_length % width == 0; };
    const auto last_multiple = [&](int width) {
      return divides(width) ? end : b_.CreateSub(end, b_.CreateAnd(b_.CreateSub(end, begin), width - 1));
    };
    const bool is_rare = frequency == Frequency::kRare;
    Value* wide_end = is_rare ? begin : last_multiple(lanes_.wide);
    // With known bounds only the last step is partial, and its accesses need no mask.
    const bool has_whole_steps = divides(lanes_.narrow) || ConstantOf(wide_end) || lanes_.avoids_masks;
    Value* whole_end = has_whole_steps && !is_rare ? last_multiple(lanes_.narrow) : wide_end;
    run(begin, wide_end, lanes_.wide, false);
    run(wide_end, whole_end, lanes_.narrow, false);
    run(whole_end, end, lanes_.narrow, true);
    indices_[nest_.vector_axis] = nullptr;
    active_ = {};
  }

  ActiveLanes FirstLanes(int width, Value* count) {
    Value* mask = b_.CreateICmpSLT(LaneOffsets(b_, b_.getInt32(1), width),
                                   b_.CreateVectorSplat(width, b_.CreateTrunc(count, b_.getInt32Ty())));
    return {width, static_cast<int>(ConstantOf(count).value_or(width)), mask};
  }

  // A Tile is a range of one axis. `common_length`, if known, divides the length of every tile of that axis.
  struct Tile {
    Value* begin;
    Value* end;
    std::optional<int64_t> common_length;
  };
  Tile TileOf(const SymInt& total, int64_t length, Value* number) {
    if (total.is_constant() && total.constant() <= length) return {b_.getInt64(0), Size(total), total.constant()};
    Value* begin = b_.CreateNSWMul(number, b_.getInt64(length));
    Value* end =
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateNSWAdd(begin, b_.getInt64(length)), Size(total));
    return {begin, end, total.is_constant() ? std::optional(std::gcd(total.constant(), length)) : std::nullopt};
  }

  void EmitUnit(Value* unit) {
    const Shape units = nest_.UnitShape();
    std::vector<Value*> tile_numbers(nest_.outer_rank);
    for (int axis = nest_.outer_rank - 1; axis > 0; --axis) {
      tile_numbers[axis] = b_.CreateURem(unit, Size(units[axis]));
      unit = b_.CreateUDiv(unit, Size(units[axis]));
    }
    tile_numbers[0] = slab_ = unit;
    for (int axis = 0; axis < nest_.outer_rank; ++axis) {
      if (!HasLoopInUnit(axis)) indices_[axis] = tile_numbers[axis];
    }
    EmitLoopsOfUnit(tile_numbers, 0);
  }

  bool HasLoopInUnit(int axis) const { return axis == nest_.vector_axis || nest_.SpanOf(axis) != 1; }

  void EmitLoopsOfUnit(absl::Span<Value* const> tile_numbers, int axis) {
    while (axis < nest_.outer_rank && !HasLoopInUnit(axis)) ++axis;
    Hoist(0, static_cast<int>(values_.size()));
    if (axis == nest_.outer_rank) return EmitBlocks();
    const Tile tile = TileOf(nest_.extents[axis], nest_.SpanOf(axis), tile_numbers[axis]);
    if (axis == nest_.vector_axis)
      return VectorLoop(tile.begin, tile.end, tile.common_length, Frequency::kUsual, [&] { EmitBlocks(); });
    Loop(tile.begin, tile.end, 1, [&](Value* index) {
      indices_[axis] = index;
      EmitLoopsOfUnit(tile_numbers, axis + 1);
    });
    indices_[axis] = nullptr;
  }

  void EmitBlocks() {
    for (const LoopNest::InstructionBlock& block : nest_.blocks) {
      if (block.loops) {
        EmitLoopingBlock(block);
      } else {
        ProgramSlice whole(block.end - block.begin);
        std::iota(whole.begin(), whole.end(), block.begin);
        EmitBody(whole);
      }
    }
  }

  void EmitLoopingBlock(const LoopNest::InstructionBlock& block) {
    Hoist(block.begin, block.end);
    std::vector<int> results;
    std::vector<int> fragile_sums;
    for (int id = block.begin; id < block.end; ++id) {
      const Op op = nest_.instructions[id].op;
      if ((op == Op::kStore || IsReduction(op)) && !TryEmitConditionalSum(block, id)) results.push_back(id);
      if (op == Op::kSum &&
          (IsPartOfSplitSum(id) || (MayOverflowMidway(nest_.instructions, id) && ReordersSums(block))))
        fragile_sums.push_back(id);
    }
    if (results.empty()) return;
    // If the terms cannot be recomputed after an overflow, the scaled sums run in the same loop as the plain ones.
    const std::optional<ProgramSlice> again = SliceToRepeat(nest_, block, fragile_sums);
    if (!again) StartScaledSums(fragile_sums);
    EmitSlice(block, SliceFor(nest_, block, results), Frequency::kUsual);
    if (!fragile_sums.empty()) MendOverflows(block, fragile_sums, again);
  }

  // A strict sum is slow, so its loop is skipped if its condition makes all the terms zero.
  bool TryEmitConditionalSum(const LoopNest::InstructionBlock& block, int id) {
    const std::optional<int> condition = ConditionOfStrictSum(nest_, id);
    if (!condition || values_[*condition] == nullptr || LanesOf(values_[*condition]) != 0) return false;
    Value* zero = llvm::Constant::getNullValue(RegisterType(b_, nest_.instructions[id].dtype));
    values_[id] = ReducesAcrossLanes() ? zero : Widen(zero);
    MayReplace({id}, [&](llvm::BasicBlock* onward) {
      ContinueIf(values_[*condition], onward);
      EmitSlice(block, SliceFor(nest_, block, {id}), Frequency::kRare);
    });
    return true;
  }

  void EmitSlice(const LoopNest::InstructionBlock& block, const ProgramSlice& slice, Frequency frequency) {
    bool is_serial = false;
    for (int id : slice) {
      const Instruction& step = nest_.instructions[id];
      if (IsReduction(step.op)) StartTotal(id);
      if (IsScan(step.op))
        prefixes_.try_emplace(id, b_, target_, step.op, step.dtype, ReducesAcrossLanes() ? 0 : active_.width);
      is_serial |= IsScan(step.op) || (IsReduction(step.op) && step.is_strict);
    }
    EmitInnerLoops(block, nest_.outer_rank, frequency, slice, [&] {
      if (is_serial) EmitPoll();
      if (active_.mask == nullptr && frequency == Frequency::kUsual) EmitPrefetches(block);
      EmitBody(slice);
    });
    prefixes_.clear();
    for (auto& [id, total] : std::exchange(totals_, {})) values_[id] = total.Result();
  }

  // The runtime cannot interrupt a serial loop by running it in parts, so the loop itself polls for an interruption.
  void EmitPoll() {
    const SymInt& extent = nest_.extents.back();
    if (!may_return_ || (extent.is_constant() && extent.constant() < kStepsBetweenPolls)) return;
    const int64_t last = kStepsBetweenPolls - (ReducesAcrossLanes() ? active_.width : 1);
    llvm::BasicBlock* onward = NewBlock();
    ContinueIf(b_.CreateICmpEQ(b_.CreateAnd(indices_.back(), last), b_.getInt64(last)), onward);
    Value* answer = b_.CreateCall(function_.getParent()->getOrInsertFunction(kShouldKernelStopName, b_.getInt32Ty()));
    ContinueIf(b_.CreateIsNotNull(answer), onward);
    b_.CreateRetVoid();
    b_.SetInsertPoint(onward);
  }

  bool ReducesAcrossLanes() const { return nest_.vector_axis >= nest_.outer_rank; }

  // Returns whether the kernel may add terms in another order than NumPy. A sum that goes down a column one element
  // after another overflows exactly where NumPy's does, and needs no mending.
  bool ReordersSums(const LoopNest::InstructionBlock& block) {
    const auto runs_along_a_row = [](const Instruction& i) { return i.op == Op::kLoad && i.index.strides.back() == 1; };
    return HasFewTerms() != b_.getTrue() && (ReducesAcrossLanes() || nest_.chunks || StepsAtOnce(block) > 1 ||
                                             std::ranges::any_of(nest_.instructions, runs_along_a_row));
  }

  void StartScaledSums(const std::vector<int>& sums) {
    for (int id : sums)
      scaled_sums_.try_emplace(id, b_, ReducesAcrossLanes() ? lanes_.narrow : active_.width, ReducesAcrossLanes());
  }

  void AddToScaledSums() {
    for (auto& [id, sum] : scaled_sums_) {
      const int term = nest_.instructions[id].args[0];
      Value* spare = AddsTiles(id) ? Widen(EmitLoad(b_, target_, SpareOf(nest_.instructions[term]), active_)) : nullptr;
      sum.Add(Widen(values_[term]), spare, ReducesAcrossLanes() ? active_.mask : nullptr);
    }
  }

  static bool IsTileOf(int sum, const Instruction& x) { return x.op == Op::kStore && x.has_spare && x.args[0] == sum; }
  bool AddsTiles(int sum) const { return nest_.instructions[nest_.instructions[sum].args[0]].has_spare; }
  bool IsPartOfSplitSum(int sum) const {
    return AddsTiles(sum) || std::ranges::any_of(nest_.instructions, [&](const auto& x) { return IsTileOf(sum, x); });
  }

  // Returns the place of a partial sum's spare (see sum_overflow.h), which lies halfway to the next partial sum. The
  // kernel that stores the partial sums counts them on its first axis, and the one that adds them on its last.
  VectorAddress SpareOf(Instruction access) {
    const Strides& strides = access.index.strides;
    access.index.offset = access.index.offset + FloorDiv(access.op == Op::kStore ? strides.front() : strides.back(), 2);
    return PlaceOf(access);
  }

  void StoreSpares(int sum, Value* spare) {
    for (const Instruction& x : nest_.instructions) {
      if (IsTileOf(sum, x)) EmitStore(b_, target_, SpareOf(x), active_, spare);
    }
  }

  // Replaces each sum that has overflowed midway with its scaled sum. The processor's status flags tell an overflow
  // apart from infinities and NaNs in the data, which are not worth a second loop.
  void MendOverflows(const LoopNest::InstructionBlock& block, const std::vector<int>& sums,
                     const std::optional<ProgramSlice>& again) {
    MayReplace(sums, [&](llvm::BasicBlock* onward) {
      Value* is_suspect = b_.getFalse();
      for (int id : sums) is_suspect = b_.CreateOr(EmitAnyNotFinite(b_, values_[id]), is_suspect);
      ContinueIf(is_suspect, onward);
      for (int id : sums) StoreSpares(id, values_[id]);
      // A partial sum may have overflowed on another thread, which this thread's status flags would not show.
      if (std::ranges::none_of(sums, [&](int id) { return AddsTiles(id); }))
        ContinueIf(b_.CreateAnd(EmitHasOverflowed(b_, target_), b_.CreateNot(HasFewTerms())), onward);
      if (again) {
        StartScaledSums(sums);
        EmitInnerLoops(block, nest_.outer_rank, Frequency::kRare, *again, [&] { RepeatTerms(*again, onward); });
      }
      for (auto& [id, sum] : std::exchange(scaled_sums_, {})) {
        const auto [mended, spare] = sum.Mend(values_[id]);
        values_[id] = mended;
        StoreSpares(id, spare);
      }
    });
  }

  void RepeatTerms(const ProgramSlice& slice, llvm::BasicBlock* if_lost) {
    for (int id : slice) {
      const Instruction& step = nest_.instructions[id];
      Value*& value = values_[step.op == Op::kStore ? step.args[0] : id];
      if (value == nullptr)
        value = step.op == Op::kStore ? EmitLoad(b_, target_, PlaceOf(step), active_) : EmitValue(id);
    }
    watches_.Flush();
    AddToScaledSums();
    Value* are_lost = b_.getTrue();
    for (auto& [id, sum] : scaled_sums_) are_lost = b_.CreateAnd(sum.IsLost(), are_lost);
    llvm::BasicBlock* next = NewBlock();
    b_.CreateCondBr(are_lost, if_lost, next);
    b_.SetInsertPoint(next);
  }

  void StartTotal(int id) {
    const Instruction& reduction = nest_.instructions[id];
    const SymInt count = ElementCount(Shape(nest_.extents.begin() + nest_.outer_rank, nest_.extents.end()));
    const SymInt steps = CeilDiv(count, ReducesAcrossLanes() ? lanes_.wide : 1);
    // Down a column NumPy also adds one element after another, so a float64 sum needs no compensation there.
    const bool is_plain = !ReducesAcrossLanes() && reduction.dtype == DType::kF64;
    const int64_t most_steps = steps.is_constant() ? steps.constant() : INT64_MAX;
    totals_.try_emplace(id, b_, target_, reduction,
                        ReductionAccumulator::Terms{.lanes = ReducesAcrossLanes() ? lanes_.narrow : active_.width,
                                                    .are_across_lanes = ReducesAcrossLanes(),
                                                    .steps = is_plain ? 1 : most_steps,
                                                    .are_few = HasFewTerms()});
  }

  // Emits the test of whether the inner loops, over all their chunks, are so short that a sum must be added in order.
  Value* HasFewTerms() {
    Shape inner(nest_.extents.begin() + nest_.outer_rank, nest_.extents.end());
    if (nest_.chunks) inner[nest_.chunks->axis - nest_.outer_rank] = nest_.chunks->total;
    return b_.CreateICmpSLT(Size(ElementCount(inner)), b_.getInt64(kShortestReorderedSum));
  }

  void EmitInnerLoops(const LoopNest::InstructionBlock& block, int axis, Frequency frequency, const ProgramSlice& slice,
                      absl::FunctionRef<void()> body) {
    if (axis == nest_.rank()) return body();
    Hoist(block.begin, block.end);
    const SymInt& extent = nest_.extents[axis];
    Value* end = Size(extent);
    std::optional<int64_t> common_length = extent.is_constant() ? std::optional(extent.constant()) : std::nullopt;
    if (nest_.chunks && nest_.chunks->axis == axis) {
      const SymInt& total = nest_.chunks->total;
      end = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, end, b_.CreateSub(Size(total), b_.CreateMul(slab_, end)));
      common_length = common_length && total.is_constant() ? std::optional(std::gcd(*common_length, total.constant()))
                                                           : std::nullopt;
    }
    if (nest_.is_epilogue) {
      end = entry_.CreateLoad(b_.getInt64Ty(), memories_.back());
      common_length.reset();
    }
    if (axis == nest_.vector_axis) return VectorLoop(b_.getInt64(0), end, common_length, frequency, body);
    const bool may_group = axis + 1 == nest_.rank() && frequency == Frequency::kUsual;
    Value* rest = may_group ? EmitStepsInGroups(block, slice, end) : b_.getInt64(0);
    Loop(rest, end, 1, [&](Value* index) {
      indices_[axis] = index;
      EmitInnerLoops(block, axis + 1, frequency, slice, body);
    });
    indices_[axis] = nullptr;
  }

  int StepsAtOnce(const LoopNest::InstructionBlock& block) const {
    return active_.width <= lanes_.narrow ? StepsToCombine(nest_, block) : 1;
  }

  // Unrolls a reduction down a narrow column, where each addition would otherwise wait for the one before. Returns the
  // index at which the remainder loop must start.
  Value* EmitStepsInGroups(const LoopNest::InstructionBlock& block, const ProgramSlice& slice, Value* end) {
    const int steps = StepsAtOnce(block);
    if (steps == 1) return b_.getInt64(0);
    Value* whole_end = b_.CreateSelect(HasFewTerms(), b_.getInt64(0), b_.CreateAnd(end, -steps));
    Loop(b_.getInt64(0), whole_end, steps, [&](Value* first) {
      const std::vector<Value*> outside = values_;
      std::map<int, std::vector<Value*>> terms;
      for (int step = 0; step < steps; ++step) {
        values_ = outside;
        indices_.back() = b_.CreateNSWAdd(first, b_.getInt64(step));
        if (active_.mask == nullptr) EmitPrefetches(block);
        EmitBody(slice, &terms);
      }
      for (auto& [id, values] : terms) totals_.at(id).AddAll(std::move(values));
    });
    return whole_end;
  }

  // Emits the instructions in [begin, end) that are invariant in the loops that are about to start.
  void Hoist(int begin, int end) {
    for (int id = begin; id < end; ++id) {
      const Instruction& instruction = nest_.instructions[id];
      // A gather cannot be speculated: if the loops have no iterations, its source may be empty.
      bool ready = values_[id] == nullptr && !HasAxes(instruction.op) && instruction.op != Op::kGather;
      ready = ready && (instruction.memory < 0 || !is_written_[instruction.memory]);
      for (int arg : instruction.args) ready = ready && values_[arg] != nullptr;
      for (int axis = 0; axis < instruction.index.rank(); ++axis) {
        ready = ready && (instruction.index.strides[axis] == 0 || indices_[axis] != nullptr);
      }
      if (ready) values_[id] = EmitValue(id);
    }
    watches_.Flush();
  }

  void EmitPrefetches(const LoopNest::InstructionBlock& block) {
    for (const Prefetch& prefetch : PrefetchesFor(nest_, block)) EmitPrefetch(prefetch);
  }

  void EmitPrefetch(const Prefetch& prefetch) {
    Value* first = AddressOf(prefetch.memory, prefetch.dtype, prefetch.index);
    for (int byte = 0; byte < active_.width * ByteSize(prefetch.dtype); byte += kCacheLineBytes) {
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {b_.CreateConstGEP1_32(b_.getInt8Ty(), first, byte), /*write*/ b_.getInt32(0),
                          /*locality*/ b_.getInt32(3), /*data*/ b_.getInt32(1)});
    }
  }

  // If `terms` is given, the reductions' terms are collected there instead of being accumulated.
  void EmitBody(const ProgramSlice& slice, std::map<int, std::vector<Value*>>* terms = nullptr) {
    for (int id : slice) {
      const Instruction& instruction = nest_.instructions[id];
      if (instruction.op == Op::kStore) {
        EmitStoreOf(id);
      } else if (IsReduction(instruction.op)) {
        Value* term = Widen(values_[instruction.args[0]]);
        if (terms != nullptr) {
          (*terms)[id].push_back(term);
        } else {
          totals_.at(id).Add(term, ReducesAcrossLanes() ? active_.mask : nullptr);
        }
      } else if (IsScan(instruction.op)) {
        values_[id] = prefixes_.at(id).Advance(Widen(values_[instruction.args[0]]));
      } else if (values_[id] == nullptr) {
        values_[id] = EmitValue(id);
      }
    }
    AddToScaledSums();
    watches_.Flush();
  }

  void EmitStoreOf(int id) {
    const Instruction& store = nest_.instructions[id];
    const std::optional<int> whole = FindWideStore(nest_, id);
    if (whole && values_[*whole] != nullptr && LanesOf(values_[*whole]) == 0 && !active_.is_dynamic() &&
        nest_.extents[nest_.vector_axis] == active_.count) {
      b_.CreateAlignedStore(values_[*whole], PlaceOf(store).address, llvm::Align(1));
    } else {
      EmitStore(b_, target_, PlaceOf(store), active_, values_[store.args[0]]);
    }
  }

  Value* Widen(Value* value) { return LanesOf(value) != 0 ? value : Splat(b_, active_.width, value); }

  Value* EmitValue(int id) {
    const Instruction& instruction = nest_.instructions[id];
    if (instruction.op == Op::kConstant) {
      return EmitConstant(RegisterType(b_, instruction.dtype), instruction.dtype, instruction.constant);
    }
    if (instruction.op == Op::kLoad) return EmitLoad(b_, target_, PlaceOf(instruction), active_);
    if (const std::optional<int> lowest = FindWideLoad(nest_, id))
      return EmitWideLoad(b_, target_, PlaceOf(nest_.instructions[*lowest]), active_, instruction.dtype);
    if (instruction.op == Op::kGather) {
      return EmitGather(b_, target_, instruction.dtype,
                        AddressOf(instruction.memory, instruction.dtype, instruction.index),
                        values_[instruction.args[0]]);
    }
    if (instruction.op == Op::kIndex) {
      Value* first = FirstIndex(instruction.index);
      Value* step = StepOf(instruction.index);
      return ConstantOf(step) == 0 ? first : b_.CreateAdd(Widen(first), LaneOffsets(b_, step, active_.width));
    }
    const bool varies = std::ranges::any_of(instruction.args, [&](int arg) { return LanesOf(values_[arg]) != 0; });
    std::vector<Value*> operands;
    for (int arg : instruction.args) operands.push_back(varies ? Widen(values_[arg]) : values_[arg]);
    const DType operand = nest_.instructions[instruction.args.back()].dtype;
    if (varies && active_.mask != nullptr) CalmInactiveLanes(instruction.op, operand, operands);
    Value* result = instruction.is_strict
                        ? EmitStrictMath(b_, target_, instruction.op, operands)
                        : EmitElementwise(b_, target_, instruction.op, operand, instruction.dtype, operands);
    if (const auto [table, row] = instruction.watch; instruction.watch) {
      Value* flags = b_.CreateIntToPtr(Size(SymInt::Symbol(table)), b_.getPtrTy());
      watches_.Add(id, operands, result, b_.CreateConstGEP1_32(b_.getInt8Ty(), flags, row * kFloatErrorCount),
                   active_.mask);
    }
    return result;
  }

  // Gives the inactive lanes harmless operands. They are otherwise computed from zeros, and an error there would set
  // the processor's status flags and cost a second run.
  void CalmInactiveLanes(Op op, DType dtype, std::vector<Value*>& operands) {
    const bool has_small_domain = op == Op::kDiv || op == Op::kSqrt || op == Op::kPow || op == Op::kRemainder;
    if (!IsFloat(dtype) || (!has_small_domain && Info(op).kind != OpKind::kMath)) return;
    for (Value*& operand : operands) {
      Value* harmless = llvm::ConstantFP::get(operand->getType(), op == Op::kAcosh ? 2 : 0.5);
      operand = b_.CreateArithmeticFence(b_.CreateSelect(active_.mask, operand, harmless), operand->getType());
    }
  }

  // Returns the stride of `index` from one lane to the next.
  Value* StepOf(const Affine& index) { return Size(active_.width == 0 ? 0 : index.strides[nest_.vector_axis]); }

  Value* FirstIndex(const Affine& index) {
    Value* sum = Size(index.offset);
    for (int axis = 0; axis < index.rank(); ++axis) {
      if (index.strides[axis] == 0) continue;
      Value* term =
          index.strides[axis] == 1 ? indices_[axis] : b_.CreateNSWMul(indices_[axis], Size(index.strides[axis]));
      sum = ConstantOf(sum) == 0 ? term : b_.CreateNSWAdd(sum, term);
    }
    return sum;
  }

  Value* AddressOf(int memory, DType dtype, const Affine& index) {
    return b_.CreateGEP(MemoryType(b_, dtype), memories_[memory], FirstIndex(index));
  }

  VectorAddress PlaceOf(const Instruction& access) {
    return {access.dtype, AddressOf(access.memory, access.dtype, access.index), StepOf(access.index)};
  }

  llvm::Function& function_;
  const LoopNest& nest_;
  const Target& target_;
  llvm::IRBuilder<> entry_;
  llvm::IRBuilder<>& b_;
  SizeEmitter sizes_;

  LaneCounts lanes_;
  WatchEmitter watches_;
  absl::Span<Value* const> memories_;
  bool may_return_;
  std::vector<bool> is_written_;

  // These describe the loops around the insertion point. An index or value that is not available there is null.
  std::vector<Value*> indices_;
  std::vector<Value*> values_;
  std::map<int, ReductionAccumulator> totals_;
  std::map<int, ScaledSum> scaled_sums_;
  std::map<int, ScanAccumulator> prefixes_;
  Value* slab_ = nullptr;
  ActiveLanes active_;
};

void PromoteVariables(llvm::Function& function) {
  std::vector<llvm::AllocaInst*> variables;
  for (llvm::Instruction& instruction : function.getEntryBlock()) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (variable != nullptr && llvm::isAllocaPromotable(variable)) variables.push_back(variable);
  }
  llvm::DominatorTree dominators(function);
  llvm::PromoteMemToReg(variables, dominators);
}

}  // namespace

void EmitLoopNest(llvm::IRBuilder<>& builder, const LoopNest& nest, const Target& target,
                  absl::Span<Value* const> memories, SymbolReader read_symbol, Value* begin, Value* end) {
  KernelEmitter(builder, nest, target, memories, read_symbol, /*may_return=*/false).Emit(begin, end);
}

llvm::Function& AddFunction(llvm::Module& module, const std::string& name, llvm::FunctionType* type,
                            const Target& target) {
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("target-cpu", target.cpu);
  function->addFnAttr("target-features", target.features);
  function->addFnAttr("min-legal-vector-width", "512");
  function->addFnAttr("prefer-vector-width", "512");
  llvm::IRBuilder<> entry(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  entry.CreateBr(llvm::BasicBlock::Create(module.getContext(), "", function));
  return *function;
}

void EmitKernel(llvm::Module& module, const std::string& name, const LoopNest& nest, const Target& target) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Type* pointer = b.getPtrTy();
  llvm::Type* integer = b.getInt64Ty();
  llvm::Function& function =
      AddFunction(module, name,
                  llvm::FunctionType::get(b.getVoidTy(), {pointer, pointer, integer, integer, pointer}, false), target);
  const char* const parameters[] = {"operands", "symbols", "begin", "end", "rows"};
  for (llvm::Argument& argument : function.args()) argument.setName(parameters[argument.getArgNo()]);
  b.SetInsertPoint(&function.back());

  const auto read_symbol = [&](llvm::IRBuilderBase& at, int symbol) -> Value* {
    return at.CreateLoad(integer, at.CreateConstGEP1_32(integer, function.getArg(1), symbol));
  };
  std::vector<Value*> memories;
  for (int i = 0; i < nest.operand_count; ++i)
    memories.push_back(b.CreateLoad(pointer, b.CreateConstGEP1_32(pointer, function.getArg(0), i)));
  for (int i = 0; i < nest.row_count; ++i) {
    memories.push_back(
        b.CreateGEP(b.getInt8Ty(), function.getArg(4), SizeEmitter(b, read_symbol)(nest.BytesPerRow() * i)));
  }
  if (nest.is_epilogue) memories.push_back(function.getArg(4));
  KernelEmitter(b, nest, target, memories, read_symbol, /*may_return=*/true)
      .Emit(function.getArg(2), function.getArg(3));
  b.CreateRetVoid();
  LowerOverflowChecks(function);
  PromoteVariables(function);
}

}  // namespace suture
