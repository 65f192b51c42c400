#include "frontend/tracer/flow/resumption.h"

#include <algorithm>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/flow/data_iterators.h"
#include "frontend/tracer/objects/generators.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

bool CountsPositions(const PyTypeObject* type) {
  return type == &PyRangeIter_Type || type == &PySeqIter_Type || type == &PyListIter_Type;
}
bool WrapsIterators(const PyTypeObject* type) { return type == &PyEnum_Type || type == &PyZip_Type; }
bool IsReplaceable(const PyTypeObject* type) {
  return CountsPositions(type) || WrapsIterators(type) || IsTextOrFlatIterator(type);
}

// Tells whether an iterator, or one that it wraps, has more references than `expected`.
int IsShared(PyObject* object, void* expected) {
  const PyTypeObject* type = Py_TYPE(object);
  if (!IsReplaceable(type)) return 0;
  if (Py_REFCNT(object) > *static_cast<Py_ssize_t*>(expected)) return 1;
  // A `zip` has its sources in a tuple.
  const visitproc visit = [](PyObject* part, void* one) {
    return PyTuple_CheckExact(part) ? PyTuple_Type.tp_traverse(part, IsShared, one) : IsShared(part, one);
  };
  Py_ssize_t one = 1;
  return WrapsIterators(type) ? type->tp_traverse(object, visit, &one) : 0;
}

// Returns a source and a position, or the arguments of an `enumerate` or a `zip`, or None. `__reduce__` gives a callee,
// its arguments, and a state that may be missing or None.
PyObject* RestOf(PyObject* const* iterator, size_t /*count*/) {
  const Ref reduced = Ref::Steal(PyObject_CallMethod(iterator[0], "__reduce__", nullptr));
  if (!reduced) return nullptr;
  PyObject* arguments = PyTuple_GET_ITEM(reduced.get(), 1);
  PyObject* state = PyTuple_GET_SIZE(reduced.get()) > 2 ? PyTuple_GET_ITEM(reduced.get(), 2) : Py_None;
  if (WrapsIterators(Py_TYPE(iterator[0]))) return Py_NewRef(state == Py_None ? arguments : Py_None);
  PyObject* source = PyTuple_GET_ITEM(arguments, 0);
  if (!PyRange_Check(source) && !PyArray_CheckExact(source) && !PyList_CheckExact(source)) Py_RETURN_NONE;
  return state == Py_None ? Py_BuildValue("Oi", source, 0) : PyTuple_Pack(2, source, state);
}

Object* AsData(Trace& trace, Object* number, Range range) {
  if (TypeOf(trace, number) != &PyLong_Type) {
    const Value value = trace.values.NumberValue(number);
    return DTypeOfScalarType(number->type)
               ? trace.values.NewArray({.array = trace.arrays().New(value, {}), .is_scalar = true})
               : trace.values.Item(value);
  }
  if (IsWide(number) || !IsModerate(number)) return number;
  const SymInt size = *trace.values.AsSize(number);
  return trace.objects.Int(trace.values.BindSize(trace.values.SizeValue(size), range, trace.shapes().Hint(size)));
}

bool IsAssignedInLoopAround(const TracedFrame& frame, int local) {
  const std::vector<CodeInstruction>& instructions = frame.code->instructions;
  const auto assigns = [&](const CodeInstruction& each) { return each.opcode == Opcode::kStore && each.arg == local; };
  for (int header = 0; header <= frame.pc; ++header) {
    const int end = instructions[header].loop_end;
    if (end >= frame.pc) return std::any_of(instructions.begin() + header, instructions.begin() + end, assigns);
  }
  return false;
}

}  // namespace

bool SharesIterators(const RealFrame& frame) {
  const int locals = frame.code->local_count();
  // A comprehension also has its first iterator in a variable called `.0`.
  const bool is_comprehension = locals > 0 && PyUnicode_READ_CHAR(frame.code->local_names[0].get(), 0) == '.';
  return std::any_of(frame.slots.begin() + locals, frame.slots.end(), [&](const Ref& slot) {
    Py_ssize_t expected = is_comprehension && slot.get() == frame.slots[0].get() ? 2 : 1;
    return slot && IsShared(slot.get(), &expected) != 0;
  });
}

bool MayBeReplaced(const Object* iterator) { return iterator->is_new || IsReplaceable(Py_TYPE(iterator->hint.get())); }

Object* ReplaceIterator(Trace& trace, Object* real) {
  if (Object* iterator = ReplaceDataIterator(trace, real)) {
    Object*& index = iterator->As<Iterator>()->index;
    index = AsData(trace, index, {0, kLargestSymbol});
    return iterator;
  }
  PyTypeObject* type = TypeOf(trace, real);
  if (!CountsPositions(type) && !WrapsIterators(type)) return nullptr;
  Object* rest = trace.reads.Read(RestOf, {real}, "what is left of $0");
  if (IsNone(trace, rest)) return nullptr;
  Objects parts = ItemsOf(trace, rest);
  // The position differs each time, and so does the start of a range from CPython 3.12 on.
  for (Object* part : parts) part->is_derived = true;
  if (CountsPositions(type)) {
    if (TypeOf(trace, parts[0]) == &PyArray_Type) trace.values.AsArray(parts[0]);
    Object* iterator =
        type == &PyListIter_Type ? NewListIterator(trace, parts[0]) : NewIterator(trace, type, {parts[0]});
    iterator->As<Iterator>()->index = AsData(trace, parts[1], {0, kLargestSymbol});
    return iterator;
  }
  for (Object*& source : absl::MakeSpan(parts).first(type == &PyEnum_Type ? 1 : parts.size())) {
    if ((source = ReplaceIterator(trace, source)) == nullptr) return nullptr;
  }
  if (type == &PyZip_Type)
    return NewEmulation(trace, type, "iterators.zipped", {trace.objects.List(parts), trace.objects.Bool(false)});
  return NewEmulation(trace, type, "iterators.numbered", {AsData(trace, parts[1], kAnyInteger), parts[0]});
}

void GeneralizeLoopVariables(Trace& trace, bool as_data) {
  for (TracedFrame& frame : trace.frames) {
    for (int local = 0; frame.code->object && local < frame.code->local_count(); ++local) {
      Object*& slot = frame.slots[local];
      if (!LiveLocals(*frame.code, frame.pc)[local] || !slot->hint || !IsAssignedInLoopAround(frame, local)) continue;
      PyTypeObject* type = Py_TYPE(slot->hint.get());
      if ((!DTypeOfPythonType(type) && !DTypeOfScalarType(type)) || (type == &PyLong_Type && !IsModerate(slot)))
        continue;
      slot->is_derived = true;
      if (as_data && !IsNull(trace, slot)) slot = AsData(trace, slot, kAnyInteger);
    }
  }
}

}  // namespace suture
