#pragma once

__device__ inline float multiply(float a, float b) { return a * b; }
