// Any text is refused with an error, or is a graph whose own text parses.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "ir/graph/parser.h"
#include "ir/graph/printer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto graph = suture::ParseGraph({reinterpret_cast<const char*>(data), size});
  if (graph.ok() && !suture::ParseGraph(ToString(*graph)).ok()) std::abort();
  return 0;
}
