#include "frontend/ops/numpy/flat.h"

#include <optional>

#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/subscript.h"

namespace suture::numpy {
namespace {

// Accepts only the subscripts that mean the same as on a vector, in every version of NumPy.
Subscript ToFlatSubscript(Trace& trace, Object* flat, Object* index) {
  if (!flat->is_new) Decline("an iterator from outside the region");
  const Operand x = ToOperand(trace, flat->As<Recipe>()->args[0]);
  const ArrayValue* indices = TypeOf(trace, index) == &PyArray_Type ? trace.values.AsArray(index) : nullptr;
  const bool is_plain = indices != nullptr ? indices->array.rank() == 1 && indices->array.dtype() == DType::kI64
                                           : TypeOf(trace, index) == &PySlice_Type || trace.values.AsSize(index);
  if (!is_plain) Decline("any index but an integer, a slice or a vector of int64");
  const std::optional<Array> vector = ReshapeView(trace.shapes(), x.array, {ElementCount(x.shape())});
  if (!vector) Decline("elements that are not evenly spaced");
  return ToSubscript(trace, x.View(*vector), index);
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
}

Object* FlatOf(Trace& trace, Object* array) {
  return trace.objects.New(&PyArrayIter_Type, Recipe{trace.objects.Constant(Import("builtins.getattr")),
                                                     {array, trace.objects.String("flat")}});
}

}  // namespace suture::numpy
