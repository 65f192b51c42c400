#include "frontend/bytecode/translator.h"

#include "absl/strings/str_cat.h"
#include "frontend/bytecode/arrange.h"
#include "frontend/python/prelude.h"

namespace suture {
namespace {

const std::vector<std::string>& OpcodeNames() {
  static std::vector<std::string>* names = nullptr;
  if (names != nullptr) return *names;
  PyObject* list = Import("opcode.opname");
  names = new std::vector<std::string>;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); ++i) names->push_back(ToUtf8(PyList_GET_ITEM(list, i)));
  return *names;
}

SourceSpan SpanFrom(PyObject* position, int previous_line) {
  const auto field = [&](int i, int otherwise) {
    PyObject* value = PyTuple_GET_ITEM(position, i);
    return value == Py_None ? otherwise : static_cast<int>(PyLong_AsLong(value));
  };
  return {field(0, previous_line), field(1, previous_line), field(2, -1), field(3, -1)};
}

}  // namespace

Translator::Rules Amend(const Translator::Rules& earlier, Translator::Rules changes) {
  changes.insert(earlier.begin(), earlier.end());
  return changes;
}

PyObject* OpcodeTableItem(const char* table, int index) {
  PyObject* item = PyList_GetItem(Import(absl::StrCat("opcode.", table)), index);
  if (item == nullptr) throw PythonError();
  return item;
}

void Translator::Translate(const Rules& rules, Code& code) {
  Translator translator(rules, code);
  translator.bytes_ = Ref::Checked(PyCode_GetCode(code.code()));
  translator.labels_.resize(PyBytes_GET_SIZE(translator.bytes_.get()) / 2 + 1);
  translator.ReadExceptionTable();
  translator.TranslateAll();
  if (!code.why_unknown.empty()) return code.instructions.clear();
  translator.ResolveLabels();
  Arrange(code);
}

// Each entry is four varints, which have six bits in each byte and the most significant bits first.
void Translator::ReadExceptionTable() {
  handler_of_unit_.assign(labels_.size(), -1);
  PyObject* table = code_.code()->co_exceptiontable;
  const std::string_view bytes(PyBytes_AS_STRING(table), PyBytes_GET_SIZE(table));
  size_t at = 0;
  const auto number = [&] {
    int value = bytes.at(at) & 63;
    while ((bytes.at(at++) & 64) != 0) value = value << 6 | (bytes.at(at) & 63);
    return value;
  };
  while (at < bytes.size()) {
    const int start = number();
    const int end = start + number();
    const int target = number();
    const int depth_and_padding = number();
    for (int unit = start; unit < end; ++unit) handler_of_unit_.at(unit) = static_cast<int>(code_.handlers.size());
    code_.handlers.push_back({target, depth_and_padding >> 1, (depth_and_padding & 1) != 0});
  }
}

void Translator::TranslateAll() {
  const auto* bytes = reinterpret_cast<const uint8_t*>(PyBytes_AS_STRING(bytes_.get()));
  const int units = static_cast<int>(PyBytes_GET_SIZE(bytes_.get()) / 2);
  const Ref iterator = Ref::Checked(PyObject_CallMethod(code_.object.get(), "co_positions", nullptr));
  const Ref positions = Ref::Checked(PySequence_List(iterator.get()));
  const auto name_at = [&](ptrdiff_t unit) -> const std::string& { return OpcodeNames()[bytes[2 * unit]]; };
  span_.line = span_.end_line = code_.code()->co_firstlineno;
  int extended = 0;
  for (; unit_ < units && code_.why_unknown.empty(); unit_ = next_unit_) {
    for (next_unit_ = unit_ + 1; next_unit_ < units && name_at(next_unit_) == "CACHE";) ++next_unit_;
    // A loop is opened by the step that arrives at it, so a `while True` at the very start needs a step before it.
    if (code_.instructions.empty() && name_at(unit_) == "NOP") Null().Pop();
    Bind({unit_});
    const int argument = extended << 8 | bytes[2 * ptrdiff_t{unit_} + 1];
    extended = name_at(unit_) == "EXTENDED_ARG" ? argument : 0;
    if (name_at(unit_) == "EXTENDED_ARG") continue;
    if (unit_ < PyList_GET_SIZE(positions.get())) span_ = SpanFrom(PyList_GET_ITEM(positions.get(), unit_), span_.line);
    handler_ = handler_of_unit_[unit_];
    Follow(name_at(unit_), argument);
    previous_opcode_ = name_at(unit_);
  }
}

void Translator::ResolveLabels() {
  for (CodeInstruction& instruction : code_.instructions) {
    if (instruction.has_target()) instruction.arg = labels_.at(instruction.arg);
    while (instruction.handler >= 0 && bypassed_.contains(code_.handlers[instruction.handler].target))
      instruction.handler = bypassed_[code_.handlers[instruction.handler].target];
  }
  for (Handler& handler : code_.handlers) handler.target = labels_.at(handler.target);
}

