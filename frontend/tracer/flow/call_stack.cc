#include "frontend/tracer/flow/call_stack.h"

#include <algorithm>
#include <utility>

#include "frontend/python/numpy_api.h"
#include "frontend/tracer/flow/dead_locals.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/iteration.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/objects/wide_integers.h"
#include "frontend/tracer/packed/boxing.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

using Form = SavedObject::Form;

constexpr size_t kMostFormats = 32;
constexpr size_t kMostSavedObjects = 256;

// Each element becomes the bits of a word, or of two if it is complex. See ScalarOfWords.
Row ToWords(Value value) {
  const auto word = [](Value real) {
    return IsFloat(real.dtype()) ? Bitcast(Cast(real, DType::kF64), DType::kI64) : Cast(real, DType::kI64);
  };
  return IsComplex(value.dtype()) ? Row{word(Real(value)), word(Imag(value))} : Row{word(value)};
}

Value FromWords(const Row& words, DType dtype) {
  const auto real = [&](Value word) {
    return Cast(IsInexact(dtype) ? Bitcast(word, DType::kF64) : word, PartType(dtype));
  };
  return IsComplex(dtype) ? Complex(real(words[0]), real(words[1])) : real(words[0]);
}

}  // namespace

// Describes objects, and collects the blocks of words that save them. Those are popped in the order of the list.
class CallStack::Writer {
 public:
  explicit Writer(CallStack& stack) : stack_(stack), trace_(stack.trace_) {}

  std::optional<SavedObject> Save(Object* object, bool keeps_constant = false) {
    if (object == nullptr || (!object->is_new && !object->hint)) return SavedObject{Form::kNull};
    Resolve(object);
    const bool is_varying_constant = object->is_constant() && !keeps_constant && IsPythonNumber(trace_, object) &&
                                     (object->type != &PyLong_Type || IsModerate(object));
    if (!is_varying_constant && (!object->is_new || stack_.entry_->Reaches(object)))
      return SavedObject{.form = Form::kInvariant, .invariant = stack_.NumberOfInvariant(object)};
    if (++count_ > kMostSavedObjects || IsWide(object)) return std::nullopt;
    if (object->type == &PyLong_Type) return Integer(*trace_.values.AsSize(object));
    const ArrayValue* array = object->As<ArrayValue>();
    if (IsPythonNumber(trace_, object) || (array != nullptr && array->is_scalar)) {
      const Value value = trace_.values.NumberValue(object);
      Add(value);
      return SavedObject{.form = Form::kNumber, .type = object->type, .dtype = value.dtype()};
    }
    if (array != nullptr) return SaveArray(*array);
    if (object->type == &PyTuple_Type) return WithParts({Form::kTuple}, ItemsOf(trace_, object));
    if (object->type == &PyRange_Type) return WithParts({Form::kRange}, object->As<Recipe>()->args, true);
    owned.push_back(object);
    if (const Cell* cell = object->As<Cell>()) return WithParts({Form::kCell}, {cell->contents});
    if (const Iterator* position = object->As<Iterator>(); position != nullptr && !object->only_cpython_can_build) {
      // An iterator over Python objects stays at a known position, since each of those is traced apart.
      if (position->exhausted) return std::nullopt;
      std::optional<SavedObject> saved = WithParts({.form = Form::kIterator, .type = object->type}, {position->source});
      const std::optional<SavedObject> index = Save(position->index, !IsCounting(*position));
      if (saved) saved->parts.push_back(*index);
      return saved;
    }
    if (object->type != &PyList_Type) return std::nullopt;
    trace_.packer.Ask(object);
    const PackedContainer* list = trace_.packer.Open(object);
    if (list == nullptr) return std::nullopt;
    Add(list->Length());
    for (Value column : list->Range(trace_.values.SizeValue(0), list->Length())) Add(column);
    return SavedObject{.form = Form::kList, .packing = list->packing(), .birthplace = list->birthplace()};
  }

  Row blocks;
  std::vector<const void*> owned;  // Nothing else may refer to these objects and storages, since they are copied.

