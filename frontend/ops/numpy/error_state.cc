#include "frontend/ops/numpy/error_state.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "frontend/ops/numpy/call.h"
#include "frontend/ops/numpy/numpy.h"
#include "frontend/ops/numpy/warning_origins.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "passes/float_errors/error_conditions.h"

namespace suture::numpy {
namespace {

thread_local std::vector<RuntimeWarning> logged_errors;
thread_local const PyFrameObject* caller_of_logged_call = nullptr;

// NumPy writes "Warning: ", the text of the warning, and a line break.
PyObject* LogError(PyObject* /*self*/, PyObject* line) {
  return AtPythonBoundary([&] {
    RuntimeWarning& warning = logged_errors.emplace_back();
    warning.message = std::string(absl::StripSuffix(absl::StripPrefix(ToUtf8(line), "Warning: "), "\n"));
    if (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr && frame != caller_of_logged_call) {
      const Ref code = Ref::Steal(AsObject(PyFrame_GetCode(frame)));
      if (IsOfLibrary(code.get())) warning.PlaceAt(frame);
    }
    Py_RETURN_NONE;
  });
}

// Returns what `np.errstate(all=mode, under="ignore", call=log)` puts in NumPy's context variable. It is never freed.
PyObject* MakeModes(const char* mode) {
  static PyMethodDef definition{"write", LogError, METH_O, nullptr};
  const Ref log = Ref::Checked(PyObject_CallNoArgs(Import("types.SimpleNamespace")));
  if (PyObject_SetAttrString(log.get(), "write", Ref::Checked(PyCFunction_New(&definition, nullptr)).get()) < 0)
    throw PythonError();
  const Ref keywords = Ref::Checked(Py_BuildValue("{sssssO}", "all", mode, "under", "ignore", "call", log.get()));
  PyObject* make = Import("numpy._core._multiarray_umath._make_extobj");
  return Ref::Checked(PyObject_VectorcallDict(make, nullptr, 0, keywords.get())).release();
}

struct ErrorState {
  PyObject* variable;
  PyObject* raising;
  PyObject* logging;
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

// A block that only chooses between warning and silence changes nothing but the sites inside it. If the region ends
// inside the block, the object outlives it, and the block is left to the interpreter. A side exit enters it for real.
Object* NewErrorState(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> given = Match(arguments, {"*", "divide=", "over=", "invalid=", "under=", "all="});
  if (!given) return nullptr;
  Objects modes;  // Each is a bool that says whether to warn, or None.
  for (Object* own : absl::MakeConstSpan(*given).first(kFloatErrorCount + 1)) {
    Object* mode = Given(trace, own) ? own : given->back();
    const std::string name = Given(trace, mode) ? ToText(trace, mode, "") : "";
    const bool is_underflow = std::ssize(modes) == kFloatErrorCount;
    if (Given(trace, mode) && name != "ignore" && (name != "warn" || is_underflow)) BreakGraph(BreakKind::kErrorState);
    modes.push_back(name.empty() ? trace.objects.None() : trace.objects.Bool(name == "warn"));
  }
  RequireUntrappedFloatErrors(trace);
  PyObject* type = Import("numpy.errstate");
  Object* state = trace.objects.New(AsType(type), Recipe{trace.objects.Constant(type), modes});
  state->cls = trace.objects.Constant(type);
  return trace.objects.MarkUnbuildable(state);
}

// Handles an `np.errstate` whose block is left to the interpreter. After a break, that has been reported already.
Object* LeaveToInterpreter(Trace& trace) {
  if (trace.is_resumed) StopSilently();
  return nullptr;
}

// Returns the traced `np.errstate` whose `__exit__` is in this slot of a frame, or null.
Object* StateOfBlock(Object* slot) {
  const Method* method = slot != nullptr ? slot->As<Method>() : nullptr;
  const bool is_exit = method != nullptr && method->self->is_new && method->self->As<Recipe>() != nullptr &&
                       method->function->hint.get() == Import("numpy.errstate.__exit__");
  return is_exit ? method->self : nullptr;
}

// A `with` statement keeps `__exit__` on the stack. Without one, the modes could stay in force after the region.
Object* Enter(Trace& trace, const Arguments& arguments) {
  Object* state = arguments[0];
  if (!state->is_new) return LeaveToInterpreter(trace);
  if (!state->slots.empty() || std::ranges::count(trace.frames.back().slots, state, StateOfBlock) == 0) return nullptr;
  state->slots.push_back({trace.objects.Constant(Import("numpy.errstate._token")), trace.objects.Bool(true)});
  return trace.objects.None();
}

Object* Exit(Trace& trace, const Arguments& arguments) {
  if (!arguments[0]->is_new) return LeaveToInterpreter(trace);
  return arguments[0]->slots.empty() ? nullptr : trace.objects.None();
}

void ApplyBlocks(const Trace& trace, WarningSite& site) {
  for (Object* state : OpenErrorStates(trace)) {
    for (FloatError error : kFloatErrors) {
      PyObject* warns = state->As<Recipe>()->args[static_cast<int>(error)]->hint.get();
      if (warns == Py_None) continue;
      site.chosen |= BitOf(error);
      site.warned = warns == Py_True ? site.warned | BitOf(error) : site.warned & ~BitOf(error);
    }
  }
}

// Returns whether the frame is a routine of the prelude that replaces a function of NumPy, which warns in its own way.
bool IsNumpyRoutine(const TracedFrame& frame) {
  return absl::StrContains(ToUtf8(frame.code->code()->co_filename), "/_prelude/arrays/");
}

}  // namespace

Objects OpenErrorStates(const Trace& trace) {
  Objects states;
  for (const TracedFrame& frame : trace.frames) {
    for (Object* slot : frame.slots) {
      Object* state = StateOfBlock(slot);
      if (state != nullptr && !state->slots.empty() && std::ranges::count(states, state) == 0) states.push_back(state);
    }
  }
  return states;
}

int AddWarningSite(Trace& trace, WarningSite site, bool is_library_call) {
  RequireUntrappedFloatErrors(trace);
  ApplyBlocks(trace, site);
  site.errors.possible &= ~site.chosen | site.warned;
  if (site.errors.possible == 0) return -1;
  auto frame = trace.frames.rbegin();
  for (; frame != trace.frames.rend() && frame->code->is_hidden; ++frame)
    site.is_direct = site.is_direct && frame->code->object && !IsNumpyRoutine(*frame);
  if (!site.is_direct && !is_library_call) FindOrigins(trace, site);
  if (site.errors.possible == 0) return -1;
  if (frame != trace.frames.rend()) {
    site.code = frame->code;
    site.line = frame->instruction().span.line;
    site.function = trace.reads.RegisterOf(ScopeOf(frame->function));
  }
  return trace.warnings.NumberOf(std::move(site));
}

void NoteFallible(Trace& trace, const Fallible& operation, Value result, absl::Span<const Value> operands) {
  const FloatErrors possible = operation.possible & PossibleErrors(operation.rule, operation.primitive, operands);
  const int site = AddWarningSite(trace, {{operation.rule, possible}, operation.name, operation.is_direct}, false);
  if (site < 0 || ElementCount(result.shape()) == 0) return;
  Node node{.op = Op::kFallible, .args = {result.id()}, .number = site, .is_strict = true};
  for (const Value& operand : operands) node.args.push_back(operand.id());
  trace.builder().Add(std::move(node));
}

Value ErrorSummary(Value x, const Axes& axes) { return Reduce(Op::kMax, LargestPart(x), axes); }

Value RunningErrorSummary(Value x, int axis) { return Scan(Op::kCumMax, LargestPart(x), axis); }

void NoteErrorsInOrder(Trace& trace, Op op, Value result, Value terms, int axis) {
  const Value running = Scan(op == Op::kSum ? Op::kCumSum : Op::kCumProd, terms, axis);
  const Value summary = RunningErrorSummary(terms, axis);
  const auto anywhere = [&](FloatError error) {
    return Reduce(Op::kMax, ErrorCondition(ErrorRule::kNoPole, error, running, {summary}).value(), {axis});
  };
  NoteFallible(trace, {"reduce", ErrorRule::kGiven}, result,
               {anywhere(FloatError::kOverflow), anywhere(FloatError::kInvalid)});
}

Value CastFallibly(Trace& trace, Value x, DType dtype) {
  const Value result = Cast(x, dtype);
  if (!IsInexact(dtype)) {
    NoteFallible(trace, {"cast", ErrorRule::kTruncation}, result, {x});
  } else if (!result.AsConstant() ||
             ErrorCondition(ErrorRule::kNoPole, FloatError::kOverflow, result, {x})->AsConstant() != Scalar()) {
    NoteFallible(trace, {.name = "cast", .possible = BitOf(FloatError::kOverflow)}, result, {x});
  }
  return result;
}

PyObject* CallLoggingFloatErrors(PyObject* const* args, size_t count, PyObject* keywords) {
  logged_errors.clear();
  caller_of_logged_call = PyEval_GetFrame();
  return CallUnder(error_state.logging, args, count, keywords);
}

std::vector<RuntimeWarning> TakeLoggedFloatErrors() { return std::exchange(logged_errors, {}); }

PyObject* CallRaisingFloatErrors(PyObject* const* args, size_t count) {
  return CallUnder(error_state.raising, args, count);
}

void AddErrorState(ModelTable& table) {
  error_state = {Import("numpy._core._multiarray_umath._extobj_contextvar"), MakeModes("raise"), MakeModes("log")};
  table.Add("numpy.errstate", [](Trace& trace, const Arguments& arguments) {
    return RunModel("`np.errstate`", [&] { return NewErrorState(trace, arguments); });
  });
  table.Add("numpy.errstate.__enter__", WithArity(1, Enter));
  table.Add("numpy.errstate.__exit__", WithArity(4, Exit));
}

}  // namespace suture::numpy
