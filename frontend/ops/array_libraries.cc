// Lists the array libraries that suture compiles.
#include "frontend/ops/numba/numba.h"
#include "frontend/ops/numpy/numpy.h"
#include "frontend/ops/numpy/numpy_library.h"
#include "frontend/ops/other_libraries/other_libraries.h"
#include "frontend/ops/text.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/tracer/state/array_library.h"

namespace suture {

ArrayLibraries MakeArrayLibraries(Trace& trace) {
  ArrayLibraries libraries;
  libraries.push_back(std::make_unique<numpy::NumpyLibrary>(trace));
  libraries.push_back(std::make_unique<torch::TorchLibrary>(trace));
  return libraries;
}

absl::Span<const LibraryModels> AllLibraryModels() {
  // A submodule's row depends on that of its package. If a row with no explanation fails to load, the calls that it
  // would have modelled are ordinary breaks.
  static constexpr LibraryModels kModels[] = {
      {nullptr, numpy::AddModels},
      {nullptr, AddTextModels},
      {nullptr, numpy::AddMathCalls},
      {"scipy.linalg", numpy::AddScipyLinalg},
      {"scipy.special", numpy::AddScipySpecial},
      {"numba", numba::AddModels},
      {"torch", torch::AddModels, "Work on tensors", torch::ExplainFailureToLoad},
      {"torch._dynamo", torch::AddDynamoModels, "Each marker of `torch.compile`", torch::ExplainFailureToLoad},
  };
  return kModels;
}

}  // namespace suture
