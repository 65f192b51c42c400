#include "tests/backend/random_graph.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ir/graph/builder.h"

namespace suture {
namespace {

constexpr int64_t kExtents[] = {1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 100, 129, 260};
constexpr int64_t kLongExtents[] = {300, 512, 1000, 2048, 2049, 4100, 70'001};
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kSpecialFloats[] = {0.0,    -0.0,   1,       -1,     0.5,   2,         -2.5,       1e-40, 3e9,
                                     0x1p31, 0x1p63, -0x1p63, 0x1p64, 1e300, kInfinity, -kInfinity, kNan};
constexpr int kSmall = 4;

// The engine's own output is the same everywhere, unlike that of the standard distributions.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t Below(size_t count) { return static_cast<int64_t>(engine_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }
  template <typename Range>
  auto Pick(const Range& range) {
    return range[Below(std::size(range))];
  }
  Axes Permutation(int rank) {
    Axes axes = AllAxes(rank);
    for (int i = 1; i < rank; ++i) std::swap(axes[i], axes[Below(i + 1)]);
    return axes;
  }
  Axes MostlyInOrder(int rank) { return OneIn(3) ? Permutation(rank) : AllAxes(rank); }

  Scalar Element(DType dtype, bool small) {
    if (dtype == DType::kBool) return Scalar::FromInt(dtype, Below(2));
    if (IsComplex(dtype)) {
      const double real = Element(PartType(dtype), small).as_float();
      return Scalar::FromComplex(dtype, real, Element(PartType(dtype), small).as_float());
    }
    if (small || OneIn(3)) return Scalar::FromInt(dtype, Below(2 * kSmall + 1) - kSmall);
    if (!IsFloat(dtype)) {
      if (OneIn(8)) return OneIn(2) ? Scalar::Lowest(dtype) : Scalar::Highest(dtype);
      const auto bits = static_cast<int64_t>(engine_());
      return Scalar::FromInt(dtype, bits >> Below(64));
    }
    return Scalar::FromFloat(dtype,
                             OneIn(16) ? Pick(kSpecialFloats) : static_cast<double>(Below(2'000'001)) / 1e5 - 10);
  }

 private:
  std::mt19937_64 engine_;
};

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  TestCase Generate() {
    using Action = void (Generator::*)();
    static constexpr Action kActions[] = {
        &Generator::AddInput,     &Generator::AddPointwise, &Generator::AddPointwise, &Generator::AddPointwise,
        &Generator::AddPointwise, &Generator::AddCast,      &Generator::AddView,      &Generator::AddIndex,
        &Generator::AddReduction, &Generator::AddReduction, &Generator::AddScan,      &Generator::AddRowPass,
        &Generator::AddRowPass,   &Generator::AddProduct,   &Generator::AddAlloc,     &Generator::AddLoad,
        &Generator::AddLoad,      &Generator::AddStore,     &Generator::AddStore,     &Generator::AddUpdate,
        &Generator::AddCheck,     &Generator::AddMath,      &Generator::AddNorm,      &Generator::AddOutput,
        &Generator::AddOutput};
    graph().inputs_may_alias = random_.OneIn(4);
    usual_dtype_ = random_.OneIn(2) ? RandomFloatDType() : random_.Pick(kAllDTypes);
    ChooseExtents();
    for (int i = graph().inputs_may_alias ? 3 : 1; i > 0; --i) AddInput();
    // Each graph draws on a few kinds of action, so that they meet often.
    std::vector<Action> actions;
    for (int64_t i = 3 + random_.Below(10); i > 0; --i) actions.push_back(random_.Pick(kActions));
    for (int64_t i = 2 + random_.Below(random_.OneIn(20) ? 150 : 20); i > 0; --i) (this->*random_.Pick(actions))();
    graph().outputs.push_back(values_.back().id());
    for (const Storage& storage : storages_) {
      if (storage.node.node().op == Op::kAlloc && random_.OneIn(2)) graph().outputs.push_back(storage.node.id());
    }
    test_.graph = std::move(graph());
    return std::move(test_);
  }

 private:
  struct Storage {
    Value node;
    int memory;  // Into `test_.memories`; -1 for an alloc.
    bool writable = true;
  };
  struct Window {
    Shape shape;
    IndexMap map;
  };

