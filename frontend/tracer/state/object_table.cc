#include "frontend/tracer/state/object_table.h"

#include <utility>

#include "frontend/guards/guard_recorder.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/packed/boxing.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

}  // namespace

bool IsMutable(PyObject* object) {
  if (PyType_Check(object)) return false;
  return PyDict_Check(object) || PyList_Check(object) || PySet_Check(object) || PyCell_Check(object) ||
         PyContextVar_CheckExact(object) || PyArray_Check(object) || PyExceptionInstance_Check(object) ||
         Py_IS_TYPE(object, DequeType()) || !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_IMMUTABLETYPE);
}

Object* ObjectTable::Constant(PyObject* value) {
  const Register reg = trace_.recorder().Constant(value);
  Object*& object = by_register_[reg];
  if (object != nullptr) return object;
  if (const auto same = by_identity_.find(value); same != by_identity_.end()) {
    trace_.recorder().GuardRelation(Kind::kSame, {same->second->reg, reg});
    return object = same->second;
  }
  object =
      &objects_.emplace_back(Object{.hint = Ref::Borrow(value), .reg = reg, .is_fixed = true, .type = Py_TYPE(value)});
  if (IsMutable(value)) by_identity_[value] = real_objects_.emplace_back(object);
  return object;
}

Object* ObjectTable::Int(const SymInt& value) {
  if (!trace_.shapes().IsBacked(value)) {
    Object* computed = NewNumber(&PyLong_Type, {});
    computed->size = value;
    return computed;
  }
  const Ref hint = Ref::Checked(PyLong_FromLongLong(trace_.shapes().Hint(value)));
  if (value.is_constant()) return Constant(hint);
  return &objects_.emplace_back(Object{.hint = hint, .is_derived = true, .type = &PyLong_Type, .size = value});
}

Object* ObjectTable::Tuple(Objects items) {
  return items.empty() ? Constant(Ref::Checked(PyTuple_New(0))) : New(&PyTuple_Type, Sequence{std::move(items)});
}

Object* ObjectTable::New(PyTypeObject* type, Object::Payload payload) {
  Object& object = objects_.emplace_back(
      Object{.is_new = true, .type = type, .payload = std::move(payload), .origin = trace_.UserStep()});
  if (type != nullptr && FormOf(type)) object.birthplace = trace_.packer.BirthplaceHere();
  return &object;
}

Object* ObjectTable::NewNumber(PyTypeObject* type, Number number) {
  Object* object = New(type, std::move(number));
  object->hint = Ref::Checked(PyObject_CallFunction(AsObject(type), "i", 1));
  return object;
}

Object* ObjectTable::MarkUnbuildable(Object* object) const {
  if (!std::exchange(object->only_cpython_can_build, true)) object->origin = trace_.UserStep();
  return object;
}

Object* ObjectTable::Root(int index, bool may_be_null) {
  const size_t known = objects_.size();
  Object* root = Adopt(Ref::Borrow(trace_.recorder().root(index)), index);
  if (objects_.size() > known) root->may_be_null = may_be_null;
  return root;
}

Object* ObjectTable::Adopt(Ref hint, Register reg) {
  const bool is_mutable = hint && IsMutable(hint.get());
  if (const auto same = by_identity_.find(hint.get()); is_mutable && same != by_identity_.end()) {
    trace_.recorder().GuardRelation(Kind::kSame, {reg, same->second->reg});
    return by_register_[reg] = same->second;
  }
  Object* object = &objects_.emplace_back(Object{.hint = std::move(hint), .reg = reg});
  if (is_mutable) by_identity_[object->hint.get()] = real_objects_.emplace_back(object);
  return by_register_[reg] = object;
}

Object* ObjectTable::Find(Register reg) const {
  const auto known = by_register_.find(reg);
  return known != by_register_.end() ? known->second : nullptr;
}

}  // namespace suture
