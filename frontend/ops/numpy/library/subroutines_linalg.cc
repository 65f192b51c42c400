// Runs `np.linalg` on small matrices through the inner loops of NumPy's own gufuncs.
//
// An elimination of our own would round otherwise than LAPACK does, which a poor condition magnifies, and would not
// find the very same matrices singular. Nearly all of a small call's time is spent in Python in any case.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "frontend/ops/numpy/library/subroutines.h"
#include "runtime/float_status.h"

// Only the layout of a ufunc is needed, and none of the functions of that API.
#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace suture::numpy {
namespace {

constexpr int64_t kMostRows = 32;

struct Gufunc {
  std::string_view name;
  std::string_view signature;
  std::vector<int> ranks;  // These are the ranks of the arguments and then of the result.
};

const std::vector<Gufunc>& Gufuncs() {
  static const auto& gufuncs = *new std::vector<Gufunc>{
      {"inv", "(m,m)->(m,m)", {2, 2}},         {"det", "(m,m)->()", {2, 0}},
      {"cholesky_lo", "(m,m)->(m,m)", {2, 2}}, {"solve", "(m,m),(m,n)->(m,n)", {2, 2, 2}},
      {"solve1", "(m,m),(m)->(m)", {2, 1, 1}},
  };
  return gufuncs;
}

struct InnerLoop {
  const Gufunc* gufunc;
  DType dtype;
  PyUFuncGenericFunction function;
  void* data;
};

// A loop reports a singular matrix by a status flag. It is refused, as is anything of which NumPy might warn.
bool RunInnerLoop(const Subroutine& self, const SubroutineOperand* x) {
  const auto& loop = *static_cast<const InnerLoop*>(self.data);
  const std::vector<int>& ranks = loop.gufunc->ranks;
  const npy_intp extents[] = {1, x[0].shape[0], x[1].shape[1]};
  const auto is_small = [](npy_intp extent) { return extent > 0 && extent <= kMostRows; };
  if (!std::ranges::all_of(extents, is_small) || x[0].shape[1] != extents[1]) return false;
  std::array<char*, 3> addresses{};
  // NumPy expects the steps between stacked matrices first. They stay 0, since there is only one matrix.
  std::array<npy_intp, 9> steps{};
  npy_intp* step = steps.data() + ranks.size();
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (ranks[i] > 0 && x[i].shape[0] != extents[1]) return false;
    addresses[i] = static_cast<char*>(x[i].data);
    for (int axis = 0; axis < ranks[i]; ++axis) *step++ = x[i].strides[axis] * ByteSize(loop.dtype);
  }
  const FloatStatus outside = ReadFloatStatus();
  WriteFloatStatus(0);
  loop.function(addresses.data(), extents, steps.data(), loop.data);
  const bool is_clean = ReadFloatStatus() == 0;
  WriteFloatStatus(outside);
  return is_clean;
}

// NumPy computes in double precision, and then narrows the result.
bool RunInnerLoopForFloats(const Subroutine& self, const SubroutineOperand* x) {
  const size_t count = static_cast<const InnerLoop*>(self.data)->gufunc->ranks.size();
  const SubroutineOperand& result = x[count - 1];
  const auto [rows, columns] = result.shape;
  std::array<double, kMostRows * kMostRows> wide;
  std::array<SubroutineOperand, 3> operands;
  std::copy_n(x, count, operands.begin());
  operands[count - 1] = {wide.data(), {rows, columns}, {columns, 1}};
  if (!RunInnerLoop(self, operands.data())) return false;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const auto narrow = static_cast<float>(wide[row * columns + column]);
      if (std::isinf(narrow)) return false;
      (&result.At<float>(row))[column * result.strides[1]] = narrow;
    }
  }
  return true;
}

// Returns the loops that this version of NumPy has in the expected form.
std::vector<InnerLoop> FindInnerLoops() {
  std::vector<InnerLoop> loops;
  for (const Gufunc& gufunc : Gufuncs()) {
    PyObject* object = Find(absl::StrCat("numpy.linalg._umath_linalg.", std::string(gufunc.name)));
    if (object == nullptr || AsObject(Py_TYPE(object)) != Import("numpy.ufunc")) continue;
    const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(object);
    if (ufunc.core_signature == nullptr || ufunc.functions == nullptr ||
        absl::StrReplaceAll(ufunc.core_signature, {{" ", ""}}) != gufunc.signature)
      continue;
    for (int i = 0; i < ufunc.ntypes; ++i) {
      for (DType dtype : {DType::kF64, DType::kC128}) {
        const char* types = ufunc.types + i * ufunc.nargs;
        if (std::count(types, types + ufunc.nargs, DescrOf(dtype)->type_num) == ufunc.nargs &&
            ufunc.functions[i] != nullptr)
          loops.push_back({&gufunc, dtype, ufunc.functions[i], ufunc.data != nullptr ? ufunc.data[i] : nullptr});
      }
    }
  }
  return loops;
}

const std::vector<InnerLoop>& InnerLoops() {
  // Importing may release the GIL, under which the guard of a static must not be held.
  static const std::vector<InnerLoop>* loops = nullptr;
  if (loops == nullptr) loops = new std::vector(FindInnerLoops());
  return *loops;
}

}  // namespace

void OfferLinalg(LibraryCall& call, std::string_view gufunc) {
  if (!call.HasOnly({"a", "b"})) return;
  const std::vector<int>& ranks = std::ranges::find(Gufuncs(), gufunc, &Gufunc::name)->ranks;
  std::vector<Value> matrices;
  for (size_t i = 0; i + 1 < ranks.size(); ++i) {
    const std::optional<Value> matrix = call.Elements(i == 0 ? "a" : "b", ranks[i]);
    const auto is_small = [&](const SymInt& extent) { return call.IsSmall(extent, kMostRows); };
    if (!matrix || !std::ranges::all_of(matrix->shape(), is_small)) return;
    matrices.push_back(*matrix);
  }
  const bool is_single = std::ranges::count(matrices, DType::kF32, &Value::dtype) == std::ssize(matrices);
  const DType dtype = std::ranges::any_of(matrices, IsComplex, &Value::dtype) ? DType::kC128 : DType::kF64;
  for (Value& matrix : matrices) matrix = Cast(matrix, dtype);
  for (const InnerLoop& loop : InnerLoops()) {
    if (loop.gufunc->name == gufunc && loop.dtype == dtype)
      call.offer = {
          {is_single ? RunInnerLoopForFloats : RunInnerLoop, &loop}, matrices, is_single ? DType::kF32 : dtype};
  }
}

}  // namespace suture::numpy
