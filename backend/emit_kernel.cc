#include "backend/emit_kernel.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "backend/emit_elementwise.h"
#include "backend/tuning.h"

namespace suture {
namespace {

using llvm::Value;

constexpr int kCacheLine = 64;
constexpr int64_t kLongestStepToShuffle = 4;
// NumPy's pairwise summation adds 8 to 16 elements in sequence. A longer sum keeps track of its rounding errors.
constexpr int64_t kMostPlainAdditions = 8;

int LanesOf(const Value* value) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return type != nullptr ? static_cast<int>(type->getNumElements()) : 0;
}

std::optional<int64_t> ConstantOf(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  return constant != nullptr ? std::optional(constant->getSExtValue()) : std::nullopt;
}

// The running result of a reduction, one per lane.
struct Total {
  DType dtype;  // A long float32 sum is kept in float64.
  llvm::AllocaInst* value = nullptr;
  llvm::AllocaInst* error = nullptr;  // What a long float64 sum has lost to rounding.
};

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
        values_(nest.instructions.size()),
        totals_(nest.instructions.size()) {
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
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg(variables_, dominators);
  }

 private:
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
    Value* dividend = Size(atom.dividend);
    Value* divisor = Size(atom.divisor);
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
    const auto run = [&](Value* from, Value* to, int lanes, bool masked) {
      Loop(from, to, lanes, [&](Value* index) {
        indices_[nest_.vector_axis] = index;
        width_ = lanes;
        mask_ = masked ? Mask(b_.CreateSub(to, index)) : nullptr;
        body();
      });
    };
    const auto divides = [&](int lanes) { return common_length && *common_length % lanes == 0; };
    Value* whole_end =
        divides(lanes_.wide) ? end : b_.CreateSub(end, b_.CreateAnd(b_.CreateSub(end, begin), lanes_.wide - 1));
    run(begin, whole_end, lanes_.wide, false);
    run(whole_end, end, lanes_.narrow, !divides(lanes_.narrow));
    indices_[nest_.vector_axis] = nullptr;
    width_ = 0;
    mask_ = nullptr;
  }

  Value* LaneNumbers(llvm::IntegerType* type) const {
    std::vector<llvm::Constant*> numbers(width_);
    for (int lane = 0; lane < width_; ++lane) numbers[lane] = llvm::ConstantInt::get(type, lane);
    return llvm::ConstantVector::get(numbers);
  }

  Value* Mask(Value* remaining) {
    return b_.CreateICmpSLT(LaneNumbers(b_.getInt32Ty()),
                            b_.CreateVectorSplat(width_, b_.CreateTrunc(remaining, b_.getInt32Ty())));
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
      for (int id = block.begin; id < block.end; ++id) {
        if (IsReduction(nest_.instructions[id].op)) values_[id] = FinishTotal(id);
      }
    }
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
    Value* first = b_.CreateGEP(MemoryType(prefetch.dtype), memories_[prefetch.memory], FirstIndex(prefetch.index));
    for (int byte = 0; byte < width_ * ByteSize(prefetch.dtype); byte += kCacheLine) {
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {b_.CreateConstGEP1_32(b_.getInt8Ty(), first, byte), /*write*/ b_.getInt32(0),
                          /*locality*/ b_.getInt32(3), /*data*/ b_.getInt32(1)});
    }
  }

  void EmitBody(const LoopNest::Block& block) {
    if (mask_ == nullptr) {
      for (const Prefetch& prefetch : PrefetchesFor(nest_, block)) EmitPrefetch(prefetch);
    }
    for (int id = block.begin; id < block.end; ++id) {
      const Instruction& instruction = nest_.instructions[id];
      if (instruction.op == Op::kStore) {
        EmitStore(instruction);
      } else if (IsReduction(instruction.op)) {
        AddToTotal(id);
      } else if (values_[id] == nullptr) {
        values_[id] = EmitValue(instruction);
      }
    }
  }

  Value* Widen(Value* value) {
    return width_ == 0 || LanesOf(value) != 0 ? value : b_.CreateVectorSplat(width_, value);
  }

  Value* EmitValue(const Instruction& instruction) {
    if (instruction.op == Op::kConstant) {
      return EmitConstant(RegisterType(b_, instruction.dtype), instruction.dtype, instruction.constant);
    }
    if (instruction.op == Op::kLoad) return EmitLoad(instruction);
    if (instruction.op == Op::kIndex) {
      Value* first = FirstIndex(instruction.index);
      return StepOf(instruction.index) == 0 ? first : b_.CreateAdd(Widen(first), LaneOffsets(instruction.index));
    }
    const bool varies = std::ranges::any_of(instruction.args, [&](int arg) { return LanesOf(values_[arg]) != 0; });
    std::vector<Value*> operands;
    for (int arg : instruction.args) operands.push_back(varies ? Widen(values_[arg]) : values_[arg]);
    const DType operand = nest_.instructions[instruction.args.back()].dtype;
    return EmitElementwise(b_, target_, instruction.op, operand, instruction.dtype, operands);
  }

  // From one lane to the next.
  SymInt StepOf(const Affine& index) const { return width_ == 0 ? 0 : index.strides[nest_.vector_axis]; }
  Value* LaneOffsets(const Affine& index) {
    return b_.CreateMul(LaneNumbers(b_.getInt64Ty()), Widen(Size(StepOf(index))));
  }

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

  llvm::Type* MemoryType(DType dtype) { return RegisterType(b_, dtype == DType::kBool ? DType::kU8 : dtype); }

  // How the lanes of one access lie in memory.
  struct Lanes {
    enum class Kind : uint8_t { kScalar, kForward, kBackward, kScattered } kind;
    llvm::Type* type;
    Value* address;
    Value* mask;
    llvm::Align alignment;
  };
  Lanes Locate(const Instruction& access) {
    llvm::Type* element = MemoryType(access.dtype);
    Value* address = b_.CreateGEP(element, memories_[access.memory], FirstIndex(access.index));
    const llvm::Align alignment(ByteSize(access.dtype));
    const SymInt step = StepOf(access.index);
    if (step == 0) return {Lanes::Kind::kScalar, element, address, nullptr, alignment};
    llvm::Type* vector = llvm::FixedVectorType::get(element, width_);
    if (step == 1) return {Lanes::Kind::kForward, vector, address, mask_, alignment};
    if (step == -1) {
      return {Lanes::Kind::kBackward, vector, b_.CreateGEP(element, address, b_.getInt64(1 - width_)),
              mask_ != nullptr ? b_.CreateVectorReverse(mask_) : nullptr, alignment};
    }
    return {Lanes::Kind::kScattered, vector, b_.CreateGEP(element, address, LaneOffsets(access.index)), mask_,
            alignment};
  }

  // Loads the lanes with the gaps between them, as two halves that reach neither before the first nor past the last.
  Value* LoadAndShuffle(const Instruction& load, int step) {
    llvm::Type* element = MemoryType(load.dtype);
    const int length = width_ / 2 * step;
    const int second = (width_ - 1) * step + 1 - length;
    Value* address = b_.CreateGEP(element, memories_[load.memory], FirstIndex(load.index));
    const auto half = [&](int first) {
      return b_.CreateAlignedLoad(llvm::FixedVectorType::get(element, length),
                                  b_.CreateConstGEP1_32(element, address, first), llvm::Align(ByteSize(load.dtype)));
    };
    std::vector<int> picks(width_);
    for (int lane = 0; lane < width_; ++lane) picks[lane] = lane * step + (lane < width_ / 2 ? 0 : length - second);
    return b_.CreateShuffleVector(half(0), half(second), picks);
  }

  Value* EmitLoad(const Instruction& load) {
    const SymInt step = StepOf(load.index);
    const bool close = step.is_constant() && step.constant() > 1 && step.constant() <= kLongestStepToShuffle;
    Value* value =
        close && mask_ == nullptr ? LoadAndShuffle(load, static_cast<int>(step.constant())) : LoadLanes(load);
    return load.dtype == DType::kBool ? b_.CreateIsNotNull(value) : value;
  }

  Value* LoadLanes(const Instruction& load) {
    const Lanes lanes = Locate(load);
    Value* zero = llvm::Constant::getNullValue(lanes.type);
    Value* value = nullptr;
    if (lanes.kind == Lanes::Kind::kScattered) {
      value = b_.CreateMaskedGather(lanes.type, lanes.address, lanes.alignment, lanes.mask, zero);
    } else if (lanes.mask != nullptr) {
      value = b_.CreateMaskedLoad(lanes.type, lanes.address, lanes.alignment, lanes.mask, zero);
    } else {
      value = b_.CreateAlignedLoad(lanes.type, lanes.address, lanes.alignment);
    }
    return lanes.kind == Lanes::Kind::kBackward ? b_.CreateVectorReverse(value) : value;
  }

  void EmitStore(const Instruction& store) {
    const Lanes lanes = Locate(store);
    Value* value = values_[store.args[0]];
    if (lanes.kind != Lanes::Kind::kScalar) value = Widen(value);
    if (store.dtype == DType::kBool) value = b_.CreateZExt(value, lanes.type);
    if (lanes.kind == Lanes::Kind::kBackward) value = b_.CreateVectorReverse(value);
    if (lanes.kind == Lanes::Kind::kScattered) {
      b_.CreateMaskedScatter(value, lanes.address, lanes.alignment, lanes.mask);
    } else if (lanes.mask != nullptr) {
      b_.CreateMaskedStore(value, lanes.address, lanes.alignment, lanes.mask);
    } else {
      b_.CreateAlignedStore(value, lanes.address, lanes.alignment);
    }
  }

  bool ReducesAcrossLanes() const { return nest_.vector_axis >= nest_.outer_rank; }

  bool IsLongSum(const Instruction& reduction) const {
    if (reduction.op != Op::kSum || !IsFloat(reduction.dtype)) return false;
    const SymInt count = ElementCount(Shape(nest_.extents.begin() + nest_.outer_rank, nest_.extents.end()));
    return !count.is_constant() || count.constant() > kMostPlainAdditions * (ReducesAcrossLanes() ? lanes_.wide : 1);
  }

  llvm::AllocaInst* NewVariable(Value* initial) {
    llvm::AllocaInst* variable = variables_.emplace_back(entry_.CreateAlloca(initial->getType()));
    b_.CreateStore(initial, variable);
    return variable;
  }
  Value* Read(llvm::AllocaInst* variable) { return b_.CreateLoad(variable->getAllocatedType(), variable); }

  void StartTotal(int id) {
    const Instruction& reduction = nest_.instructions[id];
    const bool is_long = IsLongSum(reduction);
    const DType dtype = is_long ? DType::kF64 : reduction.dtype;
    llvm::Type* type =
        llvm::FixedVectorType::get(RegisterType(b_, dtype), ReducesAcrossLanes() ? lanes_.narrow : width_);
    Value* identity = EmitConstant(type, dtype, Identity(reduction.op, dtype));
    totals_[id] = {dtype, NewVariable(identity), is_long && reduction.dtype == dtype ? NewVariable(identity) : nullptr};
  }

  Value* Combine(Op reduction, DType dtype, Value* a, Value* b) {
    return EmitElementwise(b_, target_, Combiner(reduction), dtype, dtype, {a, b});
  }

  // Combines the two halves of a vector until `lanes` are left.
  Value* Fold(Op reduction, DType dtype, Value* vector, int lanes) {
    while (LanesOf(vector) > lanes) {
      std::vector<int> half(LanesOf(vector) / 2);
      std::iota(half.begin(), half.end(), 0);
      Value* low = b_.CreateShuffleVector(vector, half);
      std::iota(half.begin(), half.end(), static_cast<int>(half.size()));
      vector = Combine(reduction, dtype, low, b_.CreateShuffleVector(vector, half));
    }
    return vector;
  }

  void AddToTotal(int id) {
    const auto& [op, dtype, args, memory, index, constant] = nest_.instructions[id];
    const Total& total = totals_[id];
    Value* x = Widen(values_[args[0]]);
    if (ReducesAcrossLanes()) {
      if (mask_ != nullptr) x = b_.CreateSelect(mask_, x, EmitConstant(x->getType(), dtype, Identity(op, dtype)));
      x = Fold(op, dtype, x, lanes_.narrow);
    }
    Value* before = Read(total.value);
    if (total.dtype != dtype) x = b_.CreateFPExt(x, before->getType());
    Value* after = Combine(op, total.dtype, before, x);
    b_.CreateStore(after, total.value);
    if (total.error == nullptr) return;
    // Knuth's two-sum: exactly what the addition above dropped.
    Value* added = b_.CreateFSub(after, before);
    Value* lost = b_.CreateFAdd(b_.CreateFSub(before, b_.CreateFSub(after, added)), b_.CreateFSub(x, added));
    b_.CreateStore(b_.CreateFAdd(Read(total.error), lost), total.error);
  }

  Value* FinishTotal(int id) {
    const Instruction& reduction = nest_.instructions[id];
    const Total& total = totals_[id];
    Value* value = Read(total.value);
    if (total.error != nullptr) {
      Value* error = Read(total.error);  // NaN once the sum is infinite.
      value = b_.CreateSelect(b_.CreateFCmpORD(error, error), b_.CreateFAdd(value, error), value);
    }
    if (ReducesAcrossLanes()) value = b_.CreateExtractElement(Fold(reduction.op, total.dtype, value, 1), uint64_t{0});
    return total.dtype == reduction.dtype ? value
                                          : b_.CreateFPTrunc(value, value->getType()->getWithNewType(b_.getFloatTy()));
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
  std::vector<llvm::AllocaInst*> variables_;

  // The state of the loops around the point of emission. An index or value that is not available there is null.
  std::vector<Value*> indices_;
  std::vector<Value*> values_;
  std::vector<Total> totals_;
  Value* piece_number_ = nullptr;
  int width_ = 0;
  Value* mask_ = nullptr;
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
