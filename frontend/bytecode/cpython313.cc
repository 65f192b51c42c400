// CPython 3.13 puts the null of a call after the callee, tests truth apart from jumping, and pairs up locals.
#include "frontend/bytecode/translator.h"

namespace suture {
namespace {

using enum Opcode;
using enum Operation;
using T = Translator&;

int First(T t) { return t.arg >> 4; }
int Second(T t) { return t.arg & 15; }

void Compare(T t) {
  t.Compare(t.arg >> 5);
  if ((t.arg & 16) != 0) t.Truth();
}

void LoadGlobal(T t) {
  t.LoadGlobal(t.arg >> 1);
  if ((t.arg & 1) != 0) t.Null();
}

}  // namespace

Translator::Rules Cpython313Rules() {
  Translator::Rules changes = {
      {"LOAD_FAST_LOAD_FAST", [](T t) { t.Emit(kLoad, First(t)).Emit(kLoad, Second(t)); }},
      {"STORE_FAST_LOAD_FAST", [](T t) { t.Emit(kStore, First(t)).Emit(kLoad, Second(t)); }},
      {"STORE_FAST_STORE_FAST", [](T t) { t.Emit(kStore, First(t)).Emit(kStore, Second(t)); }},

      {"TO_BOOL", [](T t) { t.Truth(); }},
      {"COMPARE_OP", Compare},
      {"UNARY_NOT", [](T t) { t.Apply(kNot, 1); }},
      {"POP_JUMP_IF_TRUE", [](T t) { t.Jump(kJumpIfTrue, t.Forward()); }},
      {"POP_JUMP_IF_FALSE", [](T t) { t.Jump(kJumpIfFalse, t.Forward()); }},
      // The next instruction pops the iterator, which has gone already.
      {"END_FOR", [](T t) { t.Null(); }},

      {"LOAD_GLOBAL", LoadGlobal},
      {"CALL_KW", [](T t) { t.Apply(kCallWithNames, t.arg + 3); }},
      {"CALL_FUNCTION_EX", [](T t) { ((t.arg & 1) != 0 ? t : t.Null()).CallUnpackedOverNull(); }},
      {"DICT_MERGE", [](T t) { t.Copy(t.arg + 1).Copy(t.arg + 5).CallPrelude("merge_keywords", 3).Pop(); }},
      {"MAKE_FUNCTION", [](T t) { t.Function().Apply(kMakeFunction, 2); }},
      {"SET_FUNCTION_ATTRIBUTE", [](T t) { t.SetFunctionParts(t.arg); }},

      {"CONVERT_VALUE", [](T t) { t.Convert(t.arg); }},
      {"FORMAT_SIMPLE", [](T t) { t.Push(Intern("")).Apply(kFormat, 2); }},
      {"FORMAT_WITH_SPEC", [](T t) { t.Apply(kFormat, 2); }},
  };
  return Amend(Cpython312Rules(), std::move(changes));
}

}  // namespace suture
