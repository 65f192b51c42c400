#include "ir/schedule/printer.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace suture {
namespace {

class SchedulePrinter {
 public:
  SchedulePrinter(const Schedule& schedule, SymbolNames names)
      : schedule_(schedule), names_(names), buffer_names_(schedule.buffers.size()) {
    std::vector<bool> is_used(schedule.buffers.size());
    for (const Stage& stage : schedule.stages) {
      for (int buffer : BuffersOf(stage)) is_used[buffer] = true;
    }
    for (int i = 0, temporaries = 0; i < std::ssize(is_used); ++i) {
      if (i < schedule.input_count) {
        buffer_names_[i] = absl::StrCat("in", i);
      } else if (!schedule.IsTemporary(i)) {
        buffer_names_[i] = absl::StrCat("out", i - schedule.input_count);
      } else if (is_used[i]) {
        buffer_names_[i] = absl::StrCat("tmp", temporaries++);
      }
    }
  }

  std::string Text() && {
    for (size_t i = 0; i < schedule_.kernels.size(); ++i)
      absl::StrAppend(&text_, "kernel", i, ":\n", schedule_.kernels[i].ToString(names_));
    text_ += schedule_.inputs_may_alias ? "schedule may_alias:\n" : "schedule:\n";
    for (int i = 0; i < std::ssize(buffer_names_); ++i) {
      if (!buffer_names_[i].empty()) PrintBuffer(i);
    }
    for (size_t i = 0; i < schedule_.slot_bytes.size(); ++i) {
      const std::vector<int>& beneath = schedule_.slots_beneath[i];
      Line("slot", i, ": ", Of(schedule_.slot_bytes[i]), " bytes", beneath.empty() ? "" : " above ",
           absl::StrJoin(beneath, ", "));
    }
    for (const Stage& stage : schedule_.stages) Print(stage);
    return std::move(text_);
  }

 private:
  void PrintBuffer(int index) {
    const Buffer& buffer = schedule_.buffers[index];
    const bool is_output = index >= schedule_.input_count && !schedule_.IsTemporary(index);
    const bool has_strides = is_output && buffer.strides != RowMajorStrides(buffer.shape);
    Line(buffer_names_[index], ": ", std::string(Name(buffer.dtype)),
         ToString(is_output ? buffer.shape : Shape{buffer.element_count}, names_),
         has_strides ? " at(" + Affine{buffer.strides, 0}.ToString(names_) + ")" : "",
         buffer.slot >= 0 ? absl::StrCat(" in slot", buffer.slot) : "", buffer.outlives_block ? " outlives_block" : "",
         buffer.is_rolling_window ? " rolling_window" : "", buffer.is_late ? " late" : "",
         buffer.is_swapped ? " swapped" : "");
  }

  void Print(const Stage& stage) {
    std::visit([this](const auto& each) { Print(each); }, stage);
  }
  void Print(const step::KernelCall& call) { Line("kernel", call.kernel, "(", List(call.operands), ")"); }
  void Print(const step::Product& x) {
    Line("matmul", ToString(ExtentsOf(x), names_), "(", List<Access>({x.left, x.right, x.result}), ")",
         x.block ? absl::StrCat(" in blocks of ", x.block->rows, " x ", x.block->columns) : "");
  }
  void Print(const step::Attention& x) {
    Line(x.is_causal ? "causal_attention" : "attention", ToString(ExtentsOf(x), names_), "(",
         List<Access>({x.queries, x.keys, x.values, x.bias, x.result}), ")");
  }
  void Print(const step::LibraryCall& call) {
    Line("call", call.callee, "(", List(call.operands), ")", Of(call.exit),
         call.subroutine ? absl::StrCat(" subroutine(", call.subroutine->arguments, ", ", call.subroutine->results, ")")
                         : "");
  }
  void Print(const step::Check& check) { Line("check(", Of(check.condition), ")", Of(check.exit)); }
  void Print(const step::Poll& poll) { Line("poll", Of(poll.exit)); }
  void Print(const step::Bind& bind) { Line("bind(", Of(bind.value), ") as ", Of(SymInt::Symbol(bind.symbol))); }
  void Print(const step::Swap& swap) {
    Line("swap(", buffer_names_[swap.first], ", ", buffer_names_[swap.second], ")");
  }
  void Print(const step::Alloc& alloc) { Line("alloc(", buffer_names_[alloc.buffer], ")"); }
  void Print(const step::Reserve& x) { Line("reserve(", buffer_names_[x.buffer], ", ", Of(x.count), ")"); }
  void Print(const step::Label& x) {
    Line(x.turns ? "loop @" : "label @", x.number, x.turns ? absl::StrCat(" turns(", *x.turns, ")") : "");
  }
  void Print(const step::Jump& x) { Line(x.unless ? "unless(" + Of(*x.unless) + ") " : "", "jump @", x.label); }
  void Print(const stage::ProductWithEpilogue& both) { Nest("with_epilogue", {both.product, both.epilogue}); }
  void Print(const stage::Wavefront& x) { Nest("wavefront lag(" + Of(x.lag) + ")", {x.first, x.second}); }
  void Print(const stage::BatchTiles& tiles) {
    Nest(absl::StrCat("batch_tiles items(", Of(tiles.items), ") windows(", List(tiles.windows), ")"), tiles.stages);
  }

  void Nest(const std::string& head, const std::vector<Stage>& stages) {
    Line(head, " {");
    indent_ += "  ";
    for (const Stage& stage : stages) Print(stage);
    indent_.resize(indent_.size() - 2);
    Line("}");
  }
  void Line(const auto&... pieces) { absl::StrAppend(&text_, indent_, pieces..., "\n"); }

  std::string Of(const SymInt& size) const { return size.ToString(names_); }
  std::string Of(const Access& access) const {
    const std::string address = access.address.ToString(names_);
    return buffer_names_[access.buffer] + (address == "0" ? "" : "[" + address + "]");
  }
  std::string Of(const HostArray& x) const {
    return (x.shape.empty() ? "" : ToString(x.shape, names_) + " of ") + Of(x.access);
  }
  std::string Of(const HostExit& exit) const {
    if (exit.number == 0 && exit.kept.empty()) return "";
    return absl::StrCat(" exit(", exit.number, exit.kept.empty() ? "" : ", ", List(exit.kept), ")");
  }
  std::string Of(const stage::BatchTiles::Window& window) const {
    return absl::StrCat(buffer_names_[window.buffer], ": ", window.bytes_per_item, " bytes");
  }
  template <typename Item>
  std::string List(const std::vector<Item>& items) const {
    return absl::StrJoin(items, ", ", [this](std::string* out, const Item& item) { *out += Of(item); });
  }

  const Schedule& schedule_;
  SymbolNames names_;
  std::vector<std::string> buffer_names_;
  std::string indent_ = "  ";
  std::string text_;
};

}  // namespace

std::string ToString(const Schedule& schedule, SymbolNames names) { return SchedulePrinter(schedule, names).Text(); }

}  // namespace suture
