#include "frontend/tracer/objects/calls.h"

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/interpreter/natives.h"
#include "frontend/python/prelude.h"
#include "frontend/python/wrappers.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/objects/library_caches.h"
#include "frontend/tracer/objects/operators.h"
#include "frontend/tracer/packed/methods.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using Args = PyObject* const*;

// Returns the method of a builtin type that a bound builtin was made from, or null.
PyObject* ReadUnbound(Args a, size_t) {
  const PyMethodDef* definition = reinterpret_cast<PyCFunctionObject*>(a[0])->m_ml;
  PyObject* self = PyCFunction_GET_SELF(a[0]);
  if (self == nullptr || PyModule_Check(self)) return nullptr;
  const Ref name = Ref::Steal(PyUnicode_InternFromString(definition->ml_name));
  const bool is_of_class = (definition->ml_flags & METH_CLASS) != 0 && PyType_Check(self);
  PyObject* found = name ? _PyType_Lookup(is_of_class ? AsType(self) : Py_TYPE(self), name.get()) : nullptr;
  const bool same = found != nullptr &&
                    Py_IS_TYPE(found, is_of_class ? &PyClassMethodDescr_Type : &PyMethodDescr_Type) &&
                    reinterpret_cast<PyMethodDescrObject*>(found)->d_method == definition;
  return same ? Py_NewRef(found) : nullptr;
}

[[noreturn]] void BreakAtCall(Trace& trace, PyObject* callee, const Arguments& arguments) {
  if (const auto operation = AskEach(trace.libraries, &ArrayLibrary::NameOfOperation, callee))
    BreakGraph(BreakKind::kArrayOperation, absl::StrCat("`", *operation, "`"));
  const std::string name = Describe(callee);
  const bool has_computed = std::ranges::any_of(arguments.positional, [](Object* x) { return x->is_data(); });
  if (!Models().Knows(callee)) BreakGraph(BreakKind::kOpaqueCall, name);
  if (has_computed && Models().IsPure(callee))
    BreakGraph(BreakKind::kDataDependentValue, absl::StrCat("`", name, "()`"));
  if (arguments.size() == 1) CannotTrace(trace, absl::StrCat("`", name, "()`"), arguments[0]);
  BreakGraph(BreakKind::kPythonOperation, absl::StrCat("`", name, "()` with these arguments"));
}

// Fills the parameters of a frame as CPython would.
class Binder {
 public:
  Binder(Trace& trace, TracedFrame& frame) : trace_(trace), frame_(frame), code_(*frame.code->code()) {}

  void Bind(const Arguments& arguments) {
    const size_t direct = std::min<size_t>(arguments.size(), code_.co_argcount);
    std::copy_n(arguments.positional.begin(), direct, frame_.slots.begin());
    int next = named_count();
    if ((code_.co_flags & CO_VARARGS) != 0) {
      frame_.slots[next++] = trace_.objects.Tuple(
          {arguments.positional.begin() + static_cast<ptrdiff_t>(direct), arguments.positional.end()});
    } else if (arguments.size() > direct) {
      throw Raised{PyExc_TypeError};
    }
    Object* extra = (code_.co_flags & CO_VARKEYWORDS) != 0 ? frame_.slots[next] = NewDict(trace_) : nullptr;
    for (const Arguments::Keyword& keyword : arguments.keywords) BindKeyword(keyword, extra);
    for (int i = 0; i < named_count(); ++i) {
      if (frame_.slots[i] == nullptr) frame_.slots[i] = DefaultOf(i);
    }
    if (!frame_.code->is_hidden) NameArguments(arguments);
  }

 private:
  int named_count() const { return code_.co_argcount + code_.co_kwonlyargcount; }
  PyObject* name(int local) const { return frame_.code->local_names[local].get(); }

  void BindKeyword(const Arguments::Keyword& keyword, Object* extra) {
    int at = code_.co_posonlyargcount;
    while (at < named_count() && PyUnicode_Compare(name(at), keyword.name->hint.get()) != 0) ++at;
    if (at == named_count() && extra != nullptr) return DictSet(trace_, extra, keyword.name, keyword.value);
    if (at == named_count() || std::exchange(frame_.slots[at], keyword.value) != nullptr) throw Raised{PyExc_TypeError};
  }

