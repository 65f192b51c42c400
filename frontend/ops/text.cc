#include "frontend/ops/text.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/loops.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/state/containers.h"
#include "frontend/tracer/state/models.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/reinterpret.h"
#include "ir/arrays/views.h"

namespace suture {
namespace {

constexpr Py_ssize_t kLongestConstantText = 32;
constexpr Py_ssize_t kMostKeysToCompare = 24;
constexpr int64_t kHighestCodePoint = 0x10FFFF;
// The methods of a character are looked up in a table of this many code points. Any other takes a side exit.
constexpr Py_UCS4 kTabulatedCodePoints = 0x10000;
constexpr Py_UCS4 kNotTabulated = 0xFFFF;

PyObject* LengthOfText(PyObject* const* a, size_t) { return PyLong_FromSsize_t(PyObject_Length(a[0])); }

// A bytearray is held through a memoryview, which keeps other threads from resizing it.
PyObject* ViewCodes(PyObject* const* a, size_t) {
  PyObject* text = a[0];
  npy_intp length = PyObject_Length(text);
  const bool is_str = PyUnicode_Check(text);
  const bool is_mutable = PyByteArray_Check(text);
  Ref owner = is_mutable ? Ref::Steal(PyMemoryView_FromObject(text)) : Ref::Borrow(text);
  if (length < 0 || !owner) return nullptr;
  void* data = is_str ? PyUnicode_DATA(text) : is_mutable ? PyByteArray_AS_STRING(text) : PyBytes_AS_STRING(text);
  PyArray_Descr* descr = DescrOf(UnsignedOfSize(is_str ? PyUnicode_KIND(text) : 1));
  Py_INCREF(descr);
  Ref codes = Ref::Steal(PyArray_NewFromDescr(&PyArray_Type, descr, 1, &length, nullptr, data,
                                              is_mutable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  return codes && PyArray_SetBaseObject(AsNdarray(codes.get()), owner.release()) == 0 ? codes.release() : nullptr;
}

bool IsRealText(Trace& trace, Object* object) {
  const PyTypeObject* type = TypeOf(trace, object);
  return !object->is_new && (type == &PyUnicode_Type || type == &PyBytes_Type || type == &PyByteArray_Type);
}

// Unlike folding, this does not specialise the trace to the text.
Object* ReadLength(Trace& trace, Object* text) {
  Object* length = trace.reads.Read(LengthOfText, {text}, "len($0)");
  length->is_derived = true;
  return length;
}

Array CodesOf(Trace& trace, Object* text) {
  Object* codes = trace.reads.Read(ViewCodes, {text}, "codes($0)");
  if (!text->is_fixed) trace.recorder().ExpectAnyLength(codes->reg);
  Array array = trace.values.AsArray(codes)->array;
  // The loop's bound comes from `len`. Knowing that it is the vector's length saves the bounds checks.
  if (!text->is_fixed) trace.shapes().Decide(Equal(*trace.values.AsSize(ReadLength(trace, text)), array.shape[0]));
  return array;
}

Array CodeAt(Trace& trace, Object* text, const SymInt& index) {
  const Array codes = CodesOf(trace, text);
  const std::optional<SymInt> position = ResolvePosition(trace, codes.shape[0], index);
  if (!position) StopAtError("indexing");
  return Pick(codes, 0, *position);
}

Object* NewCharacter(Trace& trace, Value code) {
  Object* carrier =
      trace.values.NewArray({.array = trace.arrays().New(Cast(code, DType::kU32), {}), .is_scalar = true});
  return trace.values.NewGuise(&PyUnicode_Type, Prelude("objects.make_character"), {carrier});
}

// Returns nullopt unless the object is a character that the graph has picked.
std::optional<Value> ComputedCode(Trace& trace, Object* object) {
  if (TypeOf(trace, object) != &PyUnicode_Type || CarrierOf(object) == nullptr) return std::nullopt;
  return trace.values.NumberValue(CarrierOf(object));
}

// Returns nullopt if the `str` is not one character long.
std::optional<Value> CodeOfString(Trace& trace, Object* text) {
  if (text->is_new) return ComputedCode(trace, text);
  const Native code_of = [](PyObject* const* a, size_t) {
    return PyUnicode_GetLength(a[0]) == 1 ? PyLong_FromUnsignedLong(PyUnicode_READ_CHAR(a[0], 0)) : Py_NewRef(Py_None);
  };
  Object* code = trace.folder.FoldNative(code_of, {text}, "ord($0)");
  return IsNone(trace, code) ? std::nullopt : std::optional(Cast(trace.values.NumberValue(code), DType::kU32));
}

Object* TextLength(Trace& trace, const Arguments& arguments) {
  Object* text = arguments[0];
  if (ComputedCode(trace, text)) return trace.objects.Int(1);
  if (!IsRealText(trace, text)) return nullptr;
  if (text->type != &PyByteArray_Type && !IsLongText(text)) trace.folder.FixUnlessChanging(text);
  return text->is_fixed && text->type != &PyByteArray_Type ? nullptr : ReadLength(trace, text);
}

// The guards can pick an item of immutable text themselves, if they know the index.
Object* TextItem(Trace& trace, const Arguments& arguments) {
  Object* text = arguments[0];
  if (!IsRealText(trace, text) || !(text->type == &PyByteArray_Type || arguments[1]->is_data())) return nullptr;
  const std::optional<SymInt> index = trace.values.AsSize(arguments[1]);
  if (!index) return nullptr;
  const Value code = trace.arrays().Read(CodeAt(trace, text, *index));
  return text->type == &PyUnicode_Type ? NewCharacter(trace, code) : trace.values.Item(code);
}

Object* SetByte(Trace& trace, const Arguments& arguments) {
  if (!IsRealText(trace, arguments[0])) return nullptr;
  const std::optional<SymInt> index = trace.values.AsSize(arguments[1]);
  const std::optional<SymInt> byte = trace.values.AsSize(arguments[2]);
  if (!index || !byte) return nullptr;
  if (!trace.shapes().Expect(*byte >= 0) || !trace.shapes().Expect(*byte <= UINT8_MAX)) StopAtError("assignment");
  trace.arrays().Write(CodeAt(trace, arguments[0], *index), SizeValue(trace.builder(), *byte, DType::kU8));
  trace.CountArrayOperation();
  return trace.objects.None();
}

struct CharacterComparison {
  const char* method;
  Value (*apply)(Value, Value);
  std::optional<bool> with_other_length;
};

const CharacterComparison kCharacterComparisons[] = {
    {"__eq__", [](Value a, Value b) { return a == b; }, false},
    {"__ne__", [](Value a, Value b) { return a != b; }, true},
    {"__lt__", [](Value a, Value b) { return a < b; }},
    {"__le__", [](Value a, Value b) { return a <= b; }},
    {"__gt__", [](Value a, Value b) { return a > b; }},
    {"__ge__", [](Value a, Value b) { return a >= b; }},
};

Object* CompareCharacters(Trace& trace, const CharacterComparison& comparison, const Arguments& arguments) {
  if (!ComputedCode(trace, arguments[0]) && !ComputedCode(trace, arguments[1])) return nullptr;
  if (PyType_IsSubtype(TypeOf(trace, arguments[1]), &PyUnicode_Type) == 0)
    return trace.objects.Constant(Py_NotImplemented);
  if (arguments[0]->type != arguments[1]->type) return nullptr;
  const std::optional<Value> a = CodeOfString(trace, arguments[0]);
  const std::optional<Value> b = CodeOfString(trace, arguments[1]);
  if (a && b) return trace.values.Item(comparison.apply(*a, *b));
  return comparison.with_other_length ? trace.objects.Bool(*comparison.with_other_length) : nullptr;
}

// Returns the first position of a computed character or byte in real text, or -1. Returns nullopt for other operands.
std::optional<Value> PositionInText(Trace& trace, Object* text, Object* item) {
  if (!IsRealText(trace, text)) return std::nullopt;
  std::optional<Value> code = text->type == &PyUnicode_Type ? ComputedCode(trace, item) : std::nullopt;
  if (text->type != &PyUnicode_Type && item->is_data() && TypeOf(trace, item) == &PyLong_Type) {
    if (!trace.shapes().Expect(*item->size >= 0) || !trace.shapes().Expect(*item->size <= UINT8_MAX))
      return std::nullopt;
    code = SizeValue(trace.builder(), *item->size, DType::kU32);
  }
  if (!code) return std::nullopt;
  if (text->type != &PyByteArray_Type && !IsLongText(text)) trace.folder.FixUnlessChanging(text);
  Value position = trace.values.SizeValue(-1);
  if (text->is_fixed && text->type != &PyByteArray_Type && !IsLongText(text)) {
    PyObject* known = text->hint.get();
    for (Py_ssize_t i = PyObject_Length(known) - 1; i >= 0; --i) {
      const Py_UCS4 here =
          PyUnicode_Check(known) ? PyUnicode_READ_CHAR(known, i) : static_cast<uint8_t>(PyBytes_AS_STRING(known)[i]);
      position = Select(*code == here, trace.values.SizeValue(i), position);
    }
    return position;
  }
  const Array codes = CodesOf(trace, text);
  if (IsEmpty(codes.shape)) return position;
  // As an unsigned number, -1 comes after every position.
  const Value matches = Cast(trace.arrays().Read(codes), DType::kU32) == *code;
  const Value positions = Select(matches, trace.builder().Index(codes.shape, AlongAxis(0, 1)), position);
  return Cast(Reduce(Op::kMin, Cast(positions, DType::kU64), {0}), DType::kI64);
}

Object* TextContains(Trace& trace, const Arguments& arguments) {
  const std::optional<Value> position = PositionInText(trace, arguments[0], arguments[1]);
  return position ? trace.values.Item(*position >= 0) : nullptr;
}

template <bool kMustFind>
Object* FindInText(Trace& trace, const Arguments& arguments) {
  const std::optional<Value> position = PositionInText(trace, arguments[0], arguments[1]);
  if (!position) return nullptr;
  if (kMustFind) trace.exits.Check(*position >= 0);
  return trace.objects.Int(trace.values.BindSize(*position, {kMustFind ? 0 : -1, kLargestSymbol}, 0));
}

// Models `c in {"a", "b"}`, whose set is a constant.
Object* SetContains(Trace& trace, const Arguments& arguments, const Model& /*next*/) {
  Object* set = arguments[0];
  if (arguments.size() != 2 || !set->is_constant() || set->type != &PyFrozenSet_Type) return nullptr;
  const std::optional<Value> code = ComputedCode(trace, arguments[1]);
  if (!code) return nullptr;
  const Ref items = Ref::Checked(PySequence_Tuple(set->hint.get()));
  Value is_found = Truth(Like(*code, 0));
  for (PyObject* item : ItemsOf(items.get())) {
    if (!PyUnicode_CheckExact(item)) return nullptr;
    if (PyUnicode_GET_LENGTH(item) == 1) is_found = is_found | (*code == PyUnicode_READ_CHAR(item, 0));
  }
  return trace.values.Item(is_found);
}

// Looks a computed character up in a small dict of strings, with a branch for each key. Returns nullopt for other
// operands, and null if the key is absent.
std::optional<Object*> LookUpCharacter(Trace& trace, Object* dict, Object* key) {
  if (CarrierOf(key) == nullptr || TypeOf(trace, dict) != &PyDict_Type) return std::nullopt;
  const std::optional<Value> code = ComputedCode(trace, key);
  if (!code || (dict->hint && PyDict_Size(dict->hint.get()) > kMostKeysToCompare)) return std::nullopt;
  const Objects contents = DictContents(trace, dict);
  if (contents.empty() || std::ssize(contents) > 2 * kMostKeysToCompare) return std::nullopt;
  for (size_t i = 0; i < contents.size(); i += 2) {
    if (TypeOf(trace, contents[i]) != &PyUnicode_Type) return std::nullopt;
    const std::optional<Value> candidate = CodeOfString(trace, contents[i]);
    if (candidate && trace.Branch(*code == *candidate)) return contents[i + 1];
  }
  return nullptr;
}

Object* ItemByCharacter(Trace& trace, const Arguments& arguments) {
  const std::optional<Object*> found = LookUpCharacter(trace, arguments[0], arguments[1]);
  if (found == nullptr) StopAtError("indexing");
  return found.value_or(nullptr);
}

Object* DictHasCharacter(Trace& trace, const Arguments& arguments) {
  const std::optional<Object*> found = LookUpCharacter(trace, arguments[0], arguments[1]);
  return found ? trace.objects.Bool(*found != nullptr) : nullptr;
}

Object* GetByCharacter(Trace& trace, const Arguments& arguments) {
  const std::optional<Object*> found = LookUpCharacter(trace, arguments[0], arguments[1]);
  if (found != nullptr) return found.value_or(nullptr);
  return arguments.size() == 3 ? arguments[2] : trace.objects.None();
}

Object* Ord(Trace& trace, const Arguments& arguments) {
  const std::optional<Value> code = ComputedCode(trace, arguments[0]);
  return code ? trace.objects.Int(trace.values.BindSize(*code, {0, kHighestCodePoint}, 'a')) : nullptr;
}

Object* Chr(Trace& trace, const Arguments& arguments) {
  const std::optional<SymInt> code = arguments[0]->is_data() ? trace.values.AsSize(arguments[0]) : std::nullopt;
  if (!code || !trace.shapes().Expect(*code >= 0) || !trace.shapes().Expect(*code <= kHighestCodePoint)) return nullptr;
  return NewCharacter(trace, trace.values.SizeValue(*code));
}

// Returns a string with what the method gives for each code point: a character, or a bool as a number.
PyObject* TableOfMethod(PyObject* method) {
  static auto* const tables = new absl::flat_hash_map<PyObject*, Ref>;
  if (const auto known = tables->find(method); known != tables->end()) return known->second.get();
  std::vector<Py_UCS4> results;
  for (Py_UCS4 code = 0; code < kTabulatedCodePoints; ++code) {
    const Ref character = Ref::Checked(PyUnicode_FromOrdinal(static_cast<int>(code)));
    const Ref result = Ref::Checked(PyObject_CallOneArg(method, character.get()));
    results.push_back(PyBool_Check(result.get())                ? Py_IsTrue(result.get())
                      : PyUnicode_GET_LENGTH(result.get()) == 1 ? PyUnicode_READ_CHAR(result.get(), 0)
                                                                : kNotTabulated);
  }
  const Ref table = Ref::Checked(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, results.data(), std::ssize(results)));
  return tables->try_emplace(method, table).first->second.get();
}

Object* CallCharacterMethod(Trace& trace, PyObject* method, bool is_test, Object* character) {
  const std::optional<Value> code = ComputedCode(trace, character);
  if (!code) return nullptr;
  const SymInt index = trace.values.BindSize(*code, {0, kHighestCodePoint}, 'a');
  const Value result = trace.arrays().Read(CodeAt(trace, trace.objects.Constant(TableOfMethod(method)), index));
  if (is_test) return trace.values.Item(Truth(result));
  trace.exits.Check(Cast(result, DType::kU32) != kNotTabulated);
  return NewCharacter(trace, result);
}

}  // namespace

bool IsLongText(const Object* object) {
  PyObject* text = object->hint.get();
  return text != nullptr && (PyUnicode_CheckExact(text) || PyBytes_CheckExact(text)) &&
         PyObject_Length(text) > kLongestConstantText;
}

void AddTextModels(ModelTable& table) {
  const auto add = [&](PyObject* callee, size_t arity, Model model) {
    table.Intercept(
        callee, [model = WithArity(arity, std::move(model))](Trace& trace, const Arguments& arguments, const Model&) {
          return model(trace, arguments);
        });
  };
  const auto method_of = [](PyTypeObject* type, const char* name) { return _PyType_Lookup(type, Intern(name)); };
  for (PyTypeObject* type : {&PyUnicode_Type, &PyBytes_Type, &PyByteArray_Type}) {
    add(method_of(type, "__len__"), 1, TextLength);
    add(method_of(type, "__getitem__"), 2, TextItem);
    add(method_of(type, "__contains__"), 2, TextContains);
    add(method_of(type, "find"), 2, FindInText<false>);
    add(method_of(type, "index"), 2, FindInText<true>);
  }
  add(method_of(&PyByteArray_Type, "__setitem__"), 3, SetByte);
  add(method_of(&PyDict_Type, "__getitem__"), 2, ItemByCharacter);
  add(method_of(&PyDict_Type, "__contains__"), 2, DictHasCharacter);
  for (size_t arity : {2, 3}) add(method_of(&PyDict_Type, "get"), arity, GetByCharacter);
  add(Import("builtins.ord"), 1, Ord);
  add(Import("builtins.chr"), 1, Chr);
  table.Intercept(method_of(&PyFrozenSet_Type, "__contains__"), SetContains);
  for (const CharacterComparison& comparison : kCharacterComparisons) {
    add(method_of(&PyUnicode_Type, comparison.method), 2,
        [&comparison](Trace& trace, const Arguments& a) { return CompareCharacters(trace, comparison, a); });
  }
  for (const char* name : {"isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "islower", "isnumeric",
                           "isprintable", "isspace", "isupper", "casefold", "lower", "swapcase", "upper"}) {
    PyObject* method = method_of(&PyUnicode_Type, name);
    add(method, 1, [method, is_test = std::string_view(name).starts_with("is")](Trace& trace, const Arguments& a) {
      return CallCharacterMethod(trace, method, is_test, a[0]);
    });
  }
}

}  // namespace suture
