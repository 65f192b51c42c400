// A *packed* container is a list, deque, dict or set of numbers or small tuples, whose items are in the graph's memory.
//
// A container is packed only if a loop changes its length or its keys, or if data picks its items. One that is older
// than the region is copied in by the guards, and back by the exit. See packing.h for how that is decided.
//
// An operation makes all its checks before it changes anything, since its side exit repeats the instruction.
#pragma once

#include <optional>
#include <vector>

#include "frontend/tracer/packed/columns.h"

namespace suture {

class PackedContainer {
 public:
  // `birthplace` identifies the Packing. The container has no valid state before Clear.
  PackedContainer(Trace& trace, size_t birthplace, const Packing& packing);

  size_t birthplace() const { return birthplace_; }
  const Packing& packing() const { return packing_; }
  // These list all of its state, so that it can be moved to another container of the same Packing.
  std::vector<Value> Variables() const;
  std::vector<Value> Growables() const;

  void Clear() const;
  Value Length() const { return length_.Get(); }
  // Replaces the contents by rows, or by one row of vectors. `values` is empty unless this is a dict.
  void Assign(const std::vector<Row>& items, const std::vector<Row>& values) const;

  // Returns the vectors from which an exit builds the container: the columns of the items and of the values. If keys
  // are removed, a last one tells those that a dict still has, or that a set has added rather than removed.
  Row ReadContents() const;

  // The methods from here on are for sequences, and are defined in packed_sequence.cc.
  // Takes a side exit unless the index, which may count from the end, is in range.
  Value PositionOf(Value index) const;
  Row At(Value position) const { return items_.Read(FromStart(position)); }
  Row Range(Value position, Value count) const;
  void Set(Value position, const Row& row) const { items_.Write(FromStart(position), row); }
  // The row may consist of vectors.
  void Append(const Row& row) const;
  void AppendLeft(const Row& row) const;
  void Insert(Value position, const Row& row) const;
  void Erase(Value position) const;
  void EraseFirst() const;
  void EraseLast() const { length_.Set(Length() - 1); }
  // These give the list the very order that `heapq` would. SiftUp finds the place of a row that has just been put last,
  // and SiftDown that of a row which takes the place of the one at `position`.
  void SiftUp(Value top, Value position, const Row& row) const;
  void SiftDown(Value position, const Row& row) const;
  // Makes `order`, a list of ints, hold the positions of the items in a stable order.
  void SortInto(const PackedContainer& order, bool is_descending) const;

  // The methods from here on are for dicts and sets, and are defined in packed_table.cc.
  struct Lookup {
    Value slot;
    Value entry;  // This is negative if the key is absent.

    Value is_found() const { return entry >= 0; }
  };
  Lookup Find(const Row& key) const;
  // The result is arbitrary if the key is absent.
  Row ValueAt(const Lookup& found) const;
  void Put(const Row& key, const Row& value) const;
  void Remove(const Row& key, const Lookup& found) const;
  // Returns the keys in the order of their insertion, as vectors.
  Row Keys() const;

 private:
  Value FromStart(Value position) const {
    return packing_.form == Packing::Form::kDeque ? start_.Get() + position : position;
  }
  void Move(Value from, Value to, Value count) const;
  bool has_history() const { return packing_.form == Packing::Form::kSet && packing_.loses_keys; }
  void Record(const Row& key, bool is_added) const;
  void Rehash() const;

  Trace& trace_;
  size_t birthplace_;
  Packing packing_;
  Columns items_;
  Variable length_;
  Variable start_;  // A deque's first item is in this row.

  // A dict or set has its *entries* in the rows of `items_` in the order of their insertion, and a hash table with open
  // addressing, whose *slots* hold the numbers of entries. A removed entry stays until the table is rebuilt.
  Columns values_;
  Columns is_present_;
  Columns slots_;
  Variable entries_;
  Variable mask_;
  // The order of a real set depends on all that has happened to it, so the exit must repeat each addition and removal.
  Columns history_;
  Columns was_added_;
  Variable history_length_;
};

}  // namespace suture
