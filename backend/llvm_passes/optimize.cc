#include "backend/llvm_passes/optimize.h"

#include <llvm/Passes/PassBuilder.h>

#include <stdexcept>

#include "backend/llvm_passes/negative_indices.h"
#include "backend/llvm_passes/overflow_checks.h"
#include "backend/llvm_passes/sink_checks.h"

namespace suture {
namespace {

constexpr const char* kSimplifyingPasses =
    // These first passes promote buffers and symbols to SSA values, and merge the basic blocks of successive steps.
    "sroa<modify-cfg>,simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "jump-threading,simplifycfg,reassociate,"
    "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch),"
    "simplifycfg,instcombine<no-verify-fixpoint>,loop(indvars,loop-deletion,loop-unroll-full),"
    "sroa<modify-cfg>,gvn,correlated-propagation,instcombine<no-verify-fixpoint>,adce,simplifycfg,"
    "loop(loop-rotate)";
constexpr const char* kVectorizingPasses =
    "loop-vectorize,loop-load-elim,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-unroll<O2>,instcombine<no-verify-fixpoint>,loop-mssa(licm),div-rem-pairs,simplifycfg";

}  // namespace

void OptimizeDriver(llvm::Function& driver, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  const auto run = [&](const char* pipeline) {
    llvm::FunctionPassManager passes;
    if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
      throw std::logic_error(llvm::toString(std::move(error)));
    passes.run(driver, functions);
  };
  run(kSimplifyingPasses);
  if (SinkOverflowChecks(driver, functions)) run("mem2reg,loop(indvars)");
  const bool has_moved_wraps = WrapIndicesOutOfLine(driver, functions);
  LowerOverflowChecks(driver);
  functions.invalidate(driver, llvm::PreservedAnalyses::none());
  if (has_moved_wraps) run("jump-threading,sink");
  run(kVectorizingPasses);
}

}  // namespace suture
