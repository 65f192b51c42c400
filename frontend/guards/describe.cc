#include "frontend/guards/describe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frontend/guards/marks.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

constexpr size_t kMostNamesListed = 6;

// A claim is one thing that a step checks. If it was tested against registers and failed, `found` says what is there
// instead.
struct Claim {
  std::string text;
  std::string found;
};

std::string DescribeExpected(const ProgramStep& step) {
  if (!step.keep_alive) return "the same object as before";
  const bool alive = step.keep_alive.get() == step.expected ||
                     reinterpret_cast<PyWeakReference*>(step.keep_alive.get())->wr_object == step.expected;
  return alive ? Describe(step.expected) : "an object that no longer exists";
}

std::string ListOperands(const GuardProgram& program, const ProgramStep& step) {
  std::vector<std::string> names;
  for (Register reg : absl::MakeConstSpan(step.operands).subspan(0, kMostNamesListed))
    names.push_back(NameOf(program, reg));
  return absl::StrJoin(names, ", ") + (step.operands.size() > kMostNamesListed ? ", ..." : "");
}

std::vector<Claim> ArrayClaims(const GuardProgram& program, const ProgramStep& step, const Registers* registers) {
  const ArrayPattern& pattern = program.arrays[step.detail];
  const std::string name = NameOf(program, step.operands[0]);
  PyObject* object = registers != nullptr ? (*registers)[step.operands[0]] : nullptr;
  std::optional<Strided> array =
      object != nullptr && Py_IS_TYPE(object, pattern.type) ? pattern.Read(object) : std::nullopt;
  const bool is_tensor = pattern.array_kind != ArrayKind::kNdarray;
  if (registers != nullptr && !array) {
    return {{absl::StrCat(name, is_tensor ? absl::StrCat(" is a dense ", pattern.type->tp_name,
                                                         pattern.array_kind == ArrayKind::kHandle ? "" : " on the CPU")
                                          : " is a plain ndarray of numbers"),
             Describe(object)}};
  }
  std::vector<Claim> claims;
  // Once a claim has failed, those after it cannot be checked.
  const auto claim = [&](const std::string& text, auto holds, auto found) {
    claims.push_back({name + text, array && !holds() ? found() : ""});
    if (!claims.back().found.empty()) array.reset();
  };
  const bool is_handle = pattern.array_kind == ArrayKind::kHandle;  // Its kind has a guard of its own.
  if (!is_handle)
    claim(
        absl::StrCat(".dtype == ", std::string(LongName(pattern.dtype))), [&] { return array->dtype == pattern.dtype; },
        [&] { return std::string(LongName(array->dtype)); });
  claim(
      absl::StrCat(".ndim == ", pattern.address.rank()), [&] { return array->rank() == pattern.address.rank(); },
      [&] { return absl::StrCat(array->rank()); });
  if (is_tensor && !is_handle) {
    claim(
        pattern.array_kind == ArrayKind::kInferenceTensor ? " is an inference tensor" : " is no inference tensor",
        [&] { return array->array_kind == pattern.array_kind; }, [] { return std::string("the opposite"); });
  } else if (!is_tensor) {
    claim(
        pattern.writeable ? " is writeable" : " is read-only", [&] { return array->writeable == pattern.writeable; },
        [&] { return std::string(pattern.writeable ? "read-only" : "writeable"); });
  }
  for (const ArrayPattern::Binding& binding : pattern.bindings) {
    if (binding.from_stride) continue;
    const std::string size = absl::StrCat(".shape[", binding.axis, "]");
    const auto actual = [&] { return array->shape[binding.axis]; };
    const auto found = [&] { return absl::StrCat(actual()); };
    const Range range = binding.range;
    if (range.low > 0) claim(absl::StrCat(size, " >= ", range.low), [&] { return actual() >= range.low; }, found);
    if (range.high < kLargestSymbol)
      claim(absl::StrCat(size, " <= ", range.high), [&] { return actual() <= range.high; }, found);
  }
  for (const bool strides : {false, true}) {
    for (int axis = 0; axis < pattern.address.rank(); ++axis) {
      const SymInt expected =
          strides ? pattern.address.strides[axis] * (is_tensor ? 1 : ByteSize(pattern.dtype)) : pattern.shape[axis];
      const auto binds = [&](const auto& binding) { return binding.axis == axis && binding.from_stride == strides; };
      const bool is_free = strides && !pattern.GuardsUnitStride(axis);
      if ((is_free && pattern.shape[axis] == 1) || std::ranges::any_of(pattern.bindings, binds)) continue;
      const auto actual = [&] { return strides ? array->raw_strides[axis] : array->shape[axis]; };
      claim(
          absl::StrCat(!strides    ? ".shape["
                       : is_tensor ? ".stride()["
                                   : ".strides[",
                       axis, "] == ", expected.ToString(program.symbol_names)),
          [&] {
            const bool is_unused = (is_free && array->shape[axis] == 1) || (strides && array->is_empty());
            return is_unused || expected.TryEvaluate(registers->symbols()) == actual();
          },
          [&] { return absl::StrCat(actual()); });
    }
  }
  if (array && !AgreesWithMarks(object, pattern.marks)) claims.push_back({name + " has no new marks", "it has"});
  return claims;
}

