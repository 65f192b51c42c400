// Takes what one place holds on several paths to where they join: the end of a branch, or the header of a loop.
//
// Numbers of one type, and unshared arrays and containers of one layout, go through memory. Objects that cannot be told
// apart that way become the alternatives of a Choice. So a join variable first admits all its objects, is then assigned
// on each edge, and is read after the join.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "frontend/tracer/flow/path.h"

namespace suture {

// What happens on the way from one path to a join. All its sources are read before any target is written.
class Edge {
 public:
  // Of several values for one variable, the last whose `when` holds.
  void Set(Value variable, Value value, const std::optional<Value>& when);
  void Move(Storage& target, Storage& source) { moves_.emplace_back(&target, &source); }
  void Emit(ArrayBuilder& arrays);

 private:
  std::vector<std::pair<Value, Value>> values_;
  std::vector<std::pair<Storage*, Storage*>> moves_;
};

// The path that an object comes from, which must be the trace's current one.
struct Source {
  Trace& trace;
  const Path& path;
  // If it leads to the header of a loop: the path that enters the loop, and how many symbols there were then.
  const Path* entry = nullptr;
  int symbols_at_entry = 0;
};

class JoinVariable {
 public:
  enum class Fit : uint8_t {
    kFits,
    kWidened,  // What has been traced with its contents assumed too much.
    kNewKind,
    kNever,  // Only for a loop.
  };

  // `holders` counts the places that this join variable serves. It is 0 for part of an object that others can reach.
  Fit Admit(const Source& source, Object* object, int holders = 1);
  // Assumes no more than a join variable for the same place has had to, when its loop was traced before.
  void Imitate(const JoinVariable& earlier);
  void set_typical(int64_t typical) { typical_ = typical; }

  void Assign(const Source& source, Object* object, Edge& edge, int holders = 1,
              const std::optional<Value>& when = std::nullopt);
  Object* Read(Trace& trace);

 private:
  struct Kind {
    enum class Form : uint8_t {
      kObject,
      kInteger,
      kScalar,
      kWindow,     // A view of an outside array. Its one part is its offset.
      kArray,      // With its memory.
      kContainer,  // A tuple, list or dict. Its parts are its items.
    };
    Form form;
    const void* identity;  // The object of a kObject, the storage of a kWindow, else the type.
    DType dtype = DType::kBool;
    std::vector<Shape> layout;  // Of an array and its storage. For a container, its length.
    Objects keys;

    bool operator==(const Kind&) const = default;
  };
  struct Alternative {
    Kind kind;
    std::optional<Object*> only;  // If no other object of its kind has been admitted, and it needs no memory.
    std::optional<Value> variable;
    Storage* storage = nullptr;
    Object* model = nullptr;  // The first of its kind.
    std::vector<JoinVariable> parts;
    // What is known of an integer.
    Range range;
    std::optional<SymInt> low;
    std::optional<SymInt> high;
  };

  static Kind KindOf(const Source& source, Object* object, bool is_unshared);
  static Objects PartsOf(Trace& trace, const Kind& kind, Object* object);
  Fit AdmitInteger(const Source& source, Alternative& alternative, const SymInt& value, bool is_first);
  Object* Read(Trace& trace, Alternative& alternative) const;

  std::vector<Alternative> alternatives_;
  std::optional<Value> tag_;
  std::optional<int64_t> typical_;
};

// Whether a place needs no join variable for these two.
bool IsSame(const Object* a, const Object* b);

}  // namespace suture
