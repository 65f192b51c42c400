#include "ir/graph/ir_scanner.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/symbolic/size_parser.h"

namespace suture {
namespace {

constexpr size_t kMaxRank = 64;
constexpr int kFirstAxisSymbol = 1 << 20;  // While an index is read, `iN` is a symbol like any other.
constexpr int64_t kDefaultHint = 64;

std::optional<Scalar> ScalarFrom(std::string_view text, DType dtype) {
  std::optional<Scalar> scalar;
  if (dtype == DType::kBool) {
    if (text == "true" || text == "false") scalar = Scalar::FromInt(dtype, text == "true" ? 1 : 0);
  } else if (IsComplex(dtype)) {
    for (size_t sign = 1; sign < text.size() && text.ends_with('j') && !scalar; ++sign) {
      if (text[sign] != '+' && text[sign] != '-') continue;
      const size_t start = text[sign] == '+' ? sign + 1 : sign;
      const std::optional<Scalar> real = ScalarFrom(text.substr(0, sign), PartType(dtype));
      const std::optional<Scalar> imag = ScalarFrom(text.substr(start, text.size() - 1 - start), PartType(dtype));
      if (real && imag) scalar = Scalar::FromComplex(dtype, real->as_float(), imag->as_float());
    }
  } else if (IsFloat(dtype)) {
    const std::optional<float> single = dtype == DType::kF32 ? NumberFrom<float>(text) : std::nullopt;
    if (const auto value = NumberFrom<double>(text)) scalar = Scalar::FromFloat(dtype, single ? *single : *value);
  } else {
    const int64_t value = IsSigned(dtype) ? NumberFrom<int64_t>(text).value_or(0)
                                          : static_cast<int64_t>(NumberFrom<uint64_t>(text).value_or(0));
    if (Scalar::FromInt(dtype, value).ToString(dtype) == text) scalar = Scalar::FromInt(dtype, value);
  }
  return scalar;
}

bool MentionsAxis(const SymInt& value) {
  bool found = false;
  value.ForEachSymbol([&](int symbol) { found |= symbol >= kFirstAxisSymbol; });
  return found;
}

}  // namespace

IrScanner::IrScanner(std::string_view text, SymbolNames names)
    : Scanner(text), symbol_names_(names.begin(), names.end()) {
  Accept("\xEF\xBB\xBF");  // Some editors start a file with this byte order mark.
}

void IrScanner::Fail(const std::string& why) { throw std::runtime_error(why); }

absl::Status IrScanner::ErrorHere(const std::exception& error) const {
  return absl::InvalidArgumentError(absl::StrCat("line ", line(), ": ", error.what()));
}

bool IrScanner::Peek(std::string_view token) {
  SkipSpace();
  return text_.substr(at_).starts_with(token);
}

bool IrScanner::IsAtEnd() {
  SkipSpace();
  return at_ == text_.size();
}

int IrScanner::NextColumn() {
  SkipSpace();
  return static_cast<int>(at_ - (text_.substr(0, at_).rfind('\n') + 1));
}

SymInt IrScanner::Sum() {
  return ParseSize(*this, [&](const std::string& word) {
    const auto axis = word[0] == 'i' ? NumberFrom<uint16_t>(std::string_view(word).substr(1)) : std::nullopt;
    if (axis) return SymInt::Symbol(kFirstAxisSymbol + *axis);
    const auto id = std::ranges::find(symbol_names_, word) - symbol_names_.begin();
    if (std::cmp_equal(id, symbol_names_.size())) symbol_names_.push_back(word);
    return SymInt::Symbol(static_cast<int>(id));
  });
}

Affine IrScanner::ToIndex(const SymInt& sum, int rank) {
  Affine index{{}, sum};
  for (int axis = 0; axis < rank; ++axis) {
    auto [stride, rest] = index.offset.DivideTerms(SymInt::Symbol(kFirstAxisSymbol + axis));
    if (MentionsAxis(stride)) Fail("an index must be linear in i0, i1, ...");
    index.strides.push_back(std::move(stride));
    index.offset = std::move(rest);
  }
  if (MentionsAxis(index.offset)) Fail("an index must be linear in the axes of its node");
  return index;
}

SymInt IrScanner::Size() {
  SymInt size = Sum();
  if (MentionsAxis(size)) Fail("an extent cannot depend on i0, i1, ...");
  return size;
}

int IrScanner::SymbolName(const char* otherwise) {
  const int symbol = Sum().AsSymbol().value_or(kFirstAxisSymbol);
  if (symbol >= kFirstAxisSymbol) Fail(otherwise);
  return symbol;
}

void IrScanner::AddExtent(Shape& shape) {
  shape.push_back(Size());
  if (shape.size() > kMaxRank) Fail("too many axes");
  SymInt count = 1;
  for (const SymInt& extent : shape) {
    if (extent != 0) CheckLength(count = count * extent);
  }
}

Shape IrScanner::Extents() {
  Shape shape;
  Expect("[");
  List("]", [&] { AddExtent(shape); });
  return shape;
}

DType IrScanner::DTypeName() {
  const std::string name = Word("a dtype");
  const std::optional<DType> dtype = DTypeNamed(name);
  if (!dtype) Fail(absl::StrCat("`", name, "` is not a dtype"));
  return *dtype;
}

Op IrScanner::OpName(const char* what) {
  const std::string word = Word(what);
  const std::optional<Op> op = OpNamed(word);
  if (!op || op == Op::kInput) Fail(absl::StrCat("`", word, "` is not an operation"));
  return *op;
}

Scalar IrScanner::ToScalar(const std::string& text, DType dtype) {
  const std::optional<Scalar> value = ScalarFrom(text, dtype);
  if (!value) Fail(absl::StrCat("`", text, "` is not a value of ", std::string(Name(dtype))));
  return *value;
}

Watch IrScanner::OptionalWatch() {
  if (!Accept("watch(")) return {};
  return {Before(",", SymbolName("a symbol must hold the address of the table")), Before(")", Number("a row"))};
}

std::vector<int64_t> IrScanner::SymbolHints() const { return std::vector(symbol_names_.size(), kDefaultHint); }

}  // namespace suture
