#include "frontend/tracer/packed/columns.h"

#include <utility>

namespace suture {

SymInt BindNatural(Trace& trace, Value number, int64_t typical) {
  if (number.node().op == Op::kIndex) return number.node().index[0].offset;
  return trace.values.BindSize(number, {0, kGrowableExtent}, typical, "length");
}

Columns::Columns(Trace& trace, ItemLayout layout) : trace_(&trace), layout_(std::move(layout)) {
  for (DType dtype : layout_.ColumnTypes()) memory_.push_back(NewGrowable(trace.builder(), dtype));
}

void Columns::Reserve(Value count) const {
  for (Value column : memory_) suture::Reserve(column, count);
}

Row Columns::Read(Value position) const {
  Row row;
  const SymInt offset = memory_.empty() ? 0 : BindNatural(*trace_, position);
  for (Value column : memory_) row.push_back(Load(column, {}, {{}, offset}));
  return row;
}

Row Columns::Read(Value first, const SymInt& count) const {
  Row row;
  const SymInt offset = memory_.empty() ? 0 : BindNatural(*trace_, first);
  for (Value column : memory_) row.push_back(Load(column, {count}, {{1}, offset}));
  return row;
}

void Columns::Write(Value first, const Row& row) const {
  const SymInt offset = memory_.empty() ? 0 : BindNatural(*trace_, first);
  for (size_t i = 0; i < memory_.size(); ++i) Store(memory_[i], {Strides(row[i].rank(), 1), offset}, row[i]);
}

}  // namespace suture
