// CPython 3.14 borrows references, spells out `with`, and adds template strings.
#include "frontend/bytecode/translator.h"

namespace suture {
namespace {

using enum Operation;
using T = Translator&;

constexpr int kSubscript = 26;  // This argument of BINARY_OP means `a[b]`.

void BuildInterpolation(T t) {
  if ((t.arg & 1) == 0) t.Push(Intern(""));
  t.PushInt(t.arg >> 2).CallPrelude("interpolation", 4);
}

}  // namespace

Translator::Rules Cpython314Rules() {
  Translator::Rules changes = {
      {"NOT_TAKEN", Nothing},
      {"POP_ITER", [](T t) { t.Pop(); }},
      {"LOAD_SMALL_INT", [](T t) { t.PushInt(t.arg); }},
      {"LOAD_COMMON_CONSTANT", [](T t) { t.Push(OpcodeTableItem("_common_constants", t.arg)); }},
      {"LOAD_FAST_BORROW", [](T t) { t.Follow("LOAD_FAST", t.arg); }},
      {"LOAD_FAST_BORROW_LOAD_FAST_BORROW", [](T t) { t.Follow("LOAD_FAST_LOAD_FAST", t.arg); }},
      {"BINARY_OP",
       [](T t) {
         if (t.arg == kSubscript) {
           t.Apply(kGetItem, 2);
         } else {
           t.Arithmetic(t.arg);
         }
       }},
      {"CALL_FUNCTION_EX", [](T t) { t.CallUnpackedOverNull(); }},

      {"LOAD_SPECIAL",
       [](T t) { t.Push(OpcodeTableItem("_special_method_names", t.arg)).Apply(kGetSpecial, 2).Null(); }},
      {"WITH_EXCEPT_START", [](T t) { t.CallExit(5); }},

      {"BUILD_INTERPOLATION", BuildInterpolation},
      {"BUILD_TEMPLATE", [](T t) { t.CallPrelude("template", 2); }},
  };
  return Amend(Cpython313Rules(), std::move(changes));
}

}  // namespace suture
