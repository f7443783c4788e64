#pragma once

// Every rank of a Comm calls the same collectives in the same order. Lengths that should be equal
// and are not make at least one rank throw.

#include "parallel/collective/agree.hpp"
#include "parallel/collective/all_to_all.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/broadcast.hpp"
#include "parallel/collective/exchange.hpp"
#include "parallel/collective/reduce.hpp"
#include "parallel/collective/scan.hpp"