  Graph& graph() { return builder_.graph(); }
  int64_t Actual(const SymInt& size) const { return size.Evaluate(test_.symbols); }
  SymInt Extent(const SymInt& size) const { return Actual(size) < 2 ? SymInt(Actual(size)) : size; }
  DType RandomFloatDType() { return random_.OneIn(2) ? DType::kF32 : DType::kF64; }
  DType RandomDType() { return random_.OneIn(4) ? random_.Pick(kAllDTypes) : usual_dtype_; }

  // A hint only steers tuning, so it may be far from the size that the code runs with.
  SymInt MaybeSymbolic(int64_t size) {
    if (size < 2 || !random_.OneIn(3)) return size;
    graph().symbol_names.push_back(absl::StrCat("s", test_.symbols.size()));
    graph().symbol_hints.push_back(random_.OneIn(3) ? size * 300 : size);
    test_.symbols.push_back(size);
    return SymInt::Symbol(static_cast<int>(test_.symbols.size()) - 1);
  }

  void ChooseExtents() {
    const bool large = random_.OneIn(16);
    int64_t room = large ? 220'000 : 6000;
    for (int i = 0; i < 3; ++i) {
      int64_t size = large && i == 0 ? random_.Pick(kLongExtents) : room + 1;
      while (size > room) size = large && i == 1 ? 1 + random_.Below(room) : random_.Pick(kExtents);
      room /= size;
      extents_.push_back(MaybeSymbolic(random_.OneIn(60) ? 0 : size));
    }
    usual_shape_ = SomeExtents(1 + static_cast<int>(random_.Below(3)));
  }

  Shape SomeExtents(int rank) {
    Shape shape;
    for (int axis : random_.Permutation(3)) shape.push_back(extents_[axis]);
    shape.resize(rank);
    return shape;
  }

  Shape RandomShape() {
    Shape shape = random_.OneIn(3) ? SomeExtents(static_cast<int>(random_.Below(4))) : usual_shape_;
    while (random_.OneIn(10)) shape.insert(shape.begin() + random_.Below(shape.size() + 1), 1 + random_.Below(2));
    return shape;
  }

  // A slice, reversal and transpose of `source`. No two of its elements coincide.
  Window RandomWindow(const Shape& source) {
    const int rank = static_cast<int>(source.size());
    if (random_.OneIn(3) || Actual(ElementCount(source)) == 0) return {source, IdentityMap(rank)};
    Window window{{}, IndexMap(rank)};
    for (int axis : random_.MostlyInOrder(rank)) {
      const SymInt& extent = source[axis];
      Affine& index = window.map[axis];
      if (random_.OneIn(8)) {
        index.offset = random_.Below(Actual(extent));
        continue;
      }
      const int64_t step = random_.OneIn(5) ? 2 + random_.Below(4) : 1;
      const int64_t skipped = random_.OneIn(3) ? 1 : 0;
      const int64_t first = random_.Below(skipped + 1);
      const bool reversed = random_.OneIn(5);
      index.offset = reversed ? extent - 1 - first : first;
      index.strides.resize(window.shape.size());
      index.strides.push_back(reversed ? -step : step);
      window.shape.push_back(Extent(CeilDiv(extent - skipped, step)));
    }
    for (Affine& index : window.map) index.strides.resize(window.shape.size());
    return window;
  }

  // Some way to see `source`, which is not empty, with the shape `shape`.
  IndexMap RandomMap(const Shape& source, const Shape& shape) {
    const int rank = static_cast<int>(shape.size());
    if (source == shape && !random_.OneIn(4)) return IdentityMap(rank);
    IndexMap map;
    Axes unused = random_.MostlyInOrder(rank);
    for (const SymInt& extent : source) {
      auto* axis = std::ranges::find_if(unused, [&](int i) { return shape[i] == extent; });
      if (axis == unused.end() || random_.OneIn(8)) {
        axis = std::ranges::find_if(unused, [&](int i) { return Actual(shape[i]) <= Actual(extent); });
      }
      Affine& index = map.emplace_back(AlongAxis(axis == unused.end() ? -1 : *axis, rank));
      index.offset = random_.Below(Actual(extent) + 1 - (axis == unused.end() ? 1 : Actual(shape[*axis])));
      if (axis == unused.end()) continue;
      if (random_.OneIn(6)) {
        index.strides[*axis] = -1;
        index.offset = extent - 1 - index.offset;
      }
      if (!random_.OneIn(10)) unused.erase(axis);  // Else there may be a diagonal.
    }
    return map;
  }

