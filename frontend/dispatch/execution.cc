#include "frontend/dispatch/execution.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "frontend/bytecode/control_flow.h"
#include "frontend/dispatch/costs.h"
#include "frontend/dispatch/errors.h"
#include "frontend/ops/torch/checkpoints.h"
#include "frontend/ops/torch/observers.h"
#include "frontend/python/c_stack.h"
#include "frontend/python/eval_breaker.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/saved_tensor_hooks.h"
#include "frontend/python/shutdown.h"
#include "frontend/python/torch_api.h"
#include "frontend/python/versions.h"
#include "frontend/tracer/flow/resumption.h"
#include "runtime/streams/frame_in_flight.h"

namespace suture {
namespace {

using Roots = absl::InlinedVector<PyObject*, 32>;

// The result is borrowed, and is only for comparison.
const PyObject* OwnHandledException() {
  const PyObject* exception = PyThreadState_Get()->exc_info->exc_value;
  return exception != nullptr ? exception : Py_None;
}

// These instructions cost less to perform than a site costs to look up, and skipping them lets more paths share a site.
bool IsTrivial(const CodeInstruction& instruction) {
  if (instruction.opcode == Opcode::kApply)
    return instruction.operation == Operation::kNext || instruction.operation == Operation::kSend;
  return instruction.opcode >= Opcode::kStore;
}

Variant::Result RunVariant(CodeCache& cache, Variant& variant, PyObject* const* roots, bool forbids_breaks,
                           Continuation& continuation) {
  if (!variant.needs_autograd() || cache.hook_policy().Allows(variant.minds_errors_of_hooks()))
    return variant.Run(roots, forbids_breaks, continuation);
  if (variant.Explain(roots)) return Variant::Result::kMiss;
  cache.RecordFallback(FallbackKind::kRiskyHooks);
  return Variant::Result::kSideExit;
}

// Returns null unless a variant has run to its final exit. `frames` is called only to compile.
template <typename Frames>
const Variant* RunSuitableVariant(CodeCache& cache, Site& site, PyObject* const* roots, Frames frames,
                                  bool& forbids_breaks, Continuation& continuation) {
  Variant* variant = nullptr;
  Variant::Result result = Variant::Result::kMiss;
  // Later variants are the more general. But only the earliest that suits a call is sure to be chosen for it again.
  const size_t count = site.is_retired ? 0 : site.variants.size();
  const bool takes_earliest = count > 1 && cache.MayBeRepeated();
  for (size_t i = 0; i < count && result == Variant::Result::kMiss; ++i) {
    variant = site.variants[takes_earliest ? i : count - 1 - i].get();
    result = RunVariant(cache, *variant, roots, forbids_breaks, continuation);
  }
  if (result == Variant::Result::kMiss && !site.is_closed && cache.Compile(site, frames(), roots, forbids_breaks)) {
    // Another thread may have added a variant meanwhile, which is then the earliest.
    for (size_t i = count; i < site.variants.size() && result == Variant::Result::kMiss; ++i) {
      variant = site.variants[i].get();
      result = RunVariant(cache, *variant, roots, forbids_breaks, continuation);
    }
  }
  if (result == Variant::Result::kSideExit && !continuation.is_planned()) forbids_breaks = false;
  return result == Variant::Result::kDone ? variant : nullptr;
}

template <typename Frames>
const Variant* RunSite(CodeCache& cache, Site& site, PyObject* const* roots, Frames frames, bool& forbids_breaks,
                       Continuation& continuation) {
  const Variant* variant = nullptr;
  const auto run = [&] { variant = RunSuitableVariant(cache, site, roots, frames, forbids_breaks, continuation); };
  if (MayBeCheckpointed() && RegionsHideFromModes()) {
    WithoutModes(run);
  } else {
    run();
  }
  return variant;
}

class WrapperCall {
 public:
  WrapperCall(CodeCache& cache, PyObject* callee, PyObject* const* arguments, size_t flagged_count, PyObject* keywords)
      : cache_(cache), arguments_(arguments), flagged_count_(flagged_count), keywords_(keywords) {
    const size_t count = PyVectorcall_NARGS(flagged_count) + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
    roots_.push_back(callee);
    for (size_t i = 0; i < count; ++i) roots_.push_back(arguments[i]);
    call_size_ = CallSizeOf({arguments, count});
  }

