#include "ir/arrays/array.h"

#include <string>

#include "gtest/gtest.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

Array Vector(ArrayBuilder& arrays, int id, const std::string& name) {
  return arrays.Outside(id, name, DType::kI32, {4}, {1});
}

Array Slice(const Array& array, int start, int length) { return array.View({length}, {{{1}, start}}); }

std::string Finished(ArrayBuilder& arrays) { return ToString(arrays.Finish({})); }

TEST(ArrayBuilderTest, OnlyArraysThatAreUsedBecomeInputs) {
  ArrayBuilder arrays(false);
  Vector(arrays, 0, "unused");
  const Array x = Vector(arrays, 1, "x");
  arrays.Read(x);
  EXPECT_THAT(arrays.inputs(), testing::ElementsAre(x.storage));
}

TEST(ArrayBuilderTest, WholeUpdatesAreStoredOnceAtTheEnd) {
  ArrayBuilder arrays(false);
  const Array x = Vector(arrays, 0, "x");
  arrays.Write(x, arrays.Read(x) + 1);
  arrays.Write(x, arrays.Read(x) * 2);
  EXPECT_FALSE(arrays.has_stored_outside());
  EXPECT_THAT(Finished(arrays), MatchesIr(R"(
    graph(%x: i32[4]) {
      %a = add %x, 1
      %b = mul %a, 2
      store %x, %b at(i0)
      return
    })"));
}

TEST(ArrayBuilderTest, APartialWriteGoesToMemoryAndIsSeenThroughOtherViews) {
  ArrayBuilder arrays(false);
  const Array x = Vector(arrays, 0, "x");
  arrays.Write(Slice(x, 1, 3), arrays.Read(Slice(x, 0, 3)));
  EXPECT_TRUE(arrays.has_stored_outside());
  arrays.Output(*arrays.New(arrays.Read(Slice(x, 2, 2)), {1}).storage);
  EXPECT_THAT(Finished(arrays), MatchesIr(R"(
    graph(%x: i32[4]) {
      %head: i32[3] = view %x at(i0)
      store %x, %head at(i0 + 1)
      %tail: i32[2] = load %x at(i0 + 2)
      return %tail
    })"));
}

TEST(ArrayBuilderTest, InputsThatMayAliasAreLoadedAndStoredInProgramOrder) {
  ArrayBuilder arrays(true);
  const Array x = Vector(arrays, 0, "x");
  const Array y = Vector(arrays, 1, "y");
  arrays.Write(x, -arrays.Read(y));
  arrays.Write(x, arrays.Read(y));
  EXPECT_THAT(Finished(arrays), MatchesIr(R"(
    graph(%y: i32[4], %x: i32[4]) may_alias {
      %before: i32[4] = load %y at(i0)
      %negated = neg %before
      store %x, %negated at(i0)
      %after: i32[4] = load %y at(i0)
      store %x, %after at(i0)
      return
    })"));
}

TEST(ArrayBuilderTest, ANewArrayGetsMemoryWhenItIsRestridedOrLeavesInAnotherOrder) {
  ArrayBuilder arrays(false);
  const Value x = arrays.Read(arrays.Outside(0, "x", DType::kI32, {2, 3}, {3, 1}));
  const Array by_columns = arrays.New(-x, {1, 2});
  const Array flat = arrays.New(arrays.Read(by_columns.Restride({6}, {1})), {1});
  EXPECT_EQ(arrays.Output(*by_columns.storage), 0);
  EXPECT_EQ(arrays.Output(*flat.storage), 1);
  EXPECT_EQ(arrays.Output(*by_columns.storage), 0);
  EXPECT_THAT(Finished(arrays), MatchesIr(R"(
    graph(%x: i32[2, 3]) {
      %negated = neg %x
      %memory: i32[2, 3] = alloc at(i0 + 2*i1)
      store %memory, %negated at(i0 + 2*i1)
      %flat: i32[6] = load %memory at(i0)
      return %memory, %flat
    })"));
}

}  // namespace
}  // namespace suture
