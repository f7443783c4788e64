#pragma once

// Every rank of a Comm calls the same collectives in the same order. Lengths that should be equal
// and are not make at least one rank throw.

#include "collective/agree.hpp"
#include "collective/all_to_all.hpp"
#include "collective/allgather.hpp"
#include "collective/allreduce.hpp"
#include "collective/broadcast.hpp"
#include "collective/exchange.hpp"
#include "collective/reduce.hpp"
#include "collective/scan.hpp"
