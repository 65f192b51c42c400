// What the decoder of one CPython version is made of: a rule for each opcode, by name, that says what it does in
// suture's instructions. No other folder knows CPython's opcodes.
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

  // The argument of the CPython instruction in hand, and where its jumps lead.
  int arg = 0;
  Label Forward(int extra_instructions = 0) const;
  Label Backward() const { return {next_unit_ - arg}; }
  const std::string& previous_opcode() const { return previous_opcode_; }
  PyObject* ConstantAt(int index) const;
  PyObject* NameAt(int index) const;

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
  Translator& Jump(Opcode opcode, Label target);
  Label NewLabel();
  Translator& Bind(Label label);

  // Calls a builtin, or a routine of `_prelude.opcodes`, with the top `operands` values.
  Translator& Call(PyObject* callee, int operands) { return Push(callee).Apply(Operation::kCallRoutine, operands + 1); }
  Translator& Routine(const char* name, int operands);

  // Sequences that all versions share.
  Translator& IsNone() { return Push(Py_None).Apply(Operation::kIs, 2); }
  Translator& Truth() { return Apply(Operation::kTruth, 1); }
  Translator& NotIf(bool negate) { return negate ? Apply(Operation::kNot, 1) : *this; }
  Translator& LoadCell(int local);
  Translator& CopyFreeVariables();
  Translator& Special(const char* name) { return Push(Intern(name)).Apply(Operation::kGetSpecial, 2); }
  // [receiver, value] becomes [receiver, yielded], or goes on at `done` as [result].
  Translator& Send(Label done);
  Translator& Yield(bool delegating);

  // Kept from one instruction for a later one.
  PyObject* keyword_names = nullptr;

 private:
  Translator(const Rules& rules, Code& code) : rules_(rules), code_(code) {}
  void ReadExceptionTable();
  bool TranslateAll();

  const Rules& rules_;
  Code& code_;
  Ref bytes_;
  std::string previous_opcode_;
  int next_unit_ = 0;  // In CPython's two-byte units, past any inline caches.
  Span span_;
  int handler_ = -1;
  std::vector<int> handler_of_unit_;
  std::vector<int> labels_;  // The first stand for CPython's units.
  std::vector<int> jumps_;
  Label end_of_send_{-1};
};

Translator::Rules Cpython311Rules();

}  // namespace suture
