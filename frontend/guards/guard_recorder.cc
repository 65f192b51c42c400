#include "frontend/guards/guard_recorder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/guards/describe.h"
#include "frontend/guards/marks.h"
#include "frontend/python/torch_api.h"
#include "ir/symbolic/guard_log.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;

constexpr size_t kLongestName = 160;

// Expresses the stride of an axis of extent 1 in the symbols of the other axes. It usually equals the span or the
// stride of one of them. Failing that, an unguarded axis is taken to be the slowest, as in a slice of a larger tensor.
std::optional<SymInt> UnitStrideFromOthers(const Strided& array, const ArrayPattern& pattern, int axis) {
  const int64_t stride = array.Stride(axis);
  if (stride <= 1) return stride;
  const auto span = [&](int other) { return array.Stride(other) * array.shape[other]; };
  std::optional<SymInt> equal;
  std::optional<int> slowest;
  for (int other = 0; other < array.rank(); ++other) {
    if (array.shape[other] == 1) continue;
    if (span(other) == stride) return pattern.address.strides[other] * pattern.shape[other];
    if (array.Stride(other) == stride) equal = pattern.address.strides[other];
    if (!slowest || span(other) > span(*slowest)) slowest = other;
  }
  if (equal || !slowest || pattern.GuardsUnitStride(axis)) return equal;
  return pattern.address.strides[*slowest] * pattern.shape[*slowest];
}

// Holds a user's object weakly where Python allows it.
Ref Hold(PyObject* object) {
  const bool is_builtin = PyType_Check(object) && PyType_HasFeature(AsType(object), Py_TPFLAGS_IMMUTABLETYPE);
  // An instance with only slots cannot be held weakly. As a key it is compared by address alone, and its type has a
  // guard of its own, so it need not be held at all.
  PyTypeObject* type = Py_TYPE(object);
  const bool has_only_slots = !PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) &&
                              type->tp_hash == PyBaseObject_Type.tp_hash && type->tp_call == nullptr;
  if (has_only_slots && PyType_SUPPORTS_WEAKREFS(type) == 0) return {};
  if (is_builtin || PyType_SUPPORTS_WEAKREFS(Py_TYPE(object)) == 0) return Ref::Borrow(object);
  return Ref::Checked(PyWeakref_NewRef(object, nullptr));
}

}  // namespace

bool Profile::Changes(const std::string& source, int64_t fingerprint, bool is_integer) {
  if (dynamic_ && (is_integer || !*dynamic_)) return *dynamic_;
  std::optional<int64_t>& seen = seen_.try_emplace(source, fingerprint).first->second;
  if (seen != fingerprint) seen.reset();
  return !seen;
}

GuardRecorder::GuardRecorder(absl::Span<PyObject* const> roots, std::vector<std::string> root_names, Profile& profile)
    : roots_(roots), profile_(profile) {
  for (std::string& name : root_names) {
    root_is_named_.push_back(!name.empty());
    NewRegister(name.empty() ? absl::StrCat("<argument ", program_.register_count - 1, ">") : std::move(name));
  }
  program_.root_count = program_.register_count;
}

void GuardRecorder::NameRoot(Register reg, const std::string& name) {
  if (reg < 0 || reg >= program_.root_count || root_is_named_[reg]) return;
  root_is_named_[reg] = true;
  program_.register_names[reg] = name;
}

Register GuardRecorder::Constant(PyObject* value) {
  const Register fresh = ~static_cast<Register>(program_.constants.size());
  int overflow = PyFloat_CheckExact(value) ? 0 : 1;
  const int64_t bits = PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow)
                       : overflow == 0          ? std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(value))
                                                : 0;
  const bool by_value = overflow == 0 && !(PyFloat_CheckExact(value) && std::isnan(PyFloat_AS_DOUBLE(value)));
  const Register reg = by_value ? numbers_.try_emplace({Py_TYPE(value), bits}, fresh).first->second
                                : constants_.try_emplace(value, fresh).first->second;
  if (reg == fresh) program_.constants.push_back(Ref::Borrow(value));
  return reg;
}

