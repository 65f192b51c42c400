#include "frontend/tracer/objects/sets.h"

#include <algorithm>

#include "frontend/interpreter/natives.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/packed/methods.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/drops.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

struct SetMethod {
  const char* name;
  bool takes_key;  // Otherwise the method's arguments are collections of keys.
  enum Effect : uint8_t { kReads, kChanges, kChangesAndAnswers } effect;
};

constexpr SetMethod kMethods[] = {
    {"__contains__", true, SetMethod::kReads},
    {"__len__", false, SetMethod::kReads},
    {"__eq__", false, SetMethod::kReads},
    {"__ne__", false, SetMethod::kReads},
    {"__lt__", false, SetMethod::kReads},
    {"__le__", false, SetMethod::kReads},
    {"__gt__", false, SetMethod::kReads},
    {"__ge__", false, SetMethod::kReads},
    {"__or__", false, SetMethod::kReads},
    {"__and__", false, SetMethod::kReads},
    {"__sub__", false, SetMethod::kReads},
    {"__xor__", false, SetMethod::kReads},
    {"union", false, SetMethod::kReads},
    {"intersection", false, SetMethod::kReads},
    {"difference", false, SetMethod::kReads},
    {"symmetric_difference", false, SetMethod::kReads},
    {"issubset", false, SetMethod::kReads},
    {"issuperset", false, SetMethod::kReads},
    {"isdisjoint", false, SetMethod::kReads},
    {"copy", false, SetMethod::kReads},
    {"add", true, SetMethod::kChanges},
    {"discard", true, SetMethod::kChanges},
    {"update", false, SetMethod::kChanges},
    {"clear", false, SetMethod::kChanges},
    {"difference_update", false, SetMethod::kChanges},
    {"intersection_update", false, SetMethod::kChanges},
    {"symmetric_difference_update", false, SetMethod::kChanges},
    {"pop", false, SetMethod::kChangesAndAnswers},
};

bool IsSet(Trace& trace, Object* object) {
  return TypeOf(trace, object) == &PySet_Type || object->type == &PyFrozenSet_Type;
}

Set& SetStateOf(Trace& trace, Object* set) {
  trace.packer.RequireUnpacked(set);
  return set->As<Set>() != nullptr ? *set->As<Set>() : set->payload.emplace<Set>();
}

// `call` is a callee and its real arguments. A set that it makes is private.
Object* PerformCall(Trace& trace, const Objects& call) {
  Object* result = trace.reads.Perform(NativeOf(Operation::kCall), call, Info(Operation::kCall).text);
  if (PySet_CheckExact(result->hint.get()) && result->As<Set>() == nullptr) result->payload = Set{.is_private = true};
  return result;
}

Object* Copy(Trace& trace, Object* set) {
  RequireAtMost(trace, set, kMostItemsToChange);
  return PerformCall(trace, {trace.objects.Constant(AsObject(&PySet_Type)), set});
}

// Returns a real set with the contents that `set` has at this point of the trace.
Object* Current(Trace& trace, Object* set) {
  Set& state = SetStateOf(trace, set);
  if (state.pending.empty()) return set;
  if (state.copy == nullptr) state.copy = Copy(trace, set);
  for (; state.applied < state.pending.size(); ++state.applied) {
    Objects call = state.pending[state.applied];
    call[1] = state.copy;
    PerformCall(trace, call);
  }
  return state.copy;
}

Object* KeyOf(Trace& trace, Object* key) {
  RequirePlainKey(trace, key);
  Object* real = RealKey(trace, key);
  if (real == nullptr || real->is_placeholder_id())
    BreakGraph(BreakKind::kPythonOperation, "a set of objects that are made in the region");
  return real;
}

Object* TupleOfKeys(Trace& trace, const Objects& keys) {
  Objects reals;
  for (Object* key : Objects(keys)) reals.push_back(KeyOf(trace, key));
  return trace.reads.Read(NativeOf(Operation::kBuildTuple), reals, "($*)");
}

// Returns a real collection with the object's keys, or null unless the object is a builtin collection.
Object* CollectionOf(Trace& trace, Object* object) {
  if (IsSet(trace, object)) return Current(trace, object);
  if (!object->is_new && (object->type == &PyUnicode_Type || object->type == &PyRange_Type)) return object;
  const Objects* items = PlainItems(trace, object);
  return items != nullptr ? TupleOfKeys(trace, *items) : nullptr;
}

// A method keeps the changes that it has made when it meets an unhashable item, so that error is left to CPython.
Object* ArgumentOf(Trace& trace, const SetMethod& row, Object* argument) {
  if (row.takes_key) return KeyOf(trace, argument);
  try {
    return CollectionOf(trace, argument);
  } catch (const Raised&) {
    if (row.effect == SetMethod::kReads) throw;
    StopAtError("changing a set");
  }
}

