#include "frontend/tracer/objects/iteration.h"

#include <algorithm>

#include "frontend/ops/text.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/generators.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/packed/methods.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using enum Operation;

// Returns the next item, or null at the end.
Object* NextInDict(Trace& trace, Iterator& position) {
  const Mapping& mapping = CompleteMapping(trace, position.source);
  if (mapping.version != position.version) StopAtError("iterating over a dict that has changed");
  Fix(trace, position.index);
  for (int64_t at = trace.values.AsSize(position.index)->constant(); at < std::ssize(mapping.entries); ++at) {
    position.index = trace.objects.Int(at);
    const Mapping::Entry& entry = mapping.entries[at];
    if (entry.key == nullptr || entry.value == nullptr) continue;
    if (position.yields == Iterator::Yields::kPairs) return trace.objects.Tuple({entry.key, entry.value});
    return position.yields == Iterator::Yields::kKeys ? entry.key : entry.value;
  }
  return nullptr;
}

// Returns the start, stop and step.
Objects BoundsOf(Trace& trace, Object* range) {
  if (const Recipe* made = range->As<Recipe>()) return made->args;
  return {Field(trace, range, "start"), Field(trace, range, "stop"), Field(trace, range, "step")};
}

Objects AllBounds(Trace& trace, Objects given) {
  if (given.size() == 1) given.insert(given.begin(), trace.objects.Int(0));
  given.resize(3, trace.objects.Int(1));
  return given;
}

// Returns null unless all the arguments are integers.
Object* MakeComputedRange(Trace& trace, const Arguments& arguments) {
  if (arguments.size() == 0 || arguments.size() > 3 || !arguments.keywords.empty()) return nullptr;
  Objects bounds = AllBounds(trace, arguments.positional);
  for (Object*& bound : bounds) {
    const std::optional<SymInt> size = trace.values.AsSize(bound);
    if (!size) return nullptr;
    RequireModerate(trace, *size);
    bound = trace.objects.Int(*size);
  }
  if (!trace.shapes().Expect(!Equal(*trace.values.AsSize(bounds[2]), 0))) throw Raised{PyExc_ValueError};
  return trace.objects.New(&PyRange_Type, Recipe{trace.objects.Constant(AsObject(&PyRange_Type)), std::move(bounds)});
}

// A range whose bounds are not fixed remembers them as objects, so that sizes stay symbolic.
Object* MakeRange(Trace& trace, const Arguments& arguments) {
  if (std::ranges::any_of(arguments.positional, &Object::is_data)) return MakeComputedRange(trace, arguments);
  Object* callee = trace.objects.Constant(AsObject(&PyRange_Type));
  Object* range = trace.folder.FoldCall(callee, arguments);
  const auto is_int = [&](Object* bound) { return TypeOf(trace, bound) == &PyLong_Type; };
  if (range == nullptr || range->is_fixed || !std::ranges::all_of(arguments.positional, is_int)) return range;
  range->payload = Recipe{callee, AllBounds(trace, arguments.positional)};
  return range;
}

Object* ReverseRange(Trace& trace, const Arguments& arguments) {
  if (arguments[0]->As<Recipe>() == nullptr) return nullptr;
  const Objects bounds = BoundsOf(trace, arguments[0]);
  const auto fold = [&](Operation operation, Object* a, Object* b) { return trace.folder.Fold(operation, {a, b}); };
  Object* step = bounds[2];
  Object* sign = trace.objects.Int(trace.folder.IsTrue(fold(kGreater, step, trace.objects.Int(0))) ? 1 : -1);
  Object* steps = fold(kFloorDivide, fold(kSubtract, fold(kSubtract, bounds[1], sign), bounds[0]), step);
  Object* last = fold(kAdd, bounds[0], fold(kMultiply, steps, step));
  return MakeRange(trace, {{last, fold(kSubtract, bounds[0], sign), trace.folder.Fold(kNegative, {step})}});
}

