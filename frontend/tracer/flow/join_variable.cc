#include "frontend/tracer/flow/join_variable.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "frontend/guards/guard_recorder.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

using Fit = JoinVariable::Fit;

// A larger array swaps buffers with its join variable. A smaller one is copied, so that it may stay in registers.
constexpr int64_t kMostElementsToCopy = 32;
constexpr int64_t kTypicalExtent = 16;
constexpr Py_ssize_t kLongestTuple = 32;
constexpr int kMostNestedTuples = 256;
// A count that creeps past its range by so little in each turn would take centuries to overflow.
constexpr int64_t kCreep = 1024;
constexpr int64_t kWidestCreepingRange = 3 * kLargestSymbol;

Value AllocOnce(Trace& trace, std::optional<Value>& variable, DType dtype) {
  if (!variable) variable = trace.builder().Alloc(dtype, {}, {});
  return *variable;
}

Register HandleRegister(Trace& trace, Register& reg) {
  if (reg == kNoRegister) reg = trace.recorder().NewRegister();
  return reg;
}

Storage* StorageLike(Trace& trace, const Storage& like) {
  Storage* storage = trace.arrays().Empty(like.dtype, like.shape, like.strides).storage;
  storage->array_kind = like.array_kind;
  return storage;
}

// Most calls of a recursion that divides its work get little of it, however much the first one has.
int64_t Typical(const Trace& trace, int64_t first) {
  return trace.call_stacks.empty() ? first : std::min(first, kTypicalExtent);
}

Value Contents(Value variable) { return Load(variable, {}, {}); }

// A shared tuple counts once for each path to it, since it would have a join variable for each.
bool NestsFewTuples(Trace& trace, Object* object, int& allowed) {
  const auto nests_few = [&](Object* part) { return NestsFewTuples(trace, part, allowed); };
  if (const Choice* choice = object != nullptr ? object->As<Choice>() : nullptr)
    return std::ranges::all_of(choice->alternatives, nests_few);
  if (object == nullptr ||
      (object->is_new ? object->type : Py_TYPE(object->hint ? object->hint.get() : Py_None)) != &PyTuple_Type)
    return true;
  if (!object->is_new && Py_SIZE(object->hint.get()) > kLongestTuple) return true;
  TypeOf(trace, object);
  if (--allowed < 0) return false;
  return std::ranges::all_of(Objects(ItemsOf(trace, object)), nests_few);
}

bool IsInvariant(const Incoming& source, const SymInt& size) {
  bool is_invariant = true;
  size.ForEachSymbol([&](int symbol) {
    is_invariant &= symbol < source.symbols_at_entry || source.trace.shapes().IsBacked(SymInt::Symbol(symbol));
  });
  return source.entry == nullptr || is_invariant;
}

bool IsInvariant(const Incoming& source, const Object* object) {
  return source.entry == nullptr || object == nullptr || !object->is_new || source.entry->Reaches(object);
}

// Each target gets the memory that its source has at the start.
void SwapInParallel(std::vector<std::pair<Value, Value>> swaps) {
  for (auto swap = swaps.begin(); swap != swaps.end(); ++swap) {
    const auto [target, source] = *swap;
    if (target.id() == source.id()) continue;
    Apply(Op::kSwap, {target, source});
    for (auto later = swap + 1; later != swaps.end(); ++later) {
      if (later->second.id() == target.id()) later->second = source;
    }
  }
}

// Returns the shape of the array's storage unless that stays where it is, and then the shape and strides of a view. The
// offset is last, unless the storage stays.
Shape SizesOf(const ArrayValue& value, bool is_window) {
  const Array& array = value.array;
  Shape sizes = is_window ? Shape() : array.storage->shape;
  if (!value.is_view) return sizes;
  for (const Shape& more : {array.shape, array.strides()}) sizes.insert(sizes.end(), more.begin(), more.end());
  if (!is_window) sizes.push_back(array.address.offset);
  return sizes;
}

}  // namespace

bool IsSame(const Object* a, const Object* b) {
  return a == b || (a != nullptr && b != nullptr && a->size && a->size == b->size);
}

void Edge::Set(Value variable, Value value, const std::optional<Value>& when) {
  const auto known =
      std::ranges::find_if(values_, [&](const auto& entry) { return entry.first.id() == variable.id(); });
  if (known == values_.end()) {
    values_.emplace_back(variable, value);
  } else {
    known->second = when ? Select(*when, value, known->second) : value;
  }
}

