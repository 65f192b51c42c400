// Gives the result shapes of sorting, searching and the set operations.
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/library/library_call.h"
#include "frontend/ops/numpy/library/subroutines.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

bool Flattens(LibraryCall& call) { return call.Find("axis") != nullptr && call["axis"] == nullptr; }

Shapes Permuted(LibraryCall& call) {
  const Shape a = call.ShapeOf("a");
  return {Flattens(call) || a.empty() ? Shape{ElementCount(a)} : a};
}

// NumPy's function copies the array and calls the in-place method. If the graph makes that copy, the result needs none.
Shapes Sorted(LibraryCall& call) {
  Shapes shapes = Permuted(call);
  if (Flattens(call) || call.Find("a")->keyword != nullptr || TypeOf(call.trace, call["a"]) != &PyArray_Type)
    return shapes;
  call.arguments[0].value = call.trace.objects.Constant(Import(absl::StrCat("numpy.ndarray", call.name.substr(2))));
  call.Recast({"a", Parameter::Role::kCopied});
  return {};
}

Shapes Sort(LibraryCall& call) {
  Shapes shapes = Sorted(call);
  if (shapes.empty()) OfferSortInPlace(call);
  return shapes;
}

Shapes SortOwnElements(LibraryCall& call) {
  if (TypeOf(call.trace, call.Required("a")) == &PyArray_Type) OfferSortInPlace(call);
  return {};
}

Shapes SortingOrder(LibraryCall& call) {
  OfferArgsort(call);
  return Permuted(call);
}

Shapes Lexsort(LibraryCall& call) {
  Object* keys = call.Required("keys");
  if (const Objects* items = PlainItems(call.trace, keys)) {
    if (items->empty()) Reject();
    return {ToOperand(call.trace, items->front()).shape()};
  }
  const Shape stacked = call.ShapeOf("keys");
  if (stacked.empty()) Reject();
  return {{stacked.begin() + 1, stacked.end()}};
}

Shapes Searchsorted(LibraryCall& call) {
  OfferSearch(call);
  return {call.ShapeOf("v")};
}

Shapes Counted(LibraryCall&) { return Shapes(3, {LibraryCall::Count()}); }

// Returns the shapes of the values, their first indices, the inverse, and the counts.
Shapes UniqueParts(Shape values, bool has_index, const Shape* inverse) {
  Shapes shapes = {std::move(values)};
  if (has_index) shapes.push_back({LibraryCall::Count()});
  if (inverse != nullptr) shapes.push_back(*inverse);
  shapes.push_back({LibraryCall::Count()});
  return shapes;
}

Shapes Unique(LibraryCall& call) {
  Shape inverse = call.ShapeOf("ar");
  Shape values = {LibraryCall::Count()};
  if (call["axis"] != nullptr) {
    const int axis = ToAxis(call.trace, call["axis"], Rank(inverse));
    values = inverse;
    inverse = {std::exchange(values[axis], LibraryCall::Count())};
  }
  return UniqueParts(values, call.Flag("return_index"), call.Flag("return_inverse") ? &inverse : nullptr);
}

template <bool kHasIndex>
Shapes UniqueWithInverse(LibraryCall& call) {
  const Shape inverse = call.ShapeOf("x");
  return UniqueParts({LibraryCall::Count()}, kHasIndex, &inverse);
}

}  // namespace

LibraryRows SortingRows() {
  const std::vector<Parameter> sort = {Data("a"), "axis", "kind"};
  const std::vector<Parameter> partition = {Data("a"), Data("kth", 0), "axis"};
  const std::vector<Parameter> search = {Data("a"), Data("v"), "side", Data("sorter", 0)};
  const std::vector<Parameter> sets = {Data("ar1"), Data("ar2")};
  const Parameter varied("ar", Parameter::Role::kData, {Filling::Kind::kSpike});
  return {
      {"sort", sort, Sort},
      {"ndarray.sort", {Updated("a"), "axis", "kind"}, SortOwnElements},
      {"sort_complex", {Data("a")}, LikeFirst},
      {"argsort", sort, SortingOrder},
      {"ndarray.argsort", sort, SortingOrder},
      {"partition", partition, Sorted},
      {"ndarray.partition", {Updated("a"), Data("kth", 0)}, NoResult},
      {"argpartition", partition, Permuted},
      {"ndarray.argpartition", partition, Permuted},
      {"lexsort", {Nested("keys")}, Lexsort},
      {"searchsorted", search, Searchsorted},
      {"ndarray.searchsorted", search, Searchsorted},
      {"digitize", {Data("x"), Data("bins")}, LikeFirst},
      {"isin", {Data("element"), Data("test_elements")}, LikeFirst},
      {"unique", {varied, "return_index", "return_inverse", "return_counts", "axis"}, Unique},
      {"unique_values", {Data("x")}, Counted},
      {"unique_counts", {Data("x")}, Counted},
      {"unique_inverse", {Data("x")}, UniqueWithInverse<false>},
      {"unique_all", {Data("x")}, UniqueWithInverse<true>},
      {"intersect1d", sets, Counted},
      {"union1d", sets, Counted},
      {"setdiff1d", sets, Counted},
      {"setxor1d", sets, Counted},
  };
}

}  // namespace suture::numpy
