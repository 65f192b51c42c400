#include "frontend/tracer/state/outside_reads.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/guards/stamps.h"
#include "frontend/python/deferred_signals.h"
#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

// Estimates the size of a value that a long computation could build up.
int64_t BytesIn(PyObject* value) {
  if (PyUnicode_Check(value)) return PyUnicode_GET_LENGTH(value);
  if (PyLong_Check(value)) return static_cast<int64_t>(_PyLong_NumBits(value) / 8);
  return PyTuple_Check(value) ? 64 * Py_SIZE(value) : PyBytes_Check(value) ? Py_SIZE(value) : 0;
}

[[noreturn]] void ThrowError(PyObject* type) {
  if (type == PyExc_MemoryError || type == PyExc_RecursionError ||
      !PyType_HasFeature(AsType(type), Py_TPFLAGS_IMMUTABLETYPE))
    StopAtError("this step");
  throw Raised{type};
}

GuardRecorder::Operands RegistersOf(Trace& trace, const Objects& operands) {
  GuardRecorder::Operands registers;
  for (Object* operand : operands) registers.push_back(trace.reads.RegisterOf(operand));
  return registers;
}

}  // namespace

Object* OutsideReads::Read(Native native, const Objects& operands, std::string_view text) {
  return Record(native, operands, text, true);
}

Object* OutsideReads::ReadOptional(Native native, const Objects& operands, std::string_view text) {
  Object* result = Read(native, operands, text);
  trace_.recorder().GuardNull(result->reg, !result->hint);
  return result->hint ? result : nullptr;
}

Object* OutsideReads::Perform(Native native, const Objects& operands, std::string_view text) {
  // The guards have no branches, so they would perform it whichever path the graph takes.
  if (trace_.is_forked)
    BreakGraph(BreakKind::kPythonOperation, "making or changing a set or other Python value on one path");
  return Record(native, operands, text, false);
}

Ref OutsideReads::Evaluate(Native native, const Objects& operands, bool is_guarded) {
  absl::InlinedVector<PyObject*, 4> hints;
  for (Object* operand : operands) hints.push_back(operand != nullptr ? operand->hint.get() : nullptr);
  Ref result = LettingSignalsThrough([&] { return native(hints.data(), hints.size()); });
  PyObject* error = PyErr_Occurred();
  if (result) trace_.budget.extra_instructions += BytesIn(result.get()) / 256;
  if (error == nullptr) return result;
  const Ref type = Ref::Borrow(error);
  if (!IsOwnError(native, hints)) throw PythonError();
  PyErr_Clear();
  if (is_guarded) trace_.recorder().GuardRaises(native, RegistersOf(trace_, operands), error);
  ThrowError(error);
}

Register OutsideReads::RegisterOf(Object* real) {
  if (real == nullptr) return kNoRegister;
  if (real->is_new) Resolve(real);
  if (real->is_new && real->is_data()) BreakGraph(BreakKind::kDataDependentValue, "This step");
  if (real->is_new) throw std::logic_error(absl::StrCat("a guard needs a new ", real->type->tp_name));
  if (real->size && real->reg == kNoRegister) real->reg = trace_.recorder().Size(*real->size);
  return real->reg;
}

Object* OutsideReads::Record(Native native, const Objects& operands, std::string_view text, bool repeatable) {
  const GuardRecorder::Operands registers = RegistersOf(trace_, operands);
  if (const std::optional<Register> reg = repeatable ? trace_.recorder().Find(native, registers) : std::nullopt) {
    Object* known = trace_.objects.Find(*reg);
    return known != nullptr ? known : trace_.objects.Adopt(trace_.recorder().HintOf(*reg), *reg);
  }
  if (PyObject* error = repeatable ? trace_.recorder().FindError(native, registers) : nullptr) ThrowError(error);
  Ref hint = Evaluate(native, operands, true);
  const Register reg = trace_.recorder().Compute(native, registers, text, repeatable ? &hint : nullptr);
  return trace_.objects.Adopt(std::move(hint), reg);
}

}  // namespace suture