void Edge::Emit(Trace& trace) {
  ArrayBuilder& arrays = trace.arrays();
  trace.handles.AddCopies(handles_);
  std::vector<std::pair<Storage*, Value>> copies;
  std::erase_if(moves_, [&](const auto& move) {
    const auto [target, source] = move;
    const SymInt count = ElementCount(source->shape);
    const bool is_small = count.is_constant() && count.constant() <= kMostElementsToCopy;
    if (is_small && target != source)
      copies.emplace_back(target, Load(arrays.Flush(*source), source->shape, {source->strides, 0}));
    return is_small;
  });
  for (Value variable : cleared_) Store(variable, {}, trace.values.SizeValue(0));
  for (const auto& [variable, value] : values_) Store(variable, {}, value);
  // The source of a holder may be the target of a copy or a swap below, so holders are filled first.
  SwapInParallel(std::exchange(swaps_, {}));
  for (const auto& [target, value] : copies) Store(arrays.Flush(*target), {target->strides, 0}, value);
  for (const auto& [target, source] : moves_) {
    if (target == source) continue;
    swaps_.emplace_back(arrays.Flush(*target), arrays.Flush(*source));
    target->is_swapped = source->is_swapped = true;
  }
  SwapInParallel(std::move(swaps_));
}

JoinVariable::Kind JoinVariable::KindOf(const Incoming& source, Object* object, int place_count) {
  using Form = Kind::Form;
  Trace& trace = source.trace;
  if (IsNull(trace, object)) return {Form::kObject, nullptr};
  Kind itself{Form::kObject, object};
  if (object->is_placeholder_id()) return itself;
  PyTypeObject* type = TypeOf(trace, object);
  if (NeedsUnsigned(trace, object)) return {Form::kScalar, type, DType::kU64};
  if (type == &PyLong_Type) return IsModerate(object) && !IsDeferred(object) ? Kind{Form::kInteger, type} : itself;
  if (IsPythonNumber(trace, object)) return {Form::kScalar, type, *DTypeOfPythonType(type)};
  if (const std::optional<DType> dtype = DTypeOfScalarType(type)) return {Form::kScalar, type, *dtype};
  if (int allowed = kMostNestedTuples; !NestsFewTuples(trace, object, allowed)) return itself;
  const bool is_own = object->is_new && place_count > 0 && source.path.IsUnshared(object, place_count);
  if (const Packed* packed = object->As<Packed>()) {
    const bool is_plain = is_own && IsBuiltin(type) && object->slots.empty();
    return is_plain ? Kind{.form = Form::kPacked, .identity = type, .packing = packed->container->packing()} : itself;
  }
  if ((type == &PyTuple_Type && (object->is_new || Py_SIZE(object->hint.get()) <= kLongestTuple)) ||
      (type == &PyList_Type && is_own)) {
    return {Form::kContainer, type, DType::kBool, {{std::ssize(ItemsOf(trace, object))}}};
  }
  if (type == &PyDict_Type && is_own && object->As<Mapping>()->owner == nullptr) {
    Kind dict{Form::kContainer, type};
    const Objects contents = DictContents(trace, object);
    for (size_t i = 0; i < contents.size(); i += 2) dict.keys.push_back(contents[i]);
    return std::ranges::all_of(dict.keys, &Object::is_fixed) ? dict : itself;
  }
  if (const Recipe* guise = object->As<Recipe>(); guise != nullptr && guise->is_guise) {
    const ArrayValue* carrier = guise->args[0]->As<ArrayValue>();
    const bool is_value = !guise->args[0]->is_new || (carrier != nullptr && carrier->is_scalar);
    if (!(is_own || is_value) || object->attributes != nullptr) return itself;
    return {.form = Form::kGuise, .identity = type, .keys = {guise->args.begin() + 1, guise->args.end()}};
  }
  const auto is_steady = [&](const Shape& sizes) {
    return std::ranges::all_of(sizes, [&](const SymInt& size) { return IsInvariant(source, size); });
  };
  if (const Handle* handle = object->As<Handle>(); handle != nullptr && handle->traits && object->is_new) {
    const bool has_attributes = object->attributes != nullptr && object->attributes->As<Mapping>()->changed;
    return !has_attributes && is_steady(handle->shape)
               ? Kind{Form::kHandle, handle->traits.get(), DType::kBool, {handle->shape}}
               : itself;
  }
  const ArrayValue* value = object->As<ArrayValue>();
  if (value == nullptr || !object->is_new) return itself;
  const Array& array = value->array;
  const Storage& storage = *array.storage;
  const bool stays = storage.is_outside() || (!storage.is_carried && source.path.CountOf(&storage) > 1);
  const bool is_window =
      value->is_view && stays && (storage.is_outside() || source.entry == nullptr || source.entry->Reaches(&storage));
  if (storage.is_tracked || storage.is_frozen ||
      !(is_window ? place_count > 0 && source.path.CountOf(object) == place_count : is_own))
    return itself;
  const Shape flags = {array.rank(),
                       std::ssize(storage.shape),
                       static_cast<int>(array.part),
                       static_cast<int>(array.dtype()),
                       array.is_detached ? 1 : 0,
                       value->is_view ? 1 : 0,
                       value->writeable ? 1 : 0,
                       storage.array_kind,
                       value->sharing ? static_cast<int>(*value->sharing) : -1};
  Kind kind{is_window ? Form::kWindow : Form::kArray,
            is_window ? static_cast<const void*>(&storage) : type,
            storage.dtype,
            {flags}};
  // Outside loops, a Choice is better, since it keeps each shape known.
  kind.may_resize =
      trace.is_in_loop && !value->is_tensor() && (is_window || storage.strides == RowMajorStrides(storage.shape));
  if (kind.may_resize) return kind;
  kind.layout.insert(kind.layout.end(), {storage.strides, SizesOf(*value, is_window)});
  return std::ranges::all_of(kind.layout, is_steady) ? kind : itself;
}

