// The guards and run-time assertions of a ShapeEnv, where each came from, and whether more may be added.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "ir/condition.h"

namespace suture {

class NewGuardError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class GuardLog {
 public:
  // What becomes of a new entry. One that is dropped teaches the environment nothing.
  enum class Mode : uint8_t { kRecord, kDrop, kThrow };

  struct Section {
    std::vector<Condition> conditions;
    std::vector<std::string> origins;
    Mode mode = Mode::kRecord;
  };

  // False if the entry is dropped. Throws NewGuardError.
  bool Add(Section& section, const Condition& condition, SymbolNames names) const {
    if (section.mode == Mode::kThrow) throw NewGuardError(condition.ToString(names));
    if (section.mode == Mode::kDrop) return false;
    section.origins.push_back(locate ? locate() : "");
    section.conditions.push_back(condition);
    return true;
  }

  Section guards;
  Section assertions;
  std::function<std::string()> locate;  // The user's line that is being traced.
};

}  // namespace suture
