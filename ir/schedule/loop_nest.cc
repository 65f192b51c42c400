#include "ir/schedule/loop_nest.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {
namespace {

constexpr int kCostOfAccess = 3;

std::string Describe(const LoopNest& nest, int id, SymbolNames names) {
  const Instruction& instruction = nest.instructions[id];
  std::vector<std::string> operands;
  if (instruction.memory >= 0) {
    const bool row = instruction.memory >= nest.operand_count;
    operands.push_back(
        absl::StrCat(row ? "row" : "p", instruction.memory, "[", instruction.index.ToString(names), "]"));
  }
  if (instruction.op == Op::kIndex) operands.push_back(instruction.index.ToString(names));
  if (instruction.op == Op::kConstant) operands.push_back(instruction.constant.ToString(instruction.dtype));
  for (int arg : instruction.args) operands.push_back(absl::StrCat("%", arg));
  if (const auto [table, row] = instruction.watch; instruction.watch)
    absl::StrAppend(&operands.back(), " watch(", SymInt::Symbol(table).ToString(names), ", ", row, ")");
  const std::string result = absl::StrCat("%", id, ": ", std::string(Name(instruction.dtype)), " = ");
  return absl::StrCat(instruction.op == Op::kStore ? "" : result, std::string(Info(instruction.op).name), " ",
                      absl::StrJoin(operands, ", "), instruction.is_strict ? " strict" : "",
                      instruction.has_spare ? " with spare" : "");
}

std::string DescribeLoops(const LoopNest& nest, int first, int last, SymbolNames names) {
  std::vector<std::string> loops;
  for (int axis = first; axis < last; ++axis) {
    std::string& loop = loops.emplace_back(absl::StrCat("i", axis, " < ", nest.extents[axis].ToString(names)));
    if (nest.chunks && nest.chunks->axis == axis) absl::StrAppend(&loop, " of ", nest.chunks->total.ToString(names));
    if (axis < nest.outer_rank && axis != nest.vector_axis && nest.SpanOf(axis) != 1)
      absl::StrAppend(&loop, " in blocks of ", nest.SpanOf(axis));
    if (nest.is_epilogue && axis == nest.vector_axis) loop += " by the product's blocks";
    if (axis == nest.vector_axis)
      loop += axis < nest.outer_rank ? absl::StrCat(" in tiles of ", nest.tile) : " in vectors";
  }
  return loops.empty() ? "once" : "for " + absl::StrJoin(loops, ", ");
}

}  // namespace

Shape LoopNest::UnitShape() const {
  Shape units(extents.begin(), extents.begin() + outer_rank);
  for (int axis = 0; axis < outer_rank; ++axis) {
    if (SpanOf(axis) != 1) units[axis] = CeilDiv(units[axis], SpanOf(axis));
  }
  return units;
}

void LoopNest::SetSpan(int axis, int64_t span) {
  spans.resize(outer_rank, 1);
  (axis == vector_axis ? tile : spans[axis]) = span;
}

SymInt LoopNest::ColumnStride(int operand) const {
  return std::ranges::find(instructions, operand, &Instruction::memory)->index.strides.back();
}

SymInt LoopNest::BytesPerRow() const {
  return CeilDiv(ElementCount(Shape(extents.begin() + outer_rank, extents.end())), 8) * 8 *
         std::max(WidestElement(), 8);
}

int LoopNest::Cost() const {
  int cost = 0;
  for (const Instruction& i : instructions) cost += (i.memory >= 0 ? kCostOfAccess : 0) + Info(i.op).cost;
  return cost;
}

DType LoopNest::WidestType() const {
  DType widest = DType::kBool;
  for (const Instruction& instruction : instructions) {
    if (ByteSize(instruction.dtype) > ByteSize(widest)) widest = instruction.dtype;
  }
  return widest;
}

std::string LoopNest::ToString(SymbolNames names) const {
  std::string text = absl::StrCat("  ", DescribeLoops(*this, 0, outer_rank, names), "\n");
  for (const InstructionBlock& block : blocks) {
    if (block.loops) absl::StrAppend(&text, "    ", DescribeLoops(*this, outer_rank, rank(), names), "\n");
    for (int id = block.begin; id < block.end; ++id) {
      absl::StrAppend(&text, block.loops ? "      " : "    ", Describe(*this, id, names), "\n");
    }
  }
  return text;
}

}  // namespace suture