Objects JoinVariable::PartsOf(Trace& trace, const Kind& kind, Object* object) {
  if (kind.form == Kind::Form::kWindow) return {trace.objects.Int(object->As<ArrayValue>()->array.address.offset)};
  if (kind.form == Kind::Form::kGuise) return {object->As<Recipe>()->args[0]};
  if (kind.form != Kind::Form::kContainer) return {};
  if (kind.identity != &PyDict_Type) return ItemsOf(trace, object);
  Objects values;
  for (Object* key : kind.keys) values.push_back(DictGet(trace, object, key));
  return values;
}

Fit JoinVariable::Admit(const Incoming& source, Object* object, int place_count) {
  const bool is_unshared = object != nullptr && place_count > 0 && source.path.IsUnshared(object, place_count);
  Fit fit = Fit::kFits;
  if (const Choice* choice = object != nullptr ? object->As<Choice>() : nullptr) {
    for (Object* alternative : choice->alternatives)
      fit = std::max(fit, Admit(source, alternative, is_unshared ? 1 : 0));
    return fit;
  }
  const Kind kind = KindOf(source, object, place_count);
  const bool is_invariant = IsInvariant(source, object);
  if (kind.form == Kind::Form::kObject && !is_invariant) return Fit::kNever;
  auto found = std::ranges::find(alternatives_, kind, &Alternative::kind);
  const bool is_first = found == alternatives_.end();
  if (is_first) {
    found = alternatives_.insert(found, {kind, kind.identity != nullptr ? object : nullptr});
    found->first = object;
    if (kind.packing) found->birthplace = object->As<Packed>()->container->birthplace();
    fit = Fit::kNewKind;
  }
  Alternative& alternative = *found;
  if (kind.form == Kind::Form::kObject) return fit;
  // In a loop, an array that stays where it is might be overwritten by the next turn.
  const bool must_move = !is_invariant || (source.entry != nullptr && kind.form >= Kind::Form::kArray);
  if (alternative.only && (must_move || !IsSame(*alternative.only, object))) {
    alternative.only.reset();
    fit = std::max(fit, Fit::kWidened);
  }
  if (kind.form == Kind::Form::kInteger)
    fit = std::max(fit, AdmitInteger(source, alternative, *source.trace.values.AsSize(object), is_first));
  if (kind.may_resize) fit = std::max(fit, AdmitSizes(source, alternative, *object->As<ArrayValue>(), is_first));
  const Objects parts = PartsOf(source.trace, kind, object);
  alternative.parts.resize(parts.size());
  for (size_t i = 0; i < parts.size(); ++i)
    fit = std::max(fit, alternative.parts[i].Admit(source, parts[i], is_unshared ? 1 : 0));
  return fit;
}

