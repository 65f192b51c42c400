// Calls on traced objects: inlining Python functions, and finding models for native ones.
//
// A call, like any protocol in this folder, may have to run Python code. It then pushes that code's frame and returns
// Entered(), and what the frame returns is the result. So such a call must be the last thing that its caller does, and
// the rest belongs in the prelude.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

Object* Entered();
Object* Call(Trace& trace, Object* callee, const Arguments& arguments);
// The guards make a call that has no effect, through `native` unless that is null. The result is null if the arguments
// have no real counterparts.
Object* CallReadOnly(Trace& trace, Object* callee, Arguments arguments, Native native = nullptr);
// `name` is as for Prelude.
Object* CallPrelude(Trace& trace, std::string_view name, Objects arguments);
// Calls a method of the type of the first argument. Null if the type has none.
Object* CallSpecial(Trace& trace, std::string_view name, const Objects& arguments);
// What a result of `suture.compile` or `suture.disable` wraps.
Object* Unwrapped(Trace& trace, Object* wrapper);
// Whether a library's function wraps one of the user's. It adds no guard, since it only chooses what to inline.
bool DecoratesOwnCode(const Object* function);
// `__code__`, `__defaults__`, `__kwdefaults__` or `__closure__`.
Object* FunctionPart(Trace& trace, Object* function, std::string_view name);
// A break that names an operation and the type that it is on: "`-` on a `Decimal`".
[[noreturn]] void CannotTrace(Trace& trace, const std::string& what, Object* object);
// The real function whose globals `function` has.
Object* ScopeOf(Object* function);

}  // namespace suture
