// Describes the CPU that code is generated for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/machine.h"

namespace suture {

struct Target {
  std::string triple;
  std::string cpu;
  std::string features;  // These are in LLVM's syntax: "+avx2,+fma".
  VectorIsa isa;

  int vector_bytes() const { return isa == VectorIsa::kAvx512 ? 64 : isa == VectorIsa::kAvx2 ? 32 : 16; }
  bool has_fma() const { return isa != VectorIsa::kSse; }
  // `can_gather` and `can_mask` say whether a gather or a masked access of elements of this size has an instruction
  // that is worth using.
  bool can_gather(int bytes) const { return isa == VectorIsa::kAvx512 && bytes >= 4; }
  bool can_mask(int bytes) const { return isa == VectorIsa::kAvx512 || (isa == VectorIsa::kAvx2 && bytes >= 4); }
};

// Returns the target for a CPU name such as "x86-64-v3", or for the host if `cpu` is empty. Fails if LLVM does not know
// the CPU, or if the host could not run its code.
absl::StatusOr<Target> TargetFor(std::string_view cpu);

// Returns the target that SUTURE_CPU names. The variable is read only once.
const absl::StatusOr<Target>& DefaultTarget();

// Sets up LLVM's code generator for the host's architecture. It is thread-safe, and only the first call has an effect.
void InitializeLlvm();

}  // namespace suture
