// What the tracer knows of a Python object.
//
// An object is either real or new. A real one exists before the region runs, or can be computed by its guards: the
// tracer holds the object itself as a hint, and a register says where later calls find theirs. A new one exists only
// as a description, and is built at the region's exit if anything still refers to it.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/guards/register.h"
#include "frontend/interpreter/frame.h"
#include "frontend/python/strided.h"
#include "ir/arrays/array.h"

namespace suture {

struct Object;
using Objects = std::vector<Object*>;

struct Arguments {
  struct Keyword {
    Object* name;  // A fixed str.
    Object* value;
  };
  Objects positional;
  std::vector<Keyword> keywords;

  size_t size() const { return positional.size(); }
  Object* operator[](size_t i) const { return positional[i]; }
  Arguments WithFirst(Object* first) const;
  Arguments WithoutFirst() const;
};

// What a tensor shares with the owner of its storage, besides memory.
enum class Tie : uint8_t { kGradient, kVersion, kNothing };

inline Holder HolderOf(const Storage& storage) { return static_cast<Holder>(storage.holder); }

// An ndarray, a tensor, or a NumPy scalar that the graph computes.
struct ArrayValue {
  Array array;
  bool is_scalar = false;
  bool is_view = false;  // Else it is the whole of its storage, and its owner.
  bool writeable = true;
  std::optional<Tie> tie;    // Of a tensor.
  Object* parent = nullptr;  // The tensor that this view was taken from.

  bool is_tensor() const { return tie.has_value(); }
};

// A Python bool, int, float or complex that the graph computes. An int has its value in Object::size.
struct Number {
  std::optional<Value> value;
  std::optional<Condition> fact;  // What a bool says about sizes.
};

// One of several objects, by the path that the graph has taken. Asking which forks the trace.
struct Choice {
  Value tag;  // An i64: `first_tag` for the first alternative, and so on.
  int first_tag = 0;
  Objects alternatives;  // One may be null, and none is a Choice.
};

// A tuple, list or deque.
struct Sequence {
  Objects items;                      // Only if `complete`.
  bool complete = true;               // Reading the items of a real one guards its length.
  std::vector<Objects> pending;       // Calls that change a real one, to be made at the exit.
  std::optional<int64_t> growth = 0;  // What they add to its length, if that is known without its items.
  Object* maxlen = nullptr;           // Of a new deque that has one.
  int version = 0;                    // Counts the changes that would disturb an iterator of a deque.
};

// A dict. Keys are fixed, or new objects that compare by identity.
struct Mapping {
  struct Entry {
    Object* key;    // Null once the entry has moved to the end.
    Object* value;  // Null if the key is known to be absent.
    bool changed = false;
    bool was_removed = false;  // So it loses the place that it had in the real dict.
  };
  std::vector<Entry> entries;
  Objects deferred;      // Key, value, ...: later writes, whose keys are fixed only if the dict is used again.
  Ref positions;         // A real dict from keys to entries.
  bool complete = true;  // Else a real dict may have more keys, and `entries` is not in its order.
  bool changed = false;
  int version = 0;          // Counts the keys added and removed.
  Object* owner = nullptr;  // The new object whose `__dict__` this is.
};

// Sets are always real: the guards make each new one afresh, and change it as the program would.
struct Set {
  bool is_private = false;       // Made by the guards.
  std::vector<Objects> pending;  // Calls that change an outside set, to be made at the exit.
  Object* copy = nullptr;        // A private copy of an outside set, with the first `applied` of those made.
  size_t applied = 0;
  int version = 0;  // Counts the calls that may have changed it.
};

struct Cell {
  Object* contents = nullptr;
  bool complete = true;
  bool changed = false;
};

// A new function.
struct Function {
  Object* code;
  Object* enclosing;                               // A real function with the same globals.
  std::vector<std::pair<Object*, Object*>> parts;  // Such as `__defaults__` and `__closure__`, by name.
};

// A Python function or a builtin type's method, with its first argument.
struct Method {
  Object* function;
  Object* self;
};

// A new object that is built again by a call, and does not change: a slice, a dict view, a `super`.
struct Recipe {
  Object* callee;
  Objects args;
};

// A position in a sequence, string, range, array or dict.
struct Iterator {
  enum class Yields : uint8_t { kItems, kKeys, kValues, kPairs };
  Object* source;
  Yields yields = Yields::kItems;
  Object* index = nullptr;      // An int.
  Object* container = nullptr;  // The dict or set that must not change meanwhile.
  int version = 0;
  bool exhausted = false;
};

struct Generator {
  enum class State : uint8_t { kCreated, kSuspended, kRunning, kFinished };
  State state = State::kCreated;
  Frame<Object*> frame;
  Arguments arguments;        // Of the call that made it.
  bool is_decorated = false;  // Its function is the one being compiled.
};

// A builtin iterator or callable, played by a generator or function of the prelude.
struct Disguise {
  Object* actor;
};

// Known only to the degree that tracing needs: a traceback, or the arguments of an exception raised by a builtin.
struct Opaque {};

struct Object {
  Ref hint;  // Null for a slot that is null, and for a new object other than a Number, whose hint means nothing.
  Register reg = kNoRegister;
  bool is_new = false;
  bool is_fixed = false;         // Every call has this very object, or if it is pure an equal one.
  bool is_derived = false;       // Computed from values that change, so not worth fixing.
  bool may_be_null = false;      // Until it is guarded.
  PyTypeObject* type = nullptr;  // Once it is guarded.
  Object* cls = nullptr;         // The same, as an object.
  std::optional<SymInt> size;    // Of an int that is not fixed.

  using Payload = std::variant<std::monostate, ArrayValue, Number, Choice, Sequence, Mapping, Set, Cell, Function,
                               Method, Recipe, Iterator, Generator, Disguise, Opaque>;
  Payload payload;

  // Of an instance.
  struct Slot {
    Object* descriptor;
    Object* value;  // Null if deleted.
  };
  Object* attributes = nullptr;
  std::vector<Slot> slots;  // Those that have been written.
  bool slots_were_read = false;
  std::optional<Recipe> allocator;  // The call that makes a new one, empty.

  // The step that made it. If only CPython can build it and it outlives the region, the region ends before that step.
  int64_t origin = -1;
  bool only_cpython_can_build = false;

  // What `id` gives for a new object: a negative int, which may be compared for equality or be a key, and no more.
  Object* id = nullptr;
  bool is_stand_in_id() const { return only_cpython_can_build && !is_new; }

  bool is_constant() const { return reg < 0 && reg != kNoRegister; }

  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(&payload);
  }
  // Whether only the graph knows its value.
  bool is_data() const {
    return std::holds_alternative<ArrayValue>(payload) || std::holds_alternative<Number>(payload);
  }
};

}  // namespace suture
