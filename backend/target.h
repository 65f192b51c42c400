// The CPU that code is generated for.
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
  std::string features;  // As LLVM lists them: "+avx2,+fma".
  VectorIsa isa;

  int vector_bytes() const { return isa == VectorIsa::kAvx512 ? 64 : isa == VectorIsa::kAvx2 ? 32 : 16; }
  bool has_fma() const { return isa != VectorIsa::kSse; }
  // Whether elements of this size have an instruction for it that is worth using.
  bool can_gather(int bytes) const { return isa == VectorIsa::kAvx512 && bytes >= 4; }
  bool can_mask(int bytes) const { return isa == VectorIsa::kAvx512 || (isa == VectorIsa::kAvx2 && bytes >= 4); }
};

// The host's CPU if `cpu` is empty, else that one, such as "x86-64-v3". A CPU that LLVM does not know, or whose code
// the host could not run, is an error.
absl::StatusOr<Target> TargetFor(std::string_view cpu);

// The target that SUTURE_CPU names, read once.
const absl::StatusOr<Target>& DefaultTarget();

// Sets up LLVM's code generator for the host's architecture. Any number of calls, from any thread, do it once.
void InitializeLlvm();

}  // namespace suture
