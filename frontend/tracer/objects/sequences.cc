// Models the methods of tuples, lists and deques that only move items. Those that look at items are in the prelude.
#include <algorithm>

#include "frontend/interpreter/natives.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/drops.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

constexpr int64_t kLongestRepeat = 100'000;

struct Rearrangement {
  const char* method;
  std::string_view parameters;  // `p` is a position, count or slice, `i` an item, and `s` a sequence of items.
  bool changes;
};

constexpr Rearrangement kRearrangements[] = {
    {"__getitem__", "p", false}, {"__add__", "s", false},     {"__mul__", "p", false},    {"__rmul__", "p", false},
    {"copy", "", false},         {"__setitem__", "pi", true}, {"__delitem__", "p", true}, {"__imul__", "p", true},
    {"append", "i", true},       {"appendleft", "i", true},   {"insert", "pi", true},     {"pop", "p", true},
    {"popleft", "", true},       {"reverse", "", true},       {"rotate", "p", true},      {"clear", "", true},
};

// A *token run* finds what a method does to a sequence by running the real method on *tokens*, which are ints that
// stand for the traced items.
class TokenRun {
 public:
  explicit TokenRun(Trace& trace) : trace_(trace) {}

  Ref Token(Object* item) {
    items_.push_back(item);
    return Ref::Checked(PyLong_FromSize_t(items_.size() - 1));
  }

  Ref Tokens(PyTypeObject* type, const Objects& items, PyObject* longest = nullptr) {
    trace_.budget.extra_instructions += std::ssize(items) / 4;
    const Ref list = Ref::Checked(PyList_New(std::ssize(items)));
    for (Py_ssize_t i = 0; i < std::ssize(items); ++i) PyList_SET_ITEM(list.get(), i, Token(items[i]).release());
    return Ref::Checked(PyObject_CallFunctionObjArgs(AsObject(type), list.get(), longest, nullptr));
  }

  Objects Items(PyObject* tokens) const {
    const Ref list = Ref::Checked(PySequence_List(tokens));
    Objects items;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list.get()); ++i)
      items.push_back(items_[PyLong_AsSsize_t(PyList_GET_ITEM(list.get(), i))]);
    return items;
  }

  Object* Result(PyObject* result) const {
    if (PyLong_Check(result)) return items_[PyLong_AsSsize_t(result)];
    if (PyTuple_Check(result)) return trace_.objects.Tuple(Items(result));
    return PyList_Check(result) ? trace_.objects.List(Items(result)) : trace_.objects.None();
  }

 private:
  Trace& trace_;
  Objects items_;
};

bool IsInteger(Trace& trace, Object* object) {
  return !object->is_new && (IsInstance(trace, object, &PyLong_Type) ||
                             (trace.folder.IsPure(object) && PyIndex_Check(object->hint.get()) != 0));
}

// Returns null unless the argument is of the kind that `parameter` names.
Ref TokensFor(Trace& trace, TokenRun& run, char parameter, Object* argument) {
  if (parameter == 'i') return run.Token(argument);
  if (parameter == 'p') {
    if (argument->is_data()) BreakGraph(BreakKind::kDataDependentValue, "A position in a sequence");
    return trace.folder.IsPure(argument) || IsInteger(trace, argument) ? Ref::Borrow(Fix(trace, argument)) : Ref();
  }
  const bool is_list = IsInstance(trace, argument, &PyList_Type);
  if (!is_list && !IsInstance(trace, argument, &PyTuple_Type)) return {};
  return run.Tokens(is_list ? &PyList_Type : &PyTuple_Type, ItemsOf(trace, argument));
}

Object* Rearrange(Trace& trace, PyTypeObject* type, const Rearrangement& row, const Arguments& arguments) {
  const std::string_view name = row.method;
  if (!arguments.keywords.empty() || arguments.size() > row.parameters.size() + 1) return nullptr;
  if (type == DequeType() && !row.changes) return nullptr;
  Object* self = arguments[0];
  const bool sets_slice =
      name == "__setitem__" && arguments.size() == 3 && TypeOf(trace, arguments[1]) == &PySlice_Type;
  if (sets_slice && PlainItems(trace, arguments[2]) == nullptr)
    return CallPrelude(trace, "sequences.set_slice", arguments.positional);

  if (!AsSequence(trace, self)->complete) RequireAtMost(trace, self, kMostItemsToChange);
  TokenRun run(trace);
  PyObject* longest = type == DequeType() ? Fix(trace, MaxlenOf(trace, self)) : nullptr;
  std::vector<Ref> reals = {run.Tokens(type, ItemsOf(trace, self), longest)};
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (!reals.emplace_back(TokensFor(trace, run, sets_slice && i == 2 ? 's' : row.parameters[i - 1], arguments[i])))
      return nullptr;
  }
  if (name.ends_with("mul__") && reals.size() == 2 && PyIndex_Check(reals[1].get()) != 0 &&
      PyNumber_AsSsize_t(reals[1].get(), nullptr) >
          kLongestRepeat / std::max<int64_t>(1, std::ssize(ItemsOf(trace, self)))) {
    BreakGraph(BreakKind::kTooLarge, "the items of one container");
  }
  std::vector<PyObject*> operands;
  for (const Ref& real : reals) operands.push_back(real.get());
  const Ref result =
      Ref::Steal(PyObject_Vectorcall(_PyType_Lookup(type, Intern(name)), operands.data(), operands.size(), nullptr));
  if (!result) throw Raised{AsObject(Py_TYPE(TakeException().get()))};
  if (row.changes) {
    NoteDropOfItems(trace, self, std::exchange(ItemsOf(trace, self), run.Items(operands[0])));
    Objects call = arguments.positional;
    // The assigned list may change before the exit, so the call gets a copy.
    if (sets_slice) call[2] = trace.objects.Tuple(run.Items(reals[2].get()));
    NoteChange(trace, _PyType_Lookup(type, Intern(name)), call, std::nullopt);
  }
  // A tuple may be its own copy.
  const bool is_self = result.get() == operands[0] && (row.changes || self->type == type);
  return is_self ? self : run.Result(result.get());
}

