#include "backend/jit/jit.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Target/TargetMachine.h>

#include <atomic>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backend/emit/emit_driver.h"
#include "backend/emit/emit_kernel.h"
#include "backend/llvm_passes/optimize.h"
#include "backend/math/vector_math.h"
#include "runtime/interruption.h"

namespace suture {
namespace {

namespace orc = llvm::orc;

constexpr char kFunctionName[] = "routine";

absl::Status ToStatus(llvm::Error error) { return absl::InternalError(llvm::toString(std::move(error))); }

// Resolves external symbols. Kernels see the math libraries, one function of the runtime, and nothing else.
class KernelSymbols : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      void* address =
          *name == kShouldKernelStopName ? reinterpret_cast<void*>(ShouldKernelStop) : FindMathSymbol((*name).str());
      if (address != nullptr) found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

class Linker {
 public:
  // The linker is never destroyed, since machine code may outlive static destructors.
  static Linker& Get() {
    static Linker* const linker = new Linker(llvm::cantFail(
        orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>())));
    return *linker;
  }

  // Each object gets a JITDylib of its own, since all objects give their function the same name.
  absl::StatusOr<MachineCode> Link(std::string_view object) {
    orc::JITDylib& library = session_.createBareJITDylib(absl::StrCat("code", count_++));
    const std::shared_ptr<const void> owner(
        &library, [this](orc::JITDylib* dropped) { llvm::consumeError(session_.removeJITDylib(*dropped)); });
    library.addGenerator(std::make_unique<KernelSymbols>());
    if (llvm::Error error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)))
      return ToStatus(std::move(error));
    auto symbol = session_.lookup({&library}, kFunctionName);
    if (!symbol) return ToStatus(symbol.takeError());
    return MachineCode{symbol->getAddress().toPtr<void*>(), owner};
  }

 private:
  explicit Linker(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session_(std::move(process)), layer_(session_) {
    session_.setErrorReporter(llvm::consumeError);  // Any error also fails the look-up, which reports it.
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  std::atomic<int64_t> count_ = 0;
};

// Each thread has its own TargetMachines, since they are not thread-safe.
absl::StatusOr<llvm::TargetMachine*> MachineFor(const Target& target) {
  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[target.cpu + target.features];
  if (machine != nullptr) return machine.get();
  InitializeLlvm();
  std::string error;
  const llvm::Target* architecture = llvm::TargetRegistry::lookupTarget(target.triple, error);
  if (architecture == nullptr) return absl::InternalError(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
#if LLVM_VERSION_MAJOR >= 21
  const llvm::Triple triple(target.triple);
#else
  const std::string& triple = target.triple;
#endif
  machine.reset(architecture->createTargetMachine(triple, target.cpu, target.features, options, llvm::Reloc::PIC_,
                                                  llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
  return machine.get();
}

// Kernels come out of the emitter vectorised and with their invariants hoisted, so only a driver is optimised.
class RoutineModule {
 public:
  RoutineModule(const Target& target, llvm::TargetMachine& machine) : target_(target), machine_(machine) {
    // The default handler would end the process.
    context_.setDiagnosticHandlerCallBack([](const llvm::DiagnosticInfo* diagnostic, void*) {
      if (diagnostic->getSeverity() == llvm::DS_Error) throw std::runtime_error("LLVM could not generate code");
    });
    module_.setDataLayout(machine.createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module_.setTargetTriple(machine.getTargetTriple());
#else
    module_.setTargetTriple(target.triple);
#endif
  }

  void Emit(const Routine& routine, const std::string& name) {
    if (routine.kernel != nullptr) return EmitKernel(module_, name, *routine.kernel, target_);
    EmitDriver(module_, name, *routine.driven, routine.inlined_stages, target_);
    driver_ = module_.getFunction(name);
  }

  void EmitAll(absl::Span<const Routine> routines) {
    for (const Routine& routine : routines)
      Emit(routine, routine.kernel != nullptr ? absl::StrCat("kernel", &routine - routines.data()) : "driver");
  }

  void Optimize() {
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module_, &stream)) throw std::logic_error(problems);
    if (driver_ != nullptr) OptimizeDriver(*driver_, machine_);
  }

  std::string Text() const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module_.print(stream, nullptr);
    return text;
  }

  std::string Generate(llvm::CodeGenFileType type) {
    Optimize();
    llvm::SmallVector<char, 0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    auto passes = std::make_unique<llvm::legacy::PassManager>();
    if (machine_.addPassesToEmitFile(*passes, stream, nullptr, type)) throw std::runtime_error("LLVM cannot emit code");
    // The passes are leaked if LLVM throws, for the reason given at WithModule.
    llvm::legacy::PassManager* running = passes.release();
    running->run(module_);
    delete running;
    return {bytes.begin(), bytes.end()};
  }

 private:
  const Target& target_;
  llvm::TargetMachine& machine_;
  llvm::LLVMContext context_;
  llvm::Module module_{"suture", context_};
  llvm::Function* driver_ = nullptr;
};

// LLVM is not exception-safe, so the module is deliberately leaked if an exception passes through it.
absl::StatusOr<std::string> WithModule(const Target& target, absl::FunctionRef<std::string(RoutineModule&)> use) {
  try {
    const absl::StatusOr<llvm::TargetMachine*> machine = MachineFor(target);
    if (!machine.ok()) return machine.status();
    auto* module = new RoutineModule(target, **machine);
    std::string result = use(*module);
    delete module;
    return result;
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace

absl::StatusOr<std::string> CacheKeyOf(const Routine& routine, const Target& target) {
  const std::string machine = absl::StrCat(target.triple, " ", target.cpu, " ", target.features, "\n");
  if (routine.kernel != nullptr) return machine + routine.kernel->ToString();
  return WithModule(target, [&](RoutineModule& module) {
    module.Emit(routine, kFunctionName);
    return machine + module.Text();
  });
}

absl::StatusOr<std::string> CompileToObject(const Routine& routine, const Target& target) {
  return WithModule(target, [&](RoutineModule& module) {
    module.Emit(routine, kFunctionName);
    return module.Generate(llvm::CodeGenFileType::ObjectFile);
  });
}

absl::StatusOr<MachineCode> LinkObject(std::string_view object) {
  InitializeLlvm();
  return Linker::Get().Link(object);
}

absl::StatusOr<std::string> ListLlvmIr(absl::Span<const Routine> routines, const Target& target) {
  return WithModule(target, [&](RoutineModule& module) {
    module.EmitAll(routines);
    module.Optimize();
    return module.Text();
  });
}

absl::StatusOr<std::string> ListAssembly(absl::Span<const Routine> routines, const Target& target) {
  return WithModule(target, [&](RoutineModule& module) {
    module.EmitAll(routines);
    return module.Generate(llvm::CodeGenFileType::AssemblyFile);
  });
}

}  // namespace suture
