#include "frontend/tracer/state/containers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/guards/stamps.h"
#include "frontend/interpreter/natives.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/drops.h"

namespace suture {
namespace {

using Args = PyObject* const*;

// A real container with more items is left to the interpreter.
constexpr int64_t kMostItems = 100'000;
constexpr int64_t kMostKeys = 1024;
constexpr int kDeepestKey = 32;

// These reads use the builtin base type's slots, and so bypass whatever a subclass overrides.
PySequenceMethods& SlotsOf(PyObject* sequence) {
  return *(PyList_Check(sequence)    ? &PyList_Type
           : PyTuple_Check(sequence) ? &PyTuple_Type
                                     : DequeType())
              ->tp_as_sequence;
}

PyObject* ReadLength(Args a, size_t) { return PyLong_FromSsize_t(SlotsOf(a[0]).sq_length(a[0])); }

PyObject* ReadItem(Args a, size_t) {
  const Py_ssize_t index = PyNumber_AsSsize_t(a[1], PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) return nullptr;
  return SlotsOf(a[0]).sq_item(a[0], index < 0 ? index + SlotsOf(a[0]).sq_length(a[0]) : index);
}

PyObject* ReadKeys(Args a, size_t) {
  const Ref keys = Ref::Steal((PyODict_Check(a[0]) ? PyODict_Type : PyDict_Type).tp_iter(a[0]));
  return keys ? PySequence_Tuple(keys.get()) : nullptr;
}

bool IsConstantTuple(const Object* object) { return object->is_constant() && PyTuple_CheckExact(object->hint.get()); }

Object* RealLength(Trace& trace, Object* sequence) {
  if (IsConstantTuple(sequence)) return trace.objects.Int(Py_SIZE(sequence->hint.get()));
  Object* length = trace.reads.Read(ReadLength, {sequence}, "len($0)");
  length->type = &PyLong_Type;
  return length;
}

bool IsPlainKeyWithin(Trace& trace, Object* key, int depth) {
  if (TypeOf(trace, key) == &PySlice_Type || key->is_data() || CarrierOf(key) != nullptr ||
      trace.packer.IsOnlyPacked(key))
    return false;
  if (AsSequence(trace, key) != nullptr) {
    const auto plain = [&](Object* item) { return IsPlainKeyWithin(trace, item, depth + 1); };
    return depth < kDeepestKey && Inherits(trace, key, &PyTuple_Type, "__hash__") &&
           Inherits(trace, key, &PyTuple_Type, "__eq__") && (key->type == &PyTuple_Type || !key->is_new) &&
           std::ranges::all_of(Objects(ItemsOf(trace, key)), plain);
  }
  if (trace.folder.IsPure(key) || AskEach(trace.libraries, &ArrayLibrary::IsHashedByIdentity, key)) return true;
  // The hash of an enum member is written in Python, but is that of its name.
  const bool is_member =
      !key->is_new && Fix(trace, LookupOnType(trace, key, "__hash__")) == Import("enum.Enum.__hash__");
  for (PyTypeObject* base : {&PyBaseObject_Type, &PyLong_Type, &PyUnicode_Type}) {
    if (Inherits(trace, key, base, "__eq__") && (is_member || Inherits(trace, key, base, "__hash__"))) return true;
  }
  return false;
}

// Returns the Python object that stands for `key` in Mapping::positions.
Ref Surrogate(Trace& trace, Object* key) {
  if (!key->is_new) return Ref::Borrow(Fix(trace, key));
  if (key->type != &PyTuple_Type) return Ref::Checked(Py_BuildValue("ON", Exhausted(), PyLong_FromVoidPtr(key)));
  const Objects items = ItemsOf(trace, key);
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i)
    PyTuple_SET_ITEM(tuple.get(), i, Surrogate(trace, items[i]).release());
  return tuple;
}

Mapping::Entry* FindEntry(Trace& trace, Mapping& mapping, Object* key) {
  if (mapping.entries.empty()) return nullptr;
  PyObject* position = PyDict_GetItemWithError(mapping.positions.get(), Surrogate(trace, key).get());
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return position != nullptr ? &mapping.entries[PyLong_AsSsize_t(position)] : nullptr;
}

void AppendEntry(Trace& trace, Mapping& mapping, const Mapping::Entry& entry) {
  if (!mapping.positions) mapping.positions = Ref::Checked(PyDict_New());
  // Another path's copy of the mapping may share the dict, so it is copied on write.
  if (Py_REFCNT(mapping.positions.get()) > 1) mapping.positions = Ref::Checked(PyDict_Copy(mapping.positions.get()));
  const Ref position = Ref::Checked(PyLong_FromSize_t(mapping.entries.size()));
  if (PyDict_SetItem(mapping.positions.get(), Surrogate(trace, entry.key).get(), position.get()) < 0)
    throw PythonError();
  mapping.entries.push_back(entry);
}

void WriteEntry(Trace& trace, Mapping& mapping, Object* key, Object* value) {
  Mapping::Entry* entry = FindEntry(trace, mapping, key);
  if (entry == nullptr || entry->value == nullptr || value == nullptr) ++mapping.version;
  if (entry != nullptr && (entry->value != nullptr || value == nullptr)) {
    *entry = {entry->key, value, true, entry->was_removed || value == nullptr};
    return;
  }
  if (entry != nullptr) entry->key = nullptr;
  AppendEntry(trace, mapping, {key, value, true, entry != nullptr || value == nullptr});
}

Mapping& SettledMapping(Trace& trace, Object* dict) {
  Mapping& mapping = *AsMapping(trace, dict);
  const Objects deferred = std::exchange(mapping.deferred, {});
  for (size_t i = 0; i < deferred.size(); i += 2) WriteEntry(trace, mapping, deferred[i], deferred[i + 1]);
  return mapping;
}

// Returns the text that names an item of a real dict, for OutsideReads::Read.
std::string TextOfValue(Trace& trace, Object* dict, Object* key) {
  const std::string owner = NameOf(trace, dict);
  if (owner.ends_with(".__dict__") && key->is_fixed && owner.find('$') == std::string::npos)
    return owner.substr(0, owner.size() - 8) + "$'1";
  return owner.ends_with(".__globals__") || owner.ends_with(".__builtins__") ? "$'1" : "$0[$1]";
}

Object* ReadRealValue(Trace& trace, Object* dict, Object* key) {
  return trace.reads.ReadOptional(ReadDictValue, {dict, key}, TextOfValue(trace, dict, key));
}

PyObject* ReadCell(Args a, size_t) { return PyCell_Get(a[0]); }

}  // namespace