Translator& Translator::Follow(const std::string& name, int argument) {
  const auto rule = rules_.find(name);
  if (rule == rules_.end()) {
    code_.why_unknown = absl::StrCat("it uses the instruction ", name);
    return *this;
  }
  const int outer = std::exchange(arg, argument);
  rule->second(*this);
  arg = outer;
  return *this;
}

void Translator::BypassHandler() {
  bypassed_[unit_] = handler_;
  Emit(Opcode::kReraise, 1);
}

PyObject* Translator::ConstantAt(int index) const { return PyTuple_GET_ITEM(code_.code()->co_consts, index); }
PyObject* Translator::NameAt(int index) const { return PyTuple_GET_ITEM(code_.code()->co_names, index); }

Translator& Translator::Emit(Opcode opcode, int argument) {
  code_.instructions.push_back({.opcode = opcode, .arg = argument, .handler = handler_, .span = span_, .unit = unit_});
  return *this;
}

Translator& Translator::Apply(Operation operation, int operands) {
  Emit(Opcode::kApply, operands);
  code_.instructions.back().operation = operation;
  return *this;
}

Translator& Translator::Push(PyObject* constant) {
  code_.constants.push_back(Ref::Borrow(constant));
  return Emit(Opcode::kConstant, static_cast<int>(code_.constants.size()) - 1);
}

Translator::Label Translator::NewLabel() {
  labels_.push_back(0);
  return {static_cast<int>(labels_.size()) - 1};
}

Translator& Translator::Bind(Label label) {
  labels_[label.id] = static_cast<int>(code_.instructions.size());
  return *this;
}

Translator& Translator::CallPrelude(const char* name, int operands) {
  return Call(Prelude(absl::StrCat("opcodes.", name)), operands);
}

Translator& Translator::Compare(int kind) {
  return Apply(static_cast<Operation>(static_cast<int>(Operation::kLess) + kind), 2);
}

Translator& Translator::Arithmetic(int kind) {
  using enum Operation;
  // The in-place forms follow, in the same order.
  constexpr Operation kOperators[] = {kAdd, kAnd,   kFloorDivide, kShiftLeft, kMatMul,     kMultiply, kRemainder,
                                      kOr,  kPower, kShiftRight,  kSubtract,  kTrueDivide, kXor};
  const int count = static_cast<int>(std::size(kOperators));
  return Apply(static_cast<Operation>(static_cast<int>(kOperators[kind % count]) + kind / count), 2);
}

Translator& Translator::Convert(int kind) {
  constexpr const char* kConversions[] = {"builtins.str", "builtins.repr", "builtins.ascii"};
  return Call(Import(kConversions[kind - 1]), 1);
}

Translator& Translator::SetFunctionParts(int flags) {
  constexpr const char* kParts[] = {"__defaults__", "__kwdefaults__", "__annotations__", "__closure__", "__annotate__"};
  for (int bit = static_cast<int>(std::size(kParts)) - 1; bit >= 0; --bit) {
    if ((flags >> bit & 1) != 0) Push(Intern(kParts[bit])).Apply(Operation::kSetFunctionPart, 3);
  }
  return *this;
}

Translator& Translator::LoadCell(int local) {
  const bool is_free = local >= code_.local_count() - code_.code()->co_nfreevars;
  Emit(Opcode::kLoad, local).Push(code_.local_names[local].get()).Push(is_free ? Py_True : Py_False);
  return Apply(Operation::kLoadCell, 3);
}

Translator& Translator::CopyFreeVariables() {
  const int count = code_.code()->co_nfreevars;
  for (int i = 0; i < count; ++i) {
    Function().PushInt(i).Apply(Operation::kClosureCell, 2).Emit(Opcode::kStore, code_.local_count() - count + i);
  }
  return *this;
}

Translator& Translator::CallExit(int depth_of_exit) {
  Copy(depth_of_exit).Copy(2).Call(AsObject(&PyType_Type), 1).Copy(3);
  return Copy(1).Push(Intern("__traceback__")).Apply(Operation::kGetAttribute, 2).Apply(Operation::kCall, 4);
}

Translator& Translator::Send(Label done) {
  const Label yielded = NewLabel();
  end_of_send_ = NewLabel();
  Copy(2).Swap().Apply(Operation::kSend, 2).Emit(Opcode::kSpread, 2).Jump(Opcode::kJumpIfFalse, yielded);
  return Bind(end_of_send_).Swap().Pop().Jump(Opcode::kJump, done).Bind(yielded);
}

Translator& Translator::Yield(bool delegating) {
  return delegating ? Jump(Opcode::kYield, end_of_send_) : Emit(Opcode::kYield, -1);
}

}  // namespace suture
