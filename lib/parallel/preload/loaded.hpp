#pragma once

// What the dynamic loader can tell about the rest of the process.

namespace dist::preload {

// The MPI library's own function of this name.
void* next_definition(const char* name);

// False if the program, or a tool before the preload, defines this function too.
bool is_first_definition(const char* name);

// Whether this code belongs to the MPI library's Fortran bindings.
bool is_in_fortran_bindings(const void* address);

// Whether anything but those bindings defines Fortran's form of this function, such as MPI_Bcast.
bool is_wrapped_for_fortran(const char* name);

// Whether CUDA, ROCm or Level Zero is loaded. An MPI library that takes buffers on a GPU has loaded
// it by the end of MPI_Init.
bool has_gpu_runtime();

}  // namespace dist::preload
