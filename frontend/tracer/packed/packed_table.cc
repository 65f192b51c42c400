// Builds the operations of packed dicts and sets.
#include "frontend/tracer/packed/packed_container.h"
#include "ir/arrays/formulas.h"
#include "ir/graph/counted_loop.h"

namespace suture {
namespace {

constexpr int64_t kLeastSlots = 16;
constexpr int64_t kSlotsForEachKey = 4;  // A table is rebuilt with at least this many, once it is half full.
// A set that has a longer history is handed to the interpreter, so that its memory stays bounded.
constexpr int64_t kLongestHistory = 1 << 26;

Value Flag(Value any, bool value) { return any.builder().Constant(DType::kBool, Scalar::FromInt(DType::kBool, value)); }

}  // namespace

PackedContainer::Lookup PackedContainer::Find(const Row& key) const {
  const Value mask = mask_.Get();
  const Variable slot(HashOf(packing_.items, key) & mask);
  const Variable entry = Variable::Unset(trace_.builder(), DType::kI64);
  Repeat(trace_.builder(), [&](const LoopExit& exit) {
    const Value candidate = slots_.Read(slot.Get())[0];
    entry.Set(candidate);
    exit.Unless(candidate >= 0);
    const Value is_equal = AreEqual(packing_.items, items_.Read(candidate), key);
    exit.Unless(~(packing_.loses_keys ? is_equal & is_present_.Read(candidate)[0] : is_equal));
    slot.Set((slot.Get() + 1) & mask);
  });
  return {slot.Get(), entry.Get()};
}

Row PackedContainer::ValueAt(const Lookup& found) const {
  return values_.Read(Maximum(found.entry, IntegerLike(found.entry, 0)));
}

void PackedContainer::Put(const Row& key, const Row& value) const {
  if (has_history()) trace_.exits.Check(history_length_.Get() < kLongestHistory);
  const Lookup found = Find(key);
  const Value entry = Select(found.is_found(), found.entry, entries_.Get());
  values_.Reserve(entry + 1);
  values_.Write(entry, value);
  If(~found.is_found(), [&] {
    items_.Reserve(entry + 1);
    items_.Write(entry, key);
    is_present_.Reserve(entry + 1);
    is_present_.Write(entry, {Flag(entry, true)});
    slots_.Write(found.slot, {entry});
    entries_.Set(entry + 1);
    length_.Set(Length() + 1);
    Record(key, true);
    If(2 * entry >= mask_.Get(), [&] { Rehash(); });
  });
}

void PackedContainer::Remove(const Row& key, const Lookup& found) const {
  If(found.is_found(), [&] {
    is_present_.Write(found.entry, {Flag(found.entry, false)});
    length_.Set(Length() - 1);
    Record(key, false);
  });
}

void PackedContainer::Record(const Row& key, bool is_added) const {
  if (!has_history()) return;
  const Value end = history_length_.Get();
  history_.Reserve(end + 1);
  history_.Write(end, key);
  was_added_.Reserve(end + 1);
  was_added_.Write(end, {Flag(end, is_added)});
  history_length_.Set(end + 1);
}

Row PackedContainer::Keys() const {
  if (packing_.loses_keys) If(entries_.Get() != Length(), [&] { Rehash(); });
  return Range(trace_.values.SizeValue(0), Length());
}

// Drops the entries that have been removed, and puts the others in a new table.
void PackedContainer::Rehash() const {
  Builder& builder = trace_.builder();
  const Value zero = trace_.values.SizeValue(0);
  const Variable size(zero + kLeastSlots);
  Repeat(builder, [&](const LoopExit& exit) {
    exit.Unless(size.Get() < kSlotsForEachKey * Length());
    size.Set(2 * size.Get());
  });
  const Value mask = size.Get() - 1;
  mask_.Set(mask);
  slots_.Reserve(mask + 1);
  // The cost model should see only the share of this work that falls to one key.
  slots_.Write(zero, {Broadcast(zero - 1, {BindNatural(trace_, mask + 1, kLeastSlots)})});
  if (packing_.items.is_unknown()) return;
  const Variable kept(zero);
  ForEachIndex(trace_, BindNatural(trace_, entries_.Get(), 1), [&](const SymInt& index) {
    const Value entry = trace_.values.SizeValue(index);
    If(packing_.loses_keys ? is_present_.Read(entry)[0] : Flag(entry, true), [&] {
      const Variable slot(HashOf(packing_.items, items_.Read(entry)) & mask);
      Repeat(builder, [&](const LoopExit& exit) {
        exit.Unless(slots_.Read(slot.Get())[0] >= 0);
        slot.Set((slot.Get() + 1) & mask);
      });
      slots_.Write(slot.Get(), {kept.Get()});
      for (const Columns* columns : {&items_, &values_, &is_present_}) {
        if (packing_.loses_keys) columns->Write(kept.Get(), columns->Read(entry));
      }
      kept.Set(kept.Get() + 1);
    });
  });
  entries_.Set(kept.Get());
}

}  // namespace suture
