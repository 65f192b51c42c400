#include "frontend/bytecode/control_flow.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/types/span.h"

namespace suture {
namespace {

using Locals = std::vector<bool>;

constexpr std::string_view kReadersOfAllLocals[] = {"locals", "vars",  "eval",      "exec",
                                                    "dir",    "super", "_getframe", "currentframe"};

constexpr const char* kWaysToFrames[] = {"_getframe", "currentframe", "f_back", "f_locals", "inspect"};

auto Key(const SourceSpan& span) { return std::tie(span.line, span.end_line, span.column, span.end_column); }

bool RunsOn(Opcode opcode) {
  return opcode != Opcode::kJump && opcode != Opcode::kReturn && opcode != Opcode::kReraise;
}

template <typename Visit>
void ForEachSuccessor(const Code& code, int pc, Visit visit) {
  const CodeInstruction& instruction = code.instructions[pc];
  if (RunsOn(instruction.opcode)) visit(pc + 1);
  if (instruction.has_target()) visit(instruction.arg);
  if (instruction.handler >= 0) visit(code.handlers[instruction.handler].target);
}

bool HasWord(const std::string& text, const std::string& word) {
  const auto is_letter = [&](size_t at) {
    return at < text.size() && (absl::ascii_isalnum(text[at]) || text[at] == '_');
  };
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

// Marks the locals that a string constant may refer to. A callee can read its caller's locals by name, as when it is
// given a formula in a string.
void AddNamed(const Code& code, PyObject* constant, Locals& locals) {
  if (!PyUnicode_Check(constant)) return;
  const std::string text = ToUtf8(constant);
  const bool reads_all = std::ranges::count(kReadersOfAllLocals, text) != 0;
  if (!reads_all && PyUnicode_IsIdentifier(constant) != 0) return;
  for (int local = 0; local < code.local_count(); ++local) {
    if (reads_all || HasWord(text, ToUtf8(code.local_names[local].get()))) locals[local] = true;
  }
}

std::vector<Locals> FindLiveLocals(const Code& code) {
  const int count = static_cast<int>(code.instructions.size());
  std::vector<Locals> live(count + 1, Locals(code.local_count()));
  for (int pc = 0; pc < count; ++pc) {
    const CodeInstruction& instruction = code.instructions[pc];
    if (instruction.opcode == Opcode::kLoad || instruction.opcode == Opcode::kLoadOrNull)
      live[pc][instruction.arg] = true;
    if (instruction.opcode == Opcode::kConstant) AddNamed(code, code.constants[instruction.arg].get(), live[pc]);
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (int pc = count - 1; pc >= 0; --pc) {
      const CodeInstruction& instruction = code.instructions[pc];
      ForEachSuccessor(code, pc, [&](int next) {
        for (int local = 0; local < code.local_count(); ++local) {
          const bool is_overwritten = instruction.opcode == Opcode::kStore && instruction.arg == local;
          if (live[next][local] && !live[pc][local] && !is_overwritten) changed = live[pc][local] = true;
        }
      });
    }
  }
  return live;
}

// Some versions of CPython test a `while` before the loop and again at its end, and `continue` jumps to the first copy.
// That makes two loops that overlap, so this sends such a jump forward to the second copy.
void RedirectContinues(std::vector<CodeInstruction>& instructions) {
  const auto jumps_back = [&](int pc) { return instructions[pc].is_jump() && instructions[pc].arg <= pc; };
  for (int from = 0; from < std::ssize(instructions); ++from) {
    if (!jumps_back(from)) continue;
    const CodeInstruction& test = instructions[instructions[from].arg];
    int copy = -1;
    for (int pc = from + 1; pc < std::ssize(instructions); ++pc) {
      const CodeInstruction& each = instructions[pc];
      if (copy < 0 && Key(each.span) == Key(test.span) && each.opcode == test.opcode && each.handler == test.handler &&
          each.unit != instructions[pc - 1].unit)
        copy = pc;
      if (copy >= 0 && jumps_back(pc) && instructions[from].arg < each.arg && each.arg <= from) {
        instructions[from].arg = copy;
        break;
      }
    }
  }
}

// Follows the pops and jumps from `pc` until `surplus` values have been popped. Returns -1 if anything else comes
// first.
int SkipCleanup(const Code& code, int pc, int surplus) {
  for (size_t steps = 0; steps < code.instructions.size(); ++steps) {
    const CodeInstruction& instruction = code.instructions[pc];
    const bool is_padding = instruction.opcode == Opcode::kNull && code.instructions[pc + 1].opcode == Opcode::kPop;
    if (instruction.opcode == Opcode::kJump) {
      pc = instruction.arg;
    } else if (is_padding || (instruction.opcode == Opcode::kPop && surplus > 0)) {
      surplus += is_padding ? 1 : -1;
      ++pc;
    } else {
      break;
    }
  }
  return surplus == 0 ? pc : -1;
}

// Returns how much an instruction that goes on to the next deepens the stack.
int StackEffect(const CodeInstruction& instruction) {
  using enum Opcode;
  if (instruction.opcode == kApply) return 1 - instruction.arg;
  if (instruction.opcode == kSpread) return instruction.arg - 1;
  constexpr Opcode kPushing[] = {kConstant, kNull, kFunction, kLoad, kLoadOrNull, kCopy};
  constexpr Opcode kPopping[] = {kStore, kPop, kJumpIfTrue, kJumpIfFalse};
  return static_cast<int>(std::ranges::count(kPushing, instruction.opcode) -
                          std::ranges::count(kPopping, instruction.opcode));
}

}  // namespace

std::optional<std::vector<int>> PatchableExits(const Code& code, int header) {
  const std::vector<CodeInstruction>& instructions = code.instructions;
  std::vector<int> exits;
  std::vector<bool> is_seen(instructions.size());
  // Each entry is an instruction, and how many values above the loop's surroundings the stack has there.
  std::vector<std::pair<int, int>> pending = {{header, IsFor(code, header) ? instructions[header].arg : 0}};
  while (!pending.empty()) {
    const auto [pc, surplus] = pending.back();
    pending.pop_back();
    if (is_seen[pc] || surplus < 0) continue;
    is_seen[pc] = true;
    const CodeInstruction& instruction = instructions[pc];
    if (pc < header || pc > instructions[header].loop_end) {
      if (const int exit = SkipCleanup(code, pc, surplus); exit >= 0) exits.push_back(exit);
      continue;
    }
    if (RunsOn(instruction.opcode) &&
        !(instruction.opcode == Opcode::kApply && instruction.operation == Operation::kRaise))
      pending.emplace_back(pc + 1, surplus + StackEffect(instruction));
    if (instruction.is_jump())
      pending.emplace_back(instruction.arg,
                           surplus + (instruction.opcode == Opcode::kJumpIfExhausted ? -2 : StackEffect(instruction)));
  }
  // The unit that follows an exit is overwritten, so nothing else may lead there.
  for (int exit : exits) {
    const auto is_next = [&](int pc) { return instructions[pc].unit == instructions[exit].unit + 1; };
    for (int pc = 0; pc < std::ssize(instructions); ++pc) {
      if (is_next(pc) && (instructions[pc].is_target || std::ranges::count(exits, pc) != 0)) return std::nullopt;
    }
    if (std::ranges::any_of(code.handlers, is_next, &Handler::target)) return std::nullopt;
  }
  return exits;
}

std::vector<const CodeInstruction*> InstructionsFrom(const Code& code, int pc) {
  std::vector<const CodeInstruction*> reached;
  std::vector<bool> is_reached(code.instructions.size());
  for (std::vector<int> pending = {pc}; !pending.empty();) {
    const int at = pending.back();
    pending.pop_back();
    if (at == std::ssize(is_reached) || is_reached[at]) continue;
    is_reached[at] = true;
    reached.push_back(&code.instructions[at]);
    ForEachSuccessor(code, at, [&](int next) { pending.push_back(next); });
  }
  return reached;
}

std::vector<size_t> LocalsOfEveryTurn(const Code& code, int header) {
  const int last = code.instructions[header].loop_end;
  if (IsInsideTry(code, header)) return {};
  std::vector<size_t> locals;
  int skipped_until = header;  // Some iteration may jump over the instructions before this one.
  for (int pc = header; pc <= last; ++pc) {
    const CodeInstruction& instruction = code.instructions[pc];
    if (instruction.opcode == Opcode::kReturn || instruction.handler != code.instructions[header].handler) return {};
    if (instruction.opcode == Opcode::kStore && pc >= skipped_until) locals.push_back(instruction.arg);
    const bool ends_loop = instruction.opcode == Opcode::kJumpIfExhausted && instruction.loop == header;
    if (!instruction.has_target() || ends_loop) continue;
    if (instruction.arg < header || instruction.arg > last) return {};
    skipped_until = std::max(skipped_until, instruction.arg == header ? last : instruction.arg);
  }
  return locals;
}

bool IsFor(const Code& code, int header) {
  const CodeInstruction* first = &code.instructions[header];
  return first->opcode == Opcode::kCopy && first[1].opcode == Opcode::kApply && first[1].operation == Operation::kNext;
}

void MarkLoops(Code& code) {
  std::vector<CodeInstruction>& instructions = code.instructions;
  RedirectContinues(instructions);
  for (int pc = 0; pc < std::ssize(instructions); ++pc) {
    if (!instructions[pc].is_jump()) continue;
    CodeInstruction& target = instructions[instructions[pc].arg];
    target.is_target = true;
    if (instructions[pc].arg <= pc) target.loop_end = pc;
  }
  for (int header = 0; header < std::ssize(instructions); ++header) {
    const int end = instructions[header].loop_end;
    if (end < 0) continue;
    // CPython may test a `while` once before the loop, and then at its end, with copies of the same instructions.
    const auto is_repeated = [&](const CodeInstruction& before) {
      return std::any_of(instructions.begin() + header, instructions.begin() + end + 1,
                         [&](const CodeInstruction& inside) { return Key(inside.span) == Key(before.span); });
    };
    const int outer = instructions[header].loop;
    int first = header;
    if (!IsFor(code, header)) {
      while (first > 0 && instructions[first - 1].loop == outer && is_repeated(instructions[first - 1])) --first;
    }
    for (int pc = first; pc <= end; ++pc) instructions[pc].loop = header;
  }
}

std::optional<std::vector<PyObject*>> NamesCaughtAround(const Code& code, int pc) {
  using enum Opcode;
  std::vector<PyObject*> names;
  bool is_unwinding = true;
  for (size_t steps = 0; steps <= code.instructions.size(); ++steps) {
    const CodeInstruction& instruction = code.instructions[pc];
    if (std::exchange(is_unwinding, false) || instruction.opcode == kReraise) {
      if (instruction.handler < 0) return names;
      pc = code.handlers[instruction.handler].target;
      continue;
    }
    const auto applies = [&](Operation operation) {
      return instruction.opcode == kApply && instruction.operation == operation;
    };
    if (applies(Operation::kLoadGlobal)) {
      names.push_back(code.constants[code.instructions[pc - 1].arg].get());
    } else if (instruction.opcode == kJump || instruction.opcode == kJumpIfFalse) {
      if (instruction.opcode == kJumpIfFalse && code.instructions[pc - 1].opcode != kApply) break;
      pc = instruction.arg - 1;
    } else if (!applies(Operation::kExceptionMatches) && !applies(Operation::kTruth) &&
               !applies(Operation::kBuildTuple)) {
      constexpr Opcode kHarmless[] = {kConstant, kFunction, kCopy, kSwap, kPop, kSwapHandled};
      if (std::ranges::count(kHarmless, instruction.opcode) == 0) break;
    }
    ++pc;
  }
  return std::nullopt;
}

bool LeadsToRaise(const Code& code, int pc) {
  for (const CodeInstruction& instruction : absl::MakeConstSpan(code.instructions).subspan(pc)) {
    if (instruction.opcode == Opcode::kApply && instruction.operation == Operation::kRaise) return true;
    if (instruction.is_jump() || !RunsOn(instruction.opcode)) break;
  }
  return false;
}

// CPython gives the raising instruction's offset to the handler of a `with`, and to one that only cleans up after
// another handler. Those are the padded ones, so any other is a clause of a `try`.
bool IsInsideTry(const Code& code, int pc) {
  for (size_t depth = 0; depth < code.handlers.size() && code.instructions[pc].handler >= 0; ++depth) {
    const Handler& handler = code.handlers[code.instructions[pc].handler];
    if (!handler.padded) return true;
    pc = handler.target;
  }
  return false;
}

bool Mentions(PyObject* text, PyObject* name) { return HasWord(ToUtf8(text), ToUtf8(name)); }

bool InspectsFrames(PyObject* code) {
  PyObject* names = reinterpret_cast<PyCodeObject*>(code)->co_names;
  return std::ranges::any_of(kWaysToFrames,
                             [&](const char* name) { return PySequence_Contains(names, Intern(name)) == 1; });
}

bool IsCall(const CodeInstruction& instruction) {
  return instruction.opcode == Opcode::kApply && instruction.operation >= Operation::kCall &&
         instruction.operation <= Operation::kCallUnpacked;
}

int EndOfUpdate(const Code& code, int pc) {
  constexpr Operation kWrites[] = {Operation::kSetItem, Operation::kSetAttribute, Operation::kStoreCell,
                                   Operation::kStoreGlobal};
  int end = -1;
  for (; pc < std::ssize(code.instructions); ++pc) {
    const CodeInstruction& instruction = code.instructions[pc];
    if (instruction.opcode < Opcode::kJump) continue;
    if (instruction.opcode != Opcode::kApply || IsCall(instruction)) break;
    if (std::ranges::count(kWrites, instruction.operation) != 0) end = pc;
  }
  return end;
}

const std::vector<bool>& LiveLocals(const Code& code, int pc) {
  if (code.live_locals.empty()) code.live_locals = FindLiveLocals(code);
  return code.live_locals[pc];
}

}  // namespace suture
