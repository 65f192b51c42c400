// Models the functions that concatenate, stack and split arrays.
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/functions.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

constexpr int64_t kMostPieces = 256;

void RequireFewPieces(int64_t count) {
  if (count > kMostPieces) Decline(absl::StrCat("more than ", kMostPieces, " pieces"));
}

Operands ToPieces(Trace& trace, Object* sequence) {
  Operands pieces;
  if (TypeOf(trace, sequence) == &PyArray_Type) {
    const Operand rows = ToOperand(trace, sequence);
    const int64_t count = rows.rank() == 0 ? 0 : trace.shapes().Specialize(rows.shape()[0]);
    RequireFewPieces(count);
    for (int64_t i = 0; i < count; ++i) pieces.push_back(rows.View(Pick(rows.array, 0, i)));
  } else {
    if (!IsTupleOrList(trace, sequence)) DeclineObject(trace, sequence);
    const Objects items = OneOrMany(trace, sequence);
    RequireFewPieces(std::ssize(items));
    for (Object* item : items) pieces.push_back(ToArray(trace, item));
  }
  if (pieces.empty()) Reject();
  return pieces;
}

Operands EachFlattened(Trace& trace, Operands pieces) {
  for (Operand& piece : pieces) piece = Flattened(trace, piece);
  return pieces;
}

// These arguments describe the result, and each may be null.
struct Destination {
  Object* dtype;
  Object* casting;
  Object* out;
};

Object* Join(Trace& trace, const Operands& pieces, int64_t requested_axis, const Destination& given = {}) {
  const int axis = NormalizeAxis(requested_axis, pieces[0].rank());
  Shape shape = pieces[0].shape();
  SymInt length = 0;
  for (const Operand& piece : pieces) {
    if (piece.rank() != Rank(shape)) Reject();
    if (!SameShape(trace.shapes(), WithoutAxes(shape, {axis}), WithoutAxes(piece.shape(), {axis}))) Reject();
    length = length + piece.shape()[axis];
  }
  shape[axis] = trace.shapes().SpecializeZeroOrOne(length);

  const std::optional<DType> dtype = ToDType(trace, given.dtype);
  const bool has_out = Given(trace, given.out);
  const Operand result = has_out
                             ? ToTarget(trace, given.out)
                             : Allocate(trace, dtype.value_or(ResultType(pieces)), shape, JoiningOrder(trace, pieces));
  if (has_out && (dtype || !SameShape(trace.shapes(), result.shape(), shape))) Reject();
  const NPY_CASTING rule = ToCasting(trace, given.casting, "same_kind");
  SymInt start = 0;
  for (const Operand& piece : pieces) {
    CopyTo(trace, result.View(Slice(result.array, axis, {start, piece.shape()[axis]})), piece, rule);
    start = start + piece.shape()[axis];
  }
  return ToObject(trace, result);
}

Object* Concatenate(Trace& trace, const Arguments& arguments) {
  const auto [arrays, axis, out, dtype, casting] =
      Bind<5>(arguments, {"arrays", "/", "axis=", "out=", "*", "dtype=", "casting="});
  const Operands pieces = ToPieces(trace, arrays);
  if (axis == nullptr || !IsNone(trace, axis))
    return Join(trace, pieces, IntegerOf(trace, axis), {dtype, casting, out});
  if (std::ranges::count(pieces, 0, &Operand::rank) != 0)
    Decline("`axis=None` and a scalar");  // NumPy may treat it as a weak scalar here.
  if (Given(trace, out)) Decline("`axis=None` and `out=`");
  return Join(trace, EachFlattened(trace, pieces), 0, {dtype, casting});
}

Object* Append(Trace& trace, const Arguments& arguments) {
  const auto [arr, values, axis] = Bind<3>(arguments, {"arr", "values", "axis="});
  const Operands pieces = {ToArray(trace, arr), ToArray(trace, values)};
  return Given(trace, axis) ? Join(trace, pieces, IntegerOf(trace, axis))
                            : Join(trace, EachFlattened(trace, pieces), 0);
}

