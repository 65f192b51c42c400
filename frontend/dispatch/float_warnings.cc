#include "frontend/dispatch/float_warnings.h"

#include <algorithm>
#include <climits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "frontend/dispatch/errors.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/numpy_api.h"
#include "ir/graph/control_flow.h"
#include "runtime/streams/timeline.h"

namespace suture {
namespace {

constexpr double kCyclesToSaveAnInput = 300;
constexpr double kCyclesToSaveAByte = 0.1;
// Saving inputs may take this share of each run, and this many seconds more over recent runs together.
constexpr double kMostShareOfSaving = 0.5;
constexpr double kMostExcessOfSaving = 0.01;
// Errors tend to come again, so thorough code goes on for this many runs that have none.
constexpr int kThoroughRunsAfterAnError = 16;

constexpr const char* kErrorNames[] = {"divide by zero", "overflow", "invalid value"};
constexpr FloatStatus kStatusBits[] = {FE_DIVBYZERO, FE_OVERFLOW, FE_INVALID};

FloatErrors WarnedAt(const WarningSite& site, FloatErrors warned_outside) {
  return site.errors.possible & (site.warned | (warned_outside & ~site.chosen));
}

RuntimeWarning Placed(RuntimeWarning warning, const WarningSite& site, Registers& registers) {
  if (warning.filename != nullptr) return warning;
  if (site.code != nullptr)
    return {warning.message, site.code->code()->co_filename, site.line,
            PyFunction_GET_GLOBALS(registers[site.function])};
  // The compiled callable is itself a function of NumPy, so the warning is its caller's.
  PyFrameObject* caller = PyEval_GetFrame();
  if (caller == nullptr) return {warning.message, Intern("sys"), 1, PyModule_GetDict(Import("sys"))};
  warning.PlaceAt(caller);
  return warning;
}

RuntimeWarning WarningOf(const WarningSite& site, FloatError error) {
  const int index = static_cast<int>(error);
  return site.origins[index].value_or(
      RuntimeWarning{absl::StrCat(kErrorNames[index], " encountered in ", site.operation)});
}

}  // namespace

FloatWarnings::FloatWarnings(TracedRegion& region, const std::shared_ptr<const Graph>& plain,
                             std::optional<CodeOptions> options)
    : sites_(region.warning_sites),
      repeats_(sites_.size()),
      fallible_graph_(std::exchange(region.fallible_graph, {})),
      options_(options) {
  const Graph& graph = fallible_graph_ ? *fallible_graph_ : *plain;
  written_ = FindWrittenInputs(graph);
  // The first use of the filters imports modules, which must not let other threads in during a run.
  WarningEpoch();
  const Loops loops(graph.nodes);
  has_loop_ = HasNativeLoop(graph);
  std::vector<bool> is_seen(sites_.size());
  bool has_effects = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const int number = graph[id].number;
    if (graph[id].op == Op::kFallible) {
      repeats_[number] = is_seen[number] || loops.Start(id) != id;
      is_seen[number] = true;
    } else if (graph[id].op == Op::kCall && FunctionOf(graph.callees[number]).has_effect) {
      has_effects = true;
      can_undo_effects_ = can_undo_effects_ && FunctionOf(graph.callees[number]).prepare_undo != nullptr;
    }
  }
  if (!fallible_graph_) {
    usual_ = thorough_ = std::make_shared<const WatchedCode>(WatchedCode{GraphCode(plain, options_)});
  } else if (!has_effects && IsCheapToRepeat(graph)) {
    usual_ = CompileWatched(Coverage::kWhatStatusMisses);
  } else {
    usual_ = thorough_ = CompileWatched(Coverage::kEverything);
  }
}

