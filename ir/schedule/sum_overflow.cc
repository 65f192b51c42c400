#include "ir/schedule/sum_overflow.h"

#include <algorithm>
#include <vector>

namespace suture {
namespace {

// Returns, for each instruction up to `last`, whether its value is known never to be negative.
std::vector<bool> FindNonNegative(absl::Span<const Instruction> instructions, int last) {
  std::vector<bool> known;
  const auto is_known = [&](int id) { return known[id]; };
  const auto is_non_negative = [&](const Instruction& x) -> bool {
    if (!IsFloat(x.dtype)) return x.dtype == DType::kBool || IsUnsigned(x.dtype);
    switch (x.op) {
      case Op::kAbs:
      case Op::kExp:
      case Op::kExp2:
      case Op::kHypot:
      case Op::kSqrt: return true;
      case Op::kConstant: return x.constant.as_float() >= 0;
      case Op::kMaximum: return std::ranges::any_of(x.args, is_known);
      case Op::kMul: return x.args[0] == x.args[1] || std::ranges::all_of(x.args, is_known);
      case Op::kAdd:
      case Op::kCast:
      case Op::kDiv:
      case Op::kMinimum:
      case Op::kSelect:
      case Op::kSum: return std::ranges::all_of(x.args, is_known);
      default: return false;
    }
  };
  for (int id = 0; id <= last; ++id) known.push_back(is_non_negative(instructions[id]));
  return known;
}

bool IsFarFromOverflow(absl::Span<const Instruction> instructions, const Instruction& x) {
  if (x.op != Op::kCast) return x.op == Op::kSin || x.op == Op::kCos || x.op == Op::kTanh || x.op == Op::kLog;
  const DType source = instructions[x.args[0]].dtype;
  return !IsFloat(source) || source == DType::kF16 || (x.dtype == DType::kF64 && source != DType::kF64);
}

}  // namespace

bool MayOverflowMidway(absl::Span<const Instruction> instructions, int id) {
  const Instruction& sum = instructions[id];
  return sum.op == Op::kSum && IsFloat(sum.dtype) && !sum.is_strict &&
         !IsFarFromOverflow(instructions, instructions[sum.args[0]]) && !FindNonNegative(instructions, id).back();
}

}  // namespace suture
