#include "ir/graph/parser.h"

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/graph/builder.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kEveryForm[] = R"(graph(%x: f32[n, 4], %k: u64[4] at(-2*i0), %c: bool[]) may_alias {
  %0: f32[n] = max %x axes(1)
  %1: f32[n, 4] = view %0 at(-i0 + n - 1)
  %2: f32[n, 4] = sub %x, %1
  %3: f32[n, 4] = select %c, %2, -inf
  %4: u64[4] = and %k, 18446744073709551615
  %5: i64[((n + 1) // 2), 2] = index at((n + 1)*i0 - i1 + 3)
  %6: f64[] = constant -0.0
  %7: f32[4, n] = alloc at(i0 + 4*i1)
  check %c
  store %7, %3 at(4*i0 + i1)
  %8: f32[4, n] = load %7 at(i0 + 4*i1)
  %9: f32[n, n] = matmul %x, %8
  %10: i8[n, n] = cast %9
  return %4, %5, %6, %7, %10
}
)";

std::string ErrorOf(const std::string& text) { return std::string(ParseGraph(text).status().message()); }

std::string Repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(ParserTest, PrintsWhatItRead) { EXPECT_EQ(ToString(Parsed(kEveryForm)), kEveryForm); }

TEST(ParserTest, ReadsACallWithASubroutine) {
  constexpr char kText[] = R"(graph(%x: f64[n]) {
  %0: f64[] = alloc
  call %x, %x, %0 to(np.median, 2, 1) subroutine(1) exit(0)
  return %0
}
)";
  EXPECT_EQ(ToString(Parsed(kText)), kText);
}

TEST(ParserTest, InfersTypesAndSkipsComments) {
  EXPECT_EQ(ToString(Parsed("# A comment.\ngraph(%x:i8[2*(n+1)]){%positive=lt 0,%x # Another.\nreturn %positive}")),
            "graph(%x: i8[2*n + 2]) {\n  %0: bool[2*n + 2] = lt 0, %x\n  return %0\n}\n");
}

TEST(ParserTest, ConstantsKeepEveryBit) {
  std::mt19937_64 random(1);
  for (const DType dtype : kAllDTypes) {
    for (int round = 0; round < 100; ++round) {
      const ElementBytes bits = {random(), random()};
      Scalar value = Scalar::Load(dtype, &bits);
      if (round < 2) value = round == 0 ? Scalar::Lowest(dtype) : Scalar::Highest(dtype);
      if (value.ToString(dtype).find("nan") != std::string::npos) continue;
      Builder builder;
      builder.graph().outputs.push_back(builder.Constant(dtype, value).id());
      EXPECT_EQ(Parsed(ToString(builder.graph()))[0].constant, value) << ToString(builder.graph());
    }
  }
}

TEST(ParserTest, ReadsBackInputsOfAnyName) {
  Builder builder;
  for (const char* name : {"self.w[0]", "self.w.0", "0", "", "é"}) builder.Input(name, DType::kBool, {}, {});
  EXPECT_THAT(Parsed(ToString(builder.graph())).input_names,
              testing::ElementsAre("self_w_0", "self_w_0_1", "in0", "in", "in_4"));
}

TEST(ParserTest, NamesTheLineAndCauseOfABadStatement) {
  const std::pair<const char*, const char*> cases[] = {
      {"%y = frobnicate %x", "`frobnicate` is not an operation"},
      {"%y = neg %z", "%z is not defined"},
      {"%x = neg %x", "%x is defined twice"},
      {"%y = add %x", "expected `,`"},
      {"%y = add 1, 2", "no other operand tells the dtype of `1`"},
      {"%y = add %x, 128", "`128` is not a value of i8"},
      {"%y = add %x, 1.5", "`1.5` is not a value of i8"},
      {"%y = cast %x", "`cast` needs a type"},
      {"neg %x", "`neg` needs a name"},
      {"%y = store %x, %x at(i0)", "`store` has no result"},
      {"%y: i8[5] = neg %x", "%y is i8[4]"},
      {"%y: f24[4] = cast %x", "`f24` is not a dtype"},
      {"%y = sum %x", "expected `axes(`"},
      {"%y: i8[2] = view %x at(i0*i0)", "an index must be linear in i0, i1, ..."},
      {"%y: i8[2] = view %x at(i1)", "an index must be linear in the axes of its node"},
      {"%y: i8[i0] = alloc", "an extent cannot depend on i0, i1, ..."},
      {"%y: i8[99999999999999999999] = alloc", "`99999999999999999999` is not a 64-bit integer"},
      {"%y: i8[0, 4294967296, 4294967296] = alloc at(0)", "a size does not fit in 64 bits"},
      {"%y: i8[n // 0] = alloc", "a size is divided by zero"},
  };
  for (const auto& [statement, error] : cases) {
    EXPECT_EQ(ErrorOf(absl::StrCat("graph(%x: i8[4]) {\n", statement, "\nreturn }")), absl::StrCat("line 2: ", error));
  }
}

TEST(ParserTest, RejectsTextAroundTheGraph) {
  EXPECT_EQ(ErrorOf(""), "line 1: expected `graph`");
  EXPECT_EQ(ErrorOf("graph() {"), "line 1: expected an operation or `return`");
  EXPECT_EQ(ErrorOf("graph() { return } }"), "line 1: text follows the end of the graph");
}

TEST(ParserTest, RejectsSizesThatWouldExhaustStackOrMemory) {
  const auto error = [](const std::string& size) { return ErrorOf("graph(%x: i8[" + size + "]) { return }"); };
  EXPECT_THAT(error(Repeated("(", 100'000)), HasSubstr("nested too deeply"));
  EXPECT_THAT(error(Repeated("(a + b + c + d) * ", 50) + "a"), HasSubstr("too long"));
  EXPECT_THAT(error("a" + Repeated(" * (a + b + c) // 7", 30)), HasSubstr("too long"));
  EXPECT_THAT(error(Repeated("a + b + c + d + e + f, ", 60) + "a"), HasSubstr("too long"));
  EXPECT_THAT(error(Repeated("1, ", 100) + "1"), HasSubstr("too many axes"));
}

TEST(ParserTest, DamagedTextIsRejectedOrPrintsAndParsesAgain) {
  const std::string whole = kEveryForm;
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text = whole;
    const std::string patch = round % 8 == 0 ? std::string(1, static_cast<char>(random()))
                                             : whole.substr(random() % whole.size(), random() % 4);
    const size_t at = random() % text.size();
    text.replace(at, round % 16 == 1 ? std::string::npos : random() % 4, patch);
    const absl::StatusOr<Graph> graph = ParseGraph(text);
    if (graph.ok()) {
      ASSERT_EQ(ErrorOf(ToString(*graph)), "") << text;
    } else {
      ASSERT_THAT(std::string(graph.status().message()), StartsWith("line ")) << text;
    }
  }
}

}  // namespace
}  // namespace suture
