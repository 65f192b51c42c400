#include "frontend/ops/torch/modes.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/interpreter/natives.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/python/containers.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/containers.h"

namespace suture::torch {
namespace {

using Args = PyObject* const*;

Object* Change(Trace& trace, const Arguments& arguments) {
  PyObject* mode = Fix(trace, arguments[0]);
  Object* value = trace.objects.Constant(Fix(trace, arguments[1]));
  trace.objects.Constant(mode)->payload =
      value == OnEntry(trace, mode) ? Cell() : Cell{.contents = value, .changed = true};
  if (Objects& set = StateOf(trace).modes_set; std::ranges::count(set, trace.objects.Constant(mode)) == 0)
    set.push_back(trace.objects.Constant(mode));
  return trace.objects.None();
}

// Tells quickly whether the long set of `torch.library`'s registrations has changed. Its counts are not enough, since a
// new entry may take the slot of one that was removed. So the slots that are vacant, or may become so, are compared
// too.
class RegistrationsStamp {
 public:
  RegistrationsStamp() = default;
  explicit RegistrationsStamp(const PySetObject& set) : counts_{set.used, set.fill, set.mask} {
    for (Py_ssize_t i = 0; i <= set.mask; ++i) {
      const setentry& slot = set.table[i];
      if (slot.key != nullptr && !IsPermanent(slot.key)) slots_.emplace_back(i, slot.hash);
    }
  }

  bool Matches(const PySetObject& set) const {
    return counts_ == std::array{set.used, set.fill, set.mask} &&
           std::ranges::all_of(slots_, [&](const auto& slot) { return set.table[slot.first].hash == slot.second; });
  }

 private:
  // PyTorch never removes these entries, and they are nearly all that there are.
  static bool IsPermanent(PyObject* key) {
    if (!PyUnicode_Check(key) || !PyUnicode_IS_ASCII(key)) return false;
    const std::string_view entry = PyUnicode_AsUTF8(key);
    return entry.starts_with("prims/") || (entry.starts_with("aten/") && entry.ends_with("/Meta"));
  }