  Object* DefaultOf(int local) {
    const bool positional = local < code_.co_argcount;
    Object* defaults = FunctionPart(trace_, frame_.function, positional ? "__defaults__" : "__kwdefaults__");
    Object* value = nullptr;
    try {
      if (!IsNone(trace_, defaults) && positional)
        value = SequenceItem(trace_, defaults, trace_.objects.Int(local - code_.co_argcount));
    } catch (const Raised&) {
      value = nullptr;
    }
    if (!IsNone(trace_, defaults) && !positional) {
      PyObject* constant =
          frame_.code->is_hidden && !defaults->is_new ? PyDict_GetItem(defaults->hint.get(), name(local)) : nullptr;
      value = constant != nullptr ? trace_.objects.Constant(constant)
                                  : DictGet(trace_, defaults, trace_.objects.Constant(name(local)));
    }
    if (value == nullptr) throw Raised{PyExc_TypeError};
    return value;
  }

  void NameArguments(const Arguments& arguments) {
    GuardRecorder& recorder = trace_.recorder();
    for (int i = 0; i < named_count(); ++i) recorder.NameRoot(frame_.slots[i]->reg, ToUtf8(name(i)));
    for (size_t i = code_.co_argcount; i < arguments.size(); ++i) {
      recorder.NameRoot(arguments[i]->reg, absl::StrCat(ToUtf8(name(named_count())), "[", i - code_.co_argcount, "]"));
    }
    for (const auto& [keyword, value] : arguments.keywords) recorder.NameRoot(value->reg, ToUtf8(keyword->hint.get()));
  }

  Trace& trace_;
  TracedFrame& frame_;
  const PyCodeObject& code_;
};

Object* Inline(Trace& trace, Object* function, const Arguments& arguments) {
  const Code& code = trace.recorder().profile().Keep(Decode(Fix(trace, FunctionPart(trace, function, "__code__"))));
  const auto name = [&] { return ToUtf8(code.code()->co_qualname); };
  if (Models().Disables(code.object.get())) BreakGraph(BreakKind::kDisabled, Describe(function->hint.get()));
  if (!code.why_unknown.empty()) BreakGraph(BreakKind::kUnknownCode, name(), code.why_unknown);
  const bool is_outermost =
      std::ranges::all_of(trace.frames, [](const TracedFrame& frame) { return frame.code->is_hidden; });
  if (const auto operation = AskEach(trace.libraries, &ArrayLibrary::NameOfOpaqueCode, code);
      operation && !DecoratesOwnCode(function))
    BreakGraph(BreakKind::kArrayOperation, absl::StrCat("`", *operation, "`"));
  if (code.is_library && code.kind == CodeKind::kCoroutine && !is_outermost) BreakGraph(BreakKind::kOpaqueCall, name());
  if (trace.frames.size() >= kDeepestInlining) BreakGraph(BreakKind::kTooLarge, "the depth of calls");
  TracedFrame frame;
  frame.code = &code;
  frame.function = function;
  frame.slots.resize(code.local_count());
  frame.call_step = trace.step;
  frame.array_operations_before = trace.budget.array_operations;
  frame.branches_before = trace.budget.branches_on_data;
  frame.phase = code.is_hidden ? TracedFrame::Phase::kRunning : TracedFrame::Phase::kEntered;
  if (code.kind != CodeKind::kFunction) frame.arguments = arguments;
  Binder(trace, frame).Bind(arguments);
  trace.frames.push_back(std::move(frame));
  return Entered();
}

Object* CallWrapper(Trace& trace, Object* wrapper, const Arguments& arguments) {
  const Native wrapping = [](Args a, size_t) { return PyLong_FromLong(static_cast<int>(AsWrapper(a[0])->wrapping)); };
  const auto how =
      static_cast<Wrapping>(PyLong_AsLong(Fix(trace, trace.reads.Read(wrapping, {wrapper}, "how $0 is decorated"))));
  Object* callee = Unwrapped(trace, wrapper);
  if (how == Wrapping::kDisabled) BreakGraph(BreakKind::kDisabled, Describe(callee->hint.get()));
  Object* result = Call(trace, callee, arguments);
  if (result == Entered()) {
    trace.frames.back().is_compiled = true;
    trace.frames.back().is_fullgraph = how == Wrapping::kFullgraph;
  }
  return result;
}

// The descriptors of builtin types insist on the type of their first argument.
void CheckSelf(Trace& trace, PyObject* callee, const Arguments& arguments) {
  if (!Py_IS_TYPE(callee, &PyMethodDescr_Type) && !Py_IS_TYPE(callee, &PyWrapperDescr_Type)) return;
  if (arguments.size() == 0 || !IsInstance(trace, arguments[0], PyDescr_TYPE(callee))) throw Raised{PyExc_TypeError};
}

// Returns whether the callee is a weak reference that the guards may follow. Most are not traced, since their referents
// may have been dropped earlier in the region.
bool IsTracedWeakReference(const Trace& trace, const Object* callee) {
  if (callee->is_new || !PyWeakref_CheckRefExact(callee->hint.get())) return false;
  const Ref referent = Ref::Checked(PyObject_CallNoArgs(callee->hint.get()));
  return AskEach(trace.libraries, &ArrayLibrary::MayBeFollowedWeakly, Py_TYPE(referent.get()));
}

