// Builds mutable, strided arrays, as NumPy and PyTorch have them, on top of the graph's immutable values.
//
// A storage keeps its contents as an SSA value for as long as it can. It gets memory only when part of it is written,
// when it is viewed in a way that no index map describes, or when it leaves the graph. So views and whole-array updates
// cost nothing and do not hinder fusion.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph/builder.h"
#include "ir/symbolic/shape_env.h"

namespace suture {

// A storage holds the elements that an array shares with its views. An *outside* storage exists before the graph runs.
struct Storage {
  DType dtype;
  Shape shape;
  Strides strides;
  std::string name;               // Only an outside storage has a name.
  int outside_id = -1;            // The frontend numbers the outside storages.
  std::optional<Value> memory;    // This is the `input` or `alloc` node, once there is one.
  std::optional<Value> contents;  // This is empty if the contents are only in memory.
  bool memory_is_stale = false;   // `contents` have yet to be stored.
  bool written = false;
  bool is_constant = false;  // It is never written, so `contents` are valid on every path.
  bool is_swapped = false;   // A `swap` exchanges its memory with another's, so it cannot simply be an output's memory.
  bool is_carried = false;   // A join variable puts other arrays' contents into it.
  bool is_frozen = false;    // A write throws FrozenWrite, because some view of the storage would not see it.
  // A copy can stand in for a view that cannot be expressed, such as one of another dtype. The program must never get
  // hold of such a copy. This is the step of the trace that made it, or -1 for any other storage.
  int64_t substitute_since = -1;
  bool is_tracked = false;     // Gradients flow to its contents.
  bool was_read_bare = false;  // A detached read of it was built without a `detach`, so it is too late to track it.
  int array_kind = 0;          // This is the frontend's code for the kind of object that owns the memory.
  std::optional<int> output_index;
  size_t serial = 0;

  bool is_outside() const { return outside_id >= 0; }
};

// A write to a frozen storage throws this.
struct FrozenWrite {};

enum class Part : uint8_t { kWhole, kReal, kImag };

// An array is a strided view of a storage.
struct Array {
  Storage* storage = nullptr;
  Shape shape;
  Affine address;
  std::optional<IndexMap> map;  // This restates `address` in the storage's own axes, if an index map can express it.
  Part part = Part::kWhole;     // A view may select one part of each complex element. `address` then counts parts.
  bool is_detached = false;     // No gradient flows through reads of it.
  // A view may read the storage's bits as another dtype: see reinterpret.h. Each of its elements then consists of one
  // or more adjacent elements of the storage, which `address` still counts.
  std::optional<DType> viewed_as;

  DType dtype() const { return viewed_as.value_or(address_dtype()); }
  // This is the unit in which `address` counts.
  DType address_dtype() const { return part == Part::kWhole ? storage->dtype : PartType(storage->dtype); }
  int pieces() const { return ByteSize(dtype()) / ByteSize(address_dtype()); }
  int rank() const { return static_cast<int>(shape.size()); }
  const Strides& strides() const { return address.strides; }

  // The extents must have passed through ShapeEnv::SpecializeZeroOrOne.
  Array View(Shape view_shape, const IndexMap& view_map) const;
  // Returns a view with a new shape and strides that starts at the same element.
  Array Restride(Shape view_shape, Strides view_strides) const;
  // Parts views the real or imaginary parts of a complex array, and Whole is its inverse.
  Array Parts(Part which) const;
  Array Whole() const;
};

class ArrayBuilder {
 public:
  explicit ArrayBuilder(bool inputs_may_alias) { builder_.graph().inputs_may_alias = inputs_may_alias; }

  Builder& builder() { return builder_; }

  // The storage becomes an input of the graph when it is first read or written.
  Array Outside(int outside_id, std::string name, DType dtype, Shape shape, Strides strides);
  // `strides` must leave no gaps.
  Array Empty(DType dtype, Shape shape, Strides strides);
  Array New(Value contents, Strides strides);

  static Array Whole(Storage& storage);

  Value Read(const Array& array);
  // `value` must have the dtype and shape of `array`, and no two elements of `array` may share an address.
  void Write(const Array& array, Value value);

  // Stores any pending contents, and returns the `input` or `alloc`. A caller that stores to it must call NoteStore.
  Value Flush(Storage& storage);
  void NoteStore(Storage& storage);
  // Returns whether the graph so far has a store to an outside storage.
  bool has_stored_outside() const { return stored_outside_; }
  // Counts the writes to outside storages, including those whose stores are still pending.
  int64_t outside_writes() const { return outside_writes_; }
  void FlushOutside();
  void MarkTime();
  // Returns whether a storage that existed at the last MarkTime has been written since.
  bool has_written_older() const { return has_written_older_; }
  // Moves the contents of the outside storages and the `live` ones to memory, and forgets their SSA values. Control
  // flow needs this, since the graph has no phis. The other storages must not be used again.
  void Settle(absl::Span<Storage* const> live);
  // Discards the contents that have been held as values since the last Settle.
  void DropUnsettled();

  // Adds a storage that the graph created to its outputs, and returns the index. Call it after the last write.
  int Output(Storage& storage);
  // Stores the pending writes to outside storages, and returns the graph, with the symbols of `shapes`.
  Graph Finish(const ShapeEnv& shapes);

  // Returns the storage behind each input of the graph.
  const std::vector<const Storage*>& inputs() const { return inputs_; }
  const std::vector<const Storage*>& outputs() const { return outputs_; }
  // This is also the `serial` of the next storage.
  size_t storage_count() const { return storages_.size(); }
  // Call this if an outside storage may be tracked later, so that detached reads of it get their `detach`.
  void ExpectGradients() { expects_gradients_ = true; }
  // `watcher` is called before each later write to an outside storage, and may throw.
  void WatchOutsideWrites(std::function<void(const Storage&)> watcher) { watcher_ = std::move(watcher); }

 private:
  Array Add(Storage storage);
  bool Shared(const Storage& storage) const { return storage.is_outside() && builder_.graph().inputs_may_alias; }
  Value Memory(Storage& storage);
  void NoteWrite(Storage& storage);

  Builder builder_;
  std::deque<Storage> storages_;
  std::vector<const Storage*> inputs_;
  std::vector<const Storage*> outputs_;
  std::vector<Storage*> unsettled_;
  std::function<void(const Storage&)> watcher_;
  size_t older_count_ = 0;
  int64_t outside_writes_ = 0;
  bool has_written_older_ = false;
  bool has_settled_ = false;
  bool stored_outside_ = false;
  bool expects_gradients_ = false;
};

}  // namespace suture
