// The values with which cuBLAS and cuSOLVER are told to emulate. blasoff also builds against the headers of
// CUDA 12, which lack them, so they stand here by number.
#pragma once

namespace blasoff::cuda {

inline constexpr int cublas_fp32_emulated_math = 4;
inline constexpr int cublas_fp64_emulated_math = 8;
inline constexpr int solver_default_math = 1;
inline constexpr int solver_fp64_emulated_math = 4;

inline constexpr int performant_strategy = 1;  ///< Emulate where the library expects a gain.
inline constexpr int eager_strategy = 2;       ///< Emulate wherever it can.
inline constexpr int dynamic_mantissa = 0;     ///< Take as many bits as FP64's accuracy needs.
inline constexpr int infinity_and_nan_support = 3;

}  // namespace blasoff::cuda