Register GuardRecorder::NewRegister(std::string name) {
  program_.register_names.push_back(std::move(name));
  return program_.register_count++;
}

// `$0` is an operand's name, `$*` all of them, and `$+` all but the first. `$'1` is a string without its quotes.
std::string GuardRecorder::Format(std::string_view text, const Operands& operands) const {
  std::string name;
  for (size_t at = 0; at < text.size() && name.size() <= kLongestName; ++at) {
    const bool is_unquoted = text.substr(at).starts_with("$'");
    const size_t mark = at + (is_unquoted ? 2 : 1);
    const char kind = text[at] == '$' && mark < text.size() ? text[mark] : ' ';
    if (kind == '*' || kind == '+') {
      const size_t first = kind == '+' ? 1 : 0;
      for (size_t i = first; i < operands.size() && name.size() <= kLongestName; ++i) {
        absl::StrAppend(&name, i > first ? ", " : "", NameOf(program_, operands[i]));
      }
    } else if (kind >= '0' && kind <= '9' && kind - '0' < std::ssize(operands)) {
      const Register reg = operands[kind - '0'];
      PyObject* constant = is_unquoted && reg < 0 && reg != kNoRegister ? program_.constants[~reg].get() : Py_None;
      name += PyUnicode_Check(constant) ? ToUtf8(constant) : NameOf(program_, reg);
    } else {
      name += text[at];
      continue;
    }
    at = mark;
  }
  return name.size() <= kLongestName ? name : absl::StrCat("<value ", program_.register_count, ">");
}

bool GuardRecorder::IsNew(Kind kind, void* subject, const Operands& operands, int detail) {
  return recorded_.try_emplace(Key{kind, subject, operands, detail}, kNoRegister).second;
}

// Shape guards keep their place among the others, since a later step may rely on them.
void GuardRecorder::FlushConditions() {
  for (; flushed_conditions_ < shapes_.guards().size(); ++flushed_conditions_) {
    program_.guards.push_back({Kind::kCondition, static_cast<int>(program_.conditions.size())});
    program_.conditions.push_back(shapes_.guards()[flushed_conditions_]);
  }
}

void GuardRecorder::Append(ProgramStep step) {
  FlushConditions();
  program_.guards.push_back(std::move(step));
}

std::optional<Register> GuardRecorder::Find(Native native, const Operands& operands) const {
  const auto found = recorded_.find(Key{Kind::kCompute, reinterpret_cast<void*>(native), operands, 0});
  return found == recorded_.end() ? std::nullopt : std::optional(found->second);
}

PyObject* GuardRecorder::FindError(Native native, const Operands& operands) const {
  const auto found = errors_.find(Key{Kind::kRaises, reinterpret_cast<void*>(native), operands, 0});
  return found == errors_.end() ? nullptr : found->second;
}

Register GuardRecorder::Compute(Native native, const Operands& operands, std::string_view text, const Ref* hint) {
  const Register target = NewRegister(Format(text, operands));
  if (hint != nullptr) {
    recorded_[Key{Kind::kCompute, reinterpret_cast<void*>(native), operands, 0}] = target;
    hints_[target] = *hint;
  }
  Append({Kind::kCompute, 0, target, native, operands});
  return target;
}

Register GuardRecorder::Size(const SymInt& size) {
  if (const auto known = sizes_.find(size); known != sizes_.end()) return known->second;
  const std::string name = size.ToString(shapes_.sources());
  const Register target = NewRegister(size.AsSymbol() ? name : absl::StrCat("(", name, ")"));
  Append({Kind::kSize, static_cast<int>(program_.sizes.size()), target});
  program_.sizes.push_back(size);
  return sizes_[size] = target;
}

void GuardRecorder::GuardRaises(Native native, const Operands& operands, PyObject* type) {
  if (!errors_.try_emplace(Key{Kind::kRaises, reinterpret_cast<void*>(native), operands, 0}, type).second) return;
  Append({Kind::kRaises, 0, kNoRegister, native, operands, type, Ref::Borrow(type)});
}

