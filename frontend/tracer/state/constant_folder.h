// Folds operations on pure objects.
//
// An object is *pure* if it is None, a number, string, range, dtype, builtin type or real NumPy scalar, or a tuple or
// slice of those. Computing with one has no side effect, so it is done at trace time if all operands are fixed, and
// otherwise by the guards on each call.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/bytecode/operation.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

bool IsPureType(PyTypeObject* type);
// Returns an int's value as a size, if it is already symbolic, or is fixed and small enough. It adds no guard.
std::optional<SymInt> KnownSize(const Object* object);

class ConstantFolder {
 public:
  explicit ConstantFolder(Trace& trace) : trace_(trace) {}

  bool IsPure(Object* object);
  // Returns a real counterpart of a pure object, and with `copy_containers` also a copy of a list or dict of pure ones.
  // For anything else it returns null.
  Object* Realize(Object* object, bool copy_containers = false);
  // Folds an operation whose operands are pure or are Python numbers. An error is thrown as Raised.
  Object* Fold(Operation operation, const Objects& operands);
  // Folds a call of a builtin that has no effect and reads only its arguments. Returns null if those are not pure.
  Object* FoldCall(Object* callee, const Arguments& arguments);
  // Works like FoldCall for real arguments of any type, which `callee` is known to treat as plain values.
  Object* FoldRealCall(Object* callee, const Arguments& arguments);
  Object* FoldNative(Native native, const Objects& operands, std::string_view text);
  bool IsTrue(Object* pure);
  // Guards the value of a bool, type or dtype, and that of an int, string or range until the profile sees it change.
  void FixUnlessChanging(Object* object);

 private:
  Object* FoldSizes(Operation operation, const Objects& operands);
  Object* RealizeAll(Operation build, const Objects& parts);

  Trace& trace_;
  // IsPure limits its recursion by the current depth of tuples and by the number that it has visited.
  int nesting_ = 0;
  int nested_tuples_ = 0;
};

}  // namespace suture
