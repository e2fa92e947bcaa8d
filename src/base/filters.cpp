#include "base/filters.hpp"

namespace tessera {
namespace {

Tensor extend(const Tensor& image, Index axis, Index radius) {
  const Index side = image.size(axis);
  auto shape = image.sizes().vec();
  shape[image.dim() + axis] = radius;
  return at::cat({image.narrow(axis, 0, 1).expand(shape), image,
                  image.narrow(axis, side - 1, 1).expand(shape)},
                 axis);
}

/// Folds shifted copies: unlike running sums, this keeps faint pixels beside very bright ones.
template <class Fold>
Tensor fold_square(Tensor image, Index radius, Fold fold) {
  for (const Index axis : {-2, -1}) {
    const Index side = image.size(axis);
    const Tensor wide = extend(image, axis, radius);
    image = wide.narrow(axis, 0, side).clone();
    for (Index shift = 1; shift <= 2 * radius; ++shift) fold(image, wide.narrow(axis, shift, side));
  }
  return image;
}

Tensor flipped(const Tensor& image, Index symmetry) {
  std::vector<Index> axes;
  if ((symmetry & 1) != 0) axes.push_back(-1);
  if ((symmetry & 2) != 0) axes.push_back(-2);
  return axes.empty() ? image : image.flip(axes);
}

Tensor transposed(const Tensor& image, Index symmetry) {
  return (symmetry & 4) != 0 ? image.transpose(-1, -2).contiguous() : image;
}

/// `sum` is weight times value. Each level trusts itself as far as its weight goes.
Tensor pull_push(const Tensor& sum, const Tensor& weight, double fallback) {
  const Tensor trust = weight.clamp_max(1);
  const Tensor own = sum / weight.clamp_min(1);
  if (std::max(sum.size(-2), sum.size(-1)) == 1) return own + (1 - trust) * fallback;
  const Tensor coarse = pull_push(4 * shrink(own, 2), 4 * shrink(trust, 2), fallback);
  return own +
         (1 - trust) * enlarge(coarse, 2).slice(-2, 0, sum.size(-2)).slice(-1, 0, sum.size(-1));
}

}  // namespace

Tensor box_mean(const Tensor& image, Index radius) {
  return fold_square(image, radius, [](Tensor& sum, const Tensor& next) { sum.add_(next); })
      .mul_(1 / square(static_cast<double>(2 * radius + 1)));
}

Tensor box_max(const Tensor& image, Index radius) {
  return fold_square(image, radius, [](Tensor& top, const Tensor& next) { top.clamp_min_(next); });
}

Tensor shrink(const Tensor& image, Index factor) {
  if (factor == 1) return image;
  if (image.size(-2) % factor != 0 || image.size(-1) % factor != 0) {
    return at::avg_pool2d(image, factor, factor, 0, /*ceil_mode=*/true);
  }
  // Several times faster than avg_pool2d on a CPU.
  const Tensor rows = image.unflatten(-2, {-1, factor}).sum(-2);
  return rows.unflatten(-1, {-1, factor})
      .transpose(-1, -2)
      .contiguous()
      .sum(-2)
      .mul_(1 / square(static_cast<double>(factor)));
}

Tensor shrink_seen(const Tensor& image, Index factor) {
  return shrink(image.nan_to_num(0), factor) / shrink((~image.isnan()).to(at::kFloat), factor);
}

Tensor repeat_pixels(const Tensor& image, Index factor) {
  if (factor == 1) return image;
  const Tensor wide = at::stack(std::vector<Tensor>(factor, image), -1).flatten(-2);
  return wide.repeat_interleave(factor, -2);
}

Tensor enlarge(const Tensor& image, Index factor) {
  if (factor == 1) return image;
  auto shape = image.sizes().vec();
  const Index rows = shape[shape.size() - 2] *= factor;
  const Index cols = shape.back() *= factor;
  const Tensor planes = image.reshape({-1, 1, image.size(-2), image.size(-1)});
  return at::upsample_bilinear2d(planes, {rows, cols}, /*align_corners=*/false).reshape(shape);
}

Tensor wide_mean(const Tensor& image, Index radius) {
  const Index factor = radius / 2;
  return enlarge(smooth(shrink(image, factor), 1), factor)
      .slice(-2, 0, image.size(-2))
      .slice(-1, 0, image.size(-1));
}

Tensor fill_holes(const Tensor& image, double fallback) {
  const Tensor lost = image.isnan();
  if (!any_true(lost)) return image;
  return pull_push(image.nan_to_num(0), (~lost).to(at::kFloat), fallback);
}

Tensor distance_to(const Tensor& seen) {
  constexpr Index block = 4;
  const auto count_steps = [](Tensor reached, Index most) {
    Tensor steps = at::zeros_like(reached);
    for (Index step = 0; step < most && any_true(reached == 0); ++step) {
      steps += 1 - reached;
      reached = box_max(reached, 1);
    }
    return steps;
  };
  const Tensor reached = seen.to(at::kFloat);
  const Tensor far = block * count_steps(shrink(reached, block).ceil(), farthest_distance / block);
  return at::maximum(
      count_steps(reached, block),
      repeat_pixels(far, block).slice(-2, 0, seen.size(-2)).slice(-1, 0, seen.size(-1)));
}

Tensor gradient_energy(const Tensor& image) {
  Tensor energy = at::zeros_like(image);
  for (const Index axis : {-2, -1}) {
    const Tensor wide = extend(image, axis, 1);
    energy += (wide.slice(axis, 2) - wide.slice(axis, 0, -2)).square_();
  }
  return energy.mul_(0.25);
}

Tensor with_channels(const Tensor& image, Index channels) {
  if (image.size(-3) == channels) return image;
  if (channels == 3) return at::cat({image, image, image}, -3);
  return (image * per_channel({0.299, 0.587, 0.114}, image.device())).sum(-3, /*keepdim=*/true);
}

Tensor turn(const Tensor& image, Index symmetry) {
  return transposed(flipped(image, symmetry), symmetry);
}

Tensor turn_back(const Tensor& image, Index symmetry) {
  return flipped(transposed(image, symmetry), symmetry);
}

double finite_quantile(const Tensor& values, double share) {
  const Tensor finite = values.masked_select(values.isfinite()).cpu();
  if (finite.numel() == 0) return not_a_number;
  const Index rank = std::lround(share * static_cast<double>(finite.numel() - 1));
  return scalar(std::get<0>(finite.kthvalue(rank + 1)));
}

}  // namespace tessera
