#include "frontend/bytecode/code.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "frontend/bytecode/control_flow.h"
#include "frontend/bytecode/translator.h"
#include "frontend/python/prelude.h"

namespace suture {
namespace {

// By minor version.
constexpr std::pair<int, Translator::Rules (*)()> kDecoders[] = {
    {11, Cpython311Rules}, {12, Cpython312Rules}, {13, Cpython313Rules}, {14, Cpython314Rules}, {15, Cpython315Rules}};

#ifdef Py_GIL_DISABLED
constexpr bool kHasGil = false;
#else
constexpr bool kHasGil = true;
#endif

const Translator::Rules* RulesOfThisVersion() {
  static const Translator::Rules* const rules = []() -> const Translator::Rules* {
    for (const auto& [version, make_rules] : kDecoders) {
      if (kHasGil && version == PY_MINOR_VERSION) return new Translator::Rules(make_rules());
    }
    return nullptr;
  }();
  return rules;
}

bool Contains(PyObject* tuple, PyObject* name) { return PySequence_Contains(tuple, name) == 1; }

bool FileIsIn(PyObject* code, const char* folders) {
  PyObject* file = reinterpret_cast<PyCodeObject*>(code)->co_filename;
  const Ref found = Ref::Checked(PyObject_CallMethod(file, "startswith", "(O)", Prelude(folders)));
  return found.get() == Py_True;
}

std::string WhyOnlyCpythonCanRun(PyCodeObject* code) {
  if (!HasDecoder()) return "suture has no decoder for this build of Python";
  if ((code->co_flags & CO_OPTIMIZED) == 0) return "it is not the code of a function";
  if ((code->co_flags & CO_ASYNC_GENERATOR) != 0) return "it is an asynchronous generator";
  return "";
}

// Whether the function that instruction `load` pushes is called without arguments, and its result then assigned to a
// variable, updated, or given an item.
bool MayChangeResultOfCall(const Code& code, size_t load) {
  const std::vector<CodeInstruction>& instructions = code.instructions;
  const size_t call = load + (instructions[load + 1].opcode == Opcode::kNull ? 2 : 1);
  if (instructions[call].operation != Operation::kCall || instructions[call].arg != 2) return false;
  const CodeInstruction& next = instructions[call + 1];
  if (next.opcode == Opcode::kStore) return true;
  if (next.opcode == Opcode::kConstant && instructions[call + 2].operation == Operation::kGetAttribute) {
    const std::string method = ToUtf8(code.constants[next.arg].get());
    return method == "update" || method == "setdefault";
  }
  const Span& start = instructions[load].span;
  return std::ranges::any_of(instructions, [&](const CodeInstruction& other) {
    return other.operation == Operation::kSetItem && other.span.line == start.line && other.span.column == start.column;
  });
}

// A stand-in passes on only the writes that are made during its own step, and getting hold of a frame is an earlier
// one.
bool MayWriteToFrame(const Code& code) {
  const auto uses = [&](const char* name) { return Contains(code.code()->co_names, Intern(name)); };
  if (PY_MINOR_VERSION < 13) return uses("PyFrame_LocalsToFast");
  const auto writes = [](const CodeInstruction& instruction) {
    return instruction.opcode == Opcode::kApply &&
           (instruction.operation == Operation::kSetItem || instruction.operation == Operation::kInPlaceOr);
  };
  return uses("f_locals") && (uses("update") || uses("setdefault") || std::ranges::any_of(code.instructions, writes));
}

// `exec` and debuggers need a frame that lasts longer than one step. Before CPython 3.13 so does a function that
// changes its dict of locals and asks for it again, since there is one such dict for the whole call.
std::string WhyItNeedsOneFrame(const Code& code) {
  if (Contains(code.code()->co_names, Intern("set_trace"))) return "it uses `set_trace`";
  if (MayWriteToFrame(code)) return "it may write to `f_locals`";
  bool may_change_locals = false;
  int uses_of_locals = 0;
  for (size_t i = 1; i < code.instructions.size(); ++i) {
    const CodeInstruction& load = code.instructions[i];
    if (load.opcode != Opcode::kApply || load.operation != Operation::kLoadGlobal) continue;
    const std::string name = ToUtf8(code.constants[code.instructions[i - 1].arg].get());
    if (name == "exec" || name == "breakpoint") return absl::StrCat("it uses `", name, "`");
    if (name != "locals" && name != "vars" && name != "eval") continue;
    may_change_locals |= MayChangeResultOfCall(code, i);
    uses_of_locals += load.loop >= 0 ? 2 : 1;
  }
  return PY_MINOR_VERSION < 13 && may_change_locals && uses_of_locals > 1 ? "it may change its `locals()`" : "";
}

std::unique_ptr<Code> DecodeAnew(PyObject* object) {
  auto code = std::make_unique<Code>();
  code->object = Ref::Borrow(object);
  const int flags = code->code()->co_flags;
  if ((flags & CO_GENERATOR) != 0) code->kind = CodeKind::kGenerator;
  if ((flags & CO_COROUTINE) != 0) code->kind = CodeKind::kCoroutine;
  code->is_hidden = FileIsIn(object, "OWN_FOLDER");
  code->is_library = IsOfLibrary(object);
  const Ref cell_names = GetAttribute(object, "co_cellvars");
  PyObject* names = code->code()->co_localsplusnames;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names); ++i) {
    code->local_names.push_back(Ref::Borrow(PyTuple_GET_ITEM(names, i)));
    const bool is_free = i >= PyTuple_GET_SIZE(names) - code->code()->co_nfreevars;
    code->is_cell.push_back(is_free || Contains(cell_names.get(), PyTuple_GET_ITEM(names, i)));
  }
  code->why_unknown = WhyOnlyCpythonCanRun(code->code());
  if (code->why_unknown.empty()) Translator::Translate(*RulesOfThisVersion(), *code);
  if (code->why_unknown.empty()) MarkLoops(*code);
  if (code->why_unknown.empty()) code->why_unknown = WhyItNeedsOneFrame(*code);
  return code;
}

}  // namespace