PyTypeObject* DequeType() {
  static PyTypeObject* type = nullptr;
  if (type == nullptr) type = AsType(Import("collections.deque"));
  return type;
}

Object* MaxlenOf(Trace& trace, Object* deque) {
  return BindDescriptor(trace, trace.objects.Constant(Import("collections.deque.maxlen")), deque, nullptr);
}

Sequence* AsSequence(Trace& trace, Object* object) {
  trace.packer.RequireUnpacked(object);
  if (auto* known = object->As<Sequence>()) return known;
  PyTypeObject* type = TypeOf(trace, object);
  const bool is_sequence = PyType_HasFeature(type, Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS) ||
                           PyType_IsSubtype(type, DequeType()) != 0;
  return is_sequence ? &object->payload.emplace<Sequence>(Sequence{.complete = false}) : nullptr;
}

Object* SequenceLength(Trace& trace, Object* sequence) {
  const Sequence& known = *AsSequence(trace, sequence);
  if (known.complete || !known.growth) return trace.objects.Int(std::ssize(ItemsOf(trace, sequence)));
  Object* real = RealLength(trace, sequence);
  return known.growth == 0 ? real : trace.folder.Fold(Operation::kAdd, {real, trace.objects.Int(*known.growth)});
}

Object* SequenceItem(Trace& trace, Object* sequence, Object* index) {
  const Sequence& known = *AsSequence(trace, sequence);
  if (!known.complete && known.pending.empty() && !(IsConstantTuple(sequence) && index->is_fixed)) {
    return trace.reads.Read(ReadItem, {sequence, index}, "$0[$1]");
  }
  const Py_ssize_t position = PyNumber_AsSsize_t(Fix(trace, index), nullptr);
  const bool was_appended =
      !known.pending.empty() && known.pending.back()[0]->hint.get() == Import("builtins.list.append");
  if (position == -1 && was_appended) return known.pending.back()[2];
  const Objects& items = ItemsOf(trace, sequence);
  if (position < -std::ssize(items) || position >= std::ssize(items)) throw Raised{PyExc_IndexError};
  return items[position < 0 ? position + std::ssize(items) : position];
}

