// What a `call` node runs: it makes Python objects of the operands, calls a library, and stores what that returns.
//
// A call that raises or warns takes its side exit, having shown and changed nothing. The interpreter then makes it
// again, under the user's frames, warning filters and modes.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/guards/guard_program.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

struct LibraryArgument {
  enum class Kind : uint8_t {
    kConstant,       // Never a user's object, since reports keep graphs.
    kRegister,       // The object in register `index`.
    kArray,          // Argument `index` of the node, as a read-only ndarray.
    kUnlockedArray,  // The same for a function that writes to none, but would copy one that is read-only.
    kScalar,         // Likewise as a NumPy scalar,
    kNumber,         // or as a Python number.
    kResult,         // Result `index` of the node, as an ndarray.
    kTuple,
    kList,
  };
  Kind kind = Kind::kConstant;
  int index = 0;
  Ref constant;
  Ref dry_run_argument;  // If not null, it takes this one's place in a dry run, which must have no effect.
  std::vector<LibraryArgument> items;
};

// The type of Callee::function.
struct LibraryFunction {
  // A result whose size depends on data takes two nodes, between which the graph allocates it.
  enum class Phase : uint8_t {
    kCall,
    kCount,  // Makes the call, and keeps what it returns. The one result is the extent at `counted`.
    kFetch,  // Stores what was kept.
  };
  // What the call returns, with its tuples and lists flattened.
  struct Leaf {
    PyTypeObject* type;
    int result = -1;  // Negative if the graph has it already.
  };
  struct Place {
    int leaf = 0;
    int axis = 0;
  };

  Phase phase = Phase::kCall;
  // Calls the first argument with the others under the library's ambient modes, as PyObject_Vectorcall would.
  PyObject* (*caller)(PyObject* const* args, size_t count, PyObject* keywords) = nullptr;
  std::vector<LibraryArgument> arguments;
  Ref keywords;  // The names of the last arguments, or null.
  std::vector<Leaf> leaves;
  Place counted;
  std::vector<Register> outside;  // Of the arguments that exist before the region's guards run.
  bool needs_registers = false;
  // Such as a random draw. The library must not warn, and may raise only before the effect, unless it `fails_late`: a
  // dry run then comes first.
  bool has_effect = false;
  bool fails_late = false;
  int warning_site = -1;  // Only NumPy's functions have one.
  // If not null, calling it gives a callable that undoes the effects of this and all later such functions.
  PyObject* checkpoint = nullptr;
};

inline const LibraryFunction& FunctionOf(const Callee& callee) {
  return *static_cast<const LibraryFunction*>(callee.function.get());
}

// False to take the side exit. Throws PythonError for an error that is not the library's, such as a signal handler's.
// `registers` is null if the graph is called by itself, and `counted` is private to one run of it.
bool RunLibraryCall(const Callee& callee, absl::Span<const ArrayRef> operands, const Registers* registers,
                    Ref& counted);

// Visits what is neither a tuple nor a list, in order.
void ForEachLeaf(PyObject* nested, absl::FunctionRef<void(PyObject*)> visit);

// An ndarray on the memory of `array`, which it must not outlive; or if that is null, a new one of its layout.
Ref ToNdarray(const ArrayRef& array);

}  // namespace suture
