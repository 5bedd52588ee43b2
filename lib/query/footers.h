/*
 * Footers are much of a narrow query's time, and of one over many small traces. A worker keeps
 * those that it used last, and reads others on spare cores.
 */
#pragma once

#include "index/table_reader.h"

/*
 * The sources are the reader's, by their addresses. A footer that this leaves unread, as it does
 * one that is damaged, is for table_read_footer().
 */
void footers_fetch(struct table_reader *, const struct map *sources);

/* Takes the footers of a reader that is about to be cleared. */
void footers_remember(struct table_reader *);
