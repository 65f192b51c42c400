#include "frontend/ops/torch/torch_library.h"

#include <stdexcept>

#include "frontend/ops/torch/autocast.h"
#include "frontend/ops/torch/observers.h"
#include "frontend/ops/torch/recomputation.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/tracer.h"

namespace suture::torch {

Object* TorchLibrary::GetData(PyObject* descriptor, Object* instance, std::string_view name) {
  const bool is_own = IsTensorType(PyDescr_TYPE(descriptor)) && Py_IS_TYPE(descriptor, &PyGetSetDescr_Type);
  return is_own ? Attribute(trace_, instance, name) : nullptr;
}

void TorchLibrary::LoadLazyAttribute(PyObject* owner, PyObject* name) { LoadOperator(owner, name); }

const GradientFacts* TorchLibrary::FindGradientFacts(const Storage& storage) const {
  const auto found = gradient_facts.find(&storage);
  return found != gradient_facts.end() ? &found->second : nullptr;
}

PyObject* TorchLibrary::MakerFor(Holder holder) {
  return holder != Holder::kNumpy ? torch::MakerFor(trace_, holder) : nullptr;
}

Objects TorchLibrary::CallAtExit() { return CallToUpdateCache(trace_); }

bool TorchLibrary::IsObserved() const { return IsUnderDispatchMode(); }

// A cast that is cached too early hides a later write to its weight.
bool TorchLibrary::NeedsProtectedTrace() const { return autocast_cache.has_conditional_entry; }

std::optional<int64_t> TorchLibrary::FindEarlierEnd() { return FindEndForCheckpoint(trace_); }

void TorchLibrary::FinishRegion(TracedRegion& region) {
  ReportToCheckpoint(trace_);
  region.saves_under_handler = saves_under_handler;
}

TorchLibrary& StateOf(const Trace& trace) {
  for (const auto& library : trace.libraries) {
    if (auto* own = dynamic_cast<TorchLibrary*>(library.get())) return *own;
  }
  throw std::logic_error("PyTorch is not among the array libraries");
}

}  // namespace suture::torch
