#include "calibration/mosaic.hpp"

#include "base/filters.hpp"
#include "operators/fourier.hpp"
#include "synthetic/scenes.hpp"

namespace tessera {
namespace {

constexpr Index full_cell = 64;
constexpr Index most_candidates = 160;
constexpr Index pages_with_holes = 8;

/// Squares of this side from all the images, count x channels x side x side. Halving an image gives
/// sharper and busier ones, as few pictures are sharp to the pixel and some inputs are.
Tensor cut_up(const std::vector<Tensor>& images, Index side, Index channels) {
  std::vector<Tensor> squares;
  for (const Tensor& image : images) {
    for (const Index factor : {1, 2}) {
      const Tensor reduced = shrink(with_channels(image, channels), factor);
      const Box whole = Box::of(size_of(reduced));
      const Tensor fitted = mirrored(reduced, whole, hull(whole, Box::of({side, side})));
      const Tensor all =
          fitted.unfold(1, side, side).unfold(2, side, side).flatten(1, 2).transpose(0, 1);
      squares.push_back(all.slice(0, 0, std::nullopt,
                                  ceil_div(all.size(0) * std::ssize(images), most_candidates)));
    }
  }
  return at::cat(squares);
}

/// The usual level of each patch and channel, which a few stars do not move.
Tensor background(const Tensor& patches) {
  return std::get<0>(shrink_seen(patches, 8).flatten(2).nanmedian(2))
      .nan_to_num(0.5)
      .unsqueeze(2)
      .unsqueeze(3);
}

/// How much contrast grey patches have at several scales, and how much of it is in a few pixels.
Tensor looks(const Tensor& patches, double noise) {
  std::vector<Tensor> measures;
  for (const Index lag : {1, 3, 9}) {
    const Tensor steps = at::cat({(patches.slice(1, lag) - patches.slice(1, 0, -lag)).flatten(1),
                                  (patches.slice(2, lag) - patches.slice(2, 0, -lag)).flatten(1)},
                                 1)
                             .abs_();
    measures.push_back((steps.nanmean(1) + noise / 4).log());
    measures.push_back((steps.square().nanmean(1).sqrt() + noise / 4).log());
  }
  return at::stack(measures, 1).nan_to_num(0);
}

/// Blocks of the data, repeated or cut to this side.
Tensor resized(const Tensor& blocks, Index side) {
  return blocks.repeat({1, 1, ceil_div(side, blocks.size(2)), ceil_div(side, blocks.size(3))})
      .slice(2, 0, side)
      .slice(3, 0, side);
}

/// The level nearest to `wanted` at which a patch stays between 0 and 1, beyond which some networks
/// fail. One with a wider range starts from 0 or below.
Tensor level_for(const Tensor& patch, const Tensor& wanted) {
  const Tensor lowest = -patch.amin({1, 2}, true);
  const Tensor highest = 1 - patch.amax({1, 2}, true);
  return at::where(lowest < highest, wanted.clamp(lowest, highest), at::minimum(wanted, lowest));
}

/// Spreads the step at each join over a few pixels either side. A join would otherwise be the
/// sharpest edge of all, and its doubt would leak into the cues of the patches beside it.
Tensor without_joins(const Tensor& image, const std::vector<Box>& patches) {
  constexpr double spread = 8;
  const Box whole = Box::of(size_of(image));
  Tensor bends = at::zeros_like(image);
  for (const Index axis : {1, 2}) {
    const Tensor is_join = at::zeros_like(image[0]);
    for (const Box& patch : patches) crop(is_join, whole, patch).select(axis - 1, 0).fill_(1);
    const Tensor steps = is_join * (image - image.roll(1, axis));
    bends += steps - steps.roll(-1, axis);
  }
  return image -
         filter(bends, 1 / (laplacian_spectrum(whole.size(), at::kCPU) + 1 / square(spread)));
}

class Builder {
 public:
  Builder(const Problem& problem, const std::vector<Tensor>& references)
      : problem_(problem),
        posterior_(problem.posterior),
        references_(references),
        stride_(posterior_.optics->stride()),
        cell_(round_down(full_cell, stride_)),
        colours_(posterior_.is_colour() ? 3 : 1),
        noise_(scalar(posterior_.noise.mean()) /
               std::sqrt(static_cast<double>(posterior_.channels()))) {
    const Tensor scale = posterior_.units.scale.cpu();
    const Tensor blocks =
        ((problem.survey.blocks - posterior_.units.offset.cpu()) / scale).to(at::kFloat);
    // Blocks in holes are left out: holes get pages of their own.
    const Tensor share_seen = blocks.isfinite().to(at::kFloat).mean({1, 2, 3});
    const double typical =
        finite_quantile(share_seen.masked_fill(share_seen == 0, not_a_number), 0.75);
    const Tensor usual = ~(share_seen < 0.9 * typical);
    blocks_ = blocks.index({usual});
    if (posterior_.deviation)
      deviations_ = (problem.survey.deviations / scale).to(at::kFloat).index({usual});
    contrast_ = std::max(finite_quantile(blocks_, 0.995) - finite_quantile(blocks_, 0.005), noise_);
  }

