#include "ir/schedule/parser.h"

#include <stdexcept>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/ir_scanner.h"
#include "ir/schedule/kernel_parser.h"
#include "ir/schedule/verifier.h"

namespace suture {
namespace {

constexpr int kDeepestStage = 2;  // Batch tiles may hold a product with its epilogue.

class ScheduleParser : public IrScanner {
 public:
  using IrScanner::IrScanner;

  Schedule Parse() {
    while (Accept("kernel")) {
      const int name = Number("the number of a kernel");
      Expect(":");
      if (!kernels_.emplace(name, schedule_.AddKernel(ParseKernel(*this))).second)
        Fail(absl::StrCat("kernel", name, " is defined twice"));
    }
    Expect("schedule");
    schedule_.inputs_may_alias = Accept("may_alias");
    Expect(":");
    for (; Peek("in"); ++schedule_.input_count) DeclareBuffer(/*is_output=*/false);
    for (; Peek("out"); ++schedule_.output_count) DeclareBuffer(/*is_output=*/true);
    while (Peek("tmp")) DeclareBuffer(/*is_output=*/false);
    while (Peek("slot")) DeclareSlot();
    while (!IsAtEnd()) schedule_.stages.push_back(ReadStage(0));
    if (const absl::Status status = Verify(schedule_); !status.ok()) Fail(std::string(status.message()));
    return std::move(schedule_);
  }

 private:
  void DeclareBuffer(bool is_output) {
    const std::string name = Word("a buffer");
    if (!buffers_.emplace(name, schedule_.buffers.size()).second) Fail(absl::StrCat(name, " is defined twice"));
    Expect(":");
    Buffer buffer{.dtype = DTypeName()};
    const Shape shape = Extents();
    buffer.element_count = ElementCount(shape);
    if (is_output) {
      buffer.shape = shape;
      buffer.strides =
          Accept("at(") ? Before(")", Index(static_cast<int>(shape.size()))).strides : RowMajorStrides(shape);
    }
    if (Accept("in slot")) buffer.slot = Number("a slot");
    buffer.outlives_block = Accept("outlives_block");
    buffer.is_rolling_window = Accept("rolling_window");
    buffer.is_late = Accept("late");
    buffer.is_swapped = Accept("swapped");
    schedule_.buffers.push_back(std::move(buffer));
  }

  void DeclareSlot() {
    Expect(absl::StrCat("slot", schedule_.slot_bytes.size(), ":"));
    schedule_.slot_bytes.push_back(Before("bytes", Size()));
    std::vector<int>& beneath = schedule_.slots_beneath.emplace_back();
    for (bool more = Accept("above"); more; more = Accept(",")) beneath.push_back(Number("a slot"));
  }

  // The initializers of a braced list are evaluated in order, so each kind reads its fields as they are printed.
  Stage ReadStage(int depth) {
    if (depth > kDeepestStage) Fail("stages are nested too deeply");
    if (Accept("kernel")) return ReadKernelCall();
    if (Accept("matmul")) return ReadProduct();
    if (Accept("attention")) return ReadAttention(/*is_causal=*/false);
    if (Accept("causal_attention")) return ReadAttention(/*is_causal=*/true);
    if (Accept("call"))
      return step::LibraryCall{Before("(", Number("a callee")), HostArrays(), OptionalExit(), OptionalSubroutine()};
    if (Accept("check(")) return step::Check{Before(")", Operand(0)), OptionalExit()};
    if (Accept("poll")) return step::Poll{OptionalExit()};
    if (Accept("swap(")) return step::Swap{Before(",", BufferName()), Before(")", BufferName())};
    if (Accept("alloc(")) return step::Alloc{Before(")", BufferName())};
    if (Accept("reserve(")) return step::Reserve{Before(",", BufferName()), Before(")", Operand(0))};
    if (Accept("label @")) return step::Label{Number("a label")};
    if (Accept("loop @"))
      return step::Label{Before("turns(", Number("a label")), Before(")", Number<int64_t>("a count"))};
    if (Accept("jump @")) return step::Jump{Number("a label")};
    if (Accept("unless(")) {
      const Access condition = Before(") jump @", Operand(0));
      return step::Jump{Number("a label"), condition};
    }
    if (Accept("bind(")) {
      const Access value = Before(") as", Operand(0));
      return step::Bind{SymbolName("only a symbol can be bound"), value};
    }
    if (Accept("with_epilogue {")) return stage::ProductWithEpilogue{InnerProduct(), Before("}", InnerKernel())};
    if (Accept("wavefront lag(")) {
      const SymInt lag = Before(") {", Size());
      return stage::Wavefront{InnerKernel(), Before("}", InnerKernel()), lag};
    }
    if (Accept("batch_tiles items(")) return ReadBatchTiles(depth);
    Fail(absl::StrCat("`", Word("a stage"), "` is not a stage"));
  }