PyObject* HoldsObjects(PyObject* const* a, size_t) {
  const visitproc is_object = [](PyObject* item, void*) { return IsBuiltin(Py_TYPE(item)) ? 0 : 1; };
  return PyBool_FromLong(PySet_Type.tp_traverse(a[0], is_object, nullptr));
}

// The trace does not track which items methods other than `discard` remove. So it leaves them to CPython if an item
// might have a finalizer.
void NoteRemovals(Trace& trace, std::string_view name, const Objects& call) {
  if (name == "add" || name == "update") return;
  if (name == "discard") {
    NoteDropOfKey(trace, call[1], call[2]);
    return;
  }
  Object* source = name == "clear" || name == "intersection_update" ? call[1] : call[2];
  if (source->type == &PySet_Type &&
      trace.folder.IsTrue(trace.reads.Read(HoldsObjects, {source}, "whether $0 holds objects")))
    StopSilently();
}

Object* CallMethod(Trace& trace, PyObject* method, const SetMethod& row, const Arguments& arguments) {
  Object* self = arguments[0];
  if (!IsSet(trace, self) || !arguments.keywords.empty()) return nullptr;
  const bool is_operator = std::string_view(row.name).starts_with("__") && !row.takes_key && arguments.size() == 2;
  if (is_operator && !IsInstance(trace, arguments[1], &PySet_Type) &&
      !IsInstance(trace, arguments[1], &PyFrozenSet_Type)) {
    return trace.objects.Constant(Py_NotImplemented);
  }
  Objects call = {trace.objects.Constant(method), self};
  for (Object* argument : arguments.WithoutFirst().positional) {
    if (call.emplace_back(ArgumentOf(trace, row, argument)) != nullptr) continue;
    if (is_operator || arguments.size() != 2) return nullptr;
    return CallPrelude(trace, "sets.with_items_of", {call[0], self, argument});
  }
  if (row.effect == SetMethod::kReads) {
    call[1] = Current(trace, self);
    return PerformCall(trace, call);
  }
  trace.packer.NoteChange(self);
  Set& state = SetStateOf(trace, self);
  ++state.version;
  if (state.is_private) return PerformCall(trace, call);
  if (row.effect == SetMethod::kChangesAndAnswers || call.size() != (std::string_view(row.name) == "clear" ? 2 : 3))
    return nullptr;
  // An argument may change before the exit.
  if (call.size() == 3 && call[2]->type == &PySet_Type) call[2] = Copy(trace, call[2]);
  NoteRemovals(trace, row.name, call);
  state.pending.push_back(std::move(call));
  return trace.objects.None();
}

Object* IterateSet(Trace& trace, const Arguments& arguments) {
  Object* set = arguments[0];
  if (!IsSet(trace, set) || !SetStateOf(trace, set).pending.empty()) return nullptr;
  Object* items = PerformCall(trace, {trace.objects.Constant(AsObject(&PyTuple_Type)), set});
  return NewIterator(trace, &PySetIter_Type,
                     {.source = items, .container = set, .version = SetStateOf(trace, set).version});
}

Object* Construct(Trace& trace, PyTypeObject* type, const Arguments& arguments) {
  if (arguments.size() > 1 || !arguments.keywords.empty()) return nullptr;
  // The guards cannot make a set on one path only.
  const size_t birthplace = trace.packer.BirthplaceHere();
  const bool has_data =
      arguments.size() == 1 && (DependsOnData(arguments[0]) || trace.packer.IsOnlyPacked(arguments[0]));
  if (type == &PySet_Type && (trace.is_forked || has_data || trace.packer.IsPlanned(birthplace))) {
    if (Object* set = trace.packer.New(type))
      return arguments.size() == 0 ? set : CallPrelude(trace, "packed.filled", {set, arguments[0]});
  }
  Objects call = {trace.objects.Constant(AsObject(type))};
  if (arguments.size() == 1 && call.emplace_back(CollectionOf(trace, arguments[0])) == nullptr) {
    return CallPrelude(trace, "sets.from_items_of", {call[0], arguments[0]});
  }
  Object* set = PerformCall(trace, call);
  if (type == &PySet_Type) set->birthplace = birthplace;
  return set;
}

}  // namespace

Object* BuildSet(Trace& trace, const Objects& items) {
  return Construct(trace, &PySet_Type, {{trace.objects.Tuple(items)}});
}

void AddSetModels(ModelTable& table) {
  for (PyTypeObject* type : {&PySet_Type, &PyFrozenSet_Type}) {
    for (const SetMethod& row : kMethods) {
      PyObject* method = _PyType_Lookup(type, Intern(row.name));
      table.Add(type, row.name, [method, &row](Trace& t, const Arguments& a) { return CallMethod(t, method, row, a); });
    }
    table.Add(type, "__iter__", WithArity(1, IterateSet));
    table.Add(AsObject(type), [type](Trace& t, const Arguments& a) { return Construct(t, type, a); });
  }
}

}  // namespace suture
