#include "ir/schedule/kernel_parser.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace suture {
namespace {

constexpr int kMostMemories = 1 << 16;

class KernelParser {
 public:
  explicit KernelParser(IrScanner& scanner) : in_(scanner) {}

  LoopNest Parse() && {
    if (!in_.Accept("once")) {
      in_.Expect("for");
      Loops(/*is_outer=*/true);
    }
    nest_.outer_rank = nest_.rank();
    for (const auto& [axis, span] : spans_) nest_.SetSpan(axis, span);
    while (in_.Peek("for") || IsAtInstruction()) Block();
    for (auto& [id, address] : addresses_) nest_.instructions[id].index = in_.ToIndex(address, nest_.rank());
    nest_.row_count = std::max(memory_count_ - nest_.operand_count, 0);
    return std::move(nest_);
  }

 private:
  bool IsAtInstruction() { return in_.Peek("%") || in_.Peek("store"); }

  void Block() {
    const int column = in_.NextColumn();
    const bool loops = in_.Accept("for");
    if (loops) {
      // Each looping block repeats the inner axes.
      const Shape earlier = nest_.extents;
      nest_.extents.resize(nest_.outer_rank);
      Loops(/*is_outer=*/false);
      if (std::ssize(earlier) > nest_.outer_rank && earlier != nest_.extents)
        in_.Fail("the inner loops of a kernel differ");
    }
    const int begin = static_cast<int>(nest_.instructions.size());
    while (IsAtInstruction() && (!loops || in_.NextColumn() > column)) ReadInstruction();
    nest_.blocks.push_back({loops, begin, static_cast<int>(nest_.instructions.size())});
  }

  void Loops(bool is_outer) {
    do {
      const int axis = nest_.rank();
      in_.Expect(absl::StrCat("i", axis));
      in_.Expect("<");
      in_.AddExtent(nest_.extents);
      if (in_.Accept("of")) nest_.chunks = {axis, in_.Size()};
      if (is_outer && in_.Accept("in blocks of")) spans_.emplace_back(axis, in_.Number<int64_t>("a span"));
      nest_.is_epilogue |= in_.Accept("by the product's blocks");
      if (in_.Accept(is_outer ? "in tiles of" : "in vectors")) {
        nest_.vector_axis = axis;
        if (is_outer) nest_.tile = in_.Number<int64_t>("a tile");
      }
    } while (in_.Accept(","));
  }

  int Reference() {
    in_.Expect("%");
    const std::string name = in_.Word("a name");
    const auto found = ids_.find(name);
    if (found == ids_.end()) in_.Fail(absl::StrCat("%", name, " is not defined"));
    return found->second;
  }

  // The rank is known only after the inner loops, so the address is put aside until then.
  void Address() { addresses_.emplace_back(nest_.instructions.size(), in_.Sum()); }

  int Memory() {
    const bool is_row = in_.Accept("row");
    if (!is_row) in_.Expect("p");
    const int memory = in_.Number("an operand or a row");
    if (memory < 0 || memory >= kMostMemories) in_.Fail("a kernel has too many operands");
    int& count = is_row ? memory_count_ : nest_.operand_count;
    count = std::max(count, memory + 1);
    in_.Expect("[");
    Address();
    in_.Expect("]");
    return memory;
  }

  void ReadInstruction() {
    Instruction x{.op = Op::kStore};
    std::string name;
    if (!in_.Accept("store")) {
      in_.Expect("%");
      name = in_.Word("a name");
      in_.Expect(":");
      x.dtype = in_.DTypeName();
      in_.Expect("=");
      x.op = in_.OpName();
    }
    if (x.op == Op::kConstant) {
      x.constant = in_.Literal(x.dtype);
    } else if (x.op == Op::kIndex) {
      Address();
    } else {
      const bool is_access = x.op == Op::kLoad || x.op == Op::kStore || x.op == Op::kGather;
      if (is_access) x.memory = Memory();
      if (!is_access) x.args.push_back(Reference());
      while (in_.Accept(",")) x.args.push_back(Reference());
    }
    if (x.op == Op::kStore && !x.args.empty()) x.dtype = nest_.instructions[x.args[0]].dtype;
    x.watch = in_.OptionalWatch();
    x.is_strict = in_.Accept("strict");
    x.has_spare = in_.Accept("with spare");
    if (!name.empty() && !ids_.emplace(name, nest_.instructions.size()).second)
      in_.Fail(absl::StrCat("%", name, " is defined twice"));
    nest_.instructions.push_back(std::move(x));
  }

  IrScanner& in_;
  LoopNest nest_;
  int memory_count_ = 0;
  absl::flat_hash_map<std::string, int> ids_;
  std::vector<std::pair<int, int64_t>> spans_;
  std::vector<std::pair<size_t, SymInt>> addresses_;
};

}  // namespace

LoopNest ParseKernel(IrScanner& scanner) { return KernelParser(scanner).Parse(); }

}  // namespace suture
