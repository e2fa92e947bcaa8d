#include "run/trace_file.hpp"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <highfive/highfive.hpp>

#include "io/hdf5.hpp"

namespace tessera {

void write_traces(const fs::path& path, const Sampling& sampling) {
  const Tensor rows = sampling.trace().of_draws(sampling.plan().chains);
  const auto names = Trace::column_names();
  {
    auto file = create_file(draft_of(path));
    auto group = file.createGroup("posterior");
    write_attributes(
        group, {{"inference_library", "Tessera"}, {"inference_library_version", TESSERA_VERSION}});
    const std::array axes{write_array(group, "chain", at::arange(rows.size(0))),
                          write_array(group, "draw", at::arange(rows.size(1)))};
    H5DSset_scale(axes[0].getId(), "chain");
    H5DSset_scale(axes[1].getId(), "draw");
    for (Index column = Trace::misfit; column < Trace::width; ++column) {
      const auto variable = write_array(group, names[column], rows.select(2, column));
      for (const unsigned axis : {0U, 1U})
        H5DSattach_scale(variable.getId(), axes.at(axis).getId(), axis);
    }
  }
  publish(path);
}

}  // namespace tessera
