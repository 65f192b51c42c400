// Any text is refused with an error, or is a graph or a schedule whose own text parses.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "ir/graph/parser.h"
#include "ir/graph/printer.h"
#include "ir/schedule/parser.h"
#include "ir/schedule/printer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto parsed = suture::ParseSchedule(text);
  if (parsed.ok() && !suture::ParseSchedule(ToString(parsed->schedule, parsed->symbol_names)).ok()) std::abort();
  const auto graph = suture::ParseGraph(text);
  if (graph.ok() && !suture::ParseGraph(ToString(*graph)).ok()) std::abort();
  return 0;
}
