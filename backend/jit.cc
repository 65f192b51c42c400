#include "backend/jit.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SmallVectorMemoryBuffer.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backend/emit_driver.h"
#include "backend/emit_kernel.h"
#include "backend/optimize.h"
#include "backend/vector_math.h"

namespace suture {
namespace {

namespace orc = llvm::orc;

absl::Status ToStatus(llvm::Error error) { return absl::InternalError(llvm::toString(std::move(error))); }

// Kernels see the math libraries and nothing else of the process.
class MathSymbols : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      void* address = FindMathSymbol((*name).str());
      if (address != nullptr) found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

class Linker {
 public:
  // Never destroyed: machine code may outlive static destructors.
  static absl::StatusOr<Linker*> Get() {
    static Linker* linker = nullptr;
    if (linker != nullptr) return linker;
    auto process = orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
    if (!process) return ToStatus(process.takeError());
    return linker = new Linker(std::move(*process));
  }

  std::string NewName() { return absl::StrCat("kernel", kernel_count_++); }

  absl::StatusOr<std::vector<MachineCode>> Link(llvm::SmallVector<char, 0> object,
                                                const std::vector<std::string>& names) {
    const orc::ResourceTrackerSP tracker = library_.createResourceTracker();
    const std::shared_ptr<const void> owner(tracker.get(),
                                            [tracker](const void*) { llvm::consumeError(tracker->remove()); });
    auto buffer = std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(object), /*RequiresNullTerminator=*/false);
    if (llvm::Error error = layer_.add(tracker, std::move(buffer))) return ToStatus(std::move(error));
    std::vector<MachineCode> code;
    for (const std::string& name : names) {
      auto symbol = session_.lookup({&library_}, name);
      if (!symbol) return ToStatus(symbol.takeError());
      code.push_back({symbol->getAddress().toPtr<void*>(), owner});
    }
    return code;
  }

 private:
  explicit Linker(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session_(std::move(process)), layer_(session_), library_(session_.createBareJITDylib("kernels")) {
    library_.addGenerator(std::make_unique<MathSymbols>());
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& library_;
  int64_t kernel_count_ = 0;
};

absl::StatusOr<llvm::TargetMachine*> MachineFor(const Target& target) {
  static auto* const machines = new std::map<std::string, std::unique_ptr<llvm::TargetMachine>>;
  std::unique_ptr<llvm::TargetMachine>& machine = (*machines)[target.cpu + target.features];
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
struct KernelModule {
  llvm::LLVMContext context;
  llvm::Module module{"suture", context};
  llvm::TargetMachine* machine = nullptr;

  absl::Status Emit(const Functions& functions, const std::vector<std::string>& names, const Target& target) {
    const absl::StatusOr<llvm::TargetMachine*> found = MachineFor(target);
    if (!found.ok()) return found.status();
    machine = *found;
    module.setDataLayout(machine->createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module.setTargetTriple(machine->getTargetTriple());
#else
    module.setTargetTriple(target.triple);
#endif
    for (size_t i = 0; i < functions.kernels.size(); ++i) EmitKernel(module, names[i], *functions.kernels[i], target);
    if (functions.driven != nullptr)
      EmitDriver(module, names.back(), *functions.driven, functions.inlined_steps, target);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream)) return absl::InternalError(problems);
    if (functions.driven != nullptr) OptimizeDriver(*module.getFunction(names.back()), *machine);
    return absl::OkStatus();
  }

  absl::Status EmitForListing(const Functions& functions, const Target& target) {
    std::vector<std::string> names;
    while (names.size() < functions.size())
      names.push_back(names.size() < functions.kernels.size() ? absl::StrCat("kernel", names.size()) : "driver");
    return Emit(functions, names, target);
  }

  absl::StatusOr<llvm::SmallVector<char, 0>> Generate(llvm::CodeGenFileType type) {
    llvm::SmallVector<char, 0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, type))
      return absl::InternalError("LLVM cannot emit code");
    passes.run(module);
    return bytes;
  }
};

}  // namespace

absl::StatusOr<std::vector<MachineCode>> CompileFunctions(const Functions& functions, const Target& target) {
  const absl::StatusOr<Linker*> linker = Linker::Get();
  if (!linker.ok()) return linker.status();
  std::vector<std::string> names;
  while (names.size() < functions.size()) names.push_back((*linker)->NewName());
  KernelModule kernels;
  if (absl::Status status = kernels.Emit(functions, names, target); !status.ok()) return status;
  auto object = kernels.Generate(llvm::CodeGenFileType::ObjectFile);
  if (!object.ok()) return object.status();
  return (*linker)->Link(*std::move(object), names);
}

absl::StatusOr<std::string> ListLlvmIr(const Functions& functions, const Target& target) {
  KernelModule kernels;
  if (absl::Status status = kernels.EmitForListing(functions, target); !status.ok()) return status;
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernels.module.print(stream, nullptr);
  return text;
}

absl::StatusOr<std::string> ListAssembly(const Functions& functions, const Target& target) {
  KernelModule kernels;
  if (absl::Status status = kernels.EmitForListing(functions, target); !status.ok()) return status;
  const auto text = kernels.Generate(llvm::CodeGenFileType::AssemblyFile);
  if (!text.ok()) return text.status();
  return std::string(text->begin(), text->end());
}

}  // namespace suture