  Value Marked(Value x, bool small) {
    if (small) small_.insert(x.id());
    return x;
  }
  bool IsSmall(Value x) const { return small_.contains(x.id()); }
  Value ViewOf(Value x, const Shape& shape, const IndexMap& map) { return Marked(View(x, shape, map), IsSmall(x)); }

  Value Small(Value x) {
    if (!IsInexact(x.dtype()) || IsSmall(x)) return x;
    if (IsComplex(x.dtype())) {
      const Value real = Small(Real(x));
      return Marked(Complex(real, Small(Imag(x))), true);
    }
    const Value fits = Apply(Op::kAbs, {x}) <= kSmall;
    return Marked(Select(fits, Apply(Op::kRint, {x}), Like(x, 1)), true);
  }

  Value Recent() { return random_.OneIn(2) ? values_.back() : random_.Pick(values_); }
  Value RecentFloat() {
    const Value x = Recent();
    return IsFloat(x.dtype()) ? x : Cast(x, RandomFloatDType());
  }

  Value Operand(DType dtype, const Shape& shape) {
    const Value x = random_.Pick(values_);
    if (random_.OneIn(6) || Actual(ElementCount(x.shape())) == 0) {
      return Broadcast(builder_.Constant(dtype, random_.Element(dtype, false)), shape);
    }
    return Cast(ViewOf(x, shape, RandomMap(x.shape(), shape)), dtype);
  }

  Op RandomOp(OpKind kind, DType dtype) {
    while (true) {
      const auto op = static_cast<Op>(random_.Below(std::size(kOps)));
      const bool is_approximate =
          (op == Op::kPow && IsInexact(dtype)) || ((op == Op::kAbs || op == Op::kSqrt) && IsComplex(dtype));
      const OpKind its_kind = is_approximate ? OpKind::kMath : Info(op).kind;
      if (its_kind == kind && Info(op).result != ResultType::kDeclared && Accepts(op, dtype)) return op;
    }
  }

  Value Combine(Op op, Value x, Value y) {
    if (Info(op).arity == 1) return Apply(op, {x});
    if (op == Op::kSelect) return Select(Operand(DType::kBool, x.shape()), x, y);
    if (op == Op::kMulMod) return Apply(op, {x, y, Operand(x.dtype(), x.shape())});
    // The sign of a NaN is not defined.
    if (op == Op::kCopySign) y = Select(y == Like(y, 0), y, Apply(Op::kTrunc, {Small(y)}));
    return Apply(op, {x, y});
  }

  Value CombineWithOperand(OpKind kind, Value x) {
    const Op op = RandomOp(kind, x.dtype());
    const Value y = Operand(x.dtype(), random_.OneIn(6) ? Shape() : x.shape());
    return random_.OneIn(2) && op != Op::kSelect && Info(op).arity == 2 ? Combine(op, y, x) : Combine(op, x, y);
  }

  Axes RandomAxes(int rank) {
    if (rank > 0 && random_.OneIn(2)) return {rank - 1};
    Axes axes = random_.Permutation(rank);
    if (rank > 0) axes.resize(1 + random_.Below(rank));
    std::ranges::sort(axes);
    return axes;
  }

  Value ReduceExactly(Value x, const Axes& axes) {
    const Op op = RandomOp(OpKind::kReduction, x.dtype());
    if (!IsInexact(x.dtype())) return Reduce(op, x, axes);
    if (op == Op::kSum) return Reduce(op, Small(x), axes);
    if (op == Op::kProd && IsComplex(x.dtype())) {  // Of 1 and i. Adding zero hides the sign of a zero part.
      const Value real = Cast(Real(x) > 0, PartType(x.dtype()));
      return Reduce(op, Complex(real, 1 - real), axes) + 0.0;
    }
    if (op == Op::kProd) return Reduce(op, Combine(Op::kCopySign, Like(x, 1), x), axes);
    return Reduce(op, x, axes) + 0.0;  // Either zero may win a tie.
  }

  // Strides in any order, with gaps and reversals. Those of an array that is only read may also repeat elements.
  Strides RandomStrides(const Shape& shape, bool writable) {
    Strides strides(shape.size());
    SymInt span = 1;
    const Axes order = random_.MostlyInOrder(static_cast<int>(shape.size()));
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (!writable && random_.OneIn(2)) {
        strides[*axis] = random_.Below(2);
        continue;
      }
      if (random_.OneIn(8)) span = random_.OneIn(2) ? span * (2 + random_.Below(4)) : MaybeSymbolic(Actual(span) + 1);
      strides[*axis] = random_.OneIn(8) ? -span : span;
      if (shape[*axis] != 0) span = span * shape[*axis];
    }
    return strides;
  }

