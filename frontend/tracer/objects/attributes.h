// Traces attribute access: lookup along the MRO, descriptors, and writes.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

// Reads an attribute of a real object of a builtin type. The read must run no Python code.
Object* Field(Trace& trace, Object* object, std::string_view name);
// Searches the MRO of `cls`. Returns null if the name is absent.
Object* Lookup(Trace& trace, Object* cls, Object* name);
// Returns the value of a module's global, but breaks the graph if reading it would perform a lazy import.
Object* UnlessLazy(Trace& trace, Object* global);
Object* LookupOnType(Trace& trace, Object* instance, std::string_view name);
// Returns whether the instance's type has the same attribute `name` as `base`, a builtin type.
bool Inherits(Trace& trace, Object* instance, PyTypeObject* base, std::string_view name);
bool IsSubclass(Trace& trace, Object* cls, Object* base);
// Returns `attribute.__get__(instance, owner)`, or the attribute if it is no descriptor. `instance` may be null.
Object* BindDescriptor(Trace& trace, Object* attribute, Object* instance, Object* owner);
Object* GetAttribute(Trace& trace, Object* object, Object* name);
// A null value deletes the attribute.
Object* SetAttribute(Trace& trace, Object* object, Object* name, Object* value);
// This is the part of CallSlotWrapper that serves `__getattribute__`, `__setattr__`, `__get__` and their like.
Object* CallAttributeWrapper(Trace& trace, Object* wrapper, const Arguments& arguments);
// Buffers a write through a descriptor that is written in C. A null value deletes the attribute.
void SetSlot(Object* instance, Object* descriptor, Object* value);
inline bool IsInstance(Trace& trace, Object* object, PyTypeObject* builtin) {
  return PyType_IsSubtype(TypeOf(trace, object), builtin) != 0;
}
inline bool IsBuiltin(PyTypeObject* type) { return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) != 0; }

}  // namespace suture
