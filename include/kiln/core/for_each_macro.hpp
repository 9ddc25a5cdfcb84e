// Applies a macro to each of up to 256 arguments.
#pragma once

/// `apply(item)` for each item.
#define KILN_FOR_EACH(apply, ...) \
  __VA_OPT__(KILN_RESCAN_256(KILN_FOR_EACH_STEP(apply, __VA_ARGS__)))

// A macro cannot expand itself, so each step leaves the next one for a later scan.
#define KILN_FOR_EACH_STEP(apply, item, ...) \
  apply(item) __VA_OPT__(KILN_FOR_EACH_LATER KILN_PARENTHESES(apply, __VA_ARGS__))
#define KILN_FOR_EACH_LATER() KILN_FOR_EACH_STEP
#define KILN_PARENTHESES ()

#define KILN_RESCAN_256(...) \
  KILN_RESCAN_64(KILN_RESCAN_64(KILN_RESCAN_64(KILN_RESCAN_64(__VA_ARGS__))))
#define KILN_RESCAN_64(...) \
  KILN_RESCAN_16(KILN_RESCAN_16(KILN_RESCAN_16(KILN_RESCAN_16(__VA_ARGS__))))
#define KILN_RESCAN_16(...) KILN_RESCAN_4(KILN_RESCAN_4(KILN_RESCAN_4(KILN_RESCAN_4(__VA_ARGS__))))
#define KILN_RESCAN_4(...) KILN_RESCAN_1(KILN_RESCAN_1(KILN_RESCAN_1(KILN_RESCAN_1(__VA_ARGS__))))
#define KILN_RESCAN_1(...) __VA_ARGS__