// The operands are a list or deque, an index, the length that the index counts back from, and an offset.
PyObject* ReadItemIfPresent(PyObject* const* a, size_t) {
  const Py_ssize_t index = PyNumber_AsSsize_t(a[1], nullptr);
  const Py_ssize_t position = index + (index < 0 ? PyLong_AsSsize_t(a[2]) : 0) + PyLong_AsSsize_t(a[3]);
  const PySequenceMethods& slots = *(PyList_Check(a[0]) ? &PyList_Type : DequeType())->tp_as_sequence;
  return position < slots.sq_length(a[0]) ? slots.sq_item(a[0], position) : nullptr;
}

// The operands are a deque, its `maxlen`, how many items have been added, and whether on the left.
PyObject* ReadEvicted(PyObject* const* a, size_t) {
  const PySequenceMethods& slots = *DequeType()->tp_as_sequence;
  const Py_ssize_t length = slots.sq_length(a[0]);
  const Py_ssize_t excess = length + PyLong_AsSsize_t(a[2]) - PyLong_AsSsize_t(a[1]);
  if (excess < 0 || excess >= length) return nullptr;
  return slots.sq_item(a[0], a[3] == Py_True ? length - 1 - excess : excess);
}

bool IsCallOf(const Objects& call, std::string_view name) { return ToUtf8(PyDescr_NAME(call[0]->hint.get())) == name; }

// `self` is a real sequence whose items have not been read, so only its first change can have been a removal.
void NoteOverwritten(Trace& trace, Object* self, Object* index, Object* length, Object* successor) {
  const Sequence& sequence = *self->As<Sequence>();
  const bool was_popped =
      !sequence.pending.empty() && (IsCallOf(sequence.pending[0], "pop") || IsCallOf(sequence.pending[0], "popleft"));
  if (sequence.growth == 0 && !was_popped) return NoteDropOfItem(trace, self, index, successor);
  // The removal has moved the items after it by one place.
  for (int offset = 0; offset <= (was_popped ? 1 : 0); ++offset)
    NoteDrop(trace, ReadItemIfPresent, {self, index, length, trace.objects.Int(offset)}, "$0[$1]", successor);
}

// Appends to a real deque whose items have not been read. Returns null if it is unknown which item that may evict.
Object* AppendToDeque(Trace& trace, PyObject* method, bool is_on_left, const Arguments& arguments) {
  Object* self = arguments[0];
  if (Object* longest = MaxlenOf(trace, self); !IsNone(trace, longest)) {
    const std::vector<Objects>& pending = self->As<Sequence>()->pending;
    const auto is_opposite = [&](const Objects& call) { return IsCallOf(call, is_on_left ? "append" : "appendleft"); };
    if (std::ranges::any_of(pending, is_opposite)) return nullptr;
    const auto added = std::ranges::count(pending, method, [](const Objects& call) { return call[0]->hint.get(); });
    NoteDrop(trace, ReadEvicted, {self, longest, trace.objects.Int(added), trace.objects.Bool(is_on_left)},
             "what $0 evicts", arguments[1]);
  }
  NoteChange(trace, method, arguments.positional, std::nullopt);
  return trace.objects.None();
}

Object* SetItem(Trace& trace, PyObject* method, const Arguments& arguments) {
  Sequence& sequence = *AsSequence(trace, arguments[0]);
  Object* index = arguments[1];
  const bool is_free = !sequence.complete && sequence.growth && trace.folder.IsPure(index);
  if (is_free) {
    Object* length = SequenceLength(trace, arguments[0]);
    const bool fits = trace.folder.IsTrue(trace.folder.Fold(Operation::kLess, {index, length})) &&
                      trace.folder.IsTrue(trace.folder.Fold(
                          Operation::kGreaterEqual, {index, trace.folder.Fold(Operation::kNegative, {length})}));
    if (!fits) throw Raised{PyExc_IndexError};
    NoteOverwritten(trace, arguments[0], trace.folder.Realize(index), length, arguments[2]);
  } else {
    Objects& items = ItemsOf(trace, arguments[0]);
    const Py_ssize_t position = PyNumber_AsSsize_t(Fix(trace, index), nullptr);
    SequenceItem(trace, arguments[0], index);
    const Py_ssize_t place = position < 0 ? position + std::ssize(items) : position;
    Object* replaced = std::exchange(items[place], arguments[2]);
    if (!arguments[0]->is_new && !replaced->is_new) {
      if (sequence.growth == 0) {
        NoteDropOfItem(trace, arguments[0], trace.objects.Int(place), arguments[2]);
      } else {
        NoteDropOfItems(trace, arguments[0], {replaced});
      }
    }
  }
  NoteChange(trace, method, arguments.positional, 0);
  return trace.objects.None();
}

