#include "frontend/tracer/packed/boxing.h"

#include <algorithm>
#include <utility>

#include "frontend/ops/library_function.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

using Form = Packing::Form;

// Visits the items, or the keys and values, through the builtin base type, until `visit` returns false.
template <typename Visit>
bool ForEachEntry(PyObject* container, Visit visit) {
  if (PyList_Check(container))
    return std::ranges::all_of(ItemsOf(container), [&](PyObject* item) { return visit(item, nullptr); });
  const bool is_dict = PyDict_Check(container);
  if (!is_dict) {
    const Ref items = Ref::Checked(PySequence_List(container));
    return ForEachEntry(items.get(), visit);
  }
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(container, &position, &key, &value) != 0;) {
    if (!visit(key, value)) return false;
  }
  return true;
}

Ref Describe(const ItemLayout& layout) {
  const Ref described = Ref::Checked(PyTuple_New(std::ssize(layout.fields) + 1));
  PyTuple_SET_ITEM(described.get(), 0, Py_NewRef(Intern(layout.nesting)));
  for (Py_ssize_t i = 1; const ItemLayout::Field& field : layout.fields)
    PyTuple_SET_ITEM(described.get(), i++, Ref::Checked(PyLong_FromLong(field.types)).release());
  return described;
}

// One of the two dtypes holds the other exactly.
Scalar CastScalar(const Scalar& number, DType from, DType to) {
  if (from == to) return number;
  if (IsComplex(from)) {
    return IsComplex(to) ? Scalar::FromComplex(to, number.real().as_float(), number.imag().as_float())
                         : Scalar::FromFloat(to, number.real().as_float());
  }
  return IsFloat(from) ? Scalar::FromFloat(to, number.as_float()) : Scalar::FromInt(to, number.as_int());
}

// A Table is the columns of one layout in ndarrays.
class Table {
 public:
  explicit Table(PyObject* description) : layout_{ToUtf8(PyTuple_GET_ITEM(description, 0))} {
    for (PyObject* types : ItemsOf(description).subspan(1))
      layout_.fields.push_back({static_cast<uint32_t>(PyLong_AsLong(types))});
    dtypes_ = layout_.ColumnTypes();
    for (size_t field = 0; field < layout_.fields.size(); ++field) {
      first_tags_.push_back(layout_.fields[field].tags()[0]);
      tag_columns_.push_back(layout_.fields[field].is_mixed() ? layout_.TagColumnOf(field) : 0);
    }
  }

  void Allocate(npy_intp rows, std::vector<Ref>& all) {
    for (DType dtype : dtypes_)
      Take(all.emplace_back(Ref::Checked(PyArray_SimpleNew(1, &rows, DescrOf(dtype)->type_num))).get());
  }
  void Take(PyObject* column) { columns_.push_back(PyArray_BYTES(AsNdarray(column))); }
  size_t width() const { return dtypes_.size(); }

  bool Store(npy_intp row, PyObject* item) const {
    Cursor cursor{row};
    return !layout_.is_unknown() && Store(cursor, item);
  }
  Ref Load(npy_intp row) const {
    Cursor cursor{row};
    return Load(cursor);
  }

 private:
  struct Cursor {
    npy_intp row;
    size_t symbol = 0;
    size_t field = 0;
  };

  void* Element(size_t column, npy_intp row) const { return columns_[column] + row * ByteSize(dtypes_[column]); }

  bool Store(Cursor& cursor, PyObject* item) const {
    const char symbol = layout_.nesting[cursor.symbol++];
    if (symbol != '.') {
      return symbol == '(' && PyTuple_CheckExact(item) &&
             std::ranges::all_of(ItemsOf(item), [&](PyObject* part) { return Store(cursor, part); }) &&
             layout_.nesting[cursor.symbol++] == ')';
    }
    const size_t field = cursor.field++;
    const auto tag = static_cast<int>(std::ranges::find(types_, Py_TYPE(item)) - types_.begin());
    int overflow = 0;
    if (PyLong_CheckExact(item)) PyLong_AsLongLongAndOverflow(item, &overflow);
    if ((layout_.fields[field].types >> tag & 1) == 0 || overflow != 0) return false;
    const Scalar number = ToScalar(item, DTypeOfTag(tag));
    const Scalar held = CastScalar(number, DTypeOfTag(tag), dtypes_[field]);
    held.Store(dtypes_[field], Element(field, cursor.row));
    if (tag_columns_[field] == 0) return true;
    *static_cast<uint8_t*>(Element(tag_columns_[field], cursor.row)) = static_cast<uint8_t>(tag);
    constexpr int64_t kExactInFloat = int64_t{1} << 53;
    const bool is_wide_integer = IsInteger(DTypeOfTag(tag)) && DTypeOfTag(tag) != dtypes_[field];
    const int64_t least = DTypeOfTag(tag) == DType::kU64 ? 0 : -kExactInFloat;
    return !is_wide_integer || (number.as_int() >= least && number.as_int() <= kExactInFloat);
  }

  Ref Load(Cursor& cursor) const {
    if (layout_.nesting[cursor.symbol++] == '(') {
      absl::InlinedVector<Ref, 4> parts;
      while (layout_.nesting[cursor.symbol] != ')') parts.push_back(Load(cursor));
      ++cursor.symbol;
      Ref tuple = Ref::Checked(PyTuple_New(std::ssize(parts)));
      for (Py_ssize_t i = 0; Ref & part : parts) PyTuple_SET_ITEM(tuple.get(), i++, part.release());
      return tuple;
    }
    const size_t field = cursor.field++;
    const int tag = tag_columns_[field] == 0 ? first_tags_[field]
                                             : *static_cast<const uint8_t*>(Element(tag_columns_[field], cursor.row));
    const DType dtype = DTypeOfTag(tag);
    const Scalar number = CastScalar(Scalar::Load(dtypes_[field], Element(field, cursor.row)), dtypes_[field], dtype);
    ElementBytes bytes{};
    number.Store(dtype, &bytes);
    return DTypeOfPythonType(types_[tag]) ? ToPythonNumber({dtype, &bytes})
                                          : Ref::Checked(PyArray_Scalar(&bytes, DescrOf(dtype), nullptr));
  }