bool HasDecoder() { return RulesOfThisVersion() != nullptr; }

std::shared_ptr<const Code> Decode(PyObject* code) {
  static auto* const decoded = new absl::flat_hash_map<PyObject*, std::weak_ptr<const Code>>;
  if (const auto known = decoded->find(code); known != decoded->end()) return known->second.lock();
  std::unique_ptr<Code> fresh = DecodeAnew(code);
  // Decoding may have let in another thread, which may have decoded it too.
  if (const auto known = decoded->find(code); known != decoded->end()) return known->second.lock();
  std::shared_ptr<const Code> shared(fresh.release(), [](const Code* dead) {
    ParkIfEnded();
    decoded->erase(dead->object.get());
    delete dead;
  });
  decoded->emplace(code, shared);
  return shared;
}

bool IsOfLibrary(PyObject* code) { return FileIsIn(code, "LIBRARY_FOLDERS") && !FileIsIn(code, "OWN_FOLDER"); }

const Code& CodeOfCall(int argument_count, PyObject* keywords) {
  static auto* const made = new absl::flat_hash_map<std::string, std::unique_ptr<Code>>;
  std::string key = absl::StrCat(argument_count);
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    const std::string name = ToUtf8(PyTuple_GET_ITEM(keywords, i));
    absl::StrAppend(&key, " ", name.size(), ":", name);
  }
  std::unique_ptr<Code>& code = (*made)[key];
  if (code != nullptr) return *code;
  code = std::make_unique<Code>(Code{.is_hidden = true});
  if (keywords != nullptr) {
    code->constants.push_back(Ref::Borrow(keywords));
    code->instructions = {{Opcode::kConstant}, {Opcode::kApply, Operation::kCallWithNames, argument_count + 2}};
  } else {
    code->instructions = {{Opcode::kApply, Operation::kCall, argument_count + 1}};
  }
  code->instructions.push_back({Opcode::kReturn});
  return *code;
}

int ClassCellOf(const Code& code) {
  for (int local = code.local_count() - 1; local >= 0; --local) {
    if (code.is_cell[local] && PyUnicode_CompareWithASCIIString(code.local_names[local].get(), "__class__") == 0)
      return local;
  }
  return -1;
}

PyObject* Exhausted() {
  static PyObject* marker = nullptr;
  if (marker == nullptr) marker = Prelude("intrinsics.NOTHING");
  return marker;
}

}  // namespace suture
