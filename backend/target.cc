#include "backend/target.h"

#include <llvm/Support/ErrorHandling.h>
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace suture {
namespace {

// Maps each instruction set extension that LLVM can detect to whether the CPU has it.
using Features = llvm::StringMap<bool>;

VectorIsa WidestIsa(const llvm::Triple& triple, const Features& features) {
  if (triple.isAArch64()) return VectorIsa::kNeon;
  auto has = [&](llvm::StringRef name) { return features.lookup(name); };
  if (!has("avx2") || !has("fma")) return VectorIsa::kSse;
  return has("avx512f") && has("avx512dq") && has("avx512bw") && has("avx512vl") ? VectorIsa::kAvx512
                                                                                 : VectorIsa::kAvx2;
}

Target MakeTarget(const llvm::Triple& triple, const std::string& cpu, const Features& features) {
  std::vector<std::string> flags;
  for (const auto& feature : features) flags.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  std::ranges::sort(flags);  // The text goes into cache keys, so its order must be fixed.
  return {triple.str(), cpu, absl::StrJoin(flags, ","), WidestIsa(triple, features)};
}

absl::StatusOr<Target> NamedTarget(const llvm::Triple& triple, const std::string& cpu, const Features& host) {
  std::string error;
  const llvm::Target* architecture = llvm::TargetRegistry::lookupTarget(triple.str(), error);
  if (architecture == nullptr) return absl::InternalError(error);

  // LLVM prints a warning for an unknown name, so the name is validated through the default CPU's subtarget.
  std::unique_ptr<llvm::MCSubtargetInfo> info(architecture->createMCSubtargetInfo(triple.str(), "", ""));
  if (!info->isCPUStringValid(cpu)) {
    return absl::InvalidArgumentError(absl::StrCat("unknown CPU '", cpu, "' for ", triple.str()));
  }
  if (triple.isAArch64()) {
    // LLVM detects too few of an Arm host's features to tell whether another model's code would run.
    if (cpu == "generic") return MakeTarget(triple, cpu, {});
    return absl::FailedPreconditionError(absl::StrCat("CPU '", cpu, "' is neither the host's nor 'generic'"));
  }

  info->setDefaultFeatures(cpu, cpu, "");
  // Code generation would abort on a 32-bit CPU.
  if (!info->checkFeatures("+64bit")) return absl::InvalidArgumentError(absl::StrCat("CPU '", cpu, "' is not 64-bit"));

  Features features;
  std::vector<std::string> missing;
  for (const llvm::SubtargetFeatureKV& feature : info->getAllProcessorFeatures()) {
    // The features that the host has no entry for are tuning hints.
    if (!info->getFeatureBits().test(feature.Value) || !host.contains(feature.Key)) continue;
    features[feature.Key] = true;
    if (!host.lookup(feature.Key)) missing.emplace_back(feature.Key);
  }
  if (!missing.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the host cannot run code for CPU '", cpu, "': it lacks ", absl::StrJoin(missing, ", ")));
  }
  return MakeTarget(triple, cpu, features);
}

}  // namespace

absl::StatusOr<Target> TargetFor(std::string_view cpu) {
  InitializeLlvm();
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  if (triple.getArch() != llvm::Triple::x86_64 && triple.getArch() != llvm::Triple::aarch64) {
    return absl::UnimplementedError(absl::StrCat("suture needs x86-64 or AArch64, not ", triple.str()));
  }
  const std::string host_cpu = llvm::sys::getHostCPUName().str();
  const Features host = llvm::sys::getHostCPUFeatures();
  if (cpu.empty()) {
    // On x86, "generic" means that LLVM does not know the model. The features still say what it can do.
    return MakeTarget(triple, triple.isX86() && host_cpu == "generic" ? "x86-64" : host_cpu, host);
  }
  // A virtual machine may hide some of its model's features.
  if (cpu == host_cpu && cpu != "generic" && cpu != "x86-64") return MakeTarget(triple, host_cpu, host);
  return NamedTarget(triple, std::string(cpu), host);
}

const absl::StatusOr<Target>& DefaultTarget() {
  static const auto* const target = [] {
    const char* cpu = std::getenv("SUTURE_CPU");
    return new absl::StatusOr<Target>(TargetFor(cpu == nullptr ? "" : cpu));
  }();
  return *target;
}

void InitializeLlvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    // LLVM's default handlers would end the process.
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) { throw std::runtime_error(reason); });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    // Kernels interleave independent chains of instructions. To save registers, LLVM's machine scheduler would put them
    // back in sequence, which makes a long chain a third slower. LLVM is linked privately, so no other library is
    // affected.
    if (llvm::cl::Option* scheduler = llvm::cl::getRegisteredOptions().lookup("enable-misched")) {
      scheduler->addOccurrence(0, scheduler->ArgStr, "false");
    }
  });
}

}  // namespace suture
