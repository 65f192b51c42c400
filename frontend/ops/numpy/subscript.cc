#include "frontend/ops/numpy/subscript.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/ops/loops.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

struct Item {
  enum class Kind : uint8_t { kEllipsis, kNewAxis, kSlice, kInteger, kArray };
  Kind kind;
  Object* object;
  int axes;  // The item consumes this many axes of the array.
  std::optional<Operand> array;

  bool is_advanced() const { return kind >= Item::Kind::kInteger; }
};

Item ToItem(Trace& trace, Object* object) {
  PyTypeObject* type = TypeOf(trace, object);
  if (type == Py_TYPE(Py_Ellipsis)) return {Item::Kind::kEllipsis, object, 0};
  if (IsNone(trace, object)) return {Item::Kind::kNewAxis, object, 0};
  if (type == &PySlice_Type) return {Item::Kind::kSlice, object, 1};
  const ArrayValue* array = trace.values.AsArray(object);
  if (type == &PyBool_Type || type == &PyBoolArrType_Type || type == &PyRange_Type || IsTupleOrList(trace, object) ||
      (array != nullptr && (array->array.rank() > 0 || array->array.dtype() == DType::kBool))) {
    const Operand index = ToIndexArray(trace, object);
    return {Item::Kind::kArray, object, index.dtype == DType::kBool ? index.rank() : 1, index};
  }
  return {Item::Kind::kInteger, object, 1};
}

Progression ToProgression(Trace& trace, Object* slice, const SymInt& extent) {
  const Objects parts = *SliceParts(trace, slice);
  const auto bound = [&](Object* part) {
    return Given(trace, part) ? std::optional(ToClampedSize(trace, part)) : std::nullopt;
  };
  const SymInt step = bound(parts[2]).value_or(1);
  if (!trace.shapes().Expect(!Equal(step, 0))) Reject();
  const std::optional<SymInt> start = bound(parts[0]);
  return ResolveSlice(trace.shapes(), extent, start, bound(parts[1]), step);
}

SymInt ToPosition(Trace& trace, Object* integer, const SymInt& extent) {
  const std::optional<SymInt> position =
      ResolvePosition(trace, extent, integer->is_data() ? ToSize(trace, integer) : ToClampedSize(trace, integer));
  if (!position) Reject();
  return *position;
}

// Beside an array, an integer also counts as an advanced index. If anything separates the advanced indices, their axes
// come first in the result.
bool AreAdjacent(const std::vector<Item>& items) {
  const auto first = std::ranges::find_if(items, &Item::is_advanced);
  return std::ranges::none_of(std::ranges::find_if_not(first, items.end(), &Item::is_advanced), items.end(),
                              &Item::is_advanced);
}

}  // namespace

Subscript ToSubscript(Trace& trace, const Operand& x, Object* index) {
  std::vector<Item> items;
  int unnamed = x.rank();
  for (Object* object : TypeOf(trace, index) == &PyTuple_Type ? OneOrMany(trace, index) : Objects{index})
    unnamed -= items.emplace_back(ToItem(trace, object)).axes;
  const auto ellipses = std::ranges::count(items, Item::Kind::kEllipsis, &Item::kind);
  if (unnamed < 0 || ellipses > 1) Reject();

  Subscript subscript{{x}};
  Array array = x.array;
  Axes order;
  int axis = 0;
  for (Item& item : items) {
    switch (item.kind) {
      case Item::Kind::kEllipsis: axis += unnamed; break;
      case Item::Kind::kNewAxis: array = InsertAxes(array, {axis++}); break;
      case Item::Kind::kSlice:
        array = Slice(array, axis, ToProgression(trace, item.object, array.shape[axis]));
        ++axis;
        break;
      case Item::Kind::kInteger:
        array = Pick(array, axis, ToPosition(trace, item.object, array.shape[axis]));
        subscript.copies |= TypeOf(trace, item.object) == &PyArray_Type;
        break;
      case Item::Kind::kArray:
        if (item.axes == 0) {  // A bool is a mask for a new axis.
          array = InsertAxes(array, {axis});
          item.array = item.array->View(InsertAxes(item.array->array, {0}));
        }
        subscript.indices.push_back(*item.array);
        for (int i = 0; i < std::max(item.axes, 1); ++i) order.push_back(axis++);
    }
  }
  subscript.is_element = array.rank() == 0 && ellipses == 0;
  if (!subscript.is_basic()) {
    subscript.place = AreAdjacent(items) ? order[0] : 0;
    subscript.is_one_mask = items.size() == 1 && unnamed == 0 && subscript.indices[0].dtype == DType::kBool;
    for (int other : AllAxes(array.rank())) {
      if (std::ranges::count(order, other) == 0) order.push_back(other);
    }
    array = Permute(array, order);
  }
  subscript.view = x.View(array);
  return subscript;
}

}  // namespace suture::numpy
