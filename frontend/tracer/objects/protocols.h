// Python's object protocols on traced objects.
//
// Any of these may have to run Python code. It then pushes that code's frame and returns Entered(), and what the frame
// returns is the result. So such a call must be the last thing that its caller does; the rest belongs in the prelude.
#pragma once

#include <string_view>

#include "frontend/interpreter/evaluator.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

Object* Entered();

// An operation of operations.def.
Object* Operate(Trace& trace, Operation operation, const Objects& operands);
Object* ApplyOperator(Trace& trace, Operation operation, const Objects& operands);
// What a slot wrapper such as `int.__add__` gives, if no model of its own says. Null if that is unknown.
Object* CallSlotWrapper(Trace& trace, Object* wrapper, const Arguments& arguments);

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
// The real function whose globals `function` has.
Object* ScopeOf(Object* function);
// Among the globals and builtins of a function. Null if the name is absent.
Object* FindGlobal(Trace& trace, Object* function, Object* name);
// `__code__`, `__defaults__`, `__kwdefaults__` or `__closure__`.
Object* FunctionPart(Trace& trace, Object* function, std::string_view name);

// An attribute of a real object of a builtin type, which runs no code.
Object* Field(Trace& trace, Object* object, std::string_view name);
// Searches the MRO of `cls`. Null if the name is absent.
Object* Lookup(Trace& trace, Object* cls, Object* name);
// Breaks if reading this value of a module's would perform an import.
Object* UnlessLazy(Trace& trace, Object* global);
Object* LookupOnType(Trace& trace, Object* instance, std::string_view name);
// Whether that lookup gives what it would for `base`, a builtin type.
bool Inherits(Trace& trace, Object* instance, PyTypeObject* base, std::string_view name);
bool IsSubclass(Trace& trace, Object* cls, Object* base);
// `attribute.__get__(instance, owner)`, or the attribute if it is no descriptor. `instance` may be null.
Object* BindDescriptor(Trace& trace, Object* attribute, Object* instance, Object* owner);
Object* GetAttribute(Trace& trace, Object* object, Object* name);
// A null value deletes.
Object* SetAttribute(Trace& trace, Object* object, Object* name, Object* value);
// CallSlotWrapper for `__getattribute__`, `__setattr__`, `__get__` and their like.
Object* CallAttributeWrapper(Trace& trace, Object* wrapper, const Arguments& arguments);
// Sets what a descriptor written in C holds. A null value deletes.
void SetSlot(Object* instance, Object* descriptor, Object* value);

// `base.__new__(*arguments)`. Null if that is unknown.
Object* Allocate(Trace& trace, PyTypeObject* base, const Arguments& arguments);
// `raise exception from cause`. The cause may be null.
[[noreturn]] void RaiseInstance(Trace& trace, Object* exception, Object* cause);
// The wrapper `__init__` of a builtin exception.
Object* InitializeException(Trace& trace, Object* wrapper, const Arguments& arguments);
// The exception that a builtin would make.
Object* UnknownException(Trace& trace, PyObject* type);
// What `kSwapHandled` would exchange, and what `sys.exception()` gives.
Object* OwnHandledException(Trace& trace);
Object* VisibleException(Trace& trace);

Object* Iterate(Trace& trace, Object* iterable);
Object* Next(Trace& trace, Object* iterator);
Object* Send(Trace& trace, Object* receiver, Object* value);
// Runs a new generator up to its next `yield`. `how` is kNext or kSend, and decides the form of the result.
Object* Resume(Trace& trace, Object* generator, Object* sent, Operation how);
// What the caller of a frame receives, once that frame has been popped.
Object* LeaveFrame(Trace& trace, TracedFrame frame, Exit how, Object* value);
// Whether it is a generator that would run code if it were dropped.
bool NeedsClosing(Trace& trace, Object& object);
Object* NewIterator(Trace& trace, PyTypeObject* type, Iterator position);

// Nothing unless it goes through a range or an array. It may be negative.
std::optional<SymInt> TurnsLeft(Trace& trace, const Iterator& position);

Object* BuildSet(Trace& trace, const Objects& items);

inline bool IsInstance(Trace& trace, Object* object, PyTypeObject* builtin) {
  return PyType_IsSubtype(trace.TypeOf(object), builtin) != 0;
}
inline bool IsBuiltin(PyTypeObject* type) { return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) != 0; }
// A break that names an operation and the type that it is on: "`-` on a `Decimal`".
[[noreturn]] void CannotTrace(Trace& trace, const std::string& what, Object* object);

}  // namespace suture
