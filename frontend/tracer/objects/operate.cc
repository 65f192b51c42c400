#include "frontend/tracer/objects/operate.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/interpreter/natives.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/operators.h"
#include "frontend/tracer/objects/sets.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture {
namespace {

using Args = PyObject* const*;
using enum Operation;

PyFunctionObject* AsFunction(PyObject* object) { return reinterpret_cast<PyFunctionObject*>(object); }
int64_t FixedInt(Trace& trace, Object* object) { return PyLong_AsLongLong(Fix(trace, object)); }

Object* OrTypeError(Object* result) {
  if (result == nullptr) throw Raised{PyExc_TypeError};
  return result;
}

// Returns whether the special method is absent or written in C, so that its result needs no checking.
bool IsNativeOrAbsent(Trace& trace, Object* object, std::string_view method) {
  Object* found = LookupOnType(trace, object, method);
  return found == nullptr || TypeOf(trace, found) == &PyWrapperDescr_Type || found->type == &PyMethodDescr_Type;
}

// A tuple is better taken apart than folded: its items keep what is known of them.
bool IsFoldable(Trace& trace, Object* object) {
  return TypeOf(trace, object) != &PyTuple_Type && trace.folder.IsPure(object);
}

Object* Length(Trace& trace, Object* object) {
  if (IsNativeOrAbsent(trace, object, "__len__")) return OrTypeError(CallSpecial(trace, "__len__", {object}));
  return CallPrelude(trace, "protocols.length", {object});
}

Object* Truth(Trace& trace, Object* object) {
  if (TypeOf(trace, object) == &PyBool_Type) return object;
  if (ArrayLibrary* library = LibraryOf(trace, object)) return library->Apply(kTruth, {object});
  if (IsComputedNumber(object) || IsFoldable(trace, object)) return trace.folder.Fold(kTruth, {object});
  if (LookupOnType(trace, object, "__bool__") == nullptr && LookupOnType(trace, object, "__len__") == nullptr)
    return trace.objects.Bool(true);
  return CallPrelude(trace, "protocols.truth", {object});
}

Object* Not(Trace& trace, Object* truth) {
  const Number* computed = truth->As<Number>();
  if (computed == nullptr) return trace.objects.Bool(!trace.folder.IsTrue(truth));
  return computed->fact ? trace.values.TruthOf(!*computed->fact) : trace.values.Item(~*computed->value);
}

Object* Contains(Trace& trace, Object* item, Object* container) {
  const bool is_native =
      LookupOnType(trace, container, "__contains__") != nullptr && IsNativeOrAbsent(trace, container, "__contains__");
  return is_native ? CallSpecial(trace, "__contains__", {container, item})
                   : CallPrelude(trace, "protocols.contains", {container, item});
}

Object* GetItem(Trace& trace, Object* container, Object* key) {
  if (Object* item = CallSpecial(trace, "__getitem__", {container, key})) return item;
  if (!IsInstance(trace, container, &PyType_Type)) throw Raised{PyExc_TypeError};
  return CallPrelude(trace, "protocols.subscript_class", {container, key});
}

Object* Scope(Trace& trace, Object* function, bool builtins) {
  const Native globals_of = [](Args a, size_t) { return Py_NewRef(AsFunction(a[0])->func_globals); };
  const Native builtins_of = [](Args a, size_t) { return Py_NewRef(AsFunction(a[0])->func_builtins); };
  Object* scope = builtins ? trace.reads.Read(builtins_of, {ScopeOf(function)}, "$0.__builtins__")
                           : trace.reads.Read(globals_of, {ScopeOf(function)}, "$0.__globals__");
  if (TypeOf(trace, scope) != &PyDict_Type) CannotTrace(trace, "a global name", scope);
  return scope;
}

Object* LoadGlobal(Trace& trace, Object* function, Object* name) {
  if (trace.frames.back().code->is_hidden) {
    PyObject* const operands[] = {ScopeOf(function)->hint.get(), name->hint.get()};
    return trace.objects.Constant(Ref::Checked(NativeOf(kLoadGlobal)(operands, 2)));
  }
  if (Object* value = FindGlobal(trace, function, name)) return UnlessLazy(trace, value);
  throw Raised{PyExc_NameError};
}

// A null value deletes the global.
Object* StoreGlobal(Trace& trace, Object* function, Object* name, Object* value) {
  Object* globals = Scope(trace, function, false);
  if (value == nullptr && DictGet(trace, globals, name) == nullptr) throw Raised{PyExc_NameError};
  DictSet(trace, globals, name, value);
  return trace.objects.None();
}

Object* ClosureCell(Trace& trace, Object* function, Object* index) {
  if (function->is_new) return SequenceItem(trace, FunctionPart(trace, function, "__closure__"), index);
  const Code& code = *trace.frames.back().code;
  const int64_t local = code.local_count() - code.code()->co_nfreevars + FixedInt(trace, index);
  return trace.reads.Read(NativeOf(kClosureCell), {function, index}, ToUtf8(code.local_names[local].get()));
}

Object* LoadCell(Trace& trace, Object* cell, Object* is_free) {
  if (Object* contents = CellGet(trace, cell)) return contents;
  throw Raised{trace.folder.IsTrue(is_free) ? PyExc_NameError : PyExc_UnboundLocalError};
}

// A null value empties the cell.
Object* StoreCell(Trace& trace, Object* cell, Object* value) {
  NoteDropFromCell(trace, cell, value);
  CellSet(cell, value);
  return trace.objects.None();
}

Object* BuildDict(Trace& trace, const Objects& contents) {
  Object* dict = NewDict(trace);
  for (size_t i = 0; i < contents.size(); i += 2) DictSet(trace, dict, contents[i], contents[i + 1]);
  return dict;
}

Object* Format(Trace& trace, Object* value, Object* spec) {
  if (trace.folder.IsPure(value) && trace.folder.IsPure(spec)) return trace.folder.Fold(kFormat, {value, spec});
  if (LibraryOf(trace, value) != nullptr || value->is_data()) BreakGraph(BreakKind::kDataDependentValue, "Formatting");
  return CallPrelude(trace, "protocols.format_of", {value, spec});
}

Object* Unpack(Trace& trace, const Objects& operands) {
  const Objects* items = FixedInt(trace, operands[2]) < 0 && !trace.packer.IsOnlyPacked(operands[0])
                             ? PlainItems(trace, operands[0])
                             : nullptr;
  if (items != nullptr && std::ssize(*items) == FixedInt(trace, operands[1])) return trace.objects.Tuple(*items);
  return CallPrelude(trace, "opcodes.unpack", operands);
}

Object* CallOperands(Trace& trace, Objects operands, bool has_names) {
  Objects names;
  if (has_names) {
    names = ItemsOf(trace, operands.back());
    operands.pop_back();
  }
  if (IsNull(trace, operands[0])) {
    operands.erase(operands.begin());
  } else if (operands.size() > 1 && IsNull(trace, operands[1])) {
    operands.erase(operands.begin() + 1);
  }
  const auto first_keyword = operands.end() - std::ssize(names);
  Arguments arguments{{operands.begin() + 1, first_keyword}};
  for (ptrdiff_t i = 0; i < std::ssize(names); ++i)
    arguments.keywords.push_back({trace.objects.Constant(Fix(trace, names[i])), first_keyword[i]});
  return Call(trace, operands[0], arguments);
}

Object* CallUnpacked(Trace& trace, Object* callee, Object* iterable, Object* keywords) {
  const bool has_keywords = !IsNull(trace, keywords);
  const Objects* items = PlainItems(trace, iterable);
  if (items == nullptr)
    return CallPrelude(trace, "opcodes.call_unpacked", {callee, iterable, has_keywords ? keywords : NewDict(trace)});
  Arguments arguments{*items};
  const Objects contents = has_keywords ? DictContents(trace, keywords) : Objects();
  for (size_t i = 0; i < contents.size(); i += 2) {
    if (TypeOf(trace, contents[i]) != &PyUnicode_Type) StopAtError("a call");
    arguments.keywords.push_back({trace.objects.Constant(Fix(trace, contents[i])), contents[i + 1]});
  }
  return Call(trace, callee, arguments);
}

Object* Raise(Trace& trace, Object* exception, Object* cause) {
  const bool has_cause = !IsNull(trace, cause);
  const auto is_instance = [&](Object* object) { return IsInstance(trace, object, AsType(PyExc_BaseException)); };
  if (is_instance(exception) && (!has_cause || IsNone(trace, cause) || is_instance(cause))) {
    RaiseInstance(trace, exception, has_cause ? cause : nullptr);
  }
  return CallPrelude(trace, "opcodes.instantiate_and_raise",
                     {exception, has_cause ? cause : trace.objects.Constant(Exhausted())});
}

Object* ExceptionMatches(Trace& trace, Object* exception, Object* classes) {
  const Objects candidates = IsInstance(trace, classes, &PyTuple_Type) ? ItemsOf(trace, classes) : Objects{classes};
  for (Object* cls : candidates) {
    if (cls->is_new || !PyExceptionClass_Check(Fix(trace, cls))) StopAtError("`except`");
  }
  return trace.objects.Bool(
      std::ranges::any_of(candidates, [&](Object* cls) { return IsSubclass(trace, ClassOf(trace, exception), cls); }));
}

Object* ImportLoaded(Trace& trace, const Objects& operands) {
  Object* name = operands[3];
  // The guards look the module up before the exit has made the region's own changes.
  for (Object* real : trace.objects.real()) {
    if (real->hint.get() == PyImport_GetModuleDict() && HasChanged(*real))
      BreakGraph(BreakKind::kPythonOperation, "an import after a change to `sys.modules`");
  }
  Object* find = trace.objects.Constant(Prelude("opcodes.loaded_module"));
  Object* module =
      trace.reads.Read(NativeOf(kCall), {find, name, operands[1], operands[0], ScopeOf(operands[2])}, "$'1");
  if (IsNone(trace, module))
    BreakGraph(BreakKind::kPythonOperation, absl::StrCat("the first import of `", ToUtf8(name->hint.get()), "`"));
  return module;
}

}  // namespace

