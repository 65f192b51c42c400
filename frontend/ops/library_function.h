// Runs a `call` node: it wraps the operands as Python objects, calls a library, and stores what the library returns.
//
// A call that raises or warns takes its side exit without any visible effect. The interpreter then repeats the call,
// under the user's frames, warning filters and modes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/guards/guard_program.h"
#include "frontend/ops/handle_call.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

struct LibraryArgument {
  enum class Kind : uint8_t {
    kConstant,       // This is never a user's object, since reports keep graphs alive.
    kRegister,       // The object in register `index` is passed.
    kArray,          // Argument `index` of the node is passed as a read-only ndarray.
    kUnlockedArray,  // It is passed as writeable, since the function only reads but would copy a read-only array.
    kScalar,         // It is passed as a NumPy scalar.
    kNumber,         // It is passed as a Python number.
    kResult,         // Result `index` of the node is passed as an ndarray.
    kTuple,
    kList,
  };
  Kind kind = Kind::kConstant;
  int index = 0;
  Ref constant;
  // If this is not null, it replaces the argument in a dry run, which is a trial call that must have no effect.
  Ref dry_run_argument;
  std::vector<LibraryArgument> items;
};

// A subroutine that draws borrows a part of the generator, which is the argument after the callee. It needs the GIL,
// and also any lock that the generator has. Both fields are offsets in that object.
struct Loan {
  ptrdiff_t state = 0;
  ptrdiff_t lock = 0;  // It is 0 if there is no lock.
};

// Describes one library call. Callee::function points to one of these.
struct LibraryFunction {
  // A result whose size depends on data takes two nodes, between which the graph allocates it.
  enum class Phase : uint8_t {
    kCall,
    kCount,  // The node makes the call and keeps what it returns. Its one result is the extent at `counted`.
    kFetch,  // The node stores what the kCount node kept.
  };
  // A leaf is one item of the return value, after its tuples and lists have been flattened.
  struct Leaf {
    PyTypeObject* type;
    int result = -1;  // This index among the node's results is negative if the graph already has the value.
    int order = 0;    // An array must have these of NumPy's flags of contiguity.
  };
  struct LeafAxis {
    int leaf = 0;
    int axis = 0;
  };

  Phase phase = Phase::kCall;
  // Calls the first argument with the others under the library's ambient modes, as PyObject_Vectorcall would.
  PyObject* (*caller)(PyObject* const* args, size_t count, PyObject* keywords) = nullptr;
  std::vector<LibraryArgument> arguments;
  Ref keywords;  // This tuple names the last arguments, or is null.
  std::vector<Leaf> leaves;
  LeafAxis counted;
  std::vector<Register> outside;  // These registers hold the arguments that exist before the guards run.
  bool needs_registers = false;
  // A function with an effect, such as a random draw, must not warn, and may raise only before the effect. If it can
  // raise later, it `fails_late`, and a dry run comes first.
  bool has_effect = false;
  bool fails_late = false;
  int warning_site = -1;  // Only those of NumPy's functions that may warn have one.
  // If this is not null, calling it returns a callable that undoes the effects of this and all later such functions.
  PyObject* prepare_undo = nullptr;
  std::shared_ptr<const HandleCall> on_handles;  // If this is not null, it takes the place of `caller` and `arguments`.
  Subroutine subroutine;
  Loan loan;  // Only a function with an effect has one.
};

// Such a call counts as an effect, so that nothing repeats it on the side.
std::shared_ptr<const LibraryFunction> FunctionFor(HandleCall call, std::vector<Register> outside = {});

inline const LibraryFunction& FunctionOf(const Callee& callee) {
  return *static_cast<const LibraryFunction*>(callee.function.get());
}

// Returns false if the side exit must be taken. Throws PythonError for an error that is not the library's, such as a
// signal handler's. `registers` is null if the graph is called by itself. `counted` carries the return value from a
// kCount node to its kFetch node, and is private to one run of the graph.
bool RunLibraryCall(const Callee& callee, absl::Span<const ArrayRef> operands, Registers* registers, Ref& counted);

Ref ToPythonNumber(const ArrayRef& number);

// Flattens nested tuples and lists, and visits their items in order.
void ForEachLeaf(PyObject* nested, absl::FunctionRef<void(PyObject*)> visit);

// Returns an ndarray that aliases the memory of `array`, and must not outlive it. If `array.data` is null, it allocates
// a new ndarray of that layout.
Ref ToNdarray(const ArrayRef& array);

}  // namespace suture
