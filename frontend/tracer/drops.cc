#include "frontend/tracer/drops.h"

#include <algorithm>
#include <vector>

#include "frontend/guards/recorder.h"
#include "frontend/guards/trial_deletion.h"
#include "frontend/python/numpy_api.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;
using Drop = Recorder::Drop;

bool IsPlainValue(const Object& object) {
  const PyTypeObject* const types[] = {&PyLong_Type, &PyFloat_Type, &PyBool_Type, &PyUnicode_Type, Py_TYPE(Py_None)};
  return std::ranges::count(types, object.type) != 0;
}

// In order, with each reference once, and without those that the guards show to be plain values.
std::vector<Drop> DropsBefore(Trace& trace, int64_t end) {
  if (trace.recorder().drops().empty()) return {};
  absl::flat_hash_set<Register> skipped;
  for (const Object& object : trace.objects()) {
    if (IsPlainValue(object)) skipped.insert(object.reg);
  }
  std::vector<Drop> drops;
  for (Drop drop : trace.recorder().drops()) {
    // Freeing memory earlier helps only if more arrays are yet to be made.
    drop.may_free_memory &= drop.array_operations < trace.array_operations();
    if (drop.step < end && skipped.insert(drop.reg).second) drops.push_back(drop);
  }
  return drops;
}

// NumPy too holds an array beside the one that replaces it. So the largest such array does not count.
ProgramStep GuardOn(Kind kind, std::vector<Drop> drops) {
  const auto replaced_bytes = [](const Drop& drop) -> int64_t {
    const bool is_replaced = drop.may_free_memory && drop.has_successor && drop.hint != nullptr;
    return !is_replaced ? -1 : PyArray_Check(drop.hint) ? PyArray_NBYTES(AsNdarray(drop.hint)) : 0;
  };
  if (const auto largest = std::ranges::max_element(drops, {}, replaced_bytes); replaced_bytes(*largest) >= 0)
    largest->may_free_memory = false;
  ProgramStep guard{kind};
  for (const bool is_weighed : {true, false}) {
    for (const Drop& drop : drops) {
      if (drop.may_free_memory == is_weighed) guard.operands.push_back(drop.reg);
    }
    if (is_weighed) guard.detail = static_cast<int>(guard.operands.size());
  }
  return guard;
}

PyObject* HintOf(Recorder& recorder, Register reg) {
  if (reg < recorder.program().root_count) return recorder.root(reg);
  const auto hint = recorder.hints().find(reg);
  return hint != recorder.hints().end() ? hint->second.get() : nullptr;
}

absl::flat_hash_map<PyObject*, Py_ssize_t> ReferencesOfTracer(Trace& trace) {
  absl::flat_hash_map<PyObject*, Py_ssize_t> counts;
  for (const auto& [reg, hint] : trace.recorder().hints()) ++counts[hint.get()];
  for (Object& object : trace.objects()) {
    if (object.hint) ++counts[object.hint.get()];
    const Mapping* mapping = object.As<Mapping>();
    PyObject* key = nullptr;
    for (Py_ssize_t at = 0;
         mapping != nullptr && mapping->positions && PyDict_Next(mapping->positions.get(), &at, &key, nullptr) != 0;)
      ++counts[key];
  }
  // The frame that a call is traced from holds its arguments a second time.
  for (int root = 0; !trace.is_resumed && root < trace.recorder().program().root_count; ++root)
    ++counts[trace.recorder().root(root)];
  return counts;
}

}  // namespace

void NoteDrop(Trace& trace, Register reg, Object* successor) {
  // A native loop reuses its buffers, and `fullgraph` asks for one region.
  const bool may_free_memory = !trace.is_forked && !trace.is_strict;
  const bool has_successor = successor != nullptr && successor->hint.get() != Py_None;
  trace.recorder().drops().push_back(
      {reg, HintOf(trace.recorder(), reg), trace.step, trace.array_operations(), may_free_memory, has_successor});
}

void NoteDrop(Trace& trace, Native read, const Objects& operands, std::string_view text, Object* successor) {
  Recorder::Operands registers;
  std::vector<PyObject*> hints;
  for (Object* operand : operands) {
    registers.push_back(trace.RegisterOf(operand));
    hints.push_back(operand->hint.get());
  }
  if (const std::optional<Register> known = trace.recorder().Find(read, registers))
    return NoteDrop(trace, *known, successor);
  const Ref hint = Ref::Steal(read(hints.data(), hints.size()));
  if (PyErr_Occurred() != nullptr) {
    if (!IsOwnError(read, hints)) throw PythonError();
    PyErr_Clear();
    Fail("this step");
  }
  NoteDrop(trace, trace.recorder().Compute(read, registers, text, &hint), successor);
}

// The key's own register stands for the place that it was read from, so the container's reference needs another.
bool NoteDropOfKey(Trace& trace, Object* container, Object* key) {
  const Native second = [](PyObject* const* a, size_t) { return Py_NewRef(a[1]); };
  if (key->is_constant() || IsPlainValue(*key)) return false;
  NoteDrop(trace, second, {container, key}, "$1", nullptr);
  return true;
}

std::optional<int64_t> FindDueDrop(Trace& trace, int64_t end) {
  const std::vector<Drop> drops = DropsBefore(trace, end);
  if (drops.empty()) return std::nullopt;
  const absl::flat_hash_map<PyObject*, Py_ssize_t> counts = ReferencesOfTracer(trace);
  const auto own_references = [&](PyObject* object) { return counts.contains(object) ? counts.at(object) : 0; };
  std::optional<int64_t> first_to_free;
  TrialDeletion trial(own_references);
  for (const Drop& drop : drops) {
    if (trial.Drop(drop.hint) != 0 && drop.may_free_memory && !first_to_free) first_to_free = drop.step;
    if (trial.runs_code()) return first_to_free.value_or(drop.step);
  }
  ProgramStep guard = GuardOn(Kind::kDropIsDue, drops);
  std::vector<PyObject*> dropped;
  for (Register reg : guard.operands) dropped.push_back(HintOf(trace.recorder(), reg));
  if (DropsCanWait(dropped, guard.detail, own_references)) return std::nullopt;
  // With this guard, a call on smaller arrays gets a variant of its own, which is one region.
  trace.recorder().program().guards.push_back(std::move(guard));
  return first_to_free.value_or(drops.front().step);
}

void GuardDrops(Trace& trace) {
  // An earlier trace on the same recorder may have gone further.
  std::vector<ProgramStep>& guards = trace.recorder().program().guards;
  std::erase_if(guards, [](const ProgramStep& guard) { return guard.kind == Kind::kDropsCanWait; });
  if (std::vector<Drop> drops = DropsBefore(trace, trace.step); !drops.empty())
    guards.push_back(GuardOn(Kind::kDropsCanWait, std::move(drops)));
}

}  // namespace suture