Fit JoinVariable::AdmitSizes(const Incoming& source, Alternative& alternative, const ArrayValue& value, bool is_first) {
  const Shape sizes = SizesOf(value, alternative.kind.form == Kind::Form::kWindow);
  if (is_first) alternative.sizes.assign(sizes.begin(), sizes.end());
  alternative.size_variables.resize(sizes.size());
  Fit fit = Fit::kFits;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!alternative.sizes[i] || (alternative.sizes[i] == sizes[i] && IsInvariant(source, sizes[i]))) continue;
    alternative.sizes[i].reset();
    fit = Fit::kWidened;
  }
  return fit;
}

Fit JoinVariable::AdmitInteger(const Incoming& source, Alternative& alternative, const SymInt& value, bool is_first) {
  ShapeEnv& shapes = source.trace.shapes();
  const bool is_in_loop = source.entry != nullptr;
  const Range bounds = shapes.RangeOf(value);
  Range& range = alternative.range;
  if (is_first) {
    range = is_in_loop ? Range{std::min(bounds.low, -kLargestSymbol), std::max(bounds.high, kLargestSymbol)} : bounds;
    if (range.low < -kWidestCreepingRange || range.high > kWidestCreepingRange) range = is_in_loop ? Range{} : range;
    if (IsInvariant(source, value) && range != Range{}) alternative.low = alternative.high = value;
    typical_ = typical_.value_or(value.Evaluate(shapes.hints()));
    return Fit::kFits;
  }
  if (!is_in_loop) {
    range = {std::min(range.low, bounds.low), std::max(range.high, bounds.high)};
    const auto extend = [&](std::optional<SymInt>& bound, int64_t sign) {
      if (!bound || shapes.DecideStatically((value - *bound) * sign >= 0) == true) return;
      bound = shapes.DecideStatically((*bound - value) * sign >= 0) == true ? std::optional(value) : std::nullopt;
    };
    extend(alternative.low, 1);
    extend(alternative.high, -1);
    return Fit::kFits;
  }
  const auto before = std::tuple(range, alternative.low, alternative.high);
  if (alternative.low && !shapes.Prove(value >= *alternative.low)) alternative.low.reset();
  if (alternative.high && !shapes.Prove(value <= *alternative.high)) alternative.high.reset();
  if (range != Range{}) {
    const bool fits_below = alternative.low || bounds.low >= range.low - kCreep || shapes.Prove(value >= range.low);
    const bool fits_above = alternative.high || bounds.high <= range.high + kCreep || shapes.Prove(value <= range.high);
    if (!fits_below || !fits_above) range = {};
  }
  return before == std::tuple(range, alternative.low, alternative.high) ? Fit::kFits : Fit::kWidened;
}

void JoinVariable::WidenTo(const JoinVariable& earlier) {
  for (Alternative& alternative : alternatives_) {
    const auto like = std::ranges::find(earlier.alternatives_, alternative.kind, &Alternative::kind);
    if (like == earlier.alternatives_.end() || like->only) continue;
    alternative.only.reset();
    if (!like->low) alternative.low.reset();
    if (!like->high) alternative.high.reset();
    if (like->range == Range{}) alternative.range = {};
  }
}

// An exit builds all the alternatives of a Choice, so those that are not taken must be empty.
void JoinVariable::ClearSizes(Trace& trace, Edge& edge) {
  for (Alternative& alternative : alternatives_) {
    for (JoinVariable& part : alternative.parts) part.ClearSizes(trace, edge);
    if (alternative.only) continue;
    for (size_t i = 0; i < alternative.sizes.size(); ++i) {
      if (!alternative.sizes[i])
        edge.Set(AllocOnce(trace, alternative.size_variables[i], DType::kI64), trace.values.SizeValue(0), {});
    }
    if (alternative.kind.form != Kind::Form::kPacked) continue;
    if (alternative.packed == nullptr) {
      alternative.packed =
          std::make_shared<const PackedContainer>(trace, alternative.birthplace, *alternative.kind.packing);
    }
    for (Value variable : alternative.packed->Variables()) edge.Set(variable, trace.values.SizeValue(0), {});
  }
}

void JoinVariable::Assign(const Incoming& source, Object* object, Edge& edge, int place_count) {
  ClearSizes(source.trace, edge);
  Assign(source, object, edge, place_count, std::nullopt);
}

