#include "frontend/ops/numpy/guises/records.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/memory_views.h"
#include "frontend/ops/numpy/subscript.h"
#include "frontend/python/containers.h"
#include "frontend/tracer/state/containers.h"
#include "ir/arrays/reinterpret.h"

namespace suture::numpy {
namespace {

constexpr size_t kMostFieldsToCopy = 64;

struct Member {
  PyArray_Descr* descr;  // For a sub-array, this is the dtype of its elements.
  int64_t offset;
  Shape shape;  // Only a sub-array has axes.

  bool is_records() const { return PyDataType_HASFIELDS(descr); }
};

Member MemberNamed(PyArray_Descr* records, PyObject* name) {
  PyObject* entry = PyDict_GetItem(PyDataType_FIELDS(records), name);
  if (entry == nullptr) Reject();
  Member member{AsDescr(ItemsOf(entry)[0]), PyLong_AsLongLong(ItemsOf(entry)[1])};
  while (const PyArray_ArrayDescr* subarray = PyDataType_SUBARRAY(member.descr)) {
    for (PyObject* extent : ItemsOf(subarray->shape)) member.shape.push_back(PyLong_AsLongLong(extent));
    member.descr = subarray->base;
  }
  return member;
}

std::vector<Member> MembersOf(PyArray_Descr* records) {
  std::vector<Member> members;
  for (PyObject* name : ItemsOf(PyDataType_NAMES(records))) members.push_back(MemberNamed(records, name));
  return members;
}

// Returns the parts of a record as plain numbers. A field that is not numbers, such as a string, becomes its bytes.
std::vector<Member> PlainMembersOf(PyArray_Descr* records) {
  std::vector<Member> plain;
  for (Member member : MembersOf(records)) {
    if (member.is_records() && member.shape.empty()) {
      for (const Member& inner : PlainMembersOf(member.descr))
        plain.push_back({inner.descr, member.offset + inner.offset, inner.shape});
      continue;
    }
    const std::optional<DType> dtype = CarrierDType(member.descr);
    if (!dtype) member.shape.push_back(PyDataType_ELSIZE(member.descr));
    member.descr = DescrOf(dtype.value_or(DType::kU8));
    if (!IsEmpty(member.shape)) plain.push_back(std::move(member));
  }
  return plain;
}

// Returns the widest dtype of which every field is made up.
DType UnitOfRecords(PyArray_Descr* records) {
  const std::vector<Member> members = PlainMembersOf(records);
  int64_t bytes = std::gcd(int64_t{8}, int64_t{PyDataType_ELSIZE(records)});
  for (const Member& member : members)
    bytes = std::gcd(std::gcd(bytes, member.offset), int64_t{ByteSize(PartType(*DTypeOf(member.descr)))});
  const auto is_like_first = [&](const Member& member) { return member.descr == members[0].descr; };
  const DType first = members.empty() ? DType::kBool : *DTypeOf(members[0].descr);
  const bool is_uniform = std::ranges::all_of(members, is_like_first) && ByteSize(first) == bytes;
  return is_uniform && first != DType::kBool ? first : UnsignedOfSize(bytes);
}

// Returns the view of a member's carrier in the records that start at `starts`.
Operand ViewOfMember(Trace& trace, const Operand& starts, const Member& member) {
  const std::optional<DType> dtype = member.is_records() ? starts.dtype : CarrierDType(member.descr);
  const int64_t bytes = PyDataType_ELSIZE(member.descr);
  if (!dtype || bytes == 0 || IsEmpty(member.shape)) Decline("a field that does not hold numbers or times");
  const Array field = ViewWithin(trace, starts.array, {*dtype, member.offset, member.shape, bytes});
  return {Operand::Kind::kView, *dtype, field, starts.writeable};
}

// Returns nullopt if the index is a subscript of the array.
std::optional<Member> MemberAt(Trace& trace, const Guise& records, Object* index) {
  if (TypeOf(trace, index) == &PyUnicode_Type) return MemberNamed(records.descr(), Fix(trace, index));
  if (const Objects* items = PlainItems(trace, index); items != nullptr && index->type == &PyList_Type) {
    if (!items->empty() && TypeOf(trace, items->front()) == &PyUnicode_Type) Decline("a list of fields");
  }
  if (!records.is_scalar()) return std::nullopt;
  if (TypeOf(trace, index) != &PyLong_Type) DeclineObject(trace, index);
  const std::vector<Member> members = MembersOf(records.descr());
  return members[NormalizeAxis(IntegerOf(trace, index), static_cast<int>(members.size()))];
}

std::vector<Member> MembersToCopy(PyArray_Descr* records) {
  std::vector<Member> members = PlainMembersOf(records);
  if (members.size() > kMostFieldsToCopy) Decline("records of so many fields");
  return members;
}

// Returns the part of a field that an index of its records picks. The axes of a sub-array stay last.
Subscript SubscriptOfField(Trace& trace, const Operand& field, const Member& member, Object* index) {
  if (!member.shape.empty() && TypeOf(trace, index) == &PyTuple_Type) Decline("several indices and a sub-array field");
  return ToSubscript(trace, field, index);
}

Object* GatherRecords(Trace& trace, const Guise& records, const Subscript& subscript, Object* index) {
  const Shape shape = ToPicks(trace, subscript).ResultShape();
  if (shape.size() != 1 || records.object->type != &PyArray_Type) Decline("such an advanced index of records");
  Object* result = NewRecords(trace, records.dtype, shape, false);
  const Operand from = StartsOfRecords(trace, records);
  const Operand to = StartsOfRecords(trace, *GuiseOf(trace, result));
  for (const Member& member : MembersToCopy(records.descr())) {
    const Operand picked =
        ReadAdvanced(trace, SubscriptOfField(trace, ViewOfMember(trace, from, member), member, index));
    Write(trace, ViewOfMember(trace, to, member), Read(trace, picked));
  }
  return result;
}

// Converts a tuple or a number to one record. Nothing visible is written yet, since any item may fail to convert.
Guise ToRecord(Trace& trace, Object* dtype, Object* value) {
  const bool is_tuple = TypeOf(trace, value) == &PyTuple_Type;
  if (!is_tuple && !DTypeOfPythonType(value->type)) DeclineObject(trace, value);
  const Guise record = *GuiseOf(trace, NewRecords(trace, dtype, {}, false));
  const absl::Span<PyObject* const> names = ItemsOf(PyDataType_NAMES(record.descr()));
  const Objects items = is_tuple ? ItemsOf(trace, value) : Objects(names.size(), value);
  if (items.size() != names.size()) Reject();
  for (size_t i = 0; i < items.size(); ++i) {
    Object* field = GetFromRecords(trace, record, trace.objects.Constant(names[i]));
    numpy::Apply(trace, Operation::kSetItem, {items[i], field, trace.objects.Tuple({})});
  }
  return record;
}

// Assigns field by field, as NumPy does, which leaves the padding alone.
void AssignRecords(Trace& trace, const Guise& records, Object* index, Object* value) {
  const Operand to = StartsOfRecords(trace, records);
  if (!to.writeable) Reject();
  const Subscript whole = ToSubscript(trace, to, index);
  std::optional<Guise> source = GuiseOf(trace, value);
  if (!source) source = ToRecord(trace, records.dtype, value);
  if (!IsSameDType(source->descr(), records.descr())) Decline("records of another dtype");
  const Operand from = StartsOfRecords(trace, *source);
  if (from.rank() > 0) {
    if (!whole.is_basic() || from.rank() > whole.view.rank()) Decline("an array of records and such an index");
    // NumPy's result for overlapping vectors depends on the order in which it copies.
    if (from.rank() == 1 && whole.view.rank() == 1 && from.array.strides() != whole.view.array.strides() &&
        (MayShareMemory(trace, from, to) || (from.array.storage->is_outside() && to.array.storage->is_outside())))
      Decline("records that may overlap and have different strides");
  }
  const std::vector<Member> members = MembersToCopy(records.descr());
  Objects values;
  for (const Member& member : members)
    values.push_back(ToObject(trace, ArrayFromValue(trace, Read(trace, ViewOfMember(trace, from, member)))));
  for (size_t i = 0; i < members.size(); ++i) {
    if (whole.is_basic()) {
      Write(trace, ViewOfMember(trace, whole.view, members[i]), Read(trace, ToOperand(trace, values[i])));
    } else {
      WriteAdvanced(trace, SubscriptOfField(trace, ViewOfMember(trace, to, members[i]), members[i], index), values[i]);
    }
  }
}

}  // namespace

Operand StartsOfRecords(Trace& trace, const Guise& records) {
  const Operand carrier = ToOperand(trace, records.carrier);
  const bool is_whole = carrier.kind == Operand::Kind::kOwner && !carrier.array.storage->is_outside();
  return carrier.View(is_whole ? Pick(carrier.array, carrier.rank() - 1, 0) : carrier.array);
}

Object* NewRecords(Trace& trace, Object* dtype, const Shape& shape, bool is_zeroed) {
  PyArray_Descr* descr = AsDescr(dtype->hint.get());
  const DType unit = UnitOfRecords(descr);
  Shape units = shape;
  units.push_back(PyDataType_ELSIZE(descr) / ByteSize(unit));
  RequireAllocatable(trace, units);
  const Operand memory = Allocate(trace, unit, units, AllAxes(Rank(units)));
  if (is_zeroed) Write(trace, memory, SizeValue(trace.builder(), 0, unit));
  return Disguise(trace, ToObject(trace, memory), dtype);
}

Object* CopyRecords(Trace& trace, const Guise& records) {
  Object* copy = NewRecords(trace, records.dtype, StartsOfRecords(trace, records).shape(), false);
  AssignRecords(trace, *GuiseOf(trace, copy), trace.objects.Constant(Py_Ellipsis), records.object);
  return copy;
}

bool HasField(const Guise& records, PyObject* name) {
  return records.is_records() && PyDict_GetItem(PyDataType_FIELDS(records.descr()), name) != nullptr;
}

Object* GetFromRecords(Trace& trace, const Guise& records, Object* index) {
  const Operand starts = StartsOfRecords(trace, records);
  if (const std::optional<Member> member = MemberAt(trace, records, index)) {
    if (member->is_records() && records.descr()->typeobj != &PyVoidArrType_Type)
      Decline("nested records of a recarray");
    const Operand field = ViewOfMember(trace, starts, *member);
    const bool is_element = records.is_scalar() && member->shape.empty();
    return DisguiseView(trace, records, field, DTypeObject(trace, member->descr), is_element);
  }
  const Subscript subscript = ToSubscript(trace, starts, index);
  if (!subscript.is_basic()) return GatherRecords(trace, records, subscript, index);
  if (subscript.copies) Decline("an array of rank 0 as an index of records");
  return DisguiseView(trace, records, subscript.view, records.dtype, subscript.is_element);
}

void SetInRecords(Trace& trace, const Guise& records, Object* index, Object* value) {
  const std::optional<Member> member = MemberAt(trace, records, index);
  if (!member) return AssignRecords(trace, records, index, value);
  const Operand view = ViewOfMember(trace, StartsOfRecords(trace, records), *member);
  Object* field = Disguise(trace, ToObject(trace, view), DTypeObject(trace, member->descr));
  Object* all = records.is_scalar() ? trace.objects.Tuple({}) : trace.objects.Constant(Py_Ellipsis);
  numpy::Apply(trace, Operation::kSetItem, {value, field, all});
}

}  // namespace suture::numpy
