#pragma once

#include <fitsio.h>

#include <memory>

#include "base/error.hpp"

namespace tessera {

struct FitsCloser {
  void operator()(fitsfile* file) const {
    int status = 0;
    fits_close_file(file, &status);
  }
};
using FitsFile = std::unique_ptr<fitsfile, FitsCloser>;

/// Calls a CFITSIO function, whose last argument is its status, and throws if it fails.
template <class Function, class... Args>
void fits_call(Function function, Args... args) {
  int status = 0;
  function(args..., &status);
  if (status == 0) return;
  std::string text(FLEN_STATUS, '\0');
  fits_get_errstatus(status, text.data());
  const bool cut = status == READ_ERROR || status == END_OF_FILE;
  fail("{}", cut ? "the file is cut short or damaged" : text.c_str());
}

}  // namespace tessera
