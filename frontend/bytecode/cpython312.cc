// CPython 3.12 inlines comprehensions, and turns rare instructions into intrinsics.
#include "frontend/bytecode/translator.h"

namespace suture {
namespace {

using enum Opcode;
using enum Operation;
using T = Translator&;

// The argument holds the name's index above `flag_count` bits of flags.
void LoadAttribute(T t, int flag_count) {
  t.PushName(t.arg >> flag_count).Apply(kGetAttribute, 2);
  if ((t.arg & 1) != 0) t.Null();
}

// The stack holds [super, class, self]. The last two are there even if the source says `super()`, and the name `super`
// may be bound to anything.
void LoadSuperAttribute(T t) {
  const bool has_arguments = (t.arg & 2) != 0;
  (has_arguments ? t : t.Pop().Pop().Null()).Apply(kCall, has_arguments ? 3 : 2);
  LoadAttribute(t, 2);
}

}  // namespace

Translator::Rules Cpython312Rules() {
  Translator::Rules changes = {
      {"RETURN_CONST", [](T t) { t.Push(t.ConstantAt(t.arg)).Emit(kReturn); }},
      {"LOAD_FAST_CHECK", [](T t) { t.Emit(kLoad, t.arg); }},
      {"LOAD_FAST_AND_CLEAR", [](T t) { t.Emit(kLoadOrNull, t.arg).Null().Emit(kStore, t.arg); }},
      {"LOAD_ATTR", [](T t) { LoadAttribute(t, 1); }},
      {"LOAD_SUPER_ATTR", LoadSuperAttribute},
      {"COMPARE_OP", [](T t) { t.Compare(t.arg >> 4); }},
      {"BINARY_SLICE", [](T t) { t.Apply(kBuildSlice, 2).Apply(kGetItem, 2); }},
      {"STORE_SLICE", [](T t) { t.Apply(kBuildSlice, 2).Apply(kSetItem, 3).Pop(); }},

      {"POP_JUMP_IF_TRUE", [](T t) { t.Truth().Jump(kJumpIfTrue, t.Forward()); }},
      {"POP_JUMP_IF_FALSE", [](T t) { t.Truth().Jump(kJumpIfFalse, t.Forward()); }},
      {"POP_JUMP_IF_NONE", [](T t) { t.IsNone().Jump(kJumpIfTrue, t.Forward()); }},
      {"POP_JUMP_IF_NOT_NONE", [](T t) { t.IsNone().Jump(kJumpIfFalse, t.Forward()); }},
      // The jumps that lead here have popped the iterator already.
      {"END_FOR", Nothing},
      {"END_SEND", Nothing},

      {"CALL_INTRINSIC_1", [](T t) { t.Follow(ToUtf8(OpcodeTableItem("_intrinsic_1_descs", t.arg))); }},
      {"CALL_INTRINSIC_2", [](T t) { t.Follow(ToUtf8(OpcodeTableItem("_intrinsic_2_descs", t.arg))); }},
      {"INTRINSIC_UNARY_POSITIVE", [](T t) { t.Follow("UNARY_POSITIVE"); }},
      {"INTRINSIC_LIST_TO_TUPLE", [](T t) { t.Follow("LIST_TO_TUPLE"); }},
      {"INTRINSIC_PREP_RERAISE_STAR", [](T t) { t.Follow("PREP_RERAISE_STAR"); }},

      // Whatever resumes a generator deals with StopIteration.
      {"INTRINSIC_STOPITERATION_ERROR", [](T t) { t.BypassHandler(); }},
      {"CLEANUP_THROW", [](T t) { t.BypassHandler(); }},
  };
  return Amend(Cpython311Rules(), std::move(changes));
}

}  // namespace suture