bool FloatWarnings::IsCheapToRepeat(const Graph& graph) const {
  // Copies of inputs that share memory would not share it.
  if (graph.inputs_may_alias) return false;
  double cycles = 0;
  for (const auto [index, is_read] : written_) {
    const auto bytes = static_cast<double>(BytesToSave(RefOfInput(graph, index, nullptr, graph.symbol_hints)));
    if (is_read) cycles += kCyclesToSaveAnInput + bytes * kCyclesToSaveAByte;
  }
  return cycles == 0 || cycles < CyclesToWatch(graph);
}

std::shared_ptr<const FloatWarnings::WatchedCode> FloatWarnings::CompileWatched(Coverage coverage) const {
  std::vector<SiteErrors> errors;
  for (const WarningSite& site : sites_) errors.push_back(site.errors);
  WatchedGraph watched = WatchErrors(fallible_graph_.value_or(Graph()), errors, coverage, options_.has_value());
  return std::make_shared<const WatchedCode>(WatchedCode{
      GraphCode(std::make_shared<const Graph>(std::move(watched.graph)), options_), std::move(watched.flags),
      watched.first_output_flag, watched.has_watches, std::move(watched.uncovered_sites)});
}

const FloatWarnings::WatchedCode& FloatWarnings::ThoroughCode() {
  if (thorough_ != nullptr) return *thorough_;
  try {
    // The tuner reports its progress through Python code, which would let other threads in before the exit.
    if (options_) options_->autotunes = false;
    thorough_ = CompileWatched(Coverage::kEverything);
  } catch (const PythonError&) {
    throw;
  } catch (const std::exception& failure) {
    RaiseError("CompileError", failure.what());
  }
  return *thorough_;
}

FloatWarnings::Run::Run(FloatWarnings& warnings, Addresses& addresses, SymbolValues symbols)
    : warnings_(warnings),
      addresses_(addresses),
      given_addresses_(std::ssize(addresses)),
      code_((warnings.thorough_runs_left_ > 0 ? warnings.thorough_ : warnings.usual_).get()),
      given_symbols_(symbols),
      symbols_(symbols) {
  if (!CanUndo()) PrepareToUndo();
  if (code_ != warnings.thorough_.get() && !warnings.written_.empty()) PrepareToRepeat();
  if (!code_->flags.empty()) Use(*code_, addresses);
  WriteFloatStatus(0);
}

bool FloatWarnings::Run::CanUndo() const {
  return warnings_.can_undo_effects_ && (warnings_.written_.empty() || stored_elements_);
}

void FloatWarnings::Run::PrepareToUndo() {
  const WarningAction strictest = StrictestWarningAction();
  if (strictest >= WarningAction::kShowAlways && warnings_.can_undo_effects_)
    stored_elements_ = SaveStoredElements(code().graph(), addresses_, symbols_);
  needs_numpy_ = strictest == WarningAction::kRaise && !CanUndo();
}

void FloatWarnings::Run::PrepareToRepeat() {
  if (std::ranges::none_of(warnings_.written_, &WrittenInput::is_read)) return;
  const double start = Seconds();
  bool has_saved = true;
  for (const auto [index, is_read] : warnings_.written_) {
    if (!is_read) continue;
    read_inputs_.emplace_back(RefOfInput(code().graph(), index, addresses_[index], symbols_));
    has_saved = has_saved && read_inputs_.back().data() != nullptr;
  }
  saved_at_ = Seconds();
  saving_seconds_ = saved_at_ - start;
  if (!has_saved || warnings_.saving_excess_ > kMostExcessOfSaving) {
    code_ = &warnings_.ThoroughCode();
    warnings_.thorough_runs_left_ = INT_MAX;
  }
}

void FloatWarnings::Run::Use(const WatchedCode& code, Addresses& addresses) {
  code_ = &code;
  flags_.assign(code.flags.size(), 0);
  for (size_t i = code.first_output_flag; i < flags_.size(); ++i) addresses.push_back(&flags_[i]);
  symbols_with_table_.assign(given_symbols_.begin(), given_symbols_.end());
  if (code.has_watches) symbols_with_table_.push_back(reinterpret_cast<intptr_t>(flags_.data()));
  symbols_ = symbols_with_table_;
}

