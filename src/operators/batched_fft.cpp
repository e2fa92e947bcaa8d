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
template <Index Radix, bool Forward, bool Twiddled>
TESSERA_KERNEL void butterfly_in_lane(Lanes* first, Index step, Index lane,
                                      const Few<Radix>& twiddles, const Few<Radix>& roots) {
  constexpr auto re = Forward ? &Lanes::re : &Lanes::im;
  constexpr auto im = Forward ? &Lanes::im : &Lanes::re;
  Few<Radix> x;
  for (Index i = 0; i < Radix; ++i) {
    x[i] = {(first[i * step].*re)[lane], (first[i * step].*im)[lane]};
    if (Twiddled && !Forward && i > 0) x[i] = x[i] * twiddles[i];
  }
  x = butterfly<Radix>(x, roots);
  for (Index i = 0; i < Radix; ++i) {
    if (Twiddled && Forward && i > 0) x[i] = x[i] * twiddles[i];
    (first[i * step].*re)[lane] = x[i].re;
    (first[i * step].*im)[lane] = x[i].im;
  }
}

/// Cooley and Tukey's step: splits each transform in `line` into Radix shorter ones, or joins them.
template <Index Radix, bool Forward>
TESSERA_KERNEL void pass(std::span<Lanes> line, const BatchedFft::Stage& stage) {
  const Index step = stage.length / Radix;
  const auto powers = [&](Index exponent) {
    Few<Radix> found;
    for (Index i = 0; i < Radix; ++i) found[i] = stage.roots[i * exponent];
    return found;
  };
  const Few<Radix> roots = powers(step);
  for (Index first = 0; first < std::ssize(line); first += stage.length) {
#pragma omp simd
    for (Index lane = 0; lane < Lanes::count; ++lane)
      butterfly_in_lane<Radix, Forward, false>(&line[first], step, lane, {}, roots);
    for (Index offset = 1; offset < step; ++offset) {
      const Few<Radix> twiddles = powers(offset);
#pragma omp simd
      for (Index lane = 0; lane < Lanes::count; ++lane)
        butterfly_in_lane<Radix, Forward, true>(&line[first + offset], step, lane, twiddles, roots);
    }
  }
}

template <bool Forward>
TESSERA_KERNEL void pass_of(std::span<Lanes> line, const BatchedFft::Stage& stage) {
  switch (stage.radix) {
    case 2: return pass<2, Forward>(line, stage);
    case 3: return pass<3, Forward>(line, stage);
    case 4: return pass<4, Forward>(line, stage);
    case 5: return pass<5, Forward>(line, stage);
    default: return pass<7, Forward>(line, stage);
  }
}

TESSERA_WIDEST_SIMD void split(std::span<Lanes> line, const BatchedFft::Stage& stage) {
  pass_of<true>(line, stage);
}

TESSERA_WIDEST_SIMD void join(std::span<Lanes> line, const BatchedFft::Stage& stage) {
  pass_of<false>(line, stage);
}

/// Empty if they do not make up the length. The last stage has no twiddles, which leaves a large
/// radix the registers that it needs.
std::vector<Index> radices_of(Index length) {
  std::vector<Index> radices;
  for (const Index radix : {4, 2, 3, 5, 7}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<Index>();
}

std::vector<Complex> roots_of_unity(Index order) {
  std::vector<Complex> roots;
  for (Index power = 0; power < order; ++power) {
    const double angle = -2 * std::numbers::pi * ratio(power, order);
    roots.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
  }
  return roots;
}

}  // namespace

bool BatchedFft::suits(Index length) { return !radices_of(length).empty(); }

BatchedFft::BatchedFft(Index length) {
  for (Index rest = length; const Index radix : radices_of(length)) {
    stages_.push_back({radix, rest, roots_of_unity(rest)});
    rest /= radix;
  }
  for (Index frequency = 0; frequency <= length; ++frequency) {
    Index place = 0;
    for (Index rest = frequency; const Stage& stage : stages_) {
      place = place * stage.radix + rest % stage.radix;
      rest /= stage.radix;
    }
    places_.push_back(place);
  }
}

// The first stage leaves parts that each stay in the fastest cache through all the others.
void BatchedFft::forward(std::span<Lanes> signals) const {
  split(signals, stages_.front());
  const Index part = std::ssize(signals) / stages_.front().radix;
  for (Index first = 0; first < std::ssize(signals); first += part) {
    for (const Stage& stage : stages_ | std::views::drop(1))
      split(signals.subspan(first, part), stage);
  }
}

void BatchedFft::backward(std::span<Lanes> spectra) const {
  const Index part = std::ssize(spectra) / stages_.front().radix;
  for (Index first = 0; first < std::ssize(spectra); first += part) {
    for (const Stage& stage : stages_ | std::views::drop(1) | std::views::reverse)
      join(spectra.subspan(first, part), stage);
  }
  join(spectra, stages_.front());
}

}  // namespace tessera
