#include "frontend/tracer/state/scalar_warnings.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "frontend/interpreter/stand_ins.h"
#include "frontend/ops/warning_filters.h"
#include "frontend/ops/warning_watch.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"

namespace suture {
namespace {

using Args = PyObject* const*;

// The guard's step has these further operands after those of the operation. All but the function are ints.
enum Extra : uint8_t { kNative, kFunction, kCode, kPosition, kExtraCount };

constexpr size_t kMostNamedOperands = 10;

PyObject* ComputeQuietly(Args a, size_t count) {
  const size_t own = count - kExtraCount;
  return reinterpret_cast<Native>(PyLong_AsVoidPtr(a[own + kNative]))(a, own);
}

PyObject* ComputeAndWarn(Args a, size_t count) {
  return AtPythonBoundary([&] {
    {
      const WarningWatch watch;
      Ref result = Ref::Steal(ComputeQuietly(a, count));
      if (!result || !watch.has_seen_warning()) return result.release();
    }
    if (StrictestWarningAction() >= WarningAction::kShowAlways) return PyErr_Format(PyExc_RuntimeWarning, "it warns");
    Args extras = a + count - kExtraCount;
    RealFrame frame{static_cast<const Code*>(PyLong_AsVoidPtr(extras[kCode])),
                    static_cast<int>(PyLong_AsLong(extras[kPosition])), Ref::Borrow(extras[kFunction])};
    frame.slots.resize(frame.code->local_count());
    return StandIns().RunUnder({&frame, 1}, [&] { return ComputeQuietly(a, count); });
  });
}

// Expands `$*` and `$+` in a step's text, so that they do not take in the extra operands.
std::string TextFor(std::string_view text, size_t count) {
  std::string rest;
  for (size_t i = 1; i < std::min(count, kMostNamedOperands); ++i) absl::StrAppend(&rest, i > 1 ? ", $" : "$", i);
  return absl::StrReplaceAll(std::string(text), {{"$+", rest}, {"$*", count > 1 ? "$0, " + rest : "$0"}});
}

}  // namespace

bool MayWarn(const ProgramStep& guard) { return guard.native == ComputeAndWarn; }

Object* ReadAndWarnHere(Trace& trace, Native native, const Objects& operands, std::string_view text) {
  const auto frame =
      std::find_if(trace.frames.rbegin(), trace.frames.rend(), [](const auto& each) { return !each.code->is_hidden; });
  if (frame == trace.frames.rend()) return trace.reads.Read(native, operands, text);
  const auto address = [&](auto* pointer) { return trace.objects.Int(reinterpret_cast<intptr_t>(pointer)); };
  Objects all = operands;
  all.insert(all.end(),
             {address(native), ScopeOf(frame->function), address(frame->code), trace.objects.Int(frame->pc)});
  return trace.reads.Read(ComputeAndWarn, all, TextFor(text, operands.size()));
}

}  // namespace suture
