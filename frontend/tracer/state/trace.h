// The state of one trace, and the questions that models of Python and of array libraries ask of it.
//
// Every answer that could differ on another call adds the guard that makes it hold. Nothing here runs user code or
// changes a real object.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/reports/breaks.h"
#include "frontend/tracer/exits/exit.h"
#include "frontend/tracer/exits/interrupts.h"
#include "frontend/tracer/state/object.h"
#include "frontend/tracer/state/warning_site.h"

namespace suture {

class GuardRecorder;
struct Selection;

// Thrown to end the region before the current instruction, which the interpreter then performs.
struct Stop {
  enum class Kind : uint8_t {
    kBreak,
    kError,   // The instruction will raise, as it would without suture.
    kSilent,  // A consequence of an earlier break or of a `yield`, such as the next turn of a loop.
  };
  Kind kind;
  Break cause;              // For kError: what to report if it does not raise after all.
  int64_t step = -1;        // An earlier instruction to stop before instead.
  bool is_excused = false;  // The trace has gone on from there to the function's return, and has met no break.
};

// Thrown when the current instruction raises an exception of exactly this type, which traced handlers may catch.
struct Raised {
  PyObject* type;
};

// The same for an exception that the program has made.
struct Thrown {
  Object* exception;
};

// Thrown when the current instruction needs to know what only the graph will. It may then be traced once for each
// answer.
struct Fork {
  Value condition;
  std::optional<Condition> fact;  // The same, if it is about sizes.
  Object* choice = nullptr;       // If it asks whether this is its first alternative.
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
  bool is_compiled = false;  // The function is itself compiled, so a real call of it would have regions too.
  bool is_strict = false;    // The function is itself compiled with `fullgraph`.

  // The outermost loop that has turned, and how large the trace was when it first did.
  struct Loop {
    int first_pc;
    int last_pc;
    int64_t step;
    int64_t effort;
    int64_t nodes;
    int64_t guards;
    int64_t tensor_calls;
    int64_t turns = 0;
  };
  std::optional<Loop> loop;

  // Of a generator's frame.
  Arguments arguments;
  Object* generator = nullptr;
  Operation resumed_by = Operation::kNext;
  Object* handled_on_entry = nullptr;
};

// What is known on the path being traced, besides its objects and the ShapeEnv's assumptions.
struct PathFacts {
  struct Snapshot {
    int exit;
    std::vector<NodeId> kept;
    NodeId taken_at;
    mutable NodeId valid_until;  // No node before this one changes what it describes.
  };
  std::shared_ptr<const Snapshot> snapshot;    // The latest.
  absl::flat_hash_map<Object*, SymInt> sizes;  // Of the NumPy integers whose values have been bound to symbols.
  std::vector<bool> answers;                   // To the forks of the current instruction.

  std::vector<std::shared_ptr<const Selection>> selections;  // Of the masks that have been counted.
};

class Trace {
 public:
  // Without a `generator_maker`, the only side exit is to the region's start.
  Trace(GuardRecorder& recorder, bool inputs_may_alias, std::optional<GeneratorMaker> generator_maker);

  // --- Making objects.
  Object* Constant(PyObject* value);  // Held for good, so never a user's object.
  Object* Constant(const Ref& value) { return Constant(value.get()); }
  Object* None() { return Constant(Py_None); }
  Object* Bool(bool value) { return Constant(value ? Py_True : Py_False); }
  Object* String(std::string_view text) { return Constant(Intern(text)); }
  Object* Int(const SymInt& value);
  Object* Tuple(Objects items);
  Object* List(Objects items) { return New(&PyList_Type, Sequence{std::move(items)}); }
  Object* New(PyTypeObject* type, Object::Payload payload);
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
  // Operands must be pure, or Python numbers. An error is thrown as Raised.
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
  // The same for a tensor.
  ArrayValue* AsTensor(Object* object);
  // Counts as an array operation. Extents must have been through ShapeEnv::SpecializeZeroOrOne.
  Object* NewArray(ArrayValue value);
  // Counts one that makes no array, such as a store.
  void CountArrayOperation();
  // An int, also of a subclass, or a NumPy integer, as a size or index. Nothing for any other type, bool included.
  // One that is too large to compute with breaks.
  std::optional<SymInt> AsSize(Object* object);
  // A number as a value of rank 0. A real one is a constant if it is fixed, else an input of the graph. A bool is
  // kBool, a float kF64, a NumPy scalar has its own dtype, and an int is kI64 and breaks unless it fits.
  Value NumberValue(Object* number);
  // Breaks if `np.errstate` traps floating-point errors. Any operation that could raise one asks first.
  void RequireUntrappedFloatErrors();
  std::vector<WarningSite> warning_sites;
  // This is the latest call that an instruction of the program has made of a function with a model.
  struct ModelledCall {
    int64_t step = -1;
    PyObject* function = nullptr;
    Arguments arguments;
    std::vector<std::string> operations;  // The model has made warning sites for these, in this order.
  } modelled_call;

