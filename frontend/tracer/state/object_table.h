// Makes and owns the objects of a trace.
//
// A mutable real object has one entry however many aliases lead to it, so a write through one is seen through all.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

// Returns whether the tracer keeps state for the object, which all its aliases must then share.
bool IsMutable(PyObject* object);

class ObjectTable {
 public:
  explicit ObjectTable(Trace& trace) : trace_(trace) {}

  // The guards keep a constant alive for good, so `value` must never be one of the user's objects.
  Object* Constant(PyObject* value);
  Object* Constant(const Ref& value) { return Constant(value.get()); }
  Object* None() { return Constant(Py_None); }
  Object* Bool(bool value) { return Constant(value ? Py_True : Py_False); }
  Object* String(std::string_view text) { return Constant(Intern(text)); }
  Object* Int(const SymInt& value);
  Object* Tuple(Objects items);
  Object* List(Objects items) { return New(&PyList_Type, Sequence{std::move(items)}); }
  Object* New(PyTypeObject* type, Object::Payload payload);
  // Makes a Python number whose value the graph computes.
  Object* NewNumber(PyTypeObject* type, Number number);
  // Notes that no exit can materialize a new object in its present state, so that only CPython can build it.
  Object* MarkUnbuildable(Object* object) const;

  // Returns the object for a *root*: a function or slot of the frames that the region starts from.
  Object* Root(int index, bool may_be_null);
  // Returns the object for what the guards have read into `reg`, which in this call is `hint`.
  Object* Adopt(Ref hint, Register reg);
  // Returns null unless the register has been adopted.
  Object* Find(Register reg) const;
  // Returns the cached class object of a type. Its instances share that, and so share the guards on its attributes.
  Object*& SharedClass(PyTypeObject* type) { return classes_[type]; }

  std::deque<Object>& all() { return objects_; }
  const Objects& real() const { return real_objects_; }  // These are the mutable real objects.

 private:
  Trace& trace_;
  std::deque<Object> objects_;
  absl::flat_hash_map<Register, Object*> by_register_;
  absl::flat_hash_map<PyObject*, Object*> by_identity_;
  absl::flat_hash_map<PyTypeObject*, Object*> classes_;
  Objects real_objects_;
};

}  // namespace suture
