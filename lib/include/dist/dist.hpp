#pragma once

// All of the library but <dist/mpi.hpp>. It prints nothing, sets no signal handler, never calls
// exit, and neither starts nor ends MPI. See docs/library.md.

#include <dist/check.hpp>
#include <dist/communicator.hpp>
#include <dist/error.hpp>
#include <dist/frame.hpp>
#include <dist/model.hpp>
#include <dist/solve.hpp>
#include <dist/train.hpp>
