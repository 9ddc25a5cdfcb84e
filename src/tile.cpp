#include <kiln/engine/tile.hpp>
