#include "ir/schedule/printer.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {

std::string ToString(const Schedule& schedule, SymbolNames names) {
  std::string text;
  for (size_t i = 0; i < schedule.kernels.size(); ++i)
    absl::StrAppend(&text, "kernel", i, ":\n", schedule.kernels[i].ToString(names));
  text += "schedule:\n";
  for (size_t i = 0; i < schedule.slot_bytes.size(); ++i) {
    const std::vector<int>& beneath = schedule.slots_beneath[i];
    absl::StrAppend(&text, "  slot", i, ": ", schedule.slot_bytes[i].ToString(names), " bytes",
                    beneath.empty() ? "" : " above " + absl::StrJoin(beneath, ", "), "\n");
  }
  const auto operand = [&](std::string* out, const Access& x) {
    const int slot = schedule.buffers[x.buffer].slot;
    const std::string address = x.address.ToString(names);
    *out += x.buffer < schedule.input_count   ? absl::StrCat("in", x.buffer)
            : !schedule.IsTemporary(x.buffer) ? absl::StrCat("out", x.buffer - schedule.input_count)
            : slot >= 0                       ? absl::StrCat("slot", slot)
                                              : absl::StrCat("tmp", x.buffer);
    if (address != "0") absl::StrAppend(out, "[", address, "]");
  };
  std::string lag;
  std::string tiles;
  const auto line = [&](const std::string& name, std::vector<Access> operands, const HostExit& exit = {}) {
    for (const HostArray& kept : exit.kept) operands.push_back(kept.access);
    absl::StrAppend(&text, "  ", name, operands.empty() ? "" : "(" + absl::StrJoin(operands, ", ", operand) + ")",
                    exit.number != 0 ? absl::StrCat(" exit(", exit.number, ")") : "", lag, tiles, "\n");
  };
  const Overloaded print{
      [&](const step::KernelCall& x) { line(absl::StrCat("kernel", x.kernel), x.operands); },
      [&](const step::Product& x) {
        line("matmul" + ToString(ExtentsOf(x), names) +
                 (x.block ? absl::StrCat(" in blocks of ", x.block->rows, " x ", x.block->columns) : ""),
             {x.left, x.right, x.result});
      },
      [&](const step::Attention& x) {
        line((x.is_causal ? "causal_attention" : "attention") + ToString(ExtentsOf(x), names),
             {x.queries, x.keys, x.values, x.bias, x.result});
      },
      [&](const step::LibraryCall& x) {
        std::vector<Access> operands;
        for (const HostArray& each : x.operands) operands.push_back(each.access);
        line(absl::StrCat("call", x.callee), operands, x.exit);
      },
      [&](const step::Check& x) { line("check", {x.condition}, x.exit); },
      [&](const step::Poll& x) { line("poll", {}, x.exit); },
      [&](const step::Bind& x) { line("bind " + SymInt::Symbol(x.symbol).ToString(names), {x.value}); },
      [&](const step::Swap& x) { line("swap", {x.first, x.second}); },
      [&](const step::Alloc& x) { line("alloc", {x.memory}); },
      [&](const step::Label& x) { line(absl::StrCat(x.turns ? "loop @" : "label @", x.number), {}); },
      [&](const step::Jump& x) {
        line(absl::StrCat(x.unless ? "unless @" : "jump @", x.label),
             x.unless ? std::vector{*x.unless} : std::vector<Access>());
      }};
  const auto print_stage = [&](const Stage& whole) {
    const auto* wavefront = whole.As<stage::Wavefront>();
    ForEachStep(whole, [&](const auto& each) {
      print(each);
      lag = " trails by " + (wavefront != nullptr ? wavefront->lag.ToString(names) : "0");
    });
    lag.clear();
  };
  for (const Stage& whole : schedule.stages) {
    const auto* tiled = whole.As<stage::BatchTiles>();
    tiles = tiled != nullptr ? absl::StrCat(" in strip", tiled->number) : "";
    std::ranges::for_each(tiled != nullptr ? absl::MakeConstSpan(tiled->stages) : absl::MakeConstSpan(&whole, 1),
                          print_stage);
  }
  return text;
}

}  // namespace suture
