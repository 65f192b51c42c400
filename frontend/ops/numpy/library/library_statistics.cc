// Gives the result shapes of order statistics, histograms, covariances and fits.
#include <vector>

#include "frontend/ops/numpy/library/library_call.h"
#include "frontend/ops/numpy/library/subroutines.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

Shapes Median(LibraryCall& call) {
  if (call.Flag("overwrite_input")) Decline("`overwrite_input=True`");
  return {Reduced(call, call.ShapeOf("a"))};
}

Shapes PlainMedian(LibraryCall& call) {
  OfferMedian(call);
  return Median(call);
}

Shapes Quantile(LibraryCall& call) {
  const Shape q = call.ShapeOf("q");
  return {Joined(q, Median(call)[0])};
}

// Returns the number of bins along one axis. `bins` is that number, the edges, or null for NumPy's default.
SymInt BinCount(LibraryCall& call, Object* bins) {
  if (bins == nullptr) return 10;
  const Shape edges = ToOperand(call.trace, bins).shape();
  const SymInt count = edges.empty() ? ToSize(call.trace, bins) : edges[0] - 1;
  if (!call.trace.shapes().Expect(count >= 0)) Reject();
  return call.Extent(count);
}

Shapes Histogram(LibraryCall& call) {
  Object* bins = call["bins"];
  const bool is_estimated = bins != nullptr && TypeOf(call.trace, bins) == &PyUnicode_Type;
  if (bins != nullptr && IsTupleOrList(call.trace, bins)) call.Recast(Data("bins"));
  const SymInt count = is_estimated ? LibraryCall::Count() : BinCount(call, bins);
  return {{count}, {count + 1}};
}

Shapes BinEdges(LibraryCall& call) {
  const Shapes both = Histogram(call);
  return {both[0][0] == LibraryCall::Count() ? both[0] : both[1]};
}

// `bins` has one entry for each dimension.
Shapes Grid(LibraryCall& call, const Objects& bins) {
  Shapes shapes(1);
  for (Object* each : bins) {
    const SymInt count = BinCount(call, each);
    shapes[0].push_back(count);
    shapes.push_back({count + 1});
  }
  return shapes;
}

// Two items in `bins=` are the bins of each dimension, and more are the edges of both.
Shapes Histogram2d(LibraryCall& call) {
  call.shrinking = {.extent = 3, .kept = 2};
  Object* bins = call["bins"];
  const Objects* items = bins != nullptr ? PlainItems(call.trace, bins) : nullptr;
  if (items != nullptr && items->size() == 2) return Grid(call, Objects(*items));
  const Shape edges = bins != nullptr ? call.ShapeOf("bins") : Shape();
  if (!edges.empty()) {
    if (!call.trace.shapes().Expect(edges[0] > 2)) Decline("these `bins=`");
    call.Recast(Data("bins"));
  }
  return Grid(call, {bins, bins});
}

Shapes HistogramDd(LibraryCall& call) {
  Trace& trace = call.trace;
  const Shape sample = call.ShapeOf("sample");
  const bool is_by_columns = IsTupleOrList(trace, call["sample"]);
  const int64_t dimensions = Rank(sample) == 2 ? trace.shapes().Specialize(sample[is_by_columns ? 0 : 1]) : 1;
  if (dimensions > 8) Decline("more than 8 dimensions");
  call.shrinking.kept = dimensions;
  Object* bins = call["bins"];
  if (const Objects* items = bins != nullptr ? PlainItems(trace, bins) : nullptr) return Grid(call, Objects(*items));
  if (bins != nullptr && !call.ShapeOf("bins").empty()) Decline("an array as `bins=`");
  return Grid(call, Objects(dimensions, bins));
}

Shapes Covariance(LibraryCall& call) {
  const auto variables = [&](const Shape& x) { return Rank(x) < 2 ? 1 : x[call.Flag("rowvar", true) ? 0 : 1]; };
  SymInt count = variables(call.ShapeOf(call.first_parameter));
  if (call["y"] != nullptr) count = count + variables(call.ShapeOf("y"));
  return {{count, count}};
}

Shapes Interp(LibraryCall& call) {
  call.copies_read_only = true;
  return LikeFirst(call);
}

Shapes Polyfit(LibraryCall& call) {
  call.shrinking.extent = 3;  // A covariance needs more points than coefficients.
  const SymInt terms = call.Extent(ToExtent(call.trace, call.Required("deg")) + 1);
  if (terms == 1) call.Recast(Data("deg", 0));
  const Shape y = call.ShapeOf("y");
  if (y.empty()) Reject();
  const Shape fits(y.begin() + 1, y.end());
  if (!call.Flag("full")) return {Joined({terms}, fits), Joined({terms, terms}, fits)};
  return {Joined({terms}, fits), {LibraryCall::Count()}, {call.Extent(Smaller(call.trace.shapes(), y[0], terms))}};
}

}  // namespace

LibraryRows StatisticsRows() {
  const Parameter weights = Data("weights", 1);
  const std::vector<Parameter> median = {Data("a"), "axis", Out(), "overwrite_input", "keepdims"};
  const std::vector<Parameter> quantile = {Data("a"),         Data("q", 0.5), "axis",     Out(),
                                           "overwrite_input", "method",       "keepdims", weights};
  return {
      {"median", median, PlainMedian},
      {"nanmedian", median, Median},
      {"percentile", quantile, Quantile},
      {"nanpercentile", quantile, Quantile},
      {"quantile", quantile, Quantile},
      {"nanquantile", quantile, Quantile},
      {"histogram", {Data("a"), Sizes("bins"), Nested("range"), "density", weights}, Histogram},
      {"histogram_bin_edges", {Data("a"), Sizes("bins"), Nested("range"), weights}, BinEdges},
      {"histogram2d", {Data("x"), Data("y"), Sizes("bins"), Nested("range"), "density", weights}, Histogram2d},
      {"histogramdd", {Nested("sample"), Sizes("bins"), Nested("range"), "density", weights}, HistogramDd},
      {"cov", {Data("m"), Data("y"), "rowvar", "bias", "ddof", Data("fweights", 1), Data("aweights", 1)}, Covariance},
      {"corrcoef", {Data("x"), Data("y"), "rowvar"}, Covariance},
      {"interp", {Data("x"), Data("xp"), Data("fp"), Data("left"), Data("right"), Data("period")}, Interp},
      {"polyfit", {Data("x"), Data("y"), Data("deg", 1), Data("rcond", 0), "full", Data("w", 1)}, Polyfit},
  };
}

}  // namespace suture::numpy
