#include "frontend/ops/torch/recorded_call.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/torch/requests.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/saved_tensor_hooks.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture::torch {
namespace {

constexpr int64_t kTypicalSize = 256;

PyObject* KindOfTensor(PyObject* const* a, size_t) {
  return AtPythonBoundary([&] {
    // Only a plain tensor is wholly described by its signature.
    static auto& known = *new absl::flat_hash_map<TensorSignature, PyObject*>;
    const std::optional<TensorSignature> signature = SignatureOf(a[0]);
    if (const auto found = signature ? known.find(*signature) : known.end(); found != known.end())
      return Py_NewRef(found->second);
    Ref kind = Ref::Checked(PyObject_CallOneArg(TorchSupport("recording.operands.kind_of"), a[0]));
    if (signature) known[*signature] = Py_NewRef(kind.get());
    return kind.release();
  });
}

Handle& AdoptHandle(Trace& trace, Object* tensor) {
  PyObject* kind = Fix(trace, trace.reads.Read(KindOfTensor, {tensor}, "the kind of $0"));
  PyObject* traits = PyDict_GetItem(TorchSupport("recording.operands.TRAITS"), kind);
  if (traits == nullptr) BreakGraph(BreakKind::kTensorKind, NameOf(trace, tensor), ToUtf8(kind));
  ArrayPattern pattern = trace.recorder().GuardArray(tensor->reg, tensor->hint.get(), /*is_handle=*/true);
  return tensor->payload.emplace<Handle>(Handle{.reg = tensor->reg,
                                                .traits = Ref::Borrow(traits),
                                                .shape = std::move(pattern.shape),
                                                .strides = std::move(pattern.address.strides)});
}

// A backend compiles a float best as a constant, so it is one until it changes, as an int is.
void FixUnlessChanging(Trace& trace, Object* number) {
  if (number->is_new || number->is_fixed) return;
  const auto bits = std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(number->hint.get()));
  if (!trace.recorder().profile().Changes(NameOf(trace, number), bits, /*is_integer=*/false)) Fix(trace, number);
}

}  // namespace

Handle* AsHandle(Trace& trace, Object* object) {
  if (auto* known = object->As<Handle>()) return known->traits ? known : nullptr;
  if (!IsTensorType(TypeOf(trace, object)) || object->is_new) return nullptr;
  if (!IsPlainTensorType(object->type) && !IsFakeTensorType(object->type)) BreakAtSubclass(trace, object);
  return &AdoptHandle(trace, object);
}

void UseHandles(Trace& trace, const std::string& what) {
  if (trace.exits.stands_alone()) BreakGraph(BreakKind::kArrayOperation, what + " with a custom backend");
  trace.handles.Use();
}

bool IsDeviceCall(PyObject* callee) {
  return TensorType() != nullptr &&
         PyDict_Contains(TorchSupport("recording.devices.CALLS"), Ref::Checked(PyLong_FromVoidPtr(callee)).get()) == 1;
}

RecordedCall::RecordedCall(Trace& trace) : ProbeCall(trace, &StateOf(trace).recorded_symbols) {}

Object* RecordedCall::Record(PyObject* callee, const Arguments& arguments) {
  takes_any_object_ = IsDeviceCall(callee);
  const Ref result = CallOnProbes(TorchSupport("recording.recorder.record"), callee, arguments, RecorderOf(trace));
  ++trace.budget.tensor_calls;
  return ToObject(result.get());
}

Ref RecordedCall::OperandFor(Object* object, const Handle& handle) {
  Ref operand = Ref::Checked(PyObject_CallFunction(
      TorchSupport("recording.operands.Operand"), "iOOOOO", handle.reg, handle.traits ? handle.traits.get() : Py_None,
      SizesToPython(handle.shape).get(), SizesToPython(handle.strides).get(),
      handle.memory ? handle.memory.get() : Py_None, object->is_new ? Py_None : object->hint.get()));
  objects_[operand.get()] = object;
  return operands_[object] = std::move(operand);
}

Ref RecordedCall::ObjectToPython(Object* object) {
  if (const auto known = operands_.find(object); known != operands_.end()) return known->second;
  PyTypeObject* type = TypeOf(trace, object);
  if (type == &PyArray_Type && !takes_any_object_)
    BreakGraph(BreakKind::kArrayOperation, "an operator on an ndarray in a region that leaves tensors to PyTorch");
  if (AsHandle(trace, object) != nullptr || object->As<Handle>() != nullptr) {
    Handle& handle = *object->As<Handle>();
    Ref operand = OperandFor(object, handle);
    handle.memory = GetAttribute(operand.get(), "memory");
    return operand;
  }
  if (PyType_IsSubtype(type, &PyFloat_Type) != 0 && IsPureType(type) && trace.handles.plan().is_for_fx)
    FixUnlessChanging(trace, object);
  const bool is_passed =
      AsObject(type) == Import("torch.Generator") || (takes_any_object_ && !trace.folder.IsPure(object));
  return is_passed && !object->is_new ? OperandFor(object, {.reg = trace.reads.RegisterOf(object)}) : Ref();
}