Objects& ItemsOf(Trace& trace, Object* sequence) {
  Sequence& known = *AsSequence(trace, sequence);
  if (known.complete) return known.items;
  if (!known.pending.empty()) RequireAtMost(trace, sequence, kMostItemsToChange);
  Object* length = RealLength(trace, sequence);
  if (PyLong_AsLongLong(length->hint.get()) > kMostItems) {
    length->is_derived = true;
    trace.folder.IsTrue(trace.folder.Fold(Operation::kGreater, {length, trace.objects.Int(kMostItems)}));
    BreakGraph(BreakKind::kTooLarge, "the items of one container");
  }
  const Py_ssize_t count = PyLong_AsSsize_t(Fix(trace, length));
  for (Py_ssize_t i = 0; i < count; ++i) {
    known.items.push_back(IsConstantTuple(sequence)
                              ? trace.objects.Constant(PyTuple_GET_ITEM(sequence->hint.get(), i))
                              : trace.reads.Read(ReadItem, {sequence, trace.objects.Int(i)}, "$0[$1]"));
  }
  known.complete = true;
  // These calls are traced for a second time, so their version changes and drops have been noted already.
  const int version = known.version;
  const size_t drops = trace.recorder().drops().size();
  for (const Objects& call : std::exchange(known.pending, {})) Call(trace, call[0], Arguments{call}.WithoutFirst());
  known.version = version;
  trace.recorder().drops().resize(drops);
  return known.items;
}

bool IsTupleOrList(Trace& trace, Object* object) {
  return TypeOf(trace, object) == &PyTuple_Type || object->type == &PyList_Type;
}

const Objects* PlainItems(Trace& trace, Object* object) {
  return IsTupleOrList(trace, object) ? &ItemsOf(trace, object) : nullptr;
}

std::optional<Objects> SliceParts(Trace& trace, Object* object) {
  if (TypeOf(trace, object) != &PySlice_Type) return std::nullopt;
  if (object->is_new) return object->As<Recipe>()->args;
  Objects parts;
  const Native read = [](Args a, size_t) { return PyObject_GetAttr(a[0], a[1]); };
  for (const char* name : {"start", "stop", "step"}) {
    parts.push_back(object->reg < 0 ? trace.objects.Constant(GetAttribute(object->hint.get(), name))
                                    : trace.reads.Read(read, {object, trace.objects.String(name)}, "$0.$'1"));
  }
  return parts;
}

Object* NewSlice(Trace& trace, Object* start, Object* stop, Object* step) {
  return trace.objects.New(&PySlice_Type, Recipe{trace.objects.Constant(AsObject(&PySlice_Type)), {start, stop, step}});
}

void NoteChange(Trace& trace, PyObject* method, const Objects& arguments, std::optional<int64_t> growth) {
  trace.packer.NoteChange(arguments[0]);
  Sequence& sequence = *AsSequence(trace, arguments[0]);
  if (growth != 0) ++sequence.version;
  sequence.growth = sequence.growth && growth ? std::optional(*sequence.growth + *growth) : std::nullopt;
  if (!arguments[0]->is_new)
    sequence.pending.push_back(Arguments{arguments}.WithFirst(trace.objects.Constant(method)).positional);
}