// Returns null if no model, library or prelude routine takes the call.
Object* CallModelled(Trace& trace, Object* callee, const Arguments& arguments) {
  PyObject* native = Fix(trace, callee);
  CheckSelf(trace, native, arguments);
  if (trace.warnings.modelled_call.step != trace.UserStep())
    trace.warnings.modelled_call = {trace.step, native, arguments};
  if (Object* result = CallOnPacked(trace, native, arguments)) return result;
  const Model* model = Models().Find(native);
  if (Object* result = model != nullptr ? (*model)(trace, arguments) : nullptr) return result;
  for (const auto& library : trace.libraries) {
    if (Object* result = library->CallUnlisted(callee, arguments)) return result;
  }
  if (Object* result = Models().IsPure(native) ? trace.folder.FoldCall(callee, arguments) : nullptr) return result;
  if (Object* result = Models().IsReadOnly(native) ? CallReadOnly(trace, callee, arguments) : nullptr) return result;
  if (PyObject* routine = Models().RoutineFor(native)) return Inline(trace, trace.objects.Constant(routine), arguments);
  if (Py_IS_TYPE(native, &PyWrapperDescr_Type)) return CallSlotWrapper(trace, callee, arguments);
  const bool allocates = PyCFunction_Check(native) && PyCFunction_GET_SELF(native) != nullptr &&
                         PyType_Check(PyCFunction_GET_SELF(native)) &&
                         std::string_view(reinterpret_cast<PyCFunctionObject*>(native)->m_ml->ml_name) == "__new__";
  return allocates ? Allocate(trace, AsType(PyCFunction_GET_SELF(native)), arguments) : nullptr;
}

// Returns whether the prelude's `construct` can trace this class, which is in doubt only if it is written in C.
bool IsConstructible(PyTypeObject* cls) {
  return !IsBuiltin(cls) || PyType_HasFeature(cls, Py_TPFLAGS_BASE_EXC_SUBCLASS) || cls == &PyBaseObject_Type ||
         Models().Knows(_PyType_Lookup(cls, Intern("__init__")));
}

Object* CallClass(Trace& trace, Object* cls, const Arguments& arguments) {
  if (Object* result = CallModelled(trace, cls, arguments)) return result;
  PyTypeObject* type = AsType(cls->hint.get());
  const bool is_plain = !IsBuiltin(type) || type == &PyBaseObject_Type || type->tp_init != PyBaseObject_Type.tp_init;
  if (!is_plain || !IsConstructible(type)) BreakAtCall(trace, AsObject(type), arguments);
  return Inline(trace, trace.objects.Constant(Prelude("protocols.construct")), arguments.WithFirst(cls));
}

Object* CallBuiltin(Trace& trace, Object* callee, const Arguments& arguments) {
  if (PyCFunction_Check(callee->hint.get()) && !Models().Knows(callee->hint.get()) &&
      Ref::Steal(ReadUnbound(std::array{callee->hint.get()}.data(), 1))) {
    Object* method = trace.reads.ReadOptional(ReadUnbound, {callee}, "$0.__func__");
    return Call(trace, method, arguments.WithFirst(Field(trace, callee, "__self__")));
  }
  Object* result = CallModelled(trace, callee, arguments);
  if (result == nullptr) BreakAtCall(trace, callee->hint.get(), arguments);
  return result;
}

Object* CallMethodOfType(Trace& trace, Object* method, const Arguments& arguments) {
  PyTypeObject* type = TypeOf(trace, method);
  if (type == &PyFunction_Type || type == &PyWrapperDescr_Type || type == &PyMethodDescr_Type || type == wrapper_type) {
    return Call(trace, method, arguments);
  }
  return Inline(trace, trace.objects.Constant(Prelude("protocols.call_descriptor")), arguments.WithFirst(method));
}

}  // namespace

Object* Entered() {
  static auto* const marker = new Object;
  return marker;
}

Object* Unwrapped(Trace& trace, Object* wrapper) {
  return trace.reads.Read([](Args a, size_t) { return Py_NewRef(AsWrapper(a[0])->wrapped); }, {wrapper},
                          "$0.__wrapped__");
}

bool DecoratesOwnCode(const Object* function) {
  PyObject* attributes =
      function->hint ? reinterpret_cast<PyFunctionObject*>(function->hint.get())->func_dict : nullptr;
  PyObject* wrapped = attributes != nullptr ? PyDict_GetItem(attributes, Intern("__wrapped__")) : nullptr;
  return wrapped != nullptr && PyFunction_Check(wrapped) && !IsOfLibrary(PyFunction_GET_CODE(wrapped));
}

