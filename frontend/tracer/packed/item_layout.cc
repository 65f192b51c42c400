#include "frontend/tracer/packed/item_layout.h"

#include <algorithm>
#include <bit>

#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/trace.h"
#include "ir/arrays/formulas.h"

namespace suture {
namespace {

constexpr size_t kLongestNesting = 48;
constexpr double kExactInFloat = 0x1p53;
constexpr int kPythonTypes = 4;

std::optional<int> TagOf(const PyTypeObject* type) {
  const absl::Span<PyTypeObject* const> types = NumberTypes();
  const auto* found = std::ranges::find(types, type);
  return found != types.end() ? std::optional(static_cast<int>(found - types.begin())) : std::nullopt;
}

PyTypeObject* HintedType(const Object* object) { return object->hint ? Py_TYPE(object->hint.get()) : object->type; }

bool AddNumber(ItemLayout& layout, const PyTypeObject* type) {
  const std::optional<int> tag = TagOf(type);
  layout.nesting += '.';
  layout.fields.push_back({1U << tag.value_or(0)});
  return tag.has_value();
}

template <typename Items>
bool AddTuple(ItemLayout& layout, const Items& items, auto add) {
  layout.nesting += '(';
  const bool are_packed = std::ranges::all_of(
      items, [&](auto* item) { return layout.nesting.size() < kLongestNesting && add(layout, item); });
  layout.nesting += ')';
  return are_packed && !items.empty();
}

bool AddReal(ItemLayout& layout, PyObject* item) {
  if (PyTuple_CheckExact(item)) return AddTuple(layout, ItemsOf(item), AddReal);
  int overflow = 0;
  if (PyLong_CheckExact(item)) PyLong_AsLongLongAndOverflow(item, &overflow);
  return overflow == 0 && AddNumber(layout, Py_TYPE(item));
}

bool AddTraced(ItemLayout& layout, Object* item) {
  if (item == nullptr || item->is_placeholder_id()) return false;
  if (!item->is_new) return item->hint && AddReal(layout, item->hint.get());
  if (item->type == &PyTuple_Type) return AddTuple(layout, item->As<Sequence>()->items, AddTraced);
  const Choice* choice = item->As<Choice>();
  if (choice == nullptr) return AddNumber(layout, item->type);
  std::optional<ItemLayout> common = ItemLayout();
  for (Object* alternative : choice->alternatives) {
    const std::optional<ItemLayout> each = LayoutOf(alternative);
    if (!each || !(common = common->With(*each))) return false;
  }
  layout.nesting += common->nesting;
  layout.fields.insert(layout.fields.end(), common->fields.begin(), common->fields.end());
  return true;
}

Value Everywhere(Value condition) {
  return condition.rank() == 0 ? condition : Reduce(Op::kMin, condition, AllAxes(condition.rank()));
}

// `applies` says for which elements the cast must be exact.
Value CastExactly(Trace& trace, Value value, DType dtype, Value applies) {
  const DType from = value.dtype();
  if (from != dtype && IsInteger(from) && ByteSize(from) == 8) {
    const Value fits = IsInteger(dtype) ? Cast(value, DType::kI64) >= 0 : Abs(Cast(value, DType::kF64)) < kExactInFloat;
    trace.exits.Check(Everywhere(fits | ~applies));
  }
  return Cast(value, dtype);
}

Value Always(Builder& builder) { return builder.Constant(DType::kBool, Scalar::FromInt(DType::kBool, 1)); }
Value TagValue(Builder& builder, int tag) { return builder.Constant(DType::kU8, Scalar::FromInt(DType::kU8, tag)); }

// Appends a value and a tag for each number of the item.
void Flatten(Trace& trace, const ItemLayout& layout, Object* item, Value is_taken, Row& values, Row& tags) {
  if (const Choice* choice = item->As<Choice>()) {
    const size_t first = values.size();
    for (int i = 0; i < std::ssize(choice->alternatives); ++i) {
      const Value is_this = choice->tag == choice->first_tag + i;
      Row own_values(values.begin(), values.begin() + static_cast<ptrdiff_t>(first));
      Row own_tags(tags.begin(), tags.begin() + static_cast<ptrdiff_t>(first));
      Flatten(trace, layout, choice->alternatives[i], is_taken & is_this, own_values, own_tags);
      for (size_t at = first; at < values.size(); ++at) {
        own_values[at] = Select(is_this, own_values[at], values[at]);
        own_tags[at] = Select(is_this, own_tags[at], tags[at]);
      }
      values = std::move(own_values);
      tags = std::move(own_tags);
    }
  } else if (TypeOf(trace, item) == &PyTuple_Type) {
    for (Object* part : Objects(ItemsOf(trace, item))) Flatten(trace, layout, part, is_taken, values, tags);
  } else {
    const DType dtype = layout.fields[values.size()].dtype();
    values.push_back(CastExactly(trace, trace.values.NumberValue(item), dtype, is_taken));
    tags.push_back(TagValue(trace.builder(), *TagOf(HintedType(item))));
  }
}

Object* NumberOf(Trace& trace, int tag, Value held) {
  const DType dtype = DTypeOfTag(tag);
  const Value value = Cast(IsComplex(dtype) ? held : Real(held), dtype);
  return tag < kPythonTypes ? trace.values.Item(value)
                            : trace.values.NewArray({.array = trace.arrays().New(value, {}), .is_scalar = true});
}

Object* NumberOf(Trace& trace, const ItemLayout& layout, const Row& row, size_t field) {
  const std::vector<int> tags = layout.fields[field].tags();
  if (tags.size() == 1) return NumberOf(trace, tags[0], row[field]);
  Objects alternatives;
  Value position = trace.values.SizeValue(0);
  for (int tag : tags) {
    position =
        Select(row[layout.TagColumnOf(field)] == tag, trace.values.SizeValue(std::ssize(alternatives)), position);
    alternatives.push_back(NumberOf(trace, tag, row[field]));
  }
  return trace.objects.New(nullptr, Choice{position, 0, std::move(alternatives)});
}

}  // namespace

absl::Span<PyTypeObject* const> NumberTypes() {
  static const auto* const types = [] {
    auto* all = new std::vector<PyTypeObject*>{&PyBool_Type, &PyLong_Type, &PyFloat_Type, &PyComplex_Type};
    for (DType dtype : kNumpyDTypes) all->push_back(DescrOf(dtype)->typeobj);
    return all;
  }();
  return *types;
}

DType DTypeOfTag(int tag) {
  return tag < kPythonTypes ? *DTypeOfPythonType(NumberTypes()[tag]) : kNumpyDTypes[tag - kPythonTypes];
}

std::vector<int> ItemLayout::Field::tags() const {
  std::vector<int> all;
  for (uint32_t rest = types; rest != 0; rest &= rest - 1) all.push_back(std::countr_zero(rest));
  return all;
}

DType ItemLayout::Field::dtype() const {
  const std::vector<int> all = tags();
  const auto has = [&](auto test) { return std::ranges::any_of(all, test, DTypeOfTag); };
  if (!has([&](DType each) { return each != DTypeOfTag(all[0]); })) return DTypeOfTag(all[0]);
  return has(IsComplex) ? DType::kC128 : has(IsFloat) ? DType::kF64 : DType::kI64;
}

std::vector<DType> ItemLayout::ColumnTypes() const {
  std::vector<DType> dtypes;
  for (const Field& field : fields) dtypes.push_back(field.dtype());
  dtypes.resize(TagColumnOf(fields.size()), DType::kU8);
  return dtypes;
}

size_t ItemLayout::TagColumnOf(size_t field) const {
  return fields.size() + std::ranges::count_if(absl::MakeConstSpan(fields).first(field), &Field::is_mixed);
}

// NumPy rounds a Python number to a narrow float before it compares the two.
bool ItemLayout::IsComparable() const {
  return std::ranges::none_of(fields, [](const Field& field) {
    const auto is_narrow = [](DType dtype) { return IsFloat(dtype) && dtype != DType::kF64; };
    return IsComplex(field.dtype()) || (field.is_mixed() && std::ranges::any_of(field.tags(), is_narrow, DTypeOfTag));
  });
}

std::optional<ItemLayout> ItemLayout::With(const ItemLayout& other) const {
  if (is_unknown() || other.is_unknown()) return is_unknown() ? other : *this;
  if (nesting != other.nesting) return std::nullopt;
  ItemLayout both = *this;
  for (size_t i = 0; i < fields.size(); ++i) both.fields[i].types |= other.fields[i].types;
  return both;
}

std::optional<ItemLayout> LayoutOf(PyObject* item) {
  ItemLayout layout;
  return AddReal(layout, item) ? std::optional(layout) : std::nullopt;
}

std::optional<ItemLayout> LayoutOf(Object* item) {
  ItemLayout layout;
  return AddTraced(layout, item) ? std::optional(layout) : std::nullopt;
}

Row ToRow(Trace& trace, const ItemLayout& layout, Object* item) {
  Row row;
  Row tags;
  Flatten(trace, layout, item, Always(trace.builder()), row, tags);
  for (size_t field = 0; field < tags.size(); ++field) {
    if (layout.fields[field].is_mixed()) row.push_back(tags[field]);
  }
  return row;
}

Object* ToItem(Trace& trace, const ItemLayout& layout, const Row& row) {
  std::vector<Objects> open(1);
  size_t field = 0;
  for (char symbol : layout.nesting) {
    if (symbol == '(') {
      open.emplace_back();
      continue;
    }
    Object* item = symbol == '.' ? NumberOf(trace, layout, row, field++) : trace.objects.Tuple(std::move(open.back()));
    if (symbol == ')') open.pop_back();
    open.back().push_back(item);
  }
  return open[0][0];
}

Row Convert(Trace& trace, const Row& columns, const ItemLayout& from, const ItemLayout& to) {
  Row converted;
  for (size_t field = 0; field < to.fields.size(); ++field)
    converted.push_back(CastExactly(trace, columns[field], to.fields[field].dtype(), Always(trace.builder())));
  for (size_t field = 0; field < to.fields.size(); ++field) {
    if (!to.fields[field].is_mixed()) continue;
    const ItemLayout::Field& given = from.fields[field];
    converted.push_back(given.is_mixed() ? columns[from.TagColumnOf(field)]
                                         : Broadcast(TagValue(trace.builder(), given.tags()[0]), columns[0].shape()));
  }
  return converted;
}

void RequireNoNan(Trace& trace, const ItemLayout& layout, const Row& row) {
  for (size_t field = 0; field < layout.fields.size(); ++field) {
    if (IsInexact(row[field].dtype())) trace.exits.Check(Everywhere(~IsNan(row[field])));
  }
}

Value AreEqual(const ItemLayout& layout, const Row& a, const Row& b) {
  Value are_equal = a[0] == b[0];
  for (size_t field = 1; field < layout.fields.size(); ++field) are_equal = are_equal & (a[field] == b[field]);
  return are_equal;
}

Value IsLess(const ItemLayout& layout, const Row& a, const Row& b) {
  size_t field = layout.fields.size() - 1;
  Value is_less = a[field] < b[field];
  while (field-- > 0) is_less = (a[field] < b[field]) | ((a[field] == b[field]) & is_less);
  return is_less;
}

Value HashOf(const ItemLayout& layout, const Row& row) {
  Builder& builder = row[0].builder();
  const auto constant = [&](uint64_t bits) {
    return builder.Constant(DType::kU64, Scalar::FromInt(DType::kU64, static_cast<int64_t>(bits)));
  };
  Value hash = constant(0);
  for (Value number : absl::MakeConstSpan(row).first(layout.fields.size())) {
    // Adding zero gives both zeros the same bits.
    const Value bits =
        IsFloat(number.dtype()) ? Bitcast(Cast(number, DType::kF64) + 0.0, DType::kU64) : Cast(number, DType::kU64);
    hash = (hash ^ bits ^ Apply(Op::kShiftRight, {bits, constant(32)})) * constant(0x9E37'79B9'7F4A'7C15);
    hash = hash ^ Apply(Op::kShiftRight, {hash, constant(32)});
  }
  return Cast(hash, DType::kI64);
}

}  // namespace suture
