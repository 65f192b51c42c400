#include "ir/schedule.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {
namespace {

std::string BufferName(const Schedule& schedule, int buffer) {
  if (buffer < schedule.input_count) return absl::StrCat("in", buffer);
  if (!schedule.IsTemporary(buffer)) return absl::StrCat("out", buffer - schedule.input_count);
  const int slot = schedule.buffers[buffer].slot;
  return slot >= 0 ? absl::StrCat("slot", slot) : absl::StrCat("tmp", buffer);
}

}  // namespace

std::string Schedule::ToString(SymbolNames names) const {
  std::string text;
  for (size_t i = 0; i < kernels.size(); ++i) absl::StrAppend(&text, "kernel", i, ":\n", kernels[i].ToString(names));
  text += "schedule:\n";
  for (size_t i = 0; i < slot_bytes.size(); ++i) {
    absl::StrAppend(&text, "  slot", i, ": ", slot_bytes[i].ToString(names), " bytes\n");
  }
  const auto operand = [&](std::string* out, const Access& access) {
    const std::string address = access.address.ToString(names);
    absl::StrAppend(out, BufferName(*this, access.buffer), address == "0" ? "" : absl::StrCat("[", address, "]"));
  };
  for (const Step& step : steps) {
    const std::string callee = step.kind == Step::Kind::kKernel    ? absl::StrCat("kernel", step.kernel)
                               : step.kind == Step::Kind::kProduct ? "matmul" + suture::ToString(step.shape, names)
                                                                   : "check";
    absl::StrAppend(&text, "  ", callee, "(", absl::StrJoin(step.operands, ", ", operand), ")\n");
  }
  return text;
}

}  // namespace suture