Object* FindGlobal(Trace& trace, Object* function, Object* name) {
  Object* value = DictGet(trace, Scope(trace, function, false), name);
  return value != nullptr ? value : DictGet(trace, Scope(trace, function, true), name);
}

Object* Operate(Trace& trace, Operation operation, const Objects& operands) {
  const Objects& x = operands;
  switch (operation) {
    case kNegative:
    case kPositive:
    case kInvert:
    case kAbsolute:
      if (ArrayLibrary* library = LibraryOf(trace, x[0])) return library->Apply(operation, x);
      return trace.folder.IsPure(x[0]) || IsComputedNumber(x[0])
                 ? trace.folder.Fold(operation, x)
                 : OrTypeError(CallSpecial(trace, Info(operation).method, x));
    case kTruth: return Truth(trace, x[0]);
    case kNot: return Not(trace, x[0]);
    case kIs: return trace.objects.Bool(IsSame(trace, x[0], x[1]));
    case kIn: return Contains(trace, x[0], x[1]);
    case kLength: return Length(trace, x[0]);
    case kGetItem: return GetItem(trace, x[0], x[1]);
    case kSetItem: return OrTypeError(CallSpecial(trace, "__setitem__", {x[1], x[2], x[0]}));
    case kDeleteItem: return OrTypeError(CallSpecial(trace, "__delitem__", x));
    case kGetAttribute: return GetAttribute(trace, x[0], x[1]);
    case kSetAttribute: return SetAttribute(trace, x[1], x[2], x[0]);
    case kDeleteAttribute: return SetAttribute(trace, x[0], x[1], nullptr);
    case kGetSpecial:
      return BindDescriptor(trace, OrTypeError(Lookup(trace, ClassOf(trace, x[0]), x[1])), x[0], ClassOf(trace, x[0]));

    case kLoadGlobal: return LoadGlobal(trace, x[0], x[1]);
    case kStoreGlobal: return StoreGlobal(trace, x[1], x[2], x[0]);
    case kDeleteGlobal: return StoreGlobal(trace, x[0], x[1], nullptr);
    case kClosureCell: return ClosureCell(trace, x[0], x[1]);
    case kMakeCell: return trace.objects.New(&PyCell_Type, Cell{IsNull(trace, x[0]) ? nullptr : x[0]});
    case kLoadCell: return LoadCell(trace, x[0], x[2]);
    case kStoreCell: return StoreCell(trace, x[1], IsNull(trace, x[0]) ? nullptr : x[0]);
    case kMakeFunction: return trace.objects.New(&PyFunction_Type, Function{x[0], ScopeOf(x[1])});
    case kSetFunctionPart:
      if (!x[1]->is_new) StopSilently();
      x[1]->As<Function>()->parts.emplace_back(x[2], x[0]);
      return x[1];

    case kBuildTuple: return trace.objects.Tuple(x);
    case kBuildList: return trace.objects.List(x);
    case kBuildSet: return BuildSet(trace, x);
    case kBuildDict: return BuildDict(trace, x);
    case kBuildSlice: return NewSlice(trace, x[0], x[1], x.size() == 3 ? x[2] : trace.objects.None());
    case kBuildString:
      if (!std::ranges::all_of(x, [&](Object* piece) { return trace.folder.IsPure(piece); }))
        BreakGraph(BreakKind::kPythonOperation, "this f-string");
      return trace.folder.Fold(operation, x);
    case kListAppend: return Call(trace, trace.objects.Constant(Import("builtins.list.append")), {{x[1], x[0]}});
    case kFormat: return Format(trace, x[0], x[1]);
    case kUnpack: return Unpack(trace, x);

    case kIterate: return Iterate(trace, x[0]);
    case kNext: return Next(trace, x[0]);
    case kSend: return Send(trace, x[0], x[1]);

    case kCall:
    case kCallWithNames: return CallOperands(trace, x, operation == kCallWithNames);
    case kCallUnpacked: return CallUnpacked(trace, x[0], x[1], x[2]);
    case kCallRoutine: return Call(trace, x.back(), {{x.begin(), x.end() - 1}});

    case kRaise: return Raise(trace, x[0], x[1]);
    case kCurrentException:
      if (IsNone(trace, VisibleException(trace))) throw Raised{PyExc_RuntimeError};
      return VisibleException(trace);
    case kExceptionMatches: return ExceptionMatches(trace, x[0], x[1]);
    case kImport: return ImportLoaded(trace, x);
    default: return ApplyOperator(trace, operation, x);
  }
}

}  // namespace suture
