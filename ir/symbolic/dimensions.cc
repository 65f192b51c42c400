#include "ir/symbolic/dimensions.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/symbolic/facts.h"
#include "ir/symbolic/guard_log.h"
#include "ir/symbolic/interval.h"

namespace suture {
namespace {

using Policy = Dimension::Policy;

// An unbacked size that happens to be 0 or 1 in this call is tuned for this value instead.
constexpr int64_t kTypicalSize = 64;

std::string Describe(const DynamicSize& size) {
  std::string text = absl::StrCat(size.source, " is marked dynamic");
  if (size.declared.low != INT64_MIN) absl::StrAppend(&text, " from ", size.declared.low);
  if (size.declared.high != INT64_MAX) absl::StrAppend(&text, " up to ", size.declared.high);
  return text;
}

// Describes how `allowed` narrows the declared range, or returns an empty string if it does not.
std::string HowNarrowed(const DynamicSize& size, Range allowed, bool by_equality) {
  const Range promised = SizesOf({Policy::kDynamic, size.declared});
  const bool is_fixed = allowed.low == allowed.high && promised.low != promised.high;
  const bool cuts_low = size.declared.low != INT64_MIN && allowed.low > promised.low;
  const bool cuts_high = size.declared.high < kLargestSymbol / 2 && allowed.high < promised.high;
  if (is_fixed && (by_equality || cuts_low || cuts_high)) return absl::StrCat("exactly ", allowed.low);
  if (cuts_low) return absl::StrCat("at least ", allowed.low);
  return cuts_high ? absl::StrCat("at most ", allowed.high) : "";
}

}  // namespace

Range SizesOf(const Dimension& dimension) {
  return {std::max(dimension.range.low, dimension.policy == Policy::kUnbacked ? 0 : kAnySize.low),
          std::min(dimension.range.high, kAnySize.high)};
}

SymInt CreateDimension(ShapeEnv& shapes, const Dimension& dimension, int64_t size, std::string source) {
  const Range range = SizesOf(dimension);
  if (dimension.policy == Policy::kStatic || !range.Contains(size)) return size;
  if (dimension.policy == Policy::kUnbacked) {
    return shapes.CreateUnbacked(range, size < 2 ? std::min(kTypicalSize, range.high) : size, std::move(source));
  }
  if (dimension.policy == Policy::kDuck && range == kAnySize) return shapes.CreateSize(size, std::move(source));
  return shapes.CreateBacked(range, size, std::move(source));
}

Strides InferStrides(const Shape& shape, absl::Span<const int64_t> extents, absl::Span<const int64_t> strides,
                     absl::FunctionRef<SymInt(int)> irregular) {
  Strides inferred = RowMajorStrides(shape);
  if (std::ranges::count(extents, 0) != 0) return inferred;
  Axes order = AllAxes(static_cast<int>(shape.size()));
  // An unbacked size may be 1 now and larger later. Of equal strides it has the inner one, as in a dense array.
  std::ranges::sort(
      order, {}, [&](int axis) { return std::pair(std::abs(strides[axis]), extents[axis] == 1 ? -1 - axis : axis); });
  SymInt dense = 1;
  int64_t dense_now = 1;
  for (const int axis : order) {
    const bool follows = std::abs(strides[axis]) == std::abs(dense_now);
    if (shape[axis] == 1 || (extents[axis] == 1 && !follows)) continue;
    inferred[axis] = !follows ? irregular(axis) : strides[axis] == dense_now ? dense : -dense;
    if (strides[axis] == 0) continue;
    dense = inferred[axis] * shape[axis];
    if (__builtin_mul_overflow(strides[axis], extents[axis], &dense_now) || dense_now == INT64_MIN)
      dense_now = INT64_MAX;
  }
  return inferred;
}

std::optional<std::string> FindContradiction(const ShapeEnv& shapes, absl::Span<const DynamicSize> sizes) {
  if (sizes.empty()) return std::nullopt;
  Facts facts;
  // This marks the sizes that earlier guards have pinned, as `if n > 2` can.
  std::vector<bool> was_fixed(sizes.size());
  for (const Range range : shapes.declared_ranges()) facts.AddSymbol(range, true);
  for (const GuardLog::Entry& guard : shapes.log().guards.entries) {
    if (guard.is_incidental || guard.condition.kind() != SymBool::Kind::kIntegers) continue;
    facts.Learn(guard.condition.condition());
    const bool is_equality = guard.condition.condition().relation == Condition::Relation::kZero;
    for (const DynamicSize& size : sizes) {
      const Range allowed =
          Intersect(IntervalOf(size.size, facts.ranges()), IntervalOf(facts.Replace(size.size), facts.ranges()));
      const std::string how = HowNarrowed(size, allowed, is_equality && !was_fixed[&size - sizes.data()]);
      was_fixed[&size - sizes.data()] = allowed.low == allowed.high;
      if (how.empty()) continue;
      return absl::StrCat(guard.origin, guard.origin.empty() ? "" : ": ", Describe(size),
                          ", but the code needs it to be ", how, " (", guard.condition.ToString(shapes.sources()), ")");
    }
  }
  return std::nullopt;
}

}  // namespace suture
