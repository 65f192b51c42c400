#include "passes/graph/forward_concatenations.h"

#include <string>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tests/passes/run_pass.h"

namespace suture {
namespace {

std::string RolledPlusOne(int length) {
  return absl::Substitute(R"(
    graph(%x: f32[$0]) {
      %a: f32[$0] = alloc
      %last: f32[1] = view %x at($1)
      store %a, %last at(0)
      %rest: f32[$1] = view %x at(i0)
      store %a, %rest at(i0 + 1)
      %rolled: f32[$0] = load %a at(i0)
      %y = add %rolled, 1
      return %y
    })",
                          length, length - 1);
}

TEST(ForwardConcatenationsTest, EachPartReadsTheSourceOfItsBox) {
  EXPECT_THAT(RunPass(ForwardConcatenations, RolledPlusOne(100000)), MatchesIr(R"(
    graph(%x: f32[100000]) {
      %last: f32[1] = view %x at(99999)
      %rest: f32[99999] = view %x at(i0)
      %one: f32[] = constant 1
      %y: f32[100000] = alloc
      %a = add %last, %one
      store %y, %a at(0)
      %b = add %rest, %one
      store %y, %b at(i0 + 1)
      return %y
    })"));
}

TEST(ForwardConcatenationsTest, SmallWorkIsLeftWhole) {
  EXPECT_THAT(RunPass(ForwardConcatenations, RolledPlusOne(100)), MatchesIr(RolledPlusOne(100)));
}

}  // namespace
}  // namespace suture