std::string DescribeSymbols(const GuardProgram& program, const SymInt& expression, SymbolValues now,
                            SymbolValues traced) {
  std::vector<std::string> values;
  expression.ForEachSymbol([&](int symbol) {
    values.push_back(absl::StrCat(program.symbol_names[symbol], " = ", now[symbol]));
    if (symbol < std::ssize(traced) && traced[symbol] != now[symbol])
      absl::StrAppend(&values.back(), ", was ", traced[symbol]);
  });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return absl::StrJoin(values, "; ");
}

std::vector<Claim> ClaimsOf(const GuardProgram& program, const ProgramStep& step, const Registers* registers,
                            SymbolValues traced = {}) {
  const std::string name = step.operands.empty() ? "" : NameOf(program, step.operands[0]);
  PyObject* object = registers != nullptr && !step.operands.empty() ? (*registers)[step.operands[0]] : nullptr;
  const std::string found = registers != nullptr ? Describe(object) : "";
  switch (step.kind) {
    case Kind::kCompute:
    case Kind::kSize:
    case Kind::kView:
      if (registers == nullptr) return {};
      return {{NameOf(program, step.target) + " can be computed", "it raises"}};
    case Kind::kBindSymbol: return {{name + " fits in a size", found}};
    case Kind::kRaises:
      return {{absl::StrCat("an operation on ", ListOperands(program, step), " raises ", Describe(step.expected)),
               "it does not"}};
    case Kind::kNull: return {{name + (step.detail != 0 ? " is absent" : " exists"), found}};
    case Kind::kType:
      return {{absl::StrCat("type(", name, ") is ", DescribeExpected(step)),
               object != nullptr ? Py_TYPE(object)->tp_name : found}};
    case Kind::kIdentity: return {{absl::StrCat(name, " is ", DescribeExpected(step)), found}};
    case Kind::kValue: return {{absl::StrCat(name, " == ", Describe(step.expected)), found}};
    case Kind::kSame: return {{absl::StrCat(name, " is ", NameOf(program, step.operands[1])), found}};
    case Kind::kDistinct: return {{ListOperands(program, step) + " are different objects", "two are one"}};
    case Kind::kArray: return ArrayClaims(program, step, registers);
    case Kind::kDisjoint: return {{ListOperands(program, step) + " do not overlap where written", "they may"}};
    case Kind::kOverlapping: return {{ListOperands(program, step) + " may overlap", "they do not"}};
    case Kind::kDropsCanWait:
      return {{absl::StrCat("dropping ", ListOperands(program, step), " runs no finalizer and frees little"),
               "it runs one or frees much"}};
    case Kind::kDropIsDue:
      return {{absl::StrCat("dropping ", ListOperands(program, step), " frees much memory"), "it does not"}};
    case Kind::kCondition: {
      const Condition& condition = program.conditions[step.detail];
      return {
          {condition.ToString(program.symbol_names),
           registers != nullptr ? DescribeSymbols(program, condition.difference, registers->symbols(), traced) : ""}};
    }
  }
  return {};
}

}  // namespace

std::string NameOf(const GuardProgram& program, Register reg) {
  if (reg == kNoRegister) return "";
  return reg < 0 ? Describe(program.constants[~reg].get()) : program.register_names[reg];
}

std::vector<std::string> DescribeGuards(const GuardProgram& program) {
  std::vector<std::string> guards;
  for (const ProgramStep& step : program.guards) {
    for (Claim& claim : ClaimsOf(program, step, nullptr)) guards.push_back(std::move(claim.text));
  }
  return guards;
}

std::string DescribeFailure(const GuardProgram& program, const ProgramStep& step, const Registers& registers,
                            SymbolValues traced) {
  const std::vector<Claim> claims = ClaimsOf(program, step, &registers, traced);
  const auto failed = std::ranges::find_if(claims, [](const Claim& claim) { return !claim.found.empty(); });
  return failed == claims.end() ? claims.front().text : absl::StrCat(failed->text, " (now ", failed->found, ")");
}

}  // namespace suture
