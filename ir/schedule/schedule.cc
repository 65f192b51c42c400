#include "ir/schedule/schedule.h"

#include <algorithm>
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {
namespace {

constexpr int64_t kMostSmallBytes = 256;

std::string BufferName(const Schedule& schedule, int buffer) {
  if (buffer < schedule.input_count) return absl::StrCat("in", buffer);
  if (!schedule.IsTemporary(buffer)) return absl::StrCat("out", buffer - schedule.input_count);
  const int slot = schedule.buffers[buffer].slot;
  return slot >= 0 ? absl::StrCat("slot", slot) : absl::StrCat("tmp", buffer);
}

std::string StepName(const Step& step, SymbolNames names) {
  if (step.is_kernel()) return absl::StrCat("kernel", step.number);
  std::string name(Info(step.op).name);
  if (IsProduct(step.op)) name += ToString(step.shapes[0], names);
  if (step.block) absl::StrAppend(&name, " in blocks of ", step.block->rows, " x ", step.block->columns);
  if (step.op == Op::kBind) name += " " + SymInt::Symbol(step.number).ToString(names);
  if (step.op == Op::kCall) absl::StrAppend(&name, step.number);
  if (IsControl(step.op)) absl::StrAppend(&name, " @", step.number);
  return name;
}

}  // namespace

int Schedule::AddKernel(LoopNest nest) {
  const auto [known, added] = kernels_by_text.try_emplace(nest.ToString(), kernels.size());
  if (added) kernels.push_back(std::move(nest));
  return known->second;
}

bool Schedule::HasControlFlow() const { return std::ranges::any_of(steps, IsControl, &Step::op); }

bool Schedule::IsSmall(int buffer) const {
  const Buffer& each = buffers[buffer];
  return each.slot >= 0 && !each.is_swapped && each.element_count.is_constant() &&
         each.element_count.constant() <= kMostSmallBytes / ByteSize(each.dtype);
}

void Schedule::ForEachSymbol(const Step& step, absl::FunctionRef<void(int)> visit) const {
  const auto visit_all = [&](const Shape& sizes, const SymInt& other = 0) {
    for (const SymInt& size : sizes) size.ForEachSymbol(visit);
    other.ForEachSymbol(visit);
  };
  for (const Access& operand : step.operands) visit_all(operand.address.strides, operand.address.offset);
  for (const Shape& shape : step.shapes) visit_all(shape);
  if (step.op == Op::kAlloc)
    visit_all(buffers[step.operands[0].buffer].shape, buffers[step.operands[0].buffer].element_count);
  if (!step.is_kernel()) return;
  const LoopNest& nest = kernels[step.number];
  visit_all(nest.extents, nest.chunks ? nest.chunks->total : 0);
  for (const Instruction& instruction : nest.instructions)
    visit_all(instruction.index.strides, instruction.index.offset);
}

std::string Schedule::ToString(SymbolNames names) const {
  std::string text;
  for (size_t i = 0; i < kernels.size(); ++i) absl::StrAppend(&text, "kernel", i, ":\n", kernels[i].ToString(names));
  text += "schedule:\n";
  for (size_t i = 0; i < slot_bytes.size(); ++i) {
    absl::StrAppend(&text, "  slot", i, ": ", slot_bytes[i].ToString(names), " bytes",
                    slots_beneath[i].empty() ? "" : " above " + absl::StrJoin(slots_beneath[i], ", "), "\n");
  }
  const auto operand = [&](std::string* out, const Access& access) {
    const std::string address = access.address.ToString(names);
    absl::StrAppend(out, BufferName(*this, access.buffer), address == "0" ? "" : absl::StrCat("[", address, "]"));
  };
  for (const Step& step : steps) {
    const std::string operands = absl::StrJoin(step.operands, ", ", operand);
    absl::StrAppend(&text, "  ", StepName(step, names), operands.empty() ? "" : absl::StrCat("(", operands, ")"),
                    step.exit != 0 ? absl::StrCat(" exit(", step.exit, ")") : "",
                    step.lag ? " trails by " + step.lag->ToString(names) : "",
                    step.strip >= 0 ? absl::StrCat(" in strip", step.strip) : "", "\n");
  }
  return text;
}

}  // namespace suture
