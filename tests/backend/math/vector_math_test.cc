#include "backend/math/vector_math.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <memory>
#include <numbers>
#include <ostream>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "backend/target.h"
#include "gtest/gtest.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"

namespace suture {
namespace {

constexpr int kMostLanes = 64;

struct Case {
  Op op;
  long double (*unary)(long double) = nullptr;
  long double (*binary)(long double, long double) = nullptr;
  double ulps = 1.1;
};

// Where libm takes over from SLEEF, its own error sets the bound. Without FMA, atan2 and hypot lose a little
// among the subnormals.
const Case kCases[] = {
    {.op = Op::kExp, .unary = expl, .ulps = 1.5},
    {.op = Op::kLog, .unary = logl, .ulps = 2},
    {.op = Op::kTanh, .unary = tanhl, .ulps = 3},
    {.op = Op::kSin, .unary = sinl, .ulps = 2},
    {.op = Op::kCos, .unary = cosl, .ulps = 2},
    {.op = Op::kTan, .unary = tanl},
    {.op = Op::kExp2, .unary = exp2l},
    {.op = Op::kExpm1, .unary = expm1l},
    {.op = Op::kLog2, .unary = log2l},
    {.op = Op::kLog10, .unary = log10l},
    {.op = Op::kLog1p, .unary = log1pl},
    {.op = Op::kAsin, .unary = asinl},
    {.op = Op::kAcos, .unary = acosl},
    {.op = Op::kAtan, .unary = atanl},
    {.op = Op::kSinh, .unary = sinhl, .ulps = 2},
    {.op = Op::kCosh, .unary = coshl, .ulps = 2},
    {.op = Op::kAsinh, .unary = asinhl, .ulps = 2},
    {.op = Op::kAcosh, .unary = acoshl, .ulps = 2},
    {.op = Op::kAtanh, .unary = atanhl},
    {.op = Op::kCbrt, .unary = cbrtl},
    {.op = Op::kErf, .unary = erfl, .ulps = 7},
    {.op = Op::kErfc, .unary = erfcl, .ulps = 5},
    {.op = Op::kAtan2, .binary = atan2l, .ulps = 2},
    {.op = Op::kHypot, .binary = hypotl, .ulps = 2},
    {.op = Op::kPow, .binary = powl, .ulps = 2},  // Third and fourth powers are products.
};

// This is one op, compiled with no optimisation passes for several numbers of lanes. Zero lanes stands for a scalar.
template <typename T>
class Kernels {
 public:
  Kernels(const Target& target, Op op, const std::vector<int>& lane_counts) {
    auto context = std::make_unique<llvm::LLVMContext>();
    auto module = std::make_unique<llvm::Module>("math", *context);
    for (const int lanes : lane_counts) Define(*module, target, op, lanes);
    EXPECT_FALSE(llvm::verifyModule(*module, &llvm::errs()));

    llvm::orc::JITTargetMachineBuilder machine{llvm::Triple(target.triple)};
    machine.setCPU(target.cpu).setFeatures(target.features);
    jit_ = llvm::cantFail(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(std::move(machine)).create());
    llvm::orc::SymbolMap symbols;
    for (const llvm::Function& function : *module) {
      if (!function.isDeclaration() || function.isIntrinsic()) continue;
      void* address = FindMathSymbol(function.getName().str());
      EXPECT_NE(address, nullptr) << function.getName().str();
      symbols[jit_->mangleAndIntern(function.getName())] = {llvm::orc::ExecutorAddr::fromPtr(address), {}};
    }
    llvm::cantFail(jit_->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
    llvm::cantFail(jit_->addIRModule({std::move(module), std::move(context)}));
  }

  std::vector<T> Run(int lanes, const std::vector<T>& x, const std::vector<T>& y) const {
    const llvm::orc::ExecutorAddr address = llvm::cantFail(jit_->lookup(Name(lanes)));
    auto* kernel = address.toPtr<void(const T*, const T*, T*)>();
    std::vector<T> result(x.size());
    for (size_t i = 0; i < x.size(); i += std::max(lanes, 1)) kernel(&x[i], &y[i], &result[i]);
    return result;
  }

 private:
  static std::string Name(int lanes) { return "kernel" + std::to_string(lanes); }

  static void Define(llvm::Module& module, const Target& target, Op op, int lanes) {
    llvm::IRBuilder<> builder(module.getContext());
    llvm::Type* type = sizeof(T) == 8 ? builder.getDoubleTy() : builder.getFloatTy();
    if (lanes > 0) type = llvm::FixedVectorType::get(type, lanes);
    llvm::Type* pointer = builder.getPtrTy();
    auto* function =
        llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), {pointer, pointer, pointer}, false),
                               llvm::Function::ExternalLinkage, Name(lanes), module);
    function->addFnAttr("min-legal-vector-width", "512");
    function->addFnAttr("prefer-vector-width", "512");
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
    std::vector<llvm::Value*> operands(Info(op).arity);
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = builder.CreateAlignedLoad(type, function->getArg(i), llvm::Align(sizeof(T)));
    }
    builder.CreateAlignedStore(EmitMath(builder, target, op, operands), function->getArg(2), llvm::Align(sizeof(T)));
    builder.CreateRetVoid();
  }

  std::unique_ptr<llvm::orc::LLJIT> jit_;
};

