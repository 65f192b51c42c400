// Defines the tracer's abstract value: what it knows of one Python object.
//
// An object is either *real* or *new*. A real one exists before the region runs, or can be computed by its guards. The
// tracer holds the current call's object as a *hint*, and a register of the GuardProgram holds that of each later call.
// A new one is a virtual object: it is only described, and the exit materializes it if it is still reachable.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/guards/register.h"
#include "frontend/interpreter/frame.h"
#include "frontend/python/strided.h"
#include "ir/arrays/array.h"

namespace suture {

class PackedContainer;
struct Object;
using Objects = std::vector<Object*>;

struct Arguments {
  struct Keyword {
    Object* name;  // The name is a fixed str.
    Object* value;
  };
  Objects positional;
  std::vector<Keyword> keywords;

  size_t size() const { return positional.size(); }
  Object* operator[](size_t i) const { return positional[i]; }
  Arguments WithFirst(Object* first) const;
  Arguments WithoutFirst() const;
};

// Says what a tensor shares with the owner of its storage besides memory: autograd history and the version counter,
// only the counter, or neither.
enum class Sharing : uint8_t { kHistory, kVersion, kNothing };

inline ArrayKind ArrayKindOf(const Storage& storage) { return static_cast<ArrayKind>(storage.array_kind); }

// An ArrayValue is an ndarray, a tensor, or a NumPy scalar that the graph computes.
struct ArrayValue {
  Array array;
  bool is_scalar = false;
  bool is_view = false;  // An array that is no view owns its storage and covers all of it.
  bool writeable = true;
  std::optional<Sharing> sharing;  // Only a tensor has this.
  Object* parent = nullptr;        // This view was taken from that tensor.

