#include "sql/tokens.h"

#include <ctype.h>

static bool is_in_word(unsigned char c)
{
    return isalnum(c) || c == '_' || c == '$' || c >= 0x80;
}

/* What is left after a stretch that ends with `closing`, or with the statement. */
static const char *after(const char *text, const char *closing)
{
    const char *end = strstr(text, closing);

    return end ? end + strlen(closing) : strchr(text, 0);
}

/* Reads what is at the start of the text, and returns the rest. */
static const char *read_token(const char *text, struct token *token)
{
    const char *end = text + 1;

    if (isspace((unsigned char)*text))
        return end;
    if (strncmp(text, "--", 2) == 0 || strncmp(text, "/*", 2) == 0)
        return after(text + 2, *text == '-' ? "\n" : "*/");
    if (strchr("'\"`[", *text)) {
        end = strchrnul(end, *text == '[' ? ']' : *text);
        *token = (struct token){*text == '\'' ? TOKEN_STRING : TOKEN_WORD,
                                span_of(text + 1, end - text - 1), true};
        return end + (*end != 0);
    }
    token->kind = isdigit((unsigned char)*text) ? TOKEN_NUMBER
                  : is_in_word(*text)           ? TOKEN_WORD
                                                : TOKEN_SIGN;
    if (token->kind == TOKEN_SIGN)
        end += strchr("<>=!", *text) ? strspn(end, "<>=") : 0;
    else
        while (is_in_word(*end) || (*end == '.' && token->kind == TOKEN_NUMBER))
            end++;
    token->text = span_of(text, end - text);
    return end;
}

struct tokens tokens_of(const char *statement)
{
    struct tokens tokens = {};

    for (int i = 0; i < TOKEN_MARGIN; i++)
        (void)array_push(&tokens);
    while (*statement) {
        struct token token = {};

        statement = read_token(statement, &token);
        if (token.kind)
            *array_push(&tokens) = token;
    }
    for (int i = 0; i < TOKEN_MARGIN; i++)
        (void)array_push(&tokens);
    return tokens;
}

bool token_is(const struct token *token, const char *choices)
{
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_SIGN)
        return false;
    if (token->is_quoted && token->text.size && !is_in_word(token->text.bytes[0]))
        return false; /* a name such as ")" is no sign */
    for (size_t size; *choices; choices += size + (choices[size] == ' '))
        if ((size = strcspn(choices, " ")) == token->text.size &&
            strncasecmp(choices, (const char *)token->text.bytes, size) == 0)
            return true;
    return false;
}

bool tokens_mention(const struct tokens *tokens, const char *word)
{
    array_each (token, tokens)
        if (token_is(token, word))
            return true;
    return false;
}
