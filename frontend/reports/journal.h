// Records what has happened to compiled functions, for reports. Records hold no Python object but code, and the oldest
// are dropped when there are too many.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/reports/breaks.h"
#include "frontend/settings.h"
#include "ir/graph/graph.h"
#include "runtime/streams/timeline.h"

namespace suture {

struct ShapeRecord;

// An owner is the compiled function that a record belongs to.
struct Owner {
  int64_t id = 0;
  Location home;
};

// A CallEvent is a region or a break, as a node of the flow graph that calls pass through. Only calls that need the
// interpreter are counted here.
struct CallEvent {
  static constexpr int64_t kCall = -1;

  Owner owner;
  int64_t id = 0;
  absl::flat_hash_map<int64_t, int64_t> arrivals;  // This counts calls by the id of their previous event, or kCall.
  int64_t endings = 0;                             // This many calls had no later event.
};

struct RegionRecord {
  CallEvent event;
  Location location;
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<const ShapeRecord> shapes;  // This is null if the region has no symbols.
  CodeOptions code;
  bool cached = false;
  std::vector<std::string> guards;
  std::vector<std::string> notes;  // Each is a sentence about how the operators on handles run.
  int kernels = 0;
  std::vector<std::string> library_calls;
  std::vector<std::string> fusion;  // This has a sentence for each kernel and each refused fusion.
  double compile_seconds = 0;
  int64_t runs = 0;
  int64_t side_exits = 0;
  std::vector<Location> exited_at;  // Each line is listed once.
  int64_t timed_runs = 0;
  double timed_seconds = 0;
  double shortest_seconds = 0;
  int autograd_nodes = 0;
  int64_t saved_bytes = 0;
  int64_t backward_runs = 0;
  int backward_kernels = 0;

  void NoteSideExit(const Location& at);
  // Returns the total time, in which each run that was not timed counts as a short one.
  double run_seconds() const {
    return timed_seconds + shortest_seconds * static_cast<double>(std::max<int64_t>(runs - timed_runs, 0));
  }
};

struct BreakRecord {
  CallEvent event;
  Break cause;  // Its stack is never empty.
  int64_t direct_count = 0;
  int64_t early_count = 0;  // This counts the regions that ended before the break. Later ones may have met it again.

  int64_t count() const { return std::max(direct_count, early_count); }
};

// A remark is a note on a guard that failed and caused a recompilation, or on a fallback.
struct Remark {
  Owner owner;
  Location location;
  std::string text;
  const char* code = "";  // Only a fallback has a code.
};

// Times every long run of a region, but only the first of its short ones, which a clock would slow noticeably.
class RunTimer {
 public:
  RunTimer(RegionRecord& region, bool is_long)
      : region_(is_long || region.runs < kFirstRuns || Timeline::is_recording() ? &region : nullptr) {
    if (region_ != nullptr) start_ = Seconds();
  }
  ~RunTimer() {
    if (region_ != nullptr) Stop();
  }
  RunTimer(const RunTimer&) = delete;
  RunTimer& operator=(const RunTimer&) = delete;

 private:
  static constexpr int64_t kFirstRuns = 64;
  static constexpr double kLongestShortRun = 10e-6;

  void Stop();

  RegionRecord* region_;
  double start_ = 0;
};

// Follows one call through regions and breaks, and counts each transition in their CallEvents.
class CallHistory {
 public:
  CallHistory() = default;
  ~CallHistory();
  CallHistory(const CallHistory&) = delete;
  CallHistory& operator=(const CallHistory&) = delete;

  // Either record may be null. `is_early` says that the region ended before its break, which may come up again.
  void Pass(const std::shared_ptr<RegionRecord>& region, const std::shared_ptr<BreakRecord>& graph_break,
            bool is_early = false);

 private:
  void Arrive(std::shared_ptr<CallEvent> event);

  std::shared_ptr<CallEvent> last_;
  bool was_early_ = false;
};

class Journal {
 public:
  static constexpr size_t kMostRecords = 10'000;  // The limit applies to each kind of record.

  void AddRegion(const Owner& owner, std::shared_ptr<RegionRecord> region);
  // One record serves all breaks with the same code and place.
  std::shared_ptr<BreakRecord> BreakAt(const Owner& owner, Break cause);
  void AddRecompile(Remark recompile);
  // Returns false if the fallback is recorded already.
  bool AddFallback(Remark fallback);

  const std::deque<std::shared_ptr<RegionRecord>>& regions() const { return regions_; }
  const std::deque<std::shared_ptr<BreakRecord>>& breaks() const { return breaks_; }
  const std::deque<Remark>& recompiles() const { return recompiles_; }
  const std::deque<Remark>& fallbacks() const { return fallbacks_; }

 private:
  std::deque<std::shared_ptr<RegionRecord>> regions_;
  std::deque<std::shared_ptr<BreakRecord>> breaks_;
  std::deque<Remark> recompiles_;
  std::deque<Remark> fallbacks_;
  absl::flat_hash_map<std::string, std::shared_ptr<BreakRecord>> breaks_by_place_;
};

// Formats a location as "file.py:12 in f".
std::string ToString(const Location& location);

}  // namespace suture