  bool is_tensor() const { return sharing.has_value(); }
};

// A Handle is a tensor, stream or other object that the graph only passes between operators: see handles.h.
struct Handle {
  Register reg;  // The object is here while the region runs.
  Ref traits;    // This gives a tensor's dtype and device. Equal traits are one object, and only a tensor has any.
  Shape shape;
  Strides strides;  // Those of a new tensor are only a forecast.
  Ref memory;       // Tensors that may alias share this, once the library has seen them.
  bool has_known_identity = true;
};

// A Number is a Python bool, int, float or complex that the graph computes. An int has its value in Object::size.
struct Number {
  std::optional<Value> value;
  std::optional<Condition> fact;  // A bool that compares sizes also has this symbolic form.
  // An int without a size has its low 64 bits in `value`. If it has more, it is the result of this operation on these
  // operands: see wide_integers.h.
  Operation operation = Operation::kPositive;
  Objects operands;
};

// A Choice is a phi of objects that cannot be merged into one. Any use that needs to know which it is forks the trace.
struct Choice {
  Value tag;  // This i64 is `first_tag` for the first alternative, and counts up from there.
  int first_tag = 0;
  Objects alternatives;  // An alternative may be null, but is never itself a Choice.
};

// A Sequence is a tuple, list or deque.
struct Sequence {
  Objects items;                 // The items are valid only if `complete` is set.
  bool complete = true;          // A real sequence becomes complete when its items are read, which guards its length.
  std::vector<Objects> pending;  // The exit will make these calls, which change a real sequence.
  std::optional<int64_t> growth = 0;  // They add this much to the length, if that is known without the items.
  Object* maxlen = nullptr;           // Only a new deque with a bound has this.
  int version = 0;                    // This counts the changes that would invalidate an iterator of a deque.
};

// A Mapping is a dict. Its keys are fixed, or new objects that compare by identity.
struct Mapping {
  struct Entry {
    Object* key;    // The key is null once the entry has moved to the end.
    Object* value;  // The value is null if the key is known to be absent.
    bool changed = false;
    bool was_removed = false;  // A key that was removed loses its position in the real dict.
  };
  std::vector<Entry> entries;
  // Later writes wait here as key, value pairs, so that their keys are guarded only if the dict is used again.
  Objects deferred;
  Ref positions;         // This Python dict maps each key to its index in `entries`.
  bool complete = true;  // If this is false, the real dict may have more keys, and `entries` is not in its order.
  bool changed = false;
  int version = 0;          // This counts the keys that were added or removed.
  Object* owner = nullptr;  // The dict is the `__dict__` of this new object.
};

// A Set is a set or frozenset. Sets are always real: the guards make each new one afresh, and change it as the program
// would.
struct Set {
  bool is_private = false;       // The guards have made the set, so nothing outside can see it.
  std::vector<Objects> pending;  // The exit will make these calls, which change an outside set.
  Object* copy = nullptr;        // This private copy of an outside set has had the first `applied` of those calls.
  size_t applied = 0;
  int version = 0;  // This counts the calls that may have changed the set.
};

// The items of a Packed list, deque, dict or set are in the graph's memory: see packed_container.h.
struct Packed {
  std::shared_ptr<const PackedContainer> container;
  bool changed = false;  // This is set for a real one, whose state is the same object on all paths.
};

struct Cell {
  Object* contents = nullptr;
  bool complete = true;
  bool changed = false;
};

// A Function is one that the region has defined.
struct Function {
  Object* code;
  Object* enclosing;                               // This real function has the same globals.
  std::vector<std::pair<Object*, Object*>> parts;  // These are attributes such as `__defaults__`, by name.
};

// A Method binds a Python function, or a builtin type's method, to its first argument.
struct Method {
  Object* function;
  Object* self;
};

// A Recipe is an immutable new object that the exit materializes by a call, such as a slice, a dict view or a `super`.
struct Recipe {
  Object* callee;
  Objects args;
  // A *guise* shows data of the graph as a type that the graph lacks, such as a date or a character. The first argument
  // is its *carrier*, a plain array or scalar that nothing else refers to, and the others are fixed.
  bool is_guise = false;
};

// An Iterator is a position in a sequence, string, range, array or dict.
struct Iterator {
  enum class Yields : uint8_t { kItems, kKeys, kValues, kPairs };
  Object* source;
  Yields yields = Yields::kItems;
  Object* index = nullptr;      // The index is an int.
  Object* container = nullptr;  // This dict, set or deque must not change during the iteration.
  int version = 0;
  bool exhausted = false;
  bool is_packed = false;  // The source is a sequence that is packed, or will be.
};

struct Generator {
  enum class State : uint8_t { kCreated, kSuspended, kRunning, kFinished };
  State state = State::kCreated;
  Frame<Object*> frame;
  Arguments arguments;        // The call that made the generator had these arguments.
  bool is_decorated = false;  // Its function is the one being compiled.
};

// An Emulation has the type of a builtin iterator or callable, such as `zip`. A generator or function of the prelude
// implements it.
struct Emulation {
  Object* implementation;
};

// The contents of an Opaque object are not tracked. It is a traceback, or an exception that a builtin has raised.
struct Opaque {};

struct Object {
  // This is the object in the call being traced. It is null for a null slot, and for a new object other than a Number,
  // whose hint means nothing.
  Ref hint;
  Register reg = kNoRegister;
  bool is_new = false;
  bool is_fixed = false;     // The guards ensure that every call has this very object, or an equal one if it is pure.
  bool is_derived = false;   // It is computed from values that change, so its value is not worth a guard.
  bool may_be_null = false;  // No guard has yet tested whether the slot is null.
  PyTypeObject* type = nullptr;  // The type is null until it is guarded.
  Object* cls = nullptr;         // This is `type` as a traced object.
  std::optional<SymInt> size;    // An int that is not fixed may have this symbolic value.

  using Payload = std::variant<std::monostate, ArrayValue, Handle, Number, Choice, Sequence, Mapping, Set, Packed, Cell,
                               Function, Method, Recipe, Iterator, Generator, Emulation, Opaque>;
  Payload payload;

  // A Slot is an attribute of an instance that a descriptor written in C holds, such as one of `__slots__`.
  struct Slot {
    Object* descriptor;
    Object* value;  // The value is null if it has been deleted.
  };
  Object* attributes = nullptr;
  std::vector<Slot> slots;  // Only the slots that have been written are listed.
  bool slots_were_read = false;
  std::optional<Recipe> allocator;  // The exit makes this call to get an empty instance, which it then fills.

  // `origin` is the trace step that made the object. If only CPython can build it and it outlives the region, the
  // region ends before then.
  int64_t origin = -1;
  bool only_cpython_can_build = false;
  size_t birthplace = 0;  // Only a container has one: see packer.h.

  // `id` of a new object returns this negative placeholder, which can only be compared for equality or be a key.
  Object* id = nullptr;
  bool is_placeholder_id() const { return only_cpython_can_build && !is_new; }

  bool is_constant() const { return reg < 0 && reg != kNoRegister; }

  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(&payload);
  }
  // Returns whether only the graph knows the value.
  bool is_data() const {
    return std::holds_alternative<ArrayValue>(payload) || std::holds_alternative<Handle>(payload) ||
           std::holds_alternative<Number>(payload);
  }
};

}  // namespace suture
