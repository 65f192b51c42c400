// Binary operators, and the special methods of builtin types.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/numpy.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/protocols.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using enum Operation;

// An operand that has no say in what NumPy does with it.
bool IsPlainOperand(Trace& trace, Object* object) {
  PyTypeObject* type = trace.TypeOf(object);
  return type == &PyList_Type || type == &PyTuple_Type || numpy::IsNumpyValue(trace, object) ||
         IsComputedNumber(object) || trace.IsPure(object);
}

struct SpecialMethod {
  Operation operation;
  bool is_reflected;
};

std::optional<SpecialMethod> SpecialMethodNamed(std::string_view name) {
  for (const bool reflected : {false, true}) {
    for (size_t i = 0; i < std::size(kOperations); ++i) {
      if (name == (reflected ? kOperations[i].reflected : kOperations[i].method))
        return SpecialMethod{static_cast<Operation>(i), reflected};
    }
  }
  return std::nullopt;
}

Object* CallNumpyWrapper(Trace& trace, SpecialMethod method, const Objects& x) {
  const Operation operation = method.operation;
  if (Info(operation).is_binary_operator() && x.size() == 2) {
    Object* override = LookupOnType(trace, x[1], "__array_ufunc__");
    const bool defers = (override != nullptr && trace.IsNone(override)) || IsTensorType(trace.TypeOf(x[1]));
    if (defers && !IsInPlace(operation)) return trace.Constant(Py_NotImplemented);
    return numpy::Apply(trace, operation, method.is_reflected ? Objects{x[1], x[0]} : x);
  }
  if (operation == kGetItem && x.size() == 2) return numpy::Apply(trace, operation, x);
  if (operation == kSetItem && x.size() == 3) return numpy::Apply(trace, operation, {x[2], x[0], x[1]});
  if (operation == kDeleteItem) Fail("`del` on an array");
  if (operation == kIn && x.size() == 2) return numpy::Apply(trace, operation, {x[1], x[0]});
  const bool is_unary = (operation >= kNegative && operation <= kTruth) || operation == kLength;
  return is_unary && x.size() == 1 ? numpy::Apply(trace, operation, x) : nullptr;
}

// Of numbers, strings and their like, which may be instances of a subclass.
Object* CallValueWrapper(Trace& trace, Object* wrapper, PyTypeObject* owner, std::optional<SpecialMethod> method,
                         Arguments arguments) {
  const auto is_number = [&](Object* x) {
    return IsInstance(trace, x, &PyLong_Type) || IsInstance(trace, x, &PyFloat_Type) ||
           IsInstance(trace, x, &PyComplex_Type);
  };
  const bool of_number = is_number(arguments[0]);
  const bool is_binary = method && arguments.size() == 2 &&
                         (Info(method->operation).kind == OperationInfo::Kind::kComparison ||
                          Info(method->operation).is_binary_operator());
  if (is_binary && IsComputedNumber(arguments[0]) && IsInstance(trace, arguments[0], owner) &&
      !is_number(arguments[1]) && !IsInstance(trace, arguments[1], &PyGenericArrType_Type))
    return trace.Constant(Py_NotImplemented);
  for (Object*& argument : arguments.positional) {
    if (IsComputedNumber(argument)) BreakGraph(BreakKind::kDataDependentValue, "This step");
    if (Object* real = trace.Realize(argument)) {
      argument = real;
    } else if (argument->is_new || !(IsInstance(trace, argument, owner) || (of_number && is_number(argument)))) {
      // The arithmetic of strings is that of sequences, which has no NotImplemented.
      const bool declines = method && (Info(method->operation).kind == OperationInfo::Kind::kComparison ||
                                       (of_number && Info(method->operation).is_binary_operator()));
      return declines && !IsInstance(trace, argument, &PyGenericArrType_Type) && !IsInstance(trace, argument, owner)
                 ? trace.Constant(Py_NotImplemented)
                 : nullptr;
    }
  }
  return trace.FoldRealCall(wrapper, arguments);
}

Object* CallObjectWrapper(Trace& trace, std::string_view name, std::optional<SpecialMethod> method,
                          const Arguments& arguments) {
  if (name == "__init__") {
    const PyTypeObject* type = trace.TypeOf(arguments[0]);
    const bool has_more = arguments.size() > 1 || !arguments.keywords.empty();
    if (has_more && (type->tp_init != PyBaseObject_Type.tp_init || type->tp_new == PyBaseObject_Type.tp_new))
      throw Raised{PyExc_TypeError};
    return trace.None();
  }
  if (!method || Info(method->operation).kind != OperationInfo::Kind::kComparison || arguments.size() != 2)
    return nullptr;
  return method->operation == kEqual && trace.Is(arguments[0], arguments[1]) ? trace.Bool(true)
                                                                             : trace.Constant(Py_NotImplemented);
}

bool IsValueType(const PyTypeObject* type) {
  const PyTypeObject* const types[] = {&PyLong_Type,    &PyBool_Type,  &PyFloat_Type, &PyComplex_Type,
                                       &PyUnicode_Type, &PyBytes_Type, &PyRange_Type, Py_TYPE(Py_None)};
  return std::ranges::count(types, type) != 0;
}

}  // namespace

