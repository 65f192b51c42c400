// Iterators over builtin containers, and the protocol for all others.
#include <algorithm>

#include "frontend/ops/numpy/numpy.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/containers.h"
#include "frontend/tracer/models.h"
#include "frontend/tracer/protocols.h"

namespace suture {
namespace {

using enum Operation;

// The next item, or null at the end.
Object* NextInDict(Trace& trace, Iterator& position) {
  const Mapping& mapping = CompleteMapping(trace, position.source);
  if (mapping.version != position.version) Fail("iterating over a dict that has changed");
  for (; position.index < std::ssize(mapping.entries); ++position.index) {
    const Mapping::Entry& entry = mapping.entries[position.index];
    if (entry.key == nullptr || entry.value == nullptr) continue;
    if (position.yields == Iterator::Yields::kPairs) return trace.Tuple({entry.key, entry.value});
    return position.yields == Iterator::Yields::kKeys ? entry.key : entry.value;
  }
  return nullptr;
}

// A range whose bounds change remembers them, so that sizes stay symbolic.
Object* MakeRange(Trace& trace, const Arguments& arguments) {
  Object* callee = trace.Constant(AsObject(&PyRange_Type));
  Object* range = trace.FoldCall(callee, arguments);
  const auto is_int = [&](Object* bound) { return trace.TypeOf(bound) == &PyLong_Type; };
  if (range == nullptr || range->is_fixed || !std::ranges::all_of(arguments.positional, is_int)) return range;
  Objects bounds = arguments.size() == 1 ? Objects{trace.Int(0), arguments[0]} : arguments.positional;
  bounds.resize(3, trace.Int(1));
  range->payload = Recipe{callee, std::move(bounds)};
  return range;
}

Object* NextInRange(Trace& trace, Object* range, Object* index) {
  const Recipe* made = range->As<Recipe>();
  const Objects bounds =
      made != nullptr ? made->args
                      : Objects{Field(trace, range, "start"), Field(trace, range, "stop"), Field(trace, range, "step")};
  Object* step = bounds[2];
  Object* item = trace.Fold(kAdd, {bounds[0], trace.Fold(kMultiply, {index, step})});
  const bool ascends = trace.IsTrue(trace.Fold(kGreater, {step, trace.Int(0)}));
  return trace.IsTrue(trace.Fold(ascends ? kLess : kGreater, {item, bounds[1]})) ? item : nullptr;
}

Object* NextItem(Trace& trace, Iterator& position) {
  Object* source = position.source;
  if (position.yields != Iterator::Yields::kItems) return NextInDict(trace, position);
  if (Object* container = position.container) {
    const int version =
        container->As<Set>() != nullptr ? container->As<Set>()->version : container->As<Sequence>()->version;
    if (version != position.version) Fail("iterating over a set or deque that has changed");
  }
  Object* index = trace.Int(position.index);
  if (trace.TypeOf(source) == &PyRange_Type) return NextInRange(trace, source, index);
  const auto is_within = [&](Object* length) { return trace.IsTrue(trace.Fold(kLess, {index, length})); };
  if (AsSequence(trace, source) != nullptr)
    return is_within(SequenceLength(trace, source)) ? SequenceItem(trace, source, index) : nullptr;
  if (source->type == &PyArray_Type)
    return is_within(numpy::Apply(trace, kLength, {source})) ? numpy::Apply(trace, kGetItem, {source, index}) : nullptr;
  return is_within(trace.Fold(kLength, {source})) ? trace.Fold(kGetItem, {source, index}) : nullptr;
}

[[noreturn]] void StopAtOutsideIterator(Trace& trace, Object* iterator) {
  if (iterator->is_new) CannotTrace(trace, "iteration", iterator);
  const TracedFrame& frame = trace.frames.back();
  const Operation operation = frame.instruction().operation;
  if (trace.is_resumed && !frame.code->is_hidden && (operation == kNext || operation == kSend)) StopSilently();
  BreakGraph(BreakKind::kOutsideIterator, trace.NameOf(iterator));
}

Object* IterateItems(Trace& trace, const Arguments& arguments) {
  Object* source = arguments[0];
  PyTypeObject* type = trace.TypeOf(source);
  if (type == &PyArray_Type) {
    numpy::Apply(trace, kLength, {source});
    return NewIterator(trace, &PySeqIter_Type, {source});
  }
  if (IsInstance(trace, source, &PyList_Type)) return NewIterator(trace, &PyListIter_Type, {source});
  if (IsInstance(trace, source, &PyTuple_Type)) return NewIterator(trace, &PyTupleIter_Type, {source});
  if (IsInstance(trace, source, DequeType())) {
    return NewIterator(trace, AsType(Import("_collections._deque_iterator")),
                       {.source = source, .container = source, .version = AsSequence(trace, source)->version});
  }
  if (type != &PyRange_Type && type != &PyUnicode_Type && type != &PyBytes_Type) return nullptr;
  trace.FixUnlessChanging(source);
  if (source->is_fixed) source = trace.Constant(source->hint);
  return NewIterator(trace, Py_TYPE(Ref::Checked(PyObject_GetIter(source->hint.get())).get()), {source});
}

}  // namespace

Object* NewIterator(Trace& trace, PyTypeObject* type, Iterator position) {
  Object* iterator = trace.New(type, position);
  // Only the iterators of sequences can be moved to a position.
  return position.container != nullptr ? trace.MarkUnbuildable(iterator) : iterator;
}

Object* Iterate(Trace& trace, Object* iterable) {
  Object* method = LookupOnType(trace, iterable, "__iter__");
  if (method != nullptr && trace.TypeOf(method) == &PyWrapperDescr_Type) return Call(trace, method, {{iterable}});
  if (IsInstance(trace, iterable, &PyGenericArrType_Type)) Fail("iteration");
  return CallPrelude(trace, "protocols.iterate", {iterable});
}

Object* Next(Trace& trace, Object* iterator) {
  if (const Disguise* disguise = iterator->As<Disguise>()) return Next(trace, disguise->actor);
  if (iterator->As<Generator>() != nullptr && iterator->type == &PyGen_Type)
    return Resume(trace, iterator, trace.None(), kNext);
  if (Iterator* position = iterator->As<Iterator>()) {
    Object* item = position->exhausted ? nullptr : NextItem(trace, *position);
    ++position->index;
    position->exhausted = item == nullptr;
    return item != nullptr ? item : trace.Constant(Exhausted());
  }
  Object* method = LookupOnType(trace, iterator, "__next__");
  if (method == nullptr) throw Raised{PyExc_TypeError};
  if (trace.TypeOf(method) == &PyWrapperDescr_Type) StopAtOutsideIterator(trace, iterator);
  return CallPrelude(trace, "protocols.call_next", {iterator});
}

Object* Send(Trace& trace, Object* receiver, Object* value) {
  if (receiver->As<Generator>() != nullptr) return Resume(trace, receiver, value, kSend);
  if (!receiver->is_new && IsBuiltin(trace.TypeOf(receiver))) StopAtOutsideIterator(trace, receiver);
  return CallPrelude(trace, "protocols.send", {receiver, value});
}

void AddIterationModels(ModelTable& table) {
  for (PyTypeObject* type :
       {&PyList_Type, &PyTuple_Type, DequeType(), &PyRange_Type, &PyUnicode_Type, &PyBytes_Type, &PyArray_Type}) {
    table.Add(type, "__iter__", WithArity(1, IterateItems));
  }
  table.Add(AsObject(&PyRange_Type), MakeRange);
  table.AddIntrinsic("advance", 1, [](Trace& t, const Arguments& a) { return Next(t, a[0]); });
}

}  // namespace suture
