#include "frontend/tracer/state/drops.h"

#include <algorithm>
#include <vector>

#include "frontend/guards/guard_recorder.h"
#include "frontend/guards/trial_deletion.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;
using Drop = GuardRecorder::Drop;

// A region may keep this much dead memory. The limit is higher for a native loop, since giving that up also gives up
// the reuse of its buffers.
constexpr int64_t kMostDeadBytes = int64_t{32} << 20;
constexpr int64_t kMostDeadBytesOfNativeLoop = int64_t{128} << 20;

bool IsPlainValue(const Object& object) {
  const PyTypeObject* const types[] = {&PyLong_Type, &PyFloat_Type, &PyBool_Type, &PyUnicode_Type, Py_TYPE(Py_None)};
  return std::ranges::count(types, object.type) != 0;
}

// Returns the tensors that a backward pass may need, and which ending the region would therefore not free.
absl::flat_hash_set<PyObject*> HeldByAutograd(Trace& trace) {
  absl::flat_hash_set<PyObject*> held;
  for (Object* input : trace.values.outside_arrays()) {
    const ArrayValue* value = input->As<ArrayValue>();
    if (value != nullptr &&
        (value->array.storage->is_tracked || !GradientFactsOf(trace, *value->array.storage).savers.empty()))
      held.insert(input->hint.get());
  }
  return held;
}

bool IsNewViewOf(Trace& trace, Object* view, PyObject* array) {
  const ArrayValue* value = view != nullptr && view->is_new ? view->As<ArrayValue>() : nullptr;
  return value != nullptr && value->array.storage->is_outside() &&
         trace.values.outside_arrays()[value->array.storage->outside_id]->hint.get() == array;
}

// Returns the drops before step `end` in order, with each reference once, and without those guarded as plain values.
std::vector<Drop> DropsBefore(Trace& trace, int64_t end) {
  if (trace.recorder().drops().empty()) return {};
  absl::flat_hash_set<Register> skipped;
  for (const Object& object : trace.objects.all()) {
    if (IsPlainValue(object)) skipped.insert(object.reg);
  }
  // A list that grows by `head = Node(head)` would otherwise be walked to its end in each turn.
  for (const Object* object : end == trace.step ? HeldByNewObjects(trace) : Objects()) {
    if (object != nullptr && !object->is_new) skipped.insert(object->reg);
  }
  const absl::flat_hash_set<PyObject*> held = HeldByAutograd(trace);
  std::vector<Drop> drops;
  for (Drop drop : trace.recorder().drops()) {
    // Freeing memory earlier helps only if more arrays are yet to be made.
    drop.may_free_memory &= drop.array_operations < trace.budget.array_operations && !held.contains(drop.hint);
    if (drop.step < end && skipped.insert(drop.reg).second) drops.push_back(drop);
  }
  return drops;
}

// Dead memory up to half the size of the inputs that live on, such as a model's weights, is not worth more regions.
int64_t AllowedDeadBytes(Trace& trace, const std::vector<Drop>& drops) {
  absl::flat_hash_set<PyObject*> dropped;
  for (const Drop& drop : drops) dropped.insert(drop.hint);
  int64_t living = 0;
  for (const Object* input : trace.values.outside_arrays()) {
    if (input->hint && !dropped.contains(input->hint.get())) living += BytesHeldBy(input->hint.get());
  }
  const auto is_in_loop = [](const Drop& drop) { return drop.may_free_memory && drop.is_in_native_loop; };
  return std::max(living / 2, std::ranges::any_of(drops, is_in_loop) ? kMostDeadBytesOfNativeLoop : kMostDeadBytes);
}

// Builds the guard on `drops`. The largest replaced array does not count as dead memory, since NumPy too holds an array
// beside the one that replaces it.
ProgramStep GuardOn(Trace& trace, Kind kind, std::vector<Drop> drops) {
  const auto replaced_bytes = [](const Drop& drop) -> int64_t {
    const bool is_replaced = drop.may_free_memory && drop.has_successor && drop.hint != nullptr;
    return is_replaced ? BytesHeldBy(drop.hint) : -1;
  };
  ProgramStep guard{.kind = kind, .keep_alive = Ref::Checked(PyLong_FromLongLong(AllowedDeadBytes(trace, drops)))};
  guard.expected = guard.keep_alive.get();
  if (const auto largest = std::ranges::max_element(drops, {}, replaced_bytes); replaced_bytes(*largest) >= 0)
    largest->may_free_memory = false;
  for (const bool is_weighed : {true, false}) {
    for (const Drop& drop : drops) {
      if (drop.may_free_memory == is_weighed) guard.operands.push_back(drop.reg);
    }
    if (is_weighed) guard.detail = static_cast<int>(guard.operands.size());
  }
  return guard;
}