  void AddInput() {
    const DType dtype = RandomDType();
    const Shape shape = RandomShape();
    const bool writable = !random_.OneIn(6);
    const Strides strides = RandomStrides(shape, writable);
    // Memory mostly fits the array exactly, so that a stray access faults.
    const int64_t slack = graph().inputs_may_alias || random_.OneIn(4) ? 8 : 0;
    int64_t first = random_.Below(slack / 2 + 1);
    int64_t size = 1 + slack;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t reach = shape[axis] == 0 ? 0 : Actual(strides[axis] * (shape[axis] - 1));
      first -= std::min<int64_t>(reach, 0);
      size += std::abs(reach);
    }
    const int memory = MemoryFor(dtype, size);
    test_.inputs.push_back({memory, first});
    const Value input = builder_.Input(absl::StrCat("x", test_.inputs.size()), dtype, shape, strides);
    values_.push_back(Marked(input, small_memories_.contains(memory)));
    storages_.push_back({input, memory, writable});
  }

  int MemoryFor(DType dtype, int64_t size) {
    const int count = static_cast<int>(test_.memories.size());
    for (int i = 0; i < count && graph().inputs_may_alias; ++i) {
      if (test_.memories[i].dtype == dtype && test_.memories[i].size() >= size) return i;
    }
    TestMemory& memory = test_.memories.emplace_back(TestMemory{dtype, std::vector<std::byte>(size * ByteSize(dtype))});
    const bool small = random_.OneIn(2);
    for (int64_t at = 0; at < size; ++at) random_.Element(dtype, small).Store(dtype, memory.AddressOf(at));
    if (small) small_memories_.insert(count);
    return count;
  }

  void AddPointwise() { values_.push_back(CombineWithOperand(OpKind::kPointwise, Recent())); }

  void AddCast() {
    const Value x = Recent();
    values_.push_back(Cast(x, random_.Pick(kAllDTypes)));
  }

  void AddView() {
    const Value x = Recent();
    const Window window = RandomWindow(x.shape());
    values_.push_back(random_.OneIn(3) ? Operand(x.dtype(), RandomShape()) : ViewOf(x, window.shape, window.map));
  }

  void AddIndex() {
    const Shape shape = RandomShape();
    Affine index{{}, random_.Pick(extents_)};
    for (const SymInt& extent : shape) index.strides.push_back(random_.OneIn(4) ? extent : random_.Below(5) - 2);
    values_.push_back(builder_.Index(shape, index));
  }

  void AddReduction() {
    const Value x = Recent();
    values_.push_back(ReduceExactly(x, RandomAxes(x.rank())));
  }

  void AddScan() {
    const Value x = Recent();
    if (x.rank() == 0 || !Accepts(Op::kCumSum, x.dtype()) || IsNarrowFloat(x.dtype())) return;
    values_.push_back(Scan(RandomOp(OpKind::kScan, x.dtype()), x, static_cast<int>(random_.Below(x.rank()))));
  }

  // Passes over each row, each of which needs the result of the one before.
  void AddRowPass() {
    Value x = Recent();
    const Axes axes = RandomAxes(x.rank());
    for (int64_t passes = 1 + random_.Below(3); passes > 0; --passes) {
      Value total = values_.emplace_back(ReduceExactly(x, axes));
      if (random_.OneIn(2)) total = Cast(CombineWithOperand(OpKind::kPointwise, total), x.dtype());
      x = values_.emplace_back(Combine(RandomOp(OpKind::kPointwise, x.dtype()), x, Unreduce(total, x.shape(), axes)));
    }
  }

  void AddProduct() {
    const DType dtype = RandomDType();
    const Shape sizes = SomeExtents(3);
    const auto matrices = [&](Shape shape, int first) {
      shape.insert(shape.end(), {sizes[first], sizes[first + 1]});
      return Small(Operand(dtype, shape));
    };
    const Shape batch(random_.OneIn(3) && Actual(ElementCount(sizes)) < 10'000 ? 1 + random_.Below(2) : 0, 2);
    values_.push_back(Apply(Op::kMatmul, {matrices(batch, 0), matrices(batch, 1)}));
  }

  // Filled at once, or as a concatenation.
  void AddAlloc() {
    const Value x = Recent();
    const Shape shape = x.shape();
    const Strides strides = DenseStrides(shape, random_.MostlyInOrder(x.rank()));
    const Value alloc = builder_.Alloc(x.dtype(), shape, strides);
    storages_.push_back({alloc, -1});
    if (x.rank() == 0 || random_.OneIn(2)) return Store(alloc, {strides, 0}, x);
    const int64_t axis = random_.Below(x.rank());
    Shape part = shape;
    const SymInt cut = part[axis] = Extent(FloorDiv(shape[axis], 2));
    Store(alloc, {strides, 0}, Operand(x.dtype(), part));
    part[axis] = Extent(shape[axis] - cut);
    Store(alloc, {strides, strides[axis] * cut}, Operand(x.dtype(), part));
  }

  static Affine AddressIn(Value storage, const Window& window) {
    return Compose(storage.node().index[0], window.map, static_cast<int>(window.shape.size()));
  }

  void AddLoad() {
    const Storage storage = random_.Pick(storages_);
    const Window window = RandomWindow(storage.node.shape());
    const bool flat = storage.memory < 0 && random_.OneIn(4);
    const Value x = flat ? Load(storage.node, {ElementCount(storage.node.shape())}, {{1}, 0})
                         : Load(storage.node, window.shape, AddressIn(storage.node, window));
    values_.push_back(Marked(x, !wrote_input_ && small_memories_.contains(storage.memory)));
  }

  void StoreIn(const Storage& storage, const Window& window, Value x) {
    if (!storage.writable) return;
    Store(storage.node, AddressIn(storage.node, window), x);
    wrote_input_ |= storage.memory >= 0;
  }

  void AddStore() {
    const Storage storage = random_.Pick(storages_);
    const Window window = RandomWindow(storage.node.shape());
    StoreIn(storage, window, Operand(storage.node.dtype(), window.shape));
  }

  // Stores a function of the same storage: of the same elements, or of others that overlap them.
  void AddUpdate() {
    const Storage storage = random_.Pick(storages_);
    const Window target = RandomWindow(storage.node.shape());
    Window source = target;
    if (random_.OneIn(2) && Actual(ElementCount(target.shape)) > 0) {
      source.map = RandomMap(storage.node.shape(), target.shape);
    }
    const Value old = values_.emplace_back(Load(storage.node, source.shape, AddressIn(storage.node, source)));
    StoreIn(storage, target, values_.emplace_back(Cast(CombineWithOperand(OpKind::kPointwise, old), old.dtype())));
  }

  void AddCheck() {
    if (wrote_input_) return;
    const Value x = Cast(Recent(), DType::kBool);
    Check(Reduce(random_.OneIn(3) ? Op::kMin : Op::kMax, x, AllAxes(x.rank())));
    if (random_.OneIn(2)) AddUpdate();  // Which a side exit must leave undone.
  }

  void AddOutput() { graph().outputs.push_back(Recent().id()); }

  void AddApproximateOutput(Value x) {
    graph().outputs.push_back(x.id());
    test_.approximate.push_back(x.id());
  }

  void AddMath() { AddApproximateOutput(CombineWithOperand(OpKind::kMath, RecentFloat())); }

  // A softmax or a layer norm.
  void AddNorm() {
    const Value x = Small(Widen(RecentFloat()));
    const Shape shape = x.shape();
    const Axes axes = RandomAxes(x.rank());
    const auto over_row = [&](Op op, Value y) { return Unreduce(Reduce(op, y, axes), shape, axes); };
    if (random_.OneIn(2)) {
      const Value weights = Apply(Op::kExp, {x - over_row(Op::kMax, x)});
      return AddApproximateOutput(weights / over_row(Op::kSum, weights));
    }
    const Value count = over_row(Op::kSum, Broadcast(Like(x, 1), shape));
    const Value centered = x - over_row(Op::kSum, x) / count;
    const Value variance = over_row(Op::kSum, centered * centered) / count;
    AddApproximateOutput(centered / Apply(Op::kSqrt, {variance + 1}));
  }

  Random random_;
  Builder builder_;
  TestCase test_;
  Shape extents_;
  Shape usual_shape_;
  DType usual_dtype_ = DType::kF32;
  std::vector<Value> values_;  // All exact.
  std::vector<Storage> storages_;
  // The result holds only integers up to kSmall.
  absl::flat_hash_set<NodeId> small_;
  absl::flat_hash_set<int> small_memories_;
  bool wrote_input_ = false;
};

}  // namespace

TestCase RandomTestCase(uint64_t seed) { return Generator(seed).Generate(); }

}  // namespace suture
