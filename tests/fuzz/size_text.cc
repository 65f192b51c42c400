// Any text is refused with an exception, or is a symbolic value. A size keeps its value through its own text.
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <string>
#include <vector>

#include "ir/public_shapes/value_parser.h"
#include "ir/symbolic/size_parser.h"

namespace suture {
namespace {

SymInt SymbolNamed(const std::string& name) { return SymInt::Symbol(name.back() & 3); }

SymInt SizeIn(std::string_view text) {
  Scanner scanner(text);
  return ParseSize(scanner, SymbolNamed);
}

void Try(std::string_view text) {
  const std::vector<int64_t> values = {2, 7, -3, 1024};
  try {
    ParseValue(text, [](const std::string& name) { return SymValue(SymbolNamed(name)); });
  } catch (const std::exception&) {  // As it may.
  }
  try {
    const SymInt size = SizeIn(text);
    const std::optional<int64_t> before = size.TryEvaluate(values);
    const std::optional<int64_t> after = SizeIn(size.ToString()).TryEvaluate(values);
    if (before && after && before != after) std::abort();
  } catch (const std::runtime_error&) {  // Likewise.
  }
}

}  // namespace
}  // namespace suture

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  suture::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
