#include "passes/schedule/describe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {
namespace {

constexpr size_t kMostSentences = 200;

std::string Describe(const LoopNest& nest, SymbolNames names) {
  std::vector<std::string> operations;
  for (const Instruction& instruction : nest.instructions) {
    const std::string name(Info(instruction.op).name);
    if (Info(instruction.op).cost > 0 && std::ranges::count(operations, name) == 0) operations.push_back(name);
  }
  const auto passes = std::ranges::count(nest.blocks, true, &LoopNest::InstructionBlock::loops);
  std::vector<int64_t> spans;
  for (int axis = std::max(nest.outer_rank - 2, 0); axis < std::ssize(nest.spans); ++axis)
    spans.push_back(nest.SpanOf(axis));
  return absl::StrCat(operations.empty() ? "copies" : "fuses " + absl::StrJoin(operations, ", "), " over ",
                      ToString(nest.extents, names),
                      spans.empty() ? "" : " in blocks of " + absl::StrJoin(spans, " x "),
                      passes > 1 ? absl::StrCat(", in ", passes, " passes over each row") : "");
}

// Visits the work that a user would call a kernel. The steps on single numbers are part of the driver, if there is one.
void ForEachKernel(const Schedule& schedule, const Stage& stage, bool has_driver, const auto& visit) {
  ForEachStep(stage, Overloaded{[&](const step::KernelCall& call) {
                                  if (!has_driver || schedule.NestOf(call).rank() > 0) visit(call);
                                },
                                [&](const step::Product& product) { visit(product); },
                                [&](const step::Attention& attention) { visit(attention); }, [](const auto&) {}});
}

}  // namespace

int CountKernels(const Schedule& schedule) {
  const bool has_driver = schedule.HasControlFlow();
  int count = has_driver ? 1 : 0;
  for (const Stage& stage : schedule.stages) ForEachKernel(schedule, stage, has_driver, [&](const auto&) { ++count; });
  return count;
}

std::vector<std::string> DescribeFusion(const Schedule& schedule, SymbolNames names) {
  const bool has_driver = schedule.HasControlFlow();
  std::vector<std::string> sentences;
  if (has_driver) sentences.emplace_back("Kernel 1 holds the loops, the branches and the work on single numbers.");
  const Overloaded work_of{
      [&](const step::KernelCall& call) { return Describe(schedule.NestOf(call), names); },
      [&](const step::Attention& attention) { return "is attention over " + ToString(ExtentsOf(attention), names); },
      [&](const step::Product& product) {
        const std::optional<Block>& block = product.block;
        return absl::StrCat("is a matrix product over ", ToString(ExtentsOf(product), names),
                            block ? absl::StrCat(" in blocks of ", block->rows, " x ", block->columns) : "");
      }};
  const auto describe = [&](const Stage& stage, const char* how) {
    ForEachKernel(schedule, stage, has_driver, [&](const auto& step) {
      if (sentences.size() < kMostSentences)
        sentences.push_back(absl::StrCat("Kernel ", sentences.size() + 1, " ", work_of(step), how, "."));
      // Only a stage of two steps comes here again.
      how = stage.Is<stage::Wavefront>() ? ", close behind the kernel before it" : ", inside the product before it";
    });
  };
  for (const Stage& stage : schedule.stages) {
    if (const auto* tiles = stage.As<stage::BatchTiles>()) {
      for (const Stage& inner : tiles->stages) describe(inner, ", a few items of the batch at a time");
    } else {
      describe(stage, "");
    }
  }
  for (const std::string& note : schedule.notes) {
    if (sentences.size() < 2 * kMostSentences && std::ranges::count(sentences, note) == 0) sentences.push_back(note);
  }
  return sentences;
}

}  // namespace suture
