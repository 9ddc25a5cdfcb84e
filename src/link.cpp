#include <kiln/engine/link.hpp>
