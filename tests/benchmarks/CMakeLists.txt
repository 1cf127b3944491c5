# For tools/benchmark, which chooses the BLAS through LD_LIBRARY_PATH.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(idle_blas SHARED idle_blas.c)
set_target_properties(idle_blas PROPERTIES OUTPUT_NAME blas SOVERSION 3)
add_library(small_calls MODULE small_calls.c)
target_link_libraries(small_calls PRIVATE idle_blas ${CMAKE_DL_LIBS} Threads::Threads)
add_library(paced_blas MODULE paced_blas.cpp)
target_link_libraries(paced_blas PRIVATE blasoff_blas ${CMAKE_DL_LIBS})
add_executable(host_side host_side.cpp)
target_link_libraries(host_side PRIVATE blasoff_staging)
add_executable(many_threads many_threads.cpp)
target_link_libraries(many_threads PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
add_executable(factor_call factor_call.cpp)
# blasoff has the routines, and finds the system's LAPACK for them.
target_link_libraries(factor_call PRIVATE blasoff)
