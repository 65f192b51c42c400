#include "frontend/ops/torch/probe_call.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/torch/recomputation.h"
#include "frontend/ops/torch/torch.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/ops/warning_watch.h"
#include "frontend/python/deferred_signals.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/numbers.h"
#include "ir/symbolic/decide.h"

namespace suture::torch {
namespace {

constexpr size_t kDeepestNesting = 32;

thread_local ProbeCall* current_call = nullptr;

size_t HandleOf(PyObject* object) { return PyLong_AsSize_t(GetAttribute(object, "handle").get()); }

std::string NameOf(PyObject* callee) {
  return ToUtf8(Ref::Checked(PyObject_CallOneArg(TorchSupport("probes.name_of"), callee)).get());
}

}  // namespace

Object* NewTuple(Trace& trace, PyTypeObject* type, Objects items) {
  Object* tuple = trace.objects.New(type, Sequence{items});
  tuple->cls = trace.objects.Constant(AsObject(type));
  tuple->allocator = Recipe{tuple->cls, {trace.objects.Tuple(std::move(items))}};
  return tuple;
}

std::optional<Tensor> TensorOnNdarray(Trace& trace, Object* object) {
  const ArrayValue* array = trace.values.AsArray(object);
  const auto is_forward = [&](const SymInt& stride) { return trace.shapes().Decide(stride >= 0); };
  if (array == nullptr || array->is_scalar || !array->writeable || array->array.viewed_as ||
      !std::ranges::all_of(array->array.strides(), is_forward))
    return std::nullopt;
  return Tensor{.array = array->array, .is_view = true, .sharing = Sharing::kNothing};
}

void ProbeCall::Serve(absl::FunctionRef<void(ProbeCall&)> request) {
  ProbeCall* call = current_call;
  if (call == nullptr) {
    PyErr_SetString(PyExc_RuntimeError, "a tensor or size that suture made for tracing has outlived its call");
    throw PythonError();
  }
  try {
    call->tracking.BeginOperator();
    if (!call->interruption_) return request(*call);
  } catch (const PythonError&) {
    throw;
  } catch (const std::overflow_error&) {
    // The dispatcher then tries again with plain sizes.
    PyErr_SetString(PyExc_RuntimeError, "a symbolic size is too long an expression");
    throw PythonError();
  } catch (...) {
    call->interruption_ = std::current_exception();
  }
  PyErr_SetNone(TorchSupport("probes.Interruption"));
  throw PythonError();
}

Ref ProbeCall::CallOnProbes(PyObject* runner, PyObject* callee, const Arguments& arguments, PyObject* context) {
  const DeferredSignals deferred;  // Signals also wait while the tracer evaluates steps on PyTorch's behalf.
  ProbeCall* const outer = std::exchange(current_call, this);
  const absl::Cleanup leave = [outer] { current_call = outer; };
  const Ref positional = ToPython(trace.objects.List(arguments.positional));
  const Ref keywords = Ref::Checked(PyDict_New());
  for (const auto& [name, value] : arguments.keywords) {
    if (PyDict_SetItem(keywords.get(), name->hint.get(), ToPython(value).get()) < 0) throw PythonError();
  }
  operand_count_ = probes_.size();
  first_storage_ = trace.arrays().storage_count();
  const WarningWatch watch;
  Ref result =
      Ref::Steal(PyObject_CallFunctionObjArgs(runner, callee, positional.get(), keywords.get(), context, nullptr));
  const Ref error = result ? Ref() : TakeException();
  if (interruption_) std::rethrow_exception(interruption_);
  if (error && PyErr_GivenExceptionMatches(error.get(), PyExc_Exception) == 0) {
    RestoreException(error);
    throw PythonError();
  }
  if (error && Py_IS_TYPE(error.get(), AsType(TorchSupport("probes.UnsupportedError"))))
    BreakGraph(BreakKind::kArrayOperation,
               absl::StrCat(NameOf(callee), ToUtf8(Ref::Checked(PyObject_Str(error.get())).get())));
  if (error) StopAtError(NameOf(callee));
  if (watch.has_seen_warning())
    BreakGraph(BreakKind::kArrayOperation, NameOf(callee) + " with arguments of which PyTorch warns");
  return result;
}

Object* ProbeCall::Run(PyObject* callee, const Arguments& arguments) {
  const NodeId first_node = trace.builder().graph().size();
  const Ref result = CallOnProbes(TorchSupport("dispatch.run"), callee, arguments, modes.autocast);
  // Below autograd nothing is recorded, whatever the mode says. Asking is slow, so only a call that records does it.
  if (!tracking.used().empty() && trace.folder.IsTrue(CurrentValue(trace, TorchPrelude("modes.BELOW_AUTOGRAD"))))
    BreakGraph(BreakKind::kTorchMode, "A guard that excludes autograd's dispatch keys");
  ++trace.budget.tensor_calls;
  Object* object = ToObject(result.get());
  for (const Storage* storage : written_) ++StateOf(trace).gradient_facts[storage].counted_writes;
  for (const Storage* storage : tracking.used())
    StateOf(trace).gradient_facts[storage].uses.push_back(
        {first_node, trace.builder().graph().size(), OperandsOn(storage)});
  if (has_drawn) ++trace.exits.graph_effects;
  if (tracking.has_saved()) NoteSave(trace);
  return object;
}

Objects ProbeCall::OperandsOn(const Storage* storage) const {
  Objects operands;
  for (size_t i = 0; i < operand_count_; ++i) {
    const Probe& probe = probes_[i];
    if (probe.object != nullptr && probe.tensor.array.storage == storage && probe.tensor.sharing == Sharing::kHistory)
      operands.push_back(probe.object);
  }
  return operands;
}

Object* ProbeCall::NewTensor(Tensor tensor) {
  Storage& storage = *tensor.array.storage;
  const Array whole = ArrayBuilder::Whole(storage);
  // Under a dispatch mode, a factory function detaches what it has made.
  if (storage.serial >= first_storage_ && !storage.is_outside() && !storage.is_tracked &&
      tensor.sharing == Sharing::kVersion && tensor.array.shape == whole.shape &&
      tensor.array.address == whole.address && tensor.array.part == whole.part)
    tensor = {.array = whole, .sharing = Sharing::kHistory};
  const auto is_same_owner = [&](const Probe& other) {
    return other.object != nullptr && other.tensor.array.storage == &storage &&
           !other.object->As<ArrayValue>()->is_view;
  };
  if (const auto same = std::ranges::find_if(probes_, is_same_owner); same != probes_.end() && !tensor.is_view)
    return same->object;
  tensor.array.is_detached &= tensor.is_view;
  const Objects operands = OperandsOn(&storage);
  tensor.parent = tensor.is_view && !operands.empty() ? operands[0] : nullptr;
  return trace.values.NewArray(std::move(tensor));
}

void ProbeCall::NoteWrite(const Tensor& target) {
  trace.CountArrayOperation();
  const Storage* storage = target.array.storage;
  if (storage->is_outside()) ++trace.exits.graph_effects;
  const auto is_seen = [&](const Probe& probe) {
    return probe.object != nullptr && probe.tensor.array.storage == storage;
  };
  if (ArrayKindOf(*storage) == ArrayKind::kTensor && target.sharing != Sharing::kNothing &&
      std::ranges::any_of(probes_, is_seen))
    written_.insert(storage);
}

Ref ProbeCall::SizesToPython(const Shape& sizes) {
  std::vector<Ref> items;
  for (const SymInt& size : sizes) items.push_back(ToPython(Symbol(size)));
  return ListOf(items);
}

Ref ProbeCall::ToPython(const Tensor& tensor, Object* object) {
  const Array& array = tensor.array;
  const Ref shape = SizesToPython(array.shape);
  const Ref strides = SizesToPython(array.strides());
  const Ref offset = ToPython(Symbol(array.address.offset));
  const Py_ssize_t handle = std::ssize(probes_);
  Probe& probe = probes_.emplace_back(Probe{tensor, object});
  probe.tensor.array.is_detached |= !modes.records_gradients;
  return probe.python = Ref::Checked(PyObject_CallFunction(TorchSupport("probes.make"), "nOOOO", handle, shape.get(),
                                                           strides.get(), offset.get(), TorchDType(array.dtype())));
}

Ref ProbeCall::ToPython(const Symbol& symbol) {
  size_t position = table_.symbols.size();
  if (const auto* size = std::get_if<SymInt>(&symbol)) {
    const SymInt simple = trace.shapes().Simplify(*size);
    if (simple.is_constant()) return Ref::Checked(PyLong_FromLongLong(simple.constant()));
    position = table_.sizes.try_emplace(*size, position).first->second;
  }
  if (const auto* truth = std::get_if<SymBool>(&symbol)) {
    if (const std::optional<bool> known = DecideStatically(trace.shapes(), *truth))
      return Ref::Borrow(*known ? Py_True : Py_False);
  }
  if (position == table_.symbols.size()) table_.symbols.push_back(symbol);
  return Ref::Checked(PyObject_CallFunction(TorchSupport("symbols.make"), "nn", static_cast<Py_ssize_t>(symbol.index()),
                                            static_cast<Py_ssize_t>(position)));
}

Ref ProbeCall::NumberToPython(Object* number) {
  PyTypeObject* type = TypeOf(trace, number);
  if (type == &PyBool_Type) return Ref::Borrow(trace.folder.IsTrue(number) ? Py_True : Py_False);
  trace.folder.FixUnlessChanging(number);
  if (number->is_fixed) return number->hint;
  if (type == &PyFloat_Type || type == &PyDoubleArrType_Type) return ToPython(Symbol(number));
  if (type == &PyLong_Type && IsModerate(number)) return ToPython(Symbol(*trace.values.AsSize(number)));
  return Ref::Borrow(Fix(trace, number));
}

Ref ProbeCall::ObjectToPython(Object* object) {
  if (const Tensor* tensor = AsTensor(trace, object)) {
    const auto known = std::ranges::find(probes_, object, &Probe::object);
    return known != probes_.end() ? known->python : ToPython(*tensor, object);
  }
  PyTypeObject* type = TypeOf(trace, object);
  if (const std::optional<Tensor> shared = type == &PyArray_Type ? TensorOnNdarray(trace, object) : std::nullopt)
    return Ref::Checked(PyObject_CallOneArg(TorchSupport("probes.Ndarray"), ToPython(*shared).get()));
  return AsObject(type) == Import("torch.Generator") ? generators_.emplace_back(object)->hint : Ref();
}

Ref ProbeCall::ToPython(Object* object) {
  if (++trace.budget.native_depth > kDeepestInlining + kDeepestNesting)
    BreakGraph(BreakKind::kTooLarge, "the nesting of an argument");
  const absl::Cleanup leave = [this] { --trace.budget.native_depth; };
  if (Ref translated = ObjectToPython(object)) return translated;
  PyTypeObject* type = TypeOf(trace, object);
  if (DTypeOfPythonType(type) || DTypeOfScalarType(type)) return NumberToPython(object);
  const std::optional<Objects> bounds = SliceParts(trace, object);
  if (bounds || type == &PyList_Type || IsInstance(trace, object, &PyTuple_Type)) {
    std::vector<Ref> items;
    for (Object* item : bounds ? *bounds : Objects(ItemsOf(trace, object))) items.push_back(ToPython(item));
    if (bounds) return Ref::Checked(PySlice_New(items[0].get(), items[1].get(), items[2].get()));
    return type == &PyList_Type ? ListOf(items) : Ref::Checked(PyList_AsTuple(ListOf(items).get()));
  }
  if (!trace.folder.IsPure(object) && type != &PyRange_Type && AsObject(type) != Import("torch._C._TensorMeta"))
    BreakGraph(BreakKind::kArrayOperation,
               absl::StrCat("a function of PyTorch on an object of type `", type->tp_name, "`"));
  return Ref::Borrow(Fix(trace, object));
}

const Tensor* ProbeCall::TensorOf(PyObject* value) {
  return Py_IS_TYPE(value, AsType(TorchSupport("probes.Probe"))) ? &probes_.at(HandleOf(value)).tensor : nullptr;
}

Object* ProbeCall::ArgumentOf(PyObject* probe) const { return probes_.at(HandleOf(probe)).object; }

std::optional<ProbeCall::Symbol> ProbeCall::SymbolOf(PyObject* value) {
  if (PyBool_Check(value)) return SymBool(value == Py_True);
  if (PyLong_Check(value)) {
    const int64_t number = PyLong_AsLongLong(value);
    if (PyErr_Occurred() != nullptr) throw PythonError();
    return SymInt(number);
  }
  if (PyObject_IsInstance(value, TorchSupport("symbols.SYMBOLS")) == 1)
    return SymbolOf(GetAttribute(value, "node").get());
  if (!Py_IS_TYPE(value, AsType(TorchSupport("symbols.Node")))) return std::nullopt;
  const Ref constant = GetAttribute(value, "constant");
  if (PyFloat_Check(constant.get())) return trace.objects.Constant(constant);
  return constant.get() != Py_None ? SymbolOf(constant.get()) : table_.symbols.at(HandleOf(value));
}

SymInt ProbeCall::SizeOf(PyObject* value) { return std::get<SymInt>(SymbolOf(value).value_or(nullptr)); }

Object* ProbeCall::SymbolToObject(const Symbol& symbol) {
  if (const auto* size = std::get_if<SymInt>(&symbol)) return trace.objects.Int(*size);
  if (const auto* truth = std::get_if<SymBool>(&symbol))
    return truth->kind() == SymBool::Kind::kIntegers ? trace.values.TruthOf(truth->condition())
                                                     : trace.objects.Bool(Decide(trace.shapes(), *truth));
  return std::get<Object*>(symbol);
}

Object* ProbeCall::FindObject(PyObject* value) {
  if (TensorOf(value) != nullptr) {
    if (GetAttribute(value, "requires_grad").get() == Py_True)
      BreakGraph(BreakKind::kGradient, "a leaf that the region makes");
    Probe& probe = probes_[HandleOf(value)];
    return probe.object != nullptr ? probe.object : probe.object = NewTensor(probe.tensor);
  }
  if (AsObject(Py_TYPE(value)) == Import("torch.Generator")) {
    const auto address = [](PyObject* generator) { return PyLong_AsVoidPtr(GetAttribute(generator, "_cdata").get()); };
    const auto same = [&](Object* x) { return address(x->hint.get()) == address(value); };
    if (const auto found = std::ranges::find_if(generators_, same); found != generators_.end()) return *found;
  }
  return nullptr;
}

Object* ProbeCall::ToObject(PyObject* value) {
  if (Object* object = FindObject(value)) return object;
  if (PyTuple_Check(value) || PyList_Check(value)) {
    Objects items;
    for (PyObject* item : ItemsOf(value)) items.push_back(ToObject(item));
    if (PyList_Check(value)) return trace.objects.List(std::move(items));
    return PyTuple_CheckExact(value) ? trace.objects.Tuple(std::move(items))
                                     : NewTuple(trace, Py_TYPE(value), std::move(items));
  }
  if (const std::optional<Symbol> symbol = PyLong_Check(value) ? std::nullopt : SymbolOf(value))
    return SymbolToObject(*symbol);
  Object* constant = IsTensorType(Py_TYPE(value)) ? nullptr : trace.objects.Constant(value);
  if (constant == nullptr || !trace.folder.IsPure(constant))
    BreakGraph(BreakKind::kArrayOperation,
               absl::StrCat("a function of PyTorch that gives a `", Py_TYPE(value)->tp_name, "` of its own making"));
  return constant;
}

}  // namespace suture::torch