Object* RecordedCall::FindObject(PyObject* value) {
  const auto found = objects_.find(value);
  return found != objects_.end() ? found->second : nullptr;
}

Ref RecordedCall::Caller() {
  const auto is_shown = [](const TracedFrame& frame) { return !frame.code->is_hidden; };
  const auto frame = std::ranges::find_if(trace.frames.rbegin(), trace.frames.rend(), is_shown);
  if (frame == trace.frames.rend()) return Ref::Borrow(Py_None);
  return Ref::Checked(Py_BuildValue("OiO", frame->code->object.get(), frame->instruction().span.line,
                                    PyFunction_GetGlobals(ScopeOf(frame->function)->hint.get())));
}

std::string RecordedCall::TextOf(PyObject* value) {
  const auto pass = [&](std::string name, Value number) {
    if (std::ranges::count(number_names_, name) == 0) {
      number_names_.push_back(name);
      numbers_.push_back(number);
    }
    return name;
  };
  const Symbol symbol = SymbolOf(value).value_or(nullptr);
  if (const auto* size = std::get_if<SymInt>(&symbol)) {
    const SymInt simple = trace.shapes().Simplify(*size);
    simple.ForEachSymbol([&](int id) {
      if (const SymInt own = SymInt::Symbol(id); trace.shapes().IsBacked(own)) {
        backed_symbols_.push_back(id);
      } else {
        pass(own.ToString(), trace.values.SizeValue(own));
      }
    });
    return simple.ToString();
  }
  if (const auto* truth = std::get_if<SymBool>(&symbol)) return Decide(trace.shapes(), *truth) ? "True" : "False";
  const Value number = trace.values.NumberValue(std::get<Object*>(symbol));
  return pass(absl::StrCat("x", number.id()), number);
}

// An error that is not repeated must keep the writes to objects before it. A signal's handler may raise one just after
// an effect, and a saved-tensor hook does in order to stop a recomputation.
bool RecordedCall::MustBePrecise(bool is_effect_in_order) {
  if (!(is_effect_in_order || modes.records_gradients) || !ChangesObjects(trace)) return false;
  const Native has_hooks = [](PyObject* const*, size_t) {
    return AtPythonBoundary([] { return PyBool_FromLong(HasSavedTensorHooks()); });
  };
  if (!is_effect_in_order &&
      !trace.folder.IsTrue(trace.reads.Read(has_hooks, {}, "whether saved-tensor hooks are active")))
    return false;
  const size_t digest = DigestOfWrites(trace);
  return std::exchange(StateOf(trace).digest_at_latest_operator, digest) != digest;
}

Ref RecordedCall::AddOperator(const std::string& name, HandleCall call, PyObject* number_kinds,
                              Handles::Conduct conduct) {
  call.symbols = std::exchange(backed_symbols_, {});
  call.number_names = std::exchange(number_names_, {});
  conduct.is_precise = MustBePrecise(conduct.has_effect && call.group == HandleCall::kInOrder);
  std::vector<DType> dtypes;
  for (PyObject* kind : ItemsOf(number_kinds)) dtypes.push_back(DTypeOfTorch(kind).value_or(DType::kI64));
  const std::vector<Value> values =
      trace.handles.AddOperator(name, std::move(call), std::exchange(numbers_, {}), dtypes, conduct);
  std::vector<Ref> numbers;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_size = ItemsOf(number_kinds)[i] == Py_None;
    numbers.push_back(
        is_size ? ToPython(Symbol(trace.values.BindSize(values[i], {0, kLargestSymbol}, kTypicalSize, "count")))
                : NumberOf(*this, values[i]));
  }
  return ListOf(numbers);
}

Ref RecordedCall::NewHandle(PyTypeObject* type, Handle handle) {
  for (SymInt& extent : handle.shape) extent = trace.shapes().SpecializeZeroOrOne(extent);
  Object* object = trace.handles.New(type, std::move(handle));
  return OperandFor(object, *object->As<Handle>());
}

}  // namespace suture::torch
