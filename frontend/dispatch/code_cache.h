// Holds the compiled code of one function under one set of settings, and decides when to compile more.
#pragma once

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/dispatch/ledger.h"
#include "frontend/dispatch/variant.h"
#include "frontend/python/saved_tensor_hooks.h"

namespace suture {

// The context says under which settings a function is compiled, and where what happens to it is recorded.
struct FunctionContext {
  Owner owner;
  Settings settings;
  std::shared_ptr<Journal> journal;
};

// A site is a point where regions start: the function's entry, or the stack of instructions after a graph break.
struct Site {
  // Frames at the same instructions need separate sites if these differ.
  struct Circumstances {
    size_t kept_depth = 0;  // TraceRequest explains this and `may_resume_loops`.
    bool may_resume_loops = false;
    // A check has failed earlier in the call. What then goes wrong follows from a side exit, which is no break, so
    // such a site reports neither breaks nor its limit.
    bool follows_failure = false;

    bool operator==(const Circumstances&) const = default;
  };
  std::vector<const CodeInstruction*> stack;
  Circumstances circumstances;
  Profile profile;
  std::vector<std::unique_ptr<Variant>> variants;
  int misses_of_value = 0;
  // This many variants do not count towards the recompile limit, since they differ from an earlier one only in the
  // warning filters, or were compiled while another was.
  int uncounted_variants = 0;
  // The site may serve this many turns of a loop that suture has divided, and the recompile limit holds for each.
  int64_t divided_turns = 0;
  bool is_compiling = false;
  bool is_closed = false;   // No more variants are added.
  bool is_retired = false;  // The site is closed, and its variants are not worth trying either.
};

class CodeCache : public std::enable_shared_from_this<CodeCache> {
 public:
  explicit CodeCache(FunctionContext context) : context_(std::move(context)) {}

  const Settings& settings() const { return context_.settings; }
  // Back-off keeps a separate ledger for each class of call, by the largest array among the arguments.
  enum class CallSize : uint8_t { kNoArrays, kSmallArrays, kLargeArrays };
  Ledger& ledger(CallSize size) { return ledgers_[static_cast<int>(size)]; }
  void Account(CallSize size, double nanoseconds_saved) {
    if (settings().back_off && !settings().fullgraph && ledger(size).Add(nanoseconds_saved)) RecordBackOff(size);
  }

  // Returns whether saved-tensor hooks may drop what a call saves and repeat it, which should then run the same code.
  bool MayBeRepeated() const { return has_autograd_ && HasSavedTensorHooks(); }
  HookPolicy& hook_policy() { return hook_policy_; }

  Site& EntrySite(size_t argument_count, PyObject* keywords);
  // Returns null if there is no such site and `create` is false.
  Site* SiteOf(absl::Span<const RealFrame> frames, const Site::Circumstances& circumstances, bool create);

  // Adds a variant whose guards hold for `frames`. Returns null if the site must be interpreted. Throws PythonError.
  Variant* Compile(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots, bool forbids_breaks);

  std::shared_ptr<BreakRecord> RecordBreak(Break cause);
  void RecordFallback(FallbackKind kind, const std::string& fact = "");
  void RecordLoopHandedBack(const std::vector<Location>& stack);

 private:
  struct Entry {
    size_t argument_count;
    Ref keywords;
    Site* site;
  };

  void RecordBackOff(CallSize size);
  Location LocationOf(absl::Span<const RealFrame> frames) const;
  int64_t RecompileLimitOf(const Site& site) const { return settings().recompile_limit * (1 + site.divided_turns); }
  bool MayRecompile(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots, bool forbids_breaks);
  Variant* AddVariant(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots, bool forbids_breaks);
  [[noreturn]] void Refuse(Break cause);
  void ReportFailure(const std::string& what, absl::Span<const RealFrame> frames, bool forbids_breaks);

  FunctionContext context_;
  std::vector<Entry> recent_entries_;
  // The key is the innermost instruction of the site's stack.
  absl::flat_hash_map<const CodeInstruction*, std::vector<std::unique_ptr<Site>>> sites_;
  bool has_autograd_ = false;  // Some variant has results that need gradients.
  HookPolicy hook_policy_;
  std::array<Ledger, 3> ledgers_{Ledger(20e3), Ledger(2e6), Ledger(2e6)};
};

// A CompiledFunction is what the wrappers of one function share. It owns the CodeCache, and keeps its identity in
// reports when `suture.reset()` replaces that.
class CompiledFunction {
 public:
  CompiledFunction(Location home, Settings settings, std::shared_ptr<Journal> journal);
  ~CompiledFunction();
  CompiledFunction(const CompiledFunction&) = delete;
  CompiledFunction& operator=(const CompiledFunction&) = delete;

  int64_t id() const { return context_.owner.id; }
  const std::shared_ptr<CodeCache>& cache() {
    if (cache_ == nullptr) cache_ = std::make_shared<CodeCache>(context_);
    return cache_;
  }
  static void DropAllCode();

  // A Use keeps the function's caches alive during a call. A copy of the `shared_ptr` would cost two atomic operations.
  class Use {
   public:
    explicit Use(CompiledFunction& compiled) : compiled_(compiled) { ++compiled_.uses_; }
    ~Use() {
      ParkIfEnded();
      if (--compiled_.uses_ == 0 && !compiled_.dropped_.empty()) std::exchange(compiled_.dropped_, {});
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    CompiledFunction& compiled_;
  };

 private:
  FunctionContext context_;
  std::shared_ptr<CodeCache> cache_;
  int uses_ = 0;
  std::vector<std::shared_ptr<CodeCache>> dropped_;  // Calls that are still running may use these.
};

}  // namespace suture
