#include "problem/prior_choice.hpp"

#include "base/error.hpp"
#include "base/filters.hpp"
#include "base/text.hpp"
#include "factors/smoothness_denoiser.hpp"
#include "operators/fourier.hpp"

namespace tessera {
namespace {

/// Under total variation, the mean length of the gradient is 1 / weight. In pictures, the mean
/// length is about this share of the root mean square.
constexpr double mean_over_rms = 0.55;

/// The mean squared difference of pixels `lag` apart, for each channel of blocks of an image.
Tensor contrast(const Tensor& blocks, Index lag) {
  std::vector<Tensor> squares;
  for (const Index axis : {2, 3}) {
    squares.push_back((blocks.slice(axis, lag) - blocks.slice(axis, 0, -lag))
                          .square()
                          .transpose(0, 1)
                          .flatten(1));
  }
  return at::cat(squares, 1).nanmean(1).view({-1, 1, 1});
}

/// A periodic draw from the Gaussian prior of weight 1.
Tensor unit_field(Index channels, const Box& box) {
  const Tensor laplacian = laplacian_spectrum(box.size(), at::kCPU);
  return filter(NoiseKey(0).normal(channels, box, at::kCPU), laplacian.rsqrt().nan_to_num(0, 0));
}

Tensor gaussian_weight(const Posterior& posterior, const Survey& survey) {
  const Operator& optics = *posterior.optics;
  const Index lag = std::clamp<Index>(optics.reach().longest() / (2 * optics.stride()), 1, 8);
  const Box box = fast_window(Box::of({256, 256}).grown(optics.reach()), optics.stride());
  const Tensor expected =
      contrast(optics.apply(unit_field(posterior.channels(), box), box).unsqueeze(0), lag);
  const Tensor noise = 2 * posterior.noise.cpu().square();
  const Tensor found =
      contrast(survey.blocks / posterior.units.scale.cpu(), lag).nan_to_num(0) - noise;
  return expected / found.clamp_min(0.03 * noise);
}

}  // namespace

PriorChoice::PriorChoice(const std::string& text) {
  const std::string name = text.substr(0, text.find(':'));
  if (name != "tv" && name != "gaussian") return;
  kind = name == "tv" ? PriorKind::total_variation : PriorKind::gaussian;
  if (name == text) return;
  weight = to_number(text.substr(name.size() + 1)).value_or(0);
  require(*weight > 0 && std::isfinite(*weight), "--prior {}: the weight must be a positive number",
          text);
}

bool looks_like_colour(const Comm& comm, const Survey& survey, const std::vector<double>& noise) {
  return noise.size() == 3 &&
         comm.ask_root([&] {
               const Tensor steps = survey.blocks.diff(1, 3).transpose(0, 1).flatten(1);
               const Tensor seen = steps.index({at::indexing::Slice(), steps.isfinite().all(0)});
               const Tensor covariance = seen.matmul(seen.t()) / seen.size(1);
               const Tensor detail =
                   (covariance.diag() - 2 * at::tensor(noise, at::kDouble).square())
                       .clamp_min(0.02 * covariance.diag())
                       .sqrt();
               const Tensor neighbours =
                   covariance.diag(1) / (detail.slice(0, 1) * detail.slice(0, 0, 2));
               const Tensor ranges =
                   at::tensor(survey.high, at::kDouble) - at::tensor(survey.low, at::kDouble);
               return !any_true(neighbours < 0.4) &&
                      scalar(ranges.max()) <= 4 * scalar(ranges.min());
             })
             .get<bool>();
}

Prior make_gradient_prior(const PriorChoice& choice, const Posterior& posterior,
                          const Survey& survey) {
  const bool gaussian = choice.kind == PriorKind::gaussian;
  const std::vector<double> weights = posterior.machine().comm().ask_root([&] {
    if (choice.weight)
      return to_vector(*choice.weight *
                       posterior.units.scale.to(at::kDouble).pow(gaussian ? 2 : 1));
    const Tensor weight = gaussian_weight(posterior, survey);
    return to_vector(gaussian ? weight : weight.sqrt() / mean_over_rms);
  });
  const Tensor weight = per_channel(weights, posterior.machine().device());
  return {.kind = choice.kind,
          .denoiser = gaussian ? make_smoothness_denoiser(weight) : nullptr,
          .potential = (gaussian ? make_smoothness : make_total_variation)(weight),
          .weight = weight};
}

}  // namespace tessera
