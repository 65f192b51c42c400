#include "ir/symbolic/shape_record.h"

#include <utility>

#include "ir/symbolic/guard_log.h"
#include "ir/symbolic/shape_env.h"

namespace suture {

std::shared_ptr<const ShapeRecord> RecordShapes(const ShapeEnv& shapes) {
  if (shapes.hints().empty()) return nullptr;
  ShapeRecord record;
  record.symbols.reserve(shapes.hints().size());
  for (int id = 0; id < std::ssize(shapes.hints()); ++id) {
    record.symbols.push_back(
        {shapes.sources()[id], shapes.declared_ranges()[id], shapes.hints()[id], shapes.IsBacked(SymInt::Symbol(id))});
  }
  record.guards.reserve(shapes.log().guards.entries.size());
  for (const GuardLog::Entry& entry : shapes.log().guards.entries) {
    // A region checks no other kind of guard.
    if (entry.condition.kind() == SymBool::Kind::kIntegers)
      record.guards.push_back({entry.condition.condition(), entry.origin});
  }
  return std::make_shared<const ShapeRecord>(std::move(record));
}

}  // namespace suture
