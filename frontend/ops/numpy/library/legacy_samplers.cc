#include "frontend/ops/numpy/library/legacy_samplers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "frontend/ops/numpy/library/bit_generators.h"

namespace suture::numpy::legacy {
namespace {

double Uniform(Stream* stream) { return NextUnit(stream->bits); }

// Rejects from a mixture of a power law near 0 and an exponential tail.
double GammaBelowOne(Stream* stream, double shape) {
  while (true) {
    const double side = Uniform(stream);
    const double allowance = StandardExponential(stream);
    const bool is_tail = side > 1 - shape;
    const double excess = is_tail ? -std::log((1 - side) / shape) : 0;
    const double proposal = std::pow(is_tail ? 1 - shape + shape * excess : side, 1 / shape);
    if (proposal <= allowance + excess) return proposal;
  }
}

// This is Marsaglia and Tsang's method, which rejects from the cube of a normal number.
double GammaAboveOne(Stream* stream, double shape) {
  const double mode = shape - 1.0 / 3;
  const double spread = 1 / std::sqrt(9 * mode);
  while (true) {
    const double normal = StandardNormal(stream);
    const double root = 1 + spread * normal;
    if (root <= 0) continue;
    const double cube = root * root * root;
    const double square = normal * normal;
    const double height = Uniform(stream);
    const bool is_under_squeeze = height < 1 - 0.0331 * square * square;
    if (is_under_squeeze || std::log(height) < 0.5 * normal * normal + mode * (1 - cube + std::log(cube)))
      return mode * cube;
  }
}

// This is Jöhnk's method.
double BetaOfSmallShapes(Stream* stream, double a, double b) {
  while (true) {
    const double first = Uniform(stream);
    const double second = Uniform(stream);
    const double share = std::pow(first, 1 / a);
    const double total = share + std::pow(second, 1 / b);
    if (total > 1) continue;
    if (total > 0) return share / total;
    // Both powers have underflowed, so their ratio is taken in logarithms.
    const double logs[] = {std::log(first) / a, std::log(second) / b};
    const double peak = logs[0] > logs[1] ? logs[0] : logs[1];
    return std::exp(logs[0] - peak - std::log(std::exp(logs[0] - peak) + std::exp(logs[1] - peak)));
  }
}

}  // namespace

// This is Marsaglia's polar method.
double StandardNormal(Stream* stream) {
  if (std::exchange(stream->has_spare_normal, 0) != 0) return std::exchange(stream->spare_normal, 0);
  while (true) {
    const double x = 2 * Uniform(stream) - 1;
    const double y = 2 * Uniform(stream) - 1;
    const double square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double stretch = std::sqrt(-2 * std::log(square) / square);
    stream->has_spare_normal = 1;
    stream->spare_normal = stretch * x;
    return stretch * y;
  }
}

double Normal(Stream* stream, double mean, double deviation) { return mean + deviation * StandardNormal(stream); }

double Lognormal(Stream* stream, double mean, double deviation) { return std::exp(Normal(stream, mean, deviation)); }

double StandardCauchy(Stream* stream) {
  const double numerator = StandardNormal(stream);
  return numerator / StandardNormal(stream);
}

double StandardT(Stream* stream, double freedom) {
  const double numerator = std::sqrt(freedom / 2) * StandardNormal(stream);
  return numerator / std::sqrt(StandardGamma(stream, freedom / 2));
}

double StandardExponential(Stream* stream) { return -std::log(1 - Uniform(stream)); }

double Exponential(Stream* stream, double scale) { return scale * StandardExponential(stream); }

double Pareto(Stream* stream, double shape) { return std::exp(StandardExponential(stream) / shape) - 1; }

double Weibull(Stream* stream, double shape) { return std::pow(StandardExponential(stream), 1 / shape); }

double Rayleigh(Stream* stream, double scale) { return scale * std::sqrt(-2 * std::log1p(-Uniform(stream))); }

double StandardGamma(Stream* stream, double shape) {
  if (shape == 1) return StandardExponential(stream);
  return shape < 1 ? GammaBelowOne(stream, shape) : GammaAboveOne(stream, shape);
}

double Gamma(Stream* stream, double shape, double scale) { return scale * StandardGamma(stream, shape); }

double ChiSquare(Stream* stream, double freedom) { return Gamma(stream, freedom / 2, 2); }

double Beta(Stream* stream, double a, double b) {
  if (a <= 1 && b <= 1) return BetaOfSmallShapes(stream, a, b);
  const double share = StandardGamma(stream, a);
  return share / (share + StandardGamma(stream, b));
}

// Both ways invert the distribution function: by adding up its terms if they fall quickly, and otherwise by a formula.
int64_t Geometric(Stream* stream, double chance) {
  const double level = Uniform(stream);
  if (chance < 1.0 / 3) return static_cast<int64_t>(std::ceil(std::log1p(-level) / std::log(1 - chance)));
  int64_t trials = 1;
  for (double term = chance, total = chance; level > total; ++trials) total += term *= 1 - chance;
  return trials;
}

// Inverts the distribution function term by term, and starts again if rounding carries it far into the tail.
int64_t SmallBinomial(Stream* stream, int64_t trials, double chance) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double failure = 1 - chance;
  const double mean = real(trials) * chance;
  const auto most = static_cast<int64_t>(std::min(real(trials), mean + 10 * std::sqrt(mean * failure + 1)));
  const double first_term = std::exp(real(trials) * std::log(failure));
  while (true) {
    double level = Uniform(stream);
    double term = first_term;
    for (int64_t successes = 0; successes <= most; ++successes) {
      if (level <= term) return successes;
      level -= term;
      term = real(trials - successes) * chance * term / (real(successes + 1) * failure);
    }
  }
}

}  // namespace suture::numpy::legacy
