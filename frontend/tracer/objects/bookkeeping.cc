// Models the locks and weak references of a library's own bookkeeping, as when it installs hooks on first use. A region
// holds such a lock for its whole run, which would be too long for a lock of the user's.
#include <algorithm>

#include "frontend/tracer/state/models.h"

namespace suture {
namespace {

bool IsInLibrary(const Trace& trace) {
  const auto frame =
      std::find_if(trace.frames.rbegin(), trace.frames.rend(), [](const auto& each) { return !each.code->is_hidden; });
  return frame != trace.frames.rend() && frame->code->is_library;
}

Object* Enter(Trace& trace, const Arguments& arguments) {
  Object* lock = arguments[0];
  if (!IsInLibrary(trace) || trace.is_forked || lock->is_new) return nullptr;
  Fix(trace, lock);
  const auto is_same = [&](const TakenLock& known) { return known.object->hint.get() == lock->hint.get(); };
  auto known = std::ranges::find_if(trace.deferred.locks, is_same);
  if (known == trace.deferred.locks.end()) known = trace.deferred.locks.insert(known, {lock});
  if (std::exchange(known->is_held, true)) return nullptr;
  known->object->origin = trace.UserStep();
  return trace.objects.Bool(true);
}

Object* Leave(Trace& trace, const Arguments& arguments) {
  const auto known = std::ranges::find(trace.deferred.locks, arguments[0], &TakenLock::object);
  return known != trace.deferred.locks.end() && !trace.is_forked && std::exchange(known->is_held, false)
             ? trace.objects.None()
             : nullptr;
}

// Models `weakref.ref` of a real object, which cannot die before the region ends.
Object* Refer(Trace& trace, const Arguments& arguments) {
  if (!IsInLibrary(trace) || arguments[0]->is_new || TypeOf(trace, arguments[0]) != &PyODict_Type) return nullptr;
  return trace.objects.New(&_PyWeakref_RefType,
                           Recipe{trace.objects.Constant(AsObject(&_PyWeakref_RefType)), {arguments[0]}});
}

Object* Follow(Trace& /*trace*/, const Arguments& arguments) {
  const Recipe* made = arguments[0]->As<Recipe>();
  return made != nullptr ? made->args[0] : nullptr;
}

}  // namespace

void AddBookkeepingModels(ModelTable& table) {
  PyTypeObject* lock = AsType(Import("_thread.LockType"));
  table.Add(lock, "__enter__", WithArity(1, Enter));
  table.Add(lock, "__exit__", WithArity(4, Leave));
  table.Add(AsObject(&_PyWeakref_RefType), WithArity(1, Refer));
  table.Add(&_PyWeakref_RefType, "__call__", WithArity(1, Follow));
}

}  // namespace suture
