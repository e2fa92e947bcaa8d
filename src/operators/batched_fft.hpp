#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/numbers.hpp"

namespace tessera {

struct Complex {
  float re, im;
};

/// One element of each of 16 signals, laid out for vector instructions.
struct alignas(64) Lanes {
  static constexpr Index count = 16;
  std::array<float, count> re, im;
};

/// Fourier transforms of one length, 16 at a time and in place. Frequencies are left in a
/// scrambled order, which no convolution minds. Neither direction is normalised.
class BatchedFft {
 public:
  /// Splits transforms of `length` into `radix` shorter ones.
  struct Stage {
    Index radix;
    Index length;
    std::vector<Complex> roots;  ///< Of unity, of that order.
  };

  /// Whether the length has no prime factor over 7.
  static bool suits(Index length);
  explicit BatchedFft(Index length);

  void forward(std::span<Lanes> signals) const;
  void backward(std::span<Lanes> spectra) const;
  /// Where a frequency from 0 to the length is left.
  Index place_of(Index frequency) const { return places_[frequency]; }

 private:
  std::vector<Stage> stages_;
  std::vector<Index> places_;
};

}  // namespace tessera
