#include "frontend/bytecode/code.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "frontend/bytecode/control_flow.h"
#include "frontend/bytecode/translator.h"
#include "frontend/python/prelude.h"

namespace suture {
namespace {

// The keys are minor versions of CPython 3.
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
  // These need a real frame: a debugger steps through the frame that called it, and `getrefcount` would count
  // references that a region holds and CPython would not.
  for (const char* name : {"breakpoint", "set_trace", "getrefcount"}) {
    if (Contains(code->co_names, Intern(name))) return absl::StrCat("it uses `", name, "`");
  }
  return "";
}

std::unique_ptr<Code> DecodeAnew(PyObject* object) {
  auto code = std::make_unique<Code>();
  code->object = Ref::Borrow(object);
  const int flags = code->code()->co_flags;
  if ((flags & CO_GENERATOR) != 0) code->kind = CodeKind::kGenerator;
  if ((flags & CO_COROUTINE) != 0) code->kind = CodeKind::kCoroutine;
  code->is_hidden = IsHidden(object);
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

bool IsHidden(PyObject* code) { return FileIsIn(code, "HIDDEN_FOLDERS"); }

bool IsOfLibrary(PyObject* code) { return FileIsIn(code, "LIBRARY_FOLDERS") && !IsHidden(code); }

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
