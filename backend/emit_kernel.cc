#include "backend/emit_kernel.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "backend/emit_access.h"
#include "backend/emit_elementwise.h"
#include "backend/emit_parts.h"
#include "backend/emit_reduction.h"
#include "backend/tuning.h"

namespace suture {
namespace {

using llvm::Value;

constexpr int kCacheLine = 64;

std::optional<int64_t> ConstantOf(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  return constant != nullptr ? std::optional(constant->getSExtValue()) : std::nullopt;
}

class KernelEmitter {
 public:
  KernelEmitter(llvm::Function& function, const LoopNest& nest, const Target& target)
      : function_(function),
        nest_(nest),
        target_(target),
        entry_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
        b_(llvm::BasicBlock::Create(function.getContext(), "", &function)),
        lanes_(ChooseLanes(nest, target)),
        indices_(nest.rank()),
        values_(nest.instructions.size()) {
    entry_.SetInsertPoint(entry_.CreateBr(b_.GetInsertBlock()));
  }

  void Emit() {
    LoadMemories();
    Hoist(0, static_cast<int>(values_.size()));
    if (nest_.outer_rank == 0) {
      EmitBlocks();
    } else {
      Loop(function_.getArg(2), function_.getArg(3), 1, [&](Value* unit) { EmitUnit(unit); });
    }
    b_.CreateRetVoid();
    PromoteVariables();
  }

 private:
  void PromoteVariables() {
    std::vector<llvm::AllocaInst*> variables;
    for (llvm::Instruction& instruction : function_.getEntryBlock()) {
      if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) variables.push_back(variable);
    }
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg(variables, dominators);
  }

  void LoadMemories() {
    llvm::Type* pointer = entry_.getPtrTy();
    for (int i = 0; i < nest_.operand_count; ++i) {
      memories_.push_back(entry_.CreateLoad(pointer, entry_.CreateConstGEP1_32(pointer, function_.getArg(0), i)));
    }
    for (int i = 0; i < nest_.row_count; ++i) {
      memories_.push_back(entry_.CreateGEP(entry_.getInt8Ty(), function_.getArg(4), Size(nest_.BytesPerRow() * i)));
    }
    is_written_.resize(memories_.size());
    for (const Instruction& instruction : nest_.instructions) {
      if (instruction.op == Op::kStore) is_written_[instruction.memory] = true;
    }
  }

  // Sizes are computed once, on entry.
  Value* Size(const SymInt& size) {
    if (size.is_constant()) return entry_.getInt64(size.constant());
    if (const auto known = sizes_.find(size); known != sizes_.end()) return known->second;
    Value* sum = entry_.getInt64(size.constant());
    for (const SymInt::Term& term : size.terms()) {
      Value* product = entry_.getInt64(term.coefficient);
      for (const auto& atom : term.factors) product = entry_.CreateMul(product, Size(*atom));
      sum = entry_.CreateAdd(sum, product);
    }
    return sizes_[size] = sum;
  }

  Value* Size(const SymInt::Atom& atom) {
    llvm::Type* type = entry_.getInt64Ty();
    if (atom.symbol >= 0)
      return entry_.CreateLoad(type, entry_.CreateConstGEP1_32(type, function_.getArg(1), atom.symbol));
    if (atom.kind != SymInt::Atom::Kind::kFloorDiv) {
      Value* left = Size(atom.left);
      Value* right = Size(atom.right);
      const bool is_min = atom.kind == SymInt::Atom::Kind::kMin;
      return entry_.CreateSelect(entry_.CreateICmpSLT(left, right), is_min ? left : right, is_min ? right : left);
    }
    Value* dividend = Size(atom.left);
    Value* divisor = Size(atom.right);
    Value* inexact = entry_.CreateIsNotNull(entry_.CreateSRem(dividend, divisor));
    Value* rounded_up = entry_.CreateAnd(inexact, entry_.CreateIsNeg(entry_.CreateXor(dividend, divisor)));
    return entry_.CreateSub(entry_.CreateSDiv(dividend, divisor), entry_.CreateZExt(rounded_up, type));
  }

