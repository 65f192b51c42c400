#include <sys/wait.h>

#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "passes/pipeline.h"
#include "tests/ir/text.h"

namespace suture {
namespace {

using ::testing::FieldsAre;
using ::testing::HasSubstr;

constexpr char kInput[] = "graph(%x: i32[n]) { %a = neg %x  %b = neg %a  %c = abs %b  return %c }";

struct Outcome {
  int exit_code;
  std::string output;  // Both streams.
};

Outcome SutureOpt(const std::string& arguments, const std::string& input = kInput) {
  FILE* pipe = popen(absl::StrCat("echo '", input, "' | '", SUTURE_OPT, "' ", arguments, " 2>&1").c_str(), "r");
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

TEST(SutureOptTest, PrintsTheGraphFromStandardInputOrAFile) {
  EXPECT_THAT(SutureOpt(""), FieldsAre(0, MatchesIr(kInput)));
  EXPECT_THAT(SutureOpt("/dev/stdin"), FieldsAre(0, MatchesIr(kInput)));
}

TEST(SutureOptTest, RunsNamedPassesInTheOrderGiven) {
  const auto is_minimal = FieldsAre(0, MatchesIr("graph(%x: i32[n]) { %c = abs %x  return %c }"));
  EXPECT_THAT(SutureOpt("--simplify --remove-dead"), is_minimal);
  EXPECT_THAT(SutureOpt("--passes=simplify,remove-dead"), is_minimal);
  EXPECT_THAT(SutureOpt("--remove-dead --simplify"), FieldsAre(0, HasSubstr("neg")));
}

TEST(SutureOptTest, RunsTheWholePipeline) {
  EXPECT_THAT(SutureOpt("--all --print-each"), FieldsAre(0, AllOf(HasSubstr("after expand-small-products: no change"),
                                                                  HasSubstr("kernel0(in0, out0)"))));
}

TEST(SutureOptTest, GoesOnFromItsOwnDumpOfASchedule) {
  const std::string graph = "graph(%x: f32[9]) { %a: f32[8] = view %x at(i0)  store %x, %a at(i0 + 1)  return }";
  const Outcome fused = SutureOpt("--fuse", graph);
  EXPECT_THAT(SutureOpt("--plan-buffers", fused.output),
              FieldsAre(0, SutureOpt("--fuse --plan-buffers", graph).output));
  EXPECT_THAT(SutureOpt("--fuse", fused.output), FieldsAre(1, HasSubstr("it must run on a graph")));
}

TEST(SutureOptTest, AnUnknownPassListsTheKnownOnes) {
  const Outcome outcome = SutureOpt("--vectorize");
  EXPECT_THAT(outcome, FieldsAre(2, HasSubstr("there is no pass `vectorize`")));
  for (const Pass& pass : Pipeline()) EXPECT_THAT(outcome.output, HasSubstr(std::string(pass.name)));
}

TEST(SutureOptTest, ExplainsPassesOutOfOrder) {
  EXPECT_THAT(SutureOpt("--plan-buffers"), FieldsAre(1, HasSubstr("it must run after `fuse`")));
  EXPECT_THAT(SutureOpt("--fuse --simplify"), FieldsAre(1, HasSubstr("it must run before `fuse`")));
  EXPECT_THAT(SutureOpt("--fuse", "graph(%x: i8[n, n]) { %y = matmul %x, %x  return %y }"),
              FieldsAre(1, HasSubstr("needs the `expand-small-products` pass")));
}

TEST(SutureOptTest, ReportsBadInput) {
  EXPECT_THAT(SutureOpt("", "graph() { return %y }"), FieldsAre(1, "suture-opt: <stdin>: line 1: %y is not defined\n"));
  EXPECT_THAT(SutureOpt("no-such-file.ir"), FieldsAre(2, HasSubstr("cannot open no-such-file.ir")));
}

}  // namespace
}  // namespace suture
