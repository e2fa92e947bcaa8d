#include "operators/batched_fft.hpp"

#include <numbers>
#include <ranges>

#include "base/simd.hpp"

namespace tessera {
namespace {

TESSERA_KERNEL Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
TESSERA_KERNEL Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
TESSERA_KERNEL Complex operator*(float a, Complex b) { return {a * b.re, a * b.im}; }
TESSERA_KERNEL Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
TESSERA_KERNEL Complex times_i(Complex a) { return {-a.im, a.re}; }

template <Index Radix>
using Few = std::array<Complex, Radix>;

/// The transform of a few values, given the roots of unity of that order.
template <Index Radix>
TESSERA_KERNEL Few<Radix> butterfly(const Few<Radix>& x, const Few<Radix>& roots) {
  if constexpr (Radix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (Radix == 4) {
    const Complex turned = times_i(x[1] - x[3]);
    return {x[0] + x[2] + (x[1] + x[3]), x[0] - x[2] - turned, x[0] + x[2] - (x[1] + x[3]),
            x[0] - x[2] + turned};
  } else {
    // Opposite values share a cosine and a sine, and so do opposite frequencies.
    Few<Radix> y{x[0]};
    for (Index k = 1; 2 * k < Radix; ++k) {
      y[0] = y[0] + (x[k] + x[Radix - k]);
      Complex even = x[0] + roots[k].re * (x[1] + x[Radix - 1]);
      Complex odd = roots[k].im * (x[1] - x[Radix - 1]);
      for (Index j = 2; 2 * j < Radix; ++j) {
        even = even + roots[j * k % Radix].re * (x[j] + x[Radix - j]);
        odd = odd + roots[j * k % Radix].im * (x[j] - x[Radix - j]);
      }
      y[k] = even + times_i(odd);
      y[Radix - k] = even - times_i(odd);
    }
    return y;
  }
}

/// Going backward is going forward with the real and imaginary parts exchanged.
template <Index Radix, bool Forward>
TESSERA_KERNEL void butterfly_in_lane(Lanes* first, Index step, Index lane,
                                      const Few<Radix>& twiddles, const Few<Radix>& roots) {
  constexpr auto re = Forward ? &Lanes::re : &Lanes::im;
  constexpr auto im = Forward ? &Lanes::im : &Lanes::re;
  Few<Radix> x;
  for (Index i = 0; i < Radix; ++i) {
    x[i] = {(first[i * step].*re)[lane], (first[i * step].*im)[lane]};
    if (!Forward && i > 0) x[i] = x[i] * twiddles[i];
  }
  x = butterfly<Radix>(x, roots);
  for (Index i = 0; i < Radix; ++i) {
    if (Forward && i > 0) x[i] = x[i] * twiddles[i];
    (first[i * step].*re)[lane] = x[i].re;
    (first[i * step].*im)[lane] = x[i].im;
  }
}

/// Cooley and Tukey's step: splits each of `parts` transforms into Radix shorter ones, or joins
/// them.
template <Index Radix, bool Forward>
TESSERA_KERNEL void pass(std::span<Lanes> line, Index parts, const Complex* all_roots) {
  const Index step = std::ssize(line) / (parts * Radix);
  const auto powers = [&](Index exponent) {
    Few<Radix> found;
    for (Index i = 0; i < Radix; ++i) found[i] = all_roots[i * exponent * parts];
    return found;
  };
  const Few<Radix> roots = powers(step);
  for (Index first = 0; first < std::ssize(line); first += Radix * step) {
    for (Index offset = 0; offset < step; ++offset) {
      const Few<Radix> twiddles = powers(offset);
#pragma omp simd
      for (Index lane = 0; lane < Lanes::count; ++lane)
        butterfly_in_lane<Radix, Forward>(&line[first + offset], step, lane, twiddles, roots);
    }
  }
}

template <bool Forward>
TESSERA_KERNEL void pass_of(Index radix, std::span<Lanes> line, Index parts, const Complex* roots) {
  switch (radix) {
    case 2: return pass<2, Forward>(line, parts, roots);
    case 3: return pass<3, Forward>(line, parts, roots);
    case 4: return pass<4, Forward>(line, parts, roots);
    case 5: return pass<5, Forward>(line, parts, roots);
    default: return pass<7, Forward>(line, parts, roots);
  }
}

TESSERA_WIDEST_SIMD void split_by(Index radix, std::span<Lanes> line, Index parts,
                                  const Complex* roots) {
  pass_of<true>(radix, line, parts, roots);
}

TESSERA_WIDEST_SIMD void join_by(Index radix, std::span<Lanes> line, Index parts,
                                 const Complex* roots) {
  pass_of<false>(radix, line, parts, roots);
}

/// Empty if they do not make up the length.
std::vector<Index> radices_of(Index length) {
  std::vector<Index> radices;
  for (const Index radix : {7, 5, 3, 4, 2}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<Index>();
}

}  // namespace

bool BatchedFft::suits(Index length) { return !radices_of(length).empty(); }

BatchedFft::BatchedFft(Index length) : radices_(radices_of(length)) {
  for (Index frequency = 0; frequency <= length; ++frequency) {
    const double angle = -2 * std::numbers::pi * ratio(frequency, length);
    roots_.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    Index place = 0;
    for (Index rest = frequency; const Index radix : radices_) {
      place = place * radix + rest % radix;
      rest /= radix;
    }
    places_.push_back(place);
  }
}

void BatchedFft::forward(std::span<Lanes> signals) const {
  for (Index parts = 1; const Index radix : radices_) {
    split_by(radix, signals, parts, roots_.data());
    parts *= radix;
  }
}

void BatchedFft::backward(std::span<Lanes> spectra) const {
  for (Index parts = std::ssize(spectra); const Index radix : radices_ | std::views::reverse) {
    parts /= radix;
    join_by(radix, spectra, parts, roots_.data());
  }
}

}  // namespace tessera
