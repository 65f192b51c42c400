#include "passes/graph/simplify.h"

#include "absl/strings/substitute.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

std::string OnVector(const char* dtype, const char* body) {
  return absl::Substitute("graph(%x: $0[n]) { $1 }", dtype, body);
}

TEST(SimplifyTest, DropsAddOfZeroForIntegersButNotFloats) {
  EXPECT_THAT(RunPass(Simplify, R"(
    graph(%i: i64[n], %f: f32[n]) {
      %a = add %i, 0
      %b = add %f, 0.0
      %c = neg %a
      return %b, %c
    })"),
              MatchesIr(R"(
    graph(%i: i64[n], %f: f32[n]) {
      %b = add %f, 0.0
      %c = neg %i
      return %b, %c
    })"));
}

TEST(SimplifyTest, DropsIdentities) {
  const std::pair<const char*, const char*> cases[] = {
      {"f32", "add -0.0, %x"}, {"f64", "sub %x, 0"},  {"f32", "mul 1, %x"},        {"f32", "div %x, 1"},
      {"u8", "abs %x"},        {"u8", "and 255, %x"}, {"bool", "and %x, true"},    {"i8", "or %x, %x"},
      {"i8", "or %x, 0"},      {"i32", "pow %x, 1"},  {"f32", "maximum -inf, %x"}, {"i8", "minimum %x, 127"},
  };
  for (const auto& [dtype, expression] : cases) {
    const std::string body = absl::Substitute("%y = $0  return %y", expression);
    EXPECT_THAT(RunPass(Simplify, OnVector(dtype, body.c_str())), MatchesIr(OnVector(dtype, "return %x"))) << body;
  }
}

TEST(SimplifyTest, KeepsWhatWouldChangeAFloat) {
  for (const char* expression :
       {"mul %x, 0", "sub %x, -0.0", "sub %x, %x", "div %x, 3", "div %x, 1e-45", "pow %x, 5"}) {
    const std::string text = OnVector("f32", absl::Substitute("%y = $0  return %y", expression).c_str());
    EXPECT_THAT(RunPass(Simplify, text), MatchesIr(text));
  }
}

TEST(SimplifyTest, SeesThroughDoubleNegation) {
  EXPECT_THAT(RunPass(Simplify, OnVector("f32", "%a = neg %x  %b = neg %a  return %b")),
              MatchesIr(OnVector("f32", "%a = neg %x  return %x")));
}

TEST(SimplifyTest, MultipliesByAnExactReciprocal) {
  EXPECT_THAT(RunPass(Simplify, OnVector("f32", "%y = div %x, -8  return %y")),
              MatchesIr(OnVector("f32", "%y = mul %x, -0.125  return %y")));
}

TEST(SimplifyTest, ExpandsAnIntegerPower) {
  EXPECT_THAT(RunPass(Simplify, OnVector("i32", "%y = pow %x, 5  return %y")),
              MatchesIr(OnVector("i32", "%x2 = mul %x, %x  %x4 = mul %x2, %x2  %y = mul %x, %x4  return %y")));
}

TEST(SimplifyTest, AResultKeepsItsShape) {
  EXPECT_THAT(RunPass(Simplify, OnVector("i32", "%y = mul %x, 0  return %y")),
              MatchesIr(OnVector("i32", "%zero: i32[] = constant 0  %y: i32[n] = view %zero  return %y")));
}

TEST(SimplifyTest, FoldsConstantsAndSharesEqualNodes) {
  EXPECT_THAT(RunPass(Simplify, R"(
    graph(%x: f32[n]) {
      %two: f32[] = constant 2
      %small = lt %two, 3
      %a = exp %x
      %b = exp %x
      %y = select %small, %b, %x
      return %a, %y
    })"),
              MatchesIr("graph(%x: f32[n]) { %a = exp %x  return %a, %a }"));
}

}  // namespace
}  // namespace suture
