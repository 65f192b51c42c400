// Tracks whether compiled code pays off for one class of call. Once it has lost too much time, such calls *back off*:
// they go straight to CPython, until they become so much longer that they must be doing other work.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace suture {

// Reads the cheapest clock that there is. Its unit is unknown.
inline uint64_t Ticks() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

class Ledger {
 public:
  explicit Ledger(double nanoseconds_to_lose) : allowance_(nanoseconds_to_lose), balance_(nanoseconds_to_lose) {}

  bool is_spent() const { return balance_ < 0; }

  // Notes the time that suture has saved, or lost. Returns true if that spends the last of the balance.
  bool Add(double nanoseconds) {
    if (is_spent()) return false;
    balance_ = std::min(balance_ + nanoseconds, kMostCredit);
    return is_spent();
  }

  // Restores the allowance if calls have become much longer. That takes two long calls in a row, since any one may have
  // been interrupted.
  void NoteCallInCpython(uint64_t ticks) {
    const uint64_t shorter = std::min(ticks, std::exchange(previous_ticks_, ticks));
    if (shorter / kMuchLonger <= judged_ticks_) return;
    if (judged_ticks_ != 0) balance_ = allowance_;
    judged_ticks_ = shorter;
  }

 private:
  static constexpr double kMostCredit = 50e6;  // Old gains do not pay for losses for ever.
  static constexpr uint64_t kMuchLonger = 16;

  double allowance_;
  double balance_;
  uint64_t previous_ticks_ = 0;
  uint64_t judged_ticks_ = 0;  // The calls that were found not to pay off take this long.
};

// Tracks the same within one call, for each loop whose turns pass through the interpreter. One that has lost too much
// is handed back to CPython.
class LoopLedgers {
 public:
  // Notes that a turn of the loop begins, and that the call has so far saved this much time.
  bool IsSpentAt(const void* loop, double nanoseconds_saved) {
    Entry& entry = EntryOf(loop, nanoseconds_saved);
    const double since = nanoseconds_saved - std::exchange(entry.nanoseconds_saved, nanoseconds_saved);
    entry.balance = std::min(entry.balance + since, kMostCredit);
    return entry.balance < 0 && !entry.is_exempt;
  }
  void Exempt(const void* loop) { EntryOf(loop, 0).is_exempt = true; }

 private:
  static constexpr double kAllowance = 200e3;
  static constexpr double kMostCredit = 2e6;
  struct Entry {
    const void* loop;
    double nanoseconds_saved;  // The call had saved this much at the loop's previous turn.
    double balance = kAllowance;
    bool is_exempt = false;
  };

  Entry& EntryOf(const void* loop, double nanoseconds_saved) {
    const auto known = std::ranges::find(entries_, loop, &Entry::loop);
    return known != entries_.end() ? *known : entries_.emplace_back(Entry{loop, nanoseconds_saved});
  }

  absl::InlinedVector<Entry, 2> entries_;
};

}  // namespace suture
