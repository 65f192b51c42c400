#include "backend/emit/emit_driver.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "backend/emit/emit_kernel.h"
#include "backend/emit/emit_size.h"
#include "backend/emit/emit_subroutine.h"
#include "backend/emit/vector_plan.h"
#include "ir/graph/host.h"
#include "ir/schedule/restore_points.h"

namespace suture {
namespace {

using llvm::Value;

// This many turns of a loop, about a millisecond, pass between two polls of the host.
constexpr int64_t kFuel = 1 << 18;
// A poll inside an operation waits longer, so that the poll of a loop around it usually comes first.
constexpr int64_t kMostOverdraft = 16 * kFuel;
constexpr int64_t kElementsPerTurn = 8;
constexpr int64_t kMostElementsInPlace = 1 << 16;
// A subroutine's time grows with its operands, but it refuses work that would be long.
constexpr int64_t kLeastTurnsOfSubroutine = 4;
constexpr int64_t kMostTurnsOfSubroutine = 1 << 10;

enum Parameter : uint8_t { kBuffers, kSymbols, kCapacities, kRunStage, kInvocation, kSubroutines };

// Returns the address that an instruction reads or writes, or null.
Value* AccessedBy(llvm::Instruction& instruction) {
  const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (intrinsic != nullptr && intrinsic->getIntrinsicID() == llvm::Intrinsic::masked_load)
    return intrinsic->getArgOperand(0);
  if (intrinsic != nullptr && intrinsic->getIntrinsicID() == llvm::Intrinsic::masked_store)
    return intrinsic->getArgOperand(1);
  return llvm::getLoadStorePointerOperand(&instruction);
}

class DriverEmitter {
 public:
  DriverEmitter(llvm::Function& function, const Schedule& schedule, const std::vector<bool>& inlined,
                const Target& target)
      : function_(function),
        schedule_(schedule),
        inlined_(inlined),
        target_(target),
        bound_(SymbolsBoundBy(schedule)),
        restore_points_(FindRestorePoints(schedule)),
        entry_(function.getEntryBlock().getTerminator()),
        b_(&function.back()),
        fixed_addresses_(schedule.buffers.size()),
        fuel_(NewVariable(b_.getInt64(kFuel))) {
    for (const Parameter table : {kBuffers, kSymbols, kCapacities}) alias_classes_[function.getArg(table)] = "tables";
  }

  void Emit() {
    for (int at = 0; at < std::ssize(schedule_.stages); ++at) {
      const Stage& stage = schedule_.stages[at];
      if (inlined_[at] ? MayOutgrowInlining(schedule_.NestOf(*stage.As<step::KernelCall>())) : MayBeAbandoned(stage))
        restored_polls_.insert(restore_points_[at]);
    }
    for (int at = 0; at < std::ssize(schedule_.stages); ++at) EmitStage(at);
    for (int output = 0; output < schedule_.output_count; ++output) Publish(schedule_.input_count + output);
    b_.CreateRet(b_.getInt8(0));
    MarkAliasClasses();
  }

 private:
  llvm::AllocaInst* NewVariable(Value* initial) {
    llvm::AllocaInst* variable = entry_.CreateAlloca(initial->getType());
    entry_.CreateStore(initial, variable);
    return variable;
  }
  static Value* Read(llvm::IRBuilderBase& at, llvm::AllocaInst* variable) {
    return at.CreateLoad(variable->getAllocatedType(), variable);
  }
  Value* Entry(llvm::IRBuilderBase& at, Parameter table, int index) const {
    return at.CreateConstInBoundsGEP1_32(at.getInt64Ty(), function_.getArg(table), index);
  }

  llvm::AllocaInst* SymbolVariable(int symbol) {
    llvm::AllocaInst*& variable = symbols_[symbol];
    if (variable == nullptr)
      variable = NewVariable(entry_.CreateLoad(entry_.getInt64Ty(), Entry(entry_, kSymbols, symbol)));
    return variable;
  }
  auto ReaderOfSymbols() {
    return [this](llvm::IRBuilderBase& at, int symbol) { return Read(at, SymbolVariable(symbol)); };
  }
  Value* Size(const SymInt& size) { return SizeEmitter(b_, ReaderOfSymbols())(size); }

  // Returns 0 unless the driver keeps the buffer to itself between calls to the runtime.
  int64_t BytesInVariable(int index) const {
    const Buffer& buffer = schedule_.buffers[index];
    return schedule_.IsSmall(index) ? buffer.element_count.constant() * ByteSize(buffer.dtype) : 0;
  }

