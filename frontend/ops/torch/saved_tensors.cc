#include "frontend/ops/torch/saved_tensors.h"

#include <utility>

#include "absl/strings/str_split.h"

namespace suture::torch {
namespace {

constexpr std::pair<SavedTensors, const char*> kRows[] = {
    {{.operands = true},
     "abs acos acosh asin asinh atan atan2 atanh clamp clamp_max clamp_min copysign cos cosh elu erf gelu "
     "hardsigmoid hardswish leaky_relu log log10 log1p log2 logaddexp max_pool1d max_pool2d max_pool3d maximum minimum "
     "mish moments native_layer_norm pow silu sin sinh softplus"},
    {{.operands = true, .result = true}, "amax amin attend hypot max.default min.default prod"},
    {{.result = true},
     "_log_softmax _safe_softmax _softmax exp exp2 expm1 reciprocal relu rsqrt sigmoid sqrt tan tanh"},
    {{.factors = true}, "bmm.default div mm.default mul"},
    {{.all_but_vectors = true}, "convolution"},
    {{.indices = true}, "index where.self"},
};

constexpr const char* kSavingNothing =
    "_to_copy add cat ceil clone cumsum derive flip floor frac hold in_order_of in_suggested_format mean neg reshape "
    "round rsub sign sub sum trunc";

bool IsAmong(std::string_view rule, const char* rules) {
  for (const auto each : absl::StrSplit(rules, ' ')) {
    if (std::string_view(each.data(), each.size()) == rule) return true;
  }
  return false;
}

}  // namespace

SavedTensors SavedBy(std::string_view rule) {
  for (const auto& [saved, rules] : kRows) {
    if (IsAmong(rule, rules)) return saved;
  }
  return {};
}

bool SavesAnything(std::string_view rule) { return !IsAmong(rule, kSavingNothing); }

}  // namespace suture::torch
