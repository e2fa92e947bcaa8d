#include "solver/edge_mender.hpp"

namespace tessera {
namespace {

/// In noise deviations. With a looser one, solving edge by edge leaves errors in a corner that
/// reach too far to mend.
constexpr double loosest_tie = 40;

/// The parts of the window that lie beyond each edge of the frame that is near its core.
std::vector<Margin> margins_of(const Window& window) {
  const Box& box = window.box;
  const Box& even = window.even.value();
  const Box near = window.core.grown(window.halo);
  std::vector<Margin> margins;
  if (near.top < even.top) margins.push_back({{box.top, box.left, even.top, box.right}, false});
  if (near.bottom > even.bottom)
    margins.push_back({{even.bottom, box.left, box.bottom, box.right}, false});
  if (near.left < even.left) margins.push_back({{box.top, box.left, box.bottom, even.left}, true});
  if (near.right > even.right)
    margins.push_back({{box.top, even.right, box.bottom, box.right}, true});
  return margins;
}

/// Where two margins, grown by `halo`, cross.
std::vector<Box> corners_of(const std::vector<Margin>& margins, Index halo) {
  std::vector<Box> corners;
  for (const Margin& a : margins) {
    for (const Margin& b : margins) {
      if (a.is_upright && !b.is_upright) corners.push_back(a.box.grown(halo) & b.box.grown(halo));
    }
  }
  return corners;
}

}  // namespace

bool EdgeMender::suits(const std::vector<Quadratic>& others, const Tensor& variance,
                       const Window& window) {
  if (window.is_plain()) return true;
  if (std::min(window.box.rows(), window.box.cols()) <= 4 * window.halo) return false;
  const auto is_firm = [&](const Quadratic& term) {
    return scalar(term.weight.min() * variance.min()) * square(loosest_tie) > 1;
  };
  return corners_of(margins_of(window), window.halo).empty() ||
         std::ranges::all_of(others, is_firm);
}

std::vector<Quadratic> EdgeMender::terms_on(const Box& part, std::vector<Quadratic> terms,
                                            const Window& window) const {
  for (Quadratic& term : terms) term.target = crop(term.target, window.box, part);
  const Box seen = part.grown({-reach_.rows, -reach_.cols}) & window.even.value();
  Quadratic& data = terms.back();
  data.weight =
      reframe(data.weight.expand({data.target.size(0), seen.rows(), seen.cols()}), seen, part, 0);
  return terms;
}

const EdgeInverse& EdgeMender::inverse_for(const Box& strip, const Margin& wrong,
                                           const Tensor& like, const std::vector<Quadratic>& terms,
                                           const Window& window) const {
  const Box& frame = window.even.value();
  const auto within = [&](const Box& box) {
    return (box & strip).shifted(-strip.top, -strip.left);
  };
  const std::array shape{Box::of(window.box.size()), within(strip), within(frame),
                         within(wrong.box)};
  const std::scoped_lock lock(mutex_);
  if (!inverses_.contains(shape)) {
    const Tensor periodic = solver_.periodic_inverse(terms, like, window.box).reciprocal();
    const std::vector<Quadratic> truly = terms_on(strip, terms, window);
    inverses_.try_emplace(shape, system_of(truly, strip),
                          from_spectrum(periodic, window.box.size()), strip,
                          frame.grown(reach_) & strip, wrong);
  }
  return inverses_.at(shape);
}

void EdgeMender::mend(const Tensor& change, const Tensor& start,
                      const std::vector<Quadratic>& terms, const Window& window,
                      double tolerance) const {
  const auto patch_round = [&](const Box& box) {
    return fast_window_within(box & window.box, window.box);
  };
  const auto by_iteration = [&](const Box& patch, const Box& wrong) {
    const std::vector<Quadratic> own = terms_on(patch, terms, window);
    const Tensor x = crop(start, window.box, patch) + crop(change, window.box, patch);
    const Tensor residual = descent(own, x, patch);
    fill_outside(residual, patch, wrong, 0);
    return solver_.solve(own, residual, patch, {tolerance});
  };
  const std::vector<Margin> margins = margins_of(window);
  for (const bool is_upright : {false, true}) {
    // Opposite edges read each other's lines, so both corrections are found before either is made.
    std::vector<std::pair<Box, Tensor>> corrections;
    for (const Margin& margin : margins) {
      if (margin.is_upright != is_upright) continue;
      const Box strip = patch_round(margin.box.grown(window.halo));
      const Box wrong = margin.box.grown({reach_.rows + 1, reach_.cols + 1});
      const EdgeInverse& inverse = inverse_for(strip, {wrong, is_upright}, change, terms, window);
      corrections.emplace_back(strip, inverse.is_usable()
                                          ? inverse.correction(change, window, strip)
                                          : by_iteration(strip, wrong));
    }
    for (const auto& [strip, correction] : corrections)
      crop(change, window.box, strip).add_(correction);
  }
  for (const Box& corner : corners_of(margins, window.halo)) {
    const Box patch = patch_round(corner.grown({2 * reach_.rows + 1, 2 * reach_.cols + 1}));
    crop(change, window.box, patch).add_(by_iteration(patch, corner));
  }
}

}  // namespace tessera
