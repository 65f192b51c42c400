#include "frontend/ops/torch/autocast.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_program.h"
#include "frontend/interpreter/natives.h"
#include "frontend/ops/torch/recorded_call.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/python/torch_api.h"

namespace suture::torch {
namespace {

using OwnCast = AutocastCache::Cast;

bool IsInBlock(Trace& trace) { return trace.folder.IsTrue(CurrentValue(trace, TorchPrelude("modes.AUTOCAST_DEPTH"))); }

bool MayHoldCasts(Trace& trace) {
  return IsInBlock(trace) || trace.folder.IsTrue(CurrentValue(trace, TorchPrelude("modes.CPU_AUTOCAST")));
}

// Paths join only at the same depth of blocks, so by then all of them have dropped the casts that any has.
std::vector<OwnCast>& OwnCasts(Trace& trace) {
  if (!trace.is_forked)
    std::erase_if(StateOf(trace).autocast_cache.own, [](const OwnCast& cast) { return cast.is_dropped; });
  return StateOf(trace).autocast_cache.own;
}

// Autocast can also be turned on without a block, and nothing then clears its cache.
bool MayFindEarlierCasts(Trace& trace) {
  const AutocastCache& cache = StateOf(trace).autocast_cache;
  if (cache.is_cleared || !cache.own.empty()) return false;
  return !cache.fetched.empty() || !IsInBlock(trace) ||
         trace.folder.IsTrue(OnEntry(trace, TorchPrelude("modes.AUTOCAST_DEPTH"))) ||
         trace.folder.IsTrue(OnEntry(trace, TorchPrelude("modes.CPU_AUTOCAST")));
}

bool IsCacheable(Trace& trace, Object* tensor) {
  const Native is_own_leaf = [](PyObject* const* a, size_t) {
    return AtPythonBoundary([&] {
      const bool is_leaf = GetAttribute(a[0], "is_leaf").get() == Py_True;
      return PyBool_FromLong(is_leaf && GetAttribute(a[0], "_base").get() == Py_None);
    });
  };
  return tensor != nullptr && !tensor->is_new && RequiresGradient(trace, *AsTensor(trace, tensor)) &&
         trace.folder.IsTrue(trace.reads.Read(is_own_leaf, {tensor}, "whether $0 is a leaf and no view"));
}

// Returns whether the first of these outside arrays may alias another. The answer is guarded.
bool FirstOverlapsAnother(Trace& trace, const Objects& arrays) {
  const Native overlaps = [](PyObject* const* a, size_t count) { return PyBool_FromLong(MayOverlap({a, count}, 1)); };
  return arrays.size() > 1 &&
         trace.folder.IsTrue(trace.reads.Read(overlaps, arrays, "whether $0 shares memory with another array"));
}

// The region's one test for aliasing comes after the guards that fetch casts, which is too late for this.
bool MayHaveBeenWritten(Trace& trace, Object* weight) {
  Objects arrays = {weight};
  for (Object* outside : trace.values.outside_arrays()) {
    const ArrayValue* value = outside->As<ArrayValue>();
    if (value != nullptr && value->array.storage->written) arrays.push_back(outside);
  }
  return FirstOverlapsAnother(trace, arrays);
}

[[noreturn]] void LeaveToAutocast(Trace& trace, const char* what, Object* weight) {
  BreakGraph(BreakKind::kArrayOperation,
             absl::StrCat(what, " `", NameOf(trace, weight), "` while autocast may hold an earlier cast of it"));
}

void RequireNoOwnCast(Trace& trace, const Storage& written) {
  Objects arrays = {trace.values.outside_arrays()[written.outside_id]};
  for (const OwnCast& cast : OwnCasts(trace)) {
    if (AsTensor(trace, cast.weight)->array.storage == &written || trace.builder().graph().inputs_may_alias)
      arrays.push_back(cast.weight);
  }
  if (arrays.size() > 1 && MayHoldCasts(trace) && FirstOverlapsAnother(trace, arrays))
    LeaveToAutocast(trace, "a write to", arrays[0]);
}

void AvoidConditionalCast(Trace& trace) {
  if (trace.is_forked && trace.exits.protects_writes())
    trace.exits.StopToProtectWrites("autocast may cache a weight's cast only if a turn is taken");
}

void NoteOwnCast(Trace& trace, Object* weight, PyObject* casting) {
  std::vector<OwnCast>& casts = OwnCasts(trace);
  const auto earlier = std::ranges::find(casts, weight, &OwnCast::weight);
  if (earlier == casts.end()) {
    AvoidConditionalCast(trace);
    casts.push_back({weight, trace.objects.Constant(casting), trace.is_forked});
    trace.arrays().WatchOutsideWrites([&trace](const Storage& written) { RequireNoOwnCast(trace, written); });
    return;
  }
  earlier->is_conditional = trace.is_forked && (earlier->is_conditional || earlier->is_dropped);
  earlier->is_dropped = false;
  PyObject* first = earlier->casting->hint.get();
  if (Ref::Checked(PyObject_CallFunctionObjArgs(TorchSupport("autocast.serves"), first, casting, nullptr)).get() !=
      Py_True)
    LeaveToAutocast(trace, "another kind of cast of", weight);
}

Object* Clear(Trace& trace, const Arguments& /*arguments*/) {
  AutocastCache& cache = StateOf(trace).autocast_cache;
  if (trace.is_forked && IsInBlock(trace)) return nullptr;
  for (OwnCast& cast : cache.own) cast.is_dropped = true;
  if (!trace.is_forked) cache.own.clear();
  cache.is_cleared = true;
  // Operators on handles fill the real cache as they run.
  if (StateOf(trace).recorder) RecordedCall(trace).Record(Import("torch.clear_autocast_cache"), {});
  return trace.objects.None();
}

}  // namespace

Ref FindCachedCast(ProbeCall& call, PyObject* probe, PyObject* casting) {
  Trace& trace = call.trace;
  Object* weight = call.ArgumentOf(probe);
  if (!IsCacheable(trace, weight)) return Ref::Borrow(Py_None);
  if (!MayFindEarlierCasts(trace)) {
    NoteOwnCast(trace, weight, casting);
    return Ref::Borrow(Py_None);
  }
  if (MayHaveBeenWritten(trace, weight)) LeaveToAutocast(trace, "a use of the changed", weight);
  if (trace.is_forked && !StateOf(trace).autocast_cache.fetched_weights.contains(weight)) {
    AvoidConditionalCast(trace);
    StateOf(trace).autocast_cache.has_conditional_entry = true;  // This trace will be discarded, and must not fetch.
    return Ref::Borrow(Py_None);
  }
  StateOf(trace).autocast_cache.fetched_weights.insert(weight);
  Object* fetch = trace.objects.Constant(TorchSupport("autocast.fetch"));
  Object* cast =
      trace.reads.Read(NativeOf(Operation::kCall), {fetch, weight, trace.objects.Constant(casting)}, "autocast($1)");
  StateOf(trace).autocast_cache.fetched.insert(AsTensor(trace, cast)->array.storage);
  return call.ToPython(cast);
}

Objects CallToUpdateCache(Trace& trace) {
  AutocastCache& cache = StateOf(trace).autocast_cache;
  if (!cache.is_cleared && cache.own.empty()) return {};
  Objects call = {trace.objects.Constant(TorchSupport("autocast.update")), trace.objects.Bool(cache.is_cleared)};
  for (const OwnCast& cast : cache.own) {
    if (cast.is_dropped) continue;
    call.insert(call.end(), {cast.weight, cast.casting});
    cache.has_conditional_entry |= cast.is_conditional && !trace.is_forked;
  }
  return call;
}

void AddAutocastModels(ModelTable& table) { table.Add("torch.clear_autocast_cache", WithArity(0, Clear)); }

}  // namespace suture::torch
