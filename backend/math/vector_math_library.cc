#include "backend/math/vector_math_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <string>

#include "absl/strings/str_cat.h"
#include "backend/math/vector_math.h"

// This is declared here because <sleef.h> is large, and all that we need is one address inside the library.
extern "C" double Sleef_tan_u10(double);  // NOLINT(readability-identifier-naming)

namespace suture {
namespace vector_math {
namespace {

struct Row {
  Op op;
  Domain floats;
  Domain doubles;
};

// For an op without a row, SLEEF is within 1 ULP everywhere. Lanes outside a domain go to libm.
constexpr Row kRows[] = {
    // Here intermediate values overflow before the result does, or a subnormal argument is flushed to zero.
    {Op::kSinh, {.largest = 88}, {.largest = 709}},
    {Op::kCosh, {.largest = 88}, {.largest = 709}},
    {Op::kAsinh, {.smallest = 1e-37, .largest = 1e19}, {.smallest = 1e-307, .largest = 1e154}},
    {Op::kAcosh, {.largest = 1e19}, {.largest = 1e154}},
    {Op::kLog1p, {.smallest = 1e-37, .largest = 1e37}, {.smallest = 1e-307, .largest = 1e306}},
    {Op::kErfc, {.largest = 9}, {.largest = 26}},
    {Op::kTan, {}, {.smallest = 1e-307}},
    {Op::kPow, {.largest_result = 1e38}, {.largest_result = 1e308}},
};

const char* IsaSuffix(VectorIsa isa) {
  switch (isa) {
    case VectorIsa::kSse: return "sse2";
    case VectorIsa::kAvx2: return "avx2";
    case VectorIsa::kAvx512: return "avx512f";
    case VectorIsa::kNeon: return "advsimd";
  }
  return "";
}

// Taking an address in SLEEF also keeps --as-needed from dropping it.
void* OpenSleef() {
  Dl_info info;
  if (dladdr(reinterpret_cast<void*>(&Sleef_tan_u10), &info) == 0) return nullptr;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

SleefFunction SleefFunctionFor(Op op, const Target& target, bool is_double) {
  const Row* found = std::ranges::find(kRows, op, &Row::op);
  const Row row = found == std::end(kRows) ? Row{.op = op} : *found;
  const int width = target.vector_bytes() / (is_double ? 8 : 4);
  // These are SLEEF's deterministic forms. The plain ones may pick a whole vector's algorithm by its worst lane.
  const char* prefix = target.has_fma() ? "Sleef_finz_" : "Sleef_cinz_";
  const char* accuracy = op == Op::kErfc ? "_u15" : "_u10";
  return {
      absl::StrCat(prefix, std::string(Info(op).name), is_double ? "d" : "f", width, accuracy, IsaSuffix(target.isa)),
      width, is_double ? row.doubles : row.floats};
}

}  // namespace vector_math

void* FindMathSymbol(const std::string& name) {
  // The global scope is not searched: it lacks the dependencies of a module loaded with RTLD_LOCAL, and may hold
  // another SLEEF. libm's handle reaches libc too, and libgcc has the half-precision and 128-bit routines.
  static const std::array<void*, 3> libraries = {vector_math::OpenSleef(), dlopen("libm.so.6", RTLD_LAZY),
                                                 dlopen("libgcc_s.so.1", RTLD_LAZY)};
  for (void* library : libraries) {
    if (library == nullptr) continue;
    if (void* address = dlsym(library, name.c_str())) return address;
  }
  return nullptr;
}

}  // namespace suture
