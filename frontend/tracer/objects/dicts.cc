// Models the basic methods of dicts and their views. The prelude builds the others on them.
#include "frontend/guards/stamps.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using Yields = Iterator::Yields;

Object* DictGetItem(Trace& trace, const Arguments& arguments) {
  if (Object* value = DictGet(trace, arguments[0], arguments[1])) return value;
  if (Object* made = CallSpecial(trace, "__missing__", arguments.positional)) return made;
  throw Raised{PyExc_KeyError};
}

Object* GetOrDefault(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> bound = Match(arguments, {"self", "key", "default=", "/"});
  if (!bound) throw Raised{PyExc_TypeError};
  Object* value = DictGet(trace, arguments[0], arguments[1]);
  return value != nullptr ? value : (*bound)[2] != nullptr ? (*bound)[2] : trace.objects.None();
}

// A null value deletes the key.
Object* Write(Trace& trace, Object* dict, Object* key, Object* value) {
  if (value == nullptr && DictGet(trace, dict, key) == nullptr) throw Raised{PyExc_KeyError};
  DictSet(trace, dict, key, value);
  return trace.objects.None();
}

Object* DictLength(Trace& trace, Object* dict) {
  const Mapping& mapping = *AsMapping(trace, dict);
  if (mapping.complete || mapping.changed) return trace.objects.Int(std::ssize(DictContents(trace, dict)) / 2);
  return trace.reads.Read(ReadDictLength, {dict}, "len($0)");
}

Object* IterateDict(Trace& trace, PyTypeObject* type, Object* dict, Yields yields) {
  return NewIterator(
      trace, type,
      {.source = dict, .yields = yields, .container = dict, .version = CompleteMapping(trace, dict).version});
}

// Returns the dict behind a view or proxy, or null unless the trace has made that.
Object* DictOf(Object* view) { return view->is_new ? view->As<Recipe>()->args[0] : nullptr; }

// Keeps the models of dict and OrderedDict apart, since `dict`'s own methods ignore an OrderedDict's order.
Model OnlyOn(PyTypeObject* base, size_t count, Model model) {
  return WithArity(count, [base, model = std::move(model)](Trace& t, const Arguments& a) {
    return IsInstance(t, a[0], &PyODict_Type) == (base == &PyODict_Type) ? model(t, a) : nullptr;
  });
}

void AddView(ModelTable& table, PyTypeObject* base, const char* name, Yields yields) {
  const Ref sample =
      Ref::Checked(PyObject_CallMethod(Ref::Checked(PyObject_CallNoArgs(AsObject(base))).get(), name, nullptr));
  PyTypeObject* view_type = Py_TYPE(sample.get());
  PyTypeObject* iterator_type = Py_TYPE(Ref::Checked(PyObject_GetIter(sample.get())).get());
  PyObject* method = _PyType_Lookup(base, Intern(name));
  table.Add(method, OnlyOn(base, 1, [=](Trace& t, const Arguments& a) {
              return t.objects.New(view_type, Recipe{t.objects.Constant(method), {a[0]}});
            }));
  table.Add(view_type, "__iter__", WithArity(1, [=](Trace& t, const Arguments& a) {
              return DictOf(a[0]) != nullptr ? IterateDict(t, iterator_type, DictOf(a[0]), yields) : nullptr;
            }));
  table.Add(view_type, "__len__", WithArity(1, [](Trace& t, const Arguments& a) {
              return DictOf(a[0]) != nullptr ? DictLength(t, DictOf(a[0])) : nullptr;
            }));
  if (yields != Yields::kKeys) return;
  table.Add(base, "__iter__",
            OnlyOn(base, 1, [=](Trace& t, const Arguments& a) { return IterateDict(t, iterator_type, a[0], yields); }));
  table.Add(view_type, "__contains__", WithArity(2, [](Trace& t, const Arguments& a) {
              return DictOf(a[0]) != nullptr ? t.objects.Bool(DictGet(t, DictOf(a[0]), a[1]) != nullptr) : nullptr;
            }));
}

// The mapping is the one field of a proxy.
PyObject* ReadProxied(PyObject* const* a, size_t) { return Py_NewRef(*reinterpret_cast<PyObject**>(a[0] + 1)); }

}  // namespace

void AddDictModels(ModelTable& table) {
  table.Add(&PyDict_Type, "__getitem__", WithArity(2, DictGetItem));
  table.Add(&PyDict_Type, "get", GetOrDefault);
  table.Add(&PyDict_Type, "__contains__", WithArity(2, [](Trace& t, const Arguments& a) {
    return t.objects.Bool(DictGet(t, a[0], a[1]) != nullptr);
  }));
  table.Add(&PyDict_Type, "__len__", WithArity(1, [](Trace& t, const Arguments& a) { return DictLength(t, a[0]); }));
  for (PyTypeObject* base : {&PyDict_Type, &PyODict_Type}) {
    table.Add(base, "__setitem__",
              OnlyOn(base, 3, [](Trace& t, const Arguments& a) { return Write(t, a[0], a[1], a[2]); }));
    table.Add(base, "__delitem__",
              OnlyOn(base, 2, [](Trace& t, const Arguments& a) { return Write(t, a[0], a[1], nullptr); }));
    AddView(table, base, "keys", Yields::kKeys);
    AddView(table, base, "values", Yields::kValues);
    AddView(table, base, "items", Yields::kPairs);
  }
  table.AddIntrinsic("proxied", 1, [](Trace& t, const Arguments& a) {
    if (a[0]->is_new) return DictOf(a[0]);
    Object* mapping = t.reads.Read(ReadProxied, {a[0]}, "$0");
    const Native is_of_class = [](PyObject* const* x, size_t) {
      return PyBool_FromLong(x[0] == AsType(x[1])->tp_dict);
    };
    for (const ClassWrite& write : t.deferred.class_writes) {
      if (Fix(t, t.reads.Read(is_of_class, {mapping, write.cls}, "($0 is vars($1))")) == Py_True)
        CannotTrace(t, "reading, after a change to a class,", a[0]);
    }
    return mapping;
  });
  table.Add(AsObject(&PyDictProxy_Type), WithArity(1, [](Trace& t, const Arguments& a) {
              return AsMapping(t, a[0]) != nullptr
                         ? t.objects.New(&PyDictProxy_Type,
                                         Recipe{t.objects.Constant(AsObject(&PyDictProxy_Type)), {a[0]}})
                         : nullptr;
            }));
}

}  // namespace suture
