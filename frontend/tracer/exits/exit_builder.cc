#include "frontend/tracer/exits/exit_builder.h"

#include <algorithm>

#include "frontend/guards/cached_calls.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/interpreter/natives.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/exits/emulated_iterators.h"
#include "frontend/tracer/objects/generators.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/packed/boxing.h"
#include "frontend/tracer/state/containers.h"
#include "ir/graph/control_flow.h"

namespace suture {
namespace {

using Args = PyObject* const*;
using enum Operation;

constexpr int kDeepestNesting = 256;

PyObject* NoneOrNull(int status) { return status < 0 ? nullptr : Py_NewRef(Py_None); }

// The exit's writes go through the builtin base type, since whatever a subclass overrides has been traced already.

// The operands are a list or deque, and then the items to add.
PyObject* AppendItems(Args a, size_t count) {
  PyObject* append = PyList_Check(a[0]) ? nullptr : _PyType_Lookup(DequeType(), Intern("append"));
  for (size_t i = 1; i < count; ++i) {
    if (append != nullptr ? !Ref::Steal(PyObject_CallFunctionObjArgs(append, a[0], a[i], nullptr))
                          : PyList_Append(a[0], a[i]) < 0)
      return nullptr;
  }
  return Py_NewRef(Py_None);
}

// The operands are a dict, and then alternating keys and values. A null value removes the key if it is there.
PyObject* WriteEntries(Args a, size_t count) {
  const auto assign = (PyODict_Check(a[0]) ? PyODict_Type : PyDict_Type).tp_as_mapping->mp_ass_subscript;
  int status = 0;
  for (size_t i = 1; i < count && status >= 0; i += 2) {
    status = a[i + 1] != nullptr ? 1 : PyDict_Contains(a[0], a[i]);
    if (status > 0) status = assign(a[0], a[i], a[i + 1]);
  }
  return NoneOrNull(status);
}

// The operands are an instance, a descriptor, and a value, which is null to delete the slot.
PyObject* WriteSlot(Args a, size_t) {
  const int status = Py_TYPE(a[1])->tp_descr_set(a[1], a[0], a[2]);
  if (status == 0 || a[2] != nullptr) return NoneOrNull(status);
  PyErr_Clear();  // The region both set and deleted the slot, so the real one was never set.
  return Py_NewRef(Py_None);
}

PyObject* DictOfInstance(Args a, size_t) { return PyObject_GenericGetDict(a[0], nullptr); }
PyObject* ScalarOfArray(Args a, size_t) { return PyArray_ToScalar(PyArray_DATA(AsNdarray(a[0])), AsNdarray(a[0])); }
PyObject* ItemOfArray(Args a, size_t) { return PyArray_GETITEM(AsNdarray(a[0]), PyArray_BYTES(AsNdarray(a[0]))); }
PyObject* WriteClassAttribute(Args a, size_t) { return NoneOrNull(PyType_Type.tp_setattro(a[0], a[1], a[2])); }
PyObject* SetVariable(Args a, size_t) { return PyContextVar_Set(a[1], a[0]); }
PyObject* SetMode(Args a, size_t) { return PyObject_CallMethod(a[1], "set", "(O)", a[0]); }
PyObject* SetHandled(Args a, size_t) { return SwapHandledException(Py_NewRef(a[0])); }

PyObject* MoveIterator(Args a, size_t) {
  if (!PyArrayIter_Check(a[0])) return PyObject_CallMethod(a[0], "__setstate__", "(O)", a[1]);
  MoveFlatIterator(a[0], PyLong_AsSsize_t(a[1]));
  return Py_NewRef(Py_None);
}

PyObject* MakeReadOnly(Args a, size_t) {
  PyArray_CLEARFLAGS(AsNdarray(a[0]), NPY_ARRAY_WRITEABLE);
  return Py_NewRef(a[0]);
}

// The operands are the alternatives of a Choice, and then an array with the index of one. The index is clamped, since
// it is arbitrary for a Choice inside an alternative that is not taken.
PyObject* Choose(Args a, size_t count) {
  const uint64_t position = *static_cast<const uint64_t*>(PyArray_DATA(AsNdarray(a[count - 1])));
  return Py_XNewRef(a[std::min<uint64_t>(position, count - 2)]);
}

// A handle in an alternative that is not taken may never have been made.
PyObject* ItselfOrNone(Args a, size_t) { return Py_NewRef(a[0] != nullptr ? a[0] : Py_None); }

PyObject* BindMethod(Args a, size_t) {
  const descrgetfunc bind = Py_TYPE(a[0])->tp_descr_get;
  if (Py_IS_TYPE(a[0], &PyClassMethodDescr_Type)) return bind(a[0], nullptr, a[1]);
  const bool is_native = Py_IS_TYPE(a[0], &PyMethodDescr_Type) || Py_IS_TYPE(a[0], &PyWrapperDescr_Type);
  return is_native ? bind(a[0], a[1], AsObject(Py_TYPE(a[1]))) : PyMethod_New(a[0], a[1]);
}

PyObject* IterateSequence(Args a, size_t) {
  return (PyList_Check(a[0]) ? &PyList_Type : PyTuple_Check(a[0]) ? &PyTuple_Type : Py_TYPE(a[0]))->tp_iter(a[0]);
}

}  // namespace

Register ExitBuilder::NewRegister() {
  if (!is_side_exit()) return trace_.recorder().NewRegister();
  if (registers_used_ == shared_registers_->size()) shared_registers_->push_back(trace_.recorder().NewRegister());
  return (*shared_registers_)[registers_used_++];
}

Register ExitBuilder::Receive(Storage& storage, int symbol) {
  if (!is_side_exit()) {
    trace_.arrays().Output(storage);
  } else {
    kept_.push_back((storage.is_constant ? *storage.contents : trace_.arrays().Flush(storage)).id());
  }
  return arrays_.emplace_back(ExitArray{NewRegister(), {storage.dtype, storage.shape, {storage.strides, 0}}, symbol})
      .target;
}

Register ExitBuilder::Receive(Value value, int symbol) {
  Storage& storage = *trace_.arrays().New(value, RowMajorStrides(value.shape())).storage;
  storage.is_constant = true;
  if (!is_side_exit()) ReceiveSymbols(ArrayBuilder::Whole(storage));
  return Receive(storage, symbol);
}

void ExitBuilder::ReceiveSymbols(const Array& array) {
  const auto receive = [&](int symbol) {
    const SymInt size = SymInt::Symbol(symbol);
    if (!trace_.shapes().IsBacked(size) && symbols_.insert(symbol).second)
      Receive(trace_.values.SizeValue(size), symbol);
  };
  ForEachSymbol({.shape = array.shape, .index = {array.address}}, receive);
}

Register ExitBuilder::Emit(Native native, Operands operands) {
  const Register target = NewRegister();
  steps_.push_back({ProgramStep::Kind::kCompute, 0, target, native, std::move(operands)});
  return target;
}

ExitBuilder::Operands ExitBuilder::BuildAll(const Objects& objects) {
  Operands registers;
  for (Object* object : objects) registers.push_back(Build(object));
  return registers;
}

Register ExitBuilder::Constant(int64_t value) {
  return trace_.recorder().Constant(Ref::Checked(PyLong_FromLongLong(value)).get());
}

Register ExitBuilder::NoteObstacle(Object* object) {
  if (obstacle_ == nullptr || object->origin < obstacle_->origin) obstacle_ = object;
  return kNoRegister;
}

Register ExitBuilder::Build(Object* object) {
  if (object != nullptr && object->is_placeholder_id()) return NoteObstacle(object);
  if (object == nullptr || !object->is_new) return trace_.reads.RegisterOf(object);
  if (const auto known = built_.find(object); known != built_.end()) return known->second;
  if (const std::optional<Objects> arguments = ArgumentsOfBuiltin(object)) {
    Object* builtin = trace_.objects.Constant(AsObject(object->type));
    const Register made = Emit(NativeOf(kCall), BuildAll(Arguments{*arguments}.WithFirst(builtin).positional));
    return built_[object] = made;
  }
  // After a side exit, only a `for` asks a builtin iterator for items, and the generator that emulates it will do.
  if (is_side_exit() && IsEmulatedByGenerator(object)) return Build(object->As<Emulation>()->implementation);
  // A dict's iterator is replaced by a generator too. Finish starts that once the dict has been filled.
  if (const Iterator* position = object->As<Iterator>(); is_side_exit() && IsDictIterator(object)) {
    if (const std::optional<int64_t> given = ItemsGiven(*position)) {
      iterators_.push_back(object);
      const Register routine = trace_.recorder().Constant(Prelude("dicts.rest_of"));
      const Register view = Constant(static_cast<int>(position->yields) - static_cast<int>(Iterator::Yields::kKeys));
      return built_[object] = Emit(NativeOf(kCall), {routine, Build(position->source), view, Constant(*given)});
    }
  }
  const bool is_implementation =
      is_side_exit() && object->As<Generator>() != nullptr && object->As<Generator>()->frame.code->is_hidden;
  ++depth_;
  const Register reg = (object->only_cpython_can_build && !is_implementation) || depth_ > kDeepestNesting
                           ? NoteObstacle(object)
                           : Create(object);
  --depth_;
  if (reg != kNoRegister) unfilled_.push_back(object);
  return built_[object] = reg;
}

std::vector<Frame<Register>> ExitBuilder::BuildFrames() {
  for (const auto& library : trace_.libraries) {
    for (const auto& [object, call] : is_side_exit() ? library->OpenContexts() : std::vector<OpenContext>())
      built_[object] = Emit(NativeOf(kCall), BuildAll(call));
  }
  std::vector<Frame<Register>> frames;
  for (const TracedFrame& frame : trace_.frames) {
    // The frame that calls the compiled function has only its result left to pass on.
    if (!frame.code->object && trace_.frames.size() > 1) continue;
    Frame<Register>& built = frames.emplace_back(Frame<Register>{frame.code, frame.pc, Build(frame.function)});
    for (Object* slot : frame.slots) built.slots.push_back(Build(slot));
    built.is_new = frame.call_step >= 0;
    if (built.is_new && MakesEmulation(*frame.code)) {
      Object* unfinished = trace_.objects.New(&PyBaseObject_Type, Opaque{});
      unfinished->origin = frame.call_step;
      NoteObstacle(unfinished);
    }
  }
  if (Object* exposed = is_side_exit() ? FindExposedIterator(trace_) : nullptr) NoteObstacle(exposed);
  return frames;
}

Register ExitBuilder::Create(Object* object) {
  const auto call = [&](const Recipe& recipe) {
    return Emit(NativeOf(kCall), BuildAll(Arguments{recipe.args}.WithFirst(recipe.callee).positional));
  };
  if (object->allocator) return call(*object->allocator);
  if (const Recipe* recipe = object->As<Recipe>()) return call(*recipe);
  if (const ArrayValue* array = object->As<ArrayValue>()) {
    // Only the final exit attaches tensors to autograd.
    if (const Storage& storage = *array->array.storage; is_side_exit() && storage.is_tracked && !storage.is_outside())
      return NoteObstacle(object);
    if (array->array.storage->substitute_since < 0) return CreateArray(object, *array);
    object->origin = array->array.storage->substitute_since;
    return NoteObstacle(object);
  }
  if (const Handle* handle = object->As<Handle>()) return Emit(ItselfOrNone, {handle->reg});
  if (const Number* number = object->As<Number>()) {
    return IsDeferred(object) ? Emit(NativeOf(number->operation), BuildAll(number->operands))
                              : Emit(ItemOfArray, {Receive(ExactValue(trace_, object))});
  }
  if (const Choice* choice = object->As<Choice>()) {
    Operands operands = BuildAll(choice->alternatives);
    operands.push_back(Receive(choice->tag - choice->first_tag));
    return Emit(Choose, std::move(operands));
  }
  if (const Generator* generator = object->As<Generator>()) return CreateGenerator(object, *generator);
  if (const Method* method = object->As<Method>()) return Emit(BindMethod, BuildAll({method->function, method->self}));
  if (object->As<Cell>() != nullptr) return Emit(NativeOf(kMakeCell), {kNoRegister});
  if (const Sequence* sequence = object->As<Sequence>()) {
    return object->type == &PyTuple_Type ? Emit(NativeOf(kBuildTuple), BuildAll(sequence->items))
                                         : Emit(NativeOf(kBuildList), {});
  }
  if (object->As<Packed>() != nullptr)
    return Emit(NativeOf(kCall), {trace_.recorder().Constant(AsObject(object->type))});
  if (const Mapping* mapping = object->As<Mapping>()) {
    return mapping->owner != nullptr ? Emit(DictOfInstance, {Build(mapping->owner)}) : Emit(NativeOf(kBuildDict), {});
  }
  if (const Function* function = object->As<Function>()) {
    const Register made = Emit(NativeOf(kMakeFunction), BuildAll({function->code, function->enclosing}));
    for (const auto& [name, value] : function->parts)
      Emit(NativeOf(kSetFunctionPart), {Build(value), made, Build(name)});
    return made;
  }
  if (const Iterator* position = object->As<Iterator>(); position != nullptr && !position->exhausted) {
    iterators_.push_back(object);
    return Emit(IterateSequence, {Build(position->source)});
  }
  return NoteObstacle(object);
}

Register ExitBuilder::CallHelper(ExitHelper job, Operands operands) {
  operands.insert(operands.begin(),
                  trace_.recorder().Constant(AskEach(trace_.libraries, &ArrayLibrary::HelperFor, job)));
  return Emit(NativeOf(kCall), std::move(operands));
}

void ExitBuilder::BumpVersion(const Storage& storage, Register owner) {
  if (const int64_t writes = GradientFactsOf(trace_, storage).counted_writes; writes != 0)
    CallHelper(ExitHelper::kCountWrites, {owner, Constant(writes)});
}

Register ExitBuilder::CreateOwner(Storage& storage) {
  if (storage.is_outside()) return trace_.reads.RegisterOf(trace_.values.outside_arrays()[storage.outside_id]);
  if (!is_side_exit()) ReceiveSymbols({&storage, storage.shape, {storage.strides, 0}});
  Register owner = Receive(storage);
  if (ArrayKindOf(storage) == ArrayKind::kNdarray) return owner;
  // A tensor is made before the graph runs if it can be. Otherwise the graph gives an ndarray, which is copied.
  PyObject* maker = AskEach(trace_.libraries, &ArrayLibrary::MakerFor, ArrayKindOf(storage));
  const auto is_known = [&](const SymInt& extent) { return trace_.shapes().IsBacked(extent); };
  if (!is_side_exit() && !trace_.exits.stands_alone() && std::ranges::all_of(storage.shape, is_known)) {
    arrays_.back().pattern.maker = maker;
  } else {
    GuardRecorder& recorder = trace_.recorder();
    owner = CallHelper(ExitHelper::kCopyOfNdarray,
                       {owner, recorder.Constant(AskEach(trace_.libraries, &ArrayLibrary::DTypeObject, storage.dtype)),
                        recorder.Constant(maker)});
  }
  const size_t count = steps_.size();
  BumpVersion(storage, owner);
  // Autograd records the version of what it saves, so the version must be bumped first.
  if (steps_.size() > count && arrays_.back().pattern.maker != nullptr) {
    first_steps_.push_back(std::move(steps_.back()));
    steps_.pop_back();
  }
  return owner;
}

Register ExitBuilder::CreateArray(Object* object, const ArrayValue& value) {
  Storage& storage = *value.array.storage;
  const Register owner = storages_.contains(&storage) ? storages_[&storage] : CreateOwner(storage);
  storages_[&storage] = owner;
  if (!value.is_view && !value.writeable) return Emit(MakeReadOnly, {owner});
  if (!value.is_view) return value.is_scalar ? Emit(ScalarOfArray, {owner}) : owner;
  ReceiveSymbols(value.array);
  const bool is_numpys = ArrayKindOf(storage) == ArrayKind::kNdarray;
  if (!value.sharing)
    return CreateView(value, is_numpys ? owner : CallHelper(ExitHelper::kAsNdarray, {owner}), nullptr);
  if (is_numpys) return CallHelper(ExitHelper::kFromNdarray, {CreateView(value, owner, nullptr)});
  constexpr ExitHelper kMakers[] = {ExitHelper::kView, ExitHelper::kDetachedView, ExitHelper::kUnversionedView};
  const bool is_tracked = storage.is_tracked && value.sharing == Sharing::kHistory && !value.array.is_detached;
  const Register made =
      CreateView(value, owner,
                 AskEach(trace_.libraries, &ArrayLibrary::HelperFor,
                         is_tracked ? ExitHelper::kTrackedView : kMakers[static_cast<int>(*value.sharing)]));
  if (is_tracked && !is_side_exit()) {
    tracked_views_.push_back({object, std::move(steps_.back())});
    steps_.pop_back();
  }
  return made;
}

Register ExitBuilder::CreateView(const ArrayValue& value, Register owner, PyObject* maker) {
  GuardProgram& program = trace_.recorder().program();
  steps_.push_back(
      {ProgramStep::Kind::kView, static_cast<int>(program.arrays.size()), NewRegister(), nullptr, {owner}});
  program.arrays.push_back({.dtype = value.array.dtype(),
                            .shape = value.array.shape,
                            .address = value.array.address,
                            .writeable = value.writeable,
                            .maker = maker,
                            .pieces = value.array.pieces()});
  return steps_.back().target;
}

Register ExitBuilder::CreateGenerator(Object* object, const Generator& generator) {
  const Frame<Object*>& frame = generator.frame;
  if (generator.state == Generator::State::kFinished) return NoteObstacle(object);
  // A generator that has not started is made by calling its function again. That is wrong if it has an iterator on its
  // stack, since the call would ask for a second.
  const bool is_pristine =
      generator.state == Generator::State::kCreated && std::ssize(frame.slots) == frame.code->local_count();
  // A new function is not complete until its dicts have been filled.
  const auto holds_dict = [](const auto& part) { return part.second->template As<Mapping>() != nullptr; };
  const Function* made = frame.function->As<Function>();
  const bool can_be_called = made == nullptr || std::ranges::none_of(made->parts, holds_dict);
  if (is_pristine && can_be_called && !generator.is_decorated && !resumes_generators_) {
    Objects call = generator.arguments.WithFirst(frame.function).positional;
    Objects names;
    for (const auto& [name, value] : generator.arguments.keywords) {
      names.push_back(name);
      call.push_back(value);
    }
    call.push_back(trace_.objects.Tuple(std::move(names)));
    return Emit(NativeOf(kCallWithNames), BuildAll(call));
  }
  Operands operands = {trace_.recorder().Constant(maker_.context), Constant(reinterpret_cast<intptr_t>(frame.code)),
                       Constant(frame.pc), Build(frame.function)};
  for (Object* slot : frame.slots) operands.push_back(Build(slot));
  return Emit(maker_.native, std::move(operands));
}

void ExitBuilder::FillMapping(const Mapping& mapping, Register self) {
  Operands operands = {self};
  for (const Mapping::Entry& entry : mapping.entries) {
    if (entry.key == nullptr || !entry.changed) continue;
    if (entry.was_removed) operands.insert(operands.end(), {Build(entry.key), kNoRegister});
    if (entry.value != nullptr) operands.insert(operands.end(), {Build(entry.key), Build(entry.value)});
  }
  for (Object* key_or_value : mapping.deferred) operands.push_back(Build(key_or_value));
  if (operands.size() > 1) Emit(WriteEntries, std::move(operands));
}

void ExitBuilder::FillPacked(Object* object, Register self) {
  const PackedContainer& packed = *object->As<Packed>()->container;
  Operands operands = {self, trace_.recorder().Constant(Describe(packed.packing()).get()),
                       Receive(trace_.packer.HoldsOlderItems(object))};
  for (Value column : packed.ReadContents()) operands.push_back(Receive(column));
  Emit(FillContainer, std::move(operands));
}

void ExitBuilder::Fill(Object* object, Register self) {
  if (object->As<Packed>() != nullptr) FillPacked(object, self);
  if (const Sequence* sequence = object->As<Sequence>()) {
    const bool starts_empty = object->is_new && PyType_IsSubtype(object->type, &PyTuple_Type) == 0;
    if (starts_empty && !sequence->items.empty())
      Emit(AppendItems, BuildAll(Arguments{sequence->items}.WithFirst(object).positional));
    for (const Objects& call : sequence->pending) Emit(NativeOf(kCall), BuildAll(call));
  }
  if (const Mapping* mapping = object->As<Mapping>()) FillMapping(*mapping, self);
  if (const Cell* cell = object->As<Cell>(); cell != nullptr && (object->is_new || cell->changed)) {
    const PyTypeObject* type = object->hint ? Py_TYPE(object->hint.get()) : object->type;
    const Native store = type == &PyContextVar_Type               ? SetVariable
                         : object->is_new || type == &PyCell_Type ? NativeOf(kStoreCell)
                                                                  : SetMode;
    Emit(store, {Build(cell->contents), self});
  }
  if (const ArrayValue* array = object->As<ArrayValue>(); array != nullptr && !object->is_new)
    BumpVersion(*array->array.storage, self);
  if (const Set* set = object->As<Set>()) {
    for (const Objects& call : set->pending) Emit(NativeOf(kCall), BuildAll(call));
  }
  if (object->is_new && object->attributes != nullptr && object->attributes->As<Mapping>()->changed)
    Build(object->attributes);
  for (const Object::Slot& slot : object->slots) Emit(WriteSlot, {self, Build(slot.descriptor), Build(slot.value)});
}

void ExitBuilder::Finish() {
  if (trace_.handled != trace_.handled_outside) Emit(SetHandled, {Build(trace_.handled)});
  for (const auto& [cls, name, value] : trace_.deferred.class_writes)
    Emit(WriteClassAttribute, BuildAll({cls, name, value}));
  for (size_t i = 0; const CachedCall& cached : trace_.deferred.cached_calls)
    Emit(MakeCachedCall, BuildAll({cached.call, trace_.deferred.cached_call_counts[i++]}));
  for (const auto& library : trace_.libraries) {
    if (const Objects call = library->CallAtExit(); !call.empty()) Emit(NativeOf(kCall), BuildAll(call));
  }
  // Building may add objects, though none that has changed.
  for (size_t i = 0, count = trace_.objects.all().size(); i < count; ++i) {
    if (Object& object = trace_.objects.all()[i]; !object.is_new) Fill(&object, object.reg);
  }
  for (; !unfilled_.empty(); unfilled_.pop_front()) Fill(unfilled_.front(), built_[unfilled_.front()]);
  for (Object* iterator : iterators_) {
    Object* index = iterator->As<Iterator>()->index;
    if (IsDictIterator(iterator)) {
      Emit(NativeOf(kNext), {built_[iterator]});
    } else if (index != trace_.objects.Int(0)) {
      Emit(MoveIterator, {built_[iterator], Build(index)});
    }
  }
  for (size_t i = 0, count = trace_.objects.all().size(); i < count; ++i) {
    if (Object& object = trace_.objects.all()[i]; !built_.contains(&object) && NeedsClosing(trace_, object))
      NoteObstacle(&object);
  }
  for (const TakenLock& lock : trace_.deferred.locks) {
    if (lock.is_held) NoteObstacle(lock.object);
  }
  if (tracked_views_.empty()) return;
  links_ = LinkViews(trace_, std::move(tracked_views_));
  steps_.insert(steps_.begin(), links_.steps.begin(), links_.steps.end());
  for (Object* view : links_.bypassed) NoteObstacle(view);
}

}  // namespace suture
