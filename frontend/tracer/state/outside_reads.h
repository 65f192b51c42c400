// Reads state outside the region: now for the trace, and again in the guards of every later call.
//
// Each read is a `Native` on real operands, and an error in it is thrown as Raised. `text` names the result in reports,
// in the notation of operations.def.
#pragma once

#include <string_view>

#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

class OutsideReads {
 public:
  explicit OutsideReads(Trace& trace) : trace_(trace) {}

  // Equal reads share one step of the guards.
  Object* Read(Native native, const Objects& operands, std::string_view text);
  // Reads with a `native` that may return null without an error, and guards whether it does.
  Object* ReadOptional(Native native, const Objects& operands, std::string_view text);
  // Runs a `native` that makes or changes a private object. Equal calls of it must not share a step.
  Object* Perform(Native native, const Objects& operands, std::string_view text);
  // Runs `native` on the hints without recording it. With `is_guarded`, an error adds a guard that it is raised again.
  Ref Evaluate(Native native, const Objects& operands, bool is_guarded);
  Register RegisterOf(Object* real);

 private:
  Object* Record(Native native, const Objects& operands, std::string_view text, bool repeatable);

  Trace& trace_;
};

}  // namespace suture
