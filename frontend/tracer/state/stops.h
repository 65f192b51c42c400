// The exceptions with which the current instruction leaves the straight line of a trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "frontend/reports/breaks.h"
#include "frontend/tracer/state/object.h"

namespace suture {

// This is thrown to end the region before the current instruction, which the interpreter then performs.
struct Stop {
  enum class Kind : uint8_t {
    kBreak,
    kError,   // The instruction will raise, as it would without suture.
    kSilent,  // It follows from an earlier break or a `yield`, as the next turn of a loop does.
  };
  Kind kind;
  Break cause;              // For kError, this is reported if the instruction does not raise after all.
  int64_t step = -1;        // If set, the region ends before this earlier instruction instead.
  bool is_excused = false;  // The trace has gone on from there to the function's return, and has met no break.
};

// This is thrown when the current instruction raises an exception of exactly this type, which traced handlers may
// catch.
struct Raised {
  PyObject* type;
};

// This is thrown when the current instruction raises an exception object that the program has made.
struct Thrown {
  Object* exception;
};

// This is thrown when the current instruction needs to know what only the graph will. It may then be traced once for
// each answer.
struct Fork {
  Value condition;
  std::optional<Condition> fact;  // A condition on sizes is also given in this form.
  Object* choice = nullptr;       // If set, the question is whether this object is its first alternative.
};

[[noreturn]] void StopSilently();
[[noreturn]] void BreakGraph(BreakKind kind, const std::string& first = "", const std::string& second = "");
// The program is at fault, and the real operation will say how. `what` names the operation.
[[noreturn]] void Fail(const std::string& what);

}  // namespace suture