  void build(Mosaic& mosaic) {
    // Within bounds: fewer patches would fit badly, and more no better.
    const bool is_slow = problem_.plan.sweeps > (posterior_.is_colour() ? 15 : 24);
    const Index fewest = is_slow ? 16 : 32;  // A small image must stay quick.
    const Index wanted = std::clamp<Index>(
        posterior_.tiling().frame().area() / (image_over_mosaic * cell_ * cell_), fewest, 64);
    constexpr Index across = 8;
    const Index cells = round_down(wanted, across);
    const bool has_holes =
        problem_.survey.deepest_hole >
        2 + std::lround(scalar(distance_to(blocks_.isfinite().flatten(0, 1)).max()));
    const Index pages = has_holes ? pages_with_holes : 0;
    const Size size{(cells + 4 * pages) / across * cell_, across * cell_};
    mosaic.truth = at::zeros({posterior_.channels(), size.rows, size.cols});
    mosaic.seen = at::zeros({posterior_.channels(), size.rows / stride_, size.cols / stride_});
    if (deviations_.defined()) mosaic.deviation = at::zeros_like(mosaic.seen);
    mosaic.scored = at::zeros({size.rows, size.cols}, at::kBool);
    mosaic.patches = cells + pages;

    std::vector<Box> patches = fill(mosaic, 0, cells, cell_);
    if (has_holes) {
      const std::vector<Box> large = fill(mosaic, cells / across * cell_, pages, 2 * cell_);
      punch_holes(mosaic, large);
      patches.insert(patches.end(), large.begin(), large.end());
    }
    mosaic.truth = without_joins(mosaic.truth, patches);
    const Tensor& least = posterior_.prior.lower_bound;
    if (least.defined()) mosaic.truth.clamp_min_(least.cpu());
  }

 private:
  struct Candidates {
    Tensor patches;    // Less their background.
    Tensor gains;      // Patches x tries.
    Tensor looks;      // Patches x tries x measures.
    Index references;  // The first patches. Synthetic ones follow.
  };

