#include "frontend/ops/numpy/library/distributions.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "frontend/ops/numpy/call.h"
#include "frontend/ops/numpy/library/bit_generators.h"
#include "frontend/ops/numpy/library/legacy_samplers.h"

namespace suture::numpy {
namespace {

// The limits stay clear of those at which a sampler would overflow, or NumPy would begin to complain.
constexpr Domain kFinite{-1e150, 1e150, {-1.5, 0.25, 7}};
constexpr Domain kScale{0, 1e150, {0.4, 3.5, 40}};
constexpr Domain kShape{1e-100, 1e100, {0.4, 1, 40}};
constexpr Domain kRate{0, 1e15, {0.4, 3.5, 40}};
constexpr Domain kChance{0, 1, {0.1, 0.8, 0.4}};
constexpr Domain kFairChance{1e-12, 1, {0.1, 0.8, 0.4}};
constexpr Domain kTrials{0, 1e15, {1, 20, 1000}, DType::kI64};
constexpr Domain kAnyInteger{-0x1p63, 0x1p63, {-3, 100, 1e12}, DType::kI64};

// NumPy takes -0.0 for a negative number.
bool Contains(const Domain& domain, double x) {
  return std::islessequal(domain.lowest, x) && std::islessequal(x, domain.highest) &&
         (domain.lowest < 0 || !std::signbit(x));
}

// Fills a result in row-major order, which is its order in memory, unless it is too large.
template <typename Element, typename Next>
bool Fill(const SubroutineOperand& result, Next next) {
  const auto [rows, columns] = result.shape;
  auto* elements = static_cast<Element*>(result.data);
  if (rows == 1 && columns == 1) return *elements = next(), true;
  if (std::min(rows, columns) <= 0 || std::max(rows, columns) > kMostDraws || rows * columns > kMostDraws) return false;
  std::generate_n(elements, rows * columns, next);
  return true;
}

template <typename Result, typename... Parameters>
bool DrawWith(const Subroutine& self, const SubroutineOperand* x) {
  const auto& bound = *static_cast<const BoundForm*>(self.data);
  const auto draw = [&](Parameters... values) {
    [[maybe_unused]] const DrawParameter* parameter = bound.form->parameters.data();
    if (!(Contains(parameter++->domain, static_cast<double>(values)) && ...)) return false;
    if constexpr (sizeof...(values) > 1) {
      const std::array list{static_cast<std::common_type_t<Parameters...>>(values)...};
      if (bound.form->must_ascend && std::ranges::adjacent_find(list, std::greater_equal()) != list.end()) return false;
    }
    const auto sample = reinterpret_cast<Result (*)(void*, Parameters...)>(bound.sampler);
    return Fill<Result>(x[sizeof...(values)], [&] { return sample(self.state, values...); });
  };
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return draw(*static_cast<const Parameters*>(x[kIndex].data)...);
  }(std::index_sequence_for<Parameters...>());
}

// These are the exported functions whose signatures are not those of samplers. A binomial one gets room in which to
// cache its constants, zeroed so that it finds none.
using BinomialCache = std::array<double, 64>;
struct {
  double (*uniform)(bitgen_t*, double lowest, double width);
  void (*integers)(bitgen_t*, uint64_t lowest, uint64_t width, intptr_t count, bool masks, uint64_t* out);
  int64_t (*binomial)(bitgen_t*, double chance, int64_t trials, BinomialCache*);
  int64_t (*large_binomial)(bitgen_t*, int64_t trials, double chance, BinomialCache*);
} exported;

double SampleBetween(bitgen_t* bits, double low, double high) { return exported.uniform(bits, low, high - low); }

int64_t SampleInteger(bitgen_t* bits, int64_t low, int64_t high) {
  uint64_t sample = 0;
  exported.integers(bits, low, static_cast<uint64_t>(high) - low - 1, 1, /*masks=*/false, &sample);
  return static_cast<int64_t>(sample);
}

int64_t SampleLegacyInteger(bitgen_t* bits, int64_t low, int64_t high) {
  return static_cast<int64_t>(low + NextMasked(bits, static_cast<uint64_t>(high) - low - 1));
}

// Uniform floats and integers have subroutines of their own, since DrawWith would take longer than such a draw.
[[gnu::noinline]] bool FillWithUnits(bitgen_t* bits, const SubroutineOperand& result) {
  return Fill<double>(result, [&] { return NextUnit(bits); });
}

// One number from the default generator is so quick that saving registers for the other cases would double its time.
bool DrawUnits(const Subroutine& self, const SubroutineOperand* x) {
  auto* bits = static_cast<bitgen_t*>(self.state);
  if (x[0].shape[0] != 1 || x[0].shape[1] != 1 || bits->next_double != next_double_of_pcg64)
    return FillWithUnits(bits, x[0]);
  x[0].At<double>() = Pcg64Of(bits).NextUnit();
  return true;
}

template <int64_t (*kSample)(bitgen_t*, int64_t, int64_t)>
bool DrawIntegers(const Subroutine& self, const SubroutineOperand* x) {
  auto* bits = static_cast<bitgen_t*>(self.state);
  const int64_t low = x[0].At<int64_t>();
  const int64_t high = x[1].At<int64_t>();
  return low < high && Fill<int64_t>(x[2], [&] { return kSample(bits, low, high); });
}

int64_t SampleBinomial(bitgen_t* bits, int64_t trials, double chance) {
  BinomialCache cache{};
  return exported.binomial(bits, chance, trials, &cache);
}

int64_t SampleLegacyBinomial(legacy::Stream* stream, int64_t trials, double chance) {
  if (chance > 0.5) return trials - SampleLegacyBinomial(stream, trials, 1 - chance);
  if (static_cast<double>(trials) * chance <= 30) return legacy::SmallBinomial(stream, trials, chance);
  BinomialCache cache{};
  return exported.large_binomial(stream->bits, trials, chance, &cache);
}

// NumPy allows a sum that is off by 1.5e-8, and divides by it.
std::optional<double> TotalOfWeights(const SubroutineOperand& weights) {
  double total = 0;
  for (int64_t i = 0; i < weights.shape[0]; ++i) {
    if (!Contains(kChance, weights.At<double>(i))) return std::nullopt;
    total += weights.At<double>(i);
  }
  return std::abs(total - 1) < 1e-8 ? std::optional(total) : std::nullopt;
}

int64_t PickByWeight(const SubroutineOperand& weights, double total, double level) {
  double partial = 0;
  int64_t index = 0;
  while (index < weights.shape[0] - 1 && (partial += weights.At<double>(index)) / total <= level) ++index;
  return index;
}

// Without an Item, the index itself is the result.
template <typename Item, bool kHasWeights>
bool Choose(const Subroutine& self, const SubroutineOperand* x) {
  constexpr bool kIsIndex = std::is_void_v<Item>;
  const auto& bound = *static_cast<const BoundForm*>(self.data);
  auto* bits = static_cast<bitgen_t*>(self.state);
  const int64_t count = kIsIndex ? x[0].At<int64_t>() : x[0].shape[0];
  if (count <= 0 || (kHasWeights && (x[1].shape[0] != count || count > kMostDraws))) return false;
  const std::optional<double> total = kHasWeights ? TotalOfWeights(x[1]) : 1;
  const auto sample = reinterpret_cast<int64_t (*)(bitgen_t*, int64_t, int64_t)>(bound.sampler);
  return total && Fill<std::conditional_t<kIsIndex, int64_t, Item>>(x[kHasWeights ? 2 : 1], [&] {
           const int64_t index = kHasWeights ? PickByWeight(x[1], *total, NextUnit(bits)) : sample(bits, 0, count);
           if constexpr (kIsIndex) {
             return index;
           } else {
             return x[0].At<Item>(index);
           }
         });
}

// This is Fisher and Yates's method, from the last item down.
template <typename Item>
bool ShuffleInPlace(const Subroutine& self, const SubroutineOperand* x) {
  if (x[0].shape[0] > kMostDraws) return false;
  for (int64_t last = x[0].shape[0] - 1; last > 0; --last)
    std::swap(x[0].At<Item>(last), x[0].At<Item>(NextMasked(static_cast<bitgen_t*>(self.state), last)));
  return true;
}

// Without an Item, the indices themselves are shuffled.
template <typename Item>
bool ShuffleCopy(const Subroutine& self, const SubroutineOperand* x) {
  using Element = std::conditional_t<std::is_void_v<Item>, int64_t, Item>;
  if (x[1].shape[0] > kMostDraws) return false;
  for (int64_t i = 0; i < x[1].shape[0]; ++i) x[1].At<Element>(i) = std::is_void_v<Item> ? i : x[0].At<Element>(i);
  return ShuffleInPlace<Element>(self, x + 1);
}

// Returns `choose(Item())` for an integer type of the dtype's size, or null if there is none.
template <typename Chooser>
Subroutine::Function ForItemsOf(DType dtype, Chooser choose) {
  switch (ByteSize(dtype)) {
    case 1: return choose(uint8_t());
    case 2: return choose(uint16_t());
    case 4: return choose(uint32_t());
    case 8: return choose(uint64_t());
    default: return nullptr;
  }
}

template <typename Result, typename Stream, typename... Parameters>
Sampler Own(Result (*function)(Stream*, Parameters...)) {
  return {reinterpret_cast<void*>(function), std::is_same_v<Stream, legacy::Stream>};
}

}  // namespace

