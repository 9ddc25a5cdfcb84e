// The bodies of `kiln/tile`, compiled once for `kiln::compiled`.
#include <kiln/tile/tensor_map-inl.hpp>
