// The guards and run-time assertions of a ShapeEnv, where each came from, and whether more may be added.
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
  // What becomes of a new entry. One that is dropped teaches the environment nothing.
  enum class Mode : uint8_t { kRecord, kDrop, kThrow };

  struct Entry {
    SymBool condition;
    std::string origin;
    bool is_incidental =
        false;  // It tells 0 and 1 from other sizes, which the compiler needs and the program does not.
  };

  struct Section {
    bool is_recording() const { return mode == Mode::kRecord && !is_frozen; }

    std::vector<Entry> entries;
    Mode mode = Mode::kRecord;
    // Once frozen, what would have been recorded is listed as ignored: compiled code that relies on it may be wrong.
    bool is_frozen = false;
    std::vector<Entry> ignored;
  };

  // Whether it is recorded. Throws NewGuardError.
  bool Add(Section& section, const SymBool& condition, SymbolNames names) const {
    if (section.mode == Mode::kThrow) throw NewGuardError(condition.ToString(names));
    if (section.mode == Mode::kDrop) return false;
    (section.is_frozen ? section.ignored : section.entries).push_back({condition, locate ? locate() : ""});
    return !section.is_frozen;
  }

  Section guards;
  Section assertions;
  std::function<std::string()> locate;  // The user's line that is being traced.
};

}  // namespace suture