Object* NextInRange(Trace& trace, Object* range, Object* index) {
  const Objects bounds = BoundsOf(trace, range);
  Object* step = bounds[2];
  const bool ascends = trace.folder.IsTrue(trace.folder.Fold(kGreater, {step, trace.objects.Int(0)}));
  if (range->is_new || index->is_new) {
    // No item is more than a step beyond the bounds, so this cannot overflow.
    const SymInt item = *trace.values.AsSize(bounds[0]) + *trace.values.AsSize(index) * *trace.values.AsSize(step);
    const SymInt stop = *trace.values.AsSize(bounds[1]);
    return trace.folder.IsTrue(trace.values.TruthOf(ascends ? item < stop : item > stop)) ? trace.objects.Int(item)
                                                                                          : nullptr;
  }
  Object* item = trace.folder.Fold(kAdd, {bounds[0], trace.folder.Fold(kMultiply, {index, step})});
  return trace.folder.IsTrue(trace.folder.Fold(ascends ? kLess : kGreater, {item, bounds[1]})) ? item : nullptr;
}

Object* NextItem(Trace& trace, Iterator& position) {
  Object* source = position.source;
  if (position.yields != Iterator::Yields::kItems) return NextInDict(trace, position);
  if (position.is_packed || source->As<Packed>() != nullptr) {
    if (position.container != nullptr) trace.packer.RequireUnpacked(source);
    return NextInPacked(trace, source, position.index);
  }
  if (Object* container = position.container) {
    const int version =
        container->As<Set>() != nullptr ? container->As<Set>()->version : container->As<Sequence>()->version;
    if (version != position.version) StopAtError("iterating over a set or deque that has changed");
  }
  Object* index = position.index;
  if (TypeOf(trace, source) == &PyRange_Type) return NextInRange(trace, source, index);
  const auto is_within = [&](Object* length) { return trace.folder.IsTrue(trace.folder.Fold(kLess, {index, length})); };
  if (AsSequence(trace, source) != nullptr)
    return is_within(SequenceLength(trace, source)) ? SequenceItem(trace, source, index) : nullptr;
  // What is left are arrays and strings, whose models run no Python code.
  return is_within(Operate(trace, kLength, {source})) ? Operate(trace, kGetItem, {source, index}) : nullptr;
}

[[noreturn]] void StopAtOutsideIterator(Trace& trace, Object* iterator) {
  if (iterator->is_new) CannotTrace(trace, "iteration", iterator);
  const TracedFrame& frame = trace.frames.back();
  const Operation operation = frame.instruction().operation;
  if (trace.is_resumed && !frame.code->is_hidden && (operation == kNext || operation == kSend)) StopSilently();
  BreakGraph(BreakKind::kOutsideIterator, NameOf(trace, iterator));
}

Object* IterateItems(Trace& trace, const Arguments& arguments) {
  Object* source = arguments[0];
  PyTypeObject* type = TypeOf(trace, source);
  if (type == &PyArray_Type || IsKnownArraySubclass(type)) {
    Operate(trace, kLength, {source});
    return NewIterator(trace, &PySeqIter_Type, {source});
  }
  if (IsInstance(trace, source, &PyList_Type)) return NewListIterator(trace, source);
  if (IsInstance(trace, source, &PyTuple_Type)) return NewIterator(trace, &PyTupleIter_Type, {source});
  if (IsInstance(trace, source, DequeType())) {
    return NewIterator(trace, AsType(Import("_collections._deque_iterator")),
                       {.source = source, .container = source, .version = AsSequence(trace, source)->version});
  }
  if (type != &PyRange_Type && type != &PyUnicode_Type && type != &PyBytes_Type && type != &PyByteArray_Type)
    return nullptr;
  if (source->is_new) return type == &PyRange_Type ? NewIterator(trace, &PyRangeIter_Type, {source}) : nullptr;
  if (!IsLongText(source)) trace.folder.FixUnlessChanging(source);
  if (source->is_fixed) source = trace.objects.Constant(source->hint);
  return NewIterator(trace, Py_TYPE(Ref::Checked(PyObject_GetIter(source->hint.get())).get()), {source});
}

}  // namespace

Object* NewIterator(Trace& trace, PyTypeObject* type, Iterator position) {
  position.index = trace.objects.Int(0);
  Object* iterator = trace.objects.New(type, position);
  // An exit can restore the position of a sequence's iterator, but not that of a dict's, set's or deque's.
  return position.container != nullptr ? trace.objects.MarkUnbuildable(iterator) : iterator;
}

