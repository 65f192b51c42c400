// Keeps what a finished trace knows about its symbols, so that `suture.Graph` can offer a ShapeEnv later.
//
// A record is plain data. It has none of the callbacks of a tracing ShapeEnv, which capture the tracer, and none of its
// derived facts, which are large and which most regions are never asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/symbolic/condition.h"

namespace suture {

class ShapeEnv;

struct ShapeRecord {
  struct Symbol {
    std::string source;
    Range range;
    int64_t hint;
    bool is_backed;
  };
  struct Guard {
    Condition condition;
    std::string origin;
  };

  std::vector<Symbol> symbols;
  std::vector<Guard> guards;
};

// Returns null if there are no symbols. Assumptions and assertions are left out, since they hold only on one path or
// after one check.
std::shared_ptr<const ShapeRecord> RecordShapes(const ShapeEnv& shapes);

}  // namespace suture
