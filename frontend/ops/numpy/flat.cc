#include "frontend/ops/numpy/flat.h"

#include <optional>

#include "frontend/ops/loops.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/subscript.h"
#include "frontend/tracer/objects/iteration.h"

namespace suture::numpy {
namespace {

// A subscript moves the iterator back to its start, so it must be there already.
Operand ArrayOfFlat(Trace& trace, Object* flat, bool is_subscripted) {
  if (!flat->is_new) Decline("an iterator from outside the region");
  if (const Iterator* position = flat->As<Iterator>()) {
    if (is_subscripted && position->index != trace.objects.Int(0)) Decline("an iterator that has been advanced");
    flat = position->source;
  }
  return ToOperand(trace, flat->As<Recipe>()->args[0]);
}

// Returns the subscript of the element at a position in row-major order.
Subscript FlatElement(Trace& trace, const Operand& x, const SymInt& index) {
  std::optional<SymInt> rest = ResolvePosition(trace, ElementCount(x.shape()), index);
  if (!rest) Reject();
  Array element = x.array;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    element = Pick(element, axis, axis > 0 ? Mod(*rest, x.shape()[axis]) : *rest);
    rest = FloorDiv(*rest, x.shape()[axis]);
  }
  return {{x.View(element)}, true};
}

// Accepts only the subscripts that mean the same as on a vector, in every version of NumPy.
Subscript ToFlatSubscript(Trace& trace, Object* flat, Object* index) {
  const Operand x = ArrayOfFlat(trace, flat, true);
  const ArrayValue* indices = TypeOf(trace, index) == &PyArray_Type ? trace.values.AsArray(index) : nullptr;
  const bool is_plain = indices != nullptr ? indices->array.rank() == 1 && indices->array.dtype() == DType::kI64
                                           : TypeOf(trace, index) == &PySlice_Type || trace.values.AsSize(index);
  if (!is_plain) Decline("any index but an integer, a slice or a vector of int64");
  const std::optional<Array> vector = ReshapeView(trace.shapes(), x.array, {ElementCount(x.shape())});
  if (vector) return ToSubscript(trace, x.View(*vector), index);
  if (indices != nullptr || index->type == &PySlice_Type) Decline("elements that are not evenly spaced");
  return FlatElement(trace, x, ToSize(trace, index));
}

Object* GetFlat(Trace& trace, const Arguments& arguments) {
  const Subscript subscript = ToFlatSubscript(trace, arguments[0], arguments[1]);
  if (!subscript.is_basic()) return ToObject(trace, ReadAdvanced(trace, subscript));
  return ToObject(trace, Unwrap(trace, ArrayFromValue(trace, Read(trace, subscript.view))));
}

Object* SetFlat(Trace& trace, const Arguments& arguments) {
  const Subscript subscript = ToFlatSubscript(trace, arguments[0], arguments[1]);
  const Operand& target = subscript.view;
  if (!target.writeable) Reject();
  const Operand source = ToOperand(trace, arguments[2]);
  const Operand& places = subscript.is_basic() ? target : subscript.indices[0];
  // NumPy repeats or drops values to make them fit, and does not copy an operand that overlaps the target.
  if (source.rank() > 0 &&
      !(source.is_array() && source.object != nullptr && SameShape(trace.shapes(), source.shape(), places.shape())))
    Decline("values that are not an array with one for each index");
  if (MayShareMemory(trace, target, source) || (!subscript.is_basic() && MayShareMemory(trace, target, places)))
    Decline("values or indices that may share memory with the target");
  if (subscript.is_basic()) {
    Write(trace, target,
          subscript.is_element ? ReadForAssignment(trace, source, target.dtype) : Read(trace, source, target.dtype));
  } else {
    WriteAdvanced(trace, subscript, arguments[2]);
  }
  return trace.objects.None();
}

Object* LengthOfFlat(Trace& trace, const Arguments& arguments) {
  return trace.objects.Int(ElementCount(ArrayOfFlat(trace, arguments[0], false).shape()));
}

Model OnFlat(size_t arity, Object* (*model)(Trace&, const Arguments&)) {
  return WithArity(arity, [model](Trace& trace, const Arguments& arguments) {
    return RunModel("`.flat`", [&] {
      if (TypeOf(trace, arguments[0]) != &PyArrayIter_Type) Reject();
      return model(trace, arguments);
    });
  });
}

}  // namespace

void AddFlat(ModelTable& table) {
  table.Add("numpy.flatiter.__getitem__", OnFlat(2, GetFlat));
  table.Add("numpy.flatiter.__setitem__", OnFlat(3, SetFlat));
  table.Add("numpy.flatiter.__len__", OnFlat(1, LengthOfFlat));
}

Object* FlatOf(Trace& trace, Object* array) {
  const Recipe recipe{trace.objects.Constant(Import("builtins.getattr")), {array, trace.objects.String("flat")}};
  return NewIterator(trace, &PyArrayIter_Type, {trace.objects.New(&PyArrayIter_Type, recipe)});
}

}  // namespace suture::numpy