 private:
  void Add(Value value) { std::ranges::copy(ToWords(value), std::back_inserter(blocks)); }

  SavedObject Integer(const SymInt& value) {
    Add(trace_.values.SizeValue(value));
    const Range bounds = trace_.shapes().RangeOf(value);
    const bool is_moderate = kAnyInteger.Contains(bounds.low) && kAnyInteger.Contains(bounds.high);
    return {.form = Form::kNumber, .type = &PyLong_Type, .dtype = DType::kI64, .is_moderate = is_moderate};
  }

  std::optional<SavedObject> WithParts(SavedObject saved, Objects parts, bool keeps_constants = false) {
    for (Object* part : parts) {
      std::optional<SavedObject> each = Save(part, keeps_constants && part == parts.back());
      if (!each) return std::nullopt;
      saved.parts.push_back(*std::move(each));
    }
    return saved;
  }

  // A size that is the same in all activations stays known.
  std::optional<SavedObject> WithSizes(SavedObject saved, const Shape& sizes) {
    for (const SymInt& size : sizes) saved.parts.push_back(*Save(trace_.objects.Int(size), true));
    return saved;
  }

  std::optional<SavedObject> SaveArray(const ArrayValue& value) {
    const Array& array = value.array;
    Storage& storage = *array.storage;
    if (value.is_tensor() || array.part != Part::kWhole || array.dtype() != storage.dtype || storage.is_frozen)
      return std::nullopt;
    if (storage.is_outside() || stack_.entry_->Reaches(&storage)) {
      Object* owner = stack_.entry_->OwnerOf(trace_, storage);
      if (owner == nullptr || storage.is_carried) return std::nullopt;
      Shape sizes = array.shape;
      sizes.insert(sizes.end(), array.strides().begin(), array.strides().end());
      sizes.push_back(array.address.offset);
      return WithSizes({.form = Form::kView,
                        .invariant = stack_.NumberOfInvariant(owner),
                        .dtype = storage.dtype,
                        .is_writeable = value.writeable},
                       sizes);
    }
    if (value.is_view || !value.writeable || storage.strides != RowMajorStrides(storage.shape)) return std::nullopt;
    owned.push_back(&storage);
    std::optional<SavedObject> saved = WithSizes({.form = Form::kArray, .dtype = storage.dtype}, array.shape);
    Add(trace_.arrays().Read(array));
    return saved;
  }

  CallStack& stack_;
  Trace& trace_;
  size_t count_ = 0;
};

// Makes the objects again from the words below `height`.
class CallStack::Reader {
 public:
  Reader(const CallStack& stack, SymInt height) : height(std::move(height)), stack_(stack), trace_(stack.trace_) {}

  Object* Restore(const SavedObject& saved) {
    Objects parts;
    for (const SavedObject& part : saved.parts) parts.push_back(Restore(part));
    switch (saved.form) {
      case Form::kNull: return nullptr;
      case Form::kInvariant: return stack_.invariants_[saved.invariant];
      case Form::kNumber: return RestoreNumber(saved);
      case Form::kTuple: return trace_.objects.Tuple(std::move(parts));
      case Form::kRange:
        return trace_.objects.New(&PyRange_Type, Recipe{trace_.objects.Constant(AsObject(&PyRange_Type)), parts});
      case Form::kCell: return trace_.objects.New(&PyCell_Type, Cell{parts[0]});
      case Form::kIterator:
        if (parts[1]->is_new) trace_.shapes().Assume(*parts[1]->size >= 0);
        return trace_.objects.New(
            saved.type, Iterator{.source = parts[0], .index = parts[1], .is_packed = trace_.packer.Has(parts[0])});
      case Form::kView: return RestoreView(saved, parts);
      case Form::kArray: {
        const Shape shape = Extents(parts);
        return trace_.values.NewArray({trace_.arrays().New(Take(saved.dtype, shape), RowMajorStrides(shape))});
      }
      case Form::kList: return RestoreList(saved);
    }
    return nullptr;
  }

