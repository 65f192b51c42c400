#include "ir/symbolic/shape_env.h"

#include <map>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "ir/symbolic/facts.h"
#include "ir/symbolic/guard_log.h"
#include "ir/symbolic/interval.h"
#include "ir/symbolic/prover.h"

namespace suture {

struct ShapeEnv::Assumption {
  Assumption(Condition assumed, Assumptions earlier)
      : condition(std::move(assumed)), depth(earlier ? earlier->depth + 1 : 1), before(std::move(earlier)) {}
  // The list may be long, so it is freed without recursion.
  ~Assumption() {
    while (before.use_count() == 1) before = Assumptions(std::move(before->before));
  }

  Condition condition;
  int depth;
  mutable Assumptions before;
};

struct ShapeEnv::State {
  SymInt AddSymbol(Range range, int64_t hint, std::string source, bool is_backed) {
    hints.push_back(hint);
    sources.push_back(std::move(source));
    declared_ranges.push_back(range);
    guarded.AddSymbol(range, is_backed);
    if (on_path) on_path->AddSymbol(range, is_backed);
    return SymInt::Symbol(static_cast<int>(hints.size()) - 1);
  }

  void AddGuard(const Condition& guard) {
    if (!log.Add(log.guards, SymBool(guard), sources)) return;
    guards.push_back(guard);
    guards_by_step.emplace(step, guard);
    Learn(guard);
  }

  void Learn(const Condition& guard) {
    guarded.Learn(guard);
    if (on_path) on_path->Learn(guard);
  }

  void ForgetGuards() {
    Facts declared;
    for (int id = 0; id < std::ssize(declared_ranges); ++id)
      declared.AddSymbol(declared_ranges[id], guarded.IsBacked(SymInt::Symbol(id)));
    guarded = std::move(declared);
    on_path.reset();
  }

  const Facts& Known() {
    if (!assumptions) return guarded;
    if (!on_path) {
      on_path = guarded;
      std::vector<const Condition*> newest_first;
      for (const Assumption* at = assumptions.get(); at != nullptr; at = at->before.get()) {
        newest_first.push_back(&at->condition);
      }
      for (auto at = newest_first.rbegin(); at != newest_first.rend(); ++at) on_path->Learn(**at);
    }
    return *on_path;
  }

