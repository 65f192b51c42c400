// Samples the distributions that a RandomState draws otherwise than a Generator does. NumPy does not export its own
// functions for these, but has frozen their streams, so each must take the same bits and round in the same order.
#pragma once

#include <numpy/random/bitgen.h>

#include <cstdint>

namespace suture::numpy::legacy {

// A RandomState holds this. Normal numbers come in pairs, of which it keeps one for the next draw.
struct Stream {
  bitgen_t* bits;
  int has_spare_normal;
  double spare_normal;
};

double StandardNormal(Stream* stream);
double Normal(Stream* stream, double mean, double deviation);
double Lognormal(Stream* stream, double mean, double deviation);
double StandardCauchy(Stream* stream);
double StandardT(Stream* stream, double freedom);
double StandardExponential(Stream* stream);
double Exponential(Stream* stream, double scale);
double Pareto(Stream* stream, double shape);
double Weibull(Stream* stream, double shape);
double Rayleigh(Stream* stream, double scale);
double StandardGamma(Stream* stream, double shape);
double Gamma(Stream* stream, double shape, double scale);
double ChiSquare(Stream* stream, double freedom);
double Beta(Stream* stream, double a, double b);
int64_t Geometric(Stream* stream, double chance);
// This serves a chance of at most a half, with at most 30 expected successes.
int64_t SmallBinomial(Stream* stream, int64_t trials, double chance);

}  // namespace suture::numpy::legacy