  step::KernelCall InnerKernel() { return Expect("kernel"), ReadKernelCall(); }
  step::Product InnerProduct() { return Expect("matmul"), ReadProduct(); }

  step::KernelCall ReadKernelCall() {
    const int name = Before("(", Number("the number of a kernel"));
    if (!kernels_.contains(name)) Fail(absl::StrCat("kernel", name, " is not defined"));
    step::KernelCall call{kernels_[name]};
    List(")", [&] { call.operands.push_back(Operand(0)); });
    return call;
  }

  // Reads the extents of a product and the operands after them. It returns the batch and the last `count` extents.
  std::pair<Shape, Shape> Matrices(size_t count, size_t operand_count, std::vector<Access>& operands) {
    const Shape all = Before("(", Extents());
    if (all.size() < count) Fail("a product has too few extents");
    List(")", [&] { operands.push_back(Operand(static_cast<int>(all.size() - count) + 2)); });
    if (operands.size() != operand_count) Fail("wrong number of operands");
    return {{all.begin(), all.end() - count}, {all.end() - count, all.end()}};
  }

  step::Product ReadProduct() {
    std::vector<Access> x;
    const auto [batch, n] = Matrices(3, 3, x);
    step::Product product{batch, n[0], n[1], n[2], x[0], x[1], x[2]};
    if (Accept("in blocks of")) product.block = {Before("x", Number<int64_t>("a side")), Number<int64_t>("a side")};
    return product;
  }

  step::Attention ReadAttention(bool is_causal) {
    std::vector<Access> x;
    const auto [batch, n] = Matrices(4, 5, x);
    return {batch, n[0], n[1], n[2], n[3], x[0], x[1], x[2], x[3], x[4], is_causal};
  }

  stage::BatchTiles ReadBatchTiles(int depth) {
    stage::BatchTiles tiles{Before(") windows(", Size())};
    List(")",
         [&] { tiles.windows.push_back({Before(":", BufferName()), Before("bytes", Number<int64_t>("a size"))}); });
    Expect("{");
    while (!Accept("}")) tiles.stages.push_back(ReadStage(depth + 1));
    return tiles;
  }

  int BufferName() {
    const std::string name = Word("a buffer");
    if (!buffers_.contains(name)) Fail(absl::StrCat(name, " is not defined"));
    return buffers_[name];
  }

  Access Operand(int rank) { return {BufferName(), Accept("[") ? Before("]", Index(rank)) : Affine{Strides(rank), 0}}; }

  // Reads up to and including the closing parenthesis.
  std::vector<HostArray> HostArrays() {
    std::vector<HostArray> arrays;
    List(")", [&] {
      const Shape shape = Peek("[") ? Before("of", Extents()) : Shape();
      arrays.push_back({Operand(static_cast<int>(shape.size())), shape});
    });
    return arrays;
  }

  std::optional<step::LibraryCall::SubroutineCounts> OptionalSubroutine() {
    if (!Accept("subroutine(")) return std::nullopt;
    return step::LibraryCall::SubroutineCounts{Before(",", Number("a count")), Before(")", Number("a count"))};
  }

  HostExit OptionalExit() {
    if (!Accept("exit(")) return {};
    const int number = Number("an exit");
    if (!Peek(")")) Expect(",");
    return {number, HostArrays()};
  }

  Schedule schedule_;
  absl::flat_hash_map<int, int> kernels_;
  absl::flat_hash_map<std::string, int> buffers_;
};

}  // namespace

bool LooksLikeSchedule(std::string_view text) {
  IrScanner scanner(text);
  return scanner.Peek("kernel") || scanner.Peek("schedule");
}

absl::StatusOr<ParsedSchedule> ParseSchedule(std::string_view text, SymbolNames names) {
  ScheduleParser parser(text, names);
  try {
    return ParsedSchedule{parser.Parse(), parser.symbol_names(), parser.SymbolHints()};
  } catch (const std::runtime_error& error) {  // This also catches a size that overflows.
    return parser.ErrorHere(error);
  }
}

}  // namespace suture
