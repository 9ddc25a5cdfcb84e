#include <kiln/engine/tile_compiler.hpp>
