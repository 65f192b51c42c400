#include "frontend/interpreter/interpreter.h"

#include "frontend/bytecode/control_flow.h"

#include <algorithm>
#include <vector>

#include "frontend/interpreter/natives.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"

namespace suture {
namespace {

// Every so many loop iterations the interpreter calls a Python function, which lets another thread take the GIL.
constexpr unsigned kTurnsBetweenPauses = 32;

bool IsPlainNumber(PyObject* object) {
  return PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyBool_Check(object);
}

// Returns whether the operation is sure to run no Python code and to give no warning.
bool IsInert(Operation operation, absl::Span<PyObject* const> operands) {
  if (Info(operation).kind == OperationInfo::Kind::kInert) return true;
  if (operation == Operation::kNext) {
    const PyTypeObject* type = Py_TYPE(operands[0]);
    return type == &PyRangeIter_Type || type == &PyListIter_Type || type == &PyTupleIter_Type;
  }
  return (Info(operation).is_binary_operator() || operation == Operation::kTruth) &&
         std::ranges::all_of(operands, IsPlainNumber);
}

// Returns the variable that holds the array `receiver`, if any. From CPython 3.14 a call borrows that variable's
// reference, and `ndarray.resize` expects there to be no other.
Ref* LenderOf(PyObject* receiver, RealFrame& frame) {
  if (PY_MINOR_VERSION < 14 || !PyArray_Check(receiver)) return nullptr;
  const absl::Span<Ref> locals = absl::MakeSpan(frame.slots).first(frame.code->local_count());
  Ref* found = std::ranges::find(locals, receiver, &Ref::get);
  return found != locals.end() ? found : nullptr;
}

// An extension may have replaced the way in which a function is called.
bool IsPlainFunction(PyObject* object) {
  static PyObject* example = nullptr;
  if (example == nullptr) example = Prelude("frames.pause");
  return PyFunction_Check(object) && PyVectorcall_Function(object) == PyVectorcall_Function(example);
}

// CPython moves the object of a method call into the callee's frame, and pandas counts on that to spot a temporary. So
// this takes a fresh bound method apart, and gives up its reference to the object without freeing that. The call must
// follow at once: the first thing that it does is to take a reference.
void MoveSelfToCallee(absl::Span<Ref> operands, absl::Span<PyObject*> objects, Ref& function) {
  if (operands.size() < 2 || (operands[0] && operands[1])) return;
  Ref& method = operands[operands[0] ? 0 : 1];
  if (!PyMethod_Check(method.get()) || Py_REFCNT(method.get()) != 1 ||
      !IsPlainFunction(PyMethod_GET_FUNCTION(method.get())))
    return;
  function = Ref::Borrow(objects[0] = PyMethod_GET_FUNCTION(method.get()));
  PyObject* self = objects[1] = Py_NewRef(PyMethod_GET_SELF(method.get()));
  method = {};
  Py_SET_REFCNT(self, Py_REFCNT(self) - 1);
}

PyObject* ParameterOf(const RealFrame& frame, int position) {
  PyObject* value = position < frame.code->code()->co_argcount ? frame.slots[position].get() : nullptr;
  return value != nullptr && frame.code->is_cell[position] && PyCell_Check(value) ? PyCell_GET(value) : value;
}

// Fills in the `name` and `obj` of an AttributeError, as CPython does when one leaves a hook or a descriptor.
void NameMissingAttribute(PyAttributeErrorObject& error, const RealFrame& caller, const RealFrame& callee) {
  const auto is_named = [&](const char* name) {
    return PyUnicode_CompareWithASCIIString(callee.code->code()->co_name, name) == 0;
  };
  PyObject* object = ParameterOf(callee, is_named("__get__") ? 1 : 0);
  PyObject* name = nullptr;
  if (is_named("__getattr__") && callee.code->code()->co_argcount == 1) {
    PyObject* module_name = PyDict_GetItem(PyFunction_GET_GLOBALS(callee.function.get()), Intern("__name__"));
    name =
        std::exchange(object, module_name != nullptr ? PyDict_GetItem(PyImport_GetModuleDict(), module_name) : nullptr);
  } else if (caller.instruction().operation == Operation::kGetAttribute) {
    name = caller.code->constants[caller.code->instructions[caller.pc - 1].arg].get();
  } else if (is_named("__getattr__") || is_named("__getattribute__") ||
             (callee.code->is_hidden && is_named("get_by_name"))) {
    name = ParameterOf(callee, 1);
  }
  if (name == nullptr || error.name != nullptr || error.obj != nullptr) return;
  error.name = Py_NewRef(name);
  error.obj = Py_XNewRef(object);
}

}  // namespace

void Interpreter::Step() {
  const RealFrame& frame = frames_.back();
  const CodeInstruction& instruction = frame.instruction();
  const bool jumps = instruction.opcode >= Opcode::kJump && instruction.opcode <= Opcode::kJumpIfFalse;
  if (jumps && instruction.arg <= frame.pc) {
    const bool pause = ++turns_ % kTurnsBetweenPauses == 0;
    if (PyErr_CheckSignals() < 0 || (pause && !Ref::Steal(stand_ins_.RunUnder(absl::MakeSpan(frames_), [] {
                                       return PyObject_CallNoArgs(Prelude("frames.pause"));
                                     })))) {
      return Raise(TakeException());
    }
  }
  if (is_traced()) {
    StepWithEvents();
  } else {
    evaluator_.Step();
  }
  if (!frames_.empty()) stand_ins_.Update(absl::MakeSpan(frames_));
}

// A debugger that starts during a call is told of the call's remaining lines, as CPython would tell it.
void Interpreter::StepWithEvents() {
  const auto report = [&](int event, PyObject* argument) {
    const bool goes_on = stand_ins_.Report(event, argument, absl::MakeSpan(frames_));
    if (!goes_on) Raise(TakeException());
    return goes_on;
  };
  std::vector<const CodeInstruction*> positions;
  for (const RealFrame& frame : frames_) positions.push_back(&frame.instruction());
  const bool leaves = positions.back()->opcode == Opcode::kReturn || positions.back()->opcode == Opcode::kYield;
  if (leaves && !report(PyTrace_RETURN, frames_.back().slots.back().get())) return;
  evaluator_.Step();
  if (frames_.empty()) return;
  const CodeInstruction& from = *positions[frames_.size() - 1];
  const CodeInstruction& to = frames_.back().instruction();
  if (to.span.line != from.span.line || (from.is_jump() && to.unit < from.unit)) report(PyTrace_LINE, Py_None);
}

// An error in the debugger's callback must not replace the exception that is propagating.
void Interpreter::ReportWhileUnwinding(int event, PyObject* argument) {
  if (!stand_ins_.Report(event, argument, absl::MakeSpan(frames_))) PyErr_WriteUnraisable(nullptr);
}

Ref Interpreter::UnboundLocal(const RealFrame& frame, int local) {
  RaiseUnbound(frame.code->local_names[local].get(), false);
  return TakeException();
}

Ref Interpreter::SwapHandled(Ref exception) { return Ref::Steal(SwapHandledException(exception.release())); }

Ref Interpreter::Reraise(Ref exception) {
  if (!frames_.back().instruction().is_cleanup()) stand_ins_.NoteThrow(frames_);
  return exception;
}

void Interpreter::NoteRaised(const Ref& exception, const RealFrame& /*frame*/) {
  ++errors_;
  stand_ins_.AddToTraceback(exception.get(), absl::MakeSpan(frames_));
  if (!is_traced()) return;
  const Ref traceback = Ref::Steal(PyException_GetTraceback(exception.get()));
  const Ref error =
      Ref::Checked(PyTuple_Pack(3, Py_TYPE(exception.get()), exception.get(), traceback ? traceback.get() : Py_None));
  ReportWhileUnwinding(PyTrace_EXCEPTION, error.get());
}

Outcome<Ref> Interpreter::Apply(Operation operation, absl::Span<Ref> operands) {
  absl::InlinedVector<PyObject*, 6> objects;
  for (const Ref& operand : operands) objects.push_back(operand.get());
  PyObject* receiver = nullptr;
  const bool is_call = operation == Operation::kCall || operation == Operation::kCallWithNames;
  if (is_call) {
    PyObject* callee = objects[objects[0] == nullptr ? 1 : 0];
    if (PyCFunction_Check(callee)) receiver = PyCFunction_GET_SELF(callee);
  }
  // CPython handles signals after a call, but not between `__enter__` and the block that it protects.
  const CodeInstruction* instruction = &frames_.back().instruction();
  const bool checks_signals = IsCall(*instruction) && instruction[0].handler == instruction[1].handler;
  const auto perform = [&] {
    Ref function;
    if (is_call) MoveSelfToCallee(operands, absl::MakeSpan(objects), function);
    Ref result = Ref::Steal(NativeOf(operation)(objects.data(), objects.size()));
    return result && checks_signals && PyErr_CheckSignals() < 0 ? nullptr : result.release();
  };
  Ref* lender = receiver != nullptr ? LenderOf(receiver, frames_.back()) : nullptr;
  if (lender != nullptr) *lender = {};
  Ref result =
      Ref::Steal(IsInert(operation, objects) ? perform() : stand_ins_.RunUnder(absl::MakeSpan(frames_), perform));
  Outcome<Ref> outcome{result ? Outcome<Ref>::Kind::kValue : Outcome<Ref>::Kind::kRaised,
                       result ? std::move(result) : TakeException()};
  if (lender != nullptr) *lender = Ref::Borrow(receiver);
  return outcome;
}

Ref Interpreter::Leave(RealFrame frame, FrameExit how, Ref value) {
  if (how == FrameExit::kRaise && is_traced()) {
    frames_.push_back(std::move(frame));
    ReportWhileUnwinding(PyTrace_RETURN, Py_None);
    frame = std::move(frames_.back());
    frames_.pop_back();
  }
  if (how == FrameExit::kRaise && !frames_.empty() && PyObject_TypeCheck(value.get(), AsType(PyExc_AttributeError)))
    NameMissingAttribute(*reinterpret_cast<PyAttributeErrorObject*>(value.get()), frames_.back(), frame);
  if (how == FrameExit::kYield) {
    stand_ins_.NoteYield(suspended_ = std::move(frame));
  } else {
    stand_ins_.NoteEnd(frame, frames_.size());
    ReleaseInOrder(frame);
  }
  return value;
}

}  // namespace suture
