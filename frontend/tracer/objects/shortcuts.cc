// Fast paths for the usual cases of the prelude's busiest routines. A neural network spends most of its steps in those,
// so this makes tracing several times quicker. Each returns what its routine would, and leaves any other case to it.
#include <algorithm>
#include <array>

#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

Object* ExtendList(Trace& trace, const Arguments& arguments) {
  const PyTypeObject* type = TypeOf(trace, arguments[0]);
  if (type != &PyTuple_Type && type != &PyList_Type) return nullptr;
  return Call(trace, trace.objects.Constant(Import("builtins.list.extend")), {{arguments[1], arguments[0]}});
}

Object* MergeKeywords(Trace& trace, const Arguments& arguments) {
  Object* mapping = arguments[0];
  Object* target = arguments[1];
  if (!mapping->is_new || mapping->type != &PyDict_Type) return nullptr;
  const Objects contents = DictContents(trace, mapping);
  for (size_t i = 0; i < contents.size(); i += 2) {
    if (contents[i]->type != &PyUnicode_Type || DictGet(trace, target, contents[i]) != nullptr) return nullptr;
  }
  for (size_t i = 0; i < contents.size(); i += 2) DictSet(trace, target, contents[i], contents[i + 1]);
  return trace.objects.None();
}

Object* HasSpecial(Trace& trace, const Arguments& arguments) {
  return trace.objects.Bool(
      Lookup(trace, ClassOf(trace, arguments[0]), trace.objects.Constant(Fix(trace, arguments[1]))) != nullptr);
}

Object* CallDescriptor(Trace& trace, const Arguments& arguments) {
  const PyTypeObject* type = TypeOf(trace, arguments[0]);
  const bool takes_self = type == &PyFunction_Type || type == &PyWrapperDescr_Type || type == &PyMethodDescr_Type;
  return takes_self ? Call(trace, arguments[0], arguments.WithoutFirst()) : nullptr;
}

Object* TruthOfContainer(Trace& trace, const Arguments& arguments) {
  Object* object = arguments[0];
  const auto has_length_of = [&](PyTypeObject* base) {
    return IsInstance(trace, object, base) && Inherits(trace, object, base, "__len__");
  };
  if (LookupOnType(trace, object, "__bool__") != nullptr ||
      std::ranges::none_of(std::array{&PyDict_Type, &PyList_Type, &PyTuple_Type}, has_length_of))
    return nullptr;
  return Operate(trace, Operation::kGreater, {Operate(trace, Operation::kLength, {object}), trace.objects.Int(0)});
}

}  // namespace

void AddShortcuts(ModelTable& table) {
  table.Add(Prelude("opcodes.extend_list"), ExtendList);
  table.Add(Prelude("opcodes.merge_keywords"), MergeKeywords);
  table.Add(Prelude("protocols.has_special"), HasSpecial);
  table.Add(Prelude("protocols.call_descriptor"), CallDescriptor);
  table.Add(Prelude("protocols.truth"), TruthOfContainer);
}

}  // namespace suture
