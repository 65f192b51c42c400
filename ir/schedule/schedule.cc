#include "ir/schedule/schedule.h"

#include <algorithm>
#include <utility>

namespace suture {
namespace {

constexpr int64_t kMostSmallBytes = 256;

// Visits each operand of the stage in order. The shape is empty unless the host sees that operand.
void ForEachOperand(const Stage& stage, absl::FunctionRef<void(const Access&, const Shape&)> visit) {
  const auto accesses = [&](const auto&... operands) { (visit(operands, {}), ...); };
  const auto arrays = [&](const std::vector<HostArray>& operands) {
    for (const HostArray& operand : operands) visit(operand.access, operand.shape);
  };
  ForEachStep(stage, Overloaded{
                         [&](const step::KernelCall& call) { std::ranges::for_each(call.operands, accesses); },
                         [&](const step::Product& x) { accesses(x.left, x.right, x.result); },
                         [&](const step::Attention& x) { accesses(x.queries, x.keys, x.values, x.bias, x.result); },
                         [&](const step::LibraryCall& call) { arrays(call.operands), arrays(call.exit.kept); },
                         [&](const step::Check& check) { accesses(check.condition), arrays(check.exit.kept); },
                         [&](const step::Poll& poll) { arrays(poll.exit.kept); },
                         [&](const step::Bind& bind) { accesses(bind.value); },
                         [&](const step::Swap& swap) { accesses(Access{swap.first}, Access{swap.second}); },
                         [&](const step::Alloc& alloc) { accesses(Access{alloc.buffer}); },
                         [&](const step::Reserve& reserve) { accesses(Access{reserve.buffer}, reserve.count); },
                         [&](const step::Label&) {},
                         [&](const step::Jump& jump) {
                           if (jump.unless) accesses(*jump.unless);
                         },
                     });
}

}  // namespace

int Schedule::AddKernel(LoopNest nest) {
  const auto [known, added] = kernels_by_text.try_emplace(nest.ToString(), kernels.size());
  if (added) kernels.push_back(std::move(nest));
  return known->second;
}

bool Schedule::HasControlFlow() const { return std::ranges::any_of(stages, &Stage::is_control); }

bool Schedule::IsSmall(int buffer) const {
  const Buffer& each = buffers[buffer];
  return each.slot >= 0 && !each.is_swapped && each.element_count.is_constant() &&
         each.element_count.constant() <= kMostSmallBytes / ByteSize(each.dtype);
}

int StepCount(const Stage& stage) {
  int count = 0;
  ForEachStep(stage, [&](const auto&) { ++count; });
  return count;
}

Loops LoopsOf(const Schedule& schedule) {
  Loops loops;
  for (int at = 0; at < std::ssize(schedule.stages); ++at) {
    const Stage& stage = schedule.stages[at];
    if (const auto* label = stage.As<step::Label>(); label != nullptr && label->turns)
      loops.AddHeader(at, label->number);
    if (const auto* jump = stage.As<step::Jump>()) loops.AddJump(at, jump->label);
  }
  return loops;
}

BoundSymbols SymbolsBoundBy(const Schedule& schedule) {
  BoundSymbols bound;
  for (const Stage& stage : schedule.stages) {
    if (const auto* bind = stage.As<step::Bind>()) bound.Add(bind->symbol);
  }
  return bound;
}

BufferList BuffersOf(const Stage& stage) {
  BufferList buffers;
  ForEachOperand(stage, [&](const Access& operand, const Shape&) { buffers.push_back(operand.buffer); });
  return buffers;
}

BufferList BuffersWrittenBy(const Schedule& schedule, const Stage& stage) {
  BufferList written;
  const auto unless_input = [&](int buffer) {
    if (buffer >= schedule.input_count) written.push_back(buffer);
  };
  ForEachStep(stage, Overloaded{
                         [&](const step::KernelCall& call) {
                           const LoopNest& nest = schedule.NestOf(call);
                           for (const Instruction& store : nest.instructions) {
                             if (store.op == Op::kStore && store.memory < nest.operand_count)
                               written.push_back(call.operands[store.memory].buffer);
                           }
                         },
                         [&](const step::Product& product) { written.push_back(product.result.buffer); },
                         [&](const step::Attention& attention) { written.push_back(attention.result.buffer); },
                         [&](const step::LibraryCall& call) {
                           for (const HostArray& operand : call.operands) unless_input(operand.access.buffer);
                         },
                         [&](const step::Swap& swap) { unless_input(swap.first), unless_input(swap.second); },
                         [&](const step::Alloc& alloc) { unless_input(alloc.buffer); },
                         [](const auto&) {},
                     });
  return written;
}

void ForEachSymbol(const Schedule& schedule, const Stage& stage, absl::FunctionRef<void(int)> visit) {
  const auto visit_all = [&](const Shape& sizes, const SymInt& other = 0) {
    for (const SymInt& size : sizes) size.ForEachSymbol(visit);
    other.ForEachSymbol(visit);
  };
  ForEachOperand(stage, [&](const Access& operand, const Shape& shape) {
    visit_all(operand.address.strides, operand.address.offset);
    visit_all(shape);
  });
  ForEachStep(stage, Overloaded{
                         [&](const step::KernelCall& call) {
                           const LoopNest& nest = schedule.NestOf(call);
                           visit_all(nest.extents, nest.chunks ? nest.chunks->total : 0);
                           for (const Instruction& instruction : nest.instructions)
                             visit_all(instruction.index.strides, instruction.index.offset);
                         },
                         [&](const step::Product& product) { visit_all(ExtentsOf(product)); },
                         [&](const step::Attention& attention) { visit_all(ExtentsOf(attention)); },
                         [&](const step::Alloc& alloc) {
                           const Buffer& buffer = schedule.buffers[alloc.buffer];
                           visit_all(buffer.shape, buffer.element_count);
                           visit_all(buffer.strides);
                         },
                         [](const auto&) {},
                     });
  if (const auto* wavefront = stage.As<stage::Wavefront>()) wavefront->lag.ForEachSymbol(visit);
}

Shape ExtentsOf(const step::Product& product) {
  Shape extents = product.batch;
  extents.insert(extents.end(), {product.rows, product.columns, product.depth});
  return extents;
}

Shape ExtentsOf(const step::Attention& attention) {
  Shape extents = attention.batch;
  extents.insert(extents.end(),
                 {attention.query_count, attention.key_count, attention.key_depth, attention.value_depth});
  return extents;
}

}  // namespace suture
