#include "frontend/ops/torch/torch.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/interpreter/natives.h"
#include "frontend/ops/torch/autocast.h"
#include "frontend/ops/torch/branches.h"
#include "frontend/ops/torch/probe_call.h"
#include "frontend/ops/torch/recorded_call.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/state/containers.h"

namespace suture::torch {
namespace {

bool is_loaded = false;

absl::Span<PyObject* const> Listed(std::string_view name) {
  PyObject* list = TorchPrelude("registry." + std::string(name));
  return absl::MakeSpan(PySequence_Fast_ITEMS(list), Py_SIZE(list));
}

// No one region has both an ndarray's data and a handle on it, so the interpreter makes this call between two.
void StopAtConversion(Trace& trace, PyObject* callee, const Arguments& arguments) {
  static const auto kConversions = Listed("CONVERSIONS");
  if (std::ranges::count(kConversions, callee) != 0 && arguments.size() > 0 &&
      TypeOf(trace, arguments[0]) == &PyArray_Type)
    StopSilently();
}

Object* CallPyTorch(Trace& trace, PyObject* callee, const Arguments& arguments) {
  if (!trace.handles.are_used()) return ProbeCall(trace).Run(callee, arguments);
  StopAtConversion(trace, callee, arguments);
  return RecordedCall(trace).Record(callee, arguments);
}

// Adds the model of a function of one argument, which serves unless tensors are handles.
void AddUnary(ModelTable& table, const char* path, const Model& model) {
  table.Add(path, WithArity(1, [callee = Import(path), model](Trace& trace, const Arguments& arguments) {
              return trace.handles.are_used() ? CallPyTorch(trace, callee, arguments) : model(trace, arguments);
            }));
}

Object* CallOperator(Trace& trace, const Arguments& arguments) {
  return arguments.size() > 0 ? CallPyTorch(trace, Fix(trace, arguments[0]), arguments.WithoutFirst()) : nullptr;
}

Object* NewSize(Trace& trace, const Arguments& arguments) {
  if (arguments.size() > 1 || !arguments.keywords.empty()) return nullptr;
  if (arguments.size() == 1 && AsSequence(trace, arguments[0]) == nullptr) return nullptr;
  const Objects items = arguments.size() == 1 ? ItemsOf(trace, arguments[0]) : Objects();
  const bool are_ints = std::ranges::all_of(items, [&](Object* item) { return TypeOf(trace, item) == &PyLong_Type; });
  return are_ints ? NewTuple(trace, AsType(Import("torch.Size")), items) : nullptr;
}

Object* FromNumpy(Trace& trace, const Arguments& arguments) {
  RequireUnobserved(trace);
  const std::optional<Tensor> tensor = TensorOnNdarray(trace, arguments[0]);
  return tensor ? trace.values.NewArray(*tensor) : nullptr;
}

Array Detached(Array array) {
  array.is_detached = true;
  return array;
}

Object* ToNumpy(Trace& trace, const Arguments& arguments) {
  const Modes modes = CurrentModes(trace);
  const ArrayValue* tensor = AsTensor(trace, arguments[0]);
  if (tensor->array.dtype() == DType::kBF16 || (modes.records_gradients && RequiresGradient(trace, *tensor)))
    StopAtError("`Tensor.numpy`");
  Storage& storage = *tensor->array.storage;
  storage.is_frozen |= storage.is_tracked && !storage.is_outside();
  return trace.values.NewArray({.array = Detached(tensor->array), .is_view = true});
}

// Lets the guards call a method that only a real tensor can answer. Returns null for a tensor that the region makes.
Object* AskRealTensor(Trace& trace, PyObject* method, const Arguments& arguments) {
  RequireUnobserved(trace);
  if (arguments[0]->is_new || !StateOf(trace).IsPlainData(TypeOf(trace, arguments[0])) || !arguments.keywords.empty())
    return nullptr;
  Objects operands = {trace.objects.Constant(method), arguments[0]};
  for (Object* argument : arguments.WithoutFirst().positional) {
    if (operands.emplace_back(trace.folder.Realize(argument)) == nullptr) return nullptr;
  }
  return trace.reads.Read(NativeOf(Operation::kCall), operands, Info(Operation::kCall).text);
}

Object* Stride(Trace& trace, const Arguments& arguments) {
  PyObject* method = Import("torch._C.TensorBase.stride");
  Object* real = AskRealTensor(trace, method, arguments);
  return real != nullptr ? real : CallPyTorch(trace, method, arguments);
}

}  // namespace

void AddModels(ModelTable& table) {
  Ref::Checked(PyObject_CallNoArgs(Import("suture._torch.version.require_supported")));
  Ref::Checked(PyImport_ImportModule("suture._torch.everything"));
  for (PyObject* callee : Listed("OPERATIONS"))
    table.Add(callee, [callee](Trace& t, const Arguments& a) { return CallPyTorch(t, callee, a); });
  for (PyObject* callee : Listed("OPERATOR_CALLS")) table.Add(callee, CallOperator);
  for (PyObject* method : Listed("QUESTIONS"))
    table.Add(method, [method](Trace& t, const Arguments& a) { return AskRealTensor(t, method, a); });
  table.Add("torch._C.TensorBase.stride", Stride);
  table.Add("torch.Size", NewSize);
  AddUnary(table, "torch.from_numpy", FromNumpy);
  AddUnary(table, "torch._C.TensorBase.numpy", ToNumpy);
  AddUnary(table, "torch._C.TensorBase.is_inference", [](Trace& t, const Arguments& a) {
    return t.objects.Bool(ArrayKindOf(*AsTensor(t, a[0])->array.storage) == ArrayKind::kInferenceTensor);
  });
  table.Add(TorchPrelude("routines.leave_to_autograd"), WithArity(1, [](Trace& t, const Arguments& a) -> Object* {
              BreakGraph(BreakKind::kGradient, ToUtf8(Fix(t, a[0])));
            }));
  AddBranchModels(table);
  AddModeModels(table);
  AddAutocastModels(table);
  ImportTorchApi();  // This comes last, so that nothing counts as a tensor if any step fails.
  is_loaded = true;
}

void AddDynamoModels(ModelTable& /*table*/) { Ref::Checked(PyImport_ImportModule("suture._prelude.tensors.dynamo")); }

std::string ExplainFailureToLoad(const Ref& exception) {
  return ToUtf8(Ref::Checked(PyObject_CallOneArg(Import("suture._torch.version.explain"), exception.get())).get());
}

Object* Attribute(Trace& trace, Object* tensor, std::string_view name) {
  RequireUnobserved(trace);
  const ArrayValue* value = trace.handles.are_used() ? nullptr : AsTensor(trace, tensor);
  const auto record = [&](const char* getter) {
    return CallPyTorch(trace, PyDict_GetItem(TorchPrelude("registry.RECORDED_GETTERS"), Intern(getter)), {{tensor}});
  };
  const auto needs_gradient = [&] {
    return value != nullptr ? RequiresGradient(trace, *value) : trace.folder.IsTrue(record("requires_grad"));
  };
  if (name == "requires_grad") return trace.objects.Bool(needs_gradient());
  if (name == "data" && value == nullptr) return record("data");
  if (name == "data")
    return trace.values.NewArray({.array = Detached(value->array), .is_view = true, .sharing = Sharing::kNothing});
  const bool is_of_autograd = name == "grad" || name == "grad_fn" || name == "is_leaf" || name == "retains_grad";
  if (is_of_autograd && !needs_gradient() && (name != "grad" || tensor->is_new))
    return name.starts_with("grad") ? trace.objects.None() : trace.objects.Bool(name == "is_leaf");
  if (is_of_autograd && !tensor->is_new && (name != "grad" || trace.folder.IsTrue(Field(trace, tensor, "is_leaf"))))
    return Field(trace, tensor, name);
  if (tensor->is_new && (name == "is_leaf" || name == "retains_grad")) {
    if (value == nullptr) return record(std::string(name).c_str());
    if (!value->array.is_detached) return trace.objects.Bool(false);
  }
  if (is_of_autograd || name == "_backward_hooks")
    BreakGraph(BreakKind::kGradient, absl::StrCat("a use of `.", std::string(name), "`"));
  PyObject* getter = PyDict_GetItem(TorchPrelude("registry.GETTERS"), Intern(name));
  if (getter == nullptr) BreakGraph(BreakKind::kArrayOperation, absl::StrCat("`.", std::string(name), "` of a tensor"));
  return CallPyTorch(trace, getter, {{tensor}});
}

void LoadOperator(PyObject* owner, PyObject* name) {
  if (!is_loaded || owner == nullptr) return;
  static const auto kNamespaces = Listed("NAMESPACES");
  if (std::ranges::count(kNamespaces, AsObject(Py_TYPE(owner))) == 0 || Ref::Steal(PyObject_GetAttr(owner, name)))
    return;
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
  PyErr_Clear();
}

}  // namespace suture::torch