void NoteDropOfItem(Trace& trace, Object* sequence, Object* index, Object* successor) {
  NoteDrop(trace, ReadItem, {sequence, index}, "$0[$1]", successor);
}

void NoteDropOfItems(Trace& trace, Object* sequence, const Objects& items) {
  if (sequence->is_new) return;
  absl::flat_hash_set<Object*> removed(items.begin(), items.end());
  for (Object* kept : ItemsOf(trace, sequence)) removed.erase(kept);
  if (std::ranges::all_of(removed, &Object::is_new)) return;
  const Py_ssize_t count = PyLong_AsSsize_t(RealLength(trace, sequence)->hint.get());
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (removed.contains(trace.reads.Read(ReadItem, {sequence, trace.objects.Int(i)}, "$0[$1]")))
      NoteDropOfItem(trace, sequence, trace.objects.Int(i), nullptr);
  }
}

void ListAppend(Trace& trace, Object* list, Object* item) {
  if (Sequence& sequence = *AsSequence(trace, list); sequence.complete) sequence.items.push_back(item);
  NoteChange(trace, Import("builtins.list.append"), {list, item}, 1);
}

Object* NewDict(Trace& trace) { return trace.objects.New(&PyDict_Type, Mapping{}); }

Mapping* AsMapping(Trace& trace, Object* object) {
  trace.packer.RequireUnpacked(object);
  if (auto* known = object->As<Mapping>()) return known;
  if (!PyType_HasFeature(TypeOf(trace, object), Py_TPFLAGS_DICT_SUBCLASS)) return nullptr;
  return &object->payload.emplace<Mapping>(Mapping{.complete = false});
}

Object* DictGet(Trace& trace, Object* dict, Object* key) {
  RequirePlainKey(trace, key);
  if (const Objects& last = AsMapping(trace, dict)->deferred; !last.empty() && last[last.size() - 2] == key)
    return last.back();
  Mapping& mapping = SettledMapping(trace, dict);
  if (dict->is_new || mapping.changed) {
    if (const Mapping::Entry* entry = FindEntry(trace, mapping, key)) return entry->value;
    if (mapping.complete) return nullptr;
  }
  Object* real = RealKey(trace, key);
  return real != nullptr ? ReadRealValue(trace, dict, real) : nullptr;
}

void DictSet(Trace& trace, Object* dict, Object* key, Object* value) {
  trace.packer.NoteChange(dict);
  RequirePlainKey(trace, key);
  if (Object* real = dict->is_new ? nullptr : RealKey(trace, key)) {
    NoteDrop(trace, ReadDictValue, {dict, real}, TextOfValue(trace, dict, real), value);
    if (value == nullptr) NoteDropOfKey(trace, dict, real);
  }
  Mapping& mapping = *AsMapping(trace, dict);
  mapping.changed = true;
  if (value != nullptr && (!key->is_fixed || !mapping.deferred.empty())) {
    mapping.deferred.insert(mapping.deferred.end(), {key, value});
  } else {
    WriteEntry(trace, SettledMapping(trace, dict), key, value);
  }
}

Mapping& CompleteMapping(Trace& trace, Object* dict) {
  Mapping& mapping = SettledMapping(trace, dict);
  if (mapping.complete) return mapping;
  RequireAtMost(trace, dict, kMostKeys);
  const std::vector<Mapping::Entry> writes = std::exchange(mapping.entries, {});
  mapping.positions = {};
  for (Object* key : Objects(ItemsOf(trace, trace.reads.Read(ReadKeys, {dict}, "list($0)")))) {
    RequirePlainKey(trace, key);
    Fix(trace, key);
    Object* name = trace.folder.IsPure(key) ? trace.objects.Constant(key->hint) : key;
    AppendEntry(trace, mapping, {key, ReadRealValue(trace, dict, name)});
  }
  for (const Mapping::Entry& write : writes) {
    if (write.key != nullptr && write.was_removed) WriteEntry(trace, mapping, write.key, nullptr);
    if (write.key != nullptr && write.value != nullptr) WriteEntry(trace, mapping, write.key, write.value);
  }
  mapping.complete = true;
  return mapping;
}