Object* Stack(Trace& trace, const Arguments& arguments) {
  const auto [arrays, axis, out, dtype, casting] =
      Bind<5>(arguments, {"arrays", "axis=", "out=", "*", "dtype=", "casting="});
  Operands pieces = ToPieces(trace, arrays);
  const int added = ToAxis(trace, axis, pieces[0].rank() + 1);
  for (Operand& piece : pieces) {
    if (piece.rank() < added) Reject();
    piece = piece.View(InsertAxes(piece.array, {added}));
  }
  return Join(trace, pieces, added, {dtype, casting, out});
}

// `hstack`, `vstack` and `dstack` first give each piece one, two or three axes.
template <int kRank>
Object* StackAtLeast(Trace& trace, const Arguments& arguments) {
  const auto [arrays, dtype, casting] = Bind<3>(arguments, {"tup", "*", "dtype=", "casting="});
  if (kRank == 3 && (dtype != nullptr || casting != nullptr)) Reject();
  Operands pieces = ToPieces(trace, arrays);
  for (Operand& piece : pieces) piece = AtLeast(piece, kRank);
  const int axis = kRank == 3 ? 2 : kRank == 1 && pieces[0].rank() > 1 ? 1 : 0;
  return Join(trace, pieces, axis, {dtype, casting});
}

Object* ColumnStack(Trace& trace, const Arguments& arguments) {
  Operands pieces = ToPieces(trace, Bind<1>(arguments, {"tup"})[0]);
  for (Operand& piece : pieces) {
    if (piece.rank() < 2) piece = Transposed(WithRank(piece, 2));
  }
  return Join(trace, pieces, 1);
}

// Returns where each piece starts, followed by where the last one ends.
std::vector<SymInt> SplitPoints(Trace& trace, Object* sections, const SymInt& length, bool evenly) {
  std::vector<SymInt> points = {0};
  if (IsTupleOrList(trace, sections)) {
    for (Object* point : OneOrMany(trace, sections)) points.push_back(ToSize(trace, point));
    points.push_back(length);
    return points;
  }
  if (TypeOf(trace, sections) == &PyFloat_Type) DeclineObject(trace, sections);
  const int64_t count = IntegerOf(trace, sections);
  if (count <= 0) Reject();
  RequireFewPieces(count);
  const int64_t longer = trace.shapes().Specialize(Mod(length, count));
  if (evenly && longer != 0) Reject();
  for (int64_t i = 0; i < count; ++i) points.push_back(points.back() + FloorDiv(length, count) + (i < longer ? 1 : 0));
  return points;
}

template <bool kEvenly>
Object* Split(Trace& trace, const Arguments& arguments) {
  const auto [ary, sections, axis] = Bind<3>(arguments, {"ary", "indices_or_sections", "axis="});
  if (TypeOf(trace, ary) != &PyArray_Type) DeclineObject(trace, ary);
  const Operand x = ToArray(trace, ary);
  const int along = ToAxis(trace, axis, x.rank());
  const std::vector<SymInt> points = SplitPoints(trace, sections, x.shape()[along], kEvenly);
  Objects pieces;
  for (size_t i = 1; i < points.size(); ++i) {
    const Progression indices = ResolveSlice(trace.shapes(), x.shape()[along], points[i - 1], points[i], 1);
    pieces.push_back(ToObject(trace, x.View(Slice(x.array, along, indices))));
  }
  return trace.objects.List(pieces);
}

constexpr Binding kJoiningBindings[] = {
    {"concatenate", Concatenate},  {"append", Append},          {"stack", Stack},
    {"hstack", StackAtLeast<1>},   {"vstack", StackAtLeast<2>}, {"dstack", StackAtLeast<3>},
    {"column_stack", ColumnStack}, {"split", Split<true>},      {"array_split", Split<false>},
};

}  // namespace

void AddJoining(ModelTable& table) { AddBindings(table, kJoiningBindings); }

}  // namespace suture::numpy