// Traces the commonest calls, which leave the other items alone and so need no guards on them. Returns null otherwise.
Object* Shortcut(Trace& trace, PyTypeObject* type, std::string_view name, const Arguments& arguments) {
  if (!arguments.keywords.empty()) return nullptr;
  Object* self = arguments[0];
  const Sequence& sequence = *AsSequence(trace, self);
  PyObject* method = _PyType_Lookup(type, Intern(name));
  const size_t count = arguments.size();
  if (name == "__getitem__" && count == 2 && IsInteger(trace, arguments[1]))
    return SequenceItem(trace, self, arguments[1]);
  if (name == "__setitem__" && count == 3 && IsInteger(trace, arguments[1])) return SetItem(trace, method, arguments);
  if (name.starts_with("append") && count == 2 && (type == &PyList_Type || !sequence.complete)) {
    if (type != &PyList_Type) return AppendToDeque(trace, method, name == "appendleft", arguments);
    ListAppend(trace, self, arguments[1]);
    return trace.objects.None();
  }
  if (sequence.complete || !sequence.pending.empty()) return nullptr;
  if (name.starts_with("pop") &&
      (count == 1 || (type == &PyList_Type && count == 2 && IsInteger(trace, arguments[1])))) {
    Object* index = count == 2 ? arguments[1] : trace.objects.Int(name == "pop" ? -1 : 0);
    Object* item = SequenceItem(trace, self, index);
    NoteDropOfItem(trace, self, index, item);  // The item goes on as the result.
    NoteChange(trace, method, arguments.positional, -1);
    return item;
  }
  const bool is_large_slice =
      name == "__getitem__" && count == 2 && type != DequeType() && Py_SIZE(self->hint.get()) > kMostItemsToChange;
  Object* where = is_large_slice ? trace.folder.Realize(arguments[1]) : nullptr;
  return where != nullptr
             ? trace.reads.Perform(NativeOf(Operation::kCall), {trace.objects.Constant(method), self, where}, "$1[$2]")
             : nullptr;
}

Object* Extend(Trace& trace, const Arguments& arguments) {
  const Objects* items = PlainItems(trace, arguments[1]);
  if (items == nullptr) return nullptr;
  for (Object* item : Objects(*items)) ListAppend(trace, arguments[0], item);
  return trace.objects.None();
}

}  // namespace

void AddSequenceModels(ModelTable& table) {
  for (PyTypeObject* type : {&PyTuple_Type, &PyList_Type, DequeType()}) {
    for (const Rearrangement& row : kRearrangements) {
      table.Add(type, row.method, [type, &row](Trace& t, const Arguments& a) {
        Object* result = Shortcut(t, type, row.method, a);
        return result != nullptr ? result : Rearrange(t, type, row, a);
      });
    }
    table.Add(type, "__len__", WithArity(1, [](Trace& t, const Arguments& a) { return SequenceLength(t, a[0]); }));
  }
  table.AddIntrinsic("limit_deque", 2, [](Trace& t, const Arguments& a) {
    if (!a[0]->is_new) CannotTrace(t, "`__init__`", a[0]);
    *AsSequence(t, a[0]) = {.maxlen = a[1]};
    a[0]->allocator = Recipe{t.objects.Constant(Prelude("sequences.allocate_deque")), {a[0]->cls, a[1]}};
    return t.objects.None();
  });
  table.Add(&PyList_Type, "extend", WithArity(2, Extend));
  table.Add(AsObject(&PyList_Type), WithArity(1, [](Trace& t, const Arguments& a) {
              const Objects* items = PlainItems(t, a[0]);
              return items != nullptr ? t.objects.List(*items) : nullptr;
            }));
  table.Add(AsObject(&PyTuple_Type), WithArity(1, [](Trace& t, const Arguments& a) {
              if (TypeOf(t, a[0]) == &PyTuple_Type) return a[0];
              const Objects* items = PlainItems(t, a[0]);
              return items != nullptr ? t.objects.Tuple(*items) : nullptr;
            }));
  table.Add(AsObject(&PySlice_Type), [](Trace& t, const Arguments& a) -> Object* {
    if (a.size() == 0 || a.size() > 3 || !a.keywords.empty()) return nullptr;
    return a.size() == 1 ? NewSlice(t, t.objects.None(), a[0], t.objects.None())
                         : NewSlice(t, a[0], a[1], a.size() == 3 ? a[2] : t.objects.None());
  });
}

}  // namespace suture
