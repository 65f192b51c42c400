// A JoinVariable is the tracer's phi. It merges what one place (see path.h) holds on the paths that meet at the end of
// a branch or at the header of a loop.
//
// Numbers of one type, and unaliased arrays and containers of one layout, are passed through memory. Objects that
// cannot be merged that way become the alternatives of a Choice. So a join variable must first admit all its incoming
// objects, is then assigned on each edge, and is read after the join.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "frontend/tracer/flow/path.h"
#include "frontend/tracer/packed/packed_container.h"

namespace suture {

// An Edge is the parallel copy on one incoming edge of a join: all sources are read before any target is written.
class Edge {
 public:
  // If one variable is set several times, it gets the last value whose `when` is absent or holds.
  void Set(Value variable, Value value, const std::optional<Value>& when);
  // Zeroes a size whose memory is given away, unless the variable is also set.
  void Clear(Value variable) { cleared_.push_back(variable); }
  void Move(Storage& target, Storage& source) { moves_.emplace_back(&target, &source); }
  // The operands are allocs, of which one is growable.
  void Swap(Value target, Value source) { swaps_.emplace_back(target, source); }
  void Pass(const Handles::Copy& copy) { handles_.push_back(copy); }
  void Emit(Trace& trace);

 private:
  std::vector<std::pair<Value, Value>> values_;
  std::vector<Value> cleared_;
  std::vector<std::pair<Storage*, Storage*>> moves_;
  std::vector<std::pair<Value, Value>> swaps_;
  std::vector<Handles::Copy> handles_;
};

// Incoming names the path that an object comes from, which must be the trace's current one.
struct Incoming {
  Trace& trace;
  const Path& path;
  // At a loop's header, these give the path that enters the loop and the number of symbols at that point.
  const Path* entry = nullptr;
  int symbols_at_entry = 0;
};

class JoinVariable {
 public:
  enum class Fit : uint8_t {
    kFits,
    kWidened,  // The variable has become more general, so what was traced with it assumed too much.
    kNewKind,
    kNever,  // The object cannot be carried round a loop. A branch never gives this.
  };

  // Widens the variable to cover `object`. `place_count` counts the places that the variable serves, and is 0 for a
  // part of an object that has other aliases.
  Fit Admit(const Incoming& source, Object* object, int place_count = 1);
  // Widens the variable as far as `earlier`, which served the same place when the loop was last traced.
  void WidenTo(const JoinVariable& earlier);
  void set_typical(int64_t typical) { typical_ = typical; }

  void Assign(const Incoming& source, Object* object, Edge& edge, int place_count);
  Object* Read(Trace& trace);

 private:
  struct Kind {
    enum class Form : uint8_t {
      kObject,
      kInteger,
      kScalar,
      kHandle,
      kWindow,  // A view of an array that stays where it is has one part, its offset.
      kArray,   // An array is passed together with its memory.
      kPacked,
      kContainer,  // The parts of a tuple, list or dict are its items.
      kGuise,      // Its one part is its carrier.
    };
    Form form;
    const void* identity;  // This is the object of a kObject, the storage of a kWindow, the traits of a kHandle, and
                           // otherwise the type.
    DType dtype = DType::kBool;
    std::vector<Shape> layout;  // This describes an array and its storage, or gives a container's length.
    Objects keys;
    std::optional<Packing> packing;
    bool may_resize = false;  // The layout then leaves out an array's sizes: see Alternative::sizes.

    bool operator==(const Kind&) const = default;
  };
  struct Alternative {
    Kind kind;
    // This is set if only one object of the kind has been admitted, and it needs no memory.
    std::optional<Object*> only;
    std::optional<Value> variable;
    Storage* storage = nullptr;
    Register handle = kNoRegister;
    Object* first = nullptr;  // This is the first object of the kind that was admitted.
    std::vector<JoinVariable> parts;
    // In a loop, these are the sizes of an array. Each is unknown if it varies, and then passes through a variable. A
    // storage whose shape varies is handed over by way of growable memory, the *holder*.
    std::vector<std::optional<SymInt>> sizes;
    std::vector<std::optional<Value>> size_variables;
    std::optional<Value> holder;
    std::shared_ptr<const PackedContainer> packed;
    size_t birthplace = 0;
    // An integer has these constant and symbolic bounds.
    Range range;
    std::optional<SymInt> low;
    std::optional<SymInt> high;
  };

  static Kind KindOf(const Incoming& source, Object* object, int place_count);
  static Objects PartsOf(Trace& trace, const Kind& kind, Object* object);
  Fit AdmitInteger(const Incoming& source, Alternative& alternative, const SymInt& value, bool is_first);
  static Fit AdmitSizes(const Incoming& source, Alternative& alternative, const ArrayValue& value, bool is_first);
  void ClearSizes(Trace& trace, Edge& edge);
  void Assign(const Incoming& source, Object* object, Edge& edge, int place_count, const std::optional<Value>& when);
  static void AssignArray(const Incoming& source, Alternative& alternative, const ArrayValue& value, Edge& edge,
                          const std::optional<Value>& when);
  static void AssignPacked(Alternative& alternative, const Packed& value, Edge& edge, const std::optional<Value>& when);
  Object* Read(Trace& trace, Alternative& alternative) const;
  static Object* ReadArray(Trace& trace, Alternative& alternative, const Objects& parts);

  std::vector<Alternative> alternatives_;
  std::optional<Value> tag_;
  std::optional<int64_t> typical_;
};

// Returns whether the two are the same object or the same symbolic int, and so need no join variable.
bool IsSame(const Object* a, const Object* b);

}  // namespace suture
