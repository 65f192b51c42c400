// Describes a graph break: why a step is left to the interpreter, and where.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/python/ref.h"
#include "frontend/reports/codes.h"

namespace suture {

// A location is a span of source code. Columns are offsets into the line's UTF-8, or -1 if unknown.
struct Location {
  std::string filename;
  int line = 0;
  int column = -1;
  std::string function;
  int end_line = 0;
  int end_column = -1;
  Ref code;  // This may be null. With it, a report can tell whether the file still holds this source.
};

struct Break {
  BreakKind kind;
  std::string reason;
  std::vector<Location> stack;     // These are the user's frames, outermost first.
  std::optional<Location> origin;  // The value that the step depends on was computed here.

  static Break Of(BreakKind kind, const std::string& first = "", const std::string& second = "") {
    return {kind, EntryOf(kind).Message(first, second)};
  }
  const char* code() const { return EntryOf(kind).code; }
};

}  // namespace suture
