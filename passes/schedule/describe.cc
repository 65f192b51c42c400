#include "passes/schedule/describe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {
namespace {

constexpr size_t kMostSentences = 200;

bool IsOfDriver(const Schedule& schedule, const Step& step, bool has_driver) {
  return has_driver && step.is_kernel() && schedule.kernels[step.number].rank() == 0;
}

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

const char* Company(const Schedule& schedule, const Step& step) {
  if (!step.lag) return step.strip >= 0 ? ", a few items of the batch at a time" : "";
  return schedule.kernels[step.number].is_epilogue ? ", inside the product before it"
                                                   : ", close behind the kernel before it";
}

}  // namespace

int CountKernels(const Schedule& schedule) {
  const bool has_driver = schedule.HasControlFlow();
  const auto is_own = [&](const Step& step) {
    return step.is_native_work() && !IsOfDriver(schedule, step, has_driver);
  };
  return static_cast<int>(std::ranges::count_if(schedule.steps, is_own)) + (has_driver ? 1 : 0);
}

std::vector<std::string> DescribeFusion(const Schedule& schedule, SymbolNames names) {
  const bool has_driver = schedule.HasControlFlow();
  std::vector<std::string> sentences;
  if (has_driver) sentences.emplace_back("Kernel 1 holds the loops, the branches and the work on single numbers.");
  for (const Step& step : schedule.steps) {
    if (!step.is_native_work() || IsOfDriver(schedule, step, has_driver) || sentences.size() == kMostSentences)
      continue;
    const std::string work = step.is_kernel()
                                 ? Describe(schedule.kernels[step.number], names)
                                 : (IsAttention(step.op) ? "is attention over " : "is a matrix product over ") +
                                       ToString(step.shapes[0], names);
    sentences.push_back(
        absl::StrCat("Kernel ", sentences.size() + 1, " ", work,
                     step.block ? absl::StrCat(" in blocks of ", step.block->rows, " x ", step.block->columns) : "",
                     Company(schedule, step), "."));
  }
  for (const std::string& note : schedule.notes) {
    if (sentences.size() < 2 * kMostSentences && std::ranges::count(sentences, note) == 0) sentences.push_back(note);
  }
  return sentences;
}

}  // namespace suture
