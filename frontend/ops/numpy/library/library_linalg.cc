// Gives the result shapes of `np.linalg`. `eig` and `eigvals` are missing, since their dtypes depend on the data.
#include <string>

#include "frontend/ops/numpy/library/library_call.h"
#include "frontend/ops/numpy/library/subroutines.h"

namespace suture::numpy {
namespace {

// Views the first argument as a stack of matrices.
struct Stack {
  explicit Stack(LibraryCall& call) {
    const Shape shape = call.ShapeOf(call.first_parameter);
    batch = Leading(shape, 2);
    rows = shape[batch.size()];
    columns = shape.back();
    shorter = call.Extent(Smaller(call.trace.shapes(), rows, columns));
  }
  Shape Of(const Shape& each) const { return Joined(batch, each); }

  Shape batch;
  SymInt rows;
  SymInt columns;
  SymInt shorter;
};

Shapes NumbersOfEach(LibraryCall& call) {
  const Shape batch = Leading(call.ShapeOf(call.first_parameter), 2);
  return {batch, batch};
}

Shapes MatrixRank(LibraryCall& call) { return Rank(call.ShapeOf("A")) < 2 ? Shapes() : NumbersOfEach(call); }

Shapes Inverse(LibraryCall& call) {
  OfferLinalg(call, "inv");
  return LikeFirst(call);
}

Shapes Cholesky(LibraryCall& call) {
  OfferLinalg(call, "cholesky_lo");
  return LikeFirst(call);
}

Shapes Determinant(LibraryCall& call) {
  OfferLinalg(call, "det");
  return NumbersOfEach(call);
}

Shapes Solve(LibraryCall& call) {
  const Shape batch = Leading(call.ShapeOf("a"), 2);
  const Shape b = call.ShapeOf("b");
  OfferLinalg(call, Rank(b) == 1 ? "solve1" : "solve");
  if (Rank(b) == 1) return {Joined(batch, b)};
  const Shape both = Broadcasted(call, batch, Leading(b, 2));
  return {Joined(both, {b.end() - 2, b.end()})};
}

Shapes Eigh(LibraryCall& call) {
  const Shape a = call.ShapeOf("a");
  return {Leading(a, 1), a};
}

Shapes SingularValues(LibraryCall& call) {
  const Stack a(call);
  return {a.Of({a.shorter})};
}

Shapes Svd(LibraryCall& call) {
  if (!call.Flag("compute_uv", true)) return SingularValues(call);
  const Stack a(call);
  const bool is_full = call.Flag("full_matrices", true);
  return {a.Of({a.rows, is_full ? a.rows : a.shorter}), a.Of({a.shorter}),
          a.Of({is_full ? a.columns : a.shorter, a.columns})};
}

Shapes Qr(LibraryCall& call) {
  const Stack a(call);
  const std::string mode = call.Text("mode", "reduced");
  if (mode == "r") return {a.Of({a.shorter, a.columns})};
  if (mode == "raw") return {a.Of({a.columns, a.rows}), a.Of({a.shorter})};
  if (mode != "reduced" && mode != "complete") Decline("this `mode=`");
  const SymInt inner = mode == "complete" ? a.rows : a.shorter;
  return {a.Of({a.rows, inner}), a.Of({inner, a.columns})};
}

Shapes PseudoInverse(LibraryCall& call) {
  const Stack a(call);
  return {a.Of({a.columns, a.rows})};
}

// There are residuals only if the rank is full.
Shapes LeastSquares(LibraryCall& call) {
  const Stack a(call);
  Shape solution = call.ShapeOf("b");
  if (solution.empty()) Reject();
  solution[0] = a.columns;
  return {solution, {LibraryCall::Count()}, {a.shorter}};
}

Shapes Norm(LibraryCall& call) { return {Reduced(call, call.ShapeOf("x"))}; }

Shapes MatrixNorm(LibraryCall& call) {
  const Shape x = call.ShapeOf("x");
  const int rank = Rank(Leading(x, 2));
  return {Reduced(call, x, {rank, rank + 1})};
}

Shapes MultiDot(LibraryCall& call) {
  const Objects arrays = OneOrMany(call.trace, call.Required("arrays"));
  if (arrays.size() < 2) Decline("fewer than two arrays");
  const Shape first = ToOperand(call.trace, arrays.front()).shape();
  const Shape last = ToOperand(call.trace, arrays.back()).shape();
  if (first.empty() || last.empty() || Rank(first) > 2 || Rank(last) > 2) Decline("arguments of these ranks");
  return {Joined(Leading(first, 1), {last.begin() + 1, last.end()})};
}

}  // namespace

LibraryRows LinalgRows() {
  const Parameter a = Identity("a");
  const Parameter x = Identity("x");
  const Parameter rcond = Data("rcond", 0);
  const Parameter rtol = Data("rtol", 0);
  return {
      {"linalg.solve", {a, Data("b")}, Solve},
      {"linalg.lstsq", {a, Data("b"), rcond}, LeastSquares},
      {"linalg.inv", {a}, Inverse},
      {"linalg.pinv", {a, rcond, "hermitian", rtol}, PseudoInverse},
      {"linalg.matrix_power", {a, "n"}, LikeFirst},
      {"linalg.multi_dot", {Nested("arrays"), Out()}, MultiDot},
      {"linalg.cholesky", {a}, Cholesky},
      {"linalg.qr", {a, "mode"}, Qr},
      {"linalg.svd", {a, "full_matrices", "compute_uv"}, Svd},
      {"linalg.svdvals", {x}, SingularValues},
      {"linalg.eigh", {a}, Eigh},
      {"linalg.eigvalsh", {a}, Eigh},
      {"linalg.det", {a}, Determinant},
      {"linalg.slogdet", {a}, NumbersOfEach},
      {"linalg.cond", {x}, NumbersOfEach},
      {"linalg.matrix_rank", {Identity("A"), Data("tol", 0), "hermitian", rtol}, MatrixRank},
      {"linalg.norm", {x, "ord", "axis", "keepdims"}, Norm},
      {"linalg.vector_norm", {x, "axis", "keepdims"}, Norm},
      {"linalg.matrix_norm", {x, "keepdims"}, MatrixNorm},
  };
}

}  // namespace suture::numpy
