// CPython 3.15 keeps an index above each iterator, so that it need not make one for a list or tuple. suture always
// makes one, and pads the stack in place of the index.
#include "frontend/bytecode/translator.h"

namespace suture {
namespace {

using enum Opcode;
using enum Operation;
using T = Translator&;

void GetIterator(T t) { (t.arg == 0 ? t.Apply(kIterate, 1) : t.Follow("GET_YIELD_FROM_ITER")).Null(); }

// A suspended frame must have its receiver on top, so here the padding is a copy of it.
void Send(T t) { t.Swap().Pop().Copy(2).Swap().Send(t.Forward()); }

}  // namespace

Translator::Rules Cpython315Rules() {
  Translator::Rules changes = {
      {"GET_ITER", GetIterator},
      {"FOR_ITER", [](T t) { t.Copy(2).Apply(kNext, 1).Jump(kJumpIfExhausted, t.Forward()); }},
      {"POP_ITER", [](T t) { t.Pop().Pop(); }},
      {"SEND", Send},
      {"END_SEND", [](T t) { t.Swap().Pop(); }},
      // The flags are for lazy imports, which no function has.
      {"IMPORT_NAME", [](T t) { t.Function().PushName(t.arg >> 2).Apply(kImport, 4); }},
  };
  return Amend(Cpython314Rules(), std::move(changes));
}

}  // namespace suture
