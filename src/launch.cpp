#include <kiln/engine/launch.hpp>