PyObject* HintOf(GuardRecorder& recorder, Register reg) {
  if (reg < recorder.program().root_count) return recorder.root(reg);
  const auto hint = recorder.hints().find(reg);
  return hint != recorder.hints().end() ? hint->second.get() : nullptr;
}

absl::flat_hash_map<PyObject*, Py_ssize_t> ReferencesOfTracer(Trace& trace) {
  absl::flat_hash_map<PyObject*, Py_ssize_t> counts;
  for (const auto& [reg, hint] : trace.recorder().hints()) ++counts[hint.get()];
  for (Object& object : trace.objects.all()) {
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
  absl::flat_hash_set<PyObject*> copies;
  for (const Object& object : trace.objects.all()) {
    PyObject* hint = object.hint.get();
    if (MayBeCopy(hint) && Py_REFCNT(hint) == counts[hint]) copies.insert(hint);
  }
  for (PyObject* copy : copies) CountItems(copy, counts);
  return counts;
}

}  // namespace

void NoteDrop(Trace& trace, Register reg, Object* successor) {
  PyObject* hint = HintOf(trace.recorder(), reg);
  // A region cannot end on one side of a branch.
  const bool may_end = trace.is_in_loop || !trace.is_forked;
  const bool may_free_memory = may_end && !IsNewViewOf(trace, successor, hint);
  const bool has_successor = successor != nullptr && successor->hint.get() != Py_None;
  trace.recorder().drops().push_back(
      {reg, hint, trace.step, trace.budget.array_operations, may_free_memory, has_successor, trace.is_in_loop});
}

void NoteDrop(Trace& trace, Native read, const Objects& operands, std::string_view text, Object* successor) {
  GuardRecorder::Operands registers;
  std::vector<PyObject*> hints;
  for (Object* operand : operands) {
    registers.push_back(trace.reads.RegisterOf(operand));
    hints.push_back(operand->hint.get());
  }
  if (const std::optional<Register> known = trace.recorder().Find(read, registers))
    return NoteDrop(trace, *known, successor);
  const Ref hint = Ref::Steal(read(hints.data(), hints.size()));
  if (PyErr_Occurred() != nullptr) {
    if (!IsOwnError(read, hints)) throw PythonError();
    PyErr_Clear();
    StopAtError("this step");
  }
  NoteDrop(trace, trace.recorder().Compute(read, registers, text, &hint), successor);
}

// The key's own register stands for the place that it was read from, so the container's reference needs another.
void NoteDropOfKey(Trace& trace, Object* container, Object* key) {
  const Native second = [](PyObject* const* a, size_t) { return Py_NewRef(a[1]); };
  if (!key->is_constant() && !IsPlainValue(*key)) NoteDrop(trace, second, {container, key}, "$1", nullptr);
}

void ForgetDrop(Trace& trace, Native read, const Objects& operands) {
  GuardRecorder::Operands registers;
  for (Object* operand : operands) registers.push_back(trace.reads.RegisterOf(operand));
  const std::optional<Register> reg = trace.recorder().Find(read, registers);
  std::erase_if(trace.recorder().drops(), [&](const Drop& drop) { return drop.reg == reg; });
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
  ProgramStep guard = GuardOn(trace, Kind::kDropIsDue, drops);
  std::vector<PyObject*> dropped;
  for (Register reg : guard.operands) dropped.push_back(HintOf(trace.recorder(), reg));
  if (DropsCanWait(guard, dropped, own_references)) return std::nullopt;
  // With this guard, a call on smaller arrays gets a variant of its own, which is one region.
  trace.recorder().program().guards.push_back(std::move(guard));
  return first_to_free.value_or(drops.front().step);
}

void GuardDrops(Trace& trace) {
  // An earlier trace on the same recorder may have gone further.
  std::vector<ProgramStep>& guards = trace.recorder().program().guards;
  std::erase_if(guards, [](const ProgramStep& guard) { return guard.kind == Kind::kDropsCanWait; });
  if (std::vector<Drop> drops = DropsBefore(trace, trace.step); !drops.empty())
    guards.push_back(GuardOn(trace, Kind::kDropsCanWait, std::move(drops)));
}

}  // namespace suture
