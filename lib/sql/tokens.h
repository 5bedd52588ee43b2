/* A statement's words and signs, less white space, comments, and the quotes around names. */
#pragma once

#include "base/buffer.h"

enum token_kind { TOKEN_NONE, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SIGN };

struct token {
    enum token_kind kind;
    struct span text;
    bool is_quoted;
};

/* Before the first and after the last are tokens of no kind, so a look around needs no bounds. */
enum { TOKEN_MARGIN = 4 };

/* free(tokens.items) releases it. */
struct tokens {
    struct token *items;
    size_t count, capacity;
};

struct tokens tokens_of(const char *statement);

/* Whether it is one of the space-separated words or signs, in either case. */
bool token_is(const struct token *, const char *choices);

bool tokens_mention(const struct tokens *, const char *word);
