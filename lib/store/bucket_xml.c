#include "store/bucket_xml.h"

#include <expat.h>
#include <limits.h>

struct walk {
    const char *root;
    void (*visit)(void *context, const char *element, const char *text);
    void *context;
    unsigned depth;
    bool has_root;
    struct buffer text;
};

static void on_start(void *context, const char *element, const char **attributes)
{
    struct walk *walk = context;

    if (walk->depth++ == 0)
        walk->has_root = strcmp(element, walk->root) == 0;
    walk->text.size = 0;
}

static void on_text(void *context, const char *text, int size)
{
    put_bytes(&((struct walk *)context)->text, text, size);
}

static void on_end(void *context, const char *element)
{
    struct walk *walk = context;

    if (--walk->depth && walk->has_root)
        walk->visit(walk->context, element, buffer_string(&walk->text));
}

bool bucket_xml_read(struct span document, const char *root,
                     void (*visit)(void *context, const char *element, const char *text),
                     void *context)
{
    struct walk walk = {root, visit, context};
    XML_Parser parser = allocated(XML_ParserCreate(nullptr));

    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool is_whole = XML_Parse(parser, (const char *)document.bytes,
                              (int)MIN(document.size, INT_MAX), true) == XML_STATUS_OK;

    XML_ParserFree(parser);
    buffer_free(&walk.text);
    return is_whole && walk.has_root;
}
