// Records the guards and run-time assertions of a ShapeEnv with their origins, and controls whether more may be added.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/symbolic/sym_bool.h"

namespace suture {

class NewGuardError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class GuardLog {
 public:
  // The mode decides what happens to a new entry. The environment learns nothing from one that is dropped.
  enum class Mode : uint8_t { kRecord, kDrop, kThrow };

  struct Entry {
    SymBool condition;
    std::string origin;
    // An incidental guard only separates 0 and 1 from other sizes. The compiler needs it, but the program does not.
    bool is_incidental = false;
  };

  struct Section {
    bool is_recording() const { return mode == Mode::kRecord && !is_frozen; }

    std::vector<Entry> entries;
    Mode mode = Mode::kRecord;
    // A frozen section puts new entries in `ignored`. Compiled code that relies on one of those may be wrong.
    bool is_frozen = false;
    std::vector<Entry> ignored;
  };

  // Returns whether the condition was recorded. Throws NewGuardError in Mode::kThrow.
  bool Add(Section& section, const SymBool& condition, SymbolNames names) const {
    if (section.mode == Mode::kThrow) throw NewGuardError(condition.ToString(names));
    if (section.mode == Mode::kDrop) return false;
    (section.is_frozen ? section.ignored : section.entries).push_back({condition, locate ? locate() : ""});
    return !section.is_frozen;
  }

  Section guards;
  Section assertions;
  std::function<std::string()> locate;  // This returns the line of the user's code that is being traced.
};

}  // namespace suture
