// The result of `blasoff report` as text, CSV or a page.
#pragma once

#include "../text.h"

namespace blasoff::tools {

std::string as_text(const Json& result);
std::string as_csv(const Json& result);
std::string as_html(const Json& result, const Json& calls, const Json& what_if);

/// A few cards side by side, for the end of a run. It is empty if none would gain.
std::vector<std::string> short_card_table(const Json& result);

}  // namespace blasoff::tools
