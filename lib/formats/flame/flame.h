/* Flame graphs: stacks merged into a tree, and drawn as an SVG file that stands alone. */
#pragma once

#include "base/text.h"

enum flame_side { FLAME_SHOWN, FLAME_BASE };

struct flame_node {
    const struct text *name;
    double weights[2]; /* by side, with all that it called */
    ARRAY(struct flame_node *) children;
    uint32_t number;
};

/* All zeros is an empty graph. */
struct flame {
    struct flame_node root;
    struct text_pool names;
    struct map nodes; /* by the numbers of a parent and a name */
};

/* The frames start with the outermost. */
void flame_add(struct flame *, const struct span *frames, size_t count, enum flame_side,
               double weight);
void flame_clear(struct flame *);

struct flame_caption {
    const char *title, *unit;
    const char *warning; /* or NULL: what the stacks lack */
};

/*
 * With any weight on the base side the graph is differential: red where a frame has more weight
 * than in the base and blue where it has less, and as wide as the mean of the two, so that what
 * vanished shows too. Scale the weights first if the sides ran for different times.
 */
void put_flame_svg(struct buffer *, struct flame *, struct flame_caption);

/* Appends any bytes as the text of an XML element, or of an attribute in double quotes. */
void put_xml_text(struct buffer *, struct span);