  SymInt height;

 private:
  Value Take(DType dtype, const Shape& shape = {}) {
    Row words;
    for (int part = 0; part < (IsComplex(dtype) ? 2 : 1); ++part) {
      height = height - ElementCount(shape);
      words.push_back(Load(stack_.words_, shape, {RowMajorStrides(shape), height}));
    }
    return FromWords(words, dtype);
  }

  Shape Extents(absl::Span<Object* const> sizes) {
    Shape shape;
    for (Object* size : sizes) {
      shape.push_back(*trace_.values.AsSize(size));
      if (size->is_new) trace_.shapes().Assume(shape.back() >= 0);
    }
    return shape;
  }

  Object* RestoreNumber(const SavedObject& saved) {
    const Value value = Take(saved.dtype);
    if (saved.type == &PyLong_Type)
      return trace_.objects.Int(trace_.values.BindSize(value, saved.is_moderate ? kAnyInteger : Range{}, 2));
    return DTypeOfPythonType(saved.type)
               ? trace_.values.Item(value)
               : trace_.values.NewArray({.array = trace_.arrays().New(value, {}), .is_scalar = true});
  }

  Object* RestoreView(const SavedObject& saved, const Objects& sizes) {
    const size_t rank = sizes.size() / 2;
    Array view{stack_.invariants_[saved.invariant]->As<ArrayValue>()->array.storage,
               Extents(absl::MakeConstSpan(sizes).first(rank))};
    for (size_t axis = 0; axis < rank; ++axis)
      view.address.strides.push_back(*trace_.values.AsSize(sizes[rank + axis]));
    view.address.offset = *trace_.values.AsSize(sizes.back());
    return trace_.values.NewArray({.array = std::move(view), .is_view = true, .writeable = saved.is_writeable});
  }

  Object* RestoreList(const SavedObject& saved) {
    const SymInt length = BindNatural(trace_, Take(DType::kI64));
    Row columns;
    for (DType dtype : saved.packing.items.ColumnTypes()) columns.push_back(Take(dtype, {length}));
    auto list = std::make_shared<const PackedContainer>(trace_, saved.birthplace, saved.packing);
    list->Clear();
    list->Assign(columns.empty() ? std::vector<Row>() : std::vector<Row>{columns}, {});
    return trace_.objects.New(&PyList_Type, Packed{std::move(list)});
  }

  const CallStack& stack_;
  Trace& trace_;
};

CallStack::CallStack(Trace& trace)
    : trace_(trace),
      depth_(trace.frames.size()),
      first_activation_(trace.frames.back()),
      words_(NewGrowable(trace.builder(), DType::kI64)),
      height_(trace.values.SizeValue(1)),
      frame_count_(trace.values.SizeValue(0)) {
  // No format has this number, so the first activation returns to its own caller.
  Reserve(words_, height_.Get());
  Store(words_, {}, trace.values.SizeValue(-1));
}

void CallStack::Reset(const Path& entry) {
  entry_ = entry;
  for (size_t i = formats_.size(); i-- > 0;) {
    if (!is_used_[i]) formats_.erase(formats_.begin() + static_cast<ptrdiff_t>(i));
  }
  is_used_.assign(formats_.size(), false);
  has_new_format_ = false;
}

int CallStack::NumberOfInvariant(Object* object) {
  // Equal sizes are separate objects.
  const auto is_same = [&](Object* known) { return known == object || (known->size && known->size == object->size); };
  const auto found = std::ranges::find_if(invariants_, is_same);
  const int number = static_cast<int>(found - invariants_.begin());
  if (found == invariants_.end()) invariants_.push_back(object);
  return number;
}