Object* ScopeOf(Object* function) { return function->is_new ? function->As<Function>()->enclosing : function; }

Object* FunctionPart(Trace& trace, Object* function, std::string_view name) {
  if (const Function* made = function->As<Function>()) {
    if (name == "__code__") return made->code;
    const auto part = std::ranges::find(made->parts, trace.objects.String(name), &std::pair<Object*, Object*>::first);
    return part != made->parts.end() ? part->second : trace.objects.None();
  }
  // A constant function belongs to the prelude, which never changes, so it needs no guard.
  if (function->reg < 0) return trace.objects.Constant(GetAttribute(function->hint.get(), std::string(name).c_str()));
  if (name != "__code__") return Field(trace, function, name);
  return trace.reads.Read([](Args a, size_t) { return Py_NewRef(PyFunction_GET_CODE(a[0])); }, {function},
                          "$0.__code__");
}

Object* Call(Trace& trace, Object* callee, const Arguments& arguments) {
  if (++trace.budget.native_depth > kDeepestInlining) BreakGraph(BreakKind::kTooLarge, "the depth of calls");
  const absl::Cleanup leave = [&] { --trace.budget.native_depth; };
  if (const Method* method = callee->As<Method>())
    return Call(trace, method->function, arguments.WithFirst(method->self));
  if (const Emulation* emulation = callee->As<Emulation>();
      emulation != nullptr && emulation->implementation->type == &PyFunction_Type) {
    return Call(trace, emulation->implementation, arguments);
  }
  PyTypeObject* type = TypeOf(trace, callee);
  if (type == &PyFunction_Type) {
    PyObject* function = callee->hint.get();
    const bool is_modelled = !callee->is_new && (Models().Knows(function) ||
                                                 AskEach(trace.libraries, &ArrayLibrary::ModelsUnlisted, function));
    Object* result = is_modelled ? CallModelled(trace, callee, arguments) : nullptr;
    return result != nullptr ? result : Inline(trace, callee, arguments);
  }
  if (type == &PyMethod_Type) {
    Object* function = Field(trace, callee, "__func__");
    return Call(trace, function, arguments.WithFirst(Field(trace, callee, "__self__")));
  }
  if (IsWrapperType(type)) return CallWrapper(trace, callee, arguments);
  if (Object* result = CallLibraryCache(trace, callee, arguments)) return result;
  if (IsTracedWeakReference(trace, callee) && trace.frames.back().code->is_library && arguments.size() == 0 &&
      arguments.keywords.empty())
    return CallReadOnly(trace, callee, arguments);
  Object* method = LookupOnType(trace, callee, "__call__");
  if (method == nullptr) throw Raised{PyExc_TypeError};
  if (!callee->is_new && TypeOf(trace, method) == &PyWrapperDescr_Type) {
    if (PyType_Check(callee->hint.get()) && Inherits(trace, callee, &PyType_Type, "__call__"))
      return CallClass(trace, callee, arguments);
    if (!Models().Knows(Fix(trace, method))) return CallBuiltin(trace, callee, arguments);
  }
  return CallMethodOfType(trace, method, arguments.WithFirst(callee));
}

Object* CallReadOnly(Trace& trace, Object* callee, Arguments arguments, Native native) {
  for (Object*& argument : arguments.positional) {
    if ((argument = RealKey(trace, argument)) == nullptr) return nullptr;
  }
  Objects operands = arguments.WithFirst(callee).positional;
  Objects names;
  for (const auto& [name, value] : arguments.keywords) {
    names.push_back(name);
    if (operands.emplace_back(RealKey(trace, value)) == nullptr) return nullptr;
  }
  if (!names.empty()) operands.push_back(trace.folder.Realize(trace.objects.Tuple(names)));
  const Operation call = names.empty() ? Operation::kCall : Operation::kCallWithNames;
  return trace.reads.Read(native != nullptr ? native : NativeOf(call), operands, Info(call).text);
}

Object* CallPrelude(Trace& trace, std::string_view name, Objects arguments) {
  return Call(trace, trace.objects.Constant(Prelude(name)), {std::move(arguments)});
}

Object* CallSpecial(Trace& trace, std::string_view name, const Objects& arguments) {
  Object* method = LookupOnType(trace, arguments[0], name);
  return method != nullptr ? CallMethodOfType(trace, method, {arguments}) : nullptr;
}

void CannotTrace(Trace& trace, const std::string& what, Object* object) {
  BreakGraph(BreakKind::kPythonOperation,
             absl::StrCat(what, " on an object of type `", TypeOf(trace, object)->tp_name, "`"));
}

}  // namespace suture
