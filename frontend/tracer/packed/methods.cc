#include "frontend/tracer/packed/methods.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/packed/packed_container.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"
#include "ir/arrays/formulas.h"
#include "ir/graph/counted_loop.h"

namespace suture {
namespace {

constexpr int64_t kLongestStaticRepeat = 64;

// Self is the container that a method is called on. It widens the Packing to whatever the method needs.
class Self {
 public:
  Self(Trace& trace, Object* object, bool only_appends = false)
      : trace(trace), object(object), packed(*trace.packer.Open(object, only_appends)) {}

  const PackedContainer* operator->() const { return &packed; }
  const Packing& packing() const { return packed.packing(); }
  void Require(bool Packing::* property) const {
    trace.packer.Widen(packed.birthplace(), [&](Packing& wider) { return wider.*property = true; });
  }
  void Cover(ItemLayout Packing::* part, const std::optional<ItemLayout>& layout) const {
    trace.packer.Widen(packed.birthplace(), [&](Packing& wider) {
      const std::optional<ItemLayout> both = layout ? (wider.*part).With(*layout) : std::nullopt;
      wider.*part = both.value_or(ItemLayout());
      return both.has_value();
    });
  }

  Row Checked(const Row& items) const {
    if (packing().is_ordered || packing().has_keys()) RequireNoNan(trace, packing().items, items);
    return items;
  }
  Row RowOf(Object* item) const {
    Cover(&Packing::items, LayoutOf(item));
    return Checked(ToRow(trace, packing().items, item));
  }
  Row ValueRowOf(Object* value) const {
    Cover(&Packing::values, LayoutOf(value));
    return ToRow(trace, packing().values, value);
  }
  // Returns the position of an existing item. No trace has put one there if the layout is still unknown.
  Value PositionOf(Value index) const {
    if (packing().items.is_unknown()) throw Raised{PyExc_IndexError};
    return packed.PositionOf(index);
  }
  Object* ItemAt(Value position) const { return ToItem(trace, packing().items, packed.At(position)); }
  void Extend(const ItemLayout& layout, const Row& columns) const {
    if (layout.is_unknown()) return;
    Cover(&Packing::items, layout);
    packed.Append(Checked(Convert(trace, columns, layout, packing().items)));
  }
  Value Integer(int64_t number) const { return trace.values.SizeValue(number); }
  Object* None() const { return trace.objects.None(); }