  // Buffers in different alias classes never share memory.
  std::string AliasClassOf(int index) const {
    const Buffer& buffer = schedule_.buffers[index];
    if (buffer.is_growable() && !buffer.is_swapped) return absl::StrCat("growable", index);
    if (buffer.is_swapped || (buffer.is_late && schedule_.IsTemporary(index)))
      return buffer.is_late ? "late" : "swapped";
    if (index < schedule_.input_count && schedule_.inputs_may_alias) return "inputs";
    return buffer.slot >= 0 ? absl::StrCat("slot", buffer.slot) : absl::StrCat("array", index);
  }

  Value* RuntimeAddress(llvm::IRBuilderBase& at, int index) {
    Value* address = at.CreateLoad(at.getPtrTy(), Entry(at, kBuffers, index));
    alias_classes_[address] = AliasClassOf(index);
    return address;
  }

  bool IsMovable(int index) const { return schedule_.buffers[index].is_late || schedule_.buffers[index].is_swapped; }

  // The address and capacity of a buffer that moves are variables, which the tables mirror only during a call.
  llvm::AllocaInst* PlaceVariable(Parameter table, int index) {
    llvm::AllocaInst*& variable = places_[{table, index}];
    llvm::Type* type = table == kBuffers ? static_cast<llvm::Type*>(entry_.getPtrTy()) : entry_.getInt64Ty();
    if (variable == nullptr) variable = NewVariable(entry_.CreateLoad(type, Entry(entry_, table, index)));
    return variable;
  }
  void Publish(int index) {
    if (!IsMovable(index)) return;
    for (const Parameter table : {kBuffers, kCapacities})
      b_.CreateStore(Read(b_, PlaceVariable(table, index)), Entry(b_, table, index));
  }
  void Refetch(int index) {
    for (const Parameter table : {kBuffers, kCapacities}) {
      llvm::AllocaInst* variable = PlaceVariable(table, index);
      b_.CreateStore(b_.CreateLoad(variable->getAllocatedType(), Entry(b_, table, index)), variable);
    }
  }

  Value* AddressOf(int index) {
    if (IsMovable(index)) {
      Value* address = Read(b_, PlaceVariable(kBuffers, index));
      alias_classes_[address] = AliasClassOf(index);
      return address;
    }
    Value*& address = fixed_addresses_[index];
    if (address != nullptr) return address;
    const int64_t bytes = BytesInVariable(index);
    return address = bytes == 0 ? RuntimeAddress(entry_, index) : NewBytes(bytes);
  }

  Value* NewBytes(int64_t bytes) {
    llvm::AllocaInst* variable = entry_.CreateAlloca(llvm::ArrayType::get(entry_.getInt8Ty(), bytes));
    variable->setAlignment(llvm::Align(16));
    entry_.CreateMemSet(variable, entry_.getInt8(0), bytes, variable->getAlign());
    return variable;
  }

  Value* AddressOf(const Access& access) { return AddressIn(AddressOf(access.buffer), access); }
  Value* AddressIn(Value* memory, const Access& access) {
    llvm::Type* element = llvm::ArrayType::get(b_.getInt8Ty(), ByteSize(schedule_.buffers[access.buffer].dtype));
    return b_.CreateInBoundsGEP(element, memory, Size(access.address.offset));
  }

  Value* IsTrue(const Access& flag) { return b_.CreateIsNotNull(b_.CreateLoad(b_.getInt8Ty(), AddressOf(flag))); }

  llvm::BasicBlock* NewBlock() { return llvm::BasicBlock::Create(b_.getContext(), "", &function_); }
  llvm::BasicBlock* Label(int number) {
    llvm::BasicBlock*& block = labels_[number];
    return block != nullptr
               ? block
               : block = llvm::BasicBlock::Create(b_.getContext(), absl::StrCat("label", number), &function_);
  }

