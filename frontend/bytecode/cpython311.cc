// Holds the rules for CPython 3.11. Each later version amends the rules of the one before.
#include "frontend/bytecode/translator.h"

namespace suture {
namespace {

using enum Opcode;
using enum Operation;
using T = Translator&;

void Call(T t) {
  PyObject* names = std::exchange(t.keyword_names, nullptr);
  if (names != nullptr) t.Push(names);
  t.Apply(names != nullptr ? kCallWithNames : kCall, t.arg + (names != nullptr ? 3 : 2));
}

void FormatValue(T t) {
  if ((t.arg & 4) == 0) t.Push(Intern(""));
  if ((t.arg & 3) != 0) t.Swap().Convert(t.arg & 3).Swap();
  t.Apply(kFormat, 2);
}

void Raise(T t) {
  if (t.arg == 0) t.Apply(kCurrentException, 0).Emit(kReraise);
  if (t.arg == 1) t.Null();
  if (t.arg != 0) t.Apply(kRaise, 2);
}

void JumpOrPop(T t, Opcode jump) { t.Copy(1).Truth().Jump(jump, t.Forward()).Pop(); }

void Enter(T t, const char* enter, const char* exit) {
  t.Copy(1).Special(enter).Swap().Special(exit).Swap().Apply(kCall, 1);
}

void MatchGroup(T t) {
  const Translator::Label unmatched = t.NewLabel();
  t.CallPrelude("split_group", 2).Emit(kSpread, 2).Copy(1).IsNone().Jump(kJumpIfTrue, unmatched);
  t.Copy(1).Emit(kSwapHandled).Pop().Bind(unmatched);
}

void EndAsyncFor(T t) {
  const Translator::Label ended = t.NewLabel();
  t.Copy(1).Push(PyExc_StopAsyncIteration).Apply(kExceptionMatches, 2).Jump(kJumpIfTrue, ended);
  t.Emit(kReraise).Bind(ended).Pop().Pop();
}

}  // namespace

Translator::Rules Cpython311Rules() {
  return {
      {"NOP", Nothing},
      {"RESUME", Nothing},
      {"PRECALL", Nothing},
      {"POP_TOP", [](T t) { t.Pop(); }},
      {"PUSH_NULL", [](T t) { t.Null(); }},
      {"COPY", [](T t) { t.Copy(t.arg); }},
      {"SWAP", [](T t) { t.Swap(t.arg); }},
      {"LOAD_CONST", [](T t) { t.Push(t.ConstantAt(t.arg)); }},

      {"LOAD_FAST", [](T t) { t.Emit(kLoad, t.arg); }},
      {"STORE_FAST", [](T t) { t.Emit(kStore, t.arg); }},
      {"DELETE_FAST", [](T t) { t.Emit(kLoad, t.arg).Pop().Null().Emit(kStore, t.arg); }},
      {"LOAD_GLOBAL", [](T t) { ((t.arg & 1) != 0 ? t.Null() : t).LoadGlobal(t.arg >> 1); }},
      {"STORE_GLOBAL", [](T t) { t.Function().PushName(t.arg).Apply(kStoreGlobal, 3).Pop(); }},
      {"DELETE_GLOBAL", [](T t) { t.Function().PushName(t.arg).Apply(kDeleteGlobal, 2).Pop(); }},
      {"COPY_FREE_VARS", [](T t) { t.CopyFreeVariables(); }},
      {"MAKE_CELL", [](T t) { t.Emit(kLoadOrNull, t.arg).Apply(kMakeCell, 1).Emit(kStore, t.arg); }},
      {"LOAD_CLOSURE", [](T t) { t.Emit(kLoad, t.arg); }},
      {"LOAD_DEREF", [](T t) { t.LoadCell(t.arg); }},
      {"STORE_DEREF", [](T t) { t.Emit(kLoad, t.arg).Apply(kStoreCell, 2).Pop(); }},
      {"DELETE_DEREF", [](T t) { t.LoadCell(t.arg).Pop().Null().Emit(kLoad, t.arg).Apply(kStoreCell, 2).Pop(); }},

      {"BINARY_OP", [](T t) { t.Arithmetic(t.arg); }},
      {"COMPARE_OP", [](T t) { t.Compare(t.arg); }},
      {"UNARY_NEGATIVE", [](T t) { t.Apply(kNegative, 1); }},
      {"UNARY_POSITIVE", [](T t) { t.Apply(kPositive, 1); }},
      {"UNARY_INVERT", [](T t) { t.Apply(kInvert, 1); }},
      {"UNARY_NOT", [](T t) { t.Truth().Apply(kNot, 1); }},
      {"IS_OP", [](T t) { t.Apply(kIs, 2).NotIf(t.arg != 0); }},
      {"CONTAINS_OP", [](T t) { t.Apply(kIn, 2).NotIf(t.arg != 0); }},
      {"BINARY_SUBSCR", [](T t) { t.Apply(kGetItem, 2); }},
      {"STORE_SUBSCR", [](T t) { t.Apply(kSetItem, 3).Pop(); }},
      {"DELETE_SUBSCR", [](T t) { t.Apply(kDeleteItem, 2).Pop(); }},
      {"LOAD_ATTR", [](T t) { t.PushName(t.arg).Apply(kGetAttribute, 2); }},
      {"LOAD_METHOD", [](T t) { t.PushName(t.arg).Apply(kGetAttribute, 2).Null(); }},
      {"STORE_ATTR", [](T t) { t.PushName(t.arg).Apply(kSetAttribute, 3).Pop(); }},
      {"DELETE_ATTR", [](T t) { t.PushName(t.arg).Apply(kDeleteAttribute, 2).Pop(); }},

      {"BUILD_TUPLE", [](T t) { t.Apply(kBuildTuple, t.arg); }},
      {"BUILD_LIST", [](T t) { t.Apply(kBuildList, t.arg); }},
      {"BUILD_SET", [](T t) { t.Apply(kBuildSet, t.arg); }},
      {"BUILD_MAP", [](T t) { t.Apply(kBuildDict, 2 * t.arg); }},
      {"BUILD_CONST_KEY_MAP", [](T t) { t.CallPrelude("dict_of_keys", t.arg + 1); }},
      {"BUILD_SLICE", [](T t) { t.Apply(kBuildSlice, t.arg); }},
      {"BUILD_STRING", [](T t) { t.Apply(kBuildString, t.arg); }},
      {"FORMAT_VALUE", FormatValue},
      {"LIST_APPEND", [](T t) { t.Copy(t.arg + 1).Apply(kListAppend, 2).Pop(); }},
      {"LIST_EXTEND", [](T t) { t.Copy(t.arg + 1).CallPrelude("extend_list", 2).Pop(); }},
      {"LIST_TO_TUPLE", [](T t) { t.Call(AsObject(&PyTuple_Type), 1); }},
      {"SET_ADD", [](T t) { t.Copy(t.arg + 1).Swap().Call(Import("builtins.set.add"), 2).Pop(); }},
      {"SET_UPDATE", [](T t) { t.Copy(t.arg + 1).Swap().Call(Import("builtins.set.update"), 2).Pop(); }},
      {"MAP_ADD", [](T t) { t.Swap().Copy(t.arg + 2).Swap().Apply(kSetItem, 3).Pop(); }},
      {"DICT_UPDATE", [](T t) { t.Copy(t.arg + 1).CallPrelude("update_dict", 2).Pop(); }},
      {"DICT_MERGE", [](T t) { t.Copy(t.arg + 1).Copy(t.arg + 4).CallPrelude("merge_keywords", 3).Pop(); }},
      {"UNPACK_SEQUENCE", [](T t) { t.PushInt(t.arg).PushInt(-1).Apply(kUnpack, 3).Emit(kSpread, t.arg); }},
      {"UNPACK_EX",
       [](T t) {
         t.PushInt(t.arg & 255).PushInt(t.arg >> 8).Apply(kUnpack, 3).Emit(kSpread, (t.arg & 255) + 1 + (t.arg >> 8));
       }},

      {"JUMP_FORWARD", [](T t) { t.Jump(kJump, t.Forward()); }},
      {"JUMP_BACKWARD", [](T t) { t.Jump(kJump, t.Backward()); }},
      {"JUMP_BACKWARD_NO_INTERRUPT", [](T t) { t.Jump(kJump, t.Backward()); }},
      {"JUMP_IF_TRUE_OR_POP", [](T t) { JumpOrPop(t, kJumpIfTrue); }},
      {"JUMP_IF_FALSE_OR_POP", [](T t) { JumpOrPop(t, kJumpIfFalse); }},
      {"POP_JUMP_FORWARD_IF_TRUE", [](T t) { t.Truth().Jump(kJumpIfTrue, t.Forward()); }},
      {"POP_JUMP_FORWARD_IF_FALSE", [](T t) { t.Truth().Jump(kJumpIfFalse, t.Forward()); }},
      {"POP_JUMP_FORWARD_IF_NONE", [](T t) { t.IsNone().Jump(kJumpIfTrue, t.Forward()); }},
      {"POP_JUMP_FORWARD_IF_NOT_NONE", [](T t) { t.IsNone().Jump(kJumpIfFalse, t.Forward()); }},
      {"POP_JUMP_BACKWARD_IF_TRUE", [](T t) { t.Truth().Jump(kJumpIfTrue, t.Backward()); }},
      {"POP_JUMP_BACKWARD_IF_FALSE", [](T t) { t.Truth().Jump(kJumpIfFalse, t.Backward()); }},
      {"POP_JUMP_BACKWARD_IF_NONE", [](T t) { t.IsNone().Jump(kJumpIfTrue, t.Backward()); }},
      {"POP_JUMP_BACKWARD_IF_NOT_NONE", [](T t) { t.IsNone().Jump(kJumpIfFalse, t.Backward()); }},
      {"GET_ITER", [](T t) { t.Apply(kIterate, 1); }},
      {"FOR_ITER", [](T t) { t.Copy(1).Apply(kNext, 1).Jump(kJumpIfExhausted, t.Forward()); }},

      {"KW_NAMES", [](T t) { t.keyword_names = t.ConstantAt(t.arg); }},
      {"CALL", Call},
      {"CALL_FUNCTION_EX", [](T t) { ((t.arg & 1) != 0 ? t : t.Null()).Apply(kCallUnpacked, 3).Swap().Pop(); }},
      {"MAKE_FUNCTION", [](T t) { t.Function().Apply(kMakeFunction, 2).SetFunctionParts(t.arg); }},
      {"LOAD_BUILD_CLASS", [](T t) { t.Function().Push(Intern("__build_class__")).Apply(kLoadGlobal, 2); }},
      {"RETURN_VALUE", [](T t) { t.Emit(kReturn); }},
      {"IMPORT_NAME", [](T t) { t.Function().PushName(t.arg).Apply(kImport, 4); }},
      {"IMPORT_FROM", [](T t) { t.Copy(1).PushName(t.arg).CallPrelude("import_from", 2); }},

      {"RAISE_VARARGS", Raise},
      {"RERAISE", [](T t) { t.Emit(kReraise, t.arg); }},
      {"LOAD_ASSERTION_ERROR", [](T t) { t.Push(PyExc_AssertionError); }},
      {"PUSH_EXC_INFO", [](T t) { t.Copy(1).Emit(kSwapHandled).Swap(); }},
      {"POP_EXCEPT", [](T t) { t.Emit(kSwapHandled).Pop(); }},
      {"CHECK_EXC_MATCH", [](T t) { t.Copy(2).Swap().Apply(kExceptionMatches, 2); }},
      {"CHECK_EG_MATCH", MatchGroup},
      {"PREP_RERAISE_STAR", [](T t) { t.CallPrelude("regroup", 2); }},
      {"BEFORE_WITH", [](T t) { Enter(t, "__enter__", "__exit__"); }},
      {"BEFORE_ASYNC_WITH", [](T t) { Enter(t, "__aenter__", "__aexit__"); }},
      {"WITH_EXCEPT_START", [](T t) { t.CallExit(4); }},

      {"RETURN_GENERATOR", [](T t) { t.Emit(kStartGenerator); }},
      {"YIELD_VALUE", [](T t) { t.Yield(t.previous_opcode() == "SEND"); }},
      {"SEND", [](T t) { t.Send(t.Forward()); }},
      {"GET_YIELD_FROM_ITER", [](T t) { t.Function().CallPrelude("delegate_of", 2); }},
      {"GET_AWAITABLE", [](T t) { t.PushInt(t.arg).CallPrelude("awaitable_of", 2); }},
      {"GET_AITER", [](T t) { t.CallPrelude("async_iterator_of", 1); }},
      {"GET_ANEXT", [](T t) { t.Copy(1).CallPrelude("async_next", 1); }},
      {"END_ASYNC_FOR", EndAsyncFor},

      {"GET_LEN", [](T t) { t.Copy(1).Apply(kLength, 1); }},
      {"MATCH_SEQUENCE", [](T t) { t.Copy(1).CallPrelude("is_sequence", 1); }},
      {"MATCH_MAPPING", [](T t) { t.Copy(1).CallPrelude("is_mapping", 1); }},
      {"MATCH_KEYS", [](T t) { t.Copy(2).Copy(2).CallPrelude("match_keys", 2); }},
      {"MATCH_CLASS", [](T t) { t.PushInt(t.arg).CallPrelude("match_class", 4); }},
  };
}

}  // namespace suture