void GuardRecorder::GuardNull(Register reg, bool is_null) {
  if (reg >= 0 && IsNew(Kind::kNull, nullptr, {reg}))
    Append({.kind = Kind::kNull, .detail = is_null ? 1 : 0, .operands = {reg}});
}

void GuardRecorder::GuardExpected(Kind kind, Register reg, PyObject* expected) {
  if (reg < 0 || !IsNew(kind, nullptr, {reg})) return;
  Append(
      {kind, 0, kNoRegister, nullptr, {reg}, expected, kind == Kind::kValue ? Ref::Borrow(expected) : Hold(expected)});
}

void GuardRecorder::GuardRelation(Kind kind, const Operands& operands, int detail) {
  if (IsNew(kind, nullptr, operands, detail)) Append({.kind = kind, .detail = detail, .operands = operands});
}

SymInt GuardRecorder::BindSymbol(Register reg, int64_t hint) {
  if (const auto known = symbols_.find(reg); known != symbols_.end()) return known->second;
  Append({.kind = Kind::kBindSymbol, .detail = static_cast<int>(shapes_.hints().size()), .operands = {reg}});
  return symbols_[reg] = shapes_.CreateInteger(hint, NameOf(program_, reg));
}

SymInt GuardRecorder::SizeOf(const Strided& array, Register reg, int axis, ArrayPattern& pattern) {
  using Policy = Dimension::Policy;
  const int rank = array.rank();
  const int64_t extent = array.shape[axis];
  const std::string source = absl::StrCat(NameOf(program_, reg), ".shape[", axis, "]");
  const bool changes = profile_.Changes(absl::StrCat(source, " of ", rank), extent);
  std::optional<Dimension> mark = FindMark(pattern.marks, axis, rank);
  if (const auto local = local_marks_.find(reg); local != local_marks_.end()) {
    for (const Ref& marks : local->second) {
      if (const std::optional<Dimension> later = FindMark(marks, axis, rank)) mark = later;
    }
  }
  const Dimension dimension = mark.value_or(Dimension{changes ? Policy::kDynamic : Policy::kStatic});

  std::optional<SymInt> size;
  if (const auto equal = profile_.equal_sizes().find(source); equal != profile_.equal_sizes().end()) {
    const auto earlier = size_symbols_.find(equal->second);
    const bool shares = dimension.policy == Policy::kDynamic && earlier != size_symbols_.end() &&
                        shapes_.hints()[earlier->second] == extent &&
                        (!mark || shapes_.declared_ranges()[earlier->second] == SizesOf(dimension));
    if (shares) size = SymInt::Symbol(earlier->second);
  }
  if (!size) {
    size = CreateDimension(shapes_, dimension, extent, source);
    if (size->is_constant()) return *size;
    pattern.bindings.push_back({*size->AsSymbol(), axis, false, SizesOf(dimension)});
    if (dimension.policy == Policy::kDynamic) size_symbols_[source] = *size->AsSymbol();
  }
  if (mark && mark->policy == Policy::kDynamic) marked_sizes_.push_back({*size, mark->range, source});
  return *size;
}

void GuardRecorder::ExpectAnyLength(Register vector) {
  profile_.ExpectChanges(absl::StrCat(NameOf(program_, vector), ".shape[0] of 1"));
}

bool GuardRecorder::NoteEqualSizes() {
  bool is_new = false;
  for (const auto& [source, symbol] : size_symbols_) {
    const std::optional<int> earlier = shapes_.Simplify(SymInt::Symbol(symbol)).AsSymbol();
    if (!earlier || *earlier == symbol || !size_symbols_.contains(shapes_.sources()[*earlier])) continue;
    is_new |= std::exchange(profile_.equal_sizes()[source], shapes_.sources()[*earlier]) != shapes_.sources()[*earlier];
  }
  return is_new;
}

void GuardRecorder::LocateGuardsWith(std::function<std::string()> locate) { shapes_.log().locate = std::move(locate); }

