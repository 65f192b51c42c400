#include "frontend/ops/numpy/error_state.h"

#include "frontend/ops/numpy/call.h"

namespace suture::numpy {
namespace {

// What `np.errstate(all=mode)` puts in NumPy's context variable. Never freed.
PyObject* MakeModes(const char* mode) {
  const Ref keywords = Ref::Checked(Py_BuildValue("{ss}", "all", mode));
  PyObject* make = Import("numpy._core._multiarray_umath._make_extobj");
  return Ref::Checked(PyObject_VectorcallDict(make, nullptr, 0, keywords.get())).release();
}

struct ErrorState {
  PyObject* variable;
  PyObject* ignoring;
  PyObject* raising;
} error_state;

PyObject* CallUnder(PyObject* modes, PyObject* const* args, size_t count, PyObject* keywords = nullptr) {
  const Ref token = Ref::Steal(PyContextVar_Set(error_state.variable, modes));
  if (!token) return nullptr;
  Ref result = Ref::Steal(PyObject_Vectorcall(args[0], args + 1, count - 1, keywords));
  Ref exception = result ? Ref() : TakeException();
  if (PyContextVar_Reset(error_state.variable, token.get()) < 0) return nullptr;
  if (exception) RestoreException(std::move(exception));
  return result.release();
}

// Compiled code never warns, so to it `with np.errstate(...)` that only chooses between warning and silence means
// nothing. If the region ends inside the block, the object outlives it, and the block is left to the interpreter.
Object* NewErrorState(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> modes = Match(arguments, {"*", "all=", "divide=", "over=", "under=", "invalid="});
  if (!modes) return nullptr;
  for (Object* mode : *modes) {
    const std::string name = Given(trace, mode) ? ToText(trace, mode, "") : "warn";
    if (name != "warn" && name != "ignore") BreakGraph(BreakKind::kErrorState);
  }
  trace.RequireUntrappedFloatErrors();
  PyObject* type = Import("numpy.errstate");
  Object* state = trace.New(AsType(type), Opaque{});
  state->cls = trace.Constant(type);
  return trace.MarkUnbuildable(state);
}

// For an object whose block is left to the interpreter. After a break, that has been reported already.
Object* LeaveToInterpreter(Trace& trace) {
  if (trace.is_resumed) StopSilently();
  return nullptr;
}

// A `with` statement keeps `__exit__` on the stack. Without one, the modes could stay in force after the region.
Object* Enter(Trace& trace, const Arguments& arguments) {
  Object* state = arguments[0];
  if (!state->is_new) return LeaveToInterpreter(trace);
  const auto is_exit = [&](Object* slot) {
    const Method* method = slot != nullptr ? slot->As<Method>() : nullptr;
    return method != nullptr && method->self == state &&
           method->function->hint.get() == Import("numpy.errstate.__exit__");
  };
  if (!state->slots.empty() || std::ranges::none_of(trace.frames.back().slots, is_exit)) {
    return nullptr;
  }
  state->slots.push_back({trace.Constant(Import("numpy.errstate._token")), trace.Bool(true)});
  return trace.None();
}

Object* Exit(Trace& trace, const Arguments& arguments) {
  if (!arguments[0]->is_new) return LeaveToInterpreter(trace);
  return arguments[0]->slots.empty() ? nullptr : trace.None();
}

}  // namespace

PyObject* CallIgnoringFloatErrors(PyObject* const* args, size_t count) {
  return CallUnder(error_state.ignoring, args, count);
}

PyObject* CallIgnoringFloatErrorsWithKeywords(PyObject* const* args, size_t count, PyObject* keywords) {
  return CallUnder(error_state.ignoring, args, count, keywords);
}

PyObject* CallRaisingFloatErrors(PyObject* const* args, size_t count) {
  return CallUnder(error_state.raising, args, count);
}

void AddErrorState(ModelTable& table) {
  error_state = {Import("numpy._core._multiarray_umath._extobj_contextvar"), MakeModes("ignore"), MakeModes("raise")};
  table.Add("numpy.errstate", [](Trace& trace, const Arguments& arguments) {
    return Named("`np.errstate`", [&] { return NewErrorState(trace, arguments); });
  });
  table.Add("numpy.errstate.__enter__", WithArity(1, Enter));
  table.Add("numpy.errstate.__exit__", WithArity(4, Exit));
}

}  // namespace suture::numpy
