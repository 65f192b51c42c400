#include "backend/optimize.h"

#include <llvm/Passes/PassBuilder.h>

#include <stdexcept>

namespace suture {
namespace {

constexpr const char* kPasses =
    // Buffers and symbols become values, and the blocks of single steps merge.
    "sroa<modify-cfg>,simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "jump-threading,simplifycfg,reassociate,"
    "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch),"
    "simplifycfg,instcombine<no-verify-fixpoint>,loop(indvars,loop-deletion,loop-unroll-full),"
    "sroa<modify-cfg>,gvn,correlated-propagation,instcombine<no-verify-fixpoint>,adce,simplifycfg,"
    "loop(loop-rotate),loop-vectorize,loop-load-elim,instcombine<no-verify-fixpoint>,simplifycfg,"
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
  llvm::FunctionPassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, kPasses))
    throw std::logic_error(llvm::toString(std::move(error)));
  passes.run(driver, functions);
}

}  // namespace suture