void JoinVariable::AssignArray(const Incoming& source, Alternative& alternative, const ArrayValue& value, Edge& edge,
                               const std::optional<Value>& when) {
  Trace& trace = source.trace;
  const Shape sizes = SizesOf(value, alternative.kind.form == Kind::Form::kWindow);
  for (size_t i = 0; i < alternative.sizes.size(); ++i) {
    if (!alternative.sizes[i]) edge.Set(*alternative.size_variables[i], trace.values.SizeValue(sizes[i]), when);
  }
  if (alternative.kind.form == Kind::Form::kWindow) return;
  Storage* storage = value.array.storage;
  if (alternative.kind.may_resize &&
      std::count(alternative.sizes.begin(), alternative.sizes.begin() + std::ssize(storage->shape), std::nullopt) !=
          0) {
    if (!alternative.holder) alternative.holder = NewGrowable(trace.builder(), storage->dtype);
    storage->is_swapped = true;
    // A Choice on another path may still name the storage, so the memory that it gets in return must fit its shape.
    Reserve(*alternative.holder, trace.values.SizeValue(ElementCount(storage->shape)));
    return edge.Swap(*alternative.holder, trace.arrays().Flush(*storage));
  }
  // The array that enters a loop can lend its own storage to the variable.
  if (alternative.storage == nullptr)
    alternative.storage = source.entry != nullptr ? storage : StorageLike(trace, *storage);
  alternative.storage->is_carried |= source.entry != nullptr;
  edge.Move(*alternative.storage, *storage);
}

void JoinVariable::AssignPacked(Alternative& alternative, const Packed& value, Edge& edge,
                                const std::optional<Value>& when) {
  const std::vector<Value> variables = value.container->Variables();
  for (size_t i = 0; Value target : alternative.packed->Variables()) edge.Set(target, Contents(variables[i++]), when);
  for (Value variable : variables) edge.Clear(variable);
  const std::vector<Value> growables = value.container->Growables();
  for (size_t i = 0; Value target : alternative.packed->Growables()) edge.Swap(target, growables[i++]);
}

void JoinVariable::Assign(const Incoming& source, Object* object, Edge& edge, int place_count,
                          const std::optional<Value>& when) {
  Trace& trace = source.trace;
  const bool is_unshared = object != nullptr && place_count > 0 && source.path.IsUnshared(object, place_count);
  if (const Choice* choice = object != nullptr ? object->As<Choice>() : nullptr) {
    for (int i = 0; i < std::ssize(choice->alternatives); ++i) {
      const Value is_taken = choice->tag == choice->first_tag + i;
      Assign(source, choice->alternatives[i], edge, is_unshared ? 1 : 0, when ? *when & is_taken : is_taken);
    }
    return;
  }
  const auto found = std::ranges::find(alternatives_, KindOf(source, object, place_count), &Alternative::kind);
  if (found == alternatives_.end())
    throw std::logic_error("a join variable is given an object that it has not admitted");
  if (alternatives_.size() > 1)
    edge.Set(AllocOnce(trace, tag_, DType::kI64), trace.values.SizeValue(found - alternatives_.begin()), when);
  Alternative& alternative = *found;
  const Kind& kind = alternative.kind;
  if (alternative.only) return;
  if (kind.form == Kind::Form::kArray || kind.form == Kind::Form::kWindow)
    AssignArray(source, alternative, *object->As<ArrayValue>(), edge, when);
  if (kind.form == Kind::Form::kContainer || kind.form == Kind::Form::kWindow || kind.form == Kind::Form::kGuise) {
    const Objects parts = PartsOf(trace, kind, object);
    for (size_t i = 0; i < parts.size(); ++i)
      alternative.parts[i].Assign(source, parts[i], edge, is_unshared ? 1 : 0, when);
  } else if (kind.form == Kind::Form::kHandle) {
    edge.Pass({HandleRegister(trace, alternative.handle), object->As<Handle>()->reg,
               when.value_or(trace.builder().Constant(DType::kBool, Scalar::FromInt(DType::kBool, 1)))});
  } else if (kind.form == Kind::Form::kPacked) {
    AssignPacked(alternative, *object->As<Packed>(), edge, when);
  } else if (kind.form != Kind::Form::kArray) {
    const Value value = Cast(ExactValue(trace, object), kind.form == Kind::Form::kScalar ? kind.dtype : DType::kI64);
    edge.Set(AllocOnce(trace, alternative.variable, value.dtype()), value, when);
  }
}

Object* JoinVariable::Read(Trace& trace) {
  Objects objects;
  for (Alternative& alternative : alternatives_) objects.push_back(Read(trace, alternative));
  if (objects.size() == 1) return objects[0];
  return trace.objects.New(nullptr, Choice{Contents(AllocOnce(trace, tag_, DType::kI64)), 0, std::move(objects)});
}

