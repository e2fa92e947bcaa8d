#include "sampler/data_term.hpp"

#include "base/filters.hpp"
#include "base/fused.hpp"

namespace tessera {
namespace {

/// A split likelihood's rho, in noise deviations. It adds its square to the noise's variance.
constexpr double split_width = 0.3;

Readings cropped(const Readings& readings, const Box& window, const Box& part) {
  const auto cut = [&](const Tensor& image) {
    return image.defined() ? crop(image, window, part) : image;
  };
  return {cut(readings.value), cut(readings.seen), cut(readings.deviation)};
}

}  // namespace

DataTerm::DataTerm(const Posterior& posterior, const Plan& plan, const Field& x)
    : posterior_(posterior),
      is_chain_(plan.is_chain()),
      shape_(posterior.window_with(plan.halo)),
      readings_(posterior, x.layout(), shape_),
      halo_(plan.halo),
      even_(x.layout().tiles().size()) {
  const Likelihood& likelihood = *posterior.likelihood;
  if (posterior.is_even()) {
    for_each_tile(x.layout(), {}, [&](const Tile& tile) {
      const Box framed = readings_.box(tile) & posterior.tiling().frame();
      if (!any_true(crop(readings_.all(tile).seen, readings_.box(tile), framed) == 0))
        even_[tile.slot] = framed;
    });
  }
  if (!is_chain_ || likelihood.is_gaussian()) return;
  const auto on = [this](const Step&, const Tile& tile) {
    const Readings core = cropped(readings_.all(tile), readings_.box(tile), tile.core);
    const Tensor rho = split_rho(core);
    return Split::Local{make_misfit(posterior_.likelihood, core), rho, core.value + rho};
  };
  split_.emplace(
      Split::Definition{"model", posterior.optics, posterior.channels(), on, shape_, Method::sgs},
      x);
}

Tensor DataTerm::split_rho(const Readings& readings) const {
  return split_width * posterior_.likelihood->variance(readings, readings.value).sqrt();
}

void DataTerm::start(const Sweep& sweep, Field& image) const {
  sweep.for_each(image.layout(), {}, [&](const Tile& tile) {
    const Tensor filled = readings_.all(tile).filled();
    image.set(tile, crop(enlarge(box_mean(filled, 1), posterior_.optics->stride()),
                         readings_.box(tile), tile.core));
  });
}

void DataTerm::update(const Sweep& sweep) {
  if (split_) split_->update(sweep);
}

std::vector<Windows*> DataTerm::with_inputs(std::vector<Windows*> inputs) {
  if (split_) inputs.push_back(&split_->targets());
  return inputs;
}

GaussianData DataTerm::gaussian(const Tile& tile, const Readings& readings, const Tensor& image,
                                const Tensor& doubt) const {
  if (split_) return {split_->targets()[tile.slot], split_rho(readings).square(), readings.seen};
  const Likelihood& likelihood = *posterior_.likelihood;
  const bool fixed = is_chain_ || !likelihood.follows_level();
  return likelihood.near(
      readings, fixed ? readings.value : posterior_.optics->apply(image, readings_.box(tile)),
      doubt);
}

Tensor DataTerm::misfit(const Tile& tile, const Readings& readings, const Tensor& model) const {
  const Readings core = cropped(readings, readings_.box(tile), tile.core);
  const Tensor fitted = crop(model, readings_.box(tile), tile.core);
  const auto formula = [](const auto& value, const auto& fit, const auto& variance,
                          const auto& seen) {
    return seen * (value - fit) * (value - fit) / variance;
  };
  const Tensor squares = fused_sum(formula, core.value, fitted,
                                   posterior_.likelihood->variance(core, fitted), core.seen);
  return at::stack({squares, core.seen.sum()});
}

void DataTerm::add_to(State& state) {
  if (split_) split_->add_to(state);
}

}  // namespace tessera
