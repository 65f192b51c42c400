// Implements the tracer's ArrayLibrary interface for PyTorch, and holds what a trace knows of PyTorch's own state.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/ops/torch/probe_call.h"
#include "frontend/tracer/state/array_library.h"

namespace suture::torch {

// `autocast.h` explains this cache.
struct AutocastCache {
  struct Cast {
    Object* weight;
    Object* casting;
    bool is_conditional = false;  // It was made in a native loop or branch, which a run may skip.
    bool is_dropped = false;      // One path has cleared the cache, but a waiting one may still be in the block.
  };
  std::vector<Cast> own;
  absl::flat_hash_set<const Storage*> fetched;
  absl::flat_hash_set<const Object*> fetched_weights;
  bool is_cleared = false;
  bool has_conditional_entry = false;  // The region would cache a cast that eager may not make.
};

// A Save is a call of PyTorch in which autograd would have saved a tensor.
struct Save {
  int64_t step;
  size_t digest;  // It hashes the effects that the trace had when the call returned.
  int64_t count;  // This counts such calls so far, including this one.
};

class TorchLibrary final : public ArrayLibrary {
 public:
  explicit TorchLibrary(Trace& trace);

  PyTypeObject* TypeFor(const ArrayValue& value) const override;
  bool IsPlainData(PyTypeObject* type) const override;
  bool IsHashedByIdentity(Object* key) override;
  bool MayBeFollowedWeakly(PyTypeObject* type) const override;
  Object* GetData(PyObject* descriptor, Object* instance, std::string_view name) override;
  Object* CallUnlisted(Object* callee, const Arguments& arguments) override;
  bool ModelsUnlisted(PyObject* function) const override;
  void NoteRead(Object* handle) override;
  void LoadLazyAttribute(PyObject* owner, PyObject* name) override;
  std::optional<std::string> NameOfOperation(PyObject* callee) const override;
  const GradientFacts* FindGradientFacts(const Storage& storage) const override;
  PyObject* MakerFor(ArrayKind kind) override;
  PyObject* HelperFor(ExitHelper job) const override;
  PyObject* DTypeObject(DType dtype) const override;
  Objects CallAtExit() override;
  bool IsObserved() const override;
  bool NeedsProtectedTrace() const override;
  std::optional<int64_t> FindEarlierEnd() override;
  void FinishExit(TracedRegion& region) override;
  void FinishGraph(absl::Span<const ViewRoute> routes, TracedRegion& region) override;
  std::any SaveState() const override { return autocast_cache; }
  void RestoreState(const std::any& state) override { autocast_cache = std::any_cast<const AutocastCache&>(state); }

  absl::flat_hash_map<const Storage*, GradientFacts> gradient_facts;
  AutocastCache autocast_cache;
  std::optional<Save> last_save;
  bool saves_under_handler = false;  // Autograd would have saved a tensor inside a `try` or a `with`.
  bool records_history = false;      // Autograd would have made a node for a computed tensor.
  Objects modes_set;
  ProbeCall::SymbolTable recorded_symbols;
  Ref recorder;                          // See RecorderOf.
  size_t digest_at_latest_operator = 0;  // This is DigestOfWrites, if saved-tensor hooks are active.
};

TorchLibrary& StateOf(const Trace& trace);

// Returns the trace's `Recorder` of `_torch/recording/recorder.py`.
PyObject* RecorderOf(Trace& trace);

// Returns null unless the object is a tensor, in a trace that uses no handles. One that can only be a handle starts the
// trace again, and one that cannot be compiled breaks.
ArrayValue* AsTensor(Trace& trace, Object* object);
[[noreturn]] void BreakAtSubclass(Trace& trace, Object* tensor);

}  // namespace suture::torch
