// Graph breaks: why a step is left to the interpreter, and where.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace suture {

enum class BreakKind : uint8_t {
#define SUTURE_BREAK(id, ...) id,
#include "frontend/breaks.def"
};

struct Location {
  std::string filename;
  int line = 0;
  int column = 0;
  std::string function;
};

struct Break {
  BreakKind kind;
  std::string reason;
  std::vector<Location> stack;  // The user's frames, outermost first.

  static Break Of(BreakKind kind, const std::string& first = "", const std::string& second = "");
  const char* code() const;
  const char* hint() const;
};

}  // namespace suture
