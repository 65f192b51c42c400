// The state of one trace, and the questions that models of Python and of array libraries ask of it.
//
// Every answer that could differ on another call adds the guard that makes it hold. Nothing here runs user code or
// changes a real object.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/breaks.h"
#include "frontend/tracer/object.h"

namespace suture {

class Recorder;

// Thrown to end the region before the current instruction, which the interpreter then performs.
struct Stop {
  enum class Kind : uint8_t {
    kBreak,
    kError,   // The instruction will raise, as it would without suture.
    kSilent,  // A consequence of an earlier break or of a `yield`, such as the next turn of a loop.
  };
  Kind kind;
  Break cause;        // For kError: what to report if it does not raise after all.
  int64_t step = -1;  // An earlier instruction to stop before instead.
};

// Thrown when the current instruction raises an exception of exactly this type, which traced handlers may catch.
struct Raised {
  PyObject* type;
};

// The same for an exception that the program has made.
struct Thrown {
  Object* exception;
};

[[noreturn]] void StopSilently();
[[noreturn]] void BreakGraph(BreakKind kind, const std::string& first = "", const std::string& second = "");
// The program is at fault, and the real operation will say how. `what` names the operation.
[[noreturn]] void Fail(const std::string& what);

inline constexpr size_t kDeepestInlining = 128;

// A frame, with how the trace came to it.
struct TracedFrame : Frame<Object*> {
  int64_t call_step = -1;  // The step that pushed it; -1 if the region starts inside it.
  int first_pc = -1;       // In that case, where.
  int64_t array_operations_before = 0;
  bool is_strict = false;  // Of a function that is itself compiled with `fullgraph`.

  // The outermost loop that has turned, and how large the trace was when it first did.
  struct Loop {
    int first_pc;
    int last_pc;
    int64_t step;
    int64_t effort;
    int64_t nodes;
    int64_t guards;
  };
  std::optional<Loop> loop;

  // Of a generator's frame.
  Arguments arguments;
  Object* generator = nullptr;
  Operation resumed_by = Operation::kNext;
  Object* handled_on_entry = nullptr;
};

class Trace {
 public:
  Trace(Recorder& recorder, bool inputs_may_alias);

  // --- Making objects.
  Object* Constant(PyObject* value);  // Held for good, so never a user's object.
  Object* Constant(const Ref& value) { return Constant(value.get()); }
  Object* None() { return Constant(Py_None); }
  Object* Bool(bool value) { return Constant(value ? Py_True : Py_False); }
  Object* String(std::string_view text) { return Constant(Intern(text)); }
  Object* Int(const SymInt& value);
  Object* Tuple(Objects items);
  Object* List(Objects items) { return New(&PyList_Type, Sequence{std::move(items)}); }
  Object* New(PyTypeObject* type, decltype(Object::payload) payload);
  Object* Root(int index, bool may_be_null);
  // Notes that only CPython can build a new object as it now is.
  Object* MarkUnbuildable(Object* object) const;

  // --- Asking about any object.
  bool IsNull(Object* object);
  PyTypeObject* TypeOf(Object* object);
  Object* ClassOf(Object* object);
  bool IsNone(Object* object) { return TypeOf(object) == Py_TYPE(Py_None); }
  bool Is(Object* a, Object* b);
  // Guards the value of a pure object, or the identity of another real one. Anything else breaks.
  PyObject* Fix(Object* object);
  // Where it comes from, in the user's terms.
  std::string NameOf(Object* object) const;

  // --- Pure objects: None, numbers, strings, ranges, dtypes, builtin types, real NumPy scalars, and tuples and slices
  // of those. Computing with them has no effect, so the guards do it, and fixed ones are folded.
  bool IsPure(Object* object);
  // A real counterpart of a pure object. With `copy_containers`, also a copy of a list, dict or set of pure ones.
  // Null for anything else.
  Object* Realize(Object* object, bool copy_containers = false);
  // Operands must be pure. An error is thrown as Raised.
  Object* Fold(Operation operation, const Objects& operands);
  // Calls a builtin that has no effect and reads nothing but its arguments. Null if they cannot be realized.
  Object* FoldCall(Object* callee, const Arguments& arguments);
  // The same for real arguments of any type, which `callee` is known to treat as plain values.
  Object* FoldRealCall(Object* callee, const Arguments& arguments);
  bool IsTrue(Object* pure);
  // Ints and strings are constants until they are seen to change.
  void FixUnlessChanging(Object* object);

