// Gives the result shapes of `scipy.linalg`, for single matrices. The functions whose dtypes depend on the data, such
// as `eig`, `sqrtm` and `logm`, are missing.
#include <string>

#include "frontend/ops/other_libraries/other_libraries.h"

namespace suture::numpy {
namespace {

struct Matrix {
  explicit Matrix(LibraryCall& call) {
    const Shape shape = call.ShapeOf(call.first_parameter);
    if (Rank(shape) != 2) Decline("an argument that is not one matrix");
    rows = shape[0];
    columns = shape[1];
    shorter = call.Extent(Smaller(call.trace.shapes(), rows, columns));
  }

  SymInt rows;
  SymInt columns;
  SymInt shorter;
};

// The library must not write to the region's memory. It may take another path for a matrix that has structure.
template <Shapes (*kRule)(LibraryCall&)>
Shapes Intact(LibraryCall& call) {
  for (const LibraryCall::Argument& argument : call.arguments) {
    if (argument.parameter.name.empty()) Decline("these options");
    if (argument.parameter.name.starts_with("overwrite") && ToFlag(call.trace, argument.value))
      Decline("leave to overwrite");
  }
  call.copies_read_only = call.checks_order = true;
  return kRule(call);
}

Shapes Square(LibraryCall& call) {
  const Matrix a(call);
  return {{a.rows, a.columns}, {a.shorter}};
}

Shapes OneNumber(LibraryCall& call) {
  Square(call);
  return {};
}

Shapes Solution(LibraryCall& call) { return {call.ShapeOf("b")}; }
Shapes LikeConstantTerm(LibraryCall& call) { return {call.ShapeOf("q")}; }

// The pivots of an example must be valid too, and a ramp would start from 1.
Shapes LuSolution(LibraryCall& call) {
  call.Recast({"lu_and_piv", Parameter::Role::kNested, {Filling::Kind::kConstant, 0}});
  return Solution(call);
}

// The example must keep a row for each diagonal.
Shapes BandedSolution(LibraryCall& call) {
  const Shape bands = call.ShapeOf("ab");
  if (Rank(bands) != 2) Decline("an argument that is not one matrix");
  call.shrinking.kept = call.trace.shapes().Specialize(bands[0]);
  call.Recast({"ab", Parameter::Role::kData, {Filling::Kind::kDominant}});
  return Solution(call);
}

Shapes Eigenvalues(LibraryCall& call) { return {{Matrix(call).rows}}; }

Shapes Eigenvectors(LibraryCall& call) {
  const Matrix a(call);
  return {{a.rows}, {a.rows, a.rows}};
}

Shapes SingularValuesOf(LibraryCall& call) { return {{Matrix(call).shorter}}; }

Shapes SingularVectors(LibraryCall& call) {
  if (!call.Flag("compute_uv", true)) return SingularValuesOf(call);
  const Matrix a(call);
  const bool is_full = call.Flag("full_matrices", true);
  return {{a.rows, is_full ? a.rows : a.shorter}, {a.shorter}, {is_full ? a.columns : a.shorter, a.columns}};
}

Shapes Orthogonal(LibraryCall& call) {
  const Matrix a(call);
  const std::string mode = call.Text("mode", "full");
  if (mode == "r") return {{a.rows, a.columns}, {a.columns}};
  if (mode != "full" && mode != "economic") Decline("this `mode=`");
  const SymInt inner = mode == "full" ? a.rows : a.shorter;
  return {{a.rows, inner}, {inner, a.columns}, {a.columns}};
}

Shapes Triangles(LibraryCall& call) {
  const Matrix a(call);
  Shapes shapes = {{a.rows, a.shorter}, {a.shorter, a.columns}};
  if (!call.Flag("permute_l")) shapes.insert(shapes.begin(), {a.rows, a.rows});
  return shapes;
}

Shapes Transposition(LibraryCall& call) {
  const Matrix a(call);
  return {{a.columns, a.rows}};
}

Shapes NormOf(LibraryCall& call) { return {Reduced(call, call.ShapeOf("a"))}; }

Shapes OfColumnAndRow(LibraryCall& call) {
  const Shape column = call.ShapeOf("c");
  return {Joined(column, call["r"] != nullptr ? call.ShapeOf("r") : column)};
}

Shapes BlockDiagonal(LibraryCall& call) {
  Shape total = {0, 0};
  for (const LibraryCall::Argument& block : absl::MakeSpan(call.arguments).subspan(1)) {
    const Shape shape = ToOperand(call.trace, block.value).shape();
    if (Rank(shape) > 2) Decline("an argument that is not one matrix");
    total = {total[0] + (Rank(shape) == 2 ? shape[0] : 1), total[1] + (shape.empty() ? 1 : shape.back())};
  }
  return {{call.Extent(total[0]), call.Extent(total[1])}};
}

}  // namespace

void AddScipyLinalg(ModelTable& table) {
  // SciPy looks for structure in a matrix, and the identity has too much.
  const auto full = [](const char* name, Parameter::Role role = Parameter::Role::kData) {
    return Parameter(name, role, {Filling::Kind::kDominant});
  };
  const Parameter a = full("a");
  const Parameter b = Data("b");
  const char* check = "check_finite";
  LibraryRows rows = {
      {"solve", {a, b, "lower", "overwrite_a", "overwrite_b", check, "assume_a", "transposed"}, Intact<Solution>},
      {"solve_triangular", {a, b, "trans", "lower", "unit_diagonal", "overwrite_b", check}, Intact<Solution>},
      {"cho_solve", {full("c_and_lower", Parameter::Role::kNested), b, "overwrite_b", check}, Intact<Solution>},
      {"lu_solve", {Nested("lu_and_piv"), b, "trans", "overwrite_b", check}, Intact<LuSolution>},
      {"solve_banded", {"l_and_u", Data("ab"), b, "overwrite_ab", "overwrite_b", check}, Intact<BandedSolution>},
      {"solve_sylvester", {a, full("b"), Data("q")}, Intact<LikeConstantTerm>},
      {"inv", {a, "overwrite_a", check}, Intact<Square>},
      {"pinv", {a, Data("atol", 0), Data("rtol", 0), check}, Intact<Transposition>},
      {"det", {a, "overwrite_a", check}, Intact<OneNumber>},
      {"norm", {a, "ord", "axis", "keepdims", check}, Intact<NormOf>},
      {"cholesky", {a, "lower", "overwrite_a", check}, Intact<Square>},
      {"cho_factor", {a, "lower", "overwrite_a", check}, Intact<Square>},
      {"lu_factor", {a, "overwrite_a", check}, Intact<Square>},
      {"lu", {a, "permute_l", "overwrite_a", check}, Intact<Triangles>},
      {"qr", {a, "overwrite_a", "lwork", "mode", "pivoting", check}, Intact<Orthogonal>},
      {"svd", {a, "full_matrices", "compute_uv", "overwrite_a", check, "lapack_driver"}, Intact<SingularVectors>},
      {"svdvals", {a, "overwrite_a", check}, Intact<SingularValuesOf>},
      {"eigh", {a, full("b"), "lower", "eigvals_only", "driver", check}, Intact<Eigenvectors>},
      {"eigvalsh", {a, full("b"), "lower", "driver", check}, Intact<Eigenvalues>},
      {"eigvals", {a, full("b"), "overwrite_a", check}, Intact<Eigenvalues>},
      {"toeplitz", {Data("c"), Data("r")}, Intact<OfColumnAndRow>},
      {"hankel", {Data("c"), Data("r")}, Intact<OfColumnAndRow>},
      {"circulant", {Data("c")}, Intact<OfColumnAndRow>},
      {"block_diag", {Data("*")}, Intact<BlockDiagonal>},
  };
  for (const char* name : {"expm", "coshm", "sinhm"}) rows.push_back({name, {full("A")}, Intact<Square>});
  AddRowsOf(table, "scipy.linalg", rows);
}

}  // namespace suture::numpy
