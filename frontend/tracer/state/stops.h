// Defines the C++ exceptions that abandon the tracing of the current instruction.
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
    kError,  // The instruction will raise, as it would without suture.
    // No break is reported, since the stop follows from an earlier break or a `yield`, as a loop's next turn does.
    kSilent,
  };
  Kind kind;
  Break cause;        // For kError, this is reported if the instruction does not raise after all.
  int64_t step = -1;  // If set, the region ends before this earlier instruction instead.
  // The trace went on from `step` to the function's return without a break, so `fullgraph` accepts the stop.
  bool is_excused = false;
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

// This is thrown when the current instruction depends on a condition that only the running graph knows. Flow may then
// trace the instruction once for each outcome.
struct Fork {
  Value condition;
  std::optional<Condition> fact;  // A condition on sizes is also given in this form.
  Object* choice = nullptr;       // If set, the question is whether this object is its first alternative.
};

// This is thrown when a plan has changed, and the region must be traced again from its start.
struct Retrace {};

[[noreturn]] void StopSilently();
[[noreturn]] void BreakGraph(BreakKind kind, const std::string& first = "", const std::string& second = "");
// Ends the region because the operation that `what` names will raise. The real operation then gives the real error.
[[noreturn]] void StopAtError(const std::string& what);

}  // namespace suture