  Candidates candidates(Index side) const {
    Tensor patches = cut_up(references_, side, colours_);
    const Index references = patches.size(0);
    const Tensor tries =
        at::exp2(at::tensor({-4.0, -3.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0}, at::kFloat));
    // The blurred image spans 1 and the scene spans more, but few networks can follow it there.
    const double widest = std::isinf(posterior_.prior.denoiser->traits().highest_level) ? 1.6 : 1.1;
    const Tensor ranges = (patches.amax({1, 2, 3}) - patches.amin({1, 2, 3})).unsqueeze(1);
    Tensor gains = at::minimum(contrast_ * tries, widest / ranges);
    Dice dice(NoiseKey(0) / "calibration");
    for (Index i = 0; i < (problem_.options.reference.empty() ? 48 : 0); ++i) {
      const bool stars = i % 4 != 0;
      const Scene scene =
          Scene::varied(stars ? SceneKind::stars : SceneKind::cells, colours_, dice);
      patches = at::cat({patches, scene.draw(Box::of({side, side})).unsqueeze(0)});
      gains =
          at::cat({gains, (stars ? 2 * noise_ * tries.square() : contrast_ * tries).unsqueeze(0)});
    }
    patches = patches - background(patches);

    const Box box = Box::of({side, side});
    const Box window = box.grown(round_up(posterior_.optics->reach().longest(), stride_));
    const Tensor noise = noise_ * dice.key().normal(1, box.coarsened(stride_), at::kCPU);
    const Tensor all_looks = at::empty({patches.size(0), tries.size(0), 6});
    posterior_.machine().for_each(patches.size(0), [&](Index i) {
      const Tensor scene =
          mirrored(patches[i], box, window).expand({posterior_.channels(), -1, -1});
      const Tensor seen = crop(posterior_.optics->apply(scene, window), window, box).mean(0);
      all_looks[i].copy_(looks(gains[i].view({-1, 1, 1}) * seen + noise, noise_));
    });
    return {patches, gains, all_looks, references};
  }

  /// Fills `count` squares from row `top` down, each after a block of the input. Returns them.
  std::vector<Box> fill(Mosaic& mosaic, Index top, Index count, Index side) const {
    const Candidates choice = candidates(side);
    const Tensor blocks_looks = looks(blocks_.mean(1), noise_);
    // From the flattest block to the busiest in even steps, so that few stand for all.
    const Tensor order =
        blocks_looks.select(1, 3).argsort(/*stable=*/true, 0, /*descending=*/false);
    const Tensor used = at::zeros({choice.patches.size(0), 1});
    const Box whole = Box::of(size_of(mosaic.truth));
    std::vector<Box> boxes;
    for (Index i = 0; i < count; ++i) {
      const auto block = order[i * order.size(0) / count +
                               (order.size(0) - 1) / (i + 1 == count ? count : 2 * count)]
                             .item<Index>();
      const Tensor unlike = (choice.looks - blocks_looks[block]).square().sum(2) + used;
      const auto best = unlike.argmin().item<Index>();
      const Index patch = best / unlike.size(1);
      used[patch] += 1;
      if (patch >= choice.references) ++mosaic.synthetic_patches;

      const Index across = whole.cols() / side;
      const Box box =
          boxes.emplace_back(Box::at(top + i / across * side, i % across * side, {side, side}));
      const Tensor own = blocks_.narrow(0, block, 1);
      const Tensor scene = choice.gains.flatten()[best] * choice.patches[patch];
      crop(mosaic.truth, whole, box).copy_(scene + level_for(scene, background(own)[0]));
      crop(mosaic.seen, whole, box).copy_(resized(own, side / stride_)[0].isfinite());
      if (deviations_.defined())
        crop(mosaic.deviation, whole, box)
            .copy_(resized(deviations_.narrow(0, block, 1), side / stride_)[0]);
      crop(mosaic.scored, whole, box.grown(-3)).fill_(true);
    }
    return boxes;
  }

  void punch_holes(Mosaic& mosaic, const std::vector<Box>& pages) const {
    const Index deepest = std::min(problem_.survey.deepest_hole, 5 * cell_ / (8 * stride_));
    for (std::size_t i = 0; i < pages.size(); ++i) {
      const Index radius = i % 4 == 1 ? ceil_div(deepest, 2) : deepest;
      const Box hole =
          Box::at(pages[i].top + cell_, pages[i].left + cell_, {}).grown(radius * stride_);
      crop(mosaic.seen, Box::of(size_of(mosaic.truth)), hole).zero_();
    }
  }

  const Problem& problem_;
  const Posterior& posterior_;
  const std::vector<Tensor>& references_;
  Index stride_;
  Index cell_;
  Index colours_;
  double noise_;  // Of the mean of the channels.
  Tensor blocks_;
  Tensor deviations_;
  double contrast_ = 0;
};

}  // namespace

Mosaic::Mosaic(const Problem& problem, const std::vector<Tensor>& references) {
  Builder(problem, references).build(*this);
}

}  // namespace tessera
