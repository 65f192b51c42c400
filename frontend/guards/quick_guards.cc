#include "frontend/guards/quick_guards.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

// A larger length is a new object each time, which nothing would keep alive.
constexpr long kLargestSharedInt = 256;

bool ReadsDict(const ProgramStep& step) {
  if (step.kind != Kind::kCompute || step.operands.empty() || step.operands[0] < 0) return false;
  return step.native == ReadDictLength || (step.native == ReadDictValue && step.operands[1] < 0);
}

// Whether it holds for as long as its operand is the same object.
bool IsSettledByIdentity(const ProgramStep& step) {
  if (step.kind == Kind::kType)
    return PyType_HasFeature(AsType(step.expected), Py_TPFLAGS_IMMUTABLETYPE) != 0 &&
           AsType(step.expected) != &PyModule_Type;
  return step.kind == Kind::kNull || step.kind == Kind::kIdentity || step.kind == Kind::kValue;
}

}  // namespace

QuickGuards::QuickGuards(const Program& program) : program_(program) {
  std::vector<int> of_dict(program.register_count, -1);
  std::vector<int> of_result(program.register_count, -1);
  for (const ProgramStep& step : program.guards) {
    int summary = -1;
    if (ReadsDict(step)) {
      int& known = of_dict[step.operands[0]];
      if (known < 0) {
        known = static_cast<int>(summaries_.size());
        summaries_.push_back({step.operands[0]});
        order_.push_back(nullptr);
      }
      summary = of_result[step.target] = known;
    } else if (IsSettledByIdentity(step) && step.operands[0] >= 0) {
      summary = of_result[step.operands[0]];
    }
    (summary >= 0 ? summaries_[summary].steps : order_).push_back(&step);
  }
}

const ProgramStep* QuickGuards::Run(Registers& registers) {
  Summary* next = summaries_.data();
  for (const ProgramStep* step : order_) {
    if (step != nullptr) {
      if (!program_.RunStep(*step, registers)) return step;
    } else if (Summary& summary = *next++; summary.stamp.IsCurrentFor(registers[summary.dict])) {
      for (const auto& [target, value] : summary.results) registers.Set(target, Py_NewRef(value));
    } else if (const ProgramStep* failed = Renew(summary, registers)) {
      return failed;
    }
  }
  return nullptr;
}

const ProgramStep* QuickGuards::Renew(Summary& summary, Registers& registers) const {
  PyObject* dict = registers[summary.dict];
  const DictStamp stamp(dict);  // First, since a key's `__eq__` may change the dict.
  for (const ProgramStep* step : summary.steps) {
    if (!program_.RunStep(*step, registers)) return step;
  }
  summary.stamp = stamp;
  summary.results.clear();
  for (const ProgramStep* step : summary.steps) {
    if (step->native == ReadDictLength && PyDict_GET_SIZE(dict) > kLargestSharedInt) summary.stamp = {};
    if (registers[step->target] != nullptr) summary.results.emplace_back(step->target, registers[step->target]);
  }
  return nullptr;
}

}  // namespace suture
