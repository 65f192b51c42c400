#include "ir/schedule/verifier.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/subroutine.h"

namespace suture {
namespace {

// A broken rule is thrown, so that each check is one line.
struct Violation {
  const char* rule;
};

void Require(bool holds, const char* rule) {
  if (!holds) throw Violation{rule};
}

bool IsIndex(int64_t index, size_t count) { return index >= 0 && static_cast<size_t>(index) < count; }

// Returns how many values an instruction takes, or -1 if a kernel cannot hold that operation.
int ArityInKernel(Op op) {
  if (op == Op::kLoad || op == Op::kConstant || op == Op::kIndex) return 0;
  if (op == Op::kStore || op == Op::kGather || HasAxes(op)) return 1;
  return IsElementwise(op) ? Info(op).arity : -1;
}

void VerifyInstruction(const LoopNest& nest, int id) {
  const Instruction& x = nest.instructions[id];
  Require(std::ssize(x.args) == ArityInKernel(x.op), "an instruction has the wrong number of operands");
  for (int arg : x.args)
    Require(IsIndex(arg, id) && nest.instructions[arg].op != Op::kStore, "a value is used before it is defined");
  const bool is_access = x.op == Op::kLoad || x.op == Op::kStore || x.op == Op::kGather;
  Require(is_access ? IsIndex(x.memory, nest.operand_count + nest.row_count) : x.memory < 0,
          "an access has no operand or row");
  Require(!(is_access || x.op == Op::kIndex) || x.index.rank() == nest.rank(),
          "an address needs a stride for each loop");
}

void VerifyKernel(const LoopNest& nest) {
  const int axis = nest.vector_axis;
  Require(axis == nest.rank() - 1 || (axis >= 0 && axis == nest.outer_rank - 1),
          "the last outer loop must run `in tiles of` some length, or the last inner one `in vectors`");
  Require(nest.tile >= 1 && std::ranges::all_of(nest.spans, [](int64_t span) { return span >= 1; }),
          "a tile must hold at least one index");
  Require(!nest.chunks || (nest.outer_rank > 0 && nest.chunks->axis >= nest.outer_rank),
          "chunks need an outer axis that counts them, and cut an inner one");
  Require(!nest.is_epilogue || (nest.outer_rank > 0 && nest.rank() == nest.outer_rank + 1 && nest.row_count == 0),
          "an epilogue must have outer axes, one inner axis and no rows");
  int end = 0;
  for (const LoopNest::InstructionBlock& block : nest.blocks) {
    Require(block.begin == end && block.end >= end, "the blocks must follow one another");
    end = block.end;
  }
  Require(end == std::ssize(nest.instructions), "each instruction must be in a block");
  for (int id = 0; id < end; ++id) VerifyInstruction(nest, id);
}

class StageVerifier {
 public:
  explicit StageVerifier(const Schedule& schedule) : schedule_(schedule), user_(schedule.buffers.size(), -1) {}

  void Verify(int at) {
    const Stage& stage = schedule_.stages[at];
    const BufferList buffers = BuffersOf(stage);
    absl::flat_hash_map<int, int> by_slot;
    for (int index : buffers) {
      Require(IsIndex(index, schedule_.buffers.size()), "an operand is not a buffer");
      const Buffer& buffer = schedule_.buffers[index];
      Require(buffer.slot < 0 || by_slot.try_emplace(buffer.slot, index).first->second == index,
              "two of its buffers share a slot");
      if (!buffer.is_rolling_window) continue;
      Require(ProvidesWindow(stage, index) && (user_[index] < 0 || user_[index] == at),
              "a rolling window is used outside the one stage that provides it");
      user_[index] = at;
    }
    CheckAny(stage);
  }

  void VerifyLabels() const {
    for (const auto& [number, label] : labels_) Require(label != nullptr, "a jump has no label");
  }

 private:
  static bool ProvidesWindow(const Stage& stage, int buffer) {
    const auto* tiles = stage.As<stage::BatchTiles>();
    if (tiles == nullptr) return stage.Is<stage::Wavefront>();
    return std::ranges::count(tiles->windows, buffer, &stage::BatchTiles::Window::buffer) == 1;
  }

