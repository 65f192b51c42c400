// Models the functions that read, write or build the diagonals of a matrix.
#include <climits>

#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

// NumPy takes a float in some of these functions and not in others.
SymInt ToOffset(Trace& trace, Object* k) {
  if (k == nullptr) return 0;
  if (!trace.values.AsSize(k) && trace.folder.IsPure(k)) DeclineObject(trace, k);
  return ToSize(trace, k);
}

// Returns how many places each element lies above diagonal `k`.
Value AboveDiagonal(Trace& trace, const Shape& shape, Object* k) {
  return trace.builder().Index(shape, {{-1, 1}, -ToOffset(trace, k)});
}

Operand BlankMatrix(Trace& trace, Object* rows, Object* columns, Object* dtype, Object* order = nullptr) {
  const Shape shape = ToShape(trace, trace.objects.Tuple({rows, Given(trace, columns) ? columns : rows}));
  const Axes axes = PlainOrder(2, ToOrder(trace, order, Order::kC));
  return Allocate(trace, ToDType(trace, dtype).value_or(DType::kF64), shape, axes);
}

Object* Eye(Trace& trace, const Arguments& arguments) {
  const auto [n, m, k, dtype, order, device, like] =
      Bind<7>(arguments, {"N", "M=", "k=", "dtype=", "order=", "*", "device=", "like="});
  RequireCpu(trace, device, like);
  const Operand result = BlankMatrix(trace, n, m, dtype, order);
  Write(trace, result, AboveDiagonal(trace, result.shape(), k) == 0);
  return ToObject(trace, result);
}

Object* IdentityMatrix(Trace& trace, const Arguments& arguments) {
  const auto [n, dtype, like] = Bind<3>(arguments, {"n", "dtype=", "*", "like="});
  DeclineIfGiven(trace, like, "like");
  return Eye(trace, {{n, n, trace.objects.Int(0), dtype == nullptr ? trace.objects.None() : dtype}});
}

Object* Tri(Trace& trace, const Arguments& arguments) {
  const auto [n, m, k, dtype, like] = Bind<5>(arguments, {"N", "M=", "k=", "dtype=", "*", "like="});
  DeclineIfGiven(trace, like, "like");
  const Operand result = BlankMatrix(trace, n, m, dtype);
  Write(trace, result, AboveDiagonal(trace, result.shape(), k) <= 0);
  return ToObject(trace, result);
}

template <bool kUpper>
Object* Triangle(Trace& trace, const Arguments& arguments) {
  const auto [m, k] = Bind<2>(arguments, {"m", "k="});
  const Operand x = ToArray(trace, m);
  if (x.rank() == 0) Reject();
  const Value above = AboveDiagonal(trace, {x.shape()[std::max(x.rank() - 2, 0)], x.shape().back()}, k);
  const Operand zero = ArrayFromValue(trace, SizeValue(trace.builder(), 0, x.dtype));
  return ToObject(trace, Where(trace, ArrayFromValue(trace, kUpper ? above >= 0 : above <= 0), x, zero));
}

// Returns a view without the axes `rows` and `columns`, whose last axis is the diagonal.
Operand Diagonal(Trace& trace, const Operand& x, const SymInt& offset, int rows = 0, int columns = 1) {
  ShapeEnv& shapes = trace.shapes();
  const bool is_above = shapes.Decide(offset >= 0);
  const int shifted = is_above ? columns : rows;
  const Array array = Slice(x.array, shifted, ResolveRange(shapes, is_above ? offset : -offset, x.shape()[shifted], 1));
  Shape shape = WithoutAxes(x.shape(), {rows, columns});
  shape.push_back(Smaller(shapes, array.shape[rows], array.shape[columns]));
  Axes places;
  int kept = 0;
  for (int axis : AllAxes(x.rank())) places.push_back(axis == rows || axis == columns ? x.rank() - 2 : kept++);
  return x.View(array.View(shape, MapAxes(places, Rank(shape))));
}

Operand ToDiagonal(Trace& trace, const Operand& x, Object* offset, Object* axis1 = nullptr, Object* axis2 = nullptr) {
  const int rows = ToAxis(trace, axis1, x.rank(), 0);
  const int columns = ToAxis(trace, axis2, x.rank(), 1);
  if (rows == columns) Reject();
  const SymInt k = ToOffset(trace, offset);
  if (trace.shapes().Decide(AbsoluteSize(trace.shapes(), k) > INT_MAX)) Reject();  // NumPy reads it as a C int.
  Operand view = Diagonal(trace, x, k, rows, columns);
  view.writeable = false;
  return view;
}

Object* DiagonalModel(Trace& trace, const Arguments& arguments) {
  const auto [a, offset, axis1, axis2] = Bind<4>(arguments, {"a", "offset=", "axis1=", "axis2="});
  return ToObject(trace, ToDiagonal(trace, ToArray(trace, a), offset, axis1, axis2));
}

Object* Diag(Trace& trace, const Arguments& arguments) {
  const auto [v, k] = Bind<2>(arguments, {"v", "k="});
  const Operand x = ToArray(trace, v);
  if (x.rank() == 2) return ToObject(trace, ToDiagonal(trace, x, k));
  if (x.rank() != 1) Reject();
  const SymInt offset = ToOffset(trace, k);
  Object* side = trace.objects.Int(x.shape()[0] + AbsoluteSize(trace.shapes(), offset));
  const Operand result = BlankMatrix(trace, side, side, trace.objects.Constant(AsObject(DescrOf(x.dtype))));
  Write(trace, result, SizeValue(trace.builder(), 0));
  Write(trace, Diagonal(trace, result, offset), Read(trace, x));
  return ToObject(trace, result);
}

Object* SumOfDiagonal(Trace& trace, const Arguments& arguments) {
  const auto [a, offset, axis1, axis2, dtype, out] =
      Bind<6>(arguments, {"a", "offset=", "axis1=", "axis2=", "dtype=", "out="});
  Object* diagonal = ToObject(trace, ToDiagonal(trace, ToArray(trace, a), offset, axis1, axis2));
  const auto or_none = [&](Object* given) { return given != nullptr ? given : trace.objects.None(); };
  return ReduceWithUfunc(trace, "add", {{diagonal, trace.objects.Int(-1), or_none(dtype), or_none(out)}});
}

Object* FillDiagonal(Trace& trace, const Arguments& arguments) {
  const auto [a, val, wrap] = Bind<3>(arguments, {"a", "val", "wrap="});
  if (ToFlag(trace, wrap)) DeclineIfPresent(wrap, "wrap");
  const Operand target = ToTarget(trace, a);
  const Operand value = ToOperand(trace, val);
  if (target.rank() < 2) Reject();
  if (target.rank() > 2 || value.rank() > 0) Decline("more than a matrix and one number");
  Write(trace, Diagonal(trace, target, 0), Read(trace, value, target.dtype));
  return trace.objects.None();
}

constexpr Binding kDiagonalsBindings[] = {
    {"eye", Eye},
    {"identity", IdentityMatrix},
    {"tri", Tri},
    {"triu", Triangle<true>},
    {"tril", Triangle<false>},
    {"diagonal", DiagonalModel, Binding::kBoth},
    {"diag", Diag},
    {"trace", SumOfDiagonal, Binding::kBoth},
    {"fill_diagonal", FillDiagonal},
};

}  // namespace

void AddDiagonals(ModelTable& table) { AddBindings(table, kDiagonalsBindings); }

}  // namespace suture::numpy
