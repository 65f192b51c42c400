// Attribute access on traced objects: lookup along the MRO, descriptors, and writes.
#pragma once

#include <string_view>

#include "frontend/tracer/state/trace.h"

namespace suture {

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
inline bool IsInstance(Trace& trace, Object* object, PyTypeObject* builtin) {
  return PyType_IsSubtype(TypeOf(trace, object), builtin) != 0;
}
inline bool IsBuiltin(PyTypeObject* type) { return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) != 0; }

}  // namespace suture