  DType DTypeOf(const Access& access) const { return schedule_.buffers[access.buffer].dtype; }

  void CheckAny(const Stage& stage) {
    std::visit([this](const auto& each) { this->Check(each); }, stage);
  }

  void Check(const step::KernelCall& call, bool is_epilogue = false) const {
    Require(IsIndex(call.kernel, schedule_.kernels.size()), "it calls no kernel");
    const LoopNest& nest = schedule_.NestOf(call);
    Require(std::ssize(call.operands) == nest.operand_count, "the kernel has another number of operands");
    Require(nest.is_epilogue == is_epilogue, "an epilogue, and no other kernel, must run inside a product");
    for (const Instruction& access : nest.instructions) {
      if (!IsIndex(access.memory, call.operands.size())) continue;
      Require(ByteSize(access.dtype) == ByteSize(DTypeOf(call.operands[access.memory])),
              "the kernel's elements have another size than those of its operand");
    }
  }

  void CheckMatrices(const Shape& batch, std::initializer_list<const Access*> operands) const {
    const DType dtype = DTypeOf(**operands.begin());
    Require(dtype == DType::kF32 || dtype == DType::kF64, "a product must be of float32 or float64");
    for (const Access* operand : operands) {
      Require(DTypeOf(*operand) == dtype, "the operands of a product differ in dtype");
      Require(operand->address.rank() == std::ssize(batch) + 2, "a matrix needs a stride for each axis");
    }
  }
  void Check(const step::Product& x) const {
    CheckMatrices(x.batch, {&x.left, &x.right, &x.result});
    Require(x.result.address.strides.back() == 1, "the columns of a product's result must be adjacent");
    Require(!x.block || (x.block->rows >= 1 && x.block->columns >= 1), "a block must hold at least one element");
  }
  void Check(const step::Attention& x) const {
    CheckMatrices(x.batch, {&x.queries, &x.keys, &x.values, &x.bias, &x.result});
  }

  static void CheckArrays(const std::vector<HostArray>& arrays) {
    for (const HostArray& array : arrays)
      Require(array.access.address.rank() == std::ssize(array.shape), "an array needs a stride for each axis");
  }
  void CheckCondition(const Access& condition) const {
    Require(DTypeOf(condition) == DType::kBool, "a condition must be a bool");
  }
  static void Check(const step::LibraryCall& call) {
    CheckArrays(call.operands), CheckArrays(call.exit.kept);
    if (!call.subroutine) return;
    const auto [arguments, results] = *call.subroutine;
    Require(call.callee >= 0 && arguments >= 0 && results >= 0 && arguments <= std::ssize(call.operands) - results,
            "a subroutine has the wrong number of operands");
    for (const HostArray& operand : absl::MakeConstSpan(call.operands).last(arguments + results))
      Require(operand.shape.size() <= kMostSubroutineAxes, "an operand of a subroutine has too many axes");
  }
  void Check(const step::Check& check) const { CheckCondition(check.condition), CheckArrays(check.exit.kept); }
  static void Check(const step::Poll& poll) { CheckArrays(poll.exit.kept); }
  void Check(const step::Bind& bind) const {
    Require(DTypeOf(bind.value) == DType::kI64, "a symbol's value must be an i64");
  }
  void Check(const step::Swap& swap) const {
    Require(std::min(swap.first, swap.second) >= schedule_.input_count, "an input cannot be swapped");
    Require(ByteSize(schedule_.buffers[swap.first].dtype) == ByteSize(schedule_.buffers[swap.second].dtype),
            "swapped buffers must have elements of one size");
  }
  void Check(const step::Alloc& alloc) const {
    Require(schedule_.buffers[alloc.buffer].is_late, "only a late buffer is allocated by a step");
  }
  void Check(const step::Reserve& reserve) const {
    Require(schedule_.IsTemporary(reserve.buffer) && schedule_.buffers[reserve.buffer].is_growable(),
            "only a growable temporary can reserve memory");
    Require(DTypeOf(reserve.count) == DType::kI64, "a count must be an i64");
  }