bool CallStack::Push() {
  std::vector<TracedFrame>& frames = trace_.frames;
  if (!IsSame(trace_, frames.back().function, first_activation_.function)) return false;
  Writer writer(*this);
  CallFormat format;
  for (size_t depth = depth_ - 1; depth + 1 < frames.size(); ++depth) {
    TracedFrame frame = frames[depth];
    UnbindDeadLocals(trace_, frame);
    CallFormat::SavedFrame& saved = format.frames.emplace_back(CallFormat::SavedFrame{frame.code, frame.pc});
    frame.slots.push_back(frame.function);
    for (size_t slot = 0; slot < frame.slots.size(); ++slot) {
      Object* object = frame.slots[slot];
      const bool is_steady =
          depth + 1 == depth_ && slot < first_activation_.slots.size() && first_activation_.slots[slot] == object;
      std::optional<SavedObject> each = writer.Save(object, is_steady);
      if (!each || frame.code->kind != CodeKind::kFunction) return false;
      saved.objects.push_back(*std::move(each));
    }
  }
  const auto number = static_cast<size_t>(std::ranges::find(formats_, format) - formats_.begin());
  if (number == kMostFormats) return false;
  if (number == formats_.size()) {
    formats_.push_back(format);
    is_used_.push_back(true);
    has_new_format_ = true;
  }
  is_used_[number] = true;

  // Past the limit the interpreter makes the call, which then raises.
  const Value frame_count = frame_count_.Get() + static_cast<double>(format.frames.size());
  Object* limit = CallReadOnly(trace_, trace_.objects.Constant(Import("sys.getrecursionlimit")), {});
  limit->is_derived = true;
  trace_.exits.Check(frame_count < trace_.values.NumberValue(limit));
  frame_count_.Set(frame_count);
  writer.blocks.insert(writer.blocks.begin(), trace_.values.SizeValue(static_cast<int64_t>(number)));
  SymInt top = BindNatural(trace_, height_.Get());
  for (Value block : writer.blocks) top = top + ElementCount(block.shape());
  height_.Set(trace_.values.SizeValue(top));
  Reserve(words_, trace_.values.SizeValue(top));
  for (Value block : writer.blocks) {
    top = top - ElementCount(block.shape());
    Store(words_, {RowMajorStrides(block.shape()), top}, block);
  }

  TracedFrame callee = first_activation_;
  callee.slots = frames.back().slots;
  frames.resize(depth_);
  frames.back() = std::move(callee);
  const Path remaining(trace_);
  std::ranges::sort(writer.owned);
  return std::ranges::adjacent_find(writer.owned) == writer.owned.end() &&
         std::ranges::none_of(writer.owned, [&](const void* copied) { return remaining.Reaches(copied); });
}

std::optional<int> CallStack::NextFormat(uint64_t excluded) const {
  for (int format = 0; format < std::ssize(formats_); ++format) {
    if (is_used_[format] && (excluded >> format & 1) == 0) return format;
  }
  return std::nullopt;
}

Value CallStack::IsOnTop(int format) const {
  return Load(words_, {}, {{}, BindNatural(trace_, height_.Get()) - 1}) == format;
}

void CallStack::Pop(int format) {
  std::vector<TracedFrame>& frames = trace_.frames;
  Object* result = frames.back().slots.back();
  frames.pop_back();
  Reader reader(*this, BindNatural(trace_, height_.Get()) - 1);
  for (const CallFormat::SavedFrame& saved : formats_[format].frames) {
    TracedFrame& frame = frames.emplace_back(first_activation_);
    frame.code = saved.code;
    frame.pc = saved.pc;
    frame.slots.clear();
    for (const SavedObject& object : saved.objects) frame.slots.push_back(reader.Restore(object));
    frame.function = frame.slots.back();
    frame.slots.pop_back();
  }
  height_.Set(trace_.values.SizeValue(reader.height));
  frame_count_.Set(frame_count_.Get() - static_cast<double>(formats_[format].frames.size()));
  frames.back().slots.push_back(result);
  ++frames.back().pc;
}

std::shared_ptr<const std::vector<CallFormat>> CallStack::formats() const {
  return std::make_shared<const std::vector<CallFormat>>(formats_);
}

Value CallStack::Words() const { return Load(words_, {BindNatural(trace_, height_.Get())}, {{1}, 0}); }

}  // namespace suture
