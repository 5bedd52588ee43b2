/* As much of Thrift's compact protocol as Parquet's metadata needs. */
#pragma once

#include "base/buffer.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I32 = 5,
    THRIFT_I64,
    THRIFT_BINARY = 8,
    THRIFT_LIST,
    THRIFT_STRUCT = 12,
};

/* One structure being written. Field ids rise, by at most 15 at a time. */
struct thrift_out {
    struct buffer *out;
    int last_id;
};

void thrift_put_i32(struct thrift_out *, int id, int32_t);
void thrift_put_i64(struct thrift_out *, int id, int64_t);
void thrift_put_binary(struct thrift_out *, int id, struct span);

/* Starts a field. Its elements follow: bare values, or a thrift_out each. */
void thrift_put_list(struct thrift_out *, int id, enum thrift_type, size_t count);
void thrift_put_bare_binary(struct buffer *, struct span);

/* Starts a field and returns the writer of its own fields. */
struct thrift_out thrift_put_struct(struct thrift_out *, int id);
void thrift_end(struct thrift_out *);

/* One structure being read: `for (struct thrift_in f = {r}; thrift_next(&f);)`. */
struct thrift_in {
    struct reader *r;
    int id;
    enum thrift_type type;
};

/* Moves to the next field, whose value the caller reads from the reader or skips. */
bool thrift_next(struct thrift_in *);
void thrift_skip(struct thrift_in *);
struct span thrift_read_binary(struct reader *);

/* Reads a list's header and returns its length. */
size_t thrift_read_list(struct reader *);