  ItemLayout layout_;
  absl::Span<PyTypeObject* const> types_ = NumberTypes();
  std::vector<DType> dtypes_;
  std::vector<int> first_tags_;
  std::vector<size_t> tag_columns_;  // This has 0 for a field that is not mixed.
  std::vector<char*> columns_;
};

void CheckStatus(int status) {
  if (status < 0) throw PythonError();
}

void CallOnDeque(const char* method, PyObject* deque, PyObject* argument) {
  Ref::Checked(PyObject_CallFunctionObjArgs(_PyType_Lookup(DequeType(), Intern(method)), deque, argument, nullptr));
}

void Empty(Form form, PyObject* container) {
  if (form == Form::kList) CheckStatus(PyList_SetSlice(container, 0, PY_SSIZE_T_MAX, nullptr));
  if (form == Form::kDeque) CallOnDeque("clear", container, nullptr);
  if (form == Form::kDict) PyDict_Clear(container);
}

}  // namespace

std::optional<Form> FormOf(PyTypeObject* type) {
  if (type == &PyList_Type) return Form::kList;
  if (type == DequeType()) return Form::kDeque;
  if (type == &PySet_Type) return Form::kSet;
  const bool is_dict = PyType_HasFeature(type, Py_TPFLAGS_DICT_SUBCLASS) && PyType_IsSubtype(type, &PyODict_Type) == 0;
  return is_dict ? std::optional(Form::kDict) : std::nullopt;
}

bool CoverContents(Packing& packing, PyObject* container) {
  const auto cover = [](ItemLayout& layout, PyObject* item, const PyTypeObject*& previous) {
    // A float like the one before it adds nothing, and most items of a long list are such.
    if (item == nullptr || (std::exchange(previous, Py_TYPE(item)) == Py_TYPE(item) && PyFloat_Check(item)))
      return true;
    std::optional<ItemLayout> wider = LayoutOf(item);
    if (wider && (wider = layout.With(*wider))) layout = *wider;
    return wider.has_value();
  };
  const PyTypeObject* previous[2] = {};
  return ForEachEntry(container, [&](PyObject* item, PyObject* value) {
    return cover(packing.items, item, previous[0]) && cover(packing.values, value, previous[1]);
  });
}

Ref Describe(const Packing& packing) {
  return Ref::Checked(Py_BuildValue("iOO", static_cast<int>(packing.form), Describe(packing.items).get(),
                                    Describe(packing.values).get()));
}

PyObject* UnboxContainer(PyObject* const* operands, size_t /*count*/) {
  return AtPythonBoundary([&]() -> PyObject* {
    PyObject* container = operands[0];
    Table items(PyTuple_GET_ITEM(operands[1], 1));
    Table values(PyTuple_GET_ITEM(operands[1], 2));
    std::vector<Ref> columns;
    const Py_ssize_t rows = PyDict_Check(container) ? PyDict_Size(container) : PyObject_Length(container);
    items.Allocate(rows, columns);
    values.Allocate(rows, columns);
    npy_intp row = -1;
    const bool is_covered = ForEachEntry(container, [&](PyObject* item, PyObject* value) {
      ++row;
      return row < rows && items.Store(row, item) && (value == nullptr || values.Store(row, value));
    });
    if (!is_covered || row + 1 != rows) return nullptr;
    PyObject* tuple = Ref::Checked(PyTuple_New(std::ssize(columns))).release();
    for (Py_ssize_t i = 0; Ref & column : columns) PyTuple_SET_ITEM(tuple, i++, column.release());
    return tuple;
  });
}

PyObject* FillContainer(PyObject* const* operands, size_t count) {
  return AtPythonBoundary([&] {
    PyObject* container = operands[0];
    const auto form = static_cast<Form>(PyLong_AsLong(PyTuple_GET_ITEM(operands[1], 0)));
    if (*PyArray_BYTES(AsNdarray(operands[2])) != 0) Empty(form, container);
    Table items(PyTuple_GET_ITEM(operands[1], 1));
    Table values(PyTuple_GET_ITEM(operands[1], 2));
    size_t next = 3;
    for (Table* table : {&items, &values}) {
      for (size_t i = 0; i < table->width(); ++i) table->Take(operands[next++]);
    }
    const char* is_present = next < count ? PyArray_BYTES(AsNdarray(operands[next])) : nullptr;
    const npy_intp rows = items.width() == 0 ? 0 : PyArray_SIZE(AsNdarray(operands[3]));
    for (npy_intp row = 0; row < rows; ++row) {
      const Ref item = items.Load(row);
      const bool is_added = is_present == nullptr || is_present[row] != 0;
      if (form == Form::kList) CheckStatus(PyList_Append(container, item.get()));
      if (form == Form::kDeque) CallOnDeque("append", container, item.get());
      if (form == Form::kDict && is_added) CheckStatus(PyDict_SetItem(container, item.get(), values.Load(row).get()));
      if (form == Form::kSet) CheckStatus((is_added ? PySet_Add : PySet_Discard)(container, item.get()));
    }
    return Py_NewRef(Py_None);
  });
}

}  // namespace suture
