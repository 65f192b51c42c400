// Models the matrix and vector products.
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

// Returns a view of the first element of each matrix, which is all that decides the order of the batch axes.
Operand BatchOf(const Operand& matrices) {
  const Shape shape(matrices.shape().begin(), matrices.shape().end() - 2);
  return matrices.View(
      matrices.array.Restride(shape, Strides(matrices.array.strides().begin(), matrices.array.strides().end() - 2)));
}

// These say how many of each operand's last axes are multiplied. The other axes are its batch.
struct CoreRanks {
  int left;
  int right;
};

Operand Product(Trace& trace, const Operand& a, const Operand& b, CoreRanks core, bool conjugates_left,
                const char* name = "matmul") {
  if (a.rank() < core.left || b.rank() < core.right) Reject();
  const Operand left = core.left == 1 ? a.View(InsertAxes(a.array, {a.rank() - 1})) : a;
  const Operand right = core.right == 1 ? b.View(InsertAxes(b.array, {b.rank()})) : b;
  const SymInt& depth = left.shape().back();
  if (!trace.shapes().Expect(Equal(depth, right.shape()[right.rank() - 2]))) Reject();
  const DType dtype = ResultType({a, b});

  const Operands batches = {BatchOf(left), BatchOf(right)};
  const Shape batch = CommonShape(trace, batches);
  const auto stack = [&](const Operand& matrices, const SymInt& rows, const SymInt& columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return Broadcast(Read(trace, matrices, dtype), shape);
  };
  Shape result = batch;
  result.insert(result.end(), {left.shape()[left.rank() - 2], right.shape().back()});
  RequireAllocatable(trace, result);
  const Value first = stack(left, left.shape()[left.rank() - 2], depth);
  const Value second = stack(right, depth, right.shape().back());
  const Value product = Apply(Op::kMatmul, {conjugates_left ? Conjugate(first) : first, second});
  if (IsInexact(dtype)) {
    const auto along_depth = [&](Value factor, int axis) {
      return Unreduce(ErrorSummary(factor, {axis}), product.shape(), {axis});
    };
    NoteFallible(trace, {name}, product,
                 {along_depth(first, product.rank() - 1), along_depth(second, product.rank() - 2)});
  }

  // The axis that was added to a vector is dropped again.
  Axes places = AllAxes(Rank(batch));
  Axes order = IterationOrder(trace, batches, Rank(batch));
  Shape shape = batch;
  for (const int rank : {core.left, core.right}) {
    if (rank > 1) {
      order.push_back(Rank(shape));
      shape.push_back(product.shape()[places.size()]);
    }
    places.push_back(rank > 1 ? order.back() : -1);
  }
  return Unwrap(trace, ArrayFromValue(trace, View(product, shape, MapAxes(places, Rank(shape))), shape, order));
}

// Serves `np.vecdot`, `np.matvec` and `np.vecmat`. A vector on the left is conjugated.
template <int kLeft, int kRight>
Operand OfCoreRanks(Trace& trace, const Operand& a, const Operand& b) {
  const char* name = kLeft == 2 ? "matvec" : kRight == 2 ? "vecmat" : "vecdot";
  return Product(trace, a, b, {kLeft, kRight}, /*conjugates_left=*/kLeft == 1, name);
}

template <Operand (*kProduct)(Trace&, const Operand&, const Operand&)>
Object* ProductUfunc(Trace& trace, const Arguments& arguments) {
  const std::optional<Objects> matched = Match(arguments, {"x1", "x2", "/", "out="});
  if (!matched && arguments.keywords.empty()) Reject();
  if (!matched) Decline("options other than `out=`");
  const Operand a = ToInput(trace, (*matched)[0]);
  const Operand product = kProduct(trace, a, ToInput(trace, (*matched)[1]));
  const std::optional<Operand> out = ToOut(trace, (*matched)[2]);
  if (!out) return ToObject(trace, product);
  if (!SameShape(trace.shapes(), out->shape(), product.shape())) Decline("an `out=` of another shape");
  CopyTo(trace, *out, product, NPY_SAME_KIND_CASTING);
  return out->object;
}