  // --- What only the graph knows.
  // The Python number that a value of rank 0 converts to, as `.item()` gives it.
  Object* Item(Value value);
  Object* Bool(const Condition& condition);
  // An unbacked symbol with the value of an integer of rank 0, which must be in `range`.
  SymInt BindSize(Value value, Range range, int64_t typical, std::string_view noun = "value");
  Value SizeValue(const SymInt& size) { return builder().Index({}, {{}, size}); }
  Value ConditionValue(const Condition& condition);
  // The truth of a bool of rank 0. Throws Fork until the current path has an answer.
  bool Branch(Value condition);
  // Takes a side exit unless a bool of rank 0 holds. Any ShapeEnv::Expect that must be deferred comes here too. The
  // interpreter repeats the current instruction, so this must come before its writes.
  void Check(Value condition, bool may_wait = false);
  // Adds a `check`, `poll` or `call`, after giving it a side exit. That may go back to an earlier instruction, unless
  // `is_precise`.
  void AddWithExit(Node node, bool is_precise = false);
  // Notes that the graph has done something that must not be repeated, such as a random draw.
  void NoteEffect() {
    has_effects_ = true;
    ++graph_effects;
  }
  bool can_restart() const { return !has_effects_ && !arrays_.has_stored_outside(); }
  // Whether a library call that may let other threads run has been added.
  bool may_yield_gil() const { return may_yield_gil_; }
  // Whether a loop that cannot be left lies inside a `try`, whose handlers Ctrl-C would therefore skip.
  bool may_skip_handlers() const { return may_skip_handlers_; }
  // From now on, such loops end the region, and so do such calls if there are other threads.
  void ProtectWrites() { protects_writes_ = true; }
  bool protects_writes() const { return protects_writes_; }
  // Ends the region for that purpose, or gives up the native loop or branch. `why` must be a literal.
  [[noreturn]] void StopToProtectWrites(const char* why);
  // It is null unless that has given up a native loop.
  const char* why_loop_was_given_up() const { return why_loop_was_given_up_; }
  // Guards the answer.
  bool HasOtherThreads();
  InterruptPlan interrupts{*this};
  // AddExitToThisStep adds a side exit to the start of the current step and gives its number. It gives nothing if the
  // exit would need a value from the graph, or cannot be built.
  std::optional<int> AddExitToThisStep();
  // AddExitWithFrames does the same for an exit that has `others` as its frames, which may be none.
  std::optional<int> AddExitWithFrames(std::vector<TracedFrame> others);
  // This counts the writes to outside arrays, and the random draws.
  int64_t effects() const { return arrays_.outside_writes() + graph_effects; }
  // Whether a custom backend will call the graph, with nothing but its inputs.
  bool stands_alone() const { return !generator_maker_; }

  // --- For the tracer itself.
  // Call this before each instruction.
  void BeginStep();
  // Gives the top frame back what the current instruction has taken from it.
  void UndoStep() { frames.back().slots = slots_before_step_; }
  std::vector<SideExit>& side_exits() { return side_exits_; }
  int64_t restarts_in_loops() const { return restarts_in_loops_; }
  PathFacts path;
  bool is_forked = false;  // Whether other paths are waiting, or the current one is inside a native loop.
  bool is_in_loop = false;
  int64_t branches_on_data = 0;  // This counts the forks of the program's own code, on any path.
  GuardRecorder& recorder() { return recorder_; }
  std::deque<Object>& objects() { return objects_; }
  const Objects& real_objects() const { return real_objects_; }      // Those that can be changed.
  const Objects& outside_arrays() const { return outside_arrays_; }  // By Storage::outside_id.
  int64_t array_operations() const { return array_operations_; }

  std::vector<TracedFrame> frames;
  int64_t step = 0;           // Instructions traced so far.
  Object* handled = nullptr;  // The exception being handled, or None. Null until it is first needed.
  Object* handled_outside = nullptr;
  bool is_resumed = false;  // Whether the region starts after a break or `yield`.

