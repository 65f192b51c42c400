#include "frontend/tracer/flow/dead_locals.h"

#include <algorithm>
#include <vector>

#include "frontend/bytecode/control_flow.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/python/containers.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"

namespace suture {
namespace {

// Returns whether unbinding the object is invisible. Dropping any other could run a finalizer, or change when it runs.
bool CanBeDropped(Object* object) {
  if (object->is_new) return object->As<Generator>() == nullptr && object->As<Emulation>() == nullptr;
  return object->hint && (PyNumber_Check(object->hint.get()) != 0 || object->hint.get() == Py_None) &&
         PyType_HasFeature(Py_TYPE(object->hint.get()), Py_TPFLAGS_IMMUTABLETYPE);
}

// Returns whether a loop assigns the local. The loops around the place where the trace has stopped do not count, since
// they are not native.
bool MayChangeInNativeLoop(const TracedFrame& frame, int local) {
  const std::vector<CodeInstruction>& instructions = frame.code->instructions;
  return std::ranges::any_of(instructions, [&](const CodeInstruction& store) {
    return store.opcode == Opcode::kStore && store.arg == local && store.loop >= 0 &&
           (frame.pc < store.loop || frame.pc > instructions[store.loop].loop_end);
  });
}

// Returns whether the frame holds a string that mentions the name, as a callee does that has been given a formula.
bool HoldsName(const TracedFrame& frame, PyObject* name) {
  return std::ranges::any_of(frame.slots, [&](const Object* slot) {
    return slot != nullptr && slot->hint && PyUnicode_Check(slot->hint.get()) && Mentions(slot->hint.get(), name);
  });
}

// Returns whether the frame's code uses a global that is a string which mentions the name, or a function that inspects
// frames. All the code is searched, since the call that reads the variable may come after any number of other breaks.
bool UsesReaderOf(const TracedFrame& frame, PyObject* name) {
  PyObject* globals = PyFunction_GET_GLOBALS(ScopeOf(frame.function)->hint.get());
  return std::ranges::any_of(ItemsOf(frame.code->code()->co_names), [&](PyObject* global) {
    PyObject* value = PyDict_GetItem(globals, global);
    if (value != nullptr && PyFunction_Check(value)) return InspectsFrames(PyFunction_GET_CODE(value));
    return value != nullptr && PyUnicode_Check(value) && Mentions(value, name);
  });
}

}  // namespace

void UnbindDeadLocals(Trace& trace, Frame<Object*>& frame) {
  if (frame.code == nullptr || !frame.code->object) return;
  const std::vector<bool>& live = LiveLocals(*frame.code, frame.pc);
  for (size_t local = 0; local < std::min(live.size(), frame.slots.size()); ++local) {
    Object*& slot = frame.slots[local];
    if (live[local] || slot == nullptr || !CanBeDropped(slot)) continue;
    Profile::DeadLocal& dead = trace.recorder().profile().dead_locals()[{frame.code, local}];
    dead.has_held_array |=
        slot->As<Handle>() != nullptr || (slot->As<ArrayValue>() != nullptr && !slot->As<ArrayValue>()->is_scalar);
    const auto is_this = [&](const auto& left) { return &trace.frames[left.first] == &frame && left.second == local; };
    if (!dead.is_kept || std::ranges::any_of(trace.left_to_last_turn, is_this)) slot = nullptr;
  }
}

std::vector<size_t> TemporariesOfLoop(Trace& trace) {
  const TracedFrame& frame = trace.frames.back();
  const auto& dead_locals = trace.recorder().profile().dead_locals();
  std::vector<size_t> locals = LocalsOfEveryTurn(*frame.code, frame.pc);
  std::erase_if(locals, [&](size_t local) {
    const auto dead = dead_locals.find({frame.code, local});
    return dead == dead_locals.end() || !dead->second.is_kept || !dead->second.has_held_array ||
           LiveLocals(*frame.code, frame.pc)[local];
  });
  return locals;
}

// Carrying a temporary round a loop may keep the loop from being native. So such a local is kept here only if there is
// some sign of a reader.
bool KeepLocalsForCallees(Trace& trace, bool is_side_exit) {
  auto& dead_locals = trace.recorder().profile().dead_locals();
  bool keeps_more = false;
  for (auto frame = trace.frames.begin(); frame != trace.frames.end(); ++frame) {
    for (int local = 0; !frame->code->is_hidden && local < frame->code->local_count(); ++local) {
      const auto dead = dead_locals.find({frame->code, local});
      if (dead == dead_locals.end() || dead->second.is_kept) continue;
      PyObject* name = frame->code->local_names[local].get();
      const auto may_read = [&](const TracedFrame& inner) {
        return !inner.code->is_hidden &&
               ((&inner != &*frame && InspectsFrames(inner.code->object.get())) || HoldsName(inner, name));
      };
      dead->second.is_kept = (!is_side_exit && !MayChangeInNativeLoop(*frame, local)) || UsesReaderOf(*frame, name) ||
                             std::any_of(frame, trace.frames.end(), may_read);
      keeps_more |= dead->second.is_kept;
    }
  }
  return keeps_more;
}

std::vector<Profile::DeadLocals::key_type> UnboundLocals(Trace& trace) {
  const auto& dead_locals = trace.recorder().profile().dead_locals();
  std::vector<Profile::DeadLocals::key_type> unbound;
  for (const TracedFrame& frame : trace.frames) {
    for (int local = 0; !frame.code->is_hidden && local < frame.code->local_count(); ++local) {
      const auto dead = dead_locals.find({frame.code, local});
      if (dead != dead_locals.end() && !dead->second.is_kept && std::ranges::count(unbound, dead->first) == 0)
        unbound.push_back(dead->first);
    }
  }
  return unbound;
}

}  // namespace suture
