// Translates CPython's bytecode into suture's instructions. The decoder of one CPython version is a table of rules, one
// for each opcode name, that append the equivalent instructions. No other folder knows CPython's opcodes.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/bytecode/code.h"

namespace suture {

// Each method appends instructions, and returns the translator so that a rule reads as a sequence.
class Translator {
 public:
  using Rule = void (*)(Translator&);
  using Rules = absl::flat_hash_map<std::string, Rule>;
  struct Label {
    int id;
  };

  // Fills in the instructions and handlers of `code`, or says in `why_unknown` why it cannot.
  static void Translate(const Rules& rules, Code& code);

  // `arg` is the argument of the current CPython instruction, and Forward and Backward say where its jumps lead.
  int arg = 0;
  Label Forward() const { return {next_unit_ + arg}; }
  Label Backward() const { return {next_unit_ - arg}; }
  const std::string& previous_opcode() const { return previous_opcode_; }
  PyObject* ConstantAt(int index) const;
  PyObject* NameAt(int index) const;

  // Runs the rule for the opcode `name`, with this argument.
  Translator& Follow(const std::string& name, int argument = 0);
  // Declares that the handler which begins here is CPython's own, for something that suture does elsewhere. Exceptions
  // skip it, so that a frame has the same handlers in every version.
  void BypassHandler();

  Translator& Emit(Opcode opcode, int argument = 0);
  Translator& Apply(Operation operation, int operands);
  Translator& Push(PyObject* constant);
  Translator& PushInt(int value) { return Push(Ref::Checked(PyLong_FromLong(value)).get()); }
  Translator& PushName(int index) { return Push(NameAt(index)); }
  Translator& Null() { return Emit(Opcode::kNull); }
  Translator& Function() { return Emit(Opcode::kFunction); }
  Translator& Copy(int depth) { return Emit(Opcode::kCopy, depth); }
  Translator& Swap(int depth = 2) { return Emit(Opcode::kSwap, depth); }
  Translator& Pop() { return Emit(Opcode::kPop); }
  Translator& Jump(Opcode opcode, Label target) { return Emit(opcode, target.id); }
  Label NewLabel();
  Translator& Bind(Label label);

  // Calls a builtin, or a routine of `_prelude.opcodes`, with the top `operands` values.
  Translator& Call(PyObject* callee, int operands) { return Push(callee).Apply(Operation::kCallRoutine, operands + 1); }
  Translator& CallPrelude(const char* name, int operands);

  // The following sequences are shared by all versions.
  Translator& IsNone() { return Push(Py_None).Apply(Operation::kIs, 2); }
  Translator& Truth() { return Apply(Operation::kTruth, 1); }
  Translator& NotIf(bool negate) { return negate ? Apply(Operation::kNot, 1) : *this; }
  Translator& LoadGlobal(int name) { return Function().PushName(name).Apply(Operation::kLoadGlobal, 2); }
  Translator& Compare(int kind);     // `kind` runs from Py_LT to Py_GE.
  Translator& Arithmetic(int kind);  // `kind` is the argument of BINARY_OP.
  Translator& Convert(int kind);     // `kind` is 1, 2 or 3, for `!s`, `!r` or `!a`.
  // Sets attributes of the function on top of the stack, such as its defaults. It takes one value from below the
  // function for each bit of `flags`.
  Translator& SetFunctionParts(int flags);
  Translator& LoadCell(int local);
  Translator& CopyFreeVariables();
  Translator& Special(const char* name) { return Push(Intern(name)).Apply(Operation::kGetSpecial, 2); }
  // [callee, null, iterable, dict or null] becomes [result].
  Translator& CallUnpackedOverNull() { return Swap(3).Pop().Swap().Apply(Operation::kCallUnpacked, 3); }
  // With an exception on top, pushes exit(type(exception), exception, exception.__traceback__).
  Translator& CallExit(int depth_of_exit);
  // [receiver, value] becomes [receiver, yielded], or goes on at `done` as [result].
  Translator& Send(Label done);
  Translator& Yield(bool delegating);

  // KW_NAMES leaves its tuple here for the CALL that follows.
  PyObject* keyword_names = nullptr;

 private:
  Translator(const Rules& rules, Code& code) : rules_(rules), code_(code) {}
  void ReadExceptionTable();
  void TranslateAll();
  void ResolveLabels();

  const Rules& rules_;
  Code& code_;
  Ref bytes_;
  std::string previous_opcode_;
  int unit_ = 0;       // Positions count CPython's two-byte code units.
  int next_unit_ = 0;  // This lies past any inline caches.
  SourceSpan span_;
  int handler_ = -1;
  std::vector<int> handler_of_unit_;
  // This maps the unit where a bypassed handler begins to the handler around it.
  absl::flat_hash_map<int, int> bypassed_;
  // This holds the instruction of each label. The first labels stand for CPython's code units.
  std::vector<int> labels_;
  Label end_of_send_{-1};
};

inline void Nothing(Translator& /*translator*/) {}

// Returns `earlier` with rules added or replaced. A rule for an opcode that no longer exists does no harm.
Translator::Rules Amend(const Translator::Rules& earlier, Translator::Rules changes);

// Returns an item of one of the lists in CPython's module `opcode`, which say what arguments mean.
PyObject* OpcodeTableItem(const char* table, int index);

Translator::Rules Cpython311Rules();
Translator::Rules Cpython312Rules();
Translator::Rules Cpython313Rules();
Translator::Rules Cpython314Rules();
Translator::Rules Cpython315Rules();

}  // namespace suture