Object* JoinVariable::ReadArray(Trace& trace, Alternative& alternative, const Objects& parts) {
  ArrayValue value = *alternative.first->As<ArrayValue>();
  Array& array = value.array;
  const bool is_window = alternative.kind.form == Kind::Form::kWindow;
  const ptrdiff_t storage_rank = is_window ? 0 : std::ssize(array.storage->shape);
  Shape sizes = SizesOf(value, is_window);
  bool is_held = false;
  for (ptrdiff_t i = 0; i < std::ssize(alternative.sizes); ++i) {
    if (alternative.sizes[i]) continue;
    const bool is_extent = i < storage_rank + array.rank();
    const Value size = Contents(AllocOnce(trace, alternative.size_variables[i], DType::kI64));
    const int64_t typical = std::max(Typical(trace, trace.shapes().Hint(sizes[i])), is_extent ? kTypicalExtent : 1);
    sizes[i] = trace.values.BindSize(size, is_extent ? Range{0, kLargestSymbol} : kAnyInteger, typical, "size");
    is_held |= i < storage_rank;
  }
  const auto view = sizes.begin() + storage_rank;
  if (is_held) {
    const Shape shape(sizes.begin(), view);
    array.storage = trace.arrays().Empty(array.storage->dtype, shape, RowMajorStrides(shape)).storage;
    array.storage->is_swapped = true;
    if (!alternative.holder) alternative.holder = NewGrowable(trace.builder(), array.storage->dtype);
    Apply(Op::kSwap, {trace.arrays().Flush(*array.storage), *alternative.holder});
  } else if (!is_window) {
    if (alternative.storage == nullptr) alternative.storage = StorageLike(trace, *array.storage);
    array.storage = alternative.storage;
  }
  if (!value.is_view) {
    if (is_held) array = ArrayBuilder::Whole(*array.storage);
    return trace.values.NewArray(std::move(value));
  }
  const auto strides = view + array.rank();
  array.address = {{strides, strides + array.rank()}, is_window ? *trace.values.AsSize(parts[0]) : sizes.back()};
  array.shape = {view, strides};
  array.map.reset();
  return trace.values.NewArray(std::move(value));
}

Object* JoinVariable::Read(Trace& trace, Alternative& alternative) const {
  const Kind& kind = alternative.kind;
  if (alternative.only) return *alternative.only;
  Objects parts;
  for (JoinVariable& part : alternative.parts) parts.push_back(part.Read(trace));
  if (kind.form == Kind::Form::kContainer) {
    if (kind.identity != &PyDict_Type)
      return kind.identity == &PyList_Type ? trace.objects.List(parts) : trace.objects.Tuple(parts);
    Object* dict = NewDict(trace);
    for (size_t i = 0; i < parts.size(); ++i) DictSet(trace, dict, kind.keys[i], parts[i]);
    return dict;
  }
  if (kind.form == Kind::Form::kGuise) return trace.values.WithCarrier(alternative.first, parts[0]);
  if (kind.form == Kind::Form::kArray || kind.form == Kind::Form::kWindow) return ReadArray(trace, alternative, parts);
  if (kind.form == Kind::Form::kPacked) return trace.objects.New(alternative.first->type, Packed{alternative.packed});
  if (kind.form == Kind::Form::kHandle) {
    const Handle& first = *alternative.first->As<Handle>();
    return trace.handles.New(alternative.first->type, {.reg = HandleRegister(trace, alternative.handle),
                                                       .traits = first.traits,
                                                       .shape = first.shape,
                                                       .strides = first.strides,
                                                       .has_known_identity = false});
  }
  if (kind.form == Kind::Form::kInteger) {
    const SymInt size = trace.values.BindSize(Contents(AllocOnce(trace, alternative.variable, DType::kI64)),
                                              alternative.range, Typical(trace, *typical_));
    if (alternative.low) trace.shapes().Assume(size >= *alternative.low);
    if (alternative.high) trace.shapes().Assume(size <= *alternative.high);
    return trace.objects.Int(size);
  }
  const Value value = Contents(AllocOnce(trace, alternative.variable, kind.dtype));
  const bool is_numpy = kind.identity == DescrOf(kind.dtype)->typeobj;
  return is_numpy ? trace.values.NewArray({.array = trace.arrays().New(value, {}), .is_scalar = true})
                  : trace.values.Item(value);
}

}  // namespace suture
