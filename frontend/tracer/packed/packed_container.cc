#include "frontend/tracer/packed/packed_container.h"

#include <algorithm>
#include <iterator>

namespace suture {
namespace {

// Returns a layout of one Python number, or the unknown layout, which has no columns.
ItemLayout LayoutIf(bool is_needed, PyObject* example) { return is_needed ? *LayoutOf(example) : ItemLayout(); }

Variable NewCounter(Trace& trace) { return Variable::Unset(trace.builder(), DType::kI64); }

}  // namespace

PackedContainer::PackedContainer(Trace& trace, size_t birthplace, const Packing& packing)
    : trace_(trace),
      birthplace_(birthplace),
      packing_(packing),
      items_(trace, packing.items),
      length_(NewCounter(trace)),
      start_(NewCounter(trace)),
      values_(trace, packing.values),
      is_present_(trace, LayoutIf(packing.loses_keys, Py_True)),
      slots_(trace, LayoutIf(packing.has_keys(), trace.objects.Int(0)->hint.get())),
      entries_(NewCounter(trace)),
      mask_(NewCounter(trace)),
      history_(trace, has_history() ? packing.items : ItemLayout()),
      was_added_(trace, LayoutIf(has_history(), Py_True)),
      history_length_(NewCounter(trace)) {}

std::vector<Value> PackedContainer::Variables() const {
  return {length_.memory(), start_.memory(), entries_.memory(), mask_.memory(), history_length_.memory()};
}

std::vector<Value> PackedContainer::Growables() const {
  std::vector<Value> all;
  for (const Columns* columns : {&items_, &values_, &is_present_, &slots_, &history_, &was_added_})
    all.insert(all.end(), columns->memory().begin(), columns->memory().end());
  return all;
}

void PackedContainer::Clear() const {
  for (Value variable : Variables()) Store(variable, {}, trace_.values.SizeValue(0));
}

void PackedContainer::Assign(const std::vector<Row>& items, const std::vector<Row>& values) const {
  const bool are_vectors = !items.empty() && items[0][0].rank() == 1;
  const SymInt count = are_vectors ? items[0][0].shape()[0] : SymInt(std::ssize(items));
  const Value length = trace_.values.SizeValue(count);
  // Reading the value of an absent key needs a row to read.
  for (const Columns* columns : {&items_, &values_, &is_present_}) columns->Reserve(length + 1);
  for (size_t i = 0; i < items.size(); ++i) {
    items_.Write(IntegerLike(length, static_cast<int64_t>(i)), items[i]);
    if (!values.empty()) values_.Write(IntegerLike(length, static_cast<int64_t>(i)), values[i]);
  }
  length_.Set(length);
  start_.Set(IntegerLike(length, 0));
  if (!packing_.has_keys()) return;
  if (count != 0) is_present_.Write(IntegerLike(length, 0), {Broadcast(length == length, {count})});
  entries_.Set(length);
  Rehash();
}

Row PackedContainer::ReadContents() const {
  const Value zero = trace_.values.SizeValue(0);
  const Variable& rows = has_history() ? history_length_ : packing_.has_keys() ? entries_ : length_;
  const SymInt count = BindNatural(trace_, rows.Get());
  Row all = (has_history() ? history_ : items_).Read(FromStart(zero), count);
  for (const Columns* more : {&values_, has_history() ? &was_added_ : &is_present_})
    std::ranges::copy(more->Read(zero, count), std::back_inserter(all));
  return all;
}

}  // namespace suture
