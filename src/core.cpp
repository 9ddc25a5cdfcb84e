#include <kiln/engine/core.hpp>
