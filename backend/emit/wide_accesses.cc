#include "backend/emit/wide_accesses.h"

#include <algorithm>
#include <vector>

namespace suture {
namespace {

constexpr int kMostPieces = 8;

struct LoadedPiece {
  int64_t shift;
  int load;
};

// Returns false unless the instruction is an `or` of widened and shifted loads.
bool CollectPieces(const LoopNest& nest, int id, int depth, std::vector<LoadedPiece>& pieces) {
  const Instruction* term = &nest.instructions[id];
  if (term->op == Op::kOr) {
    return depth < kMostPieces &&
           std::ranges::all_of(term->args, [&](int arg) { return CollectPieces(nest, arg, depth + 1, pieces); });
  }
  int64_t shift = 0;
  if (term->op == Op::kShiftLeft && nest.instructions[term->args[1]].op == Op::kConstant) {
    shift = nest.instructions[term->args[1]].constant.as_int();
    term = &nest.instructions[term->args[0]];
  }
  if (term->op != Op::kCast) return false;
  const Instruction& load = nest.instructions[term->args[0]];
  pieces.push_back({shift, term->args[0]});
  return load.op == Op::kLoad && IsUnsigned(load.dtype) && pieces.size() <= kMostPieces;
}

}  // namespace

std::optional<int> FindWideLoad(const LoopNest& nest, int id) {
  const Instruction& whole = nest.instructions[id];
  std::vector<LoadedPiece> pieces;
  if (whole.op != Op::kOr || !IsInteger(whole.dtype) || !CollectPieces(nest, id, 0, pieces)) return std::nullopt;
  std::ranges::sort(pieces, {}, &LoadedPiece::shift);
  const Instruction& lowest = nest.instructions[pieces[0].load];
  const int64_t bytes = ByteSize(lowest.dtype);
  if (std::ssize(pieces) * bytes != ByteSize(whole.dtype)) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(pieces); ++i) {
    const Instruction& load = nest.instructions[pieces[i].load];
    if (pieces[i].shift != 8 * bytes * i || load.memory != lowest.memory || load.dtype != lowest.dtype ||
        load.index != Affine{lowest.index.strides, lowest.index.offset + i})
      return std::nullopt;
  }
  // The wide load takes the place of the `or`, so memory and the loop's indices must still be what the pieces saw.
  const int earliest = std::ranges::min(pieces, {}, &LoadedPiece::load).load;
  const auto starts_between = [&](const LoopNest::InstructionBlock& block) {
    return block.begin > earliest && block.begin <= id;
  };
  if (std::ranges::any_of(nest.blocks, starts_between) ||
      std::any_of(&nest.instructions[earliest], &whole, [](const Instruction& i) { return i.op == Op::kStore; }))
    return std::nullopt;
  return pieces[0].load;
}

std::optional<int> FindWideStore(const LoopNest& nest, int id) {
  const Instruction& store = nest.instructions[id];
  const Instruction& piece = nest.instructions[store.args[0]];
  if (nest.vector_axis < 0 || piece.op != Op::kCast || !IsUnsigned(piece.dtype)) return std::nullopt;
  const Instruction& shift = nest.instructions[piece.args[0]];
  if (shift.op != Op::kShiftRight || nest.instructions[shift.args[1]].op != Op::kCast) return std::nullopt;
  const Instruction& distance = nest.instructions[nest.instructions[shift.args[1]].args[0]];
  if (distance.op != Op::kIndex) return std::nullopt;
  Affine expected{Strides(distance.index.rank()), 0};
  expected.strides[nest.vector_axis] = 8 * ByteSize(piece.dtype);
  const bool is_whole = distance.index == expected && store.index.strides[nest.vector_axis] == 1 &&
                        nest.extents[nest.vector_axis] * ByteSize(piece.dtype) == ByteSize(shift.dtype);
  return is_whole ? std::optional(shift.args[0]) : std::nullopt;
}

}  // namespace suture