  // Emits `rare` for when `usual` is false. It may end its block by returning.
  void Unless(Value* usual, absl::FunctionRef<void()> rare) {
    llvm::BasicBlock* aside = NewBlock();
    llvm::BasicBlock* onward = NewBlock();
    b_.CreateCondBr(usual, onward, aside, llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
    b_.SetInsertPoint(aside);
    rare();
    if (b_.GetInsertBlock()->getTerminator() == nullptr) b_.CreateBr(onward);
    b_.SetInsertPoint(onward);
  }

  void Spend(Value* turns) { b_.CreateStore(b_.CreateSub(Read(b_, fuel_), turns), fuel_); }

  void EmitStage(int at) {
    std::visit(
        Overloaded{
            [&](const step::KernelCall& call) { EmitKernel(at, call); },
            [&](const step::Label& label) { EmitLabel(label); },
            [&](const step::Jump& jump) { EmitJump(jump); },
            [&](const step::Bind& bind) {
              b_.CreateStore(b_.CreateLoad(b_.getInt64Ty(), AddressOf(bind.value)), SymbolVariable(bind.symbol));
            },
            [&](const step::Check& check) { Unless(IsTrue(check.condition), [&] { b_.CreateRet(CallRuntime(at)); }); },
            [&](const step::Poll& poll) { EmitPoll(at, poll); },
            [&](const step::Swap& swap) { EmitSwap(swap); },
            [&](const step::Alloc& alloc) {
              EmitAlloc(at, alloc.buffer, Size(schedule_.buffers[alloc.buffer].element_count));
            },
            [&](const step::Reserve& reserve) {
              EmitAlloc(at, reserve.buffer, b_.CreateLoad(b_.getInt64Ty(), AddressOf(reserve.count)));
            },
            [&](const step::LibraryCall& call) { call.subroutine ? EmitSubroutine(at, call) : EmitLargeWork(at); },
            [&](const auto&) { EmitLargeWork(at); },
        },
        schedule_.stages[at]);
  }

  void EmitKernel(int at, const step::KernelCall& call) {
    const LoopNest& nest = schedule_.NestOf(call);
    if (!inlined_[at]) return EmitLargeWork(at);
    if (!MayOutgrowInlining(nest)) return EmitKernelInPlace(call);
    llvm::BasicBlock* after = NewBlock();
    Unless(b_.CreateICmpSLE(Size(ElementCount(nest.extents)), b_.getInt64(kMostElementsInPlace)), [&] {
      EmitLargeWork(at);
      b_.CreateBr(after);
    });
    EmitKernelInPlace(call);
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
  }

  void EmitKernelInPlace(const step::KernelCall& call) {
    const LoopNest& nest = schedule_.NestOf(call);
    std::vector<Value*> memories;
    for (const Access& operand : call.operands) memories.push_back(AddressOf(operand));
    if (nest.rank() > 0) Spend(Size(FloorDiv(ElementCount(nest.extents), kElementsPerTurn)));
    EmitLoopNest(b_, nest, target_, memories, ReaderOfSymbols(), b_.getInt64(0), Size(ElementCount(nest.UnitShape())));
  }

  // The work may take any time, so it spends all the fuel, and the next poll asks the host.
  void EmitLargeWork(int at) {
    RunInRuntime(at);
    CopyVariables(schedule_.stages[at], /*to_runtime=*/false);
    Spend(b_.getInt64(kFuel));
  }

  // A subroutine gets copies of the driver's variables, which could not stay in registers if it had their addresses.
  void EmitSubroutine(int at, const step::LibraryCall& call) {
    const auto [arguments, results] = *call.subroutine;
    const auto operands = absl::MakeConstSpan(call.operands).last(arguments + results);
    const auto copy = [&](int buffer, Value* to, Value* from) {
      if (to != from) b_.CreateMemCpy(to, llvm::Align(16), from, llvm::Align(16), BytesInVariable(buffer));
    };
    SubroutineCall subroutine(entry_, b_, function_.getArg(kSubroutines), call.callee, std::ssize(operands));
    std::vector<Value*> memories;
    SymInt elements = kLeastTurnsOfSubroutine;
    for (const auto& [access, shape] : operands) {
      Value* own = AddressOf(access.buffer);
      const int64_t bytes = BytesInVariable(access.buffer);
      const bool is_overwritten = std::ssize(memories) >= arguments && shape.empty() &&
                                  bytes == ByteSize(schedule_.buffers[access.buffer].dtype);
      memories.push_back(bytes != 0 ? NewBytes(bytes) : own);
      if (!is_overwritten) copy(access.buffer, memories.back(), own);
      subroutine.Pass(AddressIn(memories.back(), access), shape, access.address.strides,
                      [&](const SymInt& size) { return Size(size); });
      elements = elements + ElementCount(shape);
    }
    Value* was_ready = subroutine.IsReady();
    llvm::BasicBlock* after = NewBlock();
    Unless(subroutine.CallIf(was_ready), [&] {
      RunInRuntime(at);
      CopyVariables(schedule_.stages[at], /*to_runtime=*/false);
      // Unless the host has only made the subroutine ready, it has called the library, which may take any time.
      Value* was_quick = b_.CreateICmpUGT(subroutine.IsReady(), was_ready);
      Spend(b_.CreateSelect(was_quick, b_.getInt64(kMostTurnsOfSubroutine), b_.getInt64(kFuel)));
      b_.CreateBr(after);
    });
    for (int i = arguments; i < arguments + results; ++i) {
      const int buffer = operands[i].access.buffer;
      if (BytesInVariable(buffer) != 0) copy(buffer, AddressOf(buffer), memories[i]);
    }
    Spend(Size(Min(elements, kMostTurnsOfSubroutine)));
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
  }

  void EmitLabel(const step::Label& label) {
    b_.CreateBr(Label(label.number));
    b_.SetInsertPoint(Label(label.number));
    if (label.turns) Spend(b_.getInt64(1));
  }

  void EmitJump(const step::Jump& jump) {
    llvm::BasicBlock* next = NewBlock();
    if (jump.unless) {
      b_.CreateCondBr(IsTrue(*jump.unless), next, Label(jump.label));
    } else {
      b_.CreateBr(Label(jump.label));
    }
    b_.SetInsertPoint(next);
  }

  void EmitSwap(const step::Swap& swap) {
    for (const Parameter table : {kBuffers, kCapacities}) {
      Value* first = Read(b_, PlaceVariable(table, swap.first));
      b_.CreateStore(Read(b_, PlaceVariable(table, swap.second)), PlaceVariable(table, swap.first));
      b_.CreateStore(first, PlaceVariable(table, swap.second));
    }
  }

  void EmitAlloc(int at, int buffer, Value* count) {
    const auto allocate = [&] {
      RunInRuntime(at);
      Refetch(buffer);
    };
    if (!schedule_.IsTemporary(buffer)) return allocate();
    Unless(b_.CreateICmpULE(count, Read(b_, PlaceVariable(kCapacities, buffer))), allocate);
  }

  void EmitPoll(int at, const step::Poll& poll) {
    const bool is_inner = poll.exit.number == 0;
    Unless(b_.CreateICmpSGT(Read(b_, fuel_), b_.getInt64(is_inner ? -kMostOverdraft : 0)), [&] {
      b_.CreateStore(b_.getInt64(is_inner ? 0 : kFuel), fuel_);
      RunInRuntime(at);
    });
    if (restored_polls_.contains(at)) CopyKeptVariables(at, /*aside=*/true);
  }

  void CopyKeptVariables(int poll, bool aside) {
    for (int kept : BuffersOf(schedule_.stages[poll])) {
      const int64_t bytes = BytesInVariable(kept);
      if (bytes == 0) continue;
      Value*& copy = copies_[{poll, kept}];
      if (copy == nullptr) copy = NewBytes(bytes);
      Value* variable = AddressOf(kept);
      b_.CreateMemCpy(aside ? copy : variable, llvm::Align(16), aside ? variable : copy, llvm::Align(16), bytes);
    }
  }

  void RunInRuntime(int at) {
    Value* status = CallRuntime(at);
    Unless(b_.CreateIsNull(status), [&] {
      if (const int poll = restore_points_[at]; poll >= 0 && MayBeAbandoned(schedule_.stages[at])) {
        Unless(b_.CreateICmpNE(status, b_.getInt8(static_cast<uint8_t>(RunStatus::kSideExit))), [&] {
          CopyKeptVariables(poll, /*aside=*/false);
          CallRuntime(poll);
        });
      }
      b_.CreateRet(status);
    });
  }

  Value* CallRuntime(int at) {
    const Stage& stage = schedule_.stages[at];
    std::set<int> symbols;
    ForEachSymbol(schedule_, stage, [&](int symbol) {
      if (bound_.Has(symbol)) symbols.insert(symbol);
    });
    for (int symbol : symbols) b_.CreateStore(Read(b_, SymbolVariable(symbol)), Entry(b_, kSymbols, symbol));
    for (int buffer : BuffersOf(stage)) Publish(buffer);
    CopyVariables(stage, /*to_runtime=*/true);
    auto* type = llvm::FunctionType::get(b_.getInt8Ty(), {b_.getPtrTy(), b_.getInt32Ty()}, false);
    const bool is_rare = stage.Is<step::Poll, step::Alloc, step::Reserve>() || inlined_[at];
    llvm::CallInst* call =
        is_rare ? b_.CreateCall(&RegisterKeeper(type),
                                {function_.getArg(kRunStage), function_.getArg(kInvocation), b_.getInt32(at)})
                : b_.CreateCall(type, function_.getArg(kRunStage), {function_.getArg(kInvocation), b_.getInt32(at)});
    if (is_rare) call->setCallingConv(llvm::CallingConv::PreserveAll);
    call->setDoesNotThrow();
    return call;
  }

  // Calls its first argument and saves all registers, so that a loop need not keep its floats in memory for a rare
  // call.
  llvm::Function& RegisterKeeper(llvm::FunctionType* callee) {
    if (register_keeper_ != nullptr) return *register_keeper_;
    auto* type = llvm::FunctionType::get(b_.getInt8Ty(), {b_.getPtrTy(), b_.getPtrTy(), b_.getInt32Ty()}, false);
    llvm::Function& keeper = AddFunction(*function_.getParent(), "keeping_registers", type, target_);
    keeper.setLinkage(llvm::Function::InternalLinkage);
    keeper.setCallingConv(llvm::CallingConv::PreserveAll);
    // LLVM would clear the upper halves of the vectors that it has just restored.
    if (target_.isa != VectorIsa::kNeon)
      keeper.addFnAttr("target-features", target_.features + (target_.features.empty() ? "" : ",") + "-vzeroupper");
    llvm::IRBuilder<> body(&keeper.back());
    body.CreateRet(body.CreateCall(callee, keeper.getArg(0), {keeper.getArg(1), keeper.getArg(2)}));
    return *(register_keeper_ = &keeper);
  }

  void CopyVariables(const Stage& stage, bool to_runtime) {
    for (int buffer : BuffersOf(stage)) {
      const int64_t bytes = BytesInVariable(buffer);
      if (bytes == 0) continue;
      Value* variable = AddressOf(buffer);
      Value* memory = RuntimeAddress(b_, buffer);
      b_.CreateMemCpy(to_runtime ? memory : variable, llvm::Align(8), to_runtime ? variable : memory, llvm::Align(8),
                      bytes);
    }
  }

  // Each alias class is a type of its own for LLVM's alias analysis. A call, which has none, may touch them all.
  void MarkAliasClasses() {
    llvm::MDBuilder metadata(b_.getContext());
    llvm::MDNode* root = metadata.createTBAARoot("memory");
    for (llvm::Instruction& instruction : llvm::instructions(function_)) {
      Value* address = AccessedBy(instruction);
      const auto alias_class =
          address != nullptr ? alias_classes_.find(llvm::getUnderlyingObject(address, 0)) : alias_classes_.end();
      if (alias_class == alias_classes_.end()) continue;
      llvm::MDNode* type = metadata.createTBAAScalarTypeNode(alias_class->second, root);
      instruction.setMetadata(llvm::LLVMContext::MD_tbaa, metadata.createTBAAStructTagNode(type, type, 0));
    }
  }

  llvm::Function& function_;
  const Schedule& schedule_;
  const std::vector<bool>& inlined_;
  const Target& target_;
  BoundSymbols bound_;
  std::vector<int> restore_points_;
  std::set<int> restored_polls_;  // Some stage that the runtime may abandon has each of these as its restore point.
  std::map<std::pair<int, int>, Value*> copies_;  // The keys are such a poll and a small buffer that it keeps.
  std::map<std::pair<Parameter, int>, llvm::AllocaInst*> places_;
  llvm::IRBuilder<> entry_;
  llvm::IRBuilder<> b_;
  std::vector<Value*> fixed_addresses_;
  llvm::AllocaInst* fuel_;
  llvm::Function* register_keeper_ = nullptr;
  absl::flat_hash_map<int, llvm::AllocaInst*> symbols_;
  absl::flat_hash_map<int, llvm::BasicBlock*> labels_;
  absl::flat_hash_map<const Value*, std::string> alias_classes_;
};

}  // namespace

void EmitDriver(llvm::Module& module, const std::string& name, const Schedule& schedule,
                const std::vector<bool>& inlined, const Target& target) {
  llvm::IRBuilder<> types(module.getContext());
  const std::vector<llvm::Type*> pointers(6, types.getPtrTy());
  llvm::Function& function =
      AddFunction(module, name, llvm::FunctionType::get(types.getInt8Ty(), pointers, false), target);
  const char* const parameters[] = {"buffers", "symbols", "capacities", "run_stage", "invocation", "subroutines"};
  for (llvm::Argument& argument : function.args()) argument.setName(parameters[argument.getArgNo()]);
  // The optimiser must not trade one mathematical function for another.
  function.addFnAttr("no-builtins");
  DriverEmitter(function, schedule, inlined, target).Emit();
}

}  // namespace suture
