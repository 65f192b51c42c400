#include "backend/math/vector_math.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "backend/math/vector_math_inline.h"
#include "backend/math/vector_math_lanes.h"
#include "backend/math/vector_math_library.h"
#include "backend/math/vector_math_powers.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"

namespace suture {
namespace vector_math {
namespace {

Lanes AsVector(Lanes x) { return x.type()->isVectorTy() ? x : x.With(x.builder().CreateVectorSplat(1, x.value())); }

// Extracts `count` lanes, starting at `first`. The indices wrap around, so that padding lanes repeat real ones and
// never trigger a slow path of their own.
llvm::Value* ExtractLanes(Lanes x, int first, int count) {
  if (count == x.count()) return AsVector(x).value();
  llvm::SmallVector<int, 16> indices;
  for (int i = 0; i < count; ++i) indices.push_back((first + i) % x.count());
  return x.builder().CreateShuffleVector(AsVector(x).value(), indices);
}

llvm::Value* LaneAt(Lanes x, llvm::Value* index) {
  return x.type()->isVectorTy() ? x.builder().CreateExtractElement(x.value(), index) : x.value();
}

Lanes EmitSleefCall(const Target& target, Op op, absl::Span<const Lanes> operands) {
  const Lanes x = operands.front();
  const SleefFunction function = SleefFunctionFor(op, target, x.is_double());
  const Lanes result = MapAtWidth(function.width, operands, [&](llvm::ArrayRef<llvm::Value*> pieces) {
    return CallLibrary(x.builder(), function.symbol, pieces);
  });

  std::optional<Lanes> outside;
  auto exclude = [&](Lanes mask) { outside = outside ? *outside | mask : mask; };
  for (const Lanes& operand : operands) {
    if (function.domain.largest < kUnlimited) exclude(operand.Abs() > function.domain.largest);
    if (function.domain.smallest > 0) {
      const Lanes size = operand.Abs();
      const Lanes nonzero = size > 0;
      exclude(nonzero & (size < function.domain.smallest));
    }
  }
  if (function.domain.largest_result < kUnlimited) exclude(result.Abs() > function.domain.largest_result);
  return outside ? RedoWithLibm(Info(op).name, operands, *outside, result) : result;
}

}  // namespace

Lanes MapAtWidth(int width, absl::Span<const Lanes> operands,
                 absl::FunctionRef<llvm::Value*(llvm::ArrayRef<llvm::Value*>)> emit) {
  const Lanes x = operands.front();
  llvm::SmallVector<llvm::Value*> results;
  for (int first = 0; first < x.count(); first += width) {
    llvm::SmallVector<llvm::Value*> pieces;
    for (const Lanes& operand : operands) pieces.push_back(ExtractLanes(operand, first, width));
    results.push_back(emit(pieces));
  }
  if (results.size() > 1) return x.With(llvm::concatenateVectors(x.builder(), results));
  if (!x.type()->isVectorTy()) return x.With(x.builder().CreateExtractElement(results.front(), uint64_t{0}));
  return x.With(ExtractLanes(x.With(results.front()), 0, x.count()));
}

Lanes RedoWithLibm(std::string_view name, absl::Span<const Lanes> operands, Lanes mask, Lanes result) {
  llvm::IRBuilderBase& builder = result.builder();
  llvm::LLVMContext& context = builder.getContext();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(context, "libm", before->getParent());
  auto* after = llvm::BasicBlock::Create(context, "libm.done", before->getParent());
  llvm::Value* all = builder.CreateBitCast(mask.value(), builder.getIntNTy(mask.count()));
  all = builder.CreateZExt(all, builder.getIntNTy(std::max(mask.count(), 32)));
  builder.CreateCondBr(builder.CreateIsNotNull(all), loop, after,
                       llvm::MDBuilder(context).createUnlikelyBranchWeights());

  // A loop over the set bits keeps the code small at any width.
  builder.SetInsertPoint(loop);
  llvm::PHINode* pending = builder.CreatePHI(all->getType(), 2);
  llvm::PHINode* partial = builder.CreatePHI(result.type(), 2);
  llvm::Value* lane = builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, pending, builder.getTrue());
  llvm::SmallVector<llvm::Value*> arguments;
  for (const Lanes& operand : operands) arguments.push_back(LaneAt(operand, lane));
  llvm::Value* redone = CallLibrary(builder, std::string(name) + (result.is_double() ? "" : "f"), arguments);
  if (result.type()->isVectorTy()) redone = builder.CreateInsertElement(partial, redone, lane);
  llvm::Value* rest = builder.CreateAnd(pending, builder.CreateSub(pending, llvm::ConstantInt::get(all->getType(), 1)));
  builder.CreateCondBr(builder.CreateIsNotNull(rest), loop, after);
  pending->addIncoming(all, before);
  pending->addIncoming(rest, loop);
  partial->addIncoming(result.value(), before);
  partial->addIncoming(redone, loop);

  builder.SetInsertPoint(after);
  llvm::PHINode* merged = builder.CreatePHI(result.type(), 2);
  merged->addIncoming(result.value(), before);
  merged->addIncoming(redone, loop);
  return result.With(merged);
}

llvm::Value* CallLibrary(llvm::IRBuilderBase& builder, std::string_view name, llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::Type* type = arguments.front()->getType();
  auto* signature = llvm::FunctionType::get(type, llvm::SmallVector<llvm::Type*>(arguments.size(), type), false);
  llvm::Module* module = builder.GetInsertBlock()->getModule();
  llvm::CallInst* call = builder.CreateCall(module->getOrInsertFunction(name, signature), arguments);
  call->setDoesNotAccessMemory();  // It may set errno, but nothing reads that.
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  call->addFnAttr(llvm::Attribute::NoBuiltin);  // LLVM must not swap in a function of its choice.
  return call;
}

}  // namespace vector_math

llvm::Value* EmitMath(llvm::IRBuilderBase& builder, const Target& target, Op op,
                      absl::Span<llvm::Value* const> operands) {
  // Argument reduction depends on each rounding happening as written.
  const llvm::IRBuilderBase::FastMathFlagGuard guard(builder);
  builder.clearFastMathFlags();

  std::vector<vector_math::Lanes> lanes;
  for (llvm::Value* operand : operands) lanes.emplace_back(builder, operand);
  if (auto result = vector_math::EmitInline(target, op, lanes)) return result->value();
  const auto general = [&] { return vector_math::EmitSleefCall(target, op, lanes); };
  return (op == Op::kPow ? vector_math::EmitPower(target, lanes[0], lanes[1], general) : general()).value();
}

llvm::Value* EmitStrictMath(llvm::IRBuilderBase& builder, const Target& target, Op op,
                            absl::Span<llvm::Value* const> operands) {
  std::vector<vector_math::Lanes> lanes;
  for (llvm::Value* operand : operands) lanes.emplace_back(builder, operand);
  const vector_math::Lanes x = lanes.front();
  if (const auto power = op == Op::kPow ? vector_math::EmitStrictPower(target, x, lanes.back()) : std::nullopt)
    return power->value();
  const std::string name = std::string(Info(op).name) + (x.is_double() ? "" : "f");
  return vector_math::MapAtWidth(1, lanes,
                                 [&](llvm::ArrayRef<llvm::Value*> pieces) {
                                   llvm::SmallVector<llvm::Value*> arguments;
                                   for (llvm::Value* piece : pieces)
                                     arguments.push_back(builder.CreateExtractElement(piece, uint64_t{0}));
                                   return builder.CreateVectorSplat(1,
                                                                    vector_math::CallLibrary(builder, name, arguments));
                                 })
      .value();
}

}  // namespace suture