  std::array<Py_ssize_t, 3> counts_{};
  std::vector<std::pair<Py_ssize_t, Py_hash_t>> slots_;
};

// Returns whether `torch.library` has replaced a kernel of PyTorch's own, or null with an error set.
PyObject* HasReplacedKernel(PyObject* registrations) {
  static auto& searched = *new RegistrationsStamp;
  static bool has_replaced = false;
  const auto& set = *reinterpret_cast<PySetObject*>(registrations);
  if (!searched.Matches(set)) {
    RegistrationsStamp stamp(set);  // The search may let another thread register a kernel.
    const Ref answer =
        Ref::Steal(AtPythonBoundary([] { return PyObject_CallNoArgs(TorchPrelude("modes.replaces_kernel")); }));
    if (!answer) return nullptr;
    has_replaced = answer.get() == Py_True;
    searched = std::move(stamp);
  }
  return has_replaced ? Py_True : Py_False;
}

// Returns the name of the first active observer, or None. The operands are `OBSERVERS` and `REGISTRATIONS` of
// `_prelude/tensors/modes.py`.
PyObject* ActiveObserver(Args a, size_t) {
  for (PyObject* row : absl::MakeSpan(PySequence_Fast_ITEMS(a[0]), PyTuple_GET_SIZE(a[0]))) {
    const Ref state = Ref::Steal(PyObject_CallNoArgs(PyTuple_GET_ITEM(row, 1)));
    if (!state) return nullptr;
    if (state.get() != PyTuple_GET_ITEM(row, 2)) return Py_NewRef(PyTuple_GET_ITEM(row, 0));
  }
  const PyObject* has_replaced = HasReplacedKernel(a[1]);
  if (has_replaced == nullptr) return nullptr;
  return has_replaced == Py_True ? PyUnicode_FromString("A kernel that replaces PyTorch's own") : Py_NewRef(Py_None);
}

// Where a true answer would change what PyTorch's own code does, that code gets the same answer as in eager.
Object* IsCompiling(Trace& trace, const Arguments& /*arguments*/) {
  const auto callers = ItemsOf(TorchPrelude("modes.TOLD_THEY_ARE_EAGER"));
  return std::ranges::count(callers, trace.frames.back().code->object.get()) != 0 ? trace.objects.Bool(false) : nullptr;
}

// Only a false answer is traced. Whatever overrides PyTorch's functions is left to PyTorch.
Object* HasOverride(Trace& trace, const Objects& arguments) {
  RequireUnobserved(trace);
  for (Object* argument : arguments) {
    if (IsPlainTensorType(TypeOf(trace, argument)) || IsFakeTensorType(argument->type) ||
        LookupOnType(trace, argument, "__torch_function__") == nullptr)
      continue;
    if (IsTensorType(argument->type)) BreakAtSubclass(trace, argument);
    CannotTrace(trace, "`__torch_function__`", argument);
  }
  return trace.objects.Bool(false);
}

}  // namespace

Object* OnEntry(Trace& trace, PyObject* mode) {
  Object* value = trace.reads.Read(NativeOf(Operation::kCall), {trace.objects.Constant(GetAttribute(mode, "get"))},
                                   ToUtf8(GetAttribute(mode, "name").get()));
  return trace.objects.Constant(Fix(trace, value));
}

Object* CurrentValue(Trace& trace, PyObject* mode) {
  const Cell* state = trace.objects.Constant(mode)->As<Cell>();
  return state != nullptr && state->changed ? state->contents : OnEntry(trace, mode);
}

void RequireUnobserved(Trace& trace) {
  PyObject* name = Fix(trace, trace.reads.Read(ActiveObserver,
                                               {trace.objects.Constant(TorchPrelude("modes.OBSERVERS")),
                                                trace.objects.Constant(TorchPrelude("modes.REGISTRATIONS"))},
                                               "PyTorch's active mode or transform"));
  if (name == Py_None) return;
  Object* ask = trace.objects.Constant(TorchPrelude("modes.choice_of_device"));
  if (trace.exits.stands_alone() ||
      Fix(trace, trace.reads.Read(NativeOf(Operation::kCall), {ask}, "the modes that choose devices")) == Py_None)
    BreakGraph(BreakKind::kTorchMode, ToUtf8(name));
  trace.handles.Use();
}

Modes CurrentModes(Trace& trace) {
  RequireUnobserved(trace);
  const auto current = [&](const char* name) {
    return CurrentValue(trace, TorchPrelude(std::string("modes.") + name))->hint.get();
  };
  const bool records_gradients = current("GRADIENTS") == Py_True && current("INFERENCE") != Py_True;
  if (records_gradients || OnEntry(trace, TorchPrelude("modes.GRADIENTS"))->hint.get() == Py_True)
    trace.arrays().ExpectGradients();
  return {.records_gradients = records_gradients,
          .array_kind = current("INFERENCE") == Py_True ? ArrayKind::kInferenceTensor : ArrayKind::kTensor,
          .default_dtype = DTypeOfTorch(current("DEFAULT_DTYPE")).value_or(DType::kF32),
          .autocast = current("CPU_AUTOCAST") == Py_True ? current("CPU_AUTOCAST_DTYPE") : Py_None};
}

bool RequiresGradient(Trace& trace, const ArrayValue& tensor) {
  const Storage& storage = *tensor.array.storage;
  if (tensor.sharing != Sharing::kHistory || !IsInexact(storage.dtype)) return false;
  if (!storage.is_outside()) return storage.is_tracked;
  const Native read = [](Args a, size_t) { return Py_TYPE(a[0])->tp_descr_get(a[0], a[1], nullptr); };
  Object* getter = trace.objects.Constant(Import("torch._C.TensorBase.requires_grad"));
  return Fix(trace, trace.reads.Read(read, {getter, trace.values.outside_arrays()[storage.outside_id]},
                                     "$1.requires_grad")) == Py_True;
}

PyObject* MakerFor(Trace& trace, ArrayKind kind) {
  const bool is_inference = kind == ArrayKind::kInferenceTensor;
  if (is_inference == trace.folder.IsTrue(OnEntry(trace, TorchPrelude("modes.INFERENCE"))))
    return Import("torch.empty_strided");
  return TorchSupport(is_inference ? "exits.inference_tensor" : "exits.normal_tensor");
}

void AddModeModels(ModelTable& table) {
  table.Add(TorchPrelude("modes.current"),
            WithArity(1, [](Trace& t, const Arguments& a) { return CurrentValue(t, Fix(t, a[0])); }));
  table.Add(TorchPrelude("modes.change"), WithArity(2, Change));
  table.Add("torch.compiler.is_compiling", WithArity(0, IsCompiling));
  for (const char* name : {"torch._C._has_torch_function_unary", "torch._C._has_torch_function_variadic"})
    table.Add(name, [](Trace& t, const Arguments& a) { return HasOverride(t, a.positional); });
  table.Add("torch._C._has_torch_function", WithArity(1, [](Trace& t, const Arguments& a) {
              return AsSequence(t, a[0]) != nullptr ? HasOverride(t, Objects(ItemsOf(t, a[0]))) : nullptr;
            }));
}

}  // namespace suture::torch