void GuardRecorder::CheckMarks() const {
  const std::optional<std::string> contradiction = FindContradiction(shapes_, marked_sizes_);
  if (!contradiction) return;
  PyErr_Format(Import("suture.errors.ShapeError"), "%s", contradiction->c_str());
  throw PythonError();
}

// A stride that does not follow from the sizes is a constant until it changes.
SymInt GuardRecorder::StrideOf(const Strided& array, int axis, const std::string& name, ArrayPattern& pattern) {
  const int64_t stride = array.Stride(axis);
  const std::string source = array.array_kind != ArrayKind::kNdarray
                                 ? absl::StrCat(name, ".stride(", axis, ")")
                                 : absl::StrCat(name, ".strides[", axis, "] // ", ByteSize(pattern.dtype));
  if (!profile_.Changes(source, stride) || std::abs(stride) <= 1 || !kAnyInteger.Contains(stride)) return stride;
  pattern.bindings.push_back({static_cast<int>(shapes_.hints().size()), axis, true, kAnyInteger});
  return shapes_.CreateInteger(stride, absl::StrCat("(", source, ")"));
}

ArrayPattern GuardRecorder::GuardArray(Register reg, PyObject* object, bool is_handle) {
  if (const auto known = patterns_.find(reg); known != patterns_.end()) return program_.arrays[known->second];
  FlushConditions();
  const Ref marks = MarksOf(object);
  const Strided array = is_handle ? ReadHandle(object) : StridedOf(object);
  const std::string name = NameOf(program_, reg);
  ArrayPattern pattern{.dtype = array.dtype,
                       .writeable = array.writeable,
                       .array_kind = array.array_kind,
                       .type = Py_TYPE(object),
                       .marks = marks};
  absl::InlinedVector<int64_t, 4> strides;
  for (int axis = 0; axis < array.rank(); ++axis) {
    pattern.shape.push_back(SizeOf(array, reg, axis, pattern));
    strides.push_back(array.Stride(axis));
  }
  // The strides of an empty array, and most of those along an axis of extent 1, mean nothing and are not guarded.
  pattern.address.strides =
      InferStrides(pattern.shape, array.shape, strides, [&](int axis) { return StrideOf(array, axis, name, pattern); });
  for (int axis = 0; array.array_kind != ArrayKind::kNdarray && !array.is_empty() && axis < array.rank(); ++axis) {
    if (pattern.shape[axis] != 1) continue;
    const std::optional<SymInt> related = UnitStrideFromOthers(array, pattern, axis);
    if (related || pattern.GuardsUnitStride(axis))
      pattern.address.strides[axis] = related ? *related : StrideOf(array, axis, name, pattern);
  }
  patterns_[reg] = static_cast<int>(program_.arrays.size());
  Append({.kind = Kind::kArray, .detail = patterns_[reg], .operands = {reg}});
  return program_.arrays.emplace_back(std::move(pattern));
}

void GuardRecorder::FinishGuards() {
  FlushConditions();
  program_.symbol_count = static_cast<int>(shapes_.hints().size());
  program_.symbol_names = shapes_.sources();

  // A guard on an object is redundant if a stronger one follows before anything else uses the object.
  const auto strength = [](const ProgramStep& step) {
    if (step.kind == Kind::kNull || step.kind == Kind::kType) return step.kind == Kind::kNull ? 1 : 2;
    return (step.kind == Kind::kIdentity && step.keep_alive) || step.kind == Kind::kValue || step.kind == Kind::kArray
               ? 3
               : 0;
  };
  std::vector<int> next_strength(program_.register_count);
  std::vector<ProgramStep> kept;
  for (auto step = program_.guards.rbegin(); step != program_.guards.rend(); ++step) {
    const int own = strength(*step);
    if (own > 0 && step->operands[0] >= 0 && next_strength[step->operands[0]] > own) continue;
    for (Register reg : step->operands) {
      if (reg >= 0) next_strength[reg] = own;
    }
    kept.push_back(std::move(*step));
  }
  program_.guards.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

}  // namespace suture
