// Running a program to its end, as if this process were not in between.
#pragma once

#include <string>
#include <vector>

#include "report/tally.h"

namespace blasoff::tools {

/// Shared with every process that this one starts from now on, as is the report that it names.
const Tally& share_tally();

/// Passes signals on while the program runs, and gives its wait status.
int supervise(const std::vector<std::string>& program);

/// Ends this process by the same signal, if one ended the program; else gives its exit status.
int end_as(int wait_status);

}  // namespace blasoff::tools