std::vector<DrawForm> DrawForms() {
  // NumPy exports a Generator's samplers from this module for the use of other compilers, as its examples show.
  PyObject* path = Find("numpy.random._generator.__file__");
  void* library = path != nullptr ? dlopen(ToUtf8(path).c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return {};
  const auto numpys = [&](const char* name) {
    return Sampler{dlsym(library, (std::string("random_") + name).c_str())};
  };
  const auto load = [&]<typename Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(numpys(name).function)) != nullptr;
  };
  if (!load(exported.uniform, "uniform") || !load(exported.integers, "bounded_uint64_fill") ||
      !load(exported.binomial, "binomial") || !load(exported.large_binomial, "binomial_btpe"))
    return {};
  RecogniseBitGenerators();

  constexpr DType kReal = DType::kF64;
  constexpr DType kWhole = DType::kI64;
  const Subroutine::Function of_none = DrawWith<double>;
  const Subroutine::Function of_one = DrawWith<double, double>;
  const Subroutine::Function of_two = DrawWith<double, double, double>;
  const Subroutine::Function count_of_one = DrawWith<int64_t, double>;
  const DrawParameter scale{"scale", kScale, 1};
  const std::vector<DrawParameter> located = {{"loc", kFinite, 0}, scale};
  const std::vector<DrawParameter> bounded = {{"low", kAnyInteger}, {"high", kAnyInteger}};
  // A later NumPy may correct a Generator's method for many trials, in cases too rare for a few draws to show.
  const Sampler legacy_binomial = IsBeforeNumpy2(5) ? Own(SampleLegacyBinomial) : Sampler();
  return {
      {"random", DrawUnits, kReal, {}, Own(NextUnit), Own(NextUnit)},
      {"random_sample", DrawUnits, kReal, {}, {}, Own(NextUnit)},
      {"rand", DrawUnits, kReal, {}, {}, Own(NextUnit)},
      {"uniform",
       of_two,
       kReal,
       {{"low", kFinite, 0}, {"high", kFinite, 1}},
       Own(SampleBetween),
       Own(SampleBetween),
       true},
      {"integers", DrawIntegers<SampleInteger>, kWhole, bounded, Own(SampleInteger), {}, true},
      {"randint", DrawIntegers<SampleLegacyInteger>, kWhole, bounded, {}, Own(SampleLegacyInteger), true},
      {"randn", of_none, kReal, {}, {}, Own(legacy::StandardNormal)},
      {"standard_normal", of_none, kReal, {}, numpys("standard_normal"), Own(legacy::StandardNormal)},
      {"normal", of_two, kReal, located, numpys("normal"), Own(legacy::Normal)},
      {"lognormal",
       of_two,
       kReal,
       {{"mean", kFinite, 0}, {"sigma", kScale, 1}},
       numpys("lognormal"),
       Own(legacy::Lognormal)},
      {"standard_cauchy", of_none, kReal, {}, numpys("standard_cauchy"), Own(legacy::StandardCauchy)},
      {"standard_t", of_one, kReal, {{"df", kShape}}, numpys("standard_t"), Own(legacy::StandardT)},
      {"standard_exponential", of_none, kReal, {}, numpys("standard_exponential"), Own(legacy::StandardExponential)},
      {"exponential", of_one, kReal, {scale}, numpys("exponential"), Own(legacy::Exponential)},
      {"pareto", of_one, kReal, {{"a", kShape}}, numpys("pareto"), Own(legacy::Pareto)},
      {"weibull", of_one, kReal, {{"a", kShape}}, numpys("weibull"), Own(legacy::Weibull)},
      {"rayleigh", of_one, kReal, {scale}, numpys("rayleigh"), Own(legacy::Rayleigh)},
      {"standard_gamma", of_one, kReal, {{"shape", kShape}}, numpys("standard_gamma"), Own(legacy::StandardGamma)},
      {"gamma", of_two, kReal, {{"shape", kShape}, scale}, numpys("gamma"), Own(legacy::Gamma)},
      {"chisquare", of_one, kReal, {{"df", kShape}}, numpys("chisquare"), Own(legacy::ChiSquare)},
      {"beta", of_two, kReal, {{"a", kShape}, {"b", kShape}}, numpys("beta"), Own(legacy::Beta)},
      {"laplace", of_two, kReal, located, numpys("laplace"), numpys("laplace")},
      {"logistic", of_two, kReal, located, numpys("logistic"), numpys("logistic")},
      {"gumbel", of_two, kReal, located, numpys("gumbel"), numpys("gumbel")},
      {"triangular",
       DrawWith<double, double, double, double>,
       kReal,
       {{"left", kFinite}, {"mode", kFinite}, {"right", kFinite}},
       numpys("triangular"),
       numpys("triangular"),
       true},
      {"poisson", count_of_one, kWhole, {{"lam", kRate, 1}}, numpys("poisson"), numpys("poisson")},
      {"geometric", count_of_one, kWhole, {{"p", kFairChance}}, numpys("geometric"), Own(legacy::Geometric)},
      {"binomial",
       DrawWith<int64_t, int64_t, double>,
       kWhole,
       {{"n", kTrials}, {"p", kChance}},
       Own(SampleBinomial),
       legacy_binomial},
  };
}

Subroutine::Function ChoiceOf(std::optional<DType> items, bool has_weights) {
  if (!items) return has_weights ? Choose<void, true> : Choose<void, false>;
  return ForItemsOf(*items,
                    [&]<typename Item>(Item) { return has_weights ? Choose<Item, true> : Choose<Item, false>; });
}

Subroutine::Function ShuffleOf(std::optional<DType> items, bool is_in_place) {
  if (!items) return ShuffleCopy<void>;
  return ForItemsOf(*items,
                    [&]<typename Item>(Item) { return is_in_place ? ShuffleInPlace<Item> : ShuffleCopy<Item>; });
}

}  // namespace suture::numpy
