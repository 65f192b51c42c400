// Computes with pure objects: None, numbers, strings, ranges, dtypes, builtin types, real NumPy scalars, and tuples and
// slices of those.
//
// Such a computation has no effect. So it is done once if its operands are fixed, and otherwise by the guards.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/bytecode/operation.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

bool IsPureType(PyTypeObject* type);
// Returns the value of an int that sizes can be computed with, if it is fixed or symbolic already.
std::optional<SymInt> KnownSize(const Object* object);

class ConstantFolder {
 public:
  explicit ConstantFolder(Trace& trace) : trace_(trace) {}

  bool IsPure(Object* object);
  // Returns a real counterpart of a pure object, and with `copy_containers` also a copy of a list or dict of pure ones.
  // For anything else it returns null.
  Object* Realize(Object* object, bool copy_containers = false);
  // The operands must be pure, or Python numbers. An error is thrown as Raised.
  Object* Fold(Operation operation, const Objects& operands);
  // Calls a builtin that has no effect and reads nothing but its arguments. It returns null if those are not pure.
  Object* FoldCall(Object* callee, const Arguments& arguments);
  // This does the same for real arguments of any type, which `callee` is known to treat as plain values.
  Object* FoldRealCall(Object* callee, const Arguments& arguments);
  Object* FoldNative(Native native, const Objects& operands, std::string_view text);
  bool IsTrue(Object* pure);
  // Ints and strings are constants until they are seen to change.
  void FixUnlessChanging(Object* object);

 private:
  Object* FoldSizes(Operation operation, const Objects& operands);
  Object* RealizeAll(Operation build, const Objects& parts);

  Trace& trace_;
  // IsPure is this deep in tuples, and has met this many.
  int nesting_ = 0;
  int nested_tuples_ = 0;
};

}  // namespace suture
