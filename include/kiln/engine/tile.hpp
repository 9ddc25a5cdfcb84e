// The bodies of the `KILN_API` functions of tile/.
#pragma once

#include <kiln/tile/untyped/tma-inl.hpp>
