// Traces calls, by inlining Python functions and finding models for native ones.
//
// A call, like any protocol in this folder, may have to run Python code. It then pushes that code's frame and returns
// Entered(), and what the frame returns is the result. So it must be a tail call, and any work that would follow it
// belongs in the prelude.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* Entered();
Object* Call(Trace& trace, Object* callee, const Arguments& arguments);
// Has the guards make a call without side effects, through `native` unless that is null. Returns null if the arguments
// have no real counterparts.
Object* CallReadOnly(Trace& trace, Object* callee, Arguments arguments, Native native = nullptr);
// Calls a routine of the prelude, named as in "protocols.length".
Object* CallPrelude(Trace& trace, std::string_view name, Objects arguments);
// Calls a special method of the first argument's type. Returns null if the type has none.
Object* CallSpecial(Trace& trace, std::string_view name, const Objects& arguments);
// Returns the callable that a result of `suture.compile` or `suture.disable` wraps.
Object* Unwrapped(Trace& trace, Object* wrapper);
// Returns whether a library's function wraps one of the user's. It adds no guard, since it only chooses what to inline.
bool DecoratesOwnCode(const Object* function);
// Reads a function's `__code__`, `__defaults__`, `__kwdefaults__` or `__closure__`.
Object* FunctionPart(Trace& trace, Object* function, std::string_view name);
// Breaks the graph with a reason that names an operation and the type of its operand.
[[noreturn]] void CannotTrace(Trace& trace, const std::string& what, Object* object);
// Returns a real function that has the same globals as `function`.
Object* ScopeOf(Object* function);

}  // namespace suture
