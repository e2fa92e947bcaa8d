#include "solver/edge_inverse.hpp"

namespace tessera {
namespace {

/// Past this, the matrices cost more to make and to keep than iterating does.
constexpr Index most_entries = 1 << 22;
/// Probing rounds to float32, and this magnifies that.
constexpr double worst_condition = 2e4;

}  // namespace

EdgeInverse::EdgeInverse(const LinearMap& system, const Tensor& periodic, const Box& strip,
                         const Box& unknown, const Margin& sources)
    : is_upright_(sources.is_upright), unknown_(lines_in(unknown, strip)) {
  const Tensor like = periodic.new_empty({periodic.size(0), strip.rows(), strip.cols()});
  const Index frequencies = lines_of(like, unknown_).size(2) / 2 + 1;
  if (like.size(0) * unknown_.count * unknown_.count * frequencies > most_entries) return;

  const Tensor truly = probed(system, like,
                              is_upright_ ? unknown.top - strip.top + unknown.rows() / 2
                                          : unknown.left - strip.left + unknown.cols() / 2);
  const Lines wrong = lines_in(sources.box & unknown, strip);
  const auto wrong_of = [&](const Tensor& all, Index axis) {
    return all.narrow(axis, wrong.first - unknown_.first, wrong.count);
  };
  const Tensor units = wrong_of(at::eye(unknown_.count, truly.options()), 1);
  const Tensor inverses =
      std::get<0>(at::linalg_solve_ex(truly, units.expand({like.size(0), frequencies, -1, -1})));
  // The sources include the pixels beyond the frame, which the data hold least.
  const auto largest = [](const Tensor& all) {
    return at::real(all).diagonal(0, 2, 3).abs().amax(2);
  };
  if (!(scalar((largest(truly) * largest(wrong_of(inverses, 2))).max()) < worst_condition)) return;

  // The periodic system ties the sources to as many lines beyond the edge.
  const Index lines_before = wrong.first == unknown_.first ? wrong.count : 0;
  read_ = {wrong.first - lines_before, 2 * wrong.count};
  std::vector<Tensor> ties;
  for (Index line = read_.first; line < read_.first + read_.count; ++line)
    ties.push_back(lines_of(periodic, {wrong.first - line, wrong.count}));
  const Tensor difference = at::fft_rfft(at::stack(ties).cpu()).permute({1, 3, 2, 0});
  difference.narrow(3, lines_before, wrong.count).sub_(wrong_of(wrong_of(truly, 2), 3));
  matrices_ = inverses.matmul(difference).mT().contiguous().to(like.device());
}

EdgeInverse::Lines EdgeInverse::lines_in(const Box& part, const Box& whole) const {
  return is_upright_ ? Lines{part.left - whole.left, part.cols()}
                     : Lines{part.top - whole.top, part.rows()};
}

Tensor EdgeInverse::lines_of(const Tensor& image, Lines lines) const {
  const Tensor all = is_upright_ ? image.transpose(1, 2) : image;
  const Index first = (lines.first + all.size(1)) % all.size(1);
  const Index beyond = first + lines.count - all.size(1);
  return beyond > 0 ? at::cat({all.slice(1, first), all.slice(1, 0, beyond)}, 1)
                    : all.narrow(1, first, lines.count);
}

Tensor EdgeInverse::probed(const LinearMap& system, const Tensor& like, Index middle) const {
  std::vector<Tensor> responses;
  for (Index line = 0; line < unknown_.count; ++line) {
    const Tensor pixel = at::zeros_like(like);
    lines_of(pixel, unknown_).select(2, middle).select(1, line).fill_(1);
    responses.push_back(lines_of(system(pixel), unknown_));
  }
  return at::fft_rfft(at::stack(responses).cpu().roll(-middle, 3)).permute({1, 3, 2, 0});
}

Tensor EdgeInverse::correction(const Tensor& solution, const Window& window,
                               const Box& strip) const {
  const Box& box = window.box;
  Tensor read = lines_of(solution, {lines_in(strip, box).first + read_.first, read_.count});
  if (is_upright_) {
    const Box& frame = window.even.value();
    read = at::constant_pad_nd(read.narrow(2, frame.top - box.top, frame.rows()),
                               {frame.top - box.top, box.bottom - frame.bottom});
  }
  const Tensor spectra = at::fft_rfft(read).mT().unsqueeze(2).contiguous().matmul(matrices_);
  Tensor found = solution.new_zeros({solution.size(0), strip.rows(), strip.cols()});
  lines_of(found, unknown_).copy_(at::fft_irfft(spectra.squeeze(2).mT(), read.size(2)));
  return found;
}

}  // namespace tessera
