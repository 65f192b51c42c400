#include "frontend/tracer/objects/operators.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/operate.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

using enum Operation;

// Returns whether the operand has no special method that could take the operator over from an array library.
bool IsPlainOperand(Trace& trace, Object* object) {
  PyTypeObject* type = TypeOf(trace, object);
  return type == &PyList_Type || type == &PyTuple_Type || LibraryOf(trace, type) != nullptr ||
         IsComputedNumber(object) || trace.folder.IsPure(object);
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

// Traces a slot wrapper of a number, string or similar value, which may be an instance of a subclass.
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
    return trace.objects.Constant(Py_NotImplemented);
  for (Object*& argument : arguments.positional) {
    if (IsComputedNumber(argument)) BreakGraph(BreakKind::kDataDependentValue, "This step");
    if (Object* real = trace.folder.Realize(argument)) {
      argument = real;
    } else if (argument->is_new || !(IsInstance(trace, argument, owner) || (of_number && is_number(argument)))) {
      // The arithmetic of strings is that of sequences, which has no NotImplemented.
      const bool declines = method && (Info(method->operation).kind == OperationInfo::Kind::kComparison ||
                                       (of_number && Info(method->operation).is_binary_operator()));
      return declines && !IsInstance(trace, argument, &PyGenericArrType_Type) && !IsInstance(trace, argument, owner)
                 ? trace.objects.Constant(Py_NotImplemented)
                 : nullptr;
    }
  }
  return trace.folder.FoldRealCall(wrapper, arguments);
}

Object* CallObjectWrapper(Trace& trace, std::string_view name, std::optional<SpecialMethod> method,
                          const Arguments& arguments) {
  if (name == "__init__") {
    const PyTypeObject* type = TypeOf(trace, arguments[0]);
    const bool has_more = arguments.size() > 1 || !arguments.keywords.empty();
    if (has_more && (type->tp_init != PyBaseObject_Type.tp_init || type->tp_new == PyBaseObject_Type.tp_new))
      throw Raised{PyExc_TypeError};
    return trace.objects.None();
  }
  if (!method || Info(method->operation).kind != OperationInfo::Kind::kComparison || arguments.size() != 2)
    return nullptr;
  return method->operation == kEqual && IsSame(trace, arguments[0], arguments[1])
             ? trace.objects.Bool(true)
             : trace.objects.Constant(Py_NotImplemented);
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
  if ((a->is_placeholder_id() || b->is_placeholder_id()) && (operation == kEqual || operation == kNotEqual) &&
      TypeOf(trace, a) == TypeOf(trace, b)) {
    return trace.objects.Bool((a == b) == (operation == kEqual));
  }
  ArrayLibrary* library = LibraryOf(trace, a);
  if (library == nullptr) library = LibraryOf(trace, b);
  if (library != nullptr && IsPlainOperand(trace, a) && IsPlainOperand(trace, b))
    return library->Apply(operation, operands);
  if (IsPythonNumber(trace, a) && IsPythonNumber(trace, b)) return trace.folder.Fold(operation, operands);
  // A tuple is better taken apart than folded: its items keep what is known of them.
  const bool has_tuple =
      TypeOf(trace, a) == &PyTuple_Type || (TypeOf(trace, b) == &PyTuple_Type && NotInPlace(operation) != kRemainder);
  if ((!has_tuple || (a->is_fixed && b->is_fixed)) && trace.folder.IsPure(a) && trace.folder.IsPure(b))
    return trace.folder.Fold(operation, operands);

  const OperationInfo& plain = Info(NotInPlace(operation));
  const bool compares = plain.kind == OperationInfo::Kind::kComparison;
  // Two strings always answer, so a computed character need not take the prelude's branches.
  if (compares && TypeOf(trace, a) == &PyUnicode_Type && TypeOf(trace, b) == &PyUnicode_Type)
    return CallSpecial(trace, plain.method, operands);
  Objects arguments = {a, b, trace.objects.String(Info(operation).symbol), trace.objects.String(plain.method),
                       trace.objects.String(plain.reflected)};
  if (IsInPlace(operation)) arguments.push_back(trace.objects.String(Info(operation).method));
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
  if (ArrayLibrary* library = LibraryOf(trace, owner))
    return method ? library->CallSpecialMethod(method->operation, method->is_reflected, arguments.positional) : nullptr;
  if (IsValueType(owner)) return CallValueWrapper(trace, wrapper, owner, method, arguments);
  return trace.folder.IsPure(arguments[0]) ? trace.folder.FoldCall(wrapper, arguments) : nullptr;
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

  // It is chance whether equal ints or strings are one object, so that is not worth a guard.
  table.AddIntrinsic("same_item", 2, [](Trace& t, const Arguments& a) -> Object* {
    const auto equals_itself = [&](Object* x) { return TypeOf(t, x) == &PyLong_Type || x->type == &PyUnicode_Type; };
    return equals_itself(a[0]) && equals_itself(a[1]) ? ApplyOperator(t, kEqual, a.positional) : nullptr;
  });
}

}  // namespace suture