template <typename T>
std::vector<T> SpecialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {Limits::quiet_NaN()};
  for (const T size : {T{0},
                       Limits::denorm_min(),
                       Limits::min(),
                       Limits::epsilon(),
                       T{0.5},
                       T{0.75},
                       T{1},
                       T{1.5},
                       T{2},
                       T{3},
                       1 / Limits::epsilon(),
                       2 / Limits::epsilon(),
                       std::log(Limits::max()),
                       std::log(Limits::max()) + std::numbers::ln2_v<T>,
                       std::log(Limits::min()),
                       std::log(Limits::denorm_min()) - std::numbers::ln2_v<T>,
                       T{Limits::max_exponent},
                       std::sqrt(Limits::max()),
                       Limits::max(),
                       Limits::infinity()}) {
    for (const T near : {std::nextafter(size, T{0}), size, std::nextafter(size, Limits::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

template <typename T>
struct Inputs {
  std::vector<T> x, y;
};

// SUTURE_MATH_SAMPLES sets the size of each sweep, for a longer search after a change to a polynomial.
int SampleCount() {
  const char* text = std::getenv("SUTURE_MATH_SAMPLES");
  return text == nullptr ? 2000 : std::stoi(text);
}

template <typename T>
Inputs<T> MakeInputs(Op op) {
  using Limits = std::numeric_limits<T>;
  Inputs<T> inputs;
  auto add = [&](long double x, long double y) {
    inputs.x.push_back(static_cast<T>(x));
    inputs.y.push_back(static_cast<T>(y));
  };
  const std::vector<T> special = SpecialValues<T>();
  for (const T x : special) {
    for (const T y : Info(op).arity == 2 ? special : std::vector<T>{0}) add(x, y);
  }

  std::mt19937_64 random(1);
  auto within = [&](double limit) { return std::uniform_real_distribution<double>(-limit, limit)(random); };
  auto any_size = [&](int exponent_limit) { return std::ldexp(within(1), static_cast<int>(within(exponent_limit))); };
  const int all = Limits::max_exponent + Limits::digits;
  for (int i = SampleCount(); i > 0; --i) {
    for (const double limit : {1.0, 3.0, 20.0, 1.1 * Limits::max_exponent}) add(within(limit), within(limit));
    for (const int limit : {45, all}) add(any_size(limit), any_size(limit));
    add(1 + any_size(Limits::digits), any_size(Limits::digits));
    // Near a multiple of pi / 2, argument reduction cancels almost every bit.
    add(std::round(std::exp2(21 + within(21))) * std::numbers::pi_v<long double> / 2, std::round(within(9)));
    // Pairs whose power, or quotient, may lie anywhere in the range.
    const double base = std::abs(any_size(3));
    add(base, within(all) / std::log2(base));
    const double size = any_size(all);
    add(size, size * within(4));
  }
  while (inputs.x.size() % kMostLanes != 0) add(1, 1);
  return inputs;
}

// Infinite if a NaN, an infinity or the sign of a zero is wrong.
template <typename T>
double UlpError(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) == std::isnan(exact) ? 0 : kWrong;
  if (std::signbit(actual) != std::signbit(exact)) return kWrong;
  const auto rounded = static_cast<T>(exact);
  if (std::isinf(actual) || std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - exponent));
}

// The host, and the narrower instruction sets that it can run.
std::vector<Target> Targets() {
  std::vector<Target> targets;
  for (const char* cpu : {"", "x86-64-v3", "x86-64-v2"}) {
    if (absl::StatusOr<Target> target = TargetFor(cpu); target.ok()) targets.push_back(*target);
  }
  return targets;
}

template <typename T>
void CheckAccuracy(const Case& test) {
  const Inputs<T> in = MakeInputs<T>(test.op);
  std::vector<long double> exact(in.x.size());
  for (size_t i = 0; i < exact.size(); ++i) exact[i] = test.unary ? test.unary(in.x[i]) : test.binary(in.x[i], in.y[i]);

  for (const Target& target : Targets()) {
    SCOPED_TRACE(target.cpu);
    const int wide = 4 * target.vector_bytes() / sizeof(T);
    const Kernels<T> kernels(target, test.op, {0, 2, wide});
    const std::vector<T> result = kernels.Run(wide, in.x, in.y);
    std::vector<double> errors(result.size());
    std::ranges::transform(result, exact, errors.begin(), UlpError<T>);
    const size_t worst = std::ranges::max_element(errors) - errors.begin();
    EXPECT_LE(errors[worst], test.ulps) << "at " << testing::PrintToString(std::pair(in.x[worst], in.y[worst])) << ": "
                                        << result[worst] << " for " << exact[worst];
    testing::Test::RecordProperty("ulps_" + target.cpu, std::to_string(errors[worst]));

    for (const int lanes : {0, 2}) {
      const std::vector<T> narrow = kernels.Run(lanes, in.x, in.y);
      const auto same = [](T a, T b) {
        return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
      };
      const size_t first = std::ranges::mismatch(result, narrow, same).in1 - result.begin();
      EXPECT_EQ(first, result.size()) << lanes << " lanes differ at " << in.x[first] << ", " << in.y[first];
    }
  }
}

void PrintTo(const Case& test, std::ostream* out) { *out << Info(test.op).name; }

class AccuracyTest : public testing::TestWithParam<Case> {};

TEST_P(AccuracyTest, Float) { CheckAccuracy<float>(GetParam()); }
TEST_P(AccuracyTest, Double) { CheckAccuracy<double>(GetParam()); }

INSTANTIATE_TEST_SUITE_P(VectorMath, AccuracyTest, testing::ValuesIn(kCases),
                         [](const auto& test) { return std::string(Info(test.param.op).name); });

TEST(VectorMathTest, EveryMathOpHasACase) {
  for (size_t i = 0; i < std::size(kOps); ++i) {
    if (kOps[i].kind != OpKind::kMath) continue;
    EXPECT_EQ(std::ranges::count(kCases, static_cast<Op>(i), &Case::op), 1) << kOps[i].name;
  }
}

template <typename T>
void CheckExactValues() {
  struct Point {
    Op op;
    T x, expected;
  };
  constexpr T kTiny = std::numeric_limits<T>::denorm_min();
  constexpr T kPi = std::numbers::pi_v<T>;
  for (const Target& target : Targets()) {
    for (const auto [op, x, expected] : {Point{Op::kExp, 0, 1},
                                         {Op::kCos, 0, 1},
                                         {Op::kCos, kPi, -1},
                                         {Op::kSin, kPi / 2, 1},
                                         {Op::kSin, kTiny, kTiny},
                                         {Op::kTanh, kTiny, kTiny},
                                         {Op::kTanh, -30, -1}}) {
      EXPECT_EQ(Kernels<T>(target, op, {1}).Run(1, {x}, {x})[0], expected) << Info(op).name << " on " << target.cpu;
    }
  }
}

TEST(VectorMathTest, FamiliarValuesAreExact) {
  CheckExactValues<float>();
  CheckExactValues<double>();
}

TEST(VectorMathTest, FindsWhatLlvmMayCall) {
  for (const char* name : {"fmod", "fmodf", "floor", "ceilf", "trunc", "rint", "roundevenf", "fma", "fmaf", "memcpy",
                           "memmove", "memset", "__divti3"}) {
    EXPECT_NE(FindMathSymbol(name), nullptr) << name;
  }
  EXPECT_EQ(FindMathSymbol("no_such_function"), nullptr);
}

}  // namespace
}  // namespace suture
