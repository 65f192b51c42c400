// The questions that ShapeEnv answers of one comparison of ints, for any symbolic value.
//
// A guard on floats, or with an `or`, is kept whole in the environment's log, and is not among ShapeEnv::guards().
#pragma once

#include <optional>
#include <vector>

#include "ir/symbolic/shape_env.h"
#include "ir/symbolic/sym_value.h"

namespace suture {

bool IsBacked(const ShapeEnv& shapes, const SymValue& value);
SymValue Simplify(const ShapeEnv& shapes, const SymValue& value);

std::optional<bool> DecideStatically(const ShapeEnv& shapes, const SymBool& question);
bool Prove(ShapeEnv& shapes, const SymBool& claim);
std::optional<bool> TryDecide(ShapeEnv& shapes, const SymBool& question, bool size_obliviously = false);
bool Expect(ShapeEnv& shapes, const SymBool& claim);
// A constant, or nothing if the value depends on data.
std::optional<SymValue> TrySpecialize(ShapeEnv& shapes, const SymValue& value);

// False, with nothing assumed, unless `axiom` is comparisons of ints joined by `and`.
bool Assume(ShapeEnv& shapes, const SymBool& axiom);
// All that has been learnt on the current path, in a fixed order.
std::vector<SymBool> Axioms(const ShapeEnv& shapes);
// `claim` and the weaker comparisons of the same values: `a < b` gives `a <= b` and `a != b`.
std::vector<SymBool> Implications(const SymBool& claim);

}  // namespace suture
