// The compiled code of one function under one set of settings, and the policy of when to compile more.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/dispatch/variant.h"

namespace suture {

// A compiled function, as reports know it.
struct Subject {
  int64_t id;
  Location home;
  Settings settings;
  std::shared_ptr<Journal> journal;
};

// A place where regions start: a call, or a stack of positions after a break.
struct Site {
  std::vector<const CodeInstruction*> stack;
  Profile profile;
  std::vector<std::unique_ptr<Variant>> variants;
  int misses_of_value = 0;
  bool is_compiling = false;
  bool is_closed = false;   // No more variants are added.
  bool is_retired = false;  // Nor are those that it has worth trying.
};

class CodeCache : public std::enable_shared_from_this<CodeCache> {
 public:
  explicit CodeCache(Subject subject) : subject_(std::move(subject)) {}

  const Settings& settings() const { return subject_.settings; }
  // Once compiled code has lost too much time, calls go straight to CPython.
  // Calls with an array among their arguments are judged apart from others, and with more patience.
  bool HasBackedOff(bool has_arrays) const { return balances_[has_arrays ? 1 : 0] < 0; }
  // Notes the time that suture has saved, or lost.
  void Account(bool has_arrays, double nanoseconds) {
    double& balance = balances_[has_arrays ? 1 : 0];
    if (balance < 0 || !settings().back_off || settings().fullgraph) return;
    balance = std::min(balance + nanoseconds, kMostCredit);
    if (balance < 0) RecordFallback("compiled code does not pay for calls like these");
  }

  Site& EntrySite(size_t argument_count, PyObject* keywords);
  // Null if there is none and `create` is false.
  Site* SiteOf(absl::Span<const RealFrame> frames, bool create);

  // Adds a variant whose guards hold for `frames`. Null if the site must be interpreted. Throws PythonError.
  Variant* Compile(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots, bool is_strict);

  std::shared_ptr<BreakRecord> RecordBreak(Break cause);
  // False if it was known.
  bool RecordFallback(const std::string& reason, absl::Span<const RealFrame> frames = {});

 private:
  static constexpr double kMostCredit = 50e6;  // Old gains do not pay for losses for ever.

  struct Entry {
    size_t argument_count;
    Ref keywords;
    Site* site;
  };

  Location LocationOf(absl::Span<const RealFrame> frames) const;
  bool MayRecompile(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots, bool is_strict);
  Variant* AddVariant(Site& site, absl::Span<const RealFrame> frames, PyObject* const* roots, bool is_strict);
  void ReportFailure(const std::string& what, absl::Span<const RealFrame> frames, bool is_strict);

  Subject subject_;
  std::vector<Entry> recent_entries_;
  absl::flat_hash_map<const CodeInstruction*, std::vector<std::unique_ptr<Site>>> sites_;  // By the top of the stack.
  std::array<double, 2> balances_{20e3, 2e6};  // The nanoseconds that may yet be lost.
};

// Stands for a compiled function through any number of calls to `suture.reset()`.
class Root {
 public:
  Root(Location home, Settings settings, std::shared_ptr<Journal> journal);
  ~Root();
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;

  int64_t id() const { return subject_.id; }
  // A call keeps its own reference.
  std::shared_ptr<CodeCache> cache() {
    if (cache_ == nullptr) cache_ = std::make_shared<CodeCache>(subject_);
    return cache_;
  }
  static void DropAllCode();

 private:
  Subject subject_;
  std::shared_ptr<CodeCache> cache_;
};

}  // namespace suture
