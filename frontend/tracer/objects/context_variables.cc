// Models ContextVar as a cell. An exit cannot materialize its tokens, so each must be used before the region ends.
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/drops.h"
#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

Cell& StateOf(Object* variable) {
  return variable->As<Cell>() != nullptr ? *variable->As<Cell>() : variable->payload.emplace<Cell>();
}

// The operands are the variable, and a default or null.
PyObject* ReadVariable(PyObject* const* a, size_t) {
  PyObject* value = nullptr;
  PyContextVar_Get(a[0], a[1], &value);
  return value;
}

Object* Get(Trace& trace, const Arguments& arguments) {
  if (arguments.size() > 2 || !arguments.keywords.empty()) return nullptr;
  if (const Cell& state = StateOf(arguments[0]); state.changed) return state.contents;
  Object* nothing = trace.objects.Constant(Exhausted());
  Object* value =
      trace.reads.ReadOptional(ReadVariable, {arguments[0], arguments.size() == 2 ? nothing : nullptr}, "$0.get()");
  if (value == nullptr) throw Raised{PyExc_LookupError};
  const Native is_nothing = [](PyObject* const* a, size_t) { return PyBool_FromLong(a[0] == Exhausted()); };
  return arguments.size() == 2 && trace.folder.IsTrue(trace.reads.Read(is_nothing, {value}, "$0 is unset"))
             ? arguments[1]
             : value;
}

Object* Assign(Trace& trace, const Arguments& arguments) {
  const Cell& state = StateOf(arguments[0]);
  Object* token =
      trace.objects.New(&PyContextToken_Type, Recipe{arguments[0], {state.changed ? state.contents : nullptr}});
  NoteDrop(trace, ReadVariable, {arguments[0], trace.objects.Constant(Exhausted())}, "$0.get()", arguments[1]);
  CellSet(arguments[0], arguments[1]);
  return trace.objects.MarkUnbuildable(token);
}

Object* Reset(Trace& trace, const Arguments& arguments) {
  Recipe* token = TypeOf(trace, arguments[1]) == &PyContextToken_Type ? arguments[1]->As<Recipe>() : nullptr;
  if (token == nullptr || token->callee != arguments[0]) return nullptr;
  token->callee = nullptr;
  if (token->args[0] == nullptr) ForgetDrop(trace, ReadVariable, {arguments[0], trace.objects.Constant(Exhausted())});
  StateOf(arguments[0]) = {.contents = token->args[0], .changed = token->args[0] != nullptr};
  return trace.objects.None();
}

}  // namespace

void AddContextVariableModels(ModelTable& table) {
  table.Add(&PyContextVar_Type, "get", Get);
  table.Add(&PyContextVar_Type, "set", WithArity(2, Assign));
  table.Add(&PyContextVar_Type, "reset", WithArity(2, Reset));
}

}  // namespace suture
