#include "operators/spectrum.hpp"

#include <bit>
#include <cstring>
#include <map>
#include <ranges>

#include "base/simd.hpp"
#include "operators/batched_fft.hpp"

// On a CPU, a spectrum is bands of 16 vertical frequencies, each with all the horizontal ones. So
// both directions are transformed in vector instructions, with one transposition between them.

namespace tessera {
namespace {

constexpr Index lanes = Lanes::count;
/// Real columns go in pairs, as the two parts of one complex signal.
constexpr Index strip_width = 2 * lanes;

using Square = std::array<Lanes, lanes>;
using Four [[gnu::vector_size(16)]] = float;

bool is_batched(Size size, at::Device device) {
  return device.is_cpu() && BatchedFft::suits(size.rows) && BatchedFft::suits(size.cols) &&
         size.cols % 4 == 0;
}

const BatchedFft& fft_of(Index length) {
  thread_local std::map<Index, BatchedFft> plans;
  return plans.try_emplace(length, length).first->second;
}

Index bands_of(Size size) { return ceil_div(size.rows / 2 + 1, lanes); }

/// Lane j of to[i] becomes lane i of from[j]. Both counts are multiples of 4.
TESSERA_KERNEL void transpose(const Lanes* from, Index from_count, Lanes* to, Index to_count) {
  const auto low = [](Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  for (Index i = 0; i < to_count; i += 4) {
    for (Index j = 0; j < from_count; j += 4) {
      for (const auto part : {&Lanes::re, &Lanes::im}) {
        std::array<Four, 4> x;
        for (Index k = 0; k < 4; ++k) std::memcpy(&x[k], &(from[j + k].*part)[i], sizeof(Four));
        for (Index round = 0; round < 2; ++round)
          x = {low(x[0], x[2]), high(x[0], x[2]), low(x[1], x[3]), high(x[1], x[3])};
        for (Index k = 0; k < 4; ++k) std::memcpy(&(to[i + k].*part)[j], &x[k], sizeof(Four));
      }
    }
  }
}

/// From a + i b at a frequency and at its opposite, to the real signals a and b at that frequency.
TESSERA_KERNEL void separate(const Lanes& up, const Lanes& down, Lanes& a, Lanes& b) {
#pragma omp simd
  for (Index i = 0; i < lanes; ++i) {
    a.re[i] = (up.re[i] + down.re[i]) / 2;
    a.im[i] = (up.im[i] - down.im[i]) / 2;
    b.re[i] = (up.im[i] + down.im[i]) / 2;
    b.im[i] = (down.re[i] - up.re[i]) / 2;
  }
}

TESSERA_KERNEL void combine(const Lanes& a, const Lanes& b, float scale, Lanes& up, Lanes& down) {
#pragma omp simd
  for (Index i = 0; i < lanes; ++i) {
    up.re[i] = scale * (a.re[i] - b.im[i]);
    up.im[i] = scale * (b.re[i] + a.im[i]);
    down.re[i] = scale * (a.re[i] + b.im[i]);
    down.im[i] = scale * (b.re[i] - a.im[i]);
  }
}

/// As much memory as a Lanes takes.
TESSERA_KERNEL void prefetch(const void* first) {
  __builtin_prefetch(first);
  __builtin_prefetch(static_cast<const float*>(first) + lanes);
}

/// Some columns of one plane, and their place in the first band of its spectrum.
struct Strip {
  float* pixels;
  Lanes* frequencies;
  Index width;
  Size size;

  /// Of the columns that are the real part, or the imaginary part.
  Index width_of(Index half) const { return std::clamp<Index>(width - half * lanes, 0, lanes); }
  Lanes* in_band(Index band, Index half) const {
    return frequencies + band * size.cols + half * lanes;
  }
  /// Processors do not foresee steps as long as a row.
  void prefetch_next(Index row) const {
    for (const Index half : {0, 1})
      __builtin_prefetch(pixels + row * size.cols + width + half * lanes, 0, 2);
  }
  /// Nor as long as a band. This asks for two of its columns.
  void prefetch_band(Index band, Index column) const {
    for (const Index half : {0, 1}) prefetch(in_band(band, half) + column);
  }
};

/// A length that the compiler knows makes this a few instructions.
TESSERA_KERNEL void copy_row(void* to, const void* from, Index width) {
  width == strip_width ? std::memcpy(to, from, sizeof(Lanes))
                       : std::memcpy(to, from, width * sizeof(float));
}

TESSERA_WIDEST_SIMD void to_bands(const Strip strip, std::span<Lanes> line) {
  const auto [rows, cols] = strip.size;
  if (strip.width < strip_width) std::ranges::fill(line, Lanes{});
  for (Index row = 0; row < rows; ++row) {
    copy_row(&line[row], strip.pixels + row * cols, strip.width);
    strip.prefetch_next(row);
  }
  const BatchedFft& fft = fft_of(rows);
  fft.forward(line);
  std::array<Square, 2> halves;
  for (Index band = 0; band < bands_of(strip.size); ++band) {
    for (Index k = 0; k < lanes; ++k) {
      const Index frequency = std::min(band * lanes + k, rows);
      // Copies, without which GCC leaves the loop scalar.
      const std::array both{line[fft.place_of(frequency)], line[fft.place_of(rows - frequency)]};
      separate(both[0], both[1], halves[0][k], halves[1][k]);
      strip.prefetch_band(band + 1, k);
    }
    for (const Index half : {0, 1})
      transpose(halves[half].data(), lanes, strip.in_band(band, half), strip.width_of(half));
  }
}

TESSERA_WIDEST_SIMD void from_bands(const Strip strip, std::span<Lanes> line) {
  const auto [rows, cols] = strip.size;
  const BatchedFft& fft = fft_of(rows);
  const auto scale = static_cast<float>(ratio(1, strip.size.area()));
  std::array<Square, 2> halves{};
  for (Index band = 0; band < bands_of(strip.size); ++band) {
    for (const Index half : {0, 1})
      transpose(strip.in_band(band, half), strip.width_of(half), halves[half].data(), lanes);
    for (Index k = 0; k < lanes && band * lanes + k <= rows / 2; ++k) {
      combine(halves[0][k], halves[1][k], scale, line[fft.place_of(band * lanes + k)],
              line[fft.place_of(rows - band * lanes - k)]);
      strip.prefetch_band(band + 2, k);
    }
  }
  fft.backward(line);
  for (Index row = 0; row < rows; ++row) {
    copy_row(strip.pixels + row * cols, &line[row], strip.width);
    strip.prefetch_next(row);
  }
}

using Paired = std::array<float, 2 * lanes>;

/// From the order of Lanes to that of complex numbers, in place.
TESSERA_WIDEST_SIMD void pair_up(std::span<Lanes> band) {
  for (Lanes& element : band) {
    Paired paired;
#pragma omp simd
    for (Index i = 0; i < lanes; ++i) {
      paired[2 * i] = element.re[i];
      paired[2 * i + 1] = element.im[i];
    }
    element = std::bit_cast<Lanes>(paired);
  }
}

TESSERA_WIDEST_SIMD void unpair(std::span<Lanes> band) {
  for (Lanes& element : band) {
    const auto paired = std::bit_cast<Paired>(element);
#pragma omp simd
    for (Index i = 0; i < lanes; ++i) {
      element.re[i] = paired[2 * i];
      element.im[i] = paired[2 * i + 1];
    }
  }
}

/// Makes `sum` band * response, or adds that to it.
TESSERA_WIDEST_SIMD void weigh_into(std::span<Lanes> sum, const Lanes* band,
                                    const Complex* response, bool adds) {
  constexpr Index ahead = 24;
  for (std::size_t k = 0; k < sum.size(); ++k) {
    const Complex* const factors = response + k * lanes;
    prefetch(factors + ahead * lanes);
#pragma omp simd
    for (Index i = 0; i < lanes; ++i) {
      const float re = band[k].re[i] * factors[i].re - band[k].im[i] * factors[i].im;
      const float im = band[k].re[i] * factors[i].im + band[k].im[i] * factors[i].re;
      sum[k].re[i] = adds ? sum[k].re[i] + re : re;
      sum[k].im[i] = adds ? sum[k].im[i] + im : im;
    }
  }
}

Lanes* lanes_in(const Tensor& spectrum) { return static_cast<Lanes*>(spectrum.data_ptr()); }

template <class Task>
void for_each_band(const Tensor& spectrum, Index cols, Task task) {
  for (Index first = 0; first < spectrum.numel() / lanes; first += cols)
    task(std::span(lanes_in(spectrum) + first, cols));
}

void for_each_strip(const Tensor& image, const Tensor& spectrum,
                    void (&task)(Strip, std::span<Lanes>)) {
  const Size size = size_of(image);
  std::vector<Lanes> line(size.rows);
  for (Index plane = 0; plane < image.numel() / size.area(); ++plane) {
    for (Index left = 0; left < size.cols; left += strip_width) {
      task({image.data_ptr<float>() + plane * size.area() + left,
            lanes_in(spectrum) + plane * spectrum.size(-2) + left,
            std::min(strip_width, size.cols - left), size},
           line);
    }
  }
}

/// The leading axes of `other`, and then `size`.
std::vector<Index> shape_of_planes(const Tensor& other, Size size) {
  std::vector<Index> shape = other.sizes().slice(0, other.dim() - 2).vec();
  shape.insert(shape.end(), {size.rows, size.cols});
  return shape;
}

/// Room for the spectra of these planes.
Tensor bands_like(const Tensor& image) {
  const Size size = size_of(image);
  return at::empty(shape_of_planes(image, {bands_of(size) * size.cols, lanes}), at::kComplexFloat);
}

}  // namespace

Tensor to_spectrum(const Tensor& image) {
  const Size size = size_of(image);
  if (!is_batched(size, image.device())) return at::fft_rfft2(image);
  Tensor spectrum = bands_like(image);
  for_each_strip(image.contiguous(), spectrum, to_bands);
  for_each_band(spectrum, size.cols, [&](std::span<Lanes> band) {
    fft_of(size.cols).forward(band);
    pair_up(band);
  });
  return spectrum;
}

Tensor from_spectrum(const Tensor& spectrum, Size size) {
  if (!is_batched(size, spectrum.device()))
    return at::fft_irfft2(spectrum, at::IntArrayRef{size.rows, size.cols});
  const Tensor bands = spectrum.contiguous();
  for_each_band(bands, size.cols, [&](std::span<Lanes> band) {
    unpair(band);
    fft_of(size.cols).backward(band);
  });
  Tensor image = at::empty(shape_of_planes(bands, size));
  for_each_strip(image, bands, from_bands);
  return image;
}

Tensor filtered_sum(const std::vector<Filtering>& terms) {
  const Tensor& first = terms.front().image;
  const Size size = size_of(first);
  if (!is_batched(size, first.device())) {
    const Tensor sum = to_spectrum(first).mul_(terms.front().spectrum);
    for (const auto& [image, spectrum] : terms | std::views::drop(1))
      sum.addcmul_(to_spectrum(image), spectrum);
    return from_spectrum(sum, size);
  }
  // A plane at a time, and each band there and back while it is in the cache.
  const auto plane_of = [&](const Tensor& all, Index plane) {
    const Tensor planes =
        all.expand(shape_of_planes(first, size_of(all))).reshape({-1, all.size(-2), all.size(-1)});
    return planes[plane].contiguous();
  };
  const BatchedFft& fft = fft_of(size.cols);
  Tensor result = at::empty(first.sizes());
  for (Index plane = 0; plane < first.numel() / size.area(); ++plane) {
    std::vector<std::pair<Tensor, Tensor>> parts;
    for (const auto& [image, spectrum] : terms) {
      const Tensor pixels = plane_of(image, plane);
      parts.emplace_back(bands_like(pixels), plane_of(spectrum, plane).to(at::kComplexFloat));
      for_each_strip(pixels, parts.back().first, to_bands);
    }
    const Tensor& total = parts.front().first;
    for_each_band(total, size.cols, [&](std::span<Lanes> sum) {
      const Index offset = sum.data() - lanes_in(total);
      for (bool adds = false; const auto& [bands, response] : parts) {
        fft.forward({lanes_in(bands) + offset, sum.size()});
        weigh_into(sum, lanes_in(bands) + offset,
                   static_cast<const Complex*>(response.data_ptr()) + offset * lanes,
                   std::exchange(adds, true));
      }
      fft.backward(sum);
    });
    for_each_strip(plane_of(result, plane), total, from_bands);
  }
  return result;
}

}  // namespace tessera
