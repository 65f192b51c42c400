// Describes the items of a packed container, and converts them to and from rows of the graph's values.
//
// An item is a number or a nested tuple of numbers, and each of its numbers lies in a column. If a column has numbers
// of several types, it holds them all in one dtype that is exact for each, and a second column of *tags* has their
// types.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

// A tag is the position of a type in this list.
absl::Span<PyTypeObject* const> NumberTypes();
DType DTypeOfTag(int tag);

struct ItemLayout {
  // A Field is the set of types that one number of the items can have, with a bit for each tag.
  struct Field {
    uint32_t types = 0;

    bool is_mixed() const { return (types & (types - 1)) != 0; }
    DType dtype() const;
    std::vector<int> tags() const;
    bool operator==(const Field&) const = default;
  };
  std::string nesting;  // This is "." for a number and "(..)" for a pair. It is empty until an item has been seen.
  std::vector<Field> fields;

  bool is_unknown() const { return nesting.empty(); }
  // Returns the dtypes of the columns: one for each field, and then one for the tags of each mixed field.
  std::vector<DType> ColumnTypes() const;
  // Returns the column that has the tags of a mixed field.
  size_t TagColumnOf(size_t field) const;
  // Returns whether comparing the columns gives what comparing the items would, unless they have a NaN.
  bool IsComparable() const;
  // Returns the least layout that covers both, or nullopt if their nesting differs.
  std::optional<ItemLayout> With(const ItemLayout& other) const;
  bool operator==(const ItemLayout&) const = default;
};

// A Packing says how the containers from one place in the program are packed. Each trace may make it more general.
struct Packing {
  enum class Form : uint8_t { kList, kDeque, kDict, kSet };
  Form form;
  ItemLayout items;  // These are the keys of a dict.
  ItemLayout values;
  bool is_ordered = false;  // The items are compared, so none may have a NaN.
  bool loses_keys = false;  // Keys are removed.
  bool is_changed = false;  // Only an older container uses this and `is_read`.
  bool is_read = false;     // Otherwise only the appended items are packed.

  bool has_keys() const { return form >= Form::kDict; }
  bool operator==(const Packing&) const = default;
};

// These return nullopt for an item that cannot be packed. They add no guard.
std::optional<ItemLayout> LayoutOf(PyObject* item);
std::optional<ItemLayout> LayoutOf(Object* item);

// A row has a value for each column.
using Row = std::vector<Value>;

// The layout must cover the item. A number that its column cannot hold exactly takes a side exit.
Row ToRow(Trace& trace, const ItemLayout& layout, Object* item);
// A mixed field gives a Choice.
Object* ToItem(Trace& trace, const ItemLayout& layout, const Row& row);
// Converts whole columns to a layout that covers theirs.
Row Convert(Trace& trace, const Row& columns, const ItemLayout& from, const ItemLayout& to);
// Takes a side exit if any number is a NaN, since containers tell those apart by identity.
void RequireNoNan(Trace& trace, const ItemLayout& layout, const Row& row);

Value AreEqual(const ItemLayout& layout, const Row& a, const Row& b);
Value IsLess(const ItemLayout& layout, const Row& a, const Row& b);
// Equal items have equal hashes, though not Python's.
Value HashOf(const ItemLayout& layout, const Row& row);

}  // namespace suture