Object* ApplyOperator(Trace& trace, Operation operation, const Objects& operands) {
  Object* a = operands[0];
  Object* b = operands[1];
  if ((a->is_stand_in_id() || b->is_stand_in_id()) && (operation == kEqual || operation == kNotEqual) &&
      trace.TypeOf(a) == trace.TypeOf(b)) {
    return trace.Bool((a == b) == (operation == kEqual));
  }
  const bool has_numpy = numpy::IsNumpyValue(trace, a) || numpy::IsNumpyValue(trace, b);
  if (has_numpy && IsPlainOperand(trace, a) && IsPlainOperand(trace, b))
    return numpy::Apply(trace, operation, operands);
  if (IsPythonNumber(trace, a) && IsPythonNumber(trace, b)) return trace.Fold(operation, operands);
  // A tuple is better taken apart than folded: its items keep what is known of them.
  const bool has_tuple =
      trace.TypeOf(a) == &PyTuple_Type || (trace.TypeOf(b) == &PyTuple_Type && NotInPlace(operation) != kRemainder);
  if ((!has_tuple || (a->is_fixed && b->is_fixed)) && trace.IsPure(a) && trace.IsPure(b))
    return trace.Fold(operation, operands);

  const OperationInfo& plain = Info(NotInPlace(operation));
  Objects arguments = {a, b, trace.String(Info(operation).symbol), trace.String(plain.method),
                       trace.String(plain.reflected)};
  if (IsInPlace(operation)) arguments.push_back(trace.String(Info(operation).method));
  const bool compares = plain.kind == OperationInfo::Kind::kComparison;
  return CallPrelude(trace,
                     IsInPlace(operation) ? "operators.in_place"
                     : compares           ? "operators.compare"
                                          : "operators.binary",
                     std::move(arguments));
}

Object* CallSlotWrapper(Trace& trace, Object* wrapper, const Arguments& arguments) {
  const auto* native = reinterpret_cast<PyWrapperDescrObject*>(wrapper->hint.get());
  PyTypeObject* owner = PyDescr_TYPE(wrapper->hint.get());
  const std::string_view name = native->d_base->name;
  const std::optional<SpecialMethod> method = SpecialMethodNamed(name);
  if (name == "__init__" && PyExceptionClass_Check(AsObject(owner)))
    return InitializeException(trace, wrapper, arguments);
  if (name == "__init__" && owner == &PyBaseObject_Type) return CallObjectWrapper(trace, name, method, arguments);
  if (!arguments.keywords.empty()) return nullptr;
  if (native->d_wrapped == reinterpret_cast<void*>(PyObject_SelfIter) && arguments.size() == 1) return arguments[0];
  if (Object* result = CallAttributeWrapper(trace, wrapper, arguments)) return result;
  if (owner == &PyBaseObject_Type) return CallObjectWrapper(trace, name, method, arguments);
  if (owner == &PyArray_Type || PyType_IsSubtype(owner, &PyGenericArrType_Type) != 0) {
    return method ? CallNumpyWrapper(trace, *method, arguments.positional) : nullptr;
  }
  if (IsValueType(owner)) return CallValueWrapper(trace, wrapper, owner, method, arguments);
  return trace.IsPure(arguments[0]) ? trace.FoldCall(wrapper, arguments) : nullptr;
}

void AddOperatorModels(ModelTable& table) {
  const auto add = [&](const std::string& path, Operation operation, size_t count) {
    table.Add(path, WithArity(count, [operation](Trace& t, const Arguments& a) {
                return Operate(t, operation, a.positional);
              }));
  };
  for (size_t i = 0; i < std::size(kOperations); ++i) {
    if (kOperations[i].is_binary_operator())
      add(absl::StrCat("operator.", kOperations[i].method), static_cast<Operation>(i), 2);
  }
  const std::pair<const char*, Operation> unary[] = {
      {"operator.neg", kNegative}, {"operator.pos", kPositive}, {"operator.invert", kInvert}, {"operator.inv", kInvert},
      {"operator.abs", kAbsolute}, {"operator.truth", kTruth},  {"builtins.abs", kAbsolute},  {"builtins.bool", kTruth},
      {"builtins.len", kLength},   {"builtins.iter", kIterate}};
  for (const auto& [path, operation] : unary) add(path, operation, 1);
  add("operator.getitem", kGetItem, 2);
  add("operator.is_", kIs, 2);

  // Which ints and strings are one object is chance, and not worth a guard.
  table.AddIntrinsic("same_item", 2, [](Trace& t, const Arguments& a) -> Object* {
    const auto equals_itself = [&](Object* x) { return t.TypeOf(x) == &PyLong_Type || x->type == &PyUnicode_Type; };
    return equals_itself(a[0]) && equals_itself(a[1]) ? ApplyOperator(t, kEqual, a.positional) : nullptr;
  });
}

}  // namespace suture
