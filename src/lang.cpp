#include <kiln/engine/lang.hpp>
