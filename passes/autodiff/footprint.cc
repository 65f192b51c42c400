#include "passes/autodiff/footprint.h"

#include <algorithm>
#include <cstdlib>

namespace suture {
namespace {

constexpr size_t kMostToCompare = 128;

// A lattice is a normalised footprint: no stride is negative, no axis has extent 1, and the shortest stride is first.
struct Lattice {
  struct Axis {
    int64_t stride;
    int64_t extent;
    int number;
  };
  int64_t first;
  absl::InlinedVector<Axis, 6> axes;

  Lattice(const Footprint& footprint, SymbolValues symbols) : first(footprint.address.offset.Evaluate(symbols)) {
    for (int axis = 0; axis < footprint.address.rank(); ++axis) {
      const int64_t extent = footprint.shape[axis].Evaluate(symbols);
      const int64_t stride = footprint.address.strides[axis].Evaluate(symbols);
      if (extent <= 1) continue;
      first += std::min<int64_t>(stride, 0) * (extent - 1);
      axes.push_back({std::abs(stride), extent, axis});
    }
    std::ranges::sort(axes, {}, &Axis::stride);
  }

  int64_t last() const {
    int64_t last = first;
    for (const Axis& axis : axes) last += axis.stride * (axis.extent - 1);
    return last;
  }
  int64_t longest_stride() const { return axes.empty() ? 0 : axes.back().stride; }

  // Reduces the addresses modulo `period`, which drops the last axes if their strides are multiples of it.
  void Reduce(int64_t period) {
    while (!axes.empty() && axes.back().stride % period == 0) axes.pop_back();
    first = (first % period + period) % period;
  }
};

}  // namespace

int OverlappingAxis(const Footprint& footprint, SymbolValues symbols) {
  const Lattice lattice(footprint, symbols);
  int64_t span = 0;
  for (const auto* axis = lattice.axes.begin(); axis != lattice.axes.end();
       span += axis->stride * (axis->extent - 1), ++axis) {
    if (axis->stride <= span)
      return std::ranges::min_element(lattice.axes.begin(), axis + 1, {}, &Lattice::Axis::extent)->number;
  }
  return -1;
}

bool AreApart(const Footprint& a, const Footprint& b, SymbolValues symbols) {
  Lattice first(a, symbols);
  Lattice second(b, symbols);
  while (first.last() >= second.first && second.last() >= first.first) {
    const int64_t period = std::max(first.longest_stride(), second.longest_stride());
    if (period <= 1) return false;
    first.Reduce(period);
    second.Reduce(period);
    if (std::max(first.last(), second.last()) >= period) return false;
  }
  return true;
}

bool CoverOnce(absl::Span<const Footprint> footprints, const SymInt& count, SymbolValues symbols) {
  if (footprints.size() > kMostToCompare) return false;
  int64_t left = count.Evaluate(symbols);
  for (const Footprint& each : footprints) {
    const auto is_apart = [&](const Footprint& earlier) { return AreApart(earlier, each, symbols); };
    if (OverlappingAxis(each, symbols) >= 0 || !std::all_of(footprints.begin(), &each, is_apart)) return false;
    left -= ElementCount(each.shape).Evaluate(symbols);
  }
  return left == 0;
}

}  // namespace suture
