// What has happened to compiled functions, for reports. Records hold no Python object, and the oldest are dropped.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/breaks.h"
#include "ir/graph.h"

namespace suture {

// `root` identifies the compiled function.
struct RegionRecord {
  int64_t root = 0;
  Location location;
  std::shared_ptr<const Graph> graph;
  std::vector<std::string> guards;
  int kernels = 0;
  double compile_seconds = 0;
  int64_t runs = 0;
  int64_t side_exits = 0;
};

struct BreakRecord {
  int64_t root = 0;
  Break cause;  // Its stack is never empty.
  int64_t direct_count = 0;
  int64_t early_count = 0;  // By regions that ended before it. Later ones may have met it again.

  int64_t count() const { return std::max(direct_count, early_count); }
};

// A guard that failed, or why code is left to CPython.
struct Remark {
  int64_t root = 0;
  Location location;
  std::string text;
};

class Journal {
 public:
  static constexpr size_t kMostRecords = 10'000;  // Of each kind.

  void AddRegion(std::shared_ptr<RegionRecord> region);
  // One record serves all breaks with the same code and place.
  std::shared_ptr<BreakRecord> BreakAt(int64_t root, Break cause);
  void AddRecompile(Remark recompile);
  // False if it is there already.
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

// "file.py:12 in f"
std::string ToString(const Location& location);

}  // namespace suture
