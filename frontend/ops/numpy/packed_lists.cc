#include "frontend/ops/numpy/packed_lists.h"

#include <algorithm>

#include "frontend/tracer/packed/packed_container.h"

namespace suture::numpy {
namespace {

DType Promoted(DType a, DType b) { return ResultType({{Operand::Kind::kScalar, a}, {Operand::Kind::kScalar, b}}); }

Value IsTrueOfAll(Value conditions) { return Reduce(Op::kMin, conditions, {0}); }

// The dtype depends on which types really occur. This takes a side exit unless those settle the widest one.
DType CommonDType(Trace& trace, const ItemLayout& layout, const Row& columns) {
  DType widest = DType::kBool;
  DType certain = DType::kBool;
  for (const ItemLayout::Field& field : layout.fields) {
    for (int tag : field.tags()) widest = Promoted(widest, DTypeOfTag(tag));
    const auto has_own_dtype = [&](int tag) { return DTypeOfTag(tag) == field.dtype(); };
    if (std::ranges::all_of(field.tags(), has_own_dtype)) certain = Promoted(certain, field.dtype());
  }
  Value is_settled = trace.values.SizeValue(widest == certain ? 1 : 0) != 0;
  for (size_t field = 0; field < layout.fields.size() && widest != certain; ++field) {
    for (int tag : layout.fields[field].is_mixed() ? layout.fields[field].tags() : std::vector<int>()) {
      if (Promoted(certain, DTypeOfTag(tag)) == widest)
        is_settled = is_settled | ~IsTrueOfAll(columns[layout.TagColumnOf(field)] != tag);
    }
  }
  trace.exits.Check(is_settled);
  return widest;
}

// NumPy raises or wraps, depending on an item's type, where an integer dtype cannot hold it.
Value ConvertItems(Trace& trace, Value column, DType dtype) {
  if (!IsInteger(dtype) || column.dtype() == dtype) return Convert(trace, column, dtype);
  if (IsComplex(column.dtype())) Decline("complex items and an integer dtype");
  const Value whole = IsFloat(column.dtype()) ? Apply(Op::kTrunc, {column}) : column;
  const Value converted = Cast(whole, dtype);
  const Value is_exact = (Cast(converted, whole.dtype()) == whole) &
                         ((Cast(converted, DType::kF64) < 0) == (Cast(whole, DType::kF64) < 0));
  trace.exits.Check(IsTrueOfAll(is_exact & (Abs(Cast(whole, DType::kF64)) < 0x1p63)));
  return converted;
}

}  // namespace

std::optional<Operand> FromPackedList(Trace& trace, Object* list, std::optional<DType> dtype) {
  if (TypeOf(trace, list) != &PyList_Type) return std::nullopt;
  trace.packer.AskIfLong(list);
  const PackedContainer* packed = trace.packer.Open(list);
  if (packed == nullptr) return std::nullopt;
  const ItemLayout& layout = packed->packing().items;
  const int64_t width = std::ssize(layout.fields);
  const bool has_rows = layout.nesting != ".";
  if (has_rows && !layout.is_unknown() && std::ssize(layout.nesting) != width + 2) Decline("a list of nested tuples");
  // An empty list gives a vector of floats.
  const auto is_double = [](int tag) { return DTypeOfTag(tag) == DType::kF64; };
  const bool is_like_empty = !has_rows && (dtype || std::ranges::all_of(layout.fields[0].tags(), is_double));
  if (layout.is_unknown() || (!is_like_empty && trace.Branch(packed->Length() == 0)))
    return Allocate(trace, dtype.value_or(DType::kF64), {0}, {0});
  const Row columns = packed->Range(trace.values.SizeValue(0), packed->Length());
  if (!dtype) dtype = CommonDType(trace, layout, columns);
  if (!has_rows) return ArrayFromValue(trace, ConvertItems(trace, columns[0], *dtype));
  Operand table = Allocate(trace, *dtype, {columns[0].shape()[0], width}, {0, 1});
  for (int field = 0; field < width; ++field)
    Write(trace, table.View(Pick(table.array, 1, field)), ConvertItems(trace, columns[field], *dtype));
  return table;
}

}  // namespace suture::numpy