bool IsIndexedByGraph(const Object* source) {
  PyTypeObject* type = source->type;
  if (type == &PyUnicode_Type || type == &PyBytes_Type) return !source->is_fixed || IsLongText(source);
  return type == &PyArray_Type || type == &PyArrayIter_Type || type == &PyByteArray_Type || IsKnownArraySubclass(type);
}

bool IsCounting(const Iterator& position) {
  return position.is_packed || position.source->As<Packed>() != nullptr || position.source->type == &PyRange_Type ||
         IsIndexedByGraph(position.source);
}

Object* NewListIterator(Trace& trace, Object* list) {
  trace.packer.AskIfLong(list);
  return NewIterator(trace, &PyListIter_Type, {.source = list, .is_packed = trace.packer.Has(list)});
}

std::optional<SymInt> TurnsLeft(Trace& trace, const Iterator& position) {
  const SymInt done = *trace.values.AsSize(position.index);
  if (const ArrayValue* array = position.source->As<ArrayValue>()) return array->array.shape[0] - done;
  if (IsIndexedByGraph(position.source)) return *trace.values.AsSize(Operate(trace, kLength, {position.source})) - done;
  if (position.source->type != &PyRange_Type) return std::nullopt;
  std::vector<SymInt> bounds;
  for (Object* bound : BoundsOf(trace, position.source)) {
    if (!IsModerate(bound)) return std::nullopt;
    bounds.push_back(*trace.values.AsSize(bound));
  }
  return -FloorDiv(bounds[0] - bounds[1], bounds[2]) - done;
}

Object* Iterate(Trace& trace, Object* iterable) {
  Object* method = LookupOnType(trace, iterable, "__iter__");
  if (method != nullptr && TypeOf(trace, method) == &PyWrapperDescr_Type) return Call(trace, method, {{iterable}});
  if (IsInstance(trace, iterable, &PyGenericArrType_Type)) StopAtError("iteration");
  return CallPrelude(trace, "protocols.iterate", {iterable});
}

Object* Next(Trace& trace, Object* iterator) {
  if (const Emulation* emulation = iterator->As<Emulation>()) return Next(trace, emulation->implementation);
  if (iterator->As<Generator>() != nullptr && iterator->type == &PyGen_Type)
    return Resume(trace, iterator, trace.objects.None(), kNext);
  if (Iterator* position = iterator->As<Iterator>()) {
    Object* item = position->exhausted ? nullptr : NextItem(trace, *position);
    position->index = trace.objects.Int(*trace.values.AsSize(position->index) + 1);
    position->exhausted = item == nullptr;
    return item != nullptr ? item : trace.objects.Constant(Exhausted());
  }
  Object* method = LookupOnType(trace, iterator, "__next__");
  if (method == nullptr) throw Raised{PyExc_TypeError};
  if (TypeOf(trace, method) == &PyWrapperDescr_Type) StopAtOutsideIterator(trace, iterator);
  return CallPrelude(trace, "protocols.call_next", {iterator});
}

Object* Send(Trace& trace, Object* receiver, Object* value) {
  if (receiver->As<Generator>() != nullptr) return Resume(trace, receiver, value, kSend);
  if (!receiver->is_new && IsBuiltin(TypeOf(trace, receiver))) StopAtOutsideIterator(trace, receiver);
  return CallPrelude(trace, "protocols.send", {receiver, value});
}

void AddIterationModels(ModelTable& table) {
  for (PyTypeObject* type : {&PyList_Type, &PyTuple_Type, DequeType(), &PyRange_Type, &PyUnicode_Type, &PyBytes_Type,
                             &PyByteArray_Type, &PyArray_Type}) {
    table.Add(type, "__iter__", WithArity(1, IterateItems));
  }
  table.Add(AsObject(&PyRange_Type), MakeRange);
  table.AddIntrinsic("reverse_range", 1, ReverseRange);
  table.AddIntrinsic("advance", 1, [](Trace& t, const Arguments& a) { return Next(t, a[0]); });
}

}  // namespace suture
