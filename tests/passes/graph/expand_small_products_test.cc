#include "passes/graph/expand_small_products.h"

#include "absl/strings/substitute.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Product(const char* left, const char* right) {
  return absl::Substitute("graph(%a: $0, %b: $1) { %c = matmul %a, %b  return %c }", left, right);
}

TEST(ExpandSmallProductsTest, AnIntegerProductBecomesASum) {
  EXPECT_THAT(RunPass(ExpandSmallProducts, Product("i32[b, m, k]", "i32[b, k, n]")), MatchesIr(R"(
    graph(%a: i32[b, m, k], %b: i32[b, k, n]) {
      %left: i32[b, m, n, k] = view %a at(i0, i1, i3)
      %right: i32[b, m, n, k] = view %b at(i0, i3, i2)
      %products = mul %left, %right
      %c = sum %products axes(3)
      return %c
    })"));
}

TEST(ExpandSmallProductsTest, ABooleanProductIsLogical) {
  EXPECT_THAT(RunPass(ExpandSmallProducts, Product("bool[m, k]", "bool[k, n]")),
              AllOf(HasSubstr("= and "), HasSubstr("= max ")));
}

TEST(ExpandSmallProductsTest, OnlyRealMatricesOfFloatsStayProducts) {
  const std::string large = Product("f32[m, 64]", "f32[64, 64]");
  EXPECT_THAT(RunPass(ExpandSmallProducts, large), MatchesIr(large));
  EXPECT_THAT(RunPass(ExpandSmallProducts, Product("f32[m, k]", "f32[k, 1]")), Not(HasSubstr("matmul")));
  EXPECT_THAT(RunPass(ExpandSmallProducts, Product("f32[3, 3]", "f32[3, 3]")), Not(HasSubstr("matmul")));
  EXPECT_THAT(RunPass(ExpandSmallProducts, Product("f32[m, 0]", "f32[0, n]")), Not(HasSubstr("matmul")));
}

}  // namespace
}  // namespace suture
