#include "backend/target.h"

#include <string>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace suture {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(TargetTest, DescribesTheHost) {
  const absl::StatusOr<Target> host = TargetFor("");
  ASSERT_TRUE(host.ok()) << host.status();
  EXPECT_FALSE(host->triple.empty());
  const absl::StatusOr<Target> named = TargetFor(host->cpu);
  ASSERT_TRUE(named.ok()) << named.status();
  EXPECT_EQ(named->cpu, host->cpu);
}

TEST(TargetTest, ReadsTheDefaultOnce) { EXPECT_EQ(&DefaultTarget(), &DefaultTarget()); }

TEST(TargetTest, RejectsUnknownNamesQuietly) {
  for (const char* name : {"abacus", "help", "+avx2"}) {
    testing::internal::CaptureStderr();
    const absl::Status status = TargetFor(name).status();
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()), HasSubstr(name));
  }
}

#if defined(__x86_64__)
TEST(TargetTest, NamedCpuDoesNotInheritTheHostsFeatures) {
  const absl::StatusOr<Target> target = TargetFor("x86-64");
  ASSERT_TRUE(target.ok()) << target.status();
  EXPECT_EQ(target->isa, VectorIsa::kSse);
  EXPECT_FALSE(target->has_fma());
  EXPECT_THAT(target->features, HasSubstr("+sse2"));
  EXPECT_THAT(target->features, Not(HasSubstr("+avx")));
}

TEST(TargetTest, LevelsMapToVectorWidths) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP();
  EXPECT_EQ(TargetFor("x86-64-v2")->vector_bytes(), 16);
  EXPECT_EQ(TargetFor("x86-64-v3")->vector_bytes(), 32);
  if (__builtin_cpu_supports("avx512vl")) {
    EXPECT_EQ(TargetFor("x86-64-v4")->vector_bytes(), 64);
  }
}

TEST(TargetTest, Rejects32BitCpus) { EXPECT_EQ(TargetFor("i686").status().code(), absl::StatusCode::kInvalidArgument); }

TEST(TargetTest, NamesTheFeaturesThatTheHostLacks) {
  if (__builtin_cpu_supports("xop")) GTEST_SKIP();
  const absl::Status status = TargetFor("bdver2").status();
  EXPECT_EQ(status.code(), absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(std::string(status.message()), HasSubstr("xop"));
}
#endif

}  // namespace
}  // namespace suture