  PyObject* Run() {
    if (Ledger& ledger = cache_.ledger(call_size_); ledger.is_spent() && !cache_.MayBeRepeated()) {
      const uint64_t start = Ticks();
      PyObject* result = InCpython();
      ledger.NoteCallInCpython(Ticks() - start);
      return result;
    }
    // The policy must learn of the hooks even if no region runs now, since one might in a repetition of this call.
    if (cache_.MayBeRepeated()) cache_.hook_policy().Allows(false);
    if (IsWatchedByTool()) return CheckOnly();
    if (!HasStackToCompile()) {
      cache_.RecordFallback(FallbackKind::kSmallStack);
      return InCpython();
    }
    bool forbids_breaks = cache_.settings().fullgraph;
    Continuation continuation;
    const Variant* variant =
        RunSite(cache_, site(), roots_.data(), [this] { return Frames(); }, forbids_breaks, continuation);
    if (variant == nullptr && continuation.frames.empty()) {
      Account(continuation.nanoseconds_saved);
      return InCpython();
    }
    if (continuation.result) {
      if (variant != nullptr && variant->record() == nullptr) --working_calls;
      Account(continuation.nanoseconds_saved);
      if (!continuation.error) return continuation.result.release();
      RestoreException(std::move(continuation.error));
      return nullptr;
    }
    return Continue(variant, continuation);
  }

  [[gnu::noinline]] PyObject* RunUnderCheckpoint() {
    return WithinCheckpointScope(roots_, keywords_, [this] { return CheckpointsAllowRegion() ? Run() : InCpython(); });
  }

 private:
  Site& site() { return cache_.EntrySite(roots_.size() - 1, keywords_); }
  PyObject* InCpython() {
    return ParkingAtShutdown([&] { return PyObject_Vectorcall(roots_[0], arguments_, flagged_count_, keywords_); });
  }

  RealFrames Frames() {
    RealFrames frames = {{&CodeOfCall(static_cast<int>(roots_.size()) - 1, keywords_)}};
    for (PyObject* root : roots_) frames[0].slots.push_back(Ref::Borrow(root));
    return frames;
  }

  PyObject* CheckOnly() {
    cache_.RecordFallback(FallbackKind::kWatched);
    const auto misses = [&](const auto& variant) { return variant->Explain(roots_.data()).has_value(); };
    if (cache_.settings().fullgraph && std::ranges::all_of(site().variants, misses))
      cache_.Compile(site(), Frames(), roots_.data(), true);
    return InCpython();
  }

  // `variant` is null after a side exit.
  [[gnu::noinline]] PyObject* Continue(const Variant* variant, Continuation& continuation) {
    Execution execution(cache_, std::move(continuation.frames));
    if (variant != nullptr) {
      execution.StepAfter(*variant);
    } else {
      execution.StepAfterSideExit(continuation);
    }
    auto [how, value] = execution.Finish();
    Account(continuation.nanoseconds_saved + execution.nanoseconds_saved());
    if (how == FrameExit::kReturn) return value.release();
    RestoreException(std::move(value));
    return nullptr;
  }

  void Account(double nanoseconds) { cache_.Account(call_size_, nanoseconds); }

