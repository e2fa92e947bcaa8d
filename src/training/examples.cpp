#include "training/examples.hpp"

#include <numbers>

#include "base/filters.hpp"
#include "synthetic/scenes.hpp"

namespace tessera {
namespace {

Box square_box(Index side) { return Box::of({side, side}); }

/// A patch turned by any angle and reduced by up to 2.5, sampled twice over against aliasing.
Tensor warped_crop(const Tensor& image, Index side, Dice& dice) {
  const double zoom = dice.log_uniform(0.9, 2.5);
  const double angle = dice.chance(0.5) ? 0 : dice.uniform(0, std::numbers::pi / 2);
  const double spread = zoom * static_cast<double>(side) * (std::cos(angle) + std::sin(angle));
  const Index source_side = std::min({ceil_index(spread), image.size(1), image.size(2)});
  const double scale = 1 / (std::cos(angle) + std::sin(angle));
  const double c = scale * std::cos(angle);
  const double s = scale * std::sin(angle);
  const Index oversampling = ratio(source_side, side) * scale > 1.4 ? 2 : 1;
  const Tensor grid =
      at::affine_grid_generator(at::tensor({c, -s, 0.0, s, c, 0.0}, at::kFloat).view({1, 2, 3}),
                                {1, 1, oversampling * side, oversampling * side}, false);
  constexpr Index bicubic = 2;
  constexpr Index reflect = 2;
  const Tensor source = random_crop(image, source_side, dice).unsqueeze(0);
  return shrink(at::grid_sampler_2d(source, grid, bicubic, reflect, false)[0], oversampling);
}

/// Smooth random relief, with features about `scale` pixels wide.
Tensor relief(Index side, Index scale, NoiseKey key) {
  const Tensor coarse = key.normal(1, square_box(ceil_div(side, scale)), at::kCPU);
  return crop(smooth(enlarge(coarse, scale), scale / 4), square_box(round_up(side, scale)),
              square_box(side));
}

/// So that few pictures stand for many: other colours, or another mix of them as grey.
Tensor recolour(const Tensor& patch, Index channels, Dice& dice) {
  if (patch.size(0) == 1) return with_channels(patch, channels);
  if (channels == 1) {
    const Tensor mix = dice.key().uniform(3, square_box(1), at::kCPU).square();
    return (patch * mix).sum(0, /*keepdim=*/true) / mix.sum();
  }
  if (dice.chance(0.6)) return patch;
  const Tensor grey = with_channels(patch, 1);
  const Tensor gains = (0.15 * dice.key().normal(3, square_box(1), at::kCPU)).exp();
  const Tensor turned = patch.roll(dice.below(3), 0);
  return (grey + dice.uniform(0.3, 1.8) * (turned - grey)) * gains;
}

class Maker {
 public:
  Maker(const ExampleMaker& from, NoiseKey key) : from_(from), side_(from.side), dice_(key) {}

  Example make() {
    const double pick = dice_.chance(from_.synthetic_share) ? dice_.uniform() : -1;
    if (pick > 0.72) {
      const Tensor stars = scene(SceneKind::stars, from_.channels);
      return with_level(stars, dice_.log_uniform(0.2, 2e4), 0.25);
    }
    const Tensor clean = pick < 0      ? photograph()
                         : pick < 0.5  ? textured_leaves()
                         : pick < 0.58 ? scene(SceneKind::cascade, from_.channels)
                                       : scene(SceneKind::cells, from_.channels);
    // Most of a cycle's sweeps are in the middle range.
    return with_level(
        clean, dice_.chance(0.7) ? dice_.log_uniform(0.02, 0.35) : dice_.log_uniform(0.001, 2),
        0.08);
  }

 private:
  Tensor scene(SceneKind kind, Index channels) {
    return Scene::varied(kind, channels, dice_).draw(square_box(side_));
  }

  Tensor photograph() {
    const Tensor& image = from_.images[dice_.below(std::ssize(from_.images))];
    // Of two tries, keep the busier one more often: flat sky teaches little.
    const auto attempt = [&] {
      return dice_.chance(0.4) ? random_crop(image, side_, dice_)
                               : warped_crop(image, side_, dice_);
    };
    Tensor patch = attempt();
    if (dice_.chance(0.6)) {
      const Tensor other = attempt();
      if (scalar(gradient_energy(other).sum()) > scalar(gradient_energy(patch).sum()))
        patch = other;
    }
    patch = recolour(patch, from_.channels, dice_);
    if (dice_.chance(0.4)) patch = patch.sign() * patch.abs().pow(dice_.log_uniform(0.6, 1.6));
    if (dice_.chance(0.25)) patch = patch + grain();
    return dice_.chance(0.1) ? 1 - patch : patch;
  }

  Tensor grain() {
    const Tensor white = dice_.key().normal(1, square_box(side_), at::kCPU);
    const Tensor clumped = at::lerp(white, 3 * box_mean(white, 1), dice_.uniform());
    return dice_.log_uniform(0.002, 0.02) * clumped;
  }

  Tensor textured_leaves() {
    Tensor leaves = scene(SceneKind::leaves, from_.channels);
    if (dice_.chance(0.7)) {
      const Tensor moves =
          at::cat({relief(side_, 16, dice_.key()), relief(side_, 16, dice_.key())});
      const Tensor warp = 2.0 * dice_.uniform(0, 3) / static_cast<double>(side_) * moves;
      const Tensor grid =
          at::affine_grid_generator(at::eye(2, 3).unsqueeze(0), {1, 1, side_, side_}, false);
      leaves =
          at::grid_sampler_2d(leaves.unsqueeze(0), grid + warp.permute({1, 2, 0}), 2, 2, false)[0];
    }
    if (!from_.images.empty() && dice_.chance(0.6)) {
      const Tensor texture = photograph();
      const Tensor by_leaf = (4 * leaves.mean(0) + dice_.uniform(0, 6)).sin();
      leaves = leaves + dice_.uniform(0.2, 1) * (texture - texture.mean()) * by_leaf;
    }
    leaves = at::lerp(leaves, box_mean(leaves, 1), dice_.uniform(0, 0.9));
    leaves *= dice_.uniform(0.4, 1.2);
    return leaves + grain();
  }

  /// A level that is uniform, or with probability `varies` wanders or follows the brightness.
  Example with_level(const Tensor& clean, double level, double varies) {
    Tensor map = at::full({1, side_, side_}, level);
    if (dice_.chance(varies)) {
      const Index scale = Index{8} << dice_.below(3);
      const Tensor wander = relief(side_, scale, dice_.key());
      map *= (dice_.uniform(0, 1.2) * wander).exp();
      if (dice_.chance(0.5)) {
        const Tensor bright = smooth(box_max((clean - clean.median()).abs().mean(0, true), 4), 4);
        map = at::hypot(map, (dice_.log_uniform(0.03, 3) * level * bright).sqrt());
      }
    }
    return {clean, map};
  }

  const ExampleMaker& from_;
  Index side_;
  Dice dice_;
};

}  // namespace

Tensor random_crop(const Tensor& image, Index side, Dice& dice) {
  const Size size = size_of(image);
  const Index top = dice.below(size.rows - side + 1);
  const Box part = Box::at(top, dice.below(size.cols - side + 1), {side, side});
  return crop(image, Box::of(size), part);
}

Example ExampleMaker::operator()(NoiseKey key) const { return Maker(*this, key).make(); }

}  // namespace tessera