  // --- Reading outside state: `native` on real operands, again on every call. An error is thrown as Raised. `text`
  // names the result, as in operations.def.
  Object* Read(Native native, const Objects& operands, std::string_view text);
  // For a `native` that may give null without an error.
  Object* ReadOptional(Native native, const Objects& operands, std::string_view text);
  // The same for a `native` that makes or changes a private object, and so must run each time it is asked for.
  Object* Perform(Native native, const Objects& operands, std::string_view text);
  Register RegisterOf(Object* real);

  // --- Arrays.
  ShapeEnv& shapes();
  ArrayBuilder& arrays() { return arrays_; }
  Builder& builder() { return arrays_.builder(); }
  // Null unless it is exactly an ndarray, or a NumPy scalar that the graph computes. An ndarray that cannot be compiled
  // breaks.
  ArrayValue* AsArray(Object* object);
  // Counts as an array operation. Extents must have been through ShapeEnv::SpecializeZeroOrOne.
  Object* NewArray(ArrayValue value);
  // Counts one that makes no array, such as a store.
  void CountArrayOperation() { ++array_operations_; }
  // An int, also of a subclass, or a real NumPy integer, as a size or index. Nothing for any other type, bool included.
  // One that is too large to compute with breaks.
  std::optional<SymInt> AsSize(Object* object);
  // A real number as a value of rank 0: a constant if it is fixed, else an input of the graph. A bool is kBool, a
  // float kF64, a NumPy scalar has its own dtype, and an int is kI64 and breaks unless it fits.
  Value NumberValue(Object* number);
  // Breaks if `np.errstate` traps floating-point errors. Any operation that could raise one asks first.
  void RequireUntrappedFloatErrors();

  // --- For the tracer itself.
  Recorder& recorder() { return recorder_; }
  std::deque<Object>& objects() { return objects_; }
  const Objects& outside_arrays() const { return outside_arrays_; }  // By Storage::outside_id.
  int64_t array_operations() const { return array_operations_; }

  std::vector<TracedFrame> frames;
  int64_t step = 0;           // Instructions traced so far.
  Object* handled = nullptr;  // The exception being handled, or None. Null until it is first needed.
  Object* handled_outside = nullptr;
  bool is_resumed = false;  // Whether the region starts after a break or `yield`.

  bool is_strict = false;  // Whether a break would be an error, so that nothing is too dear to trace.

  size_t native_depth = 0;  // Of calls within one instruction.

  struct ClassWrite {
    Object* cls;
    Object* name;
    Object* value;
  };
  std::vector<ClassWrite> class_writes;

  // Counts work that grows with the size of an object, in instructions.
  void Charge(int64_t instructions) { charged_ += instructions; }
  int64_t effort() const { return step + charged_; }

  // The step that an instruction of the user's began with: the prelude is not worth stopping in.
  int64_t UserStep() const;

 private:
  Object* Adopt(Ref hint, Register reg);
  Ref Evaluate(Native native, const Objects& operands, bool is_guarded);
  Object* Record(Native native, const Objects& operands, std::string_view text, bool repeatable);
  Object* FoldNative(Native native, const Objects& operands, std::string_view text);
  Object* FoldSizes(Operation operation, const Objects& operands);
  Object* RealizeAll(Operation build, const Objects& parts);
  Array AddOutside(Object* object, DType dtype, Shape shape, Strides strides);

  Recorder& recorder_;
  ArrayBuilder arrays_;
  std::deque<Object> objects_;
  absl::flat_hash_map<Register, Object*> by_register_;
  absl::flat_hash_map<PyObject*, Object*> by_identity_;
  Objects outside_arrays_;
  absl::flat_hash_map<Object*, Array> number_inputs_;
  absl::flat_hash_set<std::string> input_names_;
  int64_t array_operations_ = 0;
  int64_t charged_ = 0;
  int nesting_ = 0;
};

}  // namespace suture
