#include "frontend/tracer/flow/frame_readers.h"

#include <algorithm>
#include <string_view>

#include "frontend/bytecode/control_flow.h"
#include "frontend/python/containers.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"

namespace suture {
namespace {

constexpr std::string_view kBlindModules[] = {"json",   "logging", "math", "matplotlib.pyplot", "numpy", "os",
                                              "suture", "time",    "torch"};
constexpr std::string_view kBuiltinReaders[] = {"__import__", "breakpoint", "dir", "eval", "exec", "locals", "vars"};

bool IsData(const Trace& trace, PyTypeObject* type) {
  for (const PyTypeObject* data : {&PyLong_Type, &PyFloat_Type, &PyComplex_Type, &PyBool_Type, &PyUnicode_Type,
                                   Py_TYPE(Py_None), &PyRange_Type, &PyRangeIter_Type}) {
    if (type == data) return true;
  }
  return AskEach(trace.libraries, &ArrayLibrary::IsPlainData, type);
}

bool IsBlind(const Trace& trace, PyObject* value) {
  const auto is_among = [](const auto& names, const char* name) {
    return name != nullptr && std::ranges::count(names, name) != 0;
  };
  if (value == Import("suture.graph_break")) return true;
  if (PyCFunction_Check(value))
    return !is_among(kBuiltinReaders, reinterpret_cast<PyCFunctionObject*>(value)->m_ml->ml_name);
  if (PyTuple_CheckExact(value))
    return std::ranges::all_of(ItemsOf(value), [&](PyObject* x) { return IsData(trace, Py_TYPE(x)); });
  if (PyType_Check(value)) return IsData(trace, AsType(value));
  if (!PyModule_CheckExact(value)) return IsData(trace, Py_TYPE(value));
  PyObject* name = PyDict_GetItem(PyModule_GetDict(value), Intern("__name__"));
  return name != nullptr && PyUnicode_Check(name) && is_among(kBlindModules, ToUtf8(name).c_str());
}

bool IsBlind(const Trace& trace, const Object* slot) {
  if (slot == nullptr) return true;
  if (slot->is_new) return slot->type != nullptr && IsData(trace, slot->type);
  return !slot->hint || IsBlind(trace, slot->hint.get());
}

bool MayReachReader(const Trace& trace, const TracedFrame& frame) {
  const Code& code = *frame.code;
  const std::vector<bool>& is_live = LiveLocals(code, frame.pc);
  for (int slot = 0; slot < std::ssize(frame.slots); ++slot) {
    if ((slot >= code.local_count() || is_live[slot]) && !IsBlind(trace, frame.slots[slot])) return true;
  }
  PyObject* globals = PyFunction_GET_GLOBALS(ScopeOf(frame.function)->hint.get());
  return std::ranges::any_of(InstructionsFrom(code, frame.pc), [&](const CodeInstruction* instruction) {
    if (instruction->opcode != Opcode::kApply) return false;
    if (instruction->operation != Operation::kLoadGlobal)
      return instruction->operation == Operation::kImport || instruction->operation == Operation::kMakeFunction;
    PyObject* name = code.constants[instruction[-1].arg].get();
    PyObject* value = PyDict_GetItem(globals, name);
    if (value == nullptr) value = PyDict_GetItem(PyEval_GetBuiltins(), name);
    return value == nullptr || !IsBlind(trace, value);
  });
}

}  // namespace

bool MayReachFrameReader(const Trace& trace) {
  return std::ranges::any_of(trace.frames, [&](const TracedFrame& frame) {
    return frame.code->object && (frame.code->is_hidden || MayReachReader(trace, frame));
  });
}

}  // namespace suture
