#include <kiln/engine/array.hpp>
