# The linters. `./run lint` installs them.
name: tessera-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  - clang=22  # For its own headers.
  - shellcheck