  Trace& trace;
  Object* object;
  const PackedContainer& packed;
};

std::optional<Value> IndexOf(Trace& trace, Object* index) {
  const bool is_integer = TypeOf(trace, index) == &PyLong_Type || IsInstance(trace, index, &PyIntegerArrType_Type);
  const std::optional<SymInt> size = is_integer ? trace.values.AsSize(index) : std::nullopt;
  return size ? std::optional(trace.values.SizeValue(*size)) : std::nullopt;
}

Value Clamped(Value index, Value length) {
  return Minimum(Maximum(Select(index < 0, index + length, index), IntegerLike(index, 0)), length);
}

// Returns the first position and the count of a slice without a step.
std::optional<std::pair<Value, Value>> SpanOf(const Self& self, Object* slice) {
  const std::optional<Objects> parts = SliceParts(self.trace, slice);
  if (!parts || !IsNone(self.trace, (*parts)[2])) return std::nullopt;
  const auto bound = [&](Object* given, Value otherwise) {
    return IsNone(self.trace, given) ? otherwise : IndexOf(self.trace, given);
  };
  const std::optional<Value> start = bound((*parts)[0], self.Integer(0));
  const std::optional<Value> stop = bound((*parts)[1], self->Length());
  if (!start || !stop) return std::nullopt;
  const Value first = Clamped(*start, self->Length());
  return std::pair(first, Maximum(Clamped(*stop, self->Length()) - first, self.Integer(0)));
}

Object* ListOf(Trace& trace, const ItemLayout& layout, const Row& columns) {
  Object* list = trace.packer.New(&PyList_Type);
  if (list != nullptr) Self(trace, list).Extend(layout, columns);
  return list;
}

Object* Length(const Self& self, const Arguments&) {
  const Value count = self->Length();
  if (self.object->is_new || self.packing().is_read) return self.trace.objects.Int(BindNatural(self.trace, count));
  const Native length = [](PyObject* const* list, size_t) { return PyLong_FromSsize_t(PyList_GET_SIZE(list[0])); };
  Object* before = self.trace.reads.Read(length, {self.object}, "len($0)");
  before->is_derived = true;
  return self.trace.objects.Int(BindNatural(self.trace, count + self.trace.values.NumberValue(before)));
}

Object* Clear(const Self& self, const Arguments&) {
  if (self.packing().form == Packing::Form::kSet) return nullptr;
  self->Assign({}, {});
  return self.None();
}

Object* Copy(const Self& self, const Arguments&) {
  return ListOf(self.trace, self.packing().items,
                self.packing().has_keys() ? self->Keys() : self->Range(self.Integer(0), self->Length()));
}

// The order of a set is CPython's own.
Object* ToList(const Self& self, const Arguments& arguments) {
  const bool is_plain = self.packing().form != Packing::Form::kSet && IsBuiltin(self.object->type);
  return is_plain ? Copy(self, arguments) : nullptr;
}

Object* GetItem(const Self& self, const Arguments& a) {
  if (const std::optional<Value> index = IndexOf(self.trace, a[1])) return self.ItemAt(self.PositionOf(*index));
  if (self.object->type != &PyList_Type || TypeOf(self.trace, a[1]) != &PySlice_Type) return nullptr;
  const auto span = SpanOf(self, a[1]);
  return span ? ListOf(self.trace, self.packing().items, self->Range(span->first, span->second))
              : CallPrelude(self.trace, "packed.stepped_slice", a.positional);
}

Object* SetItem(const Self& self, const Arguments& a) {
  if (const std::optional<Value> index = IndexOf(self.trace, a[1])) {
    const Row row = self.RowOf(a[2]);
    self->Set(self.PositionOf(*index), row);
    return self.None();
  }
  const std::optional<Objects> parts = SliceParts(self.trace, a[1]);
  const bool is_whole = parts && std::ranges::all_of(*parts, [&](Object* part) { return IsNone(self.trace, part); });
  return is_whole && self.object->type == &PyList_Type ? CallPrelude(self.trace, "packed.replace_items", {a[0], a[2]})
                                                       : nullptr;
}

Object* Append(const Self& self, const Arguments& a) {
  self->Append(self.RowOf(a[1]));
  return self.None();
}

Object* AppendLeft(const Self& self, const Arguments& a) {
  self->AppendLeft(self.RowOf(a[1]));
  return self.None();
}

Object* Extend(const Self& self, const Arguments& a) {
  Trace& trace = self.trace;
  if (TypeOf(trace, a[1]) != &PyList_Type || !trace.packer.Has(a[1]))
    return CallPrelude(trace, "packed.extend", a.positional);
  const Self source(trace, a[1]);
  self.Extend(source.packing().items, source->Range(self.Integer(0), source->Length()));
  return self.None();
}

Object* Insert(const Self& self, const Arguments& a) {
  const std::optional<Value> index = IndexOf(self.trace, a[1]);
  if (!index) return nullptr;
  self->Insert(Clamped(*index, self->Length()), self.RowOf(a[2]));
  return self.None();
}

Object* PopLast(const Self& self, const Arguments&) {
  Object* item = self.ItemAt(self.PositionOf(self.Integer(-1)));
  self->EraseLast();
  return item;
}

Object* PopFirst(const Self& self, const Arguments&) {
  Object* item = self.ItemAt(self.PositionOf(self.Integer(0)));
  self->EraseFirst();
  return item;
}

Object* PopAt(const Self& self, const Arguments& a) {
  const std::optional<Value> index = IndexOf(self.trace, a[1]);
  if (!index) return nullptr;
  const Value position = self.PositionOf(*index);
  Object* item = self.ItemAt(position);
  self->Erase(position);
  return item;
}

Object* DeleteItem(const Self& self, const Arguments& a) { return PopAt(self, a) != nullptr ? self.None() : nullptr; }

Object* SortedOrder(const Self& self, const Arguments& a) {
  self.Require(&Packing::is_ordered);
  const bool is_descending = self.trace.folder.IsTrue(a[1]);
  Object* list = self.trace.packer.New(&PyList_Type);
  if (list == nullptr || self.packing().items.is_unknown()) return list;
  const Self order(self.trace, list);
  order.Cover(&Packing::items, LayoutOf(self.trace.objects.Int(0)));
  self->SortInto(order.packed, is_descending);
  return list;
}

Object* HeapPush(const Self& self, const Arguments& a) {
  self.Require(&Packing::is_ordered);
  const Row row = self.RowOf(a[1]);
  self->Append(row);
  self->SiftUp(self.Integer(0), self->Length() - 1, row);
  return self.None();
}

Object* HeapPop(const Self& self, const Arguments&) {
  self.Require(&Packing::is_ordered);
  Object* least = self.ItemAt(self.PositionOf(self.Integer(0)));
  const Row last = self->At(self->Length() - 1);
  self->EraseLast();
  self->SiftDown(self.Integer(0), last);
  return least;
}

Object* HeapReplace(const Self& self, const Arguments& a) {
  self.Require(&Packing::is_ordered);
  const Row row = self.RowOf(a[1]);
  Object* least = self.ItemAt(self.PositionOf(self.Integer(0)));
  self->SiftDown(self.Integer(0), row);
  return least;
}

Object* Heapify(const Self& self, const Arguments&) {
  self.Require(&Packing::is_ordered);
  if (self.packing().items.is_unknown()) return self.None();
  const SymInt parents = FloorDiv(BindNatural(self.trace, self->Length()), 2);
  ForEachIndex(self.trace, parents, [&](const SymInt& done) {
    const Value position = self.trace.values.SizeValue(parents - 1 - done);
    self->SiftDown(position, self->At(position));
  });
  return self.None();
}

Object* HasKey(const Self& self, const Arguments& a) {
  return self.trace.values.Item(self->Find(self.RowOf(a[1])).is_found());
}

Object* ValueOf(const Self& self, const PackedContainer::Lookup& found) {
  return ToItem(self.trace, self.packing().values, self->ValueAt(found));
}

Object* GetValue(const Self& self, const Arguments& a) {
  const PackedContainer::Lookup found = self->Find(self.RowOf(a[1]));
  const bool has_values = !self.packing().values.is_unknown();
  if (LookupOnType(self.trace, a[0], "__missing__") != nullptr)
    return has_values && self.trace.Branch(found.is_found()) ? ValueOf(self, found)
                                                             : CallSpecial(self.trace, "__missing__", a.positional);
  if (!has_values) throw Raised{PyExc_KeyError};
  self.trace.exits.Check(found.is_found());
  return ValueOf(self, found);
}

Object* GetOrDefault(const Self& self, const Arguments& a) {
  const ItemLayout& layout = self.packing().values;
  Object* otherwise = a.size() == 3 ? a[2] : self.None();
  const PackedContainer::Lookup found = self->Find(self.RowOf(a[1]));
  if (layout.is_unknown()) return otherwise;
  if (const std::optional<ItemLayout> own = LayoutOf(otherwise); !own || layout.With(*own) != layout)
    return self.trace.Branch(found.is_found()) ? ValueOf(self, found) : otherwise;
  Row row = ToRow(self.trace, layout, otherwise);
  const Row held = self->ValueAt(found);
  for (size_t i = 0; i < row.size(); ++i) row[i] = Select(found.is_found(), held[i], row[i]);
  return ToItem(self.trace, layout, row);
}

Object* Put(const Self& self, const Arguments& a) {
  self->Put(self.RowOf(a[1]), a.size() == 3 ? self.ValueRowOf(a[2]) : Row());
  return self.None();
}

template <bool kMustExist>
Object* RemoveKey(const Self& self, const Arguments& a) {
  self.Require(&Packing::loses_keys);
  const Row key = self.RowOf(a[1]);
  const PackedContainer::Lookup found = self->Find(key);
  if (kMustExist) self.trace.exits.Check(found.is_found());
  self->Remove(key, found);
  return self.None();
}

struct PackedMethod {
  enum Trait : uint8_t {
    kChanges = 1,
    kOnlyAppends = 2,  // It needs none of the items that the list already has.
    kPicks = 4,        // If its second argument is data, the container must be packed.
    kAddsKey = 8,      // That argument then is a key.
    kOnlyPacked = 16,  // There is no other model of it.
    kCompares = 32,    // If an item is data, the container must be packed.
  };
  const char* path;
  size_t arity;
  Object* (*model)(const Self&, const Arguments&);  // It returns null to decline.
  int traits = 0;
};

using enum PackedMethod::Trait;

constexpr PackedMethod kPackedMethods[] = {
    {"builtins.list", 1, ToList},
    {"builtins.list.__len__", 1, Length, kOnlyAppends},
    {"builtins.list.__getitem__", 2, GetItem, kPicks},
    {"builtins.list.__setitem__", 3, SetItem, kChanges | kPicks},
    {"builtins.list.__delitem__", 2, DeleteItem, kChanges | kPicks},
    {"builtins.list.append", 2, Append, kChanges | kOnlyAppends},
    {"builtins.list.extend", 2, Extend, kChanges | kOnlyAppends},
    {"builtins.list.insert", 3, Insert, kChanges | kPicks},
    {"builtins.list.pop", 1, PopLast, kChanges},
    {"builtins.list.pop", 2, PopAt, kChanges | kPicks},
    {"builtins.list.clear", 1, Clear, kChanges},
    {"builtins.list.copy", 1, Copy},
    {"collections.deque.__len__", 1, Length},
    {"collections.deque.__getitem__", 2, GetItem, kPicks},
    {"collections.deque.__setitem__", 3, SetItem, kChanges | kPicks},
    {"collections.deque.append", 2, Append, kChanges},
    {"collections.deque.appendleft", 2, AppendLeft, kChanges},
    {"collections.deque.pop", 1, PopLast, kChanges},
    {"collections.deque.popleft", 1, PopFirst, kChanges},
    {"collections.deque.clear", 1, Clear, kChanges},
    {"heapq.heappush", 2, HeapPush, kChanges | kOnlyPacked},
    {"heapq.heappop", 1, HeapPop, kChanges | kOnlyPacked},
    {"heapq.heapreplace", 2, HeapReplace, kChanges | kOnlyPacked},
    {"heapq.heapify", 1, Heapify, kChanges | kOnlyPacked},
    {"builtins.dict.__len__", 1, Length},
    {"builtins.dict.__contains__", 2, HasKey, kPicks | kAddsKey},
    {"builtins.dict.__getitem__", 2, GetValue, kPicks | kAddsKey},
    {"builtins.dict.get", 2, GetOrDefault, kPicks | kAddsKey},
    {"builtins.dict.get", 3, GetOrDefault, kPicks | kAddsKey},
    {"builtins.dict.__setitem__", 3, Put, kChanges | kPicks | kAddsKey},
    {"builtins.dict.__delitem__", 2, RemoveKey<true>, kChanges | kPicks | kAddsKey},
    {"builtins.dict.clear", 1, Clear, kChanges},
    {"builtins.set.__len__", 1, Length},
    {"builtins.set.__contains__", 2, HasKey, kPicks | kAddsKey},
    {"builtins.set.add", 2, Put, kChanges | kPicks | kAddsKey},
    {"builtins.set.discard", 2, RemoveKey<false>, kChanges | kPicks | kAddsKey},
    {"suture._prelude.intrinsics.keys_of", 1, Copy},
    {"suture._prelude.intrinsics.sorted_order", 2, SortedOrder, kCompares},
};

using MethodTable = absl::flat_hash_map<std::pair<PyObject*, size_t>, const PackedMethod*>;

const MethodTable& PackedMethods() {
  static const MethodTable* filled = nullptr;
  if (filled != nullptr) return *filled;
  auto table = std::make_unique<MethodTable>();  // An import may let in another thread, which makes its own.
  for (const PackedMethod& method : kPackedMethods) table->try_emplace({Import(method.path), method.arity}, &method);
  if (filled == nullptr) filled = table.release();
  return *filled;
}

// A list that is made by repetition would need a variant for each length, unless a loop makes it.
Object* Repetition(Trace& trace, const Arguments& arguments) {
  Object* count = arguments[1];
  const bool is_static = !count->is_data() && !trace.packer.IsPlanned(trace.packer.BirthplaceHere());
  if ((is_static && !trace.packer.Has(arguments[0])) || !IndexOf(trace, count)) return nullptr;
  const std::optional<SymInt> known = KnownSize(count);
  if (known && known->is_constant() && known->constant() <= kLongestStaticRepeat && !trace.packer.Has(arguments[0]))
    return nullptr;
  return CallPrelude(trace, "packed.repeated", arguments.positional);
}

// Picks from a short tuple of numbers by an index that only the graph knows.
Object* PickFromTuple(Trace& trace, Object* tuple, Object* key) {
  constexpr Py_ssize_t kLongestTuple = 256;
  if (!key->is_data() || trace.packer.prefers_unrolling || (tuple->hint && Py_SIZE(tuple->hint.get()) > kLongestTuple))
    return nullptr;
  const std::optional<Value> index = IndexOf(trace, key);
  const Objects items = ItemsOf(trace, tuple);
  if (!index || items.empty()) return nullptr;
  const auto count = static_cast<double>(items.size());
  const Value position = Select(*index < 0, *index + count, *index);
  Object* picked = trace.objects.New(nullptr, Choice{position, 0, items});
  const std::optional<ItemLayout> layout = LayoutOf(picked);
  if (!layout) return nullptr;
  trace.exits.Check((position >= 0) & (position < count));
  return ToItem(trace, *layout, ToRow(trace, *layout, picked));
}

bool NeedsPacking(const PackedMethod& method, const Arguments& arguments) {
  const Sequence* sequence = arguments[0]->As<Sequence>();
  return (method.traits & kOnlyPacked) != 0 || ((method.traits & kPicks) != 0 && DependsOnData(arguments[1])) ||
         ((method.traits & kCompares) != 0 && sequence != nullptr &&
          std::ranges::any_of(sequence->items, DependsOnData));
}

Object* CallPackedMethod(Trace& trace, const PackedMethod& method, const Arguments& arguments) {
  Object* container = arguments[0];
  Resolve(container);
  if ((method.traits & kOnlyPacked) != 0 && TypeOf(trace, container) != &PyList_Type) return nullptr;
  const bool is_needed = NeedsPacking(method, arguments);
  // Paths whose tables have different keys cannot be joined unless those are packed. Any other set is the guards' work,
  // and they have no branches.
  const bool changes_keys = (method.traits & kChanges) != 0 && (method.traits & kAddsKey) != 0;
  if (is_needed || (trace.is_forked && (changes_keys || TypeOf(trace, container) == &PySet_Type)))
    trace.packer.Ask(container, (method.traits & kAddsKey) != 0 ? Objects{arguments[1]} : Objects());
  if (!trace.packer.Has(container)) return nullptr;
  if ((method.traits & kChanges) != 0) trace.packer.NoteChange(container);
  if (!is_needed && !trace.packer.IsOnlyPacked(container) && (container->is_new || method.model != ToList))
    return nullptr;
  return method.model(Self(trace, container, (method.traits & kOnlyAppends) != 0), arguments);
}

}  // namespace

bool DependsOnData(Object* key) {
  if (key->is_data() || key->As<Choice>() != nullptr) return true;
  if (const Recipe* slice = key->As<Recipe>()) return std::ranges::any_of(slice->args, &Object::is_data);
  return key->is_new && key->type == &PyTuple_Type && LayoutOf(key) &&
         std::ranges::any_of(key->As<Sequence>()->items, DependsOnData);
}

Object* CallOnPacked(Trace& trace, PyObject* callee, const Arguments& arguments) {
  if (arguments.size() == 0 || !arguments.keywords.empty()) return nullptr;
  if (const auto found = PackedMethods().find({callee, arguments.size()}); found != PackedMethods().end()) {
    if (Object* result = CallPackedMethod(trace, *found->second, arguments)) return result;
  }
  const auto is_method = [&](const char* name) { return callee == _PyType_Lookup(&PyList_Type, Intern(name)); };
  if (arguments[0]->type == &PyList_Type && arguments.size() == 2 && (is_method("__mul__") || is_method("__rmul__")))
    return Repetition(trace, arguments);
  if (arguments.size() == 2 && callee == _PyType_Lookup(&PyTuple_Type, Intern("__getitem__")))
    return PickFromTuple(trace, arguments[0], arguments[1]);
  const auto is_packed = [&](Object* x) {
    const Recipe* view = x->As<Recipe>();
    return trace.packer.IsOnlyPacked(
        view != nullptr && view->args.size() == 1 && view->args[0] != nullptr ? view->args[0] : x);
  };
  PyObject* routine = std::ranges::any_of(arguments.positional, is_packed)
                          ? PyDict_GetItem(Prelude("packed.ROUTINES"), callee)
                          : nullptr;
  return routine != nullptr ? Call(trace, trace.objects.Constant(routine), arguments) : nullptr;
}

Object* NextInPacked(Trace& trace, Object* sequence, Object* index) {
  const Self self(trace, sequence);
  const Value position = *IndexOf(trace, index);
  return !self.packing().items.is_unknown() && trace.Branch(position < self->Length()) ? self.ItemAt(position)
                                                                                       : nullptr;
}

}  // namespace suture
