// Models the builtins that ask about types and identity, and suture's own markers.
#include <algorithm>

#include "frontend/guards/guard_recorder.h"
#include "frontend/interpreter/natives.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using Args = PyObject* const*;

constexpr int kDeepestClassTuple = 16;

// Returns whether `cls` is among `classes` or derives from one, or nullopt if a metaclass's own `hook` must be called.
std::optional<bool> Derives(Trace& trace, Object* cls, Object* classes, const char* hook, int depth = 0) {
  if (TypeOf(trace, classes) == AsType(Import("types.UnionType"))) classes = Field(trace, classes, "__args__");
  if (IsInstance(trace, classes, &PyTuple_Type) && depth < kDeepestClassTuple) {
    for (Object* member : Objects(ItemsOf(trace, classes))) {
      const std::optional<bool> derives = Derives(trace, cls, member, hook, depth + 1);
      if (derives != false) return derives;
    }
    return false;
  }
  if (!IsInstance(trace, classes, &PyType_Type)) return std::nullopt;
  if (Inherits(trace, classes, &PyType_Type, hook)) return IsSubclass(trace, cls, classes);
  for (const char* name : {"__instancecheck__", "__subclasscheck__"}) {
    if (Fix(trace, LookupOnType(trace, classes, name)) != _PyType_Lookup(AsType(Import("abc.ABCMeta")), Intern(name)))
      return std::nullopt;
  }
  // An abstract base class remembers its answers, so asking again has no effect.
  const Native ask = [](Args a, size_t) {
    const int answer = PyObject_IsSubclass(a[0], a[1]);
    return answer < 0 ? nullptr : PyBool_FromLong(answer);
  };
  return trace.folder.IsTrue(trace.reads.Read(ask, {cls, classes}, "issubclass($0, $1)"));
}

Object* IsInstanceOf(Trace& trace, const Arguments& arguments) {
  const std::optional<bool> derives = Derives(trace, ClassOf(trace, arguments[0]), arguments[1], "__instancecheck__");
  // An object may claim another class by overriding `__class__`.
  if (!derives || (!*derives && !Inherits(trace, arguments[0], &PyBaseObject_Type, "__class__"))) return nullptr;
  return trace.objects.Bool(*derives);
}

Object* IsSubclassOf(Trace& trace, const Arguments& arguments) {
  if (!IsInstance(trace, arguments[0], &PyType_Type)) return nullptr;
  const std::optional<bool> derives = Derives(trace, arguments[0], arguments[1], "__subclasscheck__");
  return derives ? trace.objects.Bool(*derives) : nullptr;
}

Object* Id(Trace& trace, const Arguments& arguments) {
  // A new object has no address yet, and one that the guards compute may be made again, so both get a placeholder.
  if (Object* object = arguments[0]; object->is_new || object->is_derived) {
    RequireKnownIdentity(object);
    constexpr int64_t kFirstStandIn = -0x5'1d00'0000'0000;
    if (object->id == nullptr)
      object->id = trace.objects.MarkUnbuildable(trace.objects.Int(kFirstStandIn - trace.step));
    return object->id;
  }
  Object* id =
      trace.reads.Read([](Args a, size_t) { return PyLong_FromVoidPtr(a[0]); }, arguments.positional, "id($0)");
  id->is_derived = true;
  return id;
}

Object* SortedOrder(Trace& trace, const Arguments& arguments) {
  if (Object* order = trace.folder.FoldCall(trace.objects.Constant(Prelude("intrinsics.sorted_order")), arguments))
    return order;
  BreakGraph(BreakKind::kPythonOperation, "sorting by keys that are not plain numbers, strings or tuples of them");
}

}  // namespace

void AddBuiltinModels(ModelTable& table) {
  table.Add("builtins.type", WithArity(1, [](Trace& t, const Arguments& a) { return ClassOf(t, a[0]); }));
  table.Add("builtins.isinstance", WithArity(2, IsInstanceOf));
  table.Add("builtins.issubclass", WithArity(2, IsSubclassOf));
  table.Add("builtins.callable", WithArity(1, [](Trace& t, const Arguments& a) {
              return t.objects.Bool(LookupOnType(t, a[0], "__call__") != nullptr);
            }));
  table.Add("builtins.id", WithArity(1, Id));
  table.AddIntrinsic("is_subtype", 2,
                     [](Trace& t, const Arguments& a) { return t.objects.Bool(IsSubclass(t, a[0], a[1])); });
  table.AddIntrinsic("folded", 3, [](Trace& t, const Arguments& a) {
    t.packer.AskIfLong(a[1]);
    Object* result = t.folder.IsPure(a[2]) && !t.packer.Has(a[1])
                         ? t.folder.FoldCall(a[0], Arguments{ItemsOf(t, a[2])}.WithFirst(a[1]))
                         : nullptr;
    return result != nullptr ? result : t.objects.Constant(Exhausted());
  });
  table.AddIntrinsic("keys_of_getter", 1, [](Trace& t, const Arguments& a) {
    return t.reads.Read(NativeOf(Operation::kCall), {t.objects.Constant(Prelude("intrinsics.keys_of_getter")), a[0]},
                        "the keys of $1");
  });
  table.AddIntrinsic("fail", 2, [](Trace& t, const Arguments& a) -> Object* { throw Raised{Fix(t, a[0])}; });
  // Only packed containers have a model of this.
  table.AddIntrinsic("keys_of", 1, [](Trace&, const Arguments&) -> Object* { return nullptr; });
  table.AddIntrinsic("sorted_order", 2, SortedOrder);
  table.AddIntrinsic("cannot_trace", 2, [](Trace& t, const Arguments& a) -> Object* {
    if (LibraryOf(t, a[1]) != nullptr || a[1]->is_data())
      BreakGraph(BreakKind::kDataDependentValue, ToUtf8(Fix(t, a[0])));
    CannotTrace(t, ToUtf8(Fix(t, a[0])), a[1]);
  });
  table.AddIntrinsic("mark_while_tracing", 2, [](Trace& t, const Arguments& a) {
    if (!a[0]->is_new) t.recorder().AddMarks(a[0]->reg, Ref::Borrow(Fix(t, a[1])));
    return t.objects.None();
  });
  table.AddIntrinsic("confined_to_region", 1,
                     [](Trace& t, const Arguments& a) { return t.objects.MarkUnbuildable(a[0]); });
  table.AddIntrinsic("is_compiling", 0, [](Trace& t, const Arguments&) { return t.objects.Bool(true); });
  table.AddIntrinsic("graph_break", 0, [](Trace&, const Arguments&) -> Object* { BreakGraph(BreakKind::kDeclared); });
}

}  // namespace suture