// `np.dot` sums over the second last axis of `b`, and `np.inner` over the last.
Operand Contract(Trace& trace, const Operand& a, const Operand& b) {
  const Operand product = Product(trace, a, b, {a.rank() == 1 ? 1 : 2, b.rank() == 1 ? 1 : 2}, false, "dot");
  return a.rank() > 3 ? Copy(trace, product, product.dtype, Order::kC) : product;
}

Operand ToFactor(Trace& trace, Object* factor) { return ToArray(trace, ToInput(trace, factor)); }

Object* Dot(Trace& trace, const Arguments& arguments) {
  const auto [left, right, out] = Bind<3>(arguments, {"a", "b", "out="});
  const Operand a = ToFactor(trace, left);
  const Operand b = ToFactor(trace, right);
  if (a.rank() > 1 && b.rank() > 2 && !IsBeforeNumpy2(6)) Decline("ranks that NumPy 2.6 has deprecated");
  if (a.rank() == 0 || b.rank() == 0 || b.rank() > 2) return nullptr;  // The prelude handles these ranks.
  const Operand product = Contract(trace, a, b);
  if (!Given(trace, out)) return ToObject(trace, product);
  const Operand target = ToTarget(trace, out);
  if (target.dtype != product.dtype || !SameShape(trace.shapes(), target.shape(), product.shape())) Reject();
  if (!IsContiguous(trace, target.array, Order::kC)) Reject();
  Write(trace, target, Read(trace, product));
  return ToObject(trace, Unwrap(trace, target));
}

Object* Inner(Trace& trace, const Arguments& arguments) {
  const auto [left, right] = Bind<2>(arguments, {"a", "b", "/"});
  const Operand a = ToFactor(trace, left);
  const Operand b = ToFactor(trace, right);
  if (a.rank() == 0 || b.rank() == 0 || b.rank() > 2) return nullptr;  // The prelude handles these ranks.
  return ToObject(trace, Contract(trace, a, Transposed(b)));
}

Object* FlatDot(Trace& trace, const Arguments& arguments) {
  const auto [left, right] = Bind<2>(arguments, {"a", "b", "/"});
  const Operand a = Flattened(trace, ToFactor(trace, left));
  return ToObject(trace, OfCoreRanks<1, 1>(trace, a, Flattened(trace, ToFactor(trace, right))));
}

Object* Outer(Trace& trace, const Arguments& arguments) {
  const auto [left, right, out] = Bind<3>(arguments, {"a", "b", "out="});
  const Operand a = Flattened(trace, ToArray(trace, left));
  const Operand b = Flattened(trace, ToArray(trace, right));
  return ToObject(trace, Ufunc(trace, "multiply", {a.View(InsertAxes(a.array, {1})), b}, {ToOut(trace, out)}));
}

constexpr Binding kProductsBindings[] = {
    {"matmul", ProductUfunc<Matmul>},
    {"vecdot", ProductUfunc<OfCoreRanks<1, 1>>},
    {"matvec", ProductUfunc<OfCoreRanks<2, 1>>},
    {"vecmat", ProductUfunc<OfCoreRanks<1, 2>>},
    {"dot", Dot, Binding::kBoth},
    {"inner", Inner},
    {"vdot", FlatDot},
    {"outer", Outer},
};

}  // namespace

void AddProducts(ModelTable& table) { AddBindings(table, kProductsBindings); }

Object* MatmulInPlace(Trace& trace, Object* a, Object* b) {
  const Operand target = ToTarget(trace, a);
  const Operand right = ToInput(trace, b);
  const Operand product = Matmul(trace, target, right);
  if (right.rank() < 2 || !SameShape(trace.shapes(), target.shape(), product.shape())) Reject();
  CopyTo(trace, target, product, NPY_SAME_KIND_CASTING);
  return a;
}

Operand Matmul(Trace& trace, const Operand& a, const Operand& b) {
  return Product(trace, a, b, {a.rank() == 1 ? 1 : 2, b.rank() == 1 ? 1 : 2}, /*conjugates_left=*/false);
}

}  // namespace suture::numpy
