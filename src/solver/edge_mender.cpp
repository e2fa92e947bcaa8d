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

EdgeMender::Patch EdgeMender::patch_of(const Tensor& x, std::vector<Quadratic> terms,
                                       const Window& window, const Box& wrong,
                                       const Box& around) const {
  const Box box = fast_window_within(around & window.box, window.box);
  for (Quadratic& term : terms) {
    if (!is_uniform(term.weight)) term.weight = crop(term.weight, window.box, box);
    term.target = crop(term.target, window.box, box);
  }
  const Box seen = box.grown({-reach_.rows, -reach_.cols}) & window.even.value();
  Tensor& data_weight = terms.back().weight;
  data_weight = reframe(data_weight.expand({x.size(0), seen.rows(), seen.cols()}), seen, box, 0);
  const Tensor part = crop(x, window.box, box);
  const Box kept = wrong & box;
  return {box, part, terms, reframe(crop(descent(terms, part, box), box, kept), kept, box, 0)};
}

const EdgeInverse& EdgeMender::inverse_for(const Patch& strip, const Box& frame,
                                           const Margin& wrong) const {
  const Box& box = strip.box;
  const Box unknown = frame.grown(reach_) & box;
  const auto within = [&](const Box& other) { return (other & box).shifted(-box.top, -box.left); };
  const std::scoped_lock lock(mutex_);
  return inverses_
      .try_emplace({within(box), within(frame), within(wrong.box)}, system_of(strip.terms, box),
                   strip.residual, box, unknown, wrong)
      .first->second;
}

void EdgeMender::mend(const Tensor& x, const std::vector<Quadratic>& terms, const Window& window,
                      double tolerance) const {
  const auto iterate = [&](const Patch& patch) {
    patch.x.add_(solver_.solve(patch.terms, patch.residual, patch.box, {tolerance}));
  };
  const std::vector<Margin> margins = margins_of(window);
  for (const auto& [margin, is_upright] : margins) {
    const Box wrong = margin.grown({reach_.rows + 1, reach_.cols + 1});
    const Patch strip = patch_of(x, terms, window, wrong, margin.grown(window.halo));
    const EdgeInverse& inverse = inverse_for(strip, window.even.value(), {wrong, is_upright});
    inverse.is_usable() ? inverse.add_solution(strip.residual, strip.x) : iterate(strip);
  }
  for (const Box& corner : corners_of(margins, window.halo))
    iterate(patch_of(x, terms, window, corner,
                     corner.grown({2 * reach_.rows + 1, 2 * reach_.cols + 1})));
}

}  // namespace tessera