  CodeCache& cache_;
  PyObject* const* arguments_;
  size_t flagged_count_;
  PyObject* keywords_;
  Roots roots_;
  CodeCache::CallSize call_size_;
};

}  // namespace

CodeCache::CallSize CallSizeOf(absl::Span<PyObject* const> arguments) {
  constexpr int64_t kLarge = 4096;
  CodeCache::CallSize call_size = CodeCache::CallSize::kNoArrays;
  for (PyObject* argument : arguments) {
    absl::Span<const int64_t> shape;
    if (argument != nullptr && PyArray_CheckExact(argument)) {
      shape = absl::MakeConstSpan(PyArray_DIMS(AsNdarray(argument)), PyArray_NDIM(AsNdarray(argument)));
    } else if (argument != nullptr && IsPlainTensorType(Py_TYPE(argument))) {
      shape = ReadHandle(argument).shape;
    } else {
      continue;
    }
    int64_t size = 1;
    for (int64_t extent : shape) size *= extent;
    call_size =
        std::max(call_size, size < kLarge ? CodeCache::CallSize::kSmallArrays : CodeCache::CallSize::kLargeArrays);
  }
  return call_size;
}

PyObject* CallCompiled(CodeCache& cache, PyObject* callee, PyObject* const* arguments, size_t flagged_count,
                       PyObject* keywords) {
  WrapperCall call(cache, callee, arguments, flagged_count,
                   keywords != nullptr && PyTuple_GET_SIZE(keywords) > 0 ? keywords : nullptr);
  ++working_calls;
  return MayBeCheckpointed() ? call.RunUnderCheckpoint() : call.Run();
}

PyObject* CallInPipeline(CodeCache& cache, PyObject* callee, absl::Span<PyObject* const> arguments,
                         FrameInFlight& in_flight) {
  Roots roots = {callee};
  roots.insert(roots.end(), arguments.begin(), arguments.end());
  const Site& site = cache.EntrySite(arguments.size(), nullptr);
  const int64_t ordinary_calls = in_flight.ordinary_calls();
  Variant::Result result = Variant::Result::kMiss;
  for (size_t i = IsWatchedByTool() ? 0 : site.variants.size(); i > 0 && result == Variant::Result::kMiss; --i) {
    Continuation continuation{.in_flight = &in_flight};
    if (site.variants[i - 1]->is_pure()) result = site.variants[i - 1]->Run(roots.data(), false, continuation);
    if (result != Variant::Result::kDone) continue;
    WithoutGil([&] { in_flight.AdvanceToLast(); });
    return in_flight.ordinary_calls() == ordinary_calls ? continuation.result.release()
                                                        : CallInPipeline(cache, callee, arguments, in_flight);
  }
  WithoutGil([&] { in_flight.AwaitEarlier(); });
  const absl::Cleanup count = [&] { ++in_flight.ordinary_calls(); };
  return CallCompiled(cache, callee, arguments.data(), arguments.size(), nullptr);
}

Execution::Execution(CodeCache& cache, RealFrames frames)
    : cache_(cache), forbids_breaks_(cache.settings().fullgraph), handled_at_start_(OwnHandledException()) {
  interpreter_.frames() = std::move(frames);
}

void Execution::Step() {
  nanoseconds_saved_ -= LostToInterpreter(interpreter_.frames().back().instruction());
  has_stepped_ = true;
  interpreter_.Step();
}

void Execution::StepAfter(const Variant& variant) {
  variant.AddTo(history_);
  if (Ref stop = MayBeCheckpointed() ? StopOfRecomputation() : Ref()) {
    forbids_breaks_ = adds_sites_ = false;
    errors_when_due_ = interpreter_.errors() + 1;
    return interpreter_.Raise(std::move(stop));
  }
  const Ending& ending = variant.ending();
  may_be_in_update_ = !IsCall(interpreter_.frames().back().instruction());
  const int64_t errors = interpreter_.errors();
  if (ending.leads_to_error) {
    forbids_breaks_ = false;
    errors_when_due_ = errors + 1;
    expected_error_.emplace(ending.cause, errors);
  }
  divided_turns_ = std::max(divided_turns_, ending.turns_cut_off);
  is_excused_ |= ending.is_excused;
  forbids_breaks_ &= !is_excused_;
  if (ending.is_division) return;
  if (ending.kind == Ending::Kind::kBreak && IsHeldToFullgraph()) return Refuse(ending.cause);
  const double start = ending.kind == Ending::Kind::kBreak && Timeline::is_recording() ? Seconds() : 0;
  Step();
  if (start != 0) Timeline::Add("break", absl::StrCat(ending.cause.code(), " ", ending.cause.reason), start);
  if (ending.kind == Ending::Kind::kError) ReportUnmetError();
}

void Execution::ReportUnmetError() {
  const auto expected = std::exchange(expected_error_, std::nullopt);
  if (!expected || expected->second != interpreter_.errors()) return;
  const std::shared_ptr<BreakRecord> record = cache_.RecordBreak(expected->first);
  ++record->direct_count;
  history_.Pass(nullptr, record);
  errors_when_due_ = 0;
  if (IsHeldToFullgraph()) Refuse(record->cause);
}

void Execution::StepAfterSideExit(Continuation& continuation) {
  Ref error = std::move(continuation.error);
  if (continuation.side_exit != nullptr && !continuation.side_exit->recursions.empty())
    deepest_site_ = continuation.side_exit->recursions.front().position;
  if (continuation.is_planned() && !error) {
    adds_sites_ = true;
    // This call may be the break itself, which only a region that starts here can report.
    const bool may_be_at_break = !continuation.is_paused && continuation.side_exit->cause == SideExit::Cause::kBreak &&
                                 IsCall(interpreter_.frames().back().instruction());
    if (!may_be_at_break || !std::exchange(has_stepped_, false)) Step();
    return;
  }
  forbids_breaks_ = adds_sites_ = false;
  follows_failure_ = true;
  last_check_ = continuation.side_exit != nullptr ? continuation.side_exit->last_check : std::vector<int>();
  errors_when_due_ = std::max(errors_when_due_, interpreter_.errors() + 1);
  if (error) {
    interpreter_.Raise(std::move(error));
  } else {
    Step();
  }
}

// The program's own error must not be masked, so breaks are allowed until it has been raised and handled.
bool Execution::IsHeldToFullgraph() const {
  return cache_.settings().fullgraph && !refusal_ && !is_excused_ && interpreter_.errors() >= errors_when_due_ &&
         OwnHandledException() == handled_at_start_;
}

void Execution::Refuse(const Break& cause) {
  AtPythonBoundary([&]() -> PyObject* { RaiseGraphBreakError(cause); });
  Unwind(TakeException());
}

void Execution::Unwind(Ref exception) {
  if (IsSutureError(exception.get())) {
    refusal_ = exception;
    forbids_breaks_ = false;
  }
  if (interpreter_.end() == nullptr) interpreter_.Raise(std::move(exception));
}

// Returns whether a region that starts here would not just repeat the check that has failed.
bool Execution::IsPastFailedCheck() {
  const RealFrames& frames = interpreter_.frames();
  return !last_check_.empty() && std::ranges::lexicographical_compare(last_check_, frames, {}, {}, &RealFrame::pc);
}

// Returns true if CPython has run the rest of the loop.
bool Execution::BeginTurn() {
  adds_sites_ |= follows_failure_;
  if (!cache_.settings().back_off || IsHeldToFullgraph() || cache_.MayBeRepeated() || IsInCheckpointScope())
    return false;
  if (!loop_ledgers_.IsSpentAt(&interpreter_.frames().back().instruction(), nanoseconds_saved_)) return false;
  const std::vector<Location> stack = StackOf(absl::MakeConstSpan(interpreter_.frames()));
  nanoseconds_saved_ -= kLostToHandingBack;
  try {
    if (!interpreter_.HandLoopBack()) return loop_ledgers_.Exempt(&interpreter_.frames().back().instruction()), false;
  } catch (const PythonError&) {
    Unwind(TakeException());
  }
  cache_.RecordLoopHandedBack(stack);
  return true;
}

// Other threads run while a site is compiled, which must not come between the read and the write of `a[0] += 1`. So
// this interprets the rest of such an update, and then compiles the site for later calls. Returns false if there is no
// need. A checkpointed call always interprets the update, since its repetition must take the same steps.
bool Execution::FinishUpdateFirst(Site& site, PyObject* const* roots) {
  const RealFrames& frames = interpreter_.frames();
  const int end = EndOfUpdate(*frames.back().code, frames.back().pc);
  if (end < 0 || cache_.settings().fullgraph) return false;
  const bool is_repeated = IsInCheckpointScope();
  const auto misses = [&](const auto& variant) { return variant->Explain(roots).has_value(); };
  if (!is_repeated && (!HasOtherThreads() || site.is_closed || !std::ranges::all_of(site.variants, misses)))
    return false;
  const RealFrames at_site = frames;
  const int64_t errors = interpreter_.errors();
  while (interpreter_.errors() == errors && frames.back().pc <= end) Step();
  if (!is_repeated && interpreter_.errors() == errors) cache_.Compile(site, at_site, roots, false);
  return true;
}

void Execution::RunRegionOrStep() {
  RealFrames& frames = interpreter_.frames();
  if (!uses_sites_ || frames.size() > deepest_site_ || IsWatchedByTool()) return Step();
  deepest_site_ = SIZE_MAX;
  if (IsPastFailedCheck()) {
    last_check_.clear();
    adds_sites_ = true;
  }
  const Site::Circumstances circumstances{interpreter_.stand_ins().KeptDepth(),
                                          std::ranges::none_of(frames, SharesIterators), follows_failure_};
  Site* site = cache_.SiteOf(frames, circumstances, adds_sites_);
  if (site == nullptr) return Step();
  site->divided_turns = std::max(site->divided_turns, divided_turns_);
  interpreter_.stand_ins().PrepareForRegion(absl::MakeSpan(frames));
  Roots roots;
  ForEachRoot(frames, [&](PyObject* root) { roots.push_back(root); });
  Continuation continuation;
  const Variant* variant = nullptr;
  try {
    if (std::exchange(may_be_in_update_, false) && FinishUpdateFirst(*site, roots.data())) return;
    if (!MayBeCheckpointed() || CheckpointsAllowRegion())
      variant = RunSite(
          cache_, *site, roots.data(), [&] { return absl::MakeConstSpan(frames); }, forbids_breaks_, continuation);
  } catch (const PythonError&) {
    return Unwind(TakeException());
  }
  adds_sites_ = variant != nullptr;
  nanoseconds_saved_ += continuation.nanoseconds_saved;
  if (variant == nullptr && !forbids_breaks_) errors_when_due_ = std::max(errors_when_due_, interpreter_.errors() + 1);
  if (variant == nullptr && continuation.frames.empty()) return Step();
  result_ = std::move(continuation.result);
  frames.swap(continuation.frames);
  interpreter_.stand_ins().NoteRegion(absl::MakeSpan(continuation.frames), absl::MakeSpan(frames));
  for (; !continuation.frames.empty(); continuation.frames.pop_back()) ReleaseInOrder(continuation.frames.back());
  if (variant == nullptr) return StepAfterSideExit(continuation);
  if (!result_) return StepAfter(*variant);
  error_after_return_ = std::move(continuation.error);
  variant->AddTo(history_);
}

BytecodeEvaluator<Interpreter>::End Execution::Finish() {
  while (!result_ && interpreter_.end() == nullptr) {
    const CodeInstruction& instruction = interpreter_.frames().back().instruction();
    if (instruction.loop_end >= 0 && BeginTurn()) continue;
    if (IsTrivial(instruction)) {
      Step();
    } else {
      RunRegionOrStep();
    }
  }
  ReportUnmetError();
  if (refusal_) return {FrameExit::kRaise, std::move(refusal_)};
  if (!result_) return std::move(*interpreter_.end());
  if (error_after_return_) return {FrameExit::kRaise, std::move(error_after_return_)};
  return {FrameExit::kReturn, std::move(result_)};
}

}  // namespace suture
