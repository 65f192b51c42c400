#include "frontend/reports/journal.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "frontend/settings.h"

namespace suture {
namespace {

template <typename Record>
void Append(std::deque<Record>& records, Record record) {
  if (records.size() == Journal::kMostRecords) records.pop_front();
  records.push_back(std::move(record));
}

std::string PlaceOf(const Owner& owner, const Break& cause) {
  const Location& at = cause.stack.back();
  if (EntryOf(cause.kind).is_ambient) return absl::StrCat(owner.id, cause.code(), at.filename, ":", at.function);
  return absl::StrCat(owner.id, cause.code(), ToString(at), ":", at.column, "-", at.end_line, ":", at.end_column);
}

// Ids are never used again, since a call that is under way may outlive the clearing of its journal.
CallEvent NewEvent(const Owner& owner) {
  static int64_t next_id = 0;
  return {owner, next_id++};
}

}  // namespace

std::string ToString(const Location& location) {
  return absl::StrCat(location.filename, ":", location.line, " in ", location.function);
}

void RegionRecord::NoteSideExit(const Location& at) {
  ++side_exits;
  const auto is_same = [&](const Location& known) { return known.line == at.line && known.filename == at.filename; };
  if (std::ranges::none_of(exited_at, is_same)) exited_at.push_back(at);
}

void RunTimer::Stop() {
  const double seconds = Seconds() - start_;
  if (Timeline::is_recording()) Timeline::Add("region", ToString(region_->location), start_);
  const double shortest = region_->timed_runs++ == 0 ? kLongestShortRun : region_->shortest_seconds;
  region_->shortest_seconds = std::min(shortest, seconds);
  region_->timed_seconds += seconds;
}

CallHistory::~CallHistory() {
  if (last_ != nullptr) ++last_->endings;
}

void CallHistory::Pass(const std::shared_ptr<RegionRecord>& region, const std::shared_ptr<BreakRecord>& graph_break,
                       bool is_early) {
  if (region != nullptr) Arrive({region, &region->event});
  if (graph_break == nullptr) return;
  if (!was_early_ || last_.get() != &graph_break->event) Arrive({graph_break, &graph_break->event});
  was_early_ = is_early;
}

void CallHistory::Arrive(std::shared_ptr<CallEvent> event) {
  ++event->arrivals[last_ != nullptr ? last_->id : CallEvent::kCall];
  last_ = std::move(event);
}

void Journal::AddRegion(const Owner& owner, std::shared_ptr<RegionRecord> region) {
  region->event = NewEvent(owner);
  Append(regions_, std::move(region));
}

std::shared_ptr<BreakRecord> Journal::BreakAt(const Owner& owner, Break cause) {
  const std::string place = PlaceOf(owner, cause);
  if (const auto known = breaks_by_place_.find(place); known != breaks_by_place_.end()) return known->second;
  if (breaks_.size() == kMostRecords)
    breaks_by_place_.erase(PlaceOf(breaks_.front()->event.owner, breaks_.front()->cause));
  auto record = std::make_shared<BreakRecord>(BreakRecord{NewEvent(owner), std::move(cause)});
  Append(breaks_, breaks_by_place_[place] = record);
  Log(Topic::kBreaks, [&] {
    return absl::StrCat(ToString(record->cause.stack.back()), ": ", record->cause.code(), " ", record->cause.reason);
  });
  return record;
}

void Journal::AddRecompile(Remark recompile) {
  Log(Topic::kRecompiles, [&] { return absl::StrCat(ToString(recompile.location), ": ", recompile.text); });
  Append(recompiles_, std::move(recompile));
}

bool Journal::AddFallback(Remark fallback) {
  // A site reaches its limit once, whichever guards fail afterwards.
  const bool is_limit = std::string_view(fallback.code) == EntryOf(FallbackKind::kRecompileLimit).code;
  const auto known = std::ranges::find_if(fallbacks_, [&](const Remark& other) {
    return other.owner.id == fallback.owner.id && other.location.line == fallback.location.line &&
           other.location.filename == fallback.location.filename && std::string_view(other.code) == fallback.code &&
           (is_limit || other.text == fallback.text);
  });
  if (known != fallbacks_.end()) {
    known->text = std::move(fallback.text);
    return false;
  }
  Log(Topic::kBreaks, [&] { return absl::StrCat(ToString(fallback.location), " is not compiled: ", fallback.text); });
  Append(fallbacks_, std::move(fallback));
  return true;
}

}  // namespace suture