  void Check(const step::Label& label) {
    const step::Label*& known = labels_[label.number];
    Require(known == nullptr, "a label is defined twice");
    known = &label;
  }
  void Check(const step::Jump& jump) {
    if (jump.unless) CheckCondition(*jump.unless);
    const step::Label* earlier = labels_[jump.label];
    Require(earlier == nullptr || earlier->turns, "only a loop can be jumped back to");
  }

  void Check(const stage::ProductWithEpilogue& both) const {
    Check(both.product), Check(both.epilogue, /*is_epilogue=*/true);
  }

  // Wavefronts and batch tiles divide a kernel along its first axis.
  void CheckDivisible(const step::KernelCall& call) const {
    const LoopNest& nest = schedule_.NestOf(call);
    Require(nest.outer_rank > 0 && !nest.chunks, "a kernel that runs in parts needs an outer axis and no chunks");
  }
  void Check(const stage::Wavefront& wavefront) const {
    for (const step::KernelCall* call : {&wavefront.first, &wavefront.second}) Check(*call), CheckDivisible(*call);
  }
  void Check(const stage::BatchTiles& tiles) {
    Require(!tiles.windows.empty(), "batch tiles need a window");
    for (const auto& [buffer, bytes] : tiles.windows) {
      Require(IsIndex(buffer, schedule_.buffers.size()) && schedule_.buffers[buffer].is_rolling_window && bytes >= 1,
              "a window of batch tiles must be a rolling window of some bytes");
    }
    for (const Stage& inner : tiles.stages) {
      Require(inner.Is<step::KernelCall, step::Product, stage::ProductWithEpilogue>(),
              "batch tiles hold only kernels and products");
      CheckAny(inner);
      ForEachStep(inner, Overloaded{[&](const step::KernelCall& call) { CheckDivisible(call); },
                                    [&](const step::Product& x) {
                                      Require(!x.batch.empty() && x.batch[0] == tiles.items,
                                              "a product's batch must start with the items");
                                    },
                                    [](const auto&) {}});
    }
  }

  const Schedule& schedule_;
  std::vector<int> user_;                                // This stage has used each rolling window.
  absl::flat_hash_map<int, const step::Label*> labels_;  // A label that has only been jumped to so far is null.
};

void VerifyBuffer(const Schedule& schedule, int index) {
  const Buffer& buffer = schedule.buffers[index];
  Require(buffer.slot == -1 || IsIndex(buffer.slot, schedule.slot_bytes.size()), "it is in no slot of the schedule");
  const int places = (buffer.slot >= 0 ? 1 : 0) + (buffer.is_rolling_window ? 1 : 0);
  Require(places == 0 || schedule.IsTemporary(index), "only a temporary is in a slot or a rolling window");
  Require(places + (buffer.is_late ? 1 : 0) <= 1, "it has more than one source of memory");
}

}  // namespace

absl::Status Verify(const Schedule& schedule) {
  const char* noun = nullptr;
  int at = 0;
  const auto for_each = [&](const char* what, size_t count, const auto& verify) {
    noun = what;
    for (at = 0; IsIndex(at, count); ++at) verify();
    noun = nullptr;
  };
  try {
    Require(schedule.slots_beneath.size() == schedule.slot_bytes.size(), "each slot needs a list of those beneath it");
    for_each("slot", schedule.slot_bytes.size(), [&] {
      for (int beneath : schedule.slots_beneath[at])
        Require(IsIndex(beneath, at), "it can lie only above earlier slots");
    });
    for_each("buffer", schedule.buffers.size(), [&] { VerifyBuffer(schedule, at); });
    for_each("kernel", schedule.kernels.size(), [&] { VerifyKernel(schedule.kernels[at]); });
    StageVerifier stages(schedule);
    for_each("stage", schedule.stages.size(), [&] { stages.Verify(at); });
    stages.VerifyLabels();
    return absl::OkStatus();
  } catch (const Violation& violation) {
    return absl::InternalError(noun != nullptr ? absl::StrCat(noun, " ", at, ": ", violation.rule) : violation.rule);
  }
}

}  // namespace suture
