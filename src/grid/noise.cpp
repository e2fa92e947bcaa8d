#include "grid/noise.hpp"

#include <random>

#include "base/timings.hpp"
#include "grid/philox.hpp"

namespace tessera {
namespace {

void fill_on_cpu(const philox::Job& job, bool normal) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return philox::fill_with_avx512(job, normal);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return philox::fill_with_avx2(job, normal);
#endif
  philox::fill_portably(job, normal);
}

Tensor noise(std::uint64_t key, bool normal, Index channels, const Box& box, at::Device device) {
  const PhaseTimer timer(Phase::noise);
  const bool on_gpu = device.is_cuda() && philox::fill_on_gpu != nullptr;
  const auto fill = on_gpu ? philox::fill_on_gpu : fill_on_cpu;
  const Box quads{round_down(box.top, 4), box.left, round_up(box.bottom, 4),
                  box.left + round_up(box.cols(), philox::columns_together)};
  const Tensor values =
      at::empty({channels, quads.rows(), quads.cols()}, on_gpu ? device : at::kCPU);
  fill({values.data_ptr<float>(), key, narrow(quads.top / 4), narrow(quads.left), narrow(channels),
        narrow(quads.rows() / 4), narrow(quads.cols())},
       normal);
  return crop(values, quads, box).to(device);
}

Box grid_of(const Tensor& image, const Box& box) {
  return box.coarsened(box.rows() / image.size(-2));
}

}  // namespace

NoiseKey NoiseKey::operator/(Index part) const {
  // The last word keeps these counters apart from those of pixels.
  const auto block = philox::encrypt<std::uint64_t>(
      {static_cast<std::uint32_t>(part), static_cast<std::uint32_t>(part >> 32), 0, 1}, key_);
  return NoiseKey(block.a << 32 | block.b);
}

NoiseKey NoiseKey::operator/(std::string_view part) const {
  NoiseKey key = *this / -1;
  for (const char letter : part) key = key / letter;
  return key;
}

Tensor NoiseKey::normal(Index channels, const Box& box, at::Device device) const {
  return noise(key_, true, channels, box, device);
}

Tensor NoiseKey::uniform(Index channels, const Box& box, at::Device device) const {
  return noise(key_, false, channels, box, device);
}

Tensor NoiseKey::normal_like(const Tensor& image, const Box& box) const {
  return normal(image.size(0), grid_of(image, box), image.device());
}

Tensor NoiseKey::uniform_like(const Tensor& image, const Box& box) const {
  return uniform(image.size(0), grid_of(image, box), image.device());
}

Tensor NoiseKey::poisson(const Tensor& mean, const Box& box) const {
  constexpr double many = 40;
  const Tensor u = uniform_like(mean, box);
  // For many counts, a normal quantile corrected for skew; for few, the exact distribution.
  const Tensor z = at::special_ndtri(u);
  const Tensor counts = (mean + z * mean.sqrt() + (z * z - 1) / 6).round();
  const Tensor few = mean < many;
  const Tensor rate = mean.masked_select(few).to(at::kDouble);
  Tensor term = (-rate).exp();
  Tensor left = u.masked_select(few) - term;
  Tensor exact = at::zeros_like(rate);
  for (int k = 1; any_true(left > 0); ++k) {
    exact += left > 0;
    left -= term.mul_(rate).div_(k);
  }
  return counts.masked_scatter(few, exact.to(at::kFloat));
}

double Dice::uniform(double low, double high) {
  return std::lerp(low, high, (static_cast<double>(key().bits() >> 12) + 0.5) * 0x1p-52);
}

double Dice::normal() {
  const std::uint64_t bits = key().bits();
  return philox::to_normal(static_cast<std::uint32_t>(bits), bits >> 32).first;
}

Index Dice::poisson(double mean) {
  struct Engine {
    using result_type = std::uint64_t;
    static constexpr result_type min() { return 0; }
    static constexpr result_type max() { return UINT64_MAX; }
    result_type operator()() const { return dice->key().bits(); }
    Dice* dice;
  } engine{this};
  return mean > 0 ? std::poisson_distribution<Index>(mean)(engine) : 0;
}

}  // namespace tessera
