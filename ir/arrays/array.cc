#include "ir/arrays/array.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/arrays/reinterpret.h"
#include "ir/graph/control_flow.h"

namespace suture {

Array Array::View(Shape view_shape, const IndexMap& view_map) const {
  const int view_rank = static_cast<int>(view_shape.size());
  Array view = Restride(std::move(view_shape), {});
  view.address = Compose(address, view_map, view_rank);
  if (map) view.map = Compose(*map, view_map, view_rank);
  return view;
}

Array Array::Restride(Shape view_shape, Strides view_strides) const {
  return {storage,  std::move(view_shape), {std::move(view_strides), address.offset}, std::nullopt, part, is_detached,
          viewed_as};
}

Array Array::Parts(Part which) const {
  if (viewed_as) {
    Array parts = Reinterpret(*this, PartType(*viewed_as));
    if (which == Part::kImag) parts.address.offset = address.offset + parts.pieces();
    return parts;
  }
  Array parts{storage, shape, {strides(), address.offset * 2 + (which == Part::kImag ? 1 : 0)}, map, which};
  for (SymInt& stride : parts.address.strides) stride = stride * 2;
  return parts;
}

Array Array::Whole() const {
  if (part == Part::kWhole) return *this;
  Array whole{storage, shape, {strides(), FloorDiv(address.offset - (part == Part::kImag ? 1 : 0), 2)}, map};
  for (SymInt& stride : whole.address.strides) stride = FloorDiv(stride, 2);
  return whole;
}

Array ArrayBuilder::Add(Storage storage) {
  Storage& added = storages_.emplace_back(std::move(storage));
  added.serial = storages_.size() - 1;
  unsettled_.push_back(&added);
  return Whole(added);
}

Array ArrayBuilder::Whole(Storage& storage) {
  return {&storage, storage.shape, {storage.strides, 0}, IdentityMap(static_cast<int>(storage.shape.size()))};
}

Array ArrayBuilder::Outside(int outside_id, std::string name, DType dtype, Shape shape, Strides strides) {
  return Add({dtype, std::move(shape), std::move(strides), std::move(name), outside_id});
}

Array ArrayBuilder::Empty(DType dtype, Shape shape, Strides strides) {
  return Add({dtype, std::move(shape), std::move(strides)});
}

Array ArrayBuilder::New(Value contents, Strides strides) {
  return Add({.dtype = contents.dtype(),
              .shape = contents.shape(),
              .strides = std::move(strides),
              .contents = contents,
              .memory_is_stale = true});
}

Value ArrayBuilder::Memory(Storage& storage) {
  if (storage.memory) return *storage.memory;
  if (!storage.is_outside())
    return storage.memory.emplace(builder_.Alloc(storage.dtype, storage.shape, storage.strides));
  inputs_.push_back(&storage);
  const Value input = builder_.Input(storage.name, storage.dtype, storage.shape, storage.strides);
  if (storage.is_constant || !(Shared(storage) || has_settled_)) storage.contents = input;
  return storage.memory.emplace(input);
}

Value ArrayBuilder::Flush(Storage& storage) {
  const Value memory = Memory(storage);
  if (std::exchange(storage.memory_is_stale, false) && storage.contents) {
    Store(memory, {storage.strides, 0}, *storage.contents);
    stored_outside_ |= storage.is_outside();
  }
  return memory;
}

Value ArrayBuilder::Read(const Array& array) {
  if (array.viewed_as) return JoinPieces(array, [&](const Array& piece) { return Read(piece); });
  if (array.part != Part::kWhole) return (array.part == Part::kReal ? Real : Imag)(Read(array.Whole()));
  Storage& storage = *array.storage;
  if (storage.is_outside()) Memory(storage);
  const Value value = storage.contents && array.map ? View(*storage.contents, array.shape, *array.map)
                                                    : Load(Flush(storage), array.shape, array.address);
  if (!array.is_detached || !IsFloat(storage.dtype)) return value;
  if (storage.is_tracked || (storage.is_outside() && expects_gradients_)) return Detach(value);
  storage.was_read_bare = true;
  return value;
}

void ArrayBuilder::Write(const Array& array, Value value) {
  if (ElementCount(array.shape) == 0) return;
  if (array.viewed_as)
    return SplitIntoPieces(array, value, [&](const Array& piece, Value bits) { Write(piece, bits); });
  if (array.part != Part::kWhole) {
    const Value old = Read(array.Whole());
    return Write(array.Whole(), array.part == Part::kReal ? Complex(value, Imag(old)) : Complex(Real(old), value));
  }
  Storage& storage = *array.storage;
  NoteWrite(storage);
  if (storage.is_outside()) Memory(storage);
  if (!Shared(storage) && array.map && IsIdentity(*array.map, storage.shape, array.shape)) {
    storage.contents = value;
    storage.memory_is_stale = true;
    unsettled_.push_back(&storage);
    return;
  }
  Store(Flush(storage), array.address, value);
  NoteStore(storage);
}

void ArrayBuilder::MarkTime() {
  older_count_ = storages_.size();
  has_written_older_ = false;
}

void ArrayBuilder::NoteWrite(Storage& storage) {
  if (storage.is_frozen) throw FrozenWrite();
  if (watcher_ && storage.is_outside()) watcher_(storage);
  storage.written = true;
  outside_writes_ += storage.is_outside() ? 1 : 0;
  has_written_older_ |= storage.is_outside() || storage.serial < older_count_;
}

void ArrayBuilder::NoteStore(Storage& storage) {
  NoteWrite(storage);
  storage.contents.reset();
  stored_outside_ |= storage.is_outside();
}

void ArrayBuilder::FlushOutside() {
  for (Storage* storage : unsettled_) {
    if (storage->is_outside() && storage->memory_is_stale) Flush(*storage);
  }
}

void ArrayBuilder::Settle(absl::Span<Storage* const> live) {
  FlushOutside();
  for (Storage* storage : live) {
    if (!storage->is_constant && !storage->is_outside()) Flush(*storage);
  }
  DropUnsettled();
}

void ArrayBuilder::DropUnsettled() {
  has_settled_ = true;
  for (Storage* storage : std::exchange(unsettled_, {})) {
    if (storage->is_constant) continue;
    storage->contents.reset();
    storage->memory_is_stale = false;
  }
}

int ArrayBuilder::Output(Storage& storage) {
  if (storage.output_index) return *storage.output_index;
  const bool plain = !storage.memory && storage.strides == RowMajorStrides(storage.shape);
  Value output = plain && storage.contents ? *storage.contents : Flush(storage);
  // The runtime can copy only one swapped output back to its own memory, and its size must be known at the start. Any
  // other is copied here.
  const Graph& graph = builder_.graph();
  const auto is_swapped_output = [&](const Storage& other) { return other.is_swapped && other.output_index; };
  if (storage.is_swapped && (std::ranges::any_of(storages_, is_swapped_output) || HasGrowable(graph) ||
                             BoundSymbols(graph.nodes).OccurIn(storage.shape))) {
    const Value contents = Load(output, storage.shape, {storage.strides, 0});
    output = builder_.Alloc(storage.dtype, storage.shape, storage.strides);
    Store(output, {storage.strides, 0}, contents);
  }
  builder_.graph().outputs.push_back(output.id());
  outputs_.push_back(&storage);
  return storage.output_index.emplace(static_cast<int>(builder_.graph().outputs.size()) - 1);
}

Graph ArrayBuilder::Finish(const ShapeEnv& shapes) {
  FlushOutside();
  Graph& graph = builder_.graph();
  graph.symbol_hints = shapes.hints();
  for (int symbol = 0; symbol < std::ssize(shapes.hints()); ++symbol) {
    graph.symbol_names.push_back(absl::StrCat("s", symbol));
    graph.symbol_ranges.push_back(shapes.GuardedRange(symbol));
  }
  return std::move(graph);
}

}  // namespace suture
