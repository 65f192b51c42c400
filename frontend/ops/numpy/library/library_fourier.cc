// Gives the result shapes of `np.fft`, the window functions and convolutions.
#include <cstdint>
#include <string>
#include <vector>

#include "frontend/ops/numpy/library/library_call.h"

namespace suture::numpy {
namespace {

// Says whether the last transformed axis holds a whole spectrum, or goes to or from half of one.
enum class Form : uint8_t { kWhole, kToHalf, kFromHalf };

// `points` may be null.
SymInt Transformed(LibraryCall& call, Form form, const SymInt& extent, Object* points) {
  const SymInt usual = form == Form::kFromHalf ? (extent - 1) * 2 : extent;
  const SymInt count = points != nullptr ? ToSize(call.trace, points) : usual;
  if (!call.trace.shapes().Expect(count >= 1)) Reject();
  return call.Extent(form == Form::kToHalf ? FloorDiv(count, 2) + 1 : count);
}

template <Form kForm>
Shapes AlongOneAxis(LibraryCall& call) {
  Shape shape = call.ShapeOf("a");
  SymInt& extent = shape[NormalizeAxis(call.Int("axis", -1), Rank(shape))];
  extent = Transformed(call, kForm, extent, call["n"]);
  call.takes_out = true;
  return {shape};
}

// Without `axes=`, the function transforms the last `kAxes` axes, or all of them if that is 0.
template <Form kForm, int kAxes>
Shapes AlongAxes(LibraryCall& call) {
  Trace& trace = call.trace;
  Shape shape = call.ShapeOf("a");
  const int rank = Rank(shape);
  Axes axes;
  if (Object* given = call["axes"]) {
    for (Object* axis : OneOrMany(trace, given)) axes.push_back(ToAxis(trace, axis, rank));
  } else if (kAxes != 0 && call.Find("axes") == nullptr) {
    for (int axis = -kAxes; axis < 0; ++axis) axes.push_back(NormalizeAxis(axis, rank));
  } else {
    if (call["s"] != nullptr) Decline("`s=` and no `axes=`, of which NumPy warns");
    axes = AllAxes(rank);
  }
  const Objects points = call["s"] != nullptr ? OneOrMany(trace, call["s"]) : Objects(axes.size());
  if (points.size() != axes.size()) Reject();
  for (size_t i = 0; i < axes.size(); ++i) {
    SymInt& extent = shape[axes[i]];
    const bool is_all = points[i] != nullptr && trace.shapes().DecideOr(Equal(ToSize(trace, points[i]), -1), false);
    extent = Transformed(call, i + 1 == axes.size() ? kForm : Form::kWhole, extent,
                         is_all ? trace.objects.Int(extent) : points[i]);
  }
  // Each pass would write to `out`, whatever its own shape.
  call.takes_out = call["s"] == nullptr && !axes.empty();
  return {shape};
}

template <Form kForm>
Shapes Frequencies(LibraryCall& call) {
  return {{Transformed(call, kForm, 0, call.Required("n"))}};
}

Shapes Window(LibraryCall& call) { return {{ToExtent(call.trace, call.Required("M"))}}; }

template <bool kIsFull>
Shapes Convolution(LibraryCall& call) {
  const SymInt a = ElementCount(call.ShapeOf("a"));
  const SymInt v = ElementCount(call.ShapeOf("v"));
  ShapeEnv& shapes = call.trace.shapes();
  if (!ExpectNonEmpty(shapes, a) || !ExpectNonEmpty(shapes, v)) Reject();
  const std::string mode = call.Text("mode", kIsFull ? "full" : "valid");
  if (mode == "full") return {{call.Extent(a + v - 1)}};
  const SymInt shorter = Smaller(shapes, a, v);
  const SymInt longer = a + v - shorter;
  return {{call.Extent(mode == "same" ? longer : longer - shorter + 1)}};
}

}  // namespace

LibraryRows FourierRows() {
  using enum Form;
  const std::vector<Parameter> one = {Data("a"), Sizes("n"), "axis", "norm", Out()};
  const std::vector<Parameter> many = {Data("a"), Sizes("s"), "axes", "norm", Out()};
  return {
      {"fft.fft", one, AlongOneAxis<kWhole>},
      {"fft.ifft", one, AlongOneAxis<kWhole>},
      {"fft.rfft", one, AlongOneAxis<kToHalf>},
      {"fft.irfft", one, AlongOneAxis<kFromHalf>},
      {"fft.hfft", one, AlongOneAxis<kFromHalf>},
      {"fft.ihfft", one, AlongOneAxis<kToHalf>},
      {"fft.fft2", many, AlongAxes<kWhole, 2>},
      {"fft.ifft2", many, AlongAxes<kWhole, 2>},
      {"fft.rfft2", many, AlongAxes<kToHalf, 2>},
      {"fft.irfft2", many, AlongAxes<kFromHalf, 2>},
      {"fft.fftn", many, AlongAxes<kWhole, 0>},
      {"fft.ifftn", many, AlongAxes<kWhole, 0>},
      {"fft.rfftn", many, AlongAxes<kToHalf, 0>},
      {"fft.irfftn", many, AlongAxes<kFromHalf, 0>},
      {"fft.fftshift", {Data("x")}, LikeFirst},
      {"fft.ifftshift", {Data("x")}, LikeFirst},
      {"fft.fftfreq", {Sizes("n"), Nested("d")}, Frequencies<kWhole>},
      {"fft.rfftfreq", {Sizes("n"), Nested("d")}, Frequencies<kToHalf>},
      {"bartlett", {Sizes("M")}, Window},
      {"blackman", {Sizes("M")}, Window},
      {"hamming", {Sizes("M")}, Window},
      {"hanning", {Sizes("M")}, Window},
      {"kaiser", {Sizes("M"), Data("beta")}, Window},
      {"i0", {Data("x")}, LikeFirst},
      {"unwrap", {Data("p"), Data("discont"), "axis", Data("period", 2)}, LikeFirst},
      {"convolve", {Data("a"), Data("v"), "mode"}, Convolution<true>},
      {"correlate", {Data("a"), Data("v"), "mode"}, Convolution<false>},
  };
}

}  // namespace suture::numpy