  bool is_strict = false;  // A break would be an error, so the tracer spares no effort to avoid one.
  // The last turn of an open loop will assign these locals, so its other turns need not keep them. Each is given by the
  // index of its frame and its own.
  std::vector<std::pair<size_t, size_t>> left_to_last_turn;

  size_t native_depth = 0;  // Of calls within one instruction.

  struct ClassWrite {
    Object* cls;
    Object* name;
    Object* value;

    bool operator==(const ClassWrite&) const = default;
  };
  std::vector<ClassWrite> class_writes;
  // The trace has called these cached functions of libraries. The count of each one's calls is an int that depends on
  // the path. Counts at the end may belong to functions that an earlier trace has met, and this one has not yet.
  Objects cached_functions;
  Objects cached_call_counts;
  struct Lock {
    Object* object;
    bool is_held = false;
  };
  std::vector<Lock> locks;                                     // All that have been taken.
  absl::flat_hash_map<const Storage*, int64_t> version_bumps;  // How often PyTorch would have counted a write.
  // A call of PyTorch that has computed from a storage, and so will pass it a gradient.
  struct GradientUse {
    NodeId first_node;
    NodeId end_node;
    Objects operands;  // The call has been given these tensors, which lie in the storage.
  };
  absl::flat_hash_map<const Storage*, std::vector<GradientUse>> gradient_uses;  // Of each storage's present contents.
  // These are the results of the operators for which autograd would save each storage's present contents.
  absl::flat_hash_map<const Storage*, std::vector<NodeId>> savers;
  // `ops/torch/autocast.h` explains these.
  struct AutocastCache {
    struct Cast {
      Object* weight;
      Object* casting;
      bool is_conditional = false;  // It was made in a native loop or branch, which a run may skip.
      bool is_dropped = false;      // One path has cleared the cache, but a waiting one may still be in the block.
    };
    std::vector<Cast> own;
    absl::flat_hash_set<const Storage*> fetched;
    absl::flat_hash_set<const Object*> fetched_weights;
    bool is_cleared = false;
    bool has_conditional_entry = false;  // The region would cache a cast that eager may not make.
  } autocast_cache;
  int64_t graph_effects = 0;     // This counts the random draws and the writes to outside tensors.
  bool records_history = false;  // This says whether autograd would have made a node for a computed tensor.
  // This is the latest call of PyTorch in which autograd would have saved a tensor.
  struct Save {
    int64_t step;
    size_t digest;  // It stands for the effects that the trace had had when the call returned.
    int64_t count;  // There have been so many such calls, with this one.
  };
  std::optional<Save> last_save;
  bool saves_under_handler = false;
  // This says whether a `try` or a `with` of the program's lies around the current step.
  bool IsUnderHandler() const;

  // Counts work that grows with the size of an object, in instructions.
  void Charge(int64_t instructions) { charged_ += instructions; }
  int64_t tensor_calls = 0;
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
  Object* NewNumber(PyTypeObject* type, Number number);
  void Resolve(Object* object);
  bool IsValid(const PathFacts::Snapshot& snapshot);
  std::shared_ptr<const PathFacts::Snapshot> TakeSnapshot();
  ArrayValue& AdoptArray(Object* object);
  Array AddOutside(Object* object, DType dtype, Shape shape, Strides strides);

  GuardRecorder& recorder_;
  ArrayBuilder arrays_;
  std::deque<Object> objects_;
  absl::flat_hash_map<Register, Object*> by_register_;
  absl::flat_hash_map<PyObject*, Object*> by_identity_;
  absl::flat_hash_map<PyTypeObject*, Object*> classes_;
  Objects real_objects_;
  Objects outside_arrays_;
  absl::flat_hash_map<Object*, Array> number_inputs_;
  absl::flat_hash_set<std::string> input_names_;
  int64_t array_operations_ = 0;
  int64_t charged_ = 0;
  int nesting_ = 0;
  int nested_tuples_ = 0;

  std::optional<GeneratorMaker> generator_maker_;
  std::vector<SideExit> side_exits_;
  std::vector<Register> side_exit_registers_;  // Shared, since only one exit is taken.
  decltype(TracedFrame::slots) slots_before_step_;
  size_t answers_used_ = 0;
  int64_t restarts_in_loops_ = 0;
  bool has_effects_ = false;
  bool may_yield_gil_ = false;
  bool may_skip_handlers_ = false;
  bool protects_writes_ = false;
  const char* why_loop_was_given_up_ = nullptr;
};

}  // namespace suture
