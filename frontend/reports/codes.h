// Declares the catalogue of the codes for graph breaks and fallbacks, whose rows are in codes.def. Only codes.cc
// includes the rows, so rewording one rebuilds one file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "frontend/code_kinds.h"  // CMake lists the names of the rows there.

namespace suture {

enum class BreakKind : uint8_t { SUTURE_BREAK_KINDS };
// A *fallback* is a reason why code runs in CPython as a whole.
enum class FallbackKind : uint8_t { SUTURE_FALLBACK_KINDS };

struct CodeEntry {
  const char* code;
  const char* category;
  const char* title;
  const char* message;
  const char* hint;
  const char* example = "";  // The example is empty if no program can be sure to cause this code.
  const char* mended = "";
  bool is_ambient = false;  // Its cause is a mode, so one record serves all the steps of a function.

  // Returns the message with the facts in place of its `{names}`. A fact that has no placeholder is appended.
  std::string Message(std::string_view first = "", std::string_view second = "") const;
};

absl::Span<const CodeEntry> Catalogue();
const CodeEntry& EntryOf(BreakKind kind);
const CodeEntry& EntryOf(FallbackKind kind);

}  // namespace suture
