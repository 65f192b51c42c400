#include "frontend/dispatch/journal.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/dispatch/settings.h"

namespace suture {
namespace {

template <typename Record>
void Append(std::deque<Record>& records, Record record) {
  if (records.size() == Journal::kMostRecords) records.pop_front();
  records.push_back(std::move(record));
}

std::string PlaceOf(int64_t root, const Break& cause) {
  return absl::StrCat(root, cause.code(), ToString(cause.stack.back()), ":", cause.stack.back().column);
}

}  // namespace

std::string ToString(const Location& location) {
  return absl::StrCat(location.filename, ":", location.line, " in ", location.function);
}

void Journal::AddRegion(std::shared_ptr<RegionRecord> region) { Append(regions_, std::move(region)); }

std::shared_ptr<BreakRecord> Journal::BreakAt(int64_t root, Break cause) {
  const std::string place = PlaceOf(root, cause);
  if (const auto known = breaks_by_place_.find(place); known != breaks_by_place_.end()) return known->second;
  if (breaks_.size() == kMostRecords) breaks_by_place_.erase(PlaceOf(breaks_.front()->root, breaks_.front()->cause));
  auto record = std::make_shared<BreakRecord>(BreakRecord{root, std::move(cause)});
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
  const auto same = [&](const Remark& known) {
    return known.root == fallback.root && known.location.line == fallback.location.line && known.text == fallback.text;
  };
  if (std::ranges::any_of(fallbacks_, same)) return false;
  Log(Topic::kBreaks, [&] { return absl::StrCat(ToString(fallback.location), " is not compiled: ", fallback.text); });
  Append(fallbacks_, std::move(fallback));
  return true;
}

}  // namespace suture