  // Values made in `body` are forgotten after it.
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
      b_.CreateCondBr(b_.CreateICmpSLT(next, end), loop, after);
      after->insertInto(&function_);
      b_.SetInsertPoint(after);
    }
    values_ = outside;
  }

  // `common_length`, if known, divides the length of every run of this loop.
  void VectorLoop(Value* begin, Value* end, std::optional<int64_t> common_length, absl::FunctionRef<void()> body) {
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
    Value* wide_end = last_multiple(lanes_.wide);
    // With known bounds only the last step is partial, and its accesses need no mask.
    Value* whole_end = divides(lanes_.narrow) || ConstantOf(wide_end) ? last_multiple(lanes_.narrow) : wide_end;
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

  // The start and end of piece number `piece` of an axis, and a number that divides every piece's length.
  struct Piece {
    Value* begin;
    Value* end;
    std::optional<int64_t> common_length;
  };
  Piece PieceOf(const SymInt& total, int64_t length, Value* piece) {
    if (total.is_constant() && total.constant() <= length) return {b_.getInt64(0), Size(total), total.constant()};
    Value* begin = b_.CreateNSWMul(piece, b_.getInt64(length));
    Value* end =
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateNSWAdd(begin, b_.getInt64(length)), Size(total));
    return {begin, end, total.is_constant() ? std::optional(std::gcd(total.constant(), length)) : std::nullopt};
  }

  void EmitUnit(Value* unit) {
    const Shape units = nest_.UnitShape();
    for (int axis = nest_.outer_rank - 1; axis > 0; --axis) {
      indices_[axis] = b_.CreateURem(unit, Size(units[axis]));
      unit = b_.CreateUDiv(unit, Size(units[axis]));
    }
    indices_[0] = unit;
    piece_number_ = unit;
    const bool tiled = nest_.vector_axis < nest_.outer_rank;
    Value* tile = tiled ? std::exchange(indices_[nest_.vector_axis], nullptr) : nullptr;
    Hoist(0, static_cast<int>(values_.size()));
    if (!tiled) return EmitBlocks();
    const Piece piece = PieceOf(nest_.extents[nest_.vector_axis], nest_.tile, tile);
    VectorLoop(piece.begin, piece.end, piece.common_length, [&] { EmitBlocks(); });
  }

  void EmitBlocks() {
    for (const LoopNest::Block& block : nest_.blocks) {
      if (!block.loops) {
        EmitBody(block);
        continue;
      }
      for (int id = block.begin; id < block.end; ++id) {
        if (IsReduction(nest_.instructions[id].op)) StartTotal(id);
      }
      EmitInnerLoops(block, nest_.outer_rank);
      for (auto& [id, total] : std::exchange(totals_, {})) {
        values_[id] = ReducesAcrossLanes() ? total.OfAllLanes() : total.OfEachLane();
      }
    }
  }

  bool ReducesAcrossLanes() const { return nest_.vector_axis >= nest_.outer_rank; }

  void StartTotal(int id) {
    const Instruction& reduction = nest_.instructions[id];
    const SymInt count = ElementCount(Shape(nest_.extents.begin() + nest_.outer_rank, nest_.extents.end()));
    const SymInt steps = CeilDiv(count, ReducesAcrossLanes() ? lanes_.wide : 1);
    totals_.try_emplace(id, b_, target_, reduction.op, reduction.dtype,
                        ReducesAcrossLanes() ? lanes_.narrow : active_.width,
                        steps.is_constant() ? steps.constant() : INT64_MAX);
  }

  void EmitInnerLoops(const LoopNest::Block& block, int axis) {
    if (axis == nest_.rank()) return EmitBody(block);
    Hoist(block.begin, block.end);
    const SymInt& extent = nest_.extents[axis];
    Value* end = Size(extent);
    std::optional<int64_t> common_length = extent.is_constant() ? std::optional(extent.constant()) : std::nullopt;
    if (nest_.chunks && nest_.chunks->axis == axis) {
      const SymInt& total = nest_.chunks->total;
      end = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, end,
                                     b_.CreateSub(Size(total), b_.CreateMul(piece_number_, end)));
      common_length = common_length && total.is_constant() ? std::optional(std::gcd(*common_length, total.constant()))
                                                           : std::nullopt;
    }
    if (axis == nest_.vector_axis) return VectorLoop(b_.getInt64(0), end, common_length, [&] { EmitBody(block); });
    Loop(b_.getInt64(0), end, 1, [&](Value* index) {
      indices_[axis] = index;
      EmitInnerLoops(block, axis + 1);
    });
    indices_[axis] = nullptr;
  }

  // Emits now what the loops about to start would compute anew each time.
  void Hoist(int begin, int end) {
    for (int id = begin; id < end; ++id) {
      const Instruction& instruction = nest_.instructions[id];
      bool ready = values_[id] == nullptr && !IsReduction(instruction.op);
      ready = ready && (instruction.memory < 0 || !is_written_[instruction.memory]);
      for (int arg : instruction.args) ready = ready && values_[arg] != nullptr;
      for (int axis = 0; axis < instruction.index.rank(); ++axis) {
        ready = ready && (instruction.index.strides[axis] == 0 || indices_[axis] != nullptr);
      }
      if (ready) values_[id] = EmitValue(instruction);
    }
  }

  void EmitPrefetch(const Prefetch& prefetch) {
    Value* first = AddressOf(prefetch.memory, prefetch.dtype, prefetch.index);
    for (int byte = 0; byte < active_.width * ByteSize(prefetch.dtype); byte += kCacheLine) {
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {b_.CreateConstGEP1_32(b_.getInt8Ty(), first, byte), /*write*/ b_.getInt32(0),
                          /*locality*/ b_.getInt32(3), /*data*/ b_.getInt32(1)});
    }
  }

  void EmitBody(const LoopNest::Block& block) {
    if (active_.mask == nullptr) {
      for (const Prefetch& prefetch : PrefetchesFor(nest_, block)) EmitPrefetch(prefetch);
    }
    for (int id = block.begin; id < block.end; ++id) {
      const Instruction& instruction = nest_.instructions[id];
      if (instruction.op == Op::kStore) {
        EmitStore(b_, target_, PlaceOf(instruction), active_, values_[instruction.args[0]]);
      } else if (IsReduction(instruction.op)) {
        totals_.at(id).Add(Widen(values_[instruction.args[0]]), ReducesAcrossLanes() ? active_.mask : nullptr);
      } else if (values_[id] == nullptr) {
        values_[id] = EmitValue(instruction);
      }
    }
  }

  Value* Widen(Value* value) { return LanesOf(value) != 0 ? value : Splat(b_, active_.width, value); }

  Value* EmitValue(const Instruction& instruction) {
    if (instruction.op == Op::kConstant) {
      return EmitConstant(RegisterType(b_, instruction.dtype), instruction.dtype, instruction.constant);
    }
    if (instruction.op == Op::kLoad) return EmitLoad(b_, target_, PlaceOf(instruction), active_);
    if (instruction.op == Op::kIndex) {
      Value* first = FirstIndex(instruction.index);
      Value* step = StepOf(instruction.index);
      return ConstantOf(step) == 0 ? first : b_.CreateAdd(Widen(first), LaneOffsets(b_, step, active_.width));
    }
    const bool varies = std::ranges::any_of(instruction.args, [&](int arg) { return LanesOf(values_[arg]) != 0; });
    std::vector<Value*> operands;
    for (int arg : instruction.args) operands.push_back(varies ? Widen(values_[arg]) : values_[arg]);
    const DType operand = nest_.instructions[instruction.args.back()].dtype;
    return EmitElementwise(b_, target_, instruction.op, operand, instruction.dtype, operands);
  }

  // From one lane to the next.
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

  Place PlaceOf(const Instruction& access) {
    return {access.dtype, AddressOf(access.memory, access.dtype, access.index), StepOf(access.index)};
  }

  llvm::Function& function_;
  const LoopNest& nest_;
  const Target& target_;
  llvm::IRBuilder<> entry_;
  llvm::IRBuilder<> b_;

  LaneCounts lanes_;
  std::vector<Value*> memories_;
  std::vector<bool> is_written_;
  absl::flat_hash_map<SymInt, Value*> sizes_;

  // The state of the loops around the point of emission. An index or value that is not available there is null.
  std::vector<Value*> indices_;
  std::vector<Value*> values_;
  std::map<int, Total> totals_;
  Value* piece_number_ = nullptr;
  ActiveLanes active_;
};

}  // namespace

void EmitKernel(llvm::Module& module, const std::string& name, const LoopNest& nest, const Target& target) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* pointer = types.getPtrTy();
  auto* type = llvm::FunctionType::get(types.getVoidTy(),
                                       {pointer, pointer, types.getInt64Ty(), types.getInt64Ty(), pointer}, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  const char* const parameters[] = {"operands", "symbols", "begin", "end", "rows"};
  for (llvm::Argument& argument : function->args()) argument.setName(parameters[argument.getArgNo()]);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("target-cpu", target.cpu);
  function->addFnAttr("target-features", target.features);
  function->addFnAttr("min-legal-vector-width", "512");
  function->addFnAttr("prefer-vector-width", "512");
  KernelEmitter(*function, nest, target).Emit();
}

}  // namespace suture
