// Builds a softmax over any number of rows, compiles it, and runs it.
#include <cstdio>
#include <vector>

#include "backend/compiler.h"
#include "ir/graph/builder.h"

namespace {

suture::Graph Softmax(int64_t columns) {
  using suture::Op;
  suture::Builder builder;
  builder.graph().symbol_names = {"rows"};
  builder.graph().symbol_hints = {1000};  // A typical value, for tuning.
  const suture::Shape shape = {suture::SymInt::Symbol(0), columns};
  const suture::Value x = builder.Input("x", suture::DType::kF32, shape, suture::RowMajorStrides(shape));
  const auto of_row = [&](Op reduction, suture::Value terms) {
    return Unreduce(Reduce(reduction, terms, {1}), shape, {1});
  };
  const suture::Value weights = Apply(Op::kExp, {x - of_row(Op::kMax, x)});
  const suture::Value result = weights / of_row(Op::kSum, weights);
  builder.graph().outputs = {result.id()};
  return builder.graph();
}

}  // namespace

int main() {
  const auto& target = suture::DefaultTarget();
  const auto executable = target.ok() ? suture::Compile(Softmax(3), *target) : target.status();
  if (!executable.ok()) {
    std::fprintf(stderr, "%s\n", executable.status().ToString().c_str());
    return 1;
  }
  std::vector<float> x = {1, 2, 3, 5, 5, 5};
  std::vector<float> y(x.size());
  // The inputs and then the outputs, and a value for each symbol.
  if ((*executable)->Run({x.data(), y.data()}, {2}) != suture::RunStatus::kDone) return 1;
  for (size_t i = 0; i < y.size(); ++i) std::printf("%.3f%c", y[i], i % 3 == 2 ? '\n' : ' ');
}
