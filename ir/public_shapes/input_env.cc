#include "ir/public_shapes/input_env.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/public_shapes/value_parser.h"
#include "ir/symbolic/decide.h"
#include "ir/symbolic/guard_log.h"

namespace suture {
namespace {

void CheckIsWithin(const std::string& source, int64_t value, Range range) {
  if (range.Contains(value)) return;
  throw std::invalid_argument(
      absl::StrCat("`", source, "` is ", value, ", which is not from ", range.low, " to ", range.high));
}

}  // namespace

void InputEnv::CheckIsFree(const std::string& source) const {
  if (!IsSource(source))
    throw std::invalid_argument(absl::StrCat("`", source, "` is not a name like `n` or `x.shape[0]`"));
  if (by_source_.contains(source)) throw std::invalid_argument(absl::StrCat("`", source, "` is already in use"));
}

SymValue InputEnv::AddSymbol(const std::string& source, Range range, int64_t hint, bool is_backed, bool is_float) {
  CheckIsFree(source);
  CheckIsWithin(source, hint, range);
  const int id =
      *(is_backed ? shapes_.CreateBacked(range, hint, source) : shapes_.CreateUnbacked(range, hint, source)).AsSymbol();
  if (is_float) float_symbols_.push_back(id);
  by_source_.emplace(source, Symbol(id));
  return Symbol(id);
}

template <typename T>
T InputEnv::AddInput(const std::string& source, T value) {
  by_source_.emplace(source, value);
  inputs_.push_back({source, value});
  return value;
}

SymInt InputEnv::AddSize(const std::string& source, int64_t size, const Dimension& dimension) {
  CheckIsFree(source);
  CheckIsWithin(source, size,
                {std::max<int64_t>(dimension.range.low, 0), std::min(dimension.range.high, kLargestSymbol)});
  return AddInput(source, CreateDimension(shapes_, dimension, size, source));
}

SymInt InputEnv::AddInteger(const std::string& source, int64_t hint, Range range) {
  range = {std::max(range.low, kAnyInteger.low), std::min(range.high, kAnyInteger.high)};
  return AddInput(source, std::get<SymInt>(AddSymbol(source, range, hint, true, false)));
}

SymFloat InputEnv::AddFloat(const std::string& source, double hint) {
  return AddInput(source, std::get<SymFloat>(AddSymbol(source, {}, std::bit_cast<int64_t>(hint), true, true)));
}

SymInt InputEnv::AddUnbackedInteger(const std::string& source, Range range, int64_t typical) {
  return std::get<SymInt>(AddSymbol(source, range, typical, false, false));
}

SymFloat InputEnv::AddUnbackedFloat(const std::string& source, double typical) {
  return std::get<SymFloat>(AddSymbol(source, {}, std::bit_cast<int64_t>(typical), false, true));
}

InputEnv::Layout InputEnv::AddArray(const std::string& name, absl::Span<const int64_t> extents,
                                    absl::Span<const int64_t> strides, int64_t offset,
                                    absl::Span<const Dimension> dimensions) {
  const int rank = static_cast<int>(extents.size());
  if (strides.size() != extents.size() || dimensions.size() != extents.size()) {
    throw std::invalid_argument(
        absl::StrCat("`", name, "` needs a stride and a policy for each of its ", rank, " axes"));
  }
  const auto source = [&](const char* part, int axis) { return absl::StrCat(name, part, "[", axis, "]"); };
  const bool is_static = std::ranges::count(dimensions, Dimension::Policy::kStatic, &Dimension::policy) == rank;
  InputEnv grown = *this;  // Working on a copy leaves this unchanged if an error is thrown.
  grown.AddSize(name + ".ndim", rank, {});
  Layout layout;
  for (int axis = 0; axis < rank; ++axis) {
    CheckIsWithin(source(".stride", axis), strides[axis], kAnyInteger);
    layout.shape.push_back(grown.AddSize(source(".shape", axis), extents[axis], dimensions[axis]));
  }
  layout.address.strides = InferStrides(layout.shape, extents, strides, [&](int axis) -> SymInt {
    if (is_static || (strides[axis] >= -1 && strides[axis] <= 1)) return strides[axis];
    return grown.AddInteger(source(".stride", axis), strides[axis], {});
  });
  const bool is_always_empty = std::ranges::count(layout.shape, SymInt(0)) != 0;
  for (int axis = 0; axis < rank && !is_always_empty; ++axis) {
    if (layout.shape[axis] == 1 || grown.by_source_.contains(source(".stride", axis))) continue;
    grown.AddInput(source(".stride", axis), layout.address.strides[axis]);
  }
  layout.address.offset =
      is_static ? grown.AddSize(name + ".offset", offset, {}) : grown.AddInteger(name + ".offset", offset, {.low = 0});
  *this = grown;
  return layout;
}

SymValue InputEnv::Symbol(int id) const {
  if (std::ranges::binary_search(float_symbols_, id)) return SymFloat::Symbol(id);
  return SymInt::Symbol(id);
}

SymValue InputEnv::Parse(std::string_view text) const {
  return ParseValue(text, [&](const std::string& source) {
    const auto found = by_source_.find(source);
    if (found == by_source_.end())
      throw std::invalid_argument(absl::StrCat("`", source, "` is not a symbol of this environment"));
    return found->second;
  });
}

void InputEnv::Import(const InputEnv& other) {
  InputEnv merged = *this;  // Working on a copy leaves this unchanged if an error is thrown.
  const ShapeEnv& from = other.shapes_;
  const auto conflict = [](const std::string& source) {
    return std::invalid_argument(absl::StrCat("`", source, "` is not the same in both environments"));
  };
  const auto traits = [](const InputEnv& env, int id) {
    const bool is_backed = IsBacked(env.shapes_, env.Symbol(id));
    return std::tuple(env.Symbol(id).index(), is_backed, env.shapes_.declared_ranges()[id],
                      is_backed ? env.shapes_.hints()[id] : 0);
  };
  for (int id = 0; id < std::ssize(from.sources()); ++id) {
    const std::string& source = from.sources()[id];
    const auto own = std::ranges::find(shapes_.sources(), source);
    if (own != shapes_.sources().end()) {
      if (traits(*this, static_cast<int>(own - shapes_.sources().begin())) != traits(other, id)) throw conflict(source);
    } else if (by_source_.contains(source)) {
      throw conflict(source);
    } else {
      const SymValue symbol = other.Symbol(id);
      merged.AddSymbol(source, from.declared_ranges()[id], from.hints()[id], IsBacked(from, symbol),
                       std::holds_alternative<SymFloat>(symbol));
    }
  }

  const auto translated = [&](const SymValue& value) { return merged.Parse(ToString(value, from.sources())); };
  for (const auto& [source, value] : other.inputs_) {
    const auto own = by_source_.find(source);
    if (own == by_source_.end()) merged.AddInput(source, translated(value));
    if (own != by_source_.end() && own->second != translated(value)) throw conflict(source);
  }
  for (const GuardLog::Section* section : {&from.log().guards, &from.log().assertions}) {
    for (const GuardLog::Entry& entry : section->entries) {
      merged.shapes_.log().locate = [&] { return entry.origin; };
      if (!Expect(merged.shapes_, std::get<SymBool>(translated(entry.condition)))) {
        throw std::invalid_argument(absl::StrCat("`", entry.condition.ToString(from.sources()), "` cannot hold here"));
      }
    }
  }
  merged.shapes_.log().locate = shapes_.log().locate;
  *this = merged;
}

InputEnv RestoreShapes(const ShapeRecord& record) {
  InputEnv env;
  for (int id = 0; id < std::ssize(record.symbols); ++id) {
    const ShapeRecord::Symbol& symbol = record.symbols[id];
    const std::string name = SymInt::Symbol(id).ToString();
    if (symbol.is_backed) {
      env.AddInteger(name, symbol.hint, symbol.range);
    } else {
      // A size that is bound on a path that cannot be taken may have an empty range.
      env.AddUnbackedInteger(name, symbol.range.Contains(symbol.hint) ? symbol.range : Range{}, symbol.hint);
    }
  }
  GuardLog& log = env.shapes().log();
  for (const ShapeRecord::Guard& guard : record.guards) {
    log.locate = [&] { return guard.origin; };
    env.shapes().TryDecide(guard.condition);  // It holds for the hints, so deciding it records it.
  }
  log.locate = nullptr;
  log.guards.is_frozen = log.assertions.is_frozen = true;
  return env;
}

}  // namespace suture
