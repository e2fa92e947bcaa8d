#pragma once

#include <stdexcept>

namespace tessera {

/// A failure that every rank of the communicator throws together, with the same message.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An Error that the caller can cure by changing a file or an option.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace tessera
