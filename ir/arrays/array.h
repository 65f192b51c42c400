// Mutable, strided arrays, as array libraries have them, on top of the graph's immutable values.
//
// A storage keeps its contents as a value for as long as it can, and gets memory only when part of it is written,
// when it is viewed in a way that no index map describes, or when it leaves the graph. So views and whole-array
// updates cost nothing and do not hinder fusion.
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

struct Storage {
  DType dtype;
  Shape shape;
  Strides strides;
  std::string name;               // Of an outside storage.
  int outside_id = -1;            // The frontend's number for memory that exists before the graph runs.
  std::optional<Value> memory;    // The `input` or `alloc`, once there is one.
  std::optional<Value> contents;  // Unless only memory has them.
  bool memory_is_stale = false;   // `contents` have yet to be stored.
  bool written = false;
  bool is_constant = false;  // Never written, so its contents hold on every path.
  bool is_swapped = false;   // Its memory is traded with another's, and so cannot be that of an output.
  bool is_frozen = false;    // It has a view that a write would not keep up with.
  // If it is a copy that stands for a view as another dtype, and so must not be seen: the step that has made it.
  int64_t stands_in_since = -1;
  bool is_tracked = false;     // Gradients flow to its contents.
  bool was_read_bare = false;  // A detached read of it has no marker, so it is too late to track it.
  int holder = 0;              // The frontend's number for the kind of object that holds the memory.
  std::optional<int> output_index;
  size_t serial = 0;

  bool is_outside() const { return outside_id >= 0; }
};

// Thrown by a write to a frozen storage.
struct FrozenWrite {};

enum class Part : uint8_t { kWhole, kReal, kImag };

struct Array {
  Storage* storage = nullptr;
  Shape shape;
  Affine address;
  std::optional<IndexMap> map;  // The same as `address`, in the storage's own axes, if it can be said that way.
  Part part = Part::kWhole;     // Of each element of a complex storage. `address` then counts parts.
  bool is_detached = false;     // No gradient flows through reads of it.

  DType dtype() const { return part == Part::kWhole ? storage->dtype : PartType(storage->dtype); }
  int rank() const { return static_cast<int>(shape.size()); }
  const Strides& strides() const { return address.strides; }

  // Extents must have been through ShapeEnv::SpecializeZeroOrOne.
  Array View(Shape view_shape, const IndexMap& view_map) const;
  // Starts at the same element.
  Array Restride(Shape view_shape, Strides view_strides) const;
  // The real or imaginary parts of a complex array, and the complex array that a view of parts was taken from.
  Array Parts(Part which) const;
  Array Whole() const;
};

class ArrayBuilder {
 public:
  explicit ArrayBuilder(bool inputs_may_alias) { builder_.graph().inputs_may_alias = inputs_may_alias; }

  Builder& builder() { return builder_; }

  // Becomes an input of the graph when it is first read or written.
  Array Outside(int outside_id, std::string name, DType dtype, Shape shape, Strides strides);
  // `strides` must leave no gaps.
  Array Empty(DType dtype, Shape shape, Strides strides);
  Array New(Value contents, Strides strides);

  static Array Whole(Storage& storage);

  Value Read(const Array& array);
  // `value` has the dtype and shape of `array`, no two of whose elements may share an address.
  void Write(const Array& array, Value value);

  // The `input` or `alloc`, with the contents in it. Whoever stores to it must call NoteStore.
  Value Flush(Storage& storage);
  void NoteStore(Storage& storage);
  // Whether anything outside has been changed so far.
  bool has_stored_outside() const { return stored_outside_; }
  int64_t outside_writes() const { return outside_writes_; }  // This also counts those that are not stored yet.
  void FlushOutside();
  void MarkTime();
  // Whether a storage that existed at the last MarkTime has been written since.
  bool has_written_older() const { return has_written_older_; }
  // Leaves the outside storages and those that are `live` in memory alone, as control flow needs: no value holds their
  // contents on every path. The others must not be used again.
  void Settle(absl::Span<Storage* const> live);
  // Goes back to how the last Settle left things.
  void DropUnsettled();

  // Makes a new storage a result of the graph, after its last write.
  int Output(Storage& storage);
  // Stores what is left to store. The graph takes its symbols from `shapes`.
  Graph Finish(const ShapeEnv& shapes);

  // The storage behind each input of the graph.
  const std::vector<const Storage*>& inputs() const { return inputs_; }
  const std::vector<const Storage*>& outputs() const { return outputs_; }
  // The serial of the next one.
  size_t storage_count() const { return storages_.size(); }
  // Call if an outside storage may come to be tracked.
  void ExpectGradients() { expects_gradients_ = true; }
  // `watcher` is told of each later write to an outside storage, and may throw.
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
