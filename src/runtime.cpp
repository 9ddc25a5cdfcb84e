#include <kiln/engine/runtime.hpp>