bool FloatWarnings::Run::Examine(FloatStatus status, Registers& registers, const PythonHost* host) {
  if (saving_seconds_ != 0) {
    const double excess = saving_seconds_ - kMostShareOfSaving * (Seconds() - saved_at_);
    warnings_.saving_excess_ = std::max(warnings_.saving_excess_ + excess, 0.0);
  }
  const bool is_thorough = code_ == warnings_.thorough_.get();
  int& runs_left = warnings_.thorough_runs_left_;
  if (is_thorough && runs_left > 0 && runs_left != INT_MAX) --runs_left;
  const bool has_flags = std::ranges::any_of(flags_, [](uint8_t flag) { return flag != 0; });
  if (status == 0 && !has_flags && (host == nullptr || host->library_warnings().empty())) return true;
  if (StrictestWarningAction() == WarningAction::kIgnore) return true;

  warned_ = CurrentErrorModes().warned;
  if (warnings_.usual_ != warnings_.thorough_ && !is_thorough && MayHideUnreported(status))
    RepeatThoroughly(registers, host);
  const bool goes_on = Report(FindUnreported(host), registers, host);
  if (warnings_.usual_ != warnings_.thorough_ && runs_left != INT_MAX)
    runs_left = code_ == warnings_.thorough_.get() && MayHideUnreported(status) ? kThoroughRunsAfterAnError : 0;
  return goes_on;
}

// Returns whether the program would see a warning of this error.
bool FloatWarnings::Run::IsUnreported(int site, FloatError error) {
  if ((WarnedAt(warnings_.sites_[site], warned_) & BitOf(error)) == 0) return false;
  const auto settled = warnings_.settled_.find({site, error});
  if (settled == warnings_.settled_.end()) return true;
  const int64_t epoch_then = settled->second;
  if (!epoch_) epoch_ = WarningEpoch();
  return epoch_then != *epoch_;
}

// Returns whether an error that sets no flag of its own in the usual code could be unreported.
bool FloatWarnings::Run::MayHideUnreported(FloatStatus status) {
  bool has_unnamed_flag = false;
  for (size_t i = 0; i < flags_.size(); ++i) has_unnamed_flag |= flags_[i] != 0 && code_->flags[i].sites.empty();
  return std::ranges::any_of(kFloatErrors, [&](FloatError error) {
    const bool is_suspected = has_unnamed_flag || (status & kStatusBits[static_cast<int>(error)]) != 0;
    return is_suspected &&
           std::ranges::any_of(warnings_.usual_->uncovered_sites, [&](int site) { return IsUnreported(site, error); });
  });
}

void FloatWarnings::Run::RepeatThoroughly(Registers& registers, const PythonHost* host) {
  const WatchedCode& thorough = warnings_.ThoroughCode();
  std::vector<SavedArray> copies;
  auto saved = read_inputs_.begin();
  for (const auto [index, is_read] : warnings_.written_) {
    const ArrayRef input = RefOfInput(code().graph(), index, addresses_[index], given_symbols_);
    copies.push_back(is_read ? std::move(*saved++) : SavedArray(input, /*has_contents=*/false));
  }
  RunAside(thorough, copies, registers, host);
}

