// CPython 3.15 keeps an index above each iterator, so that it need not make one for a list or tuple. suture always
// makes one, and pads the stack in place of the index.
#include "frontend/bytecode/translator.h"

namespace suture {
namespace {

using enum Opcode;
using enum Operation;
using T = Translator&;

// For `yield from`, this leaves [iterable, receiver] for SEND, since a suspended frame must have its receiver on top.
void GetIterator(T t) {
  if (t.arg == 0) {
    t.Apply(kIterate, 1).Null();
  } else {
    t.Copy(1).Follow("GET_YIELD_FROM_ITER");
  }
}

void PushNull(T t) {
  const bool awaits = t.previous_opcode() == "GET_AWAITABLE" || t.previous_opcode() == "GET_ANEXT";
  if (awaits) {
    t.Copy(1);
  } else {
    t.Null();
  }
}

void Send(T t) {
  const Translator::Label checked = t.NewLabel();
  t.Copy(1).IsNone().Jump(kJumpIfTrue, checked).Copy(3).CallPrelude("refuse_if_indexed", 1).Pop();
  t.Bind(checked).Send(t.Forward());
}

}  // namespace

Translator::Rules Cpython315Rules() {
  Translator::Rules changes = {
      {"GET_ITER", GetIterator},
      {"FOR_ITER", [](T t) { t.Copy(2).Apply(kNext, 1).Jump(kJumpIfExhausted, t.Forward()); }},
      {"POP_ITER", [](T t) { t.Pop().Pop(); }},
      {"PUSH_NULL", PushNull},
      {"SEND", Send},
      {"END_SEND", [](T t) { t.Swap().Pop(); }},
      // The flags are for lazy imports, which no function has.
      {"IMPORT_NAME", [](T t) { t.Function().PushName(t.arg >> 2).Apply(kImport, 4); }},
  };
  return Amend(Cpython314Rules(), std::move(changes));
}

}  // namespace suture
