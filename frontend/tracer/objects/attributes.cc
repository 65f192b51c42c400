#include "frontend/tracer/objects/attributes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/guards/stamps.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/python/versions.h"
#include "frontend/python/wrappers.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/drops.h"
#include "frontend/tracer/state/models.h"

#if PY_VERSION_HEX < 0x030C0000
#include <structmember.h>
#define Py_T_OBJECT_EX T_OBJECT_EX  // NOLINT(readability-identifier-naming)
#define Py_READONLY READONLY        // NOLINT(readability-identifier-naming)
#endif

namespace suture {
namespace {

using Args = PyObject* const*;

PyObject* ReadField(Args a, size_t) { return PyObject_GetAttr(a[0], a[1]); }
PyObject* ReadDescriptor(Args a, size_t) { return Py_TYPE(a[0])->tp_descr_get(a[0], a[1], AsObject(Py_TYPE(a[1]))); }

PyObject* ReadSlotIfSet(Args a, size_t) {
  const Py_ssize_t offset = reinterpret_cast<PyMemberDescrObject*>(a[0])->d_member->offset;
  return Py_XNewRef(*reinterpret_cast<PyObject**>(reinterpret_cast<char*>(a[1]) + offset));
}

// Returns the attribute a[2] of the first class after a[1] in the MRO of a[0] that has it.
PyObject* ReadInherited(Args a, size_t) {
  PyObject* order = AsType(a[0])->tp_mro;
  Py_ssize_t at = 0;
  while (at < PyTuple_GET_SIZE(order) && PyTuple_GET_ITEM(order, at) != a[1]) ++at;
  for (++at; at < PyTuple_GET_SIZE(order); ++at) {
#if PY_VERSION_HEX >= 0x030C0000
    const Ref dict = Ref::Steal(PyType_GetDict(AsType(PyTuple_GET_ITEM(order, at))));
#else
    const Ref dict = Ref::Borrow(AsType(PyTuple_GET_ITEM(order, at))->tp_dict);
#endif
    if (PyObject* found = PyDict_GetItem(dict.get(), a[2])) return Py_NewRef(found);
  }
  return nullptr;
}

std::string NameOfDescriptor(PyObject* descriptor) { return ToUtf8(PyDescr_NAME(descriptor)); }

[[noreturn]] void BreakAtChangedClass() {
  BreakGraph(BreakKind::kPythonOperation, "this read of a class that the region has changed");
}

bool IsPythonSlot(PyObject* descriptor) {
  if (!Py_IS_TYPE(descriptor, &PyMemberDescr_Type) || IsBuiltin(PyDescr_TYPE(descriptor))) return false;
  const PyMemberDef& member = *reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member;
  return member.type == Py_T_OBJECT_EX && (member.flags & Py_READONLY) == 0;
}

// Returns the index of the item that a descriptor reads, if it is a field of a named tuple that is written in C.
std::optional<size_t> PositionInTuple(PyObject* descriptor) {
  if (!Py_IS_TYPE(descriptor, &PyMemberDescr_Type) || PyDescr_TYPE(descriptor)->tp_base != &PyTuple_Type)
    return std::nullopt;
  const size_t offset = reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member->offset;
  return (offset - offsetof(PyTupleObject, ob_item)) / sizeof(PyObject*);
}

// Returns whether the getters of this type have no side effects.
bool HasPlainGetters(PyTypeObject* owner) {
  PyObject* types = Prelude("registry.PLAIN_GETTERS");
  const absl::Span<PyObject* const> plain(PySequence_Fast_ITEMS(types), PySequence_Fast_GET_SIZE(types));
  return std::ranges::count(plain, AsObject(owner)) != 0;
}

// `def` leaves the annotations as a tuple of names and values, which becomes a dict when it is first read.
Object* AnnotationsOf(Trace& trace, Object* function) {
  if (!IsNone(trace, FunctionPart(trace, function, "__annotate__"))) return nullptr;
  Object* known = FunctionPart(trace, function, "__annotations__");
  if (TypeOf(trace, known) == &PyDict_Type) return known;
  Object* annotations = Operate(trace, Operation::kBuildDict, IsNone(trace, known) ? Objects() : ItemsOf(trace, known));
  SetSlot(function, LookupOnType(trace, function, "__annotations__"), annotations);
  return annotations;
}

// Returns whether this is one of the assignments that `functools.wraps` makes, to a new function.
bool OnlyDescribes(Trace& trace, Object* function, const std::string& name, Object* value) {
  if (function->As<Function>() == nullptr || value == nullptr) return false;
  if (name == "__doc__" || name == "__module__") return true;
  if (name == "__annotate__") return IsNone(trace, value) || value->type == &PyFunction_Type;
  if (name == "__annotations__" || name == "__type_params__")
    return TypeOf(trace, value) == (name == "__annotations__" ? &PyDict_Type : &PyTuple_Type);
  return (name == "__name__" || name == "__qualname__") && TypeOf(trace, value) == &PyUnicode_Type;
}

// Reads an attribute of a new object from its payload. Returns null if the payload has no such part.
Object* PartOfNew(Trace& trace, Object* instance, const std::string& name) {
  if (const Method* method = instance->As<Method>()) {
    return name == "__self__" ? method->self : name == "__func__" ? method->function : nullptr;
  }
  if (const Function* function = instance->As<Function>()) {
    if (name == "__code__" || name == "__defaults__" || name == "__kwdefaults__" || name == "__closure__")
      return FunctionPart(trace, instance, name);
    if (name == "__name__" || name == "__qualname__")
      return Field(trace, function->code, "co_" + name.substr(2, name.size() - 4));
    if (name == "__module__") return CallPrelude(trace, "protocols.module_of", {function->enclosing});
    if (name == "__annotate__") return FunctionPart(trace, instance, name);
    if (name == "__type_params__") return trace.objects.Tuple({});
    if (name == "__annotations__") return AnnotationsOf(trace, instance);
    if (name == "__doc__") return CallPrelude(trace, "protocols.docstring_of", {function->code});
  }
  if (const Sequence* sequence = instance->As<Sequence>(); sequence != nullptr && name == "maxlen") {
    return sequence->maxlen != nullptr ? sequence->maxlen : trace.objects.None();
  }
  if (const std::optional<Objects> parts = SliceParts(trace, instance))
    return (*parts)[name == "start" ? 0 : name == "stop" ? 1 : 2];
  return nullptr;
}

Object* GetNativeSlot(Trace& trace, Object* descriptor, Object* instance) {
  PyObject* native = Fix(trace, descriptor);
  const std::string name = NameOfDescriptor(native);
  if (!IsInstance(trace, instance, PyDescr_TYPE(native))) throw Raised{PyExc_TypeError};
  if (PyDescr_TYPE(native) == &PyBaseObject_Type && name == "__class__") return ClassOf(trace, instance);
  if (name == "__dict__" && !trace.deferred.class_writes.empty() && IsInstance(trace, instance, &PyType_Type))
    BreakAtChangedClass();
  if (name == "__dict__" && !IsInstance(trace, instance, &PyType_Type)) {
    if (Object* dict = InstanceDict(trace, instance)) return dict;
  }
  for (const auto& library : trace.libraries) {
    if (Object* value = library->GetData(native, instance, name)) return value;
  }
  if (const Number* computed = instance->As<Number>()) {
    if (name == "real" && (instance->type == &PyFloat_Type || instance->type == &PyLong_Type)) return instance;
    if (instance->type != &PyComplex_Type && instance->type != &PyFloat_Type)
      BreakGraph(BreakKind::kDataDependentValue, absl::StrCat("`.", name, "`"));
    return trace.values.Item(name == "real" ? Real(*computed->value) : Imag(*computed->value));
  }
  for (const Object::Slot& slot : instance->slots) {
    if (slot.descriptor->hint.get() != native) continue;
    if (slot.value == nullptr) throw Raised{PyExc_AttributeError};
    return slot.value;
  }
  if (instance->is_new) {
    if (IsPythonSlot(native)) throw Raised{PyExc_AttributeError};
    if (Object* part = PartOfNew(trace, instance, name)) return part;
    if (const std::optional<size_t> position = PositionInTuple(native)) return ItemsOf(trace, instance).at(*position);
  } else if (instance->is_constant() && trace.folder.IsPure(instance)) {
    return trace.folder.FoldCall(trace.objects.Constant(Import("builtins.getattr")),
                                 {{instance, trace.objects.String(name)}});
  } else if (Py_IS_TYPE(native, &PyMemberDescr_Type) || HasPlainGetters(PyDescr_TYPE(native))) {
    if (IsPythonSlot(native)) instance->slots_were_read = true;
    return trace.reads.Read(ReadDescriptor, {descriptor, instance}, "$1." + name);
  }
  CannotTrace(trace, absl::StrCat("`.", name, "`"), instance);
}

bool IsDataDescriptor(Trace& trace, Object* attribute) {
  return LookupOnType(trace, attribute, "__set__") != nullptr ||
         LookupOnType(trace, attribute, "__delete__") != nullptr;
}

bool OverridesInstance(Trace& trace, Object* attribute) {
  return attribute != nullptr && LookupOnType(trace, attribute, "__get__") != nullptr &&
         IsDataDescriptor(trace, attribute);
}

// The FindOn functions return null where CPython would raise AttributeError without running any code.
Object* FindOnInstance(Trace& trace, Object* object, Object* name) {
  Object* cls = ClassOf(trace, object);
  Object* attribute = Lookup(trace, cls, name);
  if (const Handle* handle = object->As<Handle>(); handle != nullptr && !handle->traits && attribute == nullptr)
    CannotTrace(trace, absl::StrCat("`.", ToUtf8(name->hint.get()), "`"), object);
  if (Object* dict = OverridesInstance(trace, attribute) ? nullptr : InstanceDict(trace, object)) {
    if (Object* value = DictGet(trace, dict, name)) return value;
  }
  return attribute != nullptr ? BindDescriptor(trace, attribute, object, cls) : nullptr;
}

Object* FindOnClass(Trace& trace, Object* cls, Object* name) {
  Object* meta_attribute = Lookup(trace, ClassOf(trace, cls), name);
  if (Object* own = OverridesInstance(trace, meta_attribute) ? nullptr : Lookup(trace, cls, name)) {
    return BindDescriptor(trace, own, nullptr, cls);
  }
  return meta_attribute != nullptr ? BindDescriptor(trace, meta_attribute, cls, ClassOf(trace, cls)) : nullptr;
}

void LoadLazyAttribute(Trace& trace, Object* owner, Object* name) {
  if (owner->is_new) return;
  for (const auto& library : trace.libraries) library->LoadLazyAttribute(owner->hint.get(), name->hint.get());
}

Object* FindOnModule(Trace& trace, Object* module, Object* name) {
  LoadLazyAttribute(trace, module, name);
  if (Object* found = FindOnInstance(trace, module, name)) return UnlessLazy(trace, found);
  Object* hook = DictGet(trace, InstanceDict(trace, module), trace.objects.String("__getattr__"));
  return hook != nullptr ? Call(trace, hook, {{name}}) : nullptr;
}

const ClassWrite* LatestWrite(Trace& trace, Object* name) {
  const auto write = std::ranges::find(trace.deferred.class_writes.rbegin(), trace.deferred.class_writes.rend(), name,
                                       &ClassWrite::name);
  return write != trace.deferred.class_writes.rend() ? &*write : nullptr;
}

Object* FindOnSuper(Trace& trace, Object* proxy, Object* name) {
  Object* after = proxy->is_new ? proxy->As<Recipe>()->args[0] : Field(trace, proxy, "__thisclass__");
  Object* self = proxy->is_new ? proxy->As<Recipe>()->args[1] : Field(trace, proxy, "__self__");
  const bool of_class = IsInstance(trace, self, &PyType_Type) && IsSubclass(trace, self, after);
  Object* start = of_class ? self : ClassOf(trace, self);
  if (PyUnicode_CompareWithASCIIString(name->hint.get(), "__class__") == 0) return ClassOf(trace, proxy);
  if (LatestWrite(trace, name) != nullptr) BreakAtChangedClass();
  Object* found = trace.reads.ReadOptional(ReadInherited, {start, after, name}, "super($1, $0).$'2");
  if (found != nullptr) return BindDescriptor(trace, found, of_class ? nullptr : self, start);
  return FindOnInstance(trace, proxy, name);
}

Object* FindOnMethod(Trace& trace, Object* method, Object* name) {
  if (Lookup(trace, ClassOf(trace, method), name) != nullptr) return FindOnInstance(trace, method, name);
  return GetAttribute(trace, method->is_new ? method->As<Method>()->function : Field(trace, method, "__func__"), name);
}

Object* FindOnWrapper(Trace& trace, Object* wrapper, Object* name) {
  if (Object* own = FindOnInstance(trace, wrapper, name)) return own;
  return name != trace.objects.String("__deepcopy__") ? GetAttribute(trace, Unwrapped(trace, wrapper), name) : nullptr;
}

using Finder = Object* (*)(Trace&, Object*, Object*);

// Returns null unless `getattribute` is a slot wrapper that one of the FindOn functions models.
Finder FinderFor(Trace& trace, Object* getattribute) {
  if (TypeOf(trace, getattribute) != &PyWrapperDescr_Type) return nullptr;
  const void* function = reinterpret_cast<PyWrapperDescrObject*>(Fix(trace, getattribute))->d_wrapped;
  // pybind11's metaclass differs from `type` only for its own methods, which are never traced.
  if (std::string_view(PyDescr_TYPE(getattribute->hint.get())->tp_name) == "pybind11_type") return FindOnClass;
  const std::pair<PyTypeObject*, Finder> finders[] = {
      {&PyBaseObject_Type, FindOnInstance}, {&PyType_Type, FindOnClass},    {&PyModule_Type, FindOnModule},
      {&PySuper_Type, FindOnSuper},         {&PyMethod_Type, FindOnMethod}, {wrapper_type, FindOnWrapper}};
  for (const auto& [type, finder] : finders) {
    if (function == reinterpret_cast<void*>(type->tp_getattro)) return finder;
  }
  return nullptr;
}

Object* AttributeName(Trace& trace, Object* name) {
  if (TypeOf(trace, name) != &PyUnicode_Type) CannotTrace(trace, "an attribute name", name);
  return name->is_constant() ? name : trace.objects.String(ToUtf8(Fix(trace, name)));
}

Object* OrAttributeError(Object* found) {
  if (found == nullptr) throw Raised{PyExc_AttributeError};
  return found;
}

Object* SetThroughDescriptor(Trace& trace, Object* descriptor, Object* object, Object* value) {
  PyTypeObject* type = TypeOf(trace, descriptor);
  if (type == &PyProperty_Type) {
    Object* function = Field(trace, descriptor, value != nullptr ? "fset" : "fdel");
    if (IsNone(trace, function)) throw Raised{PyExc_AttributeError};
    return Call(trace, function, {value != nullptr ? Objects{object, value} : Objects{object}});
  }
  if (type == &PyMemberDescr_Type || type == &PyGetSetDescr_Type) {
    PyObject* native = Fix(trace, descriptor);
    for (const auto& library : trace.libraries) {
      if (value != nullptr && library->SetData(native, object, NameOfDescriptor(native), value))
        return trace.objects.None();
    }
    const bool is_traceback = object->only_cpython_can_build && NameOfDescriptor(native) == "__traceback__";
    if (!IsInstance(trace, object, PyDescr_TYPE(native)) ||
        !(IsPythonSlot(native) || is_traceback || OnlyDescribes(trace, object, NameOfDescriptor(native), value))) {
      CannotTrace(trace, absl::StrCat("assignment to `.", NameOfDescriptor(native), "`"), object);
    }
    if (value == nullptr) GetNativeSlot(trace, descriptor, object);
    if (!object->is_new && IsPythonSlot(native))
      NoteDrop(trace, ReadSlotIfSet, {descriptor, object}, "$1." + NameOfDescriptor(native), value);
    SetSlot(object, descriptor, value);
    return trace.objects.None();
  }
  return OrAttributeError(value != nullptr ? CallSpecial(trace, "__set__", {descriptor, object, value})
                                           : CallSpecial(trace, "__delete__", {descriptor, object}));
}

Object* SetOnInstance(Trace& trace, Object* object, Object* name, Object* value) {
  if (IsInstance(trace, object, &PyType_Type)) CannotTrace(trace, "assignment to an attribute", object);
  Object* attribute = Lookup(trace, ClassOf(trace, object), name);
  if (attribute != nullptr && IsDataDescriptor(trace, attribute))
    return SetThroughDescriptor(trace, attribute, object, value);
  Object* dict = OrAttributeError(InstanceDict(trace, object));
  if (value == nullptr) OrAttributeError(DictGet(trace, dict, name));
  DictSet(trace, dict, name, value);
  return trace.objects.None();
}

// Returns null unless the assignment only changes a plain entry of a class that is written in Python.
Object* SetOnClass(Trace& trace, Object* cls, Object* name, Object* value) {
  const bool is_special = ToUtf8(name->hint.get()).starts_with("__");
  if (is_special || IsBuiltin(AsType(Fix(trace, cls))) || Lookup(trace, ClassOf(trace, cls), name) != nullptr)
    return nullptr;
  NoteDrop(trace, ReadTypeAttribute, {cls, name}, "$0.$'1", value);
  trace.deferred.class_writes.push_back({cls, name, value});
  return trace.objects.None();
}

Object* NewMethod(Trace& trace, PyTypeObject* type, Object* function, Object* self) {
  return trace.objects.New(type, Method{function, self});
}

// Models `getattr`. Any Python code that it calls runs under a prelude routine, which can record in an AttributeError
// what was sought.
Object* GetByName(Trace& trace, const Arguments& arguments) {
  const bool is_in_routine =
      trace.frames.back().code->object.get() == PyFunction_GET_CODE(Prelude("protocols.get_by_name"));
  Object* result = GetAttribute(trace, arguments[0], arguments[1]);
  if (result != Entered() || is_in_routine) return result;
  trace.frames.pop_back();
  return CallPrelude(trace, "protocols.get_by_name", arguments.positional);
}

}  // namespace

Object* Field(Trace& trace, Object* object, std::string_view name) {
  if (object->is_constant()) return trace.objects.Constant(GetAttribute(object->hint.get(), std::string(name).c_str()));
  return trace.reads.Read(ReadField, {object, trace.objects.String(name)}, "$0.$'1");
}

Object* UnlessLazy(Trace& trace, Object* global) {
  if (global->hint && IsLazyImport(global->hint.get())) CannotTrace(trace, "the first use of a lazy import", global);
  return global;
}

Object* Lookup(Trace& trace, Object* cls, Object* name) {
  PyTypeObject* type = AsType(Fix(trace, cls));
  if (const ClassWrite* write = IsBuiltin(type) ? nullptr : LatestWrite(trace, name)) {
    if (write->cls->hint.get() == AsObject(type)) return write->value;
    if (IsSubclass(trace, cls, write->cls) || trace.deferred.class_writes.size() > 1) BreakAtChangedClass();
  }
  if (!IsBuiltin(type)) return trace.reads.ReadOptional(ReadTypeAttribute, {cls, name}, "$0.$'1");
  PyObject* found = _PyType_Lookup(type, name->hint.get());
  return found != nullptr ? trace.objects.Constant(found) : nullptr;
}

Object* LookupOnType(Trace& trace, Object* instance, std::string_view name) {
  return Lookup(trace, ClassOf(trace, instance), trace.objects.String(name));
}

bool Inherits(Trace& trace, Object* instance, PyTypeObject* base, std::string_view name) {
  Object* found = LookupOnType(trace, instance, name);
  if (found == nullptr) return _PyType_Lookup(base, Intern(name)) == nullptr;
  return TypeOf(trace, found) != &PyFunction_Type && Fix(trace, found) == _PyType_Lookup(base, Intern(name));
}

bool IsSubclass(Trace& trace, Object* cls, Object* base) {
  PyTypeObject* type = AsType(Fix(trace, cls));
  PyTypeObject* wanted = AsType(Fix(trace, base));
  // An assignment to `__bases__` must keep the layout, so no class can gain or lose a builtin base that has fields.
  const bool is_settled = IsBuiltin(wanted) && wanted->tp_base == &PyBaseObject_Type &&
                          wanted->tp_basicsize > PyBaseObject_Type.tp_basicsize;
  if (IsBuiltin(type) || type == wanted || is_settled) return PyType_IsSubtype(type, wanted) != 0;
  const Native read = [](Args a, size_t) { return PyBool_FromLong(PyType_IsSubtype(AsType(a[0]), AsType(a[1]))); };
  return Fix(trace, trace.reads.Read(read, {cls, base}, "issubclass($0, $1)")) == Py_True;
}

Object* BindDescriptor(Trace& trace, Object* attribute, Object* instance, Object* owner) {
  PyTypeObject* type = TypeOf(trace, attribute);
  if (type == &PyStaticMethod_Type) return Field(trace, attribute, "__func__");
  if (type == &PyClassMethodDescr_Type) {
    if (!IsSubclass(trace, owner, trace.objects.Constant(AsObject(PyDescr_TYPE(Fix(trace, attribute))))))
      throw Raised{PyExc_TypeError};
    return NewMethod(trace, &PyCFunction_Type, attribute, owner);
  }
  if (type == &PyClassMethod_Type) {
    Object* function = Field(trace, attribute, "__func__");
    if (TypeOf(trace, function) == &PyFunction_Type || function->type == wrapper_type || function->type == &PyType_Type)
      return NewMethod(trace, &PyMethod_Type, function, owner);
  }
  Object* getter = LookupOnType(trace, attribute, "__get__");
  if (getter == nullptr) return attribute;
  if (TypeOf(trace, getter) != &PyWrapperDescr_Type)
    return Call(trace, getter, {{attribute, instance != nullptr ? instance : trace.objects.None(), owner}});
  const bool is_of_cython = std::string_view(type->tp_name).ends_with(".cython_function_or_method");
  if (type == &PyFunction_Type || type == wrapper_type || is_of_cython ||
      AsObject(type) == Import("functools._lru_cache_wrapper"))
    return instance != nullptr ? NewMethod(trace, &PyMethod_Type, attribute, instance) : attribute;
  if (type == &PyMethod_Type) return attribute;
  if (type == &PyMethodDescr_Type || type == &PyWrapperDescr_Type) {
    if (instance == nullptr) return attribute;
    if (!IsInstance(trace, instance, PyDescr_TYPE(Fix(trace, attribute)))) throw Raised{PyExc_TypeError};
    return NewMethod(trace, type == &PyMethodDescr_Type ? &PyCFunction_Type : AsType(Import("types.MethodWrapperType")),
                     attribute, instance);
  }
  if (type == &PyMemberDescr_Type || type == &PyGetSetDescr_Type)
    return instance != nullptr ? GetNativeSlot(trace, attribute, instance) : attribute;
  if (Inherits(trace, attribute, &PyProperty_Type, "__get__")) {
    if (instance == nullptr) return attribute;
    Object* function = Field(trace, attribute, "fget");
    if (IsNone(trace, function)) throw Raised{PyExc_AttributeError};
    return Call(trace, function, {{instance}});
  }
  if (type == AsType(Import("_collections._tuplegetter"))) {
    if (instance == nullptr) return attribute;
    if (!IsInstance(trace, instance, &PyTuple_Type)) throw Raised{PyExc_TypeError};
    // The index is the first field of the descriptor.
    const Native index = [](Args a, size_t) { return PyLong_FromSsize_t(*reinterpret_cast<Py_ssize_t*>(a[0] + 1)); };
    return SequenceItem(trace, instance,
                        trace.objects.Constant(Fix(trace, trace.reads.Read(index, {attribute}, "the position of $0"))));
  }
  CannotTrace(trace, "`__get__`", attribute);
}

Object* GetAttribute(Trace& trace, Object* object, Object* name) {
  name = AttributeName(trace, name);
  LoadLazyAttribute(trace, object, name);
  Object* hook = LookupOnType(trace, object, "__getattr__");
  const Finder find = FinderFor(trace, LookupOnType(trace, object, "__getattribute__"));
  if (hook == nullptr)
    return find != nullptr ? OrAttributeError(find(trace, object, name))
                           : CallSpecial(trace, "__getattribute__", {object, name});
  // Unless a descriptor other than a function is in the way, no code runs before `__getattr__`.
  const auto runs_no_code = [&](Object* of_class) {
    return of_class == nullptr || TypeOf(trace, of_class) == &PyFunction_Type ||
           LookupOnType(trace, of_class, "__get__") == nullptr;
  };
  if (find == FindOnInstance && runs_no_code(Lookup(trace, ClassOf(trace, object), name))) {
    Object* found = find(trace, object, name);
    return found != nullptr ? found : CallSpecial(trace, "__getattr__", {object, name});
  }
  return CallPrelude(trace, "protocols.get_or_ask_hook", {object, name});
}

Object* SetAttribute(Trace& trace, Object* object, Object* name, Object* value) {
  name = AttributeName(trace, name);
  return value != nullptr ? CallSpecial(trace, "__setattr__", {object, name, value})
                          : CallSpecial(trace, "__delattr__", {object, name});
}

void SetSlot(Object* instance, Object* descriptor, Object* value) {
  std::erase_if(instance->slots,
                [&](const Object::Slot& slot) { return slot.descriptor->hint.get() == descriptor->hint.get(); });
  instance->slots.push_back({descriptor, value});
}

Object* CallAttributeWrapper(Trace& trace, Object* wrapper, const Arguments& arguments) {
  const auto* native = reinterpret_cast<PyWrapperDescrObject*>(wrapper->hint.get());
  const std::string name = NameOfDescriptor(wrapper->hint.get());
  if (name == "__getattribute__" && arguments.size() == 2) {
    const Finder find = FinderFor(trace, wrapper);
    return find != nullptr ? OrAttributeError(find(trace, arguments[0], AttributeName(trace, arguments[1]))) : nullptr;
  }
  if (name == "__get__" && arguments.size() == 3 && IsInstance(trace, arguments[2], &PyType_Type) &&
      Inherits(trace, arguments[0], PyDescr_TYPE(wrapper->hint.get()), name)) {
    return BindDescriptor(trace, arguments[0], IsNone(trace, arguments[1]) ? nullptr : arguments[1], arguments[2]);
  }
  if (name == "__set__" && arguments.size() == 3 &&
      (arguments[0]->type == &PyProperty_Type || arguments[0]->type == &PyMemberDescr_Type)) {
    return SetThroughDescriptor(trace, arguments[0], arguments[1], arguments[2]);
  }
  if (name == "__setattr__" && arguments.size() == 3) {
    Object* key = AttributeName(trace, arguments[1]);
    if (native->d_wrapped == reinterpret_cast<void*>(PyType_Type.tp_setattro))
      return SetOnClass(trace, arguments[0], key, arguments[2]);
    if (IsWrapperType(PyDescr_TYPE(wrapper->hint.get())) && FindOnInstance(trace, arguments[0], key) == nullptr) {
      return SetAttribute(trace, Unwrapped(trace, arguments[0]), key, arguments[2]);
    }
  }
  if (native->d_wrapped != reinterpret_cast<void*>(PyObject_GenericSetAttr) ||
      arguments.size() != (name == "__setattr__" ? 3 : 2))
    return nullptr;
  return SetOnInstance(trace, arguments[0], AttributeName(trace, arguments[1]),
                       arguments.size() == 3 ? arguments[2] : nullptr);
}

void AddAttributeModels(ModelTable& table) {
  table.Add("builtins.getattr", WithArity(2, GetByName));
  table.Add("builtins.setattr",
            WithArity(3, [](Trace& t, const Arguments& a) { return SetAttribute(t, a[0], a[1], a[2]); }));
  table.Add("builtins.delattr",
            WithArity(2, [](Trace& t, const Arguments& a) { return SetAttribute(t, a[0], a[1], nullptr); }));
  table.AddIntrinsic("lookup", 2, [](Trace& t, const Arguments& a) {
    Object* found = Lookup(t, a[0], AttributeName(t, a[1]));
    return found != nullptr ? found : t.objects.Constant(Exhausted());
  });
  table.Add(AsObject(&PyMethod_Type), WithArity(2, [](Trace& t, const Arguments& a) {
              return TypeOf(t, a[0]) == &PyFunction_Type && !IsNone(t, a[1]) ? NewMethod(t, &PyMethod_Type, a[0], a[1])
                                                                             : nullptr;
            }));
  table.Add("builtins.super", [](Trace& t, const Arguments& a) -> Object* {
    Objects pair = a.positional;
    if (const TracedFrame& frame = t.frames.back();
        pair.empty() && frame.code->object && frame.code->code()->co_argcount > 0) {
      const int cell = ClassCellOf(*frame.code);
      if (cell < 0 || IsNull(t, frame.slots[0])) return nullptr;
      pair = {CellGet(t, frame.slots[cell]), frame.code->is_cell[0] ? CellGet(t, frame.slots[0]) : frame.slots[0]};
    }
    if (pair.size() != 2 || !a.keywords.empty() || pair[0] == nullptr || pair[1] == nullptr ||
        !IsInstance(t, pair[0], &PyType_Type))
      return nullptr;
    const bool fits = IsSubclass(t, ClassOf(t, pair[1]), pair[0]) ||
                      (IsInstance(t, pair[1], &PyType_Type) && IsSubclass(t, pair[1], pair[0]));
    return fits ? t.objects.New(&PySuper_Type, Recipe{t.objects.Constant(AsObject(&PySuper_Type)), pair}) : nullptr;
  });
}

}  // namespace suture
