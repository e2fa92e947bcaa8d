#include "networks/tiled.hpp"

#include <numbers>
#include <set>

#include "base/filters.hpp"
#include "base/timings.hpp"

namespace tessera {
namespace {

/// Small patches go through a network together, so that its weights are read once for many.
Index pixels_in_a_batch(at::Device device) { return device.is_cpu() ? 8192 : 512 * 512; }

/// Where patches start along one axis: on a shifted lattice, but inside the domain.
std::set<Index> patch_starts(Index first, Index last, Index domain_first, Index domain_last,
                             Index side, Index shift) {
  const Index step = side - side / 4;
  std::set<Index> starts;
  for (Index start = round_down(first - side, step) + shift % step; start < last + side;
       start += step) {
    const Index inside = std::max(domain_first, std::min(start, domain_last - side));
    if (inside < last && inside + side > first) starts.insert(inside);
  }
  return starts;
}

/// A colour network sees a single band as a grey picture. Noise added to the colour differences
/// makes the noise white again, at sqrt(3) times the level.
Tensor denoise_as_grey(const Denoiser& denoiser, const Tensor& bands, const Tensor& level,
                       const Tensor& white) {
  const Tensor wider = std::numbers::sqrt3_v<float> * level;
  return denoiser.denoise(bands + wider * (white - white.mean(1, true)), wider).mean(1, true);
}

}  // namespace

struct TiledDenoiser::Call {
  Tensor noisy;
  Tensor level;
  Box window;
  Index symmetry;
  NoiseKey key;
};

TiledDenoiser::TiledDenoiser(std::shared_ptr<const Denoiser> denoiser, const Box& domain, Mode mode)
    : denoiser_(std::move(denoiser)),
      domain_(domain),
      mode_(mode),
      halo_(std::max(traits().patch, mode == Mode::faithful ? traits().reach : traits().halo)) {}

Tensor TiledDenoiser::operator()(const Tensor& noisy, const Tensor& level, const Box& core,
                                 NoiseKey key) const {
  const PhaseTimer timer(Phase::network);
  Dice dice(key);
  const auto roll = [&](Index count) { return mode_ == Mode::sampling ? dice.below(count) : 0; };
  // Networks that see a whole patch know which way is up, so they are only mirrored.
  const Call call{noisy, level, window(core), roll(traits().patch > 0 ? 2 : 8), dice.key()};
  if (traits().patch > 0)
    return blend_patches(call, core, {roll(traits().patch), roll(traits().patch)});

  const Index stride = traits().stride;
  Box part = (core.grown(halo_) & domain_).coarsened(stride).refined(stride);
  if (mode_ == Mode::sampling && stride > 1) {
    // One stride larger, so that the shape is the same for every shift.
    const Box needed = core.grown(halo_) & domain_;
    const Size size{round_up(needed.rows(), stride) + stride,
                    round_up(needed.cols(), stride) + stride};
    const Size shift{roll(stride), roll(stride)};
    part = Box::at(needed.top - shift.rows, needed.left - shift.cols, size);
  }
  return crop(run(call, {&part, 1})[0], part, core);
}

Tensor TiledDenoiser::run(const Call& call, std::span<const Box> parts) const {
  const auto batch_of = [&](const auto& image_on) {
    std::vector<Tensor> images;
    for (const Box& part : parts) images.push_back(image_on(part));
    return turn(at::stack(images), call.symmetry);
  };
  const auto cut = [&](const Tensor& image) {
    return batch_of([&](const Box& part) { return mirrored(image, call.window, part); });
  };
  const Tensor noisy = cut(call.noisy);
  const Tensor level = size_of(call.level).area() > 1 ? cut(call.level) : call.level.unsqueeze(0);
  const auto shared = [&](const Tensor& levels) {
    return traits().takes_level_map ? levels : levels.mean({1, 2, 3}, /*keepdim=*/true);
  };
  if (noisy.size(1) == traits().channels)
    return turn_back(denoiser_->denoise(noisy, shared(level)), call.symmetry);
  std::vector<Tensor> bands;
  for (Index band = 0; band < noisy.size(1); ++band) {
    const Tensor one = noisy.narrow(1, band, 1);
    const Tensor own = shared(level.narrow(1, band % level.size(1), 1));
    const auto white = [&](const Box& part) {
      return (call.key / band).normal(3, part, one.device());
    };
    bands.push_back(traits().channels == 1
                        ? denoiser_->denoise(one, own)
                        : denoise_as_grey(*denoiser_, one, own, batch_of(white)));
  }
  return turn_back(at::cat(bands, 1), call.symmetry);
}

Tensor TiledDenoiser::blend_patches(const Call& call, const Box& core, Size shift) const {
  const Index side = traits().patch;
  const Tensor steps = at::arange(1, side + 1, call.noisy.options());
  const Tensor ramp = at::minimum(steps, steps.flip(0)).clamp_max(side / 4);
  const Tensor weight = at::outer(ramp, ramp);
  const Tensor sum = at::zeros({call.noisy.size(0), core.rows(), core.cols()}, weight.options());
  const Tensor total = at::zeros({core.rows(), core.cols()}, weight.options());
  std::vector<Box> patches;
  for (const Index top :
       patch_starts(core.top, core.bottom, domain_.top, domain_.bottom, side, shift.rows)) {
    for (const Index left :
         patch_starts(core.left, core.right, domain_.left, domain_.right, side, shift.cols))
      patches.push_back(Box::at(top, left, {side, side}));
  }
  const std::size_t together = ceil_div(pixels_in_a_batch(weight.device()), side * side);
  for (std::span<const Box> rest = patches; !rest.empty();) {
    const auto batch = rest.first(std::min(together, rest.size()));
    rest = rest.subspan(batch.size());
    const Tensor weighted = run(call, batch) * weight;
    for (Index i = 0; const Box& patch : batch) {
      const Box both = patch & core;
      crop(sum, core, both).add_(crop(weighted[i++], patch, both));
      crop(total, core, both).add_(crop(weight, patch, both));
    }
  }
  return sum / total;
}

}  // namespace tessera