// Repeats the run so that it writes only to the flags and to `copies`, which replace the written inputs. Returns false
// if it did not get as far as the first run.
bool FloatWarnings::Run::RunAside(const WatchedCode& code, absl::Span<const SavedArray> copies, Registers& registers,
                                  const PythonHost* host) {
  const Graph& graph = code.code.graph();
  if (std::ranges::count(copies, nullptr, &SavedArray::data) != 0) return false;
  Addresses addresses(addresses_.begin(), addresses_.begin() + given_addresses_);
  for (size_t i = 0; i < copies.size(); ++i) addresses[warnings_.written_[i].index] = copies[i].data();
  std::vector<std::unique_ptr<Scratch>> outputs;
  for (size_t i = graph.inputs.size(); i < addresses.size(); ++i) {
    if (addresses[i] == nullptr) continue;
    const Node& output = graph[graph.outputs[i - graph.inputs.size()]];
    const int64_t bytes = ElementCount(output.shape).Evaluate(given_symbols_) * ByteSize(output.dtype);
    addresses[i] = outputs.emplace_back(std::make_unique<Scratch>(bytes + 1))->data();
    if (addresses[i] == nullptr) return false;
  }
  Use(code, addresses);
  PythonHost aside(graph, &registers);
  if (host != nullptr) aside.Follow(*host);
  const RunStatus status = code.code.Run(addresses, symbols_, aside);
  aside.Finish();
  aside.Undo();
  if (Ref error = aside.TakeError()) {
    RestoreException(std::move(error));
    throw PythonError();
  }
  return status != RunStatus::kOutOfMemory && !aside.was_interrupted();
}

// Returns false if the writes could not be undone.
bool FloatWarnings::Run::Undo(Registers& registers, const PythonHost* host) {
  if (host != nullptr) host->Undo();
  if (!stored_elements_) return true;
  const std::vector<SavedArray>& saved = stored_elements_->arrays;
  if (!stored_elements_->are_whole_inputs) {
    std::ranges::for_each(saved, &SavedArray::Restore);
    return true;
  }
  // Other threads or processes may have written to the rest of an input, so a run on copies finds this run's writes.
  std::vector<SavedArray> copies;
  for (const SavedArray& input : saved) copies.emplace_back(input.ref());
  if (!RunAside(*code_, copies, registers, host)) return false;
  for (size_t i = 0; i < saved.size(); ++i) saved[i].RestoreChanged(copies[i]);
  return true;
}

std::vector<FloatWarnings::Run::Hit> FloatWarnings::Run::FindUnreported(const PythonHost* host) {
  std::vector<Hit> hits;
  for (size_t i = 0; i < flags_.size(); ++i) {
    const auto& [sites, error] = code_->flags[i];
    for (int site : sites) {
      if (flags_[i] != 0 && IsUnreported(site, error))
        hits.push_back({site, error, WarningOf(warnings_.sites_[site], error)});
    }
  }
  for (FloatError error : host != nullptr ? absl::MakeSpan(kFloatErrors) : absl::Span<const FloatError>()) {
    for (const auto& [site, warning] : host->library_warnings()) {
      if (absl::StartsWith(warning.message, kErrorNames[static_cast<int>(error)]) && IsUnreported(site, error))
        hits.push_back({site, error, warning});
    }
  }
  // Sites are numbered in the order of the program.
  std::ranges::sort(hits);
  hits.erase(std::unique(hits.begin(), hits.end()), hits.end());
  return hits;
}

bool FloatWarnings::Run::Report(const std::vector<Hit>& hits, Registers& registers, const PythonHost* host) {
  std::vector<RuntimeWarning> warnings;
  bool needs_numpy = false;
  for (const auto& [number, error, unplaced] : hits) {
    const WarningSite& site = warnings_.sites_[number];
    const RuntimeWarning& warning = warnings.emplace_back(Placed(unplaced, site, registers));
    const WarningAction action = warning.Action();
    if (action <= WarningAction::kShowOnce && site.code != nullptr)
      warnings_.settled_[{number, error}] = WarningEpoch();
    // Only NumPy can raise in the right frame, give a warning as often as it comes, or be sure which of its own lines
    // gives it. The last is not worth interpreting a loop for.
    needs_numpy |= action == WarningAction::kRaise ||
                   (action == WarningAction::kShowAlways && (!site.is_direct || warnings_.repeats_[number])) ||
                   (action == WarningAction::kShowOnce && !site.is_direct && !warnings_.has_loop_);
  }
  if (needs_numpy && CanUndo() && Undo(registers, host)) return false;
  due_ = std::move(warnings);
  return true;
}

}  // namespace suture
