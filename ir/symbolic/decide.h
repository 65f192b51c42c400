// Extends ShapeEnv's queries from one comparison of ints to any symbolic value. See shape_env.h for their contracts.
//
// A guard on floats, or one with an `or`, is stored whole in the GuardLog, and is not among ShapeEnv::guards().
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
// Returns the value as a constant, guarded if necessary, or nullopt if it depends on data.
std::optional<SymValue> TrySpecialize(ShapeEnv& shapes, const SymValue& value);

// Returns false and assumes nothing unless `axiom` is a conjunction of comparisons of ints.
bool Assume(ShapeEnv& shapes, const SymBool& axiom);
// Returns everything that is known on the current path, sorted by its text.
std::vector<SymBool> Axioms(const ShapeEnv& shapes);
// Returns `claim` and the weaker comparisons of the same values: `a < b` gives `a <= b` and `a != b`.
std::vector<SymBool> Implications(const SymBool& claim);

}  // namespace suture
