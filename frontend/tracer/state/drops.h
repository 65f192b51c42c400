// Tracks the references to outside objects that a region drops by overwriting or removing them.
//
// The exit drops them all at once, and a guard checks that the delay cannot be observed. If it can, the region ends
// before the instruction that drops the object, and the interpreter performs that:
//
//   owner.lease = None            The lease has a `__del__`, which may change `state`.
//   return x * state["scale"]     So this line is a second region.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// Notes that the current instruction drops the reference that `reg` has been read from. `successor` takes its place,
// and may be null. A second note on the same register has no effect.
void NoteDrop(Trace& trace, Register reg, Object* successor);
// Notes the drop of the reference that `read` returns, which may be null. The arguments are as for
// OutsideReads::Read, but the result is not guarded.
void NoteDrop(Trace& trace, Native read, const Objects& operands, std::string_view text, Object* successor);
// Notes the drop of a key that is removed from a real dict or set.
void NoteDropOfKey(Trace& trace, Object* container, Object* key);
// Takes back the notes on the reference that `read` gives, since the region has put it back in its place.
void ForgetDrop(Trace& trace, Native read, const Objects& operands);

// Returns the first step before `end` that drops an object whose release cannot wait for the exit, if there is one.
std::optional<int64_t> FindDueDrop(Trace& trace, int64_t end);
// Adds the guard that every drop so far can wait for the exit.
void GuardDrops(Trace& trace);

}  // namespace suture
