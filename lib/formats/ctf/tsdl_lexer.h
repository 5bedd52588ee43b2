/*
 * The tokens of TSDL. After the first mistake there is only the end, so one check at the top is
 * enough.
 */
#pragma once

#include "base/json.h"

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_MARK };

struct lexer {
    struct reader input;
    enum token_kind kind;
    struct span token; /* a string's is without its quotes */
    unsigned line;
    const char *mistake; /* or NULL */
};

void lexer_advance(struct lexer *);
void lexer_fail(struct lexer *, const char *mistake);

/* These are about words and marks. */
bool lexer_is_at(const struct lexer *, const char *);
bool lexer_accept(struct lexer *, const char *);
void lexer_expect(struct lexer *, const char *);

/* A signed number, a string, or words joined by dots, which become a string. The caller owns it. */
json_t *lexer_value(struct lexer *);
