#pragma once

#include "calibration/trial.hpp"
#include "run/verdict.hpp"

namespace tessera {

/// A finished sampling as users get it: in the input's units, with intervals. All is collective.
class Results {
 public:
  using Images = std::map<std::string, Tensor>;
  static constexpr std::array region_columns{"label", "channel", "area", "flux",
                                             "std",   "lower",   "upper"};

  Results(const Problem& problem, const Sampling& sampling, std::optional<Calibration> calibration);

  std::vector<std::string> image_names() const;
  /// Calls `use` with each tile's images and with "input", from several threads. Call it once.
  void produce(const std::function<void(const Tile&, const Images&)>& use);

  // These are for after produce.
  const Json& figures() const { return figures_; }
  /// Root only. A row for each region and channel.
  const Tensor& regions() const { return regions_; }
  Json attributes() const;

  /// Produces the output and the files beside it.
  void write(const Json& timings, const Reporter& reporter,
             const std::function<void(const Tile&, const Images&)>& also_use);

 private:
  Images images_of(const Summary& summary, const Tensor& half_width) const;
  Tensor tabulate_regions(const Tensor& sums) const;

  const Problem& problem_;
  const Sampling& sampling_;
  std::optional<Calibration> calibration_;
  Json figures_;
  Tensor regions_;
};

}  // namespace tessera
