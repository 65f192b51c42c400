#include "frontend/dispatch/code_cache.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/generator.h"
#include "frontend/dispatch/machine_code.h"
#include "frontend/dispatch/missing_support.h"
#include "frontend/python/deferred_signals.h"
#include "frontend/python/eval_breaker.h"

namespace suture {
namespace {

constexpr size_t kMostRecentEntries = 8;

absl::flat_hash_set<CompiledFunction*>& LiveFunctions() {
  static auto* const functions = new absl::flat_hash_set<CompiledFunction*>;
  return *functions;
}

// This compares by identity. Names are nearly always interned, and otherwise the slow lookup finds the site.
bool AreSameNames(PyObject* a, PyObject* b) {
  if (a == b || a == nullptr || b == nullptr) return a == b;
  return std::ranges::equal(absl::MakeSpan(PySequence_Fast_ITEMS(a), Py_SIZE(a)),
                            absl::MakeSpan(PySequence_Fast_ITEMS(b), Py_SIZE(b)));
}

}  // namespace

Site& CodeCache::EntrySite(size_t argument_count, PyObject* keywords) {
  for (const Entry& entry : recent_entries_) {
    if (entry.argument_count == argument_count && AreSameNames(entry.keywords.get(), keywords)) return *entry.site;
  }
  const RealFrame frame{&CodeOfCall(static_cast<int>(argument_count), keywords)};
  Site* site = SiteOf({&frame, 1}, {}, true);
  if (recent_entries_.size() == kMostRecentEntries) recent_entries_.pop_back();
  recent_entries_.push_back({argument_count, Ref::Borrow(keywords), site});
  return *site;
}

Site* CodeCache::SiteOf(absl::Span<const RealFrame> frames, const Site::Circumstances& circumstances, bool create) {
  const auto position = [](const RealFrame& frame) { return &frame.instruction(); };
  if (const auto found = sites_.find(position(frames.back())); found != sites_.end()) {
    for (const std::unique_ptr<Site>& site : found->second) {
      if (site->circumstances == circumstances && std::ranges::equal(site->stack, frames, {}, {}, position))
        return site.get();
    }
  }
  if (!create) return nullptr;
  auto site = std::make_unique<Site>(Site{.circumstances = circumstances, .profile = Profile(settings().dynamic)});
  for (const RealFrame& frame : frames) site->stack.push_back(position(frame));
  return sites_[position(frames.back())].emplace_back(std::move(site)).get();
}

Location CodeCache::LocationOf(absl::Span<const RealFrame> frames) const {
  const std::vector<Location> stack = StackOf(frames);
  return stack.empty() ? context_.owner.home : stack.back();
}

std::shared_ptr<BreakRecord> CodeCache::RecordBreak(Break cause) {
  if (cause.stack.empty()) cause.stack.push_back(context_.owner.home);
  return context_.journal->BreakAt(context_.owner, std::move(cause));
}

// The record takes this cause, which may have other facts or callers than the first had, so that the report and the
// exception say the same.
void CodeCache::Refuse(Break cause) {
  if (cause.stack.empty()) cause.stack.push_back(context_.owner.home);
  const std::shared_ptr<BreakRecord> record = RecordBreak(cause);
  record->cause = cause;
  ++record->direct_count;
  CallHistory().Pass(nullptr, record);
  RaiseGraphBreakError(cause, record->count());
}

void CodeCache::RecordFallback(FallbackKind kind, const std::string& fact) {
  const CodeEntry& entry = EntryOf(kind);
  context_.journal->AddFallback({context_.owner, context_.owner.home, entry.Message(fact), entry.code});
}

void CodeCache::RecordLoopHandedBack(const std::vector<Location>& stack) {
  const CodeEntry& entry = EntryOf(FallbackKind::kBackOff);
  const Location& at = stack.empty() ? context_.owner.home : stack.back();
  context_.journal->AddFallback({context_.owner, at, entry.Message("the turns of this loop"), entry.code});
}

void CodeCache::RecordBackOff(CallSize size) {
  constexpr const char* kCalls[] = {"no array", "small array", "large array"};
  RecordFallback(FallbackKind::kBackOff, absl::StrCat("its calls with ", kCalls[static_cast<int>(size)], " arguments"));
}

Variant* CodeCache::Compile(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots,
                            bool forbids_breaks) {
  if (site.is_closed || Py_IsInitialized() == 0) return nullptr;
  // Another thread may be compiling this site, and waiting for it could deadlock. So this call is interpreted, unless
  // `fullgraph` or a checkpoint that will repeat the call needs compiled code. Then both threads compile.
  const bool is_alongside = site.is_compiling;
  if (is_alongside && !forbids_breaks && !IsInCheckpointScope()) return nullptr;
  site.is_compiling = true;
  const absl::Cleanup done = [&] { site.is_compiling = false; };
  try {
    const DeferredSignals deferred;
    if (!MayRecompile(site, frames, roots, forbids_breaks)) return nullptr;
    Variant* variant = AddVariant(site, frames, roots, forbids_breaks);
    site.uncounted_variants += is_alongside ? 1 : 0;
    return variant;
  } catch (const PythonError&) {
    // The program may have just enough depth left for itself.
    if (forbids_breaks || PyErr_ExceptionMatches(PyExc_RecursionError) == 0) throw;
    PyErr_Clear();
  } catch (const std::exception& failure) {
    site.is_closed = !forbids_breaks;
    ReportFailure(failure.what(), frames, forbids_breaks);
  } catch (const Stop& stop) {
    site.is_closed = !forbids_breaks;
    ReportFailure(absl::StrCat("a trace could not be repeated: ", absl::StripSuffix(stop.cause.reason, ".")), frames,
                  forbids_breaks);
  }
  return nullptr;
}

void CodeCache::ReportFailure(const std::string& what, absl::Span<const RealFrame> frames, bool forbids_breaks) {
  Break cause = Break::Of(BreakKind::kInternal, what);
  cause.stack = StackOf(frames);
  const std::string message = absl::StrCat(ToString(LocationOf(frames)), ": ", cause.reason);
  const bool is_first = RecordBreak(std::move(cause))->direct_count++ == 0;
  if (forbids_breaks) RaiseError("CompileError", message);
  if (is_first) Warn("CompileWarning", message);
}

bool CodeCache::MayRecompile(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots,
                             bool forbids_breaks) {
  // The variant that passes the most guards says best what has changed. The latest wins a tie.
  std::optional<Variant::Miss> closest;
  for (size_t i = 0; i < site.variants.size(); ++i) {
    std::optional<Variant::Miss> miss = site.variants[i]->Explain(roots);
    if (miss && (!closest || miss->guards_passed >= closest->guards_passed)) closest = std::move(miss);
  }
  if (!closest) return true;
  const bool has_region =
      std::ranges::any_of(site.variants, [](const auto& variant) { return variant->record() != nullptr; });
  if (closest->is_of_filters || std::ssize(site.variants) - site.uncounted_variants < RecompileLimitOf(site)) {
    site.uncounted_variants += closest->is_of_filters ? 1 : 0;
    site.misses_of_value += closest->is_of_value && !closest->is_of_filters ? 1 : 0;
    if (has_region) context_.journal->AddRecompile({context_.owner, LocationOf(frames), closest->description});
    return true;
  }
  if (site.circumstances.follows_failure) {
    site.is_closed = true;
    return false;
  }
  const CodeEntry& entry = EntryOf(FallbackKind::kRecompileLimit);
  const Remark fallback{context_.owner, LocationOf(frames),
                        entry.Message(absl::StrCat(site.variants.size()), closest->description), entry.code};
  const bool is_first = context_.journal->AddFallback(fallback);
  if (forbids_breaks) RaiseRecompileLimitError(fallback);
  site.is_closed = !settings().fullgraph;
  site.is_retired = site.is_closed && !has_region && settings().back_off;
  if (is_first && has_region) {
    Warn("RecompileLimitWarning", absl::StrCat(ToString(fallback.location), ": ", fallback.text,
                                               " Calls that match no compiled code now run uncompiled."));
  }
  return false;
}

Variant* CodeCache::AddVariant(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots,
                               bool forbids_breaks) {
  const double start = Seconds();
  const auto name = [&] { return ToString(LocationOf(frames)); };
  const TimelineSpan span("compilation", name);
  const bool follows_failure = site.circumstances.follows_failure;
  const bool keeps_changing =
      follows_failure || site.misses_of_value >= std::max<int64_t>(2, RecompileLimitOf(site) / 2);
  const Unrolling unrolling = forbids_breaks || (settings().has_fullgraph_limits && !frames.front().code->object)
                                  ? Unrolling::kAlways
                              : keeps_changing ? Unrolling::kNever
                                               : Unrolling::kWithinBudget;
  const Ref context = Ref::Checked(PyLong_FromVoidPtr(this));
  TracedRegion traced = TraceRegion({frames,
                                     site.profile,
                                     unrolling,
                                     forbids_breaks,
                                     settings().allows_all_breaks,
                                     {MakeGenerator, context.get()},
                                     settings().backend == Settings::Backend::kCustom
                                         ? std::nullopt
                                         : std::optional(GeneratorMaker{MakeInterpretedGenerator, context.get()}),
                                     TilingOf(settings().code),
                                     site.circumstances.may_resume_loops,
                                     site.circumstances.kept_depth,
                                     static_cast<bool>(settings().fx_backend)});
  if (follows_failure && traced.ending.kind == Ending::Kind::kBreak) traced.ending.kind = Ending::Kind::kSilent;
  ReportMissingSupport(*context_.journal, context_.owner, traced.ending.kind == Ending::Kind::kBreak);
  if (traced.illegal_block) RaiseError("BlockError", absl::StrCat(name(), ": ", *traced.illegal_block));

  for (const std::string& warning : traced.warnings) Warn("RaceWarning", warning);

  std::shared_ptr<BreakRecord> break_record;
  if (traced.ending.kind == Ending::Kind::kBreak) {
    const Break& cause = traced.ending.cause;
    if (forbids_breaks && !traced.ending.is_excused) Refuse(cause);
    break_record = RecordBreak(cause);
    // The compiled callable is itself the break.
    if (cause.stack.empty())
      context_.journal->AddFallback({context_.owner, context_.owner.home, cause.reason, cause.code()});
  }
  auto variant = std::make_unique<Variant>(std::move(traced), settings(), roots);
  if (variant->needs_autograd()) {
    has_autograd_ = true;
    variant->JoinAutograd(settings(), [journal = context_.journal, owner = context_.owner,
                                       at = LocationOf(frames)](const std::string& cause) {
      const CodeEntry& entry = EntryOf(FallbackKind::kReplay);
      journal->AddFallback({owner, at, entry.Message(cause), entry.code});
    });
  }
  variant->CountBreaksIn(std::move(break_record));
  if (const std::shared_ptr<RegionRecord>& record = variant->record()) {
    record->location = LocationOf(frames);
    record->compile_seconds = Seconds() - start;
    context_.journal->AddRegion(context_.owner, record);
  }
  return site.variants.emplace_back(std::move(variant)).get();
}

CompiledFunction::CompiledFunction(Location home, Settings settings, std::shared_ptr<Journal> journal) {
  static int64_t next_id = 0;
  context_ = {{next_id++, std::move(home)}, std::move(settings), std::move(journal)};
  LiveFunctions().insert(this);
}

CompiledFunction::~CompiledFunction() { LiveFunctions().erase(this); }

void CompiledFunction::DropAllCode() {
  // The caches are freed after the loop, since freeing one may destroy compiled functions.
  std::vector<std::shared_ptr<CodeCache>> dropped;
  for (CompiledFunction* compiled : LiveFunctions())
    (compiled->uses_ > 0 ? compiled->dropped_ : dropped).push_back(std::move(compiled->cache_));
}

}  // namespace suture
