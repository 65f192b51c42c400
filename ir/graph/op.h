// Defines the enum of primitives and their traits, both generated from ops.def.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/graph/dtype.h"

namespace suture {

enum class Op : uint8_t {
#define SUTURE_OP(id, ...) id,
#include "ir/graph/ops.def"
#undef SUTURE_OP
};

enum class OpKind : uint8_t {
  kStorage,
  kAccess,
  kGather,
  kEffect,
  kControl,
  kGenerator,
  kPointwise,
  kMath,
  kReduction,
  kScan,
  kMarker,
  kProduct
};
enum class OperandTypes : uint8_t {
  kAny,
  kBools,
  kBits,
  kIntegers,
  kReals,
  kNumbers,
  kFloats,
  kInexact,
  kParts,
  kComplex
};
enum class ResultType : uint8_t { kSame, kBool, kPart, kComplex, kDeclared };

struct OpInfo {
  std::string_view name;
  int arity;
  OpKind kind;
  OperandTypes operands;
  ResultType result;
  int cost;
};

inline constexpr OpInfo kOps[] = {
#define SUTURE_OP(id, text, arity, kind, operands, result, cost) \
  {text, arity, OpKind::kind, OperandTypes::operands, ResultType::result, cost},
#include "ir/graph/ops.def"
#undef SUTURE_OP
};

constexpr const OpInfo& Info(Op op) { return kOps[static_cast<int>(op)]; }
constexpr bool IsElementwise(Op op) { return Info(op).kind == OpKind::kPointwise || Info(op).kind == OpKind::kMath; }
constexpr bool IsReduction(Op op) { return Info(op).kind == OpKind::kReduction; }
constexpr bool IsScan(Op op) { return Info(op).kind == OpKind::kScan; }
constexpr bool HasAxes(Op op) { return IsReduction(op) || IsScan(op); }
constexpr bool IsMarker(Op op) { return Info(op).kind == OpKind::kMarker; }
constexpr bool IsProduct(Op op) { return Info(op).kind == OpKind::kProduct; }
constexpr bool IsAttention(Op op) { return op == Op::kAttention || op == Op::kCausalAttention; }
constexpr bool IsStorage(Op op) { return Info(op).kind == OpKind::kStorage; }
constexpr bool IsControl(Op op) { return Info(op).kind == OpKind::kControl; }
// An effect is a node without a result.
constexpr bool IsEffect(Op op) { return Info(op).kind == OpKind::kEffect || IsControl(op); }
constexpr bool IsLabel(Op op) { return op == Op::kLabel || op == Op::kLoop; }
constexpr bool IsJump(Op op) { return op == Op::kJump || op == Op::kJumpUnless; }
constexpr bool MayExit(Op op) { return op == Op::kCheck || op == Op::kPoll || op == Op::kCall; }

std::optional<Op> OpNamed(std::string_view name);
bool Accepts(Op op, DType dtype);
// Returns whether a graph may contain such a node, or the builder must expand it. Narrow floats are only moved,
// selected and cast. Complex numbers are only moved, split, joined, and reduced by `prod`, which cannot be expressed by
// real reductions.
bool IsPrimitive(Op op, DType operand, DType result);

// Combiner returns the binary op that a reduction or scan applies, and Identity the value that it starts from.
Op Combiner(Op reduction);
Scalar Identity(Op reduction, DType dtype);

}  // namespace suture
