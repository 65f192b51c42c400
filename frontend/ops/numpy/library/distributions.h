// Lists the distributions that have subroutines, with the parameters for which NumPy neither raises nor warns.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph/dtype.h"
#include "ir/graph/subroutine.h"

namespace suture::numpy {

// A subroutine refuses to draw more numbers than this at once.
inline constexpr int64_t kMostDraws = 512;

struct Domain {
  double lowest;
  double highest;
  std::array<double, 3> samples;  // Between them, they take the usual paths of a sampler.
  DType dtype = DType::kF64;
};

struct DrawParameter {
  const char* name;
  Domain domain;
  std::optional<double> otherwise;
};

// A sampler is a C function that takes a stream and the parameters, and returns one number. That stream is the `state`
// of each subroutine here.
struct Sampler {
  void* function = nullptr;
  bool takes_legacy_stream = false;  // Otherwise it takes a `bitgen_t`.
};

struct DrawForm {
  std::string_view method;
  Subroutine::Function draw;  // Its data is a BoundForm, and its operands are the parameters and the result.
  DType result;
  std::vector<DrawParameter> parameters;
  Sampler of_generator;
  Sampler of_random_state;
  bool must_ascend = false;  // Each parameter is less than the next.
};

struct BoundForm {
  const DrawForm* form;
  void* sampler;
};

// Returns no forms if NumPy does not export its samplers.
std::vector<DrawForm> DrawForms();

// These are like DrawForm::draw, for the form of `integers` or `randint`. The operands are an array of items, or else
// their number, then any weights, and the result.
Subroutine::Function ChoiceOf(std::optional<DType> items, bool has_weights);
// The operands are an array of items, or else their number, and the result. With `is_in_place` there is only the
// result.
Subroutine::Function ShuffleOf(std::optional<DType> items, bool is_in_place);

}  // namespace suture::numpy
