#include "ir/public_shapes/input_guards.h"

#include <algorithm>
#include <bit>
#include <set>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/symbolic/decide.h"
#include "ir/symbolic/facts.h"
#include "ir/symbolic/guard_log.h"
#include "ir/symbolic/prover.h"

namespace suture {
namespace {

using Entry = GuardLog::Entry;

// Returns the symbol that takes its value from `input`, if there is one.
std::optional<int> SymbolBoundBy(const InputEnv& env, const InputEnv::Input& input) {
  const auto* integer = std::get_if<SymInt>(&input.value);
  const std::optional<int> id = integer != nullptr ? integer->AsSymbol() : std::get<SymFloat>(input.value).AsSymbol();
  return id && env.shapes().sources()[*id] == input.source ? id : std::nullopt;
}

std::string Equation(const InputEnv& env, const InputEnv::Input& input) {
  return absl::StrCat(input.source, " == ", ToString(input.value, env.shapes().sources()));
}

std::vector<Entry> RangeGuards(const InputEnv& env) {
  std::vector<Entry> guards;
  for (const InputEnv::Input& input : env.inputs()) {
    const std::optional<int> id = SymbolBoundBy(env, input);
    if (!id) continue;
    const Range range = env.shapes().declared_ranges()[*id];
    if (range.low > kAnyInteger.low) guards.push_back({SymBool(SymInt::Symbol(*id) >= range.low)});
    if (range.high < kAnyInteger.high) guards.push_back({SymBool(SymInt::Symbol(*id) <= range.high)});
  }
  return guards;
}

// A guard was recorded because the earlier ones did not imply it, but later ones may.
std::vector<Entry> WithoutImplied(const std::vector<Entry>& guards, size_t symbol_count) {
  Facts later;
  for (size_t i = 0; i < symbol_count; ++i) later.AddSymbol({}, true);
  std::vector<Entry> kept;
  for (auto guard = guards.rbegin(); guard != guards.rend(); ++guard) {
    if (guard->condition.kind() == SymBool::Kind::kIntegers) {
      if (Follows(later, guard->condition.condition())) continue;
      later.Learn(guard->condition.condition());
    }
    kept.push_back(*guard);
  }
  std::ranges::reverse(kept);
  return kept;
}

const InputValues::mapped_type& ValueOf(const std::string& source, const InputValues& values) {
  const auto found = values.find(source);
  if (found == values.end()) throw std::invalid_argument(absl::StrCat("no value is given for `", source, "`"));
  return found->second;
}

// Encodes a symbol's value for SymbolValues. Returns nullopt if the value has the wrong type.
std::optional<int64_t> BitsOf(const InputEnv& env, int symbol, const InputValues& values) {
  const InputValues::mapped_type& value = ValueOf(env.shapes().sources()[symbol], values);
  if (std::holds_alternative<std::monostate>(value)) return env.shapes().hints()[symbol];
  if (std::holds_alternative<double>(value) != std::holds_alternative<SymFloat>(env.Symbol(symbol)))
    return std::nullopt;
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? std::bit_cast<int64_t>(*real) : std::get<int64_t>(value);
}

std::string TypeGuard(const InputEnv& env, int symbol) {
  const bool is_float = std::holds_alternative<SymFloat>(env.Symbol(symbol));
  return absl::StrCat("type(", env.shapes().sources()[symbol], ") is ", is_float ? "float" : "int");
}

std::set<std::string> Summary(const InputEnv& env) {
  const ShapeEnv& shapes = env.shapes();
  std::set<std::string> lines;
  for (int id = 0; id < std::ssize(shapes.sources()); ++id) {
    const SymValue symbol = env.Symbol(id);
    std::string line = absl::StrCat(std::holds_alternative<SymFloat>(symbol) ? "float " : "int ", shapes.sources()[id]);
    if (!IsBacked(shapes, symbol)) {
      const Range range = shapes.declared_ranges()[id];
      line = absl::StrCat("unbacked ", line, range.low != INT64_MIN ? absl::StrCat(" from ", range.low) : "",
                          range.high != INT64_MAX ? absl::StrCat(" up to ", range.high) : "");
    }
    lines.insert(std::move(line));
  }
  for (const GuardText& guard : ProduceGuards(env)) lines.insert("guard " + guard.text);
  for (const Entry& entry : shapes.log().assertions.entries)
    lines.insert("assert " + entry.condition.ToString(shapes.sources()));
  return lines;
}

}  // namespace

std::vector<GuardText> ProduceGuards(const InputEnv& env, const std::optional<std::vector<int>>& symbols) {
  const auto is_wanted = [&](const SymValue& value) {
    bool is_within = true;
    ForEachSymbol(value, [&](int id) { is_within = is_within && (!symbols || std::ranges::count(*symbols, id) != 0); });
    return is_within;
  };
  std::vector<GuardText> texts;
  for (const InputEnv::Input& input : env.inputs()) {
    const auto* size = std::get_if<SymInt>(&input.value);
    if (SymbolBoundBy(env, input) || !is_wanted(input.value) || (symbols && size->is_constant())) continue;
    texts.push_back({Equation(env, input)});
  }
  std::vector<Entry> guards = RangeGuards(env);
  guards.insert(guards.end(), env.shapes().log().guards.entries.begin(), env.shapes().log().guards.entries.end());
  std::erase_if(guards, [&](const Entry& guard) { return !is_wanted(guard.condition); });
  for (const Entry& guard : WithoutImplied(guards, env.shapes().hints().size())) {
    texts.push_back({guard.condition.ToString(env.shapes().sources()), guard.origin});
  }
  return texts;
}

std::map<int, SymValue> BindSymbols(const InputEnv& env, const InputValues& values) {
  std::map<int, SymValue> bound;
  for (const InputEnv::Input& input : env.inputs()) {
    if (const std::optional<int> id = SymbolBoundBy(env, input))
      bound.emplace(*id, *EvaluateFor(env, input.value, values));
  }
  return bound;
}

std::optional<std::string> FailedGuard(const InputEnv& env, const InputValues& values) {
  const ShapeEnv& shapes = env.shapes();
  std::vector<int64_t> symbols = shapes.hints();
  // No input mentions a symbol of a later input, so one pass in order is enough.
  for (const InputEnv::Input& input : env.inputs()) {
    if (const std::optional<int> id = SymbolBoundBy(env, input)) {
      const std::optional<int64_t> bits = BitsOf(env, *id, values);
      if (!bits) return TypeGuard(env, *id);
      const Range range = shapes.declared_ranges()[*id];
      if (*bits < range.low) return absl::StrCat(input.source, " >= ", range.low);
      if (*bits > range.high) return absl::StrCat(input.source, " <= ", range.high);
      symbols[*id] = *bits;
    } else if (const auto& value = ValueOf(input.source, values); !std::holds_alternative<std::monostate>(value)) {
      const auto* integer = std::get_if<int64_t>(&value);
      if (integer == nullptr || std::get<SymInt>(input.value).TryEvaluate(symbols) != *integer)
        return Equation(env, input);
    }
  }
  for (const Entry& guard : shapes.log().guards.entries) {
    if (guard.condition.TryEvaluate(symbols) != true) return guard.condition.ToString(shapes.sources());
  }
  return std::nullopt;
}

std::optional<SymValue> EvaluateFor(const InputEnv& env, const SymValue& value, const InputValues& values) {
  std::vector<int64_t> symbols = env.shapes().hints();
  ForEachSymbol(value, [&](int id) {
    const std::optional<int64_t> bits = BitsOf(env, id, values);
    if (!bits) throw OperandError("expected that " + TypeGuard(env, id));
    symbols[id] = *bits;
  });
  return TryEvaluate(value, symbols);
}

std::vector<std::string> Differences(const InputEnv& a, const InputEnv& b) {
  const std::set<std::string> first = Summary(a);
  const std::set<std::string> second = Summary(b);
  std::vector<std::string> lines;
  for (const std::string& line : first) {
    if (!second.contains(line)) lines.push_back("- " + line);
  }
  for (const std::string& line : second) {
    if (!first.contains(line)) lines.push_back("+ " + line);
  }
  return lines;
}

}  // namespace suture
