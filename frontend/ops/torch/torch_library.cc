#include "frontend/ops/torch/torch_library.h"

#include <stdexcept>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/torch/autocast.h"
#include "frontend/ops/torch/differentiate.h"
#include "frontend/ops/torch/observers.h"
#include "frontend/ops/torch/recomputation.h"
#include "frontend/ops/torch/recorded_call.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/tracer.h"

namespace suture::torch {
namespace {

PyObject* WhyNotTensor(PyObject* const* a, size_t) {
  if (ReadTensor(a[0])) return Py_NewRef(Py_None);
  return AtPythonBoundary([&] { return PyObject_CallOneArg(TorchSupport("exits.why_left_alone"), a[0]); });
}

}  // namespace

// A program may register a device of its own at any time.
TorchLibrary::TorchLibrary(Trace& trace) : ArrayLibrary(trace) {
  if (TensorType() != nullptr) Ref::Checked(PyObject_CallNoArgs(TorchSupport("recording.devices.find_calls")));
}

PyTypeObject* TorchLibrary::TypeFor(const ArrayValue& value) const {
  return value.is_tensor() ? TensorType() : nullptr;
}

bool TorchLibrary::IsPlainData(PyTypeObject* type) const { return IsPlainTensorType(type) || IsFakeTensorType(type); }

// A plain tensor's hash is its id, so a dict never calls its `__eq__`.
bool TorchLibrary::IsHashedByIdentity(Object* key) {
  RequireKnownIdentity(key);
  return IsPlainData(TypeOf(trace_, key)) &&
         Fix(trace_, LookupOnType(trace_, key, "__hash__")) == Import("torch.Tensor.__hash__");
}

// Recurrent modules watch their weights through weak references.
bool TorchLibrary::MayBeFollowedWeakly(PyTypeObject* type) const { return IsTensorType(type); }

Object* TorchLibrary::GetData(PyObject* descriptor, Object* instance, std::string_view name) {
  const bool is_own = IsTensorType(PyDescr_TYPE(descriptor)) && Py_IS_TYPE(descriptor, &PyGetSetDescr_Type);
  return is_own ? Attribute(trace_, instance, name) : nullptr;
}

Object* TorchLibrary::CallUnlisted(Object* callee, const Arguments& arguments) {
  if (!IsDeviceCall(callee->hint.get())) return nullptr;
  UseHandles(trace_, absl::StrCat("`", Describe(callee->hint.get()), "`"));
  return RecordedCall(trace_).Record(callee->hint.get(), arguments);
}

bool TorchLibrary::ModelsUnlisted(PyObject* function) const { return IsDeviceCall(function); }

void TorchLibrary::NoteRead(Object* handle) {
  RecordedCall(trace_).Record(TorchSupport("recording.recorder.read_elsewhere"), {{handle}});
}

void TorchLibrary::LoadLazyAttribute(PyObject* owner, PyObject* name) { LoadOperator(owner, name); }

std::optional<std::string> TorchLibrary::NameOfOperation(PyObject* callee) const {
  const std::string name = Describe(callee);
  return absl::StartsWith(name, "TensorBase.") ? std::optional(name) : std::nullopt;
}

const GradientFacts* TorchLibrary::FindGradientFacts(const Storage& storage) const {
  const auto found = gradient_facts.find(&storage);
  return found != gradient_facts.end() ? &found->second : nullptr;
}

PyObject* TorchLibrary::MakerFor(ArrayKind kind) {
  return kind != ArrayKind::kNdarray ? torch::MakerFor(trace_, kind) : nullptr;
}

PyObject* TorchLibrary::HelperFor(ExitHelper job) const {
  // The names are in the order of the enumerators.
  static constexpr const char* kNames[] = {"count_writes", "from_ndarray",  "as_ndarray",       "from_numpy",
                                           "view",         "detached_view", "unversioned_view", "tracked_view"};
  return TorchSupport(absl::StrCat("exits.", kNames[static_cast<int>(job)]));
}

PyObject* TorchLibrary::DTypeObject(DType dtype) const { return TorchDType(dtype); }

Objects TorchLibrary::CallAtExit() { return CallToUpdateCache(trace_); }

bool TorchLibrary::IsObserved() const { return IsUnderDispatchMode(); }

// A cast that is cached too early hides a later write to its weight.
bool TorchLibrary::NeedsProtectedTrace() const { return autocast_cache.has_conditional_entry; }

std::optional<int64_t> TorchLibrary::FindEarlierEnd() { return FindEndForCheckpoint(trace_); }

void TorchLibrary::FinishExit(TracedRegion& region) {
  ReportToCheckpoint(trace_);
  region.saves_under_handler = saves_under_handler;
}

void TorchLibrary::FinishGraph(absl::Span<const ViewRoute> routes, TracedRegion& region) {
  Differentiate(trace_, routes, region);
}

TorchLibrary& StateOf(const Trace& trace) {
  for (const auto& library : trace.libraries) {
    if (auto* own = dynamic_cast<TorchLibrary*>(library.get())) return *own;
  }
  throw std::logic_error("PyTorch is not among the array libraries");
}

PyObject* RecorderOf(Trace& trace) {
  Ref& recorder = StateOf(trace).recorder;
  if (!recorder) {
    PyObject* is_for_fx = trace.handles.plan().is_for_fx ? Py_True : Py_False;
    recorder = Ref::Checked(PyObject_CallOneArg(TorchSupport("recording.recorder.Recorder"), is_for_fx));
  }
  return recorder.get();
}

void BreakAtSubclass(Trace& trace, Object* tensor) {
  BreakGraph(BreakKind::kTensorKind, NameOf(trace, tensor),
             absl::StrCat("its type is the subclass `", tensor->type->tp_name, "`"));
}

ArrayValue* AsTensor(Trace& trace, Object* object) {
  if (auto* known = object->As<ArrayValue>()) return known->is_tensor() ? known : nullptr;
  if (!IsTensorType(TypeOf(trace, object)) || object->is_new) return nullptr;
  if (!IsPlainTensorType(object->type) && !IsFakeTensorType(object->type)) BreakAtSubclass(trace, object);
  if (!ReadTensor(object->hint.get())) {
    const Ref is_elsewhere = Ref::Checked(PyObject_CallOneArg(TorchSupport("exits.is_elsewhere"), object->hint.get()));
    if (is_elsewhere.get() == Py_True && !trace.exits.stands_alone()) trace.handles.Use();
    BreakGraph(BreakKind::kTensorKind, NameOf(trace, object),
               ToUtf8(Fix(trace, trace.reads.Read(WhyNotTensor, {object}, "what keeps $0 out of graphs"))));
  }
  ArrayValue& tensor = trace.values.AdoptArray(object);
  tensor.sharing = Sharing::kHistory;
  return &tensor;
}

}  // namespace suture::torch