Objects DictContents(Trace& trace, Object* dict) {
  Objects contents;
  for (const Mapping::Entry& entry : CompleteMapping(trace, dict).entries) {
    if (entry.key != nullptr && entry.value != nullptr) contents.insert(contents.end(), {entry.key, entry.value});
  }
  return contents;
}

Object* InstanceDict(Trace& trace, Object* instance) {
  if (instance->attributes != nullptr) return instance->attributes;
  PyTypeObject* type = TypeOf(trace, instance);
  if (type->tp_dictoffset == 0 && !PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT)) return nullptr;
  if (instance->is_new) return instance->attributes = trace.objects.New(&PyDict_Type, Mapping{.owner = instance});
  instance->attributes = trace.reads.Read(ReadInstanceDict, {instance}, "$0.__dict__");
  // CPython reads a `__dict__` as a plain dict, whatever its class.
  if (instance->attributes->As<Mapping>() == nullptr) instance->attributes->payload = Mapping{.complete = false};
  return instance->attributes;
}

void RequirePlainKey(Trace& trace, Object* key) {
  if (AskEach(trace.libraries, &ArrayLibrary::IsHashedByIdentity, key)) return;
  if (IsPlainKeyWithin(trace, key, 0)) return;
  if (IsNone(trace, LookupOnType(trace, key, "__hash__"))) throw Raised{PyExc_TypeError};
  if (key->is_data() || CarrierOf(key) != nullptr) BreakGraph(BreakKind::kDataDependentValue, "A dict key");
  CannotTrace(trace, "hashing", key);
}

Object* RealKey(Trace& trace, Object* key) {
  if (!key->is_new) return key;
  if (Object* pure = trace.folder.Realize(key)) return pure;
  if (key->type != &PyTuple_Type) return nullptr;
  Objects items;
  for (Object* item : Objects(ItemsOf(trace, key))) items.push_back(RealKey(trace, item));
  if (std::ranges::count(items, nullptr) != 0) return nullptr;
  return trace.reads.Read(NativeOf(Operation::kBuildTuple), items, "($*)");
}

void RequireAtMost(Trace& trace, Object* container, int64_t items) {
  if (trace.has_fullgraph_limits || container->is_new || container->is_constant()) return;
  const Native exceeds = [](Args a, size_t) {
    const Py_ssize_t length = PyDict_Check(a[0])     ? PyDict_Size(a[0])
                              : PyAnySet_Check(a[0]) ? PySet_Size(a[0])
                                                     : SlotsOf(a[0]).sq_length(a[0]);
    return PyBool_FromLong(length > PyLong_AsSsize_t(a[1]));
  };
  if (trace.folder.IsTrue(trace.reads.Read(exceeds, {container, trace.objects.Int(items)}, "(len($0) > $1)"))) {
    BreakGraph(BreakKind::kTooLarge, "the items of one container");
  }
}

Object* CellGet(Trace& trace, Object* cell) {
  if (const Cell* known = cell->As<Cell>(); known != nullptr && known->complete) return known->contents;
  cell->payload = Cell{.complete = false};
  return trace.reads.ReadOptional(ReadCell, {cell}, "$0");
}

void NoteDropFromCell(Trace& trace, Object* cell, Object* successor) {
  if (!cell->is_new) NoteDrop(trace, ReadCell, {cell}, "$0", successor);
}

void CellSet(Object* cell, Object* value) { cell->payload = Cell{.contents = value, .changed = true}; }

}  // namespace suture
