#include "passes/pipeline.h"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/graph/parser.h"
#include "ir/graph/printer.h"
#include "ir/graph/verifier.h"
#include "ir/schedule/parser.h"
#include "ir/schedule/printer.h"
#include "ir/schedule/verifier.h"
#include "passes/fusion/fuse.h"
#include "passes/graph/expand_small_products.h"
#include "passes/graph/forward_concatenations.h"
#include "passes/graph/rewrite.h"
#include "passes/graph/simplify.h"
#include "passes/graph/specialize.h"
#include "passes/graph/tidy_jumps.h"
#include "passes/graph/unroll_axes.h"
#include "passes/schedule/batch_tiles.h"
#include "passes/schedule/epilogue.h"
#include "passes/schedule/plan_buffers.h"
#include "passes/schedule/wavefront.h"

namespace suture {
namespace {

template <bool (*Change)(Graph&)>
absl::StatusOr<bool> OnGraph(Module& module) {
  if (module.schedule) return absl::FailedPreconditionError("it must run before `fuse`");
  return Change(module.graph);
}

absl::StatusOr<bool> Fuse(Module& module) {
  if (module.schedule) return absl::FailedPreconditionError("it must run on a graph");
  module.schedule = FuseLoops(module.graph, module.tiling);
  return true;
}

template <bool (*Change)(Schedule&, SymbolValues)>
absl::StatusOr<bool> OnSchedule(Module& module) {
  if (!module.schedule) return absl::FailedPreconditionError("it must run after `fuse`");
  return Change(*module.schedule, module.graph.symbol_hints);
}

constexpr Pass kPipeline[] = {
    {"fix-symbols", OnGraph<FixPinnedSymbols>},
    {"expand-small-products", OnGraph<ExpandSmallProducts>},  // Only products that suit the tiled kernels remain.
    {"simplify", OnGraph<Simplify>},
    {"unroll-axes", OnGraph<UnrollShortAxes>},
    {"remove-dead", OnGraph<RemoveDeadNodes>},  // A check stays even if nothing uses what it checks.
    {"forward-concatenations", OnGraph<ForwardConcatenations>},
    {"tidy-jumps", OnGraph<TidyJumps>},  // Nothing fuses across a label.
    {"fuse", Fuse},
    {"epilogues", OnSchedule<AttachEpilogues>},
    {"batch-tiles", OnSchedule<FormBatchTiles>},
    {"wavefronts", OnSchedule<FormWavefronts>},
    {"plan-buffers", OnSchedule<PlanBuffers>},  // It comes last, when live ranges are final.
};

absl::Status RunPass(const Pass& pass, Module& module, const PassLog& log) {
  try {
    const absl::StatusOr<bool> changed = pass.run(module);
    if (!changed.ok()) return changed.status();
    if (log)
      log(absl::StrCat("after ", std::string(pass.name), *changed ? ":\n" + module.ToString() : ": no change\n"));
    if (!*changed) return absl::OkStatus();
    return module.schedule ? Verify(*module.schedule) : Verify(module.graph);
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace

std::string Module::ToString() const {
  return schedule ? suture::ToString(*schedule, graph.symbol_names) : suture::ToString(graph);
}

absl::StatusOr<Module> ParseModule(std::string_view text) {
  if (!LooksLikeSchedule(text)) {
    absl::StatusOr<Graph> graph = ParseGraph(text);
    if (!graph.ok()) return graph.status();
    return Module{*std::move(graph)};
  }
  absl::StatusOr<ParsedSchedule> parsed = ParseSchedule(text);
  if (!parsed.ok()) return parsed.status();
  return Module{{.symbol_names = std::move(parsed->symbol_names), .symbol_hints = std::move(parsed->symbol_hints)},
                std::move(parsed->schedule)};
}

absl::Span<const Pass> Pipeline() { return kPipeline; }

absl::Status RunPasses(absl::Span<const Pass> passes, Module& module, const PassLog& log) {
  for (const Pass& pass : passes) {
    if (const absl::Status status = RunPass(pass, module, log); !status.ok()) {
      return {status.code(), absl::StrCat("pass `", std::string(pass.name), "`: ", status.message())};
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Schedule> ScheduleGraph(Graph graph, const PassLog& log, const Tiling& tiling) {
  Module module{std::move(graph), std::nullopt, tiling};
  if (absl::Status status = RunPasses(Pipeline(), module, log); !status.ok()) return status;
  return std::move(module.schedule).value_or(Schedule());
}

}  // namespace suture
