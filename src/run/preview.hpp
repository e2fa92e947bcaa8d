#pragma once

#include <array>

#include "run/result_file.hpp"

namespace tessera {

/// Small copies of a result, stored in it: an overview and a few crops, each of four panels.
class Preview {
 public:
  static constexpr std::array panel_names{"input", "mean", "interval width", "residual"};
  static constexpr Index crops = 3;

  Preview(const Box& box, Index channels);

  std::vector<SharedFile::Array> arrays() const;
  /// `panels` is panels x channels x rows x columns, and covers `core`. Thread-safe.
  void put(SharedFile& file, const Box& core, const Tensor& panels) const;
  Box crop_box(Index number) const;

 private:
  Box box_;
  Index channels_;
  Index factor_;
};

/// The panels of a result's overview, then those of each crop, as pictures from 0 to 1.
std::vector<std::vector<Tensor>> preview_pictures(const HighFive::File& result);
/// A PNG of the input, the mean and the interval's width, side by side.
void write_preview(const HighFive::File& result, const fs::path& path);

}  // namespace tessera
