#include "frontend/guards/quick_guards.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

// A larger length is a new object each time, which nothing would keep alive.
constexpr long kLargestSharedInt = 256;
// The depth is limited because a change costs one scan for each ancestor.
constexpr int kDeepestTree = 48;

std::optional<Aspect> AspectNeededBy(const ProgramStep& step) {
  if (step.kind == Kind::kType) return Aspect::kClass;
  if (step.kind != Kind::kCompute || (step.operands.size() > 1 && step.operands[1] >= 0)) return std::nullopt;
  if (step.native == ReadDictValue || step.native == ReadDictLength) return Aspect::kItems;
  if (step.native == ReadInstanceDict) return Aspect::kDictAddress;
  if (step.native == ReadClass) return Aspect::kClass;
  return step.native == ReadTypeAttribute ? std::optional(Aspect::kAttributes) : std::nullopt;
}

// Returns whether the guard holds for as long as its operand is the same object.
bool IsSettledByIdentity(const ProgramStep& step) {
  if (step.kind == Kind::kType)
    return PyType_HasFeature(AsType(step.expected), Py_TPFLAGS_IMMUTABLETYPE) != 0 &&
           AsType(step.expected) != &PyModule_Type;
  return step.kind == Kind::kNull || step.kind == Kind::kIdentity || step.kind == Kind::kValue;
}

}  // namespace

class QuickGuards::Planner {
 public:
  Planner(QuickGuards& guards, absl::Span<const Register> used_later)
      : guards_(guards), makers_(guards.program_.register_count, -1), is_used_(makers_.size()) {
    for (const ProgramStep& step : guards.program_.guards) {
      if (const int node = NodeOf(step); node >= 0) {
        nodes_[node].summary.steps.push_back(&step);
        if (step.target != kNoRegister) makers_[step.target] = node;
      } else {
        guards.order_.push_back(&step);
        if (step.kind != Kind::kDistinct) Use(step.operands);
      }
    }
    Use(used_later);
    for (int top : tops_) Flatten(nodes_[top]);
    guards.stamps_.resize(nodes_.size());
  }

 private:
  struct Node {
    Summary summary;
    int depth = 0;
    std::vector<int> children;
  };

  void Use(absl::Span<const Register> registers) {
    for (Register reg : registers) {
      if (reg >= 0) is_used_[reg] = true;
    }
  }

  // Returns the node whose summary takes `step`, or -1 if the step must run on every call.
  int NodeOf(const ProgramStep& step) {
    if (step.operands.empty() || step.operands[0] < 0) return -1;
    const Register subject = step.operands[0];
    const int maker = makers_[subject];
    if (maker >= 0 && nodes_[maker].summary.aspect != Aspect::kDictAddress && IsSettledByIdentity(step)) return maker;
    const std::optional<Aspect> aspect = AspectNeededBy(step);
    if (!aspect) return -1;
    const auto [known, is_new] = by_subject_.try_emplace({subject, *aspect}, static_cast<int>(nodes_.size()));
    if (!is_new) return known->second;
    // A read may rely on any earlier guard on its subject, so it must not move above one.
    const bool is_child = maker >= 0 && !is_used_[subject] && nodes_[maker].depth < kDeepestTree;
    (is_child ? nodes_[maker].children : tops_).push_back(known->second);
    nodes_.push_back({{subject, *aspect}, is_child ? nodes_[maker].depth + 1 : 0});
    if (!is_child) {
      guards_.order_.push_back(nullptr);
      is_used_[subject] = true;
    }
    return known->second;
  }

  void Flatten(Node& node) {
    const size_t at = guards_.summaries_.size();
    node.summary.first_result = guards_.results_.size();
    for (const ProgramStep* step : node.summary.steps) {
      if (step->target != kNoRegister && is_used_[step->target]) guards_.results_.push_back(step->target);
    }
    guards_.summaries_.push_back(std::move(node.summary));
    for (int child : node.children) Flatten(nodes_[child]);
    guards_.summaries_[at].end = guards_.summaries_.size();
    guards_.summaries_[at].end_of_results = guards_.results_.size();
  }

  QuickGuards& guards_;
  std::vector<Node> nodes_;
  std::vector<int> tops_;
  std::vector<int> makers_;    // This has the node that fills each register, or -1.
  std::vector<bool> is_used_;  // This says whether each register is used outside the tree that fills it.
  absl::flat_hash_map<std::pair<Register, Aspect>, int> by_subject_;
};

QuickGuards::QuickGuards(const GuardProgram& program, absl::Span<const Register> used_later)
    : program_(program), latest_(program.register_count), positions_(program.register_count) {
  const Planner planner(*this, used_later);
}

const ProgramStep* QuickGuards::Run(Registers& registers) {
  // A key's `__eq__` may call the function again, or let another thread do so, while a tree is half renewed.
  if (std::exchange(is_running_, true)) return program_.Run(program_.guards, registers);
  const absl::Cleanup done = [this] { is_running_ = false; };
  size_t top = 0;
  for (const ProgramStep* step : order_) {
    if (step != nullptr) {
      if (step->kind == Kind::kDistinct ? !AreDistinct(*step, registers) : !program_.RunStep(*step, registers))
        return step;
    } else if (const ProgramStep* failed = RunTree(std::exchange(top, summaries_[top].end), registers)) {
      return failed;
    }
  }
  return nullptr;
}

// This guard names every container that was read. It needs only their addresses, so skipped reads use `latest_`.
bool QuickGuards::AreDistinct(const ProgramStep& step, const Registers& registers) const {
  std::vector<PyObject*> objects(step.operands.size());
  std::ranges::transform(step.operands, objects.begin(),
                         [&](Register reg) { return registers[reg] != nullptr ? registers[reg] : latest_[reg]; });
  return suture::AreDistinct(absl::MakeSpan(objects), step.detail);
}

const ProgramStep* QuickGuards::RunTree(size_t top, Registers& registers) {
  const Summary& summary = summaries_[top];
  if (!stamps_[top].IsCurrentFor(registers[summary.subject])) return Renew(top, registers);
  for (size_t below = top + 1; below < summary.end; ++below) {
    if (!stamps_[below].IsCurrent()) return Renew(top, registers);
  }
  for (size_t i = summary.first_result; i < summary.end_of_results; ++i)
    registers.Set(results_[i], Py_XNewRef(latest_[results_[i]]));
  return nullptr;
}

const ProgramStep* QuickGuards::Renew(size_t top, Registers& registers) {
  const Summary& summary = summaries_[top];
  PyObject* subject = registers[summary.subject];
  Stamp stamp(summary.aspect, subject);  // The stamp comes first, since a key's `__eq__` may change the dict.
  stamps_[top] = {};
  bool lasts = true;
  for (const ProgramStep* step : summary.steps) {
    if (!program_.RunStep(*step, registers)) return step;
    if (step->target != kNoRegister) latest_[step->target] = registers[step->target];
    if (step->native == ReadDictValue) stamp.VouchFor(registers[step->target], positions_[step->target]);
    lasts &= step->native != ReadDictLength || PyDict_GET_SIZE(subject) <= kLargestSharedInt;
  }
  for (size_t child = top + 1; child < summary.end; child = summaries_[child].end) {
    if (const ProgramStep* failed = RunTree(child, registers)) return failed;
    lasts &= stamps_[child].is_valid();
  }
  if (lasts) stamps_[top] = std::move(stamp);
  return nullptr;
}

}  // namespace suture
