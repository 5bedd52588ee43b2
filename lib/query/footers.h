/* Reading many files' footers on spare cores: it is much of a narrow query's time. */
#pragma once

#include "index/table_reader.h"

/* By their addresses. One that cannot be read is left for table_read_footer() to report. */
void footers_read_ahead(struct store *, const struct map *sources);