  std::vector<int64_t> hints;
  std::vector<std::string> sources;
  std::vector<Range> declared_ranges;
  absl::flat_hash_map<int64_t, SymInt> sizes_by_hint;
  std::vector<Condition> guards;
  std::multimap<int64_t, Condition> guards_by_step;
  int64_t step = 0;
  GuardLog log;
  std::function<void(const Condition&)> on_deferred;
  Assumptions assumptions;
  Facts guarded;                 // These hold on every path.
  std::optional<Facts> on_path;  // These add the assumptions to `guarded`, and are computed on first use.
};

ShapeEnv::ShapeEnv() : state_(std::make_unique<State>()) {}
ShapeEnv::ShapeEnv(const ShapeEnv& other) : state_(std::make_unique<State>(*other.state_)) {}
ShapeEnv::~ShapeEnv() = default;

ShapeEnv& ShapeEnv::operator=(const ShapeEnv& other) {
  if (this != &other) *state_ = *other.state_;
  return *this;
}

const std::vector<int64_t>& ShapeEnv::hints() const { return state_->hints; }
const std::vector<std::string>& ShapeEnv::sources() const { return state_->sources; }
const std::vector<Range>& ShapeEnv::declared_ranges() const { return state_->declared_ranges; }
const std::vector<Condition>& ShapeEnv::guards() const { return state_->guards; }
const Facts& ShapeEnv::facts() const { return state_->Known(); }
GuardLog& ShapeEnv::log() { return state_->log; }
const GuardLog& ShapeEnv::log() const { return state_->log; }

SymInt ShapeEnv::CreateBacked(Range range, int64_t hint, std::string source) {
  return state_->AddSymbol(range, hint, std::move(source), true);
}

SymInt ShapeEnv::CreateUnbacked(Range range, int64_t typical, std::string source) {
  return state_->AddSymbol(range, typical, std::move(source), false);
}

SymInt ShapeEnv::CreateSize(int64_t hint, std::string source) {
  if (!kAnySize.Contains(hint)) return hint;
  const auto [entry, added] = state_->sizes_by_hint.try_emplace(hint);
  if (added) entry->second = CreateBacked(kAnySize, hint, std::move(source));
  return entry->second;
}

SymInt ShapeEnv::CreateInteger(int64_t hint, std::string source) {
  return CreateBacked(kAnyInteger, hint, std::move(source));
}

bool ShapeEnv::IsBacked(const SymInt& value) const { return state_->guarded.IsBacked(value); }

std::optional<bool> ShapeEnv::DecideStatically(const Condition& condition) const {
  if (condition.difference.is_constant()) return condition.Holds({});
  if (Follows(facts(), condition)) return true;
  if (Follows(facts(), !condition)) return false;
  return std::nullopt;
}

bool ShapeEnv::Prove(const Condition& condition) {
  if (condition.difference.is_constant()) return condition.Holds({});
  if (Follows(facts(), condition)) return true;
  if (!log().guards.is_recording()) return false;
  const std::optional<std::vector<Condition>> needed = SufficientGuards(facts(), hints(), condition);
  if (!needed) return false;
  for (const Condition& guard : *needed) {
    if (needed->size() == 1 || !Follows(state_->guarded, guard)) state_->AddGuard(guard);
  }
  return true;
}

std::optional<bool> ShapeEnv::TryDecide(const Condition& condition) {
  if (condition.difference.is_constant()) return condition.Holds({});
  if (IsBacked(condition.difference)) {
    // If the assumptions say otherwise, the hints do not take this path, and nor do any values that pass the guard.
    if (!condition.difference.TryEvaluate(hints())) {
      if (const std::optional<bool> answer = DecideStatically(condition)) return answer;
    }
    const bool holds = Condition{Hint(condition.difference), condition.relation}.Holds({});
    const Condition guard = holds ? condition : !condition;
    if (!Follows(facts(), guard)) state_->AddGuard(guard);
    return holds;
  }
  if (const std::optional<bool> answer = DecideStatically(condition)) return answer;
  if (const SymInt simple = Simplify(condition.difference); IsBacked(simple))
    return TryDecide({simple, condition.relation});
  if (Prove(condition)) return true;
  if (Prove(!condition)) return false;
  return std::nullopt;
}

bool ShapeEnv::Decide(const Condition& condition) {
  const std::optional<bool> answer = TryDecide(condition);
  if (!answer) throw DataDependent{condition};
  return *answer;
}

bool ShapeEnv::DecideSizeObliviously(const Condition& condition) {
  if (IsBacked(condition.difference)) return Decide(condition);
  if (const std::optional<bool> answer = DecideStatically(condition)) return *answer;
  const absl::Cleanup restore = [this, before = assumptions()] { set_assumptions(before); };
  Simplify(condition.difference).ForEachSymbol([&](int id) {
    const SymInt symbol = SymInt::Symbol(id);
    const Range range = RangeOf(symbol);
    if (!IsBacked(symbol) && range.low >= 0 && range.low < 2 && range.high >= 2) Assume(symbol >= 2);
  });
  return Decide(condition);
}

bool ShapeEnv::Expect(const Condition& condition) {
  if (const std::optional<bool> answer = TryDecide(condition)) return *answer;
  if (state_->on_deferred && log().assertions.is_recording()) state_->on_deferred(condition);
  if (log().Add(log().assertions, SymBool(condition), sources())) Assume(condition);
  return true;
}

void ShapeEnv::OnDeferred(std::function<void(const Condition&)> callback) { state_->on_deferred = std::move(callback); }

int64_t ShapeEnv::Specialize(const SymInt& value) {
  const SymInt simple = IsBacked(value) ? value : Simplify(value);
  const Range range = IsBacked(simple) ? Range{} : RangeOf(simple);
  if (range.low == range.high) return range.low;
  const int64_t hint = Hint(simple);
  const Condition is_hint = Equal(simple, hint);
  if (!(IsBacked(simple) ? Decide(is_hint) : Prove(is_hint))) throw DataDependent{is_hint};
  return hint;
}

SymInt ShapeEnv::SpecializeZeroOrOne(const SymInt& size) {
  if (size.is_constant() || !IsBacked(size)) return size;
  std::vector<GuardLog::Entry>& entries = log().guards.entries;
  const size_t known = entries.size();
  SymInt extent = Decide(size >= 2) ? size : Specialize(size);
  for (size_t i = known; i < entries.size(); ++i) entries[i].is_incidental = true;
  return extent;
}

void ShapeEnv::Assume(const Condition& condition) {
  state_->assumptions = std::make_shared<const Assumption>(condition, state_->assumptions);
  if (state_->on_path) state_->on_path->Learn(condition);
}

Assumptions ShapeEnv::assumptions() const { return state_->assumptions; }

void ShapeEnv::set_assumptions(Assumptions assumptions) {
  if (assumptions == state_->assumptions) return;
  state_->assumptions = std::move(assumptions);
  state_->on_path.reset();
}

Assumptions ShapeEnv::Common(const Assumptions& a, const Assumptions& b) {
  const Assumptions* first = &a;
  const Assumptions* second = &b;
  while (*first && *second && *first != *second) {
    const Assumptions*& deeper = (*first)->depth > (*second)->depth ? first : second;
    deeper = &(*deeper)->before;
  }
  return *first == *second ? *first : nullptr;
}

void ShapeEnv::MoveToStep(int64_t step) {
  const auto& guards = state_->guards_by_step;
  const bool goes_back = step < state_->step;
  if (goes_back) state_->ForgetGuards();
  const auto first = goes_back ? guards.begin() : guards.upper_bound(state_->step);
  for (auto guard = first; guard != guards.end() && guard->first <= step; ++guard) state_->Learn(guard->second);
  state_->step = step;
}

int64_t ShapeEnv::Hint(const SymInt& value) const {
  if (const std::optional<int64_t> hint = value.TryEvaluate(hints())) return *hint;
  if (!IsBacked(value)) return 1;  // Typical values may well divide by zero.
  throw std::overflow_error("a size does not fit in 64 bits");
}

Range ShapeEnv::RangeOf(const SymInt& value) const {
  if (value.is_constant()) return {value.constant(), value.constant()};
  const Range range = TightIntervalOf(value, facts().ranges());
  const SymInt simple = Simplify(value);
  return simple == value ? range : Intersect(range, TightIntervalOf(simple, facts().ranges()));
}

Range ShapeEnv::GuardedRange(int symbol) const {
  if (!IsBacked(SymInt::Symbol(symbol))) return {};
  const Facts& facts = state_->guarded;
  return Intersect(facts.ranges()[symbol], IntervalOf(facts.Replace(SymInt::Symbol(symbol)), facts.ranges()));
}

SymInt ShapeEnv::Simplify(const SymInt& value) const {
  return value.is_constant() ? value : Simplified(facts(), value);
}

}  // namespace suture
